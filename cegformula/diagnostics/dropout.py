"""What the recorded waves show of dropout, of those who come back, and of change over time.

Each question is whether a response goes with a factor within strata. It is answered by the
Cochran-Mantel-Haenszel score, with Rao and Scott's correction for the people's repeating.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cegformula.core.arrays import distinct, sum_by
from cegformula.core.panel import Panel
from cegformula.core.staging import Fit
from cegformula.diagnostics.linearised import LinearisedScore
from cegformula.estimates.trajectory import CAME_BACK, DROPPED_OUT, ENDED, NOT_ASKED, states

# With fewer events than this to compare, a score is too far from normal for a p-value.
_FEWEST_EVENTS = 5


@dataclass(frozen=True, eq=False)
class ObservedExpected:
    """For each level of a factor: its `n` person-waves, their `count` of events and its `risk`.

    `expected` is the risk that it would have with the rates of the other levels in its strata.
    """

    n: np.ndarray
    count: np.ndarray
    risk: np.ndarray
    expected: np.ndarray
    pvalue: float


@dataclass(frozen=True, eq=False)
class Attendance:
    """A fit's people at each wave, by their outcome or the kind of gap in it."""

    fit: Fit

    @property
    def panel(self) -> Panel:
        assert self.fit.panel is not None
        return self.fit.panel

    @cached_property
    def states(self) -> np.ndarray:
        return states(self.fit)

    @property
    def levels(self) -> int:
        return len(self.fit.tree.nodes[-1].labels)

    def people(self, gap: int) -> np.ndarray:
        """How many have one of the gaps at each wave."""
        return self.panel.persons.people @ (self.states == self.levels + gap)

    @cached_property
    def dropouts(self) -> float:
        """The people who missed their last wave."""
        return float(
            self.panel.persons.people @ (self.states == self.levels + DROPPED_OUT).any(axis=1)
        )

    def dropout_by(self, node: int) -> ObservedExpected:
        """Of those seen at a wave, who is never seen again, by what a node was at that wave."""
        after, level = self._state(1), self._codes[:, node]
        due = ~np.isin(after - self.levels, [ENDED, NOT_ASKED])
        used = (self._state(0) < self.levels) & due & (level >= 0)
        levels = len(self.fit.tree.nodes[node].labels)
        gone = after == self.levels + DROPPED_OUT
        return compare(self.panel, used, level, levels, gone, self.panel.wave)

    def returners(self) -> ObservedExpected:
        """Those who missed the wave before (level 1) against those who came to it (level 0).

        They are matched on the wave, on their outcome two waves back, and on the baseline nodes
        that the outcome's stages read. Whether level 0 came again may depend on what it showed in
        between, even under MAR, so it is weighted by one over the chance of that.
        """
        tree, before, seen = self.fit.tree, self._state(-1), self._state(0) < self.levels
        read = self.fit.nodes[-1].situations.parents
        alike = [j for j in read if tree.nodes[j].variable in self.panel.waves.baseline]
        stratum = distinct(
            np.column_stack([self.panel.wave, self._state(-2), self._codes[:, alike]])
        )[1]
        showed, mass = distinct(np.array([stratum, before]).T)[1], self.panel.mass
        chance = (np.bincount(showed, mass * seen) / np.bincount(showed, mass))[showed]
        missed, came = seen & (before == self.levels + CAME_BACK), seen & (before < self.levels)
        weight = np.divide(1, chance, out=np.ones(len(seen)), where=came)
        return compare(self.panel, missed | came, missed * 1, 2, self._event, stratum, weight)

    def change_within_stages(self) -> ObservedExpected:
        """Whether the risk differs between the waves, among the rows of one of its stages."""
        cells, staged = self.fit.recorded, self.fit.nodes[-1]
        stage = staged.locate(cells.codes)[cells.records.cell]
        used = (stage >= 0) & (self._codes[:, -1] >= 0)
        waves = len(self.panel.waves.labels)
        return compare(self.panel, used, self.panel.wave, waves, self._event, stage)

    def stage_changes(self, node: int) -> list[int]:
        """The edges of a wave's node at which some rows' stage differs from that at the last.

        A lag that is only skipped at an early wave is no change.
        """
        tree, staged = self.fit.tree, self.fit.nodes[-1]
        codes = self.fit.cells.codes[self.fit.cells.codes[:, -1] >= 0]
        found = []
        for edge in np.unique(codes[:, node])[1:].tolist():
            now = codes[codes[:, node] == edge]
            before = now.copy()
            before[:, node] = edge - 1
            alike = np.logical_and.reduce(
                [tree.applies(j, now) == tree.applies(j, before) for j in range(len(tree.nodes))]
            )
            then = staged.locate(before)
            if (alike & (then >= 0) & (then != staged.locate(now))).any():
                found.append(edge)
        return found

    @cached_property
    def _codes(self) -> np.ndarray:
        return self.fit.recorded.codes[self.fit.recorded.records.cell]

    @property
    def _event(self) -> np.ndarray:
        return self._codes[:, -1] == self.fit.event

    def _state(self, ahead: int) -> np.ndarray:
        """Each record's person's state so many waves later, with ENDED outside the study."""
        padded = np.pad(self.states, ((0, 0), (2, 2)), constant_values=self.levels + ENDED)
        return padded[self.panel.person, self.panel.wave + 2 + ahead]


def compare(
    panel: Panel,
    used: np.ndarray,
    level: np.ndarray,
    levels: int,
    event: np.ndarray,
    stratum: np.ndarray,
    weight: np.ndarray | None = None,
) -> ObservedExpected:
    """The score adds up mass weight (1[level] - its share) (event - its rate)."""
    design, event = panel.take(np.flatnonzero(used)), event[used] * 1.0
    stratum = np.unique(stratum[used], return_inverse=True)[1]
    weight = np.ones(len(event)) if weight is None else weight[used]
    at, mass = np.eye(levels)[level[used]], design.mass * weight
    total, events = (sum_by(stratum, at * own[:, None]) for own in (mass, mass * event))
    size, people = total.sum(axis=1), np.bincount(stratum, design.people)
    share, rate = total / size[:, None], events.sum(axis=1) / size
    centred = (at - share[stratum]) * weight[:, None]
    influence = centred * (event - rate[stratum])[:, None]
    spread = rate * (1 - rate) * people / np.maximum(people - 1, 1)
    covariance = (centred.T * design.mass * spread[stratum]) @ centred
    count, pvalue = design.people * event @ at, np.nan
    if min(count.sum(), design.people.sum() - count.sum()) >= _FEWEST_EVENTS:
        pvalue = LinearisedScore(
            design.mass @ influence, covariance, influence, design, 1.0
        ).pvalue()
    others = size[:, None] - total
    with np.errstate(invalid="ignore", divide="ignore"):
        # A stratum with one level only is taken to be as expected.
        theirs = np.where(
            others > 1e-9, (events.sum(axis=1)[:, None] - events) / others, rate[:, None]
        )
        risk, expected = (own.sum(axis=0) / total.sum(axis=0) for own in (events, total * theirs))
    return ObservedExpected(design.people @ at, count, risk, expected, pvalue)
