"""Chain event graphs and informative missingness, from a formula."""

from cegformula import datasets
from cegformula import rbridge as rbridge
from cegformula.errors import CEGError, CEGWarning, DataError, FormulaError, LimitError
from cegformula.estimate import Estimate
from cegformula.model import CEG, ceg, load
from cegformula.results import CEGResults
from cegformula.rules import apart, together, within
from cegformula.version import __version__

__all__ = [
    "CEG",
    "CEGError",
    "CEGResults",
    "CEGWarning",
    "DataError",
    "Estimate",
    "FormulaError",
    "LimitError",
    "__version__",
    "apart",
    "ceg",
    "datasets",
    "load",
    "together",
    "within",
]
