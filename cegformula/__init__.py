"""Chain event graphs and informative missingness, from a formula."""

from cegformula import datasets
from cegformula.errors import CEGError, CEGWarning, DataError, FormulaError, LimitError
from cegformula.estimate import Estimate
from cegformula.model import CEG, ceg, load
from cegformula.results import CEGResults
from cegformula.rules import apart, together, within

__version__ = "0.1.0"

__all__ = [
    "CEG",
    "CEGError",
    "CEGResults",
    "CEGWarning",
    "DataError",
    "Estimate",
    "FormulaError",
    "LimitError",
    "apart",
    "ceg",
    "datasets",
    "load",
    "together",
    "within",
]
