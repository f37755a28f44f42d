"""The other half of MCAR: does the chance of a blank depend on any recorded predictor?"""

from __future__ import annotations

import numpy as np

from cegformula.core.arrays import distinct, tabulate
from cegformula.core.counts import Cells
from cegformula.core.records import Records
from cegformula.core.tree import Tree
from cegformula.diagnostics import stratified
from cegformula.diagnostics.score import Score
from cegformula.incomplete.gaps import Gap

# Each level takes a column of influences, and few designs have the clusters to estimate more.
_MOST_LEVELS_UNDER_DESIGN = 50


def dependence(
    tree: Tree, cells: Cells, gap: Gap, predictors: list[int], rng: np.random.Generator
) -> dict[tuple[str, ...], float]:
    """Adjusted p-values against each predictor where it is recorded, and the full ones jointly.

    Other `miss` nodes are left out: values may go missing together and still be MCAR.
    """
    asked = gap.missing | gap.recorded
    values = [j for j in predictors if tree.nodes[j].kind == "value"]
    codes = cells.codes.T[values].compress(asked, axis=1)
    columns: dict[tuple[str, ...], np.ndarray]
    columns = {(tree.names[j],): column for j, column in zip(values, codes, strict=True)}
    full = (codes >= 0).all(axis=1)
    if full.sum() > 1:
        columns[tuple(tree.names[j] for j in np.compress(full, values))] = distinct(codes[full].T)[
            1
        ]
    missing, weights = gap.missing[asked], cells.weights[asked]
    domain = None if cells.records.design.is_simple else cells.take(asked).records
    found = {}
    for names, column in columns.items():
        # Slot 0 gathers the rows that lack the predictor.
        slot = np.maximum(column, -1).astype(np.intp) + 1
        if domain is not None:
            found[names] = _under_design(domain, missing, slot)
            continue
        table = tabulate(weights, missing, slot, shape=(2, slot.max(initial=0) + 1))
        found[names] = stratified.pvalue(table[None, :, 1:], rng)
    tested = {names: p for names, p in found.items() if not np.isnan(p)}
    return {names: sidak(p, len(tested)) for names, p in tested.items()}


def _under_design(records: Records, missing: np.ndarray, slot: np.ndarray) -> float:
    known = records.take(np.flatnonzero(slot[records.cell]))
    example, level = distinct(slot[known.cell, None])
    if not 1 < len(example) <= _MOST_LEVELS_UNDER_DESIGN:
        return np.nan
    group = np.zeros(len(level), dtype=np.intp)
    score = Score.of_strata(known.design, group, missing[known.cell], level, len(example))
    return score.linearised(known.design).pvalue()


def mcar_pvalue(against_predictors: dict[tuple[str, ...], float], mar_pvalue: float) -> float:
    """MCAR fails if missingness depends on the predictors, or on the response given them."""
    parts = [min(against_predictors.values(), default=np.nan), mar_pvalue]
    parts = [p for p in parts if not np.isnan(p)]
    return sidak(min(parts), len(parts)) if parts else np.nan


def sidak(p: float, tests: int) -> float:
    """The chance that the smallest of several independent p-values is as small."""
    return float(-np.expm1(tests * np.log1p(-p))) if p < 1 else 1.0
