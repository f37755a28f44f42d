"""The Gibbs sampler: each incomplete column in turn is drawn from its model, given all the others.

This is imputation by chained equations (van Buuren 2007, Stat. Methods Med. Res. 16, 219-242). A
sweep costs as much as the distinct rows, however many ways there are to complete them. Where
those ways are few, the same sweep also runs without noise, carrying every completion's expected
share. That is EM, and its answer has no Monte Carlo error.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from cegformula.core.arrays import sum_by
from cegformula.core.design import Design
from cegformula.core.progress import track
from cegformula.errors import listing, warn
from cegformula.incomplete.blocks import FEW_GAPS
from cegformula.incomplete.conditionals import Chances, Donors, LevelModel, SliceModel
from cegformula.incomplete.features import Features
from cegformula.incomplete.filler import Filler, Models
from cegformula.incomplete.noise import Noise
from cegformula.incomplete.rows import Rows, Step, Units

# Sweeps before the interactions are chosen, and as many again before the first imputation.
BURN_IN = 3
# The sweeps between imputations that are tried in turn. A first alarm is often chance.
_SWEEPS_BETWEEN = (1, 2, 5, 16)
# Rubin's variance is within 5% of its true value up to this correlation of successive imputations.
_MOST_AUTOCORRELATION = 0.3
# Models whose donors never change are fitted once, unless those would take too much memory.
_MOST_VALUES_KEPT = 10_000_000
# EM stops when a sweep moves this share of the people. Where the data say next to nothing it
# creeps on for ever, so after so many sweeps it is enough to move this share of a standard error.
_EXACT, _MOST_EM_SWEEPS, _NEGLIGIBLE = 1e-7, 30, 1e-3


class Chain:
    """Learns each incomplete column's model from the units that it fills in, or their `rows`."""

    def __init__(
        self, filler: Filler, design: Design, rng: np.random.Generator, rows: Rows | None = None
    ) -> None:
        self._filler, self._design, self._rng = filler, design, rng
        self._weight = (design.mass / design.people)[filler.units.record]
        self._models: dict[Step, LevelModel | SliceModel] = {}
        self._rows = filler.units.rows if rows is None else rows
        self._last: Models = {}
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
        for sweeps in _SWEEPS_BETWEEN:
            self.sweeps_between, kept, traces = sweeps, [], []
            for noise in track(Noise(self._rng, m).turns(), "Imputing missing values"):
                for _ in range(self.sweeps_between - 1):
                    self._sweep(Noise(self._rng))
                models, watched = self._sweep(noise)
                kept.append((self._rows, models))
                traces.append(watched)
            slow = [] if self._filler.needs_one_sweep else self._slow(traces)
            if not slow:
                break
        if slow:
            warn(
                f"The imputation of {listing(slow)} has not settled, with {self.sweeps_between} "
                "sweeps between imputations, so intervals may be too narrow. Few rows record "
                "these variables together, or one nearly repeats another: leave one out."
            )
        return kept

    def expectation(self) -> tuple[Rows, Models] | None:
        """Every completion's expected share, and the models at their modes. It ends the chain.

        None if EM is still on its way, for then the imputations' own average is the better answer.
        """
        people = self._rows.people.sum()
        for _ in range(_MOST_EM_SWEEPS):
            before = self._rows
            models, _ = self._sweep(None)
            if (
                self._filler.needs_one_sweep
                or (moved := before.distance(self._rows)) < _EXACT * people
            ):
                return self._rows, models
        return (self._rows, models) if moved < _NEGLIGIBLE * np.sqrt(people) else None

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
            model.settle(self._rows.take(np.arange(0)))
        return self._models[step].drawn

    def _sweep(self, noise: Noise | None, settle: bool = False) -> tuple[Models, list[np.ndarray]]:
        model = partial(self._drawn, noise=noise, settle=settle)
        last = {} if settle else self._last
        self._rows, self._last, watched = self._filler.sweep(self._rows, model, last, noise)
        return self._last, watched

    def _drawn(self, step: Step, rows: Rows, noise: Noise | None, settle: bool) -> Chances:
        if self._filler.columns.levels[step.column] == 1:
            return _only_level
        if step not in self._models:
            self._models[step] = self._new_model(step)
        model = self._models[step]
        if settle or not self._learns_once:
            model.learn(self._donors(rows, step))
        if settle:
            model.settle(self._filler.parted(rows, step)[0])
        chances = model.drawn(noise)
        if not self._learns_once:
            model.forget()
        return chances

    def _new_model(self, step: Step) -> LevelModel | SliceModel:
        columns = self._filler.columns
        features = Features.of(columns, step, self._filler.units)
        return (LevelModel if step.column < columns.nodes else SliceModel)(features, step)

    def _donors(self, rows: Rows, step: Step) -> Donors:
        units, design = self._filler.units, self._design
        gives = self._filler.donors(step)[rows.unit] & (rows.values[:, step.column] >= 0)
        if not gives.all():
            rows = rows.take(np.flatnonzero(gives))
        if step.column in self._filler.columns.properties:
            cluster = units.cluster_of(rows)
            return Donors(rows, units, rows.people / np.bincount(cluster, rows.people)[cluster])
        if not len(rows) or (units.cluster is None and np.ptp(self._weight) < 1e-9):
            return Donors(rows, units, rows.people)
        mass = rows.people * self._weight[rows.unit]
        # Kish's effective sample size, as a share of the mass.
        scale = mass.sum() / (mass @ self._weight[rows.unit])

        def excess(scores: np.ndarray) -> np.ndarray:
            totals = sum_by(units.record[rows.unit], scores * mass[:, None], len(design.mass))
            whole = design.covariance(totals / design.mass[:, None])
            return scale**2 * whole - scale * (scores.T * mass) @ scores

        return Donors(rows, units, scale * mass, excess)

    def _slow(self, traces: list[list[np.ndarray]]) -> list[str]:
        """The nodes whose imputations are clearly correlated with the ones before."""
        columns, slow = self._filler.columns, []
        people, steps = self._filler.units.people, self._filler.steps
        for (step, asked), trace in zip(steps.items(), zip(*traces, strict=True), strict=True):
            if step.column >= columns.nodes or people @ asked < FEW_GAPS * people.sum():
                continue
            centred = np.array(trace) - np.mean(trace, axis=0)
            squares = (centred**2).sum(axis=0) + 1e-9
            correlation = (centred[1:] * centred[:-1]).sum(axis=0) / squares
            margin = 1.5 / np.sqrt(len(traces))
            if correlation.max() > _MOST_AUTOCORRELATION + margin:
                slow.append(columns.tree.names[step.column])
        return list(dict.fromkeys(slow))


def _only_level(rows: Rows, units: Units) -> np.ndarray:
    return np.ones((len(rows), 1))
