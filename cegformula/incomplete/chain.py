"""The Gibbs sampler: each incomplete column in turn is drawn from its model, given all the others.

This is imputation by chained equations (van Buuren 2007, Stat. Methods Med. Res. 16, 219-242). A
sweep costs as much as the distinct rows, however many ways there are to complete them. Where
those ways are few, the same sweep also runs without noise, carrying every completion's expected
share. That is EM, and its answer has no Monte Carlo error.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cegformula.core.counts import sum_by
from cegformula.core.design import Design
from cegformula.core.progress import track
from cegformula.errors import listing, warn
from cegformula.incomplete.conditionals import Chances, Donors, LevelModel, SliceModel
from cegformula.incomplete.features import Features
from cegformula.incomplete.filler import Filler, Models
from cegformula.incomplete.noise import Noise
from cegformula.incomplete.rows import Rows, Step

# Sweeps before the interactions are chosen, and as many again before the first imputation.
BURN_IN = 3
_MOST_SWEEPS_BETWEEN = 16
# Rubin's variance is within 5% of its true value up to this correlation of successive imputations.
_MOST_AUTOCORRELATION = 0.3
# Models whose donors never change are fitted once, unless those would take too much memory.
_MOST_VALUES_KEPT = 10_000_000
_MOST_EM_SWEEPS, _EM_TOLERANCE = 500, 1e-9


class Chain:
    """Learns each incomplete column's model from the units that it fills in, or their `rows`."""

    def __init__(
        self, filler: Filler, design: Design, rng: np.random.Generator, rows: Rows | None = None
    ) -> None:
        self._filler, self._design, self._rng = filler, design, rng
        self._weight = (design.mass / design.people)[filler.units.record]
        self._models: dict[Step, LevelModel | SliceModel] = {}
        self._rows = filler.units.rows if rows is None else rows
        self.sweeps_between = 1
        size = filler.units.values.size * len(filler.steps)
        self._learns_once = filler.needs_one_sweep and size <= _MOST_VALUES_KEPT
        burn_in = 0 if filler.needs_one_sweep else BURN_IN
        for sweep in range(-burn_in, burn_in + 1):
            self._sweep(Noise(rng), settle=not sweep)

    def imputations(self, m: int) -> list[tuple[Rows, Models]]:
        """Fillings, and the models that they were drawn from.

        If successive ones are too alike, they count as burn-in, and the next are further apart.
        """
        while True:
            kept, traces = [], []
            for noise in track(Noise(self._rng, m).turns(), "Imputing missing values"):
                for _ in range(self.sweeps_between - 1):
                    self._sweep(Noise(self._rng))
                models, watched = self._sweep(noise)
                kept.append((self._rows, models))
                traces.append(watched)
            slow = [] if self._filler.needs_one_sweep else self._slow(traces)
            if not slow or self.sweeps_between >= _MOST_SWEEPS_BETWEEN:
                break
            self.sweeps_between *= 4
        if slow:
            warn(
                f"The imputation of {listing(slow)} has not settled, with {self.sweeps_between} "
                "sweeps between imputations, so intervals may be too narrow. Few rows record "
                "these variables together, or one nearly repeats another: leave one out."
            )
        return kept

    def expectation(self) -> tuple[Rows, Models]:
        """Every completion's expected share, and the models at their modes. It ends the chain."""
        for _ in range(_MOST_EM_SWEEPS):
            before = self._rows
            models, _ = self._sweep(None)
            if self._filler.needs_one_sweep or (
                len(before) == len(self._rows)
                and np.abs(before.people - self._rows.people).sum()
                < _EM_TOLERANCE * before.people.sum()
            ):
                break
        return self._rows, models

    def refilled(self, rows: Rows, noise: Noise) -> tuple[Rows, Models]:
        """One sweep of other rows of the same units, which the models learn from afresh."""
        self._rows, self._learns_once = rows, False
        models, _ = self._sweep(noise)
        return self._rows, models

    def model(self, step: Step) -> Callable[[Noise | None], Chances]:
        """What draws the model of a step that only new rows take."""
        if self._filler.columns.levels[step.column] == 1:
            return lambda noise: _only_level
        if step not in self._models:
            self._models[step] = model = self._new_model(step)
            model.learn(self._donors(self._rows, step))
            model.settle()
        return self._models[step].drawn

    def _sweep(self, noise: Noise | None, settle: bool = False) -> tuple[Models, list[np.ndarray]]:
        filler, watched = self._filler, []
        drawn: dict[Step, Chances] = {}
        for step in filler.steps:
            asked, others = filler.parted(self._rows, step)
            drawn[step] = _only_level
            if filler.columns.levels[step.column] > 1:
                drawn[step] = self._drawn(step, others, noise, settle)
            asked, totals = filler.filled(asked, step, drawn[step], noise)
            self._rows = Rows.stacked([others, asked])
            watched.append(totals)
        return drawn, watched

    def _drawn(self, step: Step, others: Rows, noise: Noise | None, settle: bool) -> Chances:
        if step not in self._models:
            self._models[step] = self._new_model(step)
        model = self._models[step]
        if settle or not self._learns_once:
            model.learn(self._donors(others, step))
        if settle:
            model.settle()
        chances = model.drawn(noise)
        if not self._learns_once:
            model.forget()
        return chances

    def _new_model(self, step: Step) -> LevelModel | SliceModel:
        columns = self._filler.columns
        features = Features.of(columns, step, self._filler.units.auxiliaries(step.column))
        return (LevelModel if step.column < columns.nodes else SliceModel)(features, step)

    def _donors(self, rows: Rows, step: Step) -> Donors:
        units, design = self._filler.units, self._design
        gives = self._filler.donors(step)[rows.unit] & (rows.values[:, step.column] >= 0)
        if not gives.all():
            rows = rows.take(np.flatnonzero(gives))
        auxiliary = units.auxiliary.take(rows.unit, axis=0)
        if design.is_simple or not len(rows):
            return Donors(rows.values, auxiliary, rows.people, None)
        mass = rows.people * self._weight[rows.unit]
        # Kish's effective sample size, as a share of the mass.
        scale = mass.sum() / (mass @ self._weight[rows.unit])

        def excess(scores: np.ndarray) -> np.ndarray:
            totals = sum_by(units.record[rows.unit], scores * mass[:, None], len(design.mass))
            whole = design.covariance(totals / design.mass[:, None])
            return scale**2 * whole - scale * (scores.T * mass) @ scores

        return Donors(rows.values, auxiliary, scale * mass, excess)

    def _slow(self, traces: list[list[np.ndarray]]) -> list[str]:
        """The nodes whose imputations are clearly correlated with the ones before."""
        columns, slow = self._filler.columns, []
        for (column, _), trace in zip(self._filler.steps, zip(*traces, strict=True), strict=True):
            centred = np.array(trace) - np.mean(trace, axis=0)
            squares = (centred**2).sum(axis=0) + 1e-9
            correlation = (centred[1:] * centred[:-1]).sum(axis=0) / squares
            margin = 1.5 / np.sqrt(len(traces))
            if column < columns.nodes and correlation.max() > _MOST_AUTOCORRELATION + margin:
                slow.append(columns.tree.names[column])
        return list(dict.fromkeys(slow))


def _only_level(values: np.ndarray, auxiliary: np.ndarray) -> np.ndarray:
    return np.ones((len(values), 1))
