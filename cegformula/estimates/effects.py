"""A table of effects: each level of each predictor against its reference, given those before it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from cegformula.core.progress import showing, track
from cegformula.core.staging import Fit
from cegformula.core.tree import Label, Selector, Tree
from cegformula.errors import CEGError, warn
from cegformula.estimates.exposure import CONDITIONAL, check_answerable, of_levels
from cegformula.estimates.imputed_contrasts import Analysis
from cegformula.stats.intervals import compare
from cegformula.stats.risks import own_risks


@dataclass(frozen=True)
class EffectRow:
    """`n`, `count` and `crude` come from the rows that have the node and the outcome.

    The rest is `contrast` of the level against the reference, which itself has no interval.
    """

    node: str
    level: Label
    n: float
    count: float
    crude: float
    mean: float = np.nan
    ci_lower: float = np.nan
    ci_upper: float = np.nan
    adjusted_for: str = ""
    is_reference: bool = False


def effects(fit: Fit, scale: str, reference: Selector | None, alpha: float) -> list[EffectRow]:
    check_answerable(fit, scale, "effects()")
    nodes = _predictors(fit.tree)
    chosen = _references(fit.tree, reference, nodes)
    with showing(fit.options.progress):
        return [
            effect
            for j in track(nodes, "Estimating effects")
            for effect in _of_node(fit, j, chosen.get(j), scale, alpha)
        ]


def frame(rows: list[EffectRow]) -> pd.DataFrame:
    columns = [field.name for field in fields(EffectRow)]
    return pd.DataFrame(map(astuple, rows), columns=columns).drop(columns="is_reference")


def _predictors(tree: Tree) -> list[int]:
    """Each variable's values, or its miss() node if the tree has only that."""
    return [
        j
        for j, node in enumerate(tree.nodes)
        if node.term
        and node.variable != tree.nodes[-1].variable
        and (node.kind == "value" or tree.value_node(node.variable) is None)
    ]


def _references(tree: Tree, reference: Any, nodes: list[int]) -> dict[int, int]:
    chosen = tree.select(reference) if isinstance(reference, Mapping) else {}
    if (reference is not None and not isinstance(reference, Mapping)) or any(
        j not in nodes or len(codes) != 1 for j, codes in chosen.items()
    ):
        example = {tree.names[j]: tree.nodes[j].labels[-1] for j in nodes[:1]}
        raise CEGError(f"reference={reference!r} must give predictors one level each: {example}.")
    return {j: codes[0] for j, codes in chosen.items()}


def _of_node(fit: Fit, j: int, base: int | None, scale: str, alpha: float) -> list[EffectRow]:
    cells, node = fit.recorded, fit.tree.nodes[j]
    event, level = cells.codes[:, -1] == fit.event, np.maximum(cells.codes[:, j], -1)
    own = own_risks(cells, len(fit.tree.nodes) - 1, event, level, len(node.labels))
    if base is None:
        base = int((own.n > 0).argmax())
    elif not own.n[base]:
        raise CEGError(f"No row has {node.name} = {node.labels[base]}. Choose another reference.")
    crude = compare(own.mean, own.mean[base], "odds_ratio" if scale == CONDITIONAL else scale)
    null = 0.0 if scale == "difference" else 1.0
    rows = [
        EffectRow(node.name, *row)
        for row in zip(node.labels, own.n.tolist(), own.count.tolist(), crude.tolist(), strict=True)
    ]
    rows[base] = replace(rows[base], crude=null, mean=null, is_reference=True)
    compared = [code for code in np.flatnonzero(own.n).tolist() if code != base]
    if not compared:
        return rows
    asked = of_levels(fit, node.name, [node.labels[code] for code in (*compared, base)], scale)
    analysis = Analysis(asked)
    try:
        for arm, code in enumerate(compared):
            found = analysis.estimate(arm, alpha)
            rows[code] = replace(
                rows[code], mean=found.mean, ci_lower=found.ci_lower, ci_upper=found.ci_upper
            )
    except CEGError as error:
        warn(f"{node.name} has no estimate. {error}")
    return [replace(row, adjusted_for=", ".join(asked.confounders)) for row in rows]
