"""The risk of a group of rows, for every table, picture and query.

A stage, a position, a rule and a selector are all sets of rows. The estimate is that of the set's
own rows, so that it agrees with a cross-tabulation. Where a search chose the set, its interval is
widened, and never narrowed.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from cegformula.core.counts import Cells, Situations
from cegformula.core.staging import Fit
from cegformula.core.tree import UNKNOWN
from cegformula.incomplete.imputations import imputations
from cegformula.posterior.given import Posterior
from cegformula.stats.curves import own_curves
from cegformula.stats.intervals import effective_size
from cegformula.stats.pooling import pool_risks
from cegformula.stats.risks import Risks, own_risks, stacked

# Whose figures a stage gets: its own rows', or the posterior's over all stagings or given one.
Basis = Literal["own", "averaged", "conditional"]
OfCells = Callable[[Cells], np.ndarray]

# Multiplies the normal quantile for a group that a search chose. More would cover faint effects
# better, and make every interval wider: see benchmarks/coverage.py.
_WIDER = 2.4 / 1.96
# What a stage must show beyond the cost of naming it, in nats: about 1 for being a stage, and 2
# for its own risk.
_OWN_RISK = 3.0
# A subset of hundreds of clinics costs hundreds of nats, which would swamp the node's other stages.
_DEAREST = 10.0
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Figures:
    """Arrays of one shape, or numbers: `n` people, `count` with the event, and the estimate."""

    n: Any
    count: Any
    mean: Any
    se: Any
    lower: Any
    upper: Any

    @classmethod
    def of(cls, risks: Risks, alpha: float, allowance: Any = 0.0, among: Any = None) -> Figures:
        """A group that a search chose has an `allowance`: the nats that it had to show.

        `among` has the estimates of the stages that the search set apart, along its first axis.
        It pushes the highest of them up and the lowest down. So their widening is all spent on
        the inner limit, which leaves the width about as it was.
        """
        if not np.any(allowance):
            lower, upper = risks.interval(alpha)
        else:
            highest = risks.mean >= np.fmax.reduce(among) - _ROUNDING
            lowest = risks.mean <= np.fmin.reduce(among) + _ROUNDING
            wider, lean = np.where(allowance, _WIDER - 1, 0), 1.0 * highest - lowest
            lower = risks.interval(alpha, 1 + wider * (1 + lean))[0]
            upper = risks.interval(alpha, 1 + wider * (1 - lean))[1]
            lower, upper = _past_chance_zeros(risks, alpha, allowance, lower, upper)
        return cls(risks.n, risks.count, risks.mean, np.sqrt(risks.variance), lower, upper)

    def __getitem__(self, index: Any) -> Figures:
        return Figures(*(getattr(self, part.name)[index] for part in fields(self)))

    @property
    def interval(self) -> tuple[Any, Any, Any]:
        """The estimate and its limits."""
        return self.mean, self.lower, self.upper


@dataclass(frozen=True, eq=False)
class Groups:
    """The figures of a fit's groups. The posterior is worked out only where it is needed."""

    posterior: Posterior
    basis: Basis = "own"
    _of_stages: dict[int, Risks] = field(default_factory=dict, repr=False)

    @property
    def fit(self) -> Fit:
        return self.posterior.fit

    def stages(self, node: int, alpha: float) -> Figures:
        """The chance of each edge in each stage, with shape (stages, edges)."""
        own, staged = self.stage_risks(node), self.fit.nodes[node]
        if self._uses_posterior(node):
            model = self.posterior.node(node)
            limits = model.stage_interval(alpha)
            return Figures(own.n, own.count, model.stage_mean, model.stage_sd, *limits)
        if not self._searched(node) or self.basis == "conditional":
            return Figures.of(own, alpha)
        if staged.splits or not self.fit.recorded.records.is_multinomial:
            return Figures.of(own, alpha, self.allowance(node), own.mean)
        # A free search can sort situations by chance alone, which no fixed allowance undoes.
        plain = Figures.of(own, alpha)
        lower, upper = self.posterior.node(node).stage_interval(alpha)
        return replace(plain, lower=np.fmin(plain.lower, lower), upper=np.fmax(plain.upper, upper))

    def stage_means(self, node: int) -> np.ndarray:
        """`stages(...).mean`, without the work for the intervals."""
        if not self._uses_posterior(node):
            return self.stage_risks(node).mean
        return self.posterior.node(node).stage_mean

    def outcome_stages(self, alpha: float) -> Figures:
        """The risk of the event in each stage of the outcome."""
        return self.stages(len(self.fit.nodes) - 1, alpha)[:, self.fit.event]

    def curves(self, times: np.ndarray, alpha: float) -> Figures:
        """The same at each time, with shape (stages, times). `n` is the people then at risk."""
        staged, event = self.fit.nodes[-1], self.fit.event
        assert event is not None
        stage = self._grouping(staged.situations, staged.stage)
        own = self._pooled(
            len(self.fit.nodes) - 1,
            lambda cells: own_curves(cells, event, stage(cells), staged.n_stages, times),
        )
        allowance = self.allowance(-1) if self.basis == "own" else 0.0
        return Figures.of(own, alpha, allowance, own.mean)

    def risks(
        self,
        table: Situations,
        group: np.ndarray,
        alpha: float,
        chosen: Any = False,
        groups: int = 0,
    ) -> Figures:
        """The risk of the event in groups of any node's situations; group -1 is none.

        `chosen` says, for all the groups or for each, whether it comes from the fitted staging.
        `groups` is their number, where the last may be empty.
        """
        last, event = len(self.fit.nodes) - 1, self.fit.event
        own = self.proportions(
            last,
            lambda cells: cells.codes[:, last] == event,
            self._grouping(table, group),
            max(groups, int(group.max()) + 1),
        )
        stages = self.stage_risks(last).mean[:, event] if np.any(chosen) else None
        return Figures.of(own, alpha, np.where(chosen, self.allowance(last), 0.0), stages)

    def overall(self, alpha: float) -> Figures:
        """The risk of the event in all the rows."""
        root = self.fit.nodes[0].situations
        return self.risks(root, np.zeros(len(root), dtype=np.intp), alpha)[0]

    def proportions(self, node: int, event: OfCells, group: OfCells, groups: int) -> Risks:
        """`own_risks` for any event and groups, pooled over the completions of unknown values."""
        return self._pooled(
            node, lambda cells: own_risks(cells, node, event(cells), group(cells), groups)
        )

    def _pooled(self, node: int, estimate: Callable[[Cells], Risks]) -> Risks:
        fit, risks = self.fit, pool_risks([estimate(cells) for cells in self._completed])
        if node != fit.tree.outcome or UNKNOWN not in fit.recorded.codes[:, -1]:
            return risks
        # An imputed outcome is nobody's. It counts towards neither n nor the events, and carries
        # no curve past the last person who was seen.
        seen = estimate(fit.cells)
        unfollowed = np.isnan(seen.mean) & (seen.size > 0)
        mean = np.where(unfollowed, np.nan, risks.mean)
        return replace(risks, n=seen.n, count=seen.count, mean=mean)

    def intervals(self, alpha: float) -> str:
        """What the outcome's intervals are, such as "95% confidence intervals"."""
        level = f"{100 * (1 - alpha):g}%"
        if self.basis == "own":
            widened = ", widened for the search" if self._searched(len(self.fit.nodes) - 1) else ""
            return f"{level} confidence intervals{widened}"
        if self.basis == "averaged":
            return f"{level} credible intervals, averaged over stagings"
        kind = "credible" if self._uses_posterior(len(self.fit.nodes) - 1) else "confidence"
        return f"{level} {kind} intervals, given the selected staging"

    def _uses_posterior(self, node: int) -> bool:
        """The paper's posterior is of counts, which under censoring give no risk."""
        censored = node == self.fit.tree.outcome and self.fit.is_timed
        return self.basis != "own" and not censored

    def allowance(self, node: int) -> float:
        """The nats that some rows had to show to be made a stage, or 0 if there was no search."""
        staged = self.fit.nodes[node]
        if not self._searched(node):
            return 0.0
        if staged.splits is None:
            return _OWN_RISK + math.log(len(staged.stage))
        return _OWN_RISK + min(max(split.cost for split in staged.splits.inner), _DEAREST)

    def _searched(self, node: int) -> bool:
        """Whether the data had a say in which rows are together at a node."""
        staged = self.fit.nodes[node]
        return staged.n_stages > 1 and not staged.fixed

    def stage_risks(self, node: int) -> Risks:
        if node not in self._of_stages:
            staged = self.fit.nodes[node]
            stage = self._grouping(staged.situations, staged.stage)

            def of_edge(edge: int) -> Risks:
                return self.proportions(
                    node, lambda cells: cells.codes[:, node] == edge, stage, staged.n_stages
                )

            self._of_stages[node] = stacked([of_edge(e) for e in range(staged.prior.shape[1])])
        return self._of_stages[node]

    def _grouping(self, table: Situations, group: np.ndarray) -> OfCells:
        group = np.append(group, -1)

        def of_cells(cells: Cells) -> np.ndarray:
            if cells is self.fit.cells:
                return group[table.of_cell]
            return np.where(cells.codes[:, table.node] >= 0, group[table.locate(cells.codes)], -1)

        return of_cells

    @cached_property
    def _completed(self) -> list[Cells]:
        return [completed.cells for completed in imputations(self.fit).completed]


def _past_chance_zeros(
    risks: Risks, alpha: float, allowance: Any, lower: np.ndarray, upper: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Stretch the limits to hold every risk at which the search could have met no events.

    It sets rows with no events apart only where about `allowance` events were expected, and so
    just where the usual upper limit, near 3.7 / n, is too low. The limit is instead at least the
    p that solves (1 - p)^n = exp(-allowance) alpha / 2. The same holds for only events.
    """
    n = effective_size(risks.mean, risks.variance, risks.size, alpha, risks.df)
    with np.errstate(divide="ignore"):
        reach = np.where(allowance, -np.expm1((np.log(alpha / 2) - allowance) / n), 0)
    return np.minimum(lower, 1 - reach), np.maximum(upper, reach)
