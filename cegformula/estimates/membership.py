"""Which stage of the outcome each row is in."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from cegformula.core.arrays import distinct, lookup, members, sum_by
from cegformula.core.phrasing import n_rows
from cegformula.core.staging import Fit, StagedNode
from cegformula.core.tree import OBSERVED, SKIPPED, UNKNOWN
from cegformula.data import Encoder
from cegformula.data.grouping import Rows, require_rows
from cegformula.errors import warn


def groups(fit: Fit, encoder: Encoder, data: Any, rows: Rows | None) -> pd.Series:
    """The stage of each of some new rows, or else of the fitted ones. The outcome is not read."""
    tree, staged = fit.tree, fit.nodes[fit.tree.require_outcome("groups()")]
    outcome = tree.nodes[-1]
    indicator = tree.miss_node(outcome.variable) if outcome.kind == "value" else None
    first = len(tree.nodes) - 1 if indicator is None else indicator
    read = sorted({*staged.situations.parents, *tree.gate_nodes(first)} - {first})
    read = [j for j in read if indicator is None or tree.nodes[j].variable != outcome.variable]
    if data is not None:
        asked, index = encoder.encode(data, [tree.names[j] for j in read])
        example, of_row = distinct(asked)
        asked = asked[example]
    else:
        rows = require_rows(rows, "groups")
        asked, index, of_row = fit.recorded.codes[:, read], rows.index, rows.cell
    codes = np.full((len(asked), len(tree.nodes)), SKIPPED, dtype=asked.dtype)
    codes[:, read], codes[:, first] = asked, OBSERVED
    stage, applies = staged.locate(codes), tree.applies(first, codes)
    if staged.splits and (unsure := (stage < 0) & applies).any():
        stage[unsure] = _likeliest(staged, codes[unsure])
        if guessed := np.append(unsure, False)[of_row].sum():
            warn(
                f"The group of {n_rows(guessed)} depends on a value that is missing. Each was "
                "given the commonest group among fitted rows with the same recorded values."
            )
    found = np.append(np.where(applies, stage, -1), -1)[of_row].astype(np.int64)
    return pd.Series(pd.arrays.IntegerArray(found, found < 0), index, name="stage")


def _likeliest(staged: StagedNode, codes: np.ndarray) -> np.ndarray:
    """The largest stage among the situations that agree with all that is known of each row."""
    assert staged.splits is not None
    table = staged.situations
    own = codes[:, list(table.parents)]
    sizes = table.n[:, None] * (staged.stage[:, None] == np.arange(staged.n_stages))
    # On an unseen path, the unknown values are taken from the commonest situation.
    filled = np.where(own == UNKNOWN, table.codes[table.n.argmax()], own)
    found = staged.splits.locate(filled, table.parents)
    for rows in members(distinct((own == UNKNOWN).astype(np.int8))[1]):
        known = own[rows[0]] != UNKNOWN
        example, group = distinct(table.codes[:, known])
        match = lookup(table.codes[example][:, known], own[rows][:, known])
        found[rows[match >= 0]] = sum_by(group, sizes).argmax(axis=1)[match[match >= 0]]
    return found
