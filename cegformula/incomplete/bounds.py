"""The bounds on a probability that hold whatever the missing values are."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cegformula.core.counts import Cells
from cegformula.core.staging import Fit
from cegformula.core.tree import SKIPPED, UNKNOWN, Selector, Tree, matches
from cegformula.errors import CEGError, warn
from cegformula.incomplete.completions import complete, unmasked, unmasked_codes
from cegformula.incomplete.gaps import dropped_rows


@dataclass(frozen=True)
class TrueProportion:
    """P(event | given), as `Tree.select` gives them. Value nodes speak of the true values."""

    tree: Tree
    event: dict[int, list[int]]
    given: dict[int, list[int]]

    NO_ROW = "No row can meet `given` and be asked about the event. Widen `given`."

    @classmethod
    def of(cls, fit: Fit, event: Selector, given: Selector | None) -> TrueProportion:
        tree = fit.tree
        question = cls(tree, tree.select_event(event), tree.select({} if given is None else given))
        _check_blanks_were_kept(fit, question.nodes)
        return question

    @property
    def nodes(self) -> list[int]:
        """Those that the answer turns on."""
        return with_gates(self.tree, self.event | self.given)

    def answers(self, recorded: np.ndarray, filled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which rows, as recorded and as filled in, meet `given`, and which of those the event."""

        def meets(chosen: dict[int, list[int]]) -> np.ndarray:
            true = {j: c for j, c in chosen.items() if self.tree.nodes[j].kind == "value"}
            as_recorded = {j: c for j, c in chosen.items() if j not in true}
            return matches(true, filled) & matches(as_recorded, recorded)

        # An event is only spoken of where its question is asked.
        values = [j for j in self.event if self.tree.nodes[j].kind == "value"]
        inside = meets(self.given) & (filled[:, values] >= 0).all(axis=1)
        others = [j for j in self.event if j not in values and self.tree.nodes[j].kind == "miss"]
        inside &= (recorded[:, others] >= 0).all(axis=1)
        return inside, inside & meets(self.event)


def _check_blanks_were_kept(fit: Fit, nodes: list[int]) -> None:
    if dropped := dropped_rows(fit):
        raise CEGError(
            f"{dropped} bounds() and sensitivity() need those rows: fit again without "
            'missing="drop".'
        )
    for node in (fit.tree.nodes[j] for j in nodes):
        if node.blank_is_level:
            warn(
                f"{node.term} makes a blank an ordinary level, so nothing is filled in for "
                f"{node.variable}. To allow for its true values, leave out missing=."
            )


def with_gates(tree: Tree, nodes: Iterable[int]) -> list[int]:
    """Some nodes and all that decide whether they are asked, in the tree's order."""
    needed = set(nodes)
    for j in reversed(range(len(tree.nodes))):
        if j in needed:
            needed.update(tree.gate_nodes(j))
    return sorted(needed)


def bounds(fit: Fit, event: Selector, given: Selector | None = None) -> tuple[float, float]:
    """The least and the greatest proportion over all the ways to fill in the missing values.

    The outcome of someone who was censored before the horizon is one of those.
    """
    question = TrueProportion.of(fit, event, given)
    nodes = question.nodes
    tree, relevant = fit.tree, np.isin(np.arange(len(fit.tree.nodes)), nodes)
    records = fit.recorded.records
    codes = fit.recorded.codes[records.cell]
    codes[records.outcome.lost(codes[:, -1]), -1] = UNKNOWN
    cells = Cells.from_rows(np.where(relevant, codes, SKIPPED), records.design.mass)
    true = np.where(relevant, unmasked_codes(tree, cells.codes), SKIPPED)
    completions = complete(unmasked(tree), true)
    filled = completions.paths[completions.path]
    inside, hit = question.answers(cells.codes[completions.source], filled)
    if not inside.any():
        raise CEGError(question.NO_ROW)
    can_hit, can_miss, can_leave = (
        np.bincount(completions.source, way) > 0 for way in (hit, inside & ~hit, ~inside)
    )

    # Each row pulls towards a bound if it can, and otherwise stays out of the question if it can.
    most_hits, most_misses = cells.weights @ can_hit, cells.weights @ can_miss
    sure_hits, sure_misses = (cells.weights @ ~(way | can_leave) for way in (can_miss, can_hit))
    lower = sure_hits / (sure_hits + most_misses) if most_misses else 1
    upper = most_hits / (most_hits + sure_misses) if most_hits else 0
    return float(lower), float(upper)
