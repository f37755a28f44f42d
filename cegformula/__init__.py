"""Chain event graphs and informative missingness, from a formula."""

from cegformula import datasets
from cegformula.errors import CEGError, CEGWarning, DataError, FormulaError, LimitError

__version__ = "0.1.0"
