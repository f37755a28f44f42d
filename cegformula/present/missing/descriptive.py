"""Who lacks what: the patterns of missingness, and the table that STROBE asks for."""

from __future__ import annotations

import numpy as np
import pandas as pd

from cegformula.core import describe
from cegformula.core.arrays import distinct, tabulate
from cegformula.core.counts import Cells
from cegformula.core.phrasing import count, percent
from cegformula.core.tree import Tree
from cegformula.incomplete.gaps import Gap, find_gaps
from cegformula.present.tables import Summary, Table, Text


def patterns(tree: Tree, cells: Cells) -> pd.DataFrame:
    """A row for each combination of missing variables, commonest first.

    Each incomplete variable has a column that is True where it is missing. A skipped question
    is not missing. Then come `n` people and their `share`, which a design weights.
    """
    gaps = [gap for gap in find_gaps(tree, cells.codes) if gap.missing.any()]
    lacks = np.array([gap.missing for gap in gaps], dtype=np.int8).reshape(-1, len(cells.codes)).T
    example, pattern = distinct(lacks)
    n, mass = np.bincount(pattern, cells.people), np.bincount(pattern, cells.weights)
    order = np.argsort(-n, kind="stable")
    # The totals keep their names even when a variable is called "n" or "share".
    names = [f"miss({g.variable})" if g.variable in ("n", "share") else g.variable for g in gaps]
    frame = pd.DataFrame(lacks[example[order]].astype(bool), columns=names)
    return frame.assign(n=n[order], share=mass[order] / cells.total)


def strobe_table(tree: Tree, cells: Cells) -> Summary:
    """The number missing for each variable, and how incomplete rows differ from complete ones."""
    gaps = {gap.variable: gap for gap in find_gaps(tree, cells.codes)}
    incomplete = np.zeros(len(cells.codes), dtype=bool)
    for gap in gaps.values():
        incomplete |= gap.missing
    variables = dict.fromkeys(node.variable for node in tree.nodes)
    rows = [_numbers(tree, cells, variable, gaps.get(variable)) for variable in variables]
    columns = ["Variable", "Recorded", "Missing", "Missing (%)", "Not asked"]
    numbers = Table("Numbers missing", columns, rows, align="lrrrr")
    if not incomplete.any():
        return Summary(
            "Missing data", [numbers, Text("Every row that the model uses is complete.")]
        )
    return Summary("Missing data", [numbers, _differences(tree, cells, incomplete)])


def _numbers(tree: Tree, cells: Cells, variable: str, gap: Gap | None) -> list[str]:
    if gap is None:
        recorded, missing = cells.people @ (cells.codes[:, tree.index(variable)] >= 0), 0
    else:
        recorded, missing = cells.people @ gap.recorded, cells.people @ gap.missing
    share = missing / (recorded + missing) if missing else 0
    skipped = max(cells.people.sum() - recorded - missing, 0)
    return [variable, count(recorded), count(missing), percent(share), count(skipped)]


def _differences(tree: Tree, cells: Cells, incomplete: np.ndarray) -> Table:
    rows = []
    for j, (node, code) in enumerate(zip(tree.nodes, cells.codes.T, strict=True)):
        if node.kind != "value":
            continue
        known = code >= 0
        shape = (len(node.labels), 2)
        counts, mass = (
            tabulate(amount[known], code[known], incomplete[known], shape=shape)
            for amount in (cells.people, cells.weights)
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            shares = mass / mass.sum(axis=0)
            smd = (shares[:, 1] - shares[:, 0]) / np.sqrt((shares * (1 - shares)).mean(axis=1))
        for i in range(len(node.labels)):
            both = map(_count_and_share, counts[i], shares[i])
            difference = f"{round(smd[i], 2) + 0.0:.2f}" if np.isfinite(smd[i]) else "-"
            rows.append(
                ["" if i else node.name, describe.level_words(tree, j, i), *both, difference]
            )
    sizes = [count(cells.people @ mask) for mask in (~incomplete, incomplete)]
    weighted = "" if np.allclose(cells.weights, cells.people) else ", and weighted"
    seen = ""
    if cells.records.outcome.is_timed:
        seen = f" For {tree.names[-1]} they are of the events seen by the horizon, and not risks."
    return Table(
        "Complete and incomplete rows",
        ["Variable", "Level", f"Complete (n = {sizes[0]})", f"Incomplete (n = {sizes[1]})", "SMD"],
        rows,
        align="llrrr",
        note=f"Percentages are of the rows that record the variable{weighted}.{seen} SMD: "
        "standardised difference, incomplete minus complete.",
    )


def _count_and_share(n: float, share: float) -> str:
    return "-" if np.isnan(share) else f"{count(n)} ({percent(share)}%)"
