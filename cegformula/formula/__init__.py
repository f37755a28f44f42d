"""Formulas: text in, terms as plain data out."""

from cegformula.formula.derived import derive
from cegformula.formula.parser import Formula, parse
from cegformula.formula.scope import Scope

__all__ = ["Formula", "Scope", "derive", "parse"]
