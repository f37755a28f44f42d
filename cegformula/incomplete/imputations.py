"""The one way from incomplete rows to complete ones.

Every estimate is made on each completed table, and pooled by Rubin's rules. Values are assumed
missing at random given all that the tree records, unless they are shifted. No selected staging
takes part, since each merge would erase an association from the imputations.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from cegformula.core.counts import Cells, Finer
from cegformula.core.panel import panel_of
from cegformula.core.priors import Prior
from cegformula.core.staging import Fit, Options
from cegformula.core.tree import UNKNOWN, Tree
from cegformula.errors import CEGError
from cegformula.incomplete.completions import (
    ended,
    last_known,
    masks,
    unmasked_codes,
)
from cegformula.incomplete.follow_up import TimedSampler
from cegformula.incomplete.sampler import Completed, Filled, Sampler
from cegformula.incomplete.shifts import Shift
from cegformula.incomplete.wide import WaveSampler


@dataclass(frozen=True, eq=False)
class Imputations:
    """The completions of some cells' UNKNOWN codes, and of what the miss() nodes in `hidden` hide.

    Completed codes belong to the same tree: those miss() nodes just say "observed". Nothing is
    drawn until it is asked for. `prior` only says which paths are impossible.
    """

    tree: Tree
    cells: Cells
    finer: Finer | None
    seed: int
    hidden: tuple[int, ...] = ()
    prior: Prior | None = None
    progress: bool | str = "auto"
    wanted: int | None = None

    @cached_property
    def lacking(self) -> np.ndarray:
        """For each recorded cell and node, whether a value is filled in."""
        return unmasked_codes(self.tree, self.cells.codes, self.hidden) == UNKNOWN

    @property
    def m(self) -> int:
        """How many imputations are drawn."""
        return self._sampler.m

    @cached_property
    def completed(self) -> list[Completed]:
        """The imputations, or the cells themselves if they lack nothing.

        Where the completions are few enough to list, people may be fractional, and the average
        over the imputations is exactly the expected table.
        """
        if not self.lacking.any():
            return [Completed(self.cells, self.finer, self.cells.records.cell)]
        return [*self._sampler.tables(())]

    @cached_property
    def expected(self) -> Completed:
        """The average of the completed tables."""
        return self.average(self.m) if self.lacking.any() else self.completed[0]

    def average(self, m: int) -> Completed:
        """Of the first m imputations."""
        return self._sampler.average(m)

    def ended(self, table: Completed, reach: int = -1) -> Cells:
        """A table's cells, with each path ended at its last recorded edge or at node `reach`.

        What was imputed after that tells nothing about the stages.
        """
        records = table.cells.records
        codes = ended(table.cells.codes[records.cell], self._last_known[table.source], reach)
        return Cells.of_records(codes, replace(records, cell=np.arange(len(codes))))

    def shifted(self, shifts: Sequence[Shift]) -> Iterable[Completed]:
        """The imputations, one at a time, with the odds in each missing value's draw multiplied.

        References:
            Tompsett, Leacy, Moreno-Betancur, Heron and White (2018). On the use of the
            not-at-random fully conditional specification. Statistics in Medicine 37, 2338-2353.
        """
        shifts = self._effective(shifts, self.lacking)
        if not shifts:
            return self.completed
        return self._sampler.tables(shifts)

    def fill(
        self, codes: np.ndarray, shifts: Sequence[Shift] = (), **known: Any
    ) -> Iterator[Filled]:
        """Imputations of new rows: see `Sampler.fill`."""
        lacking = unmasked_codes(self.tree, codes, self.hidden) == UNKNOWN
        return self._sampler.fill(codes, shifts=self._effective(shifts, lacking), **known)

    def _effective(self, shifts: Sequence[Shift], lacking: np.ndarray) -> list[Shift]:
        """The shifts that change something. One that never could is a mistake."""
        for shift in shifts:
            name = self.tree.names[shift.node]
            if not lacking[:, shift.node].any():
                raise CEGError(f"No value of {name} is missing, so there is nothing to shift.")
        return [shift for shift in shifts if np.ptp(shift.factors)]

    @cached_property
    def _last_known(self) -> np.ndarray:
        return last_known(self.cells.codes)

    @cached_property
    def _sampler(self) -> Sampler | TimedSampler | WaveSampler:
        own = Sampler(
            self.tree,
            self.cells,
            self.finer,
            self.seed,
            self.hidden,
            self.prior,
            self.progress,
            self.wanted,
        )
        if self.cells.records.outcome.is_timed and self.lacking[:, -1].any():
            return TimedSampler(replace(own, draws_outcome=False))
        return own if panel_of(self.cells) is None else WaveSampler(own)


_shared: WeakKeyDictionary[Cells, dict[Hashable, Imputations]] = WeakKeyDictionary()


def imputations(fit: Fit) -> Imputations:
    """A fit's UNKNOWN codes filled in. Its miss() nodes stay as they are, and help to predict."""
    return shared(fit.tree, fit.recorded, fit.finer, fit.prior, fit.options)


def true_values(fit: Fit, keep: Collection[str] = ()) -> Imputations:
    """All that a fit's rows lack filled in, behind miss() nodes too, but for the variables kept."""
    hidden = tuple(j for j in masks(fit.tree) if fit.tree.nodes[j].variable not in keep)
    return shared(fit.tree, fit.recorded, fit.finer, fit.prior, fit.options, hidden)


def shared(
    tree: Tree,
    cells: Cells,
    finer: Finer | None,
    prior: Prior,
    options: Options,
    hidden: tuple[int, ...] = (),
) -> Imputations:
    """The same imputations for every question, and every fit, of the same cells."""
    limiting = prior if prior.lists_paths else None
    # With a copy of the cells, the entry goes when they do.
    own = Imputations(tree, replace(cells), finer, options.seed, hidden, limiting, options.progress)
    key = (tree.names, finer, options.seed, hidden, limiting)
    own = _shared.setdefault(cells, {}).setdefault(key, own)
    return own if own.lacking.any() else replace(own, cells=cells)
