"""Selection and inference that sum over unknown values, on the assumption that they are MAR."""

from cegformula.ignorability.contrasts import contrast_mar
from cegformula.ignorability.filling import impute
from cegformula.ignorability.imputer import expected_cells
from cegformula.ignorability.mixing import posterior
from cegformula.ignorability.rivals import alternatives, bayes_factors, criteria
from cegformula.ignorability.selection import select
from cegformula.ignorability.side_by_side import compare_ignorability

__all__ = [
    "alternatives",
    "bayes_factors",
    "compare_ignorability",
    "contrast_mar",
    "criteria",
    "expected_cells",
    "impute",
    "posterior",
    "select",
]
