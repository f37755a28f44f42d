"""One node's conditional distribution after any history, whether or not a row reached it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cegformula.core.arrays import distinct, lookup
from cegformula.core.counts import Situations
from cegformula.core.staging import StagedNode
from cegformula.estimates.borrowing import Borrowed
from cegformula.posterior.given import NodePosterior, spaced
from cegformula.stats.intervals import proportion_interval


@dataclass(frozen=True, eq=False)
class Conditional:
    """`estimates` speak for the reached situations, and the working model for all the others.

    `staged` is given where the estimates take its staging to be true. `imputed` fits the working
    model to some imputations, if values are unknown. The methods take rows of codes with a column
    for each node from the root, and read those of the table's parents.
    """

    table: Situations
    borrow: Callable[[], Borrowed]
    imputed: Sequence[Callable[[], Borrowed]] = ()
    estimates: NodePosterior | None = None
    staged: StagedNode | None = None

    def mean(self, codes: np.ndarray) -> np.ndarray:
        """Shape (rows, edges)."""
        return self._each(codes, lambda own, reached: own.mean[reached], Borrowed.mean)

    def spread(self, codes: np.ndarray, edge: int, alpha: float) -> np.ndarray:
        """The standard deviation, lower limit and upper limit of one edge, as columns."""

        def staged(own: NodePosterior, reached: np.ndarray) -> np.ndarray:
            if self.staged is not None:
                figures = (own.stage_sd, *own.stage_interval(alpha))
                return np.column_stack([f[self.staged.stage[reached], edge] for f in figures])
            return summarise(self._draws[:, reached, edge].T, alpha)

        def borrowed(model: Borrowed, rows: np.ndarray) -> np.ndarray:
            mean, variance = model.mean(rows)[:, edge], model.variance(rows, edge)
            if self._imputed:
                # Rubin's rules, about the fit to the average of the imputations.
                each = [other.mean(rows)[:, edge] for other in self._imputed]
                variance += (1 + 1 / len(each)) * np.var(each, axis=0, ddof=1)
            limits = proportion_interval(mean, variance, self.table.n.sum(), alpha, model.df)
            # An edge that the situation lacks, or its only one, is certain.
            is_open = (mean > 0) & (mean < 1)
            return np.column_stack([np.sqrt(variance) * is_open, *np.where(is_open, limits, mean)])

        return self._each(codes, staged, borrowed)

    def draws(self, codes: np.ndarray, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """Shape (rows, draws, edges). Rows in one situation get the same draws."""

        def staged(_: NodePosterior, reached: np.ndarray) -> np.ndarray:
            return self._draws[spaced(len(self._draws), n_draws), reached[:, None]]

        def borrowed(model: Borrowed, rows: np.ndarray) -> np.ndarray:
            models = self._imputed or [model]
            each = [one.draws(rows, -(-n_draws // len(models)), rng) for one in models]
            return np.concatenate(each, axis=1)[:, :n_draws]

        return self._each(codes, staged, borrowed)

    @cached_property
    def _borrowed(self) -> Borrowed:
        return self.borrow()

    @cached_property
    def _imputed(self) -> list[Borrowed]:
        return [borrow() for borrow in self.imputed]

    @cached_property
    def _draws(self) -> np.ndarray:
        assert self.estimates is not None
        return self.estimates.draws

    def _each(
        self,
        codes: np.ndarray,
        staged: Callable[[NodePosterior, np.ndarray], np.ndarray],
        borrowed: Callable[[Borrowed, np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Work each distinct situation out once, in the way that applies to it."""
        histories = codes[:, list(self.table.parents)]
        example, group = distinct(histories)
        histories = histories[example]
        if self.estimates is None:
            return borrowed(self._borrowed, histories)[group]
        situation = lookup(self.table.codes, histories)
        if self.staged is not None and self.staged.splits is not None:
            # Splits give a stage to an unseen path too, and any of its situations speaks for it.
            first = np.unique(self.staged.stage, return_index=True)[1]
            situation = np.append(first, -1)[self.staged.locate(codes[example])]
        reached = situation >= 0
        known = staged(self.estimates, situation[reached])
        values = np.empty((len(situation), *known.shape[1:]))
        values[reached] = known
        if not reached.all():
            values[~reached] = borrowed(self._borrowed, histories[~reached])
        return values[group]


def summarise(draws: np.ndarray, alpha: float) -> np.ndarray:
    """Each row of draws as its standard deviation, lower limit and upper limit."""
    return np.column_stack([draws.std(axis=1), *np.quantile(draws, [alpha / 2, 1 - alpha / 2], 1)])
