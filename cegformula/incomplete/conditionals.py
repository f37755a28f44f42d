"""The working model of one column given all the others, learnt from the rows that record it.

A node's is a multinomial logistic regression, with the interactions that the data show. Where
many rows share all their other values, that stratum's own counts then take over from it. A slice's
is predictive mean matching within the bin (Little 1988, J. Bus. Econ. Stat. 6, 287-296).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cegformula.core import scores
from cegformula.core.arrays import distinct, lookup, sum_by, tabulate
from cegformula.incomplete import probit
from cegformula.incomplete.features import Features
from cegformula.incomplete.noise import Noise
from cegformula.incomplete.rows import Rows, Step, Units
from cegformula.stats import regression

# Lighter than for prediction: what imputation shrinks is a bias in every later analysis. Any
# lighter, and a few donors who all agree would give too narrow an interval.
_PENALTY = 0.25
# More coefficients than this share the prior variance of so many, or their noise would add up.
_FREE_COEFFICIENTS = 120
# Each search may cross what the last one found with one more node, and costs a fit.
_SEARCHES = 3
# A first guess at the information needs only so many of the rows.
_SAMPLED_ROWS = 2_000
# So many draws tell the variance of a row's chances. Its error is of second order.
_PROBES = 8
# With this many rows a stratum on average, the regression counts for one row in each. With fewer
# it counts for what the data support, and under _FEWEST_ROWS the strata have nothing to add.
_DENSE_ROWS, _FEWEST_ROWS = 25, 2
# Among dense strata, one of n rows below this gives the regression the weight of this over n. More
# is steadier, and further from the stratum's own rows.
_THIN_ROWS = 12
_STRENGTHS = 2.0 ** np.arange(1, 11)
# Donors are matched in classes of about so many. Smaller ones match closer, and vary more.
_DONORS, _MOST_CLASSES = 15, 32

# From some rows, and the units that they are of, to each row's chance of each level.
Chances = Callable[[Rows, Units], np.ndarray]
# From columns of standard normal numbers to errors of the coefficients.
_Errors = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Donors:
    """The rows that record a column. `weights` add up to their effective number.

    `excess` takes each row's scores to the covariance that the design adds to their total.
    """

    rows: Rows
    units: Units
    weights: np.ndarray
    excess: Callable[[np.ndarray], np.ndarray] | None = None


class LevelModel:
    """Call `learn` when the donors' other values have changed, and then `drawn`."""

    def __init__(self, features: Features, step: Step) -> None:
        self._features, self._step = features, step
        self._edges = features.columns.levels[step.column]
        self._basis = regression.edge_basis(self._edges)
        self._model: regression.Model | None = None
        self._excess: _Errors | None = None
        self._strength: float | None = None

    def learn(self, donors: Donors) -> None:
        self.forget()
        self._donors = donors
        self._design = self._features.design(donors.rows, donors.units)
        taken = donors.rows.values[:, self._step.column] == np.arange(self._edges)[:, None]
        self._counts = (taken * donors.weights).T
        if self._model is None:
            some = np.s_[:: len(self._counts) // _SAMPLED_ROWS + 1]
            design, counts = self._design[some], some.step * self._counts[some]
            self._model = regression.climb(design, counts, self._penalty, None, self._size)
        # Refilling the other columns moves the mode by less than its standard error, so that one
        # step nearly always does.
        self._climb(self._model, self._size / 2)

    def forget(self) -> None:
        """Let go of the donors, which are large."""
        for name in ("_donors", "_design", "_counts", "_strata"):
            self.__dict__.pop(name, None)

    def settle(self, gaps: Rows) -> None:
        """Choose the interactions and the strata's weight, once every value has been filled."""
        donors, weights = self._donors, self._donors.weights[:, None]
        drivers = self._features.drivers(donors.rows, gaps)
        for _ in range(_SEARCHES):
            fitted = self._mode.probabilities(self._design)
            residuals, variances = self._counts - weights * fitted, weights * fitted * (1 - fitted)
            features = self._features.searched(
                donors.rows, donors.units, residuals, variances, drivers
            )
            drivers = []
            if not (more := features.width - self._features.width):
                break
            self._features, self._design = features, features.design(donors.rows, donors.units)
            self._climb(np.pad(self._mode.coefficients, ((0, more), (0, 0))), self._size / 2)
        self._climb(self._mode, 1e-4)
        self._climb(self._mode.coefficients, np.inf)
        fitted = self._mode.probabilities(self._design)
        self._strength = self._supported_strength(fitted)
        if donors.excess is not None:
            residuals = (self._counts / weights - fitted) @ self._basis
            design = np.vstack([block for _, block in regression.blocks(self._design, 1)])
            each = (residuals[:, :, None] * design[:, None]).reshape(len(design), -1)
            sizes, directions = np.linalg.eigh(donors.excess(each))
            self._excess = self._mode.solved(directions * np.sqrt(np.maximum(sizes, 0))).dot

    def drawn(self, noise: Noise | None) -> Chances:
        """The chances under one draw from the posterior, or with no noise their mean."""
        features, basis, mode = self._features, self._basis, self._mode
        own = self._changes(mode.errors, noise, "model")
        excess = self._changes(self._excess, noise, "design")

        def moved(
            found: np.ndarray, design: regression.Matrix, by: np.ndarray | None
        ) -> np.ndarray:
            if by is None:
                return found
            linear = (by @ design.T).reshape(len(by) // len(basis), len(basis), len(found))
            return probit.moved(found, linear)

        def regressed(design: regression.Matrix) -> np.ndarray:
            return moved(mode.probabilities(design), design, own)

        strata = factors = np.empty(0)
        if self._strength is not None:
            strata, factors = self._stratum_factors(regressed(self._design), noise)

        def chances(rows: Rows, units: Units) -> np.ndarray:
            found = regressed(design := features.design(rows, units))
            if len(strata):
                found = found * factors[lookup(strata, rows.values[:, features.main])] + 1e-300
                found /= found.sum(axis=1, keepdims=True)
            # Last, or the strata's factors would undo it.
            return moved(found, design, excess)

        return chances

    def _changes(self, errors: _Errors | None, noise: Noise | None, use: str) -> np.ndarray | None:
        """A draw of the coefficients' error and then the probes, each with a row for each edge."""
        if errors is None or noise is None:
            return None
        normal, probes = noise.normal((use, self._step), self._size), np.eye(self._size)
        if self._size > _PROBES:
            # With the draw among them, its ratio to their root mean square has variance 1.
            others = noise.rng.standard_normal((_PROBES - 1, self._size))
            probes = np.vstack([normal, others]) / np.sqrt(_PROBES)
        changes, width = errors(np.vstack([normal, probes]).T).T, self._features.width
        return (self._basis @ changes.reshape(len(changes), -1, width)).reshape(-1, width)

    def _climb(self, start: np.ndarray | regression.Model, tolerance: float) -> None:
        self._model = regression.climb(self._design, self._counts, self._penalty, start, tolerance)

    @property
    def _mode(self) -> regression.Model:
        assert self._model is not None
        return self._model

    @property
    def _size(self) -> int:
        return self._features.width * (self._edges - 1)

    @property
    def _penalty(self) -> float:
        return _PENALTY * max(1, self._size / _FREE_COEFFICIENTS)

    @cached_property
    def _strata(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The donors' distinct other values, each donor's among them, and each one's counts."""
        others = self._donors.rows.values[:, self._features.main]
        example, stratum = distinct(others)
        return others[example], stratum, sum_by(stratum, self._counts)

    def _centres(self, fitted: np.ndarray) -> np.ndarray:
        """What the regression expects of each stratum."""
        expected = sum_by(self._strata[1], self._donors.weights[:, None] * fitted) + 1e-300
        return expected / expected.sum(axis=1, keepdims=True)

    def _supported_strength(self, fitted: np.ndarray) -> float | None:
        """The rows that the regression is worth in each stratum, by empirical Bayes."""
        counts = self._strata[2]
        if not len(counts) or counts.sum() < _FEWEST_ROWS * len(counts):
            return None
        if counts.sum() >= _DENSE_ROWS * len(counts):
            return 1.0
        centres = self._centres(fitted)
        evidence = np.array([scores.log_marginal(counts, s * centres).sum() for s in _STRENGTHS])
        weights = np.exp(evidence - evidence.max())
        return float(np.exp(np.average(np.log(_STRENGTHS), weights=weights)))

    def _stratum_factors(
        self, fitted: np.ndarray, noise: Noise | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """What takes the regression's chances to each stratum's Dirichlet posterior.

        A last row of ones serves the strata that have no donor.
        """
        strata, _, counts = self._strata
        centres = self._centres(fitted)
        n = counts.sum(axis=1, keepdims=True)
        strength, widening = np.full(n.shape, self._strength), np.ones(n.shape)
        if self._strength == 1:
            # A few rows may fill in for many here. Their Dirichlet's p (1 - p) / (n + 2) is too
            # small a variance, most of all if they agree. So a thin stratum leans on the
            # regression, and each varies by the unbiased p (1 - p) / (n - 1).
            strength = np.maximum(_THIN_ROWS / np.maximum(n, 1), 1)
            widening = np.maximum(n - 2, 0.25) / (n + strength)
        posterior = counts + strength * centres
        if noise is not None:
            posterior = noise.gamma(self._step, posterior * widening)
        return strata, np.vstack([posterior / centres, np.ones(self._edges)])


class SliceModel:
    """A gap takes the slice of a donor in its own bin, whose prediction is near its own.

    What is predicted is a tilt t, which multiplies the chance of a slice at x by exp(t x). That is
    the model under which a logistic regression is linear in the measurement, and it moves a wide
    bin further than a narrow one. Matching alone would blunt it, most of all for a rare outcome,
    so a gap's donors are then tilted by what is left between its prediction and theirs.
    """

    def __init__(self, features: Features, step: Step) -> None:
        self._features, self._step, self._column = features, step, step.column
        self._node = features.columns.node(step.column)
        self._centres = features.columns.standard_centres(step.column)
        self._coefficients = np.zeros(features.width)
        self._model: regression.Model | None = None

    def learn(self, donors: Donors) -> None:
        """One scoring step from no tilt: a regression of residual over variance, within bins."""
        features, values = self._features, donors.rows.values
        design, level = features.design(donors.rows, donors.units), values[:, self._node]

        def by_bin(numbers: np.ndarray) -> np.ndarray:
            size = np.bincount(level, donors.weights)
            return np.bincount(level, donors.weights * numbers)[level] / size[level]

        residual = self._centres[values[:, self._column]]
        residual = residual - by_bin(residual)
        variance = by_bin(residual**2)
        weights = donors.weights * variance
        if self._model is None:
            self._ridge = _PENALTY * weights.sum() / max(donors.weights.sum(), 1) + 1e-9
            gram = self._ridge * np.eye(features.width)
            for part, block in regression.blocks(design, features.width):
                gram += (block.T * weights[part]) @ block
            self._model = regression.Model.of(self._coefficients, gram)
        predicted = design @ self._coefficients
        gradient = design.T @ (donors.weights * residual - weights * predicted)
        gradient -= self._ridge * self._coefficients
        step = self._model.solved(gradient)
        moved = design @ step
        # The exact line search makes the step safe, however old the matrix is.
        length = step @ gradient / (weights @ moved**2 + self._ridge * step @ step or 1)
        self._coefficients = self._coefficients + length * step
        self._donors, self._predicted = donors, predicted + length * moved
        left = residual - variance * self._predicted
        self._sd = np.sqrt(donors.weights @ left**2 / (weights.sum() + 1e-300))
        # For the search, on a scale where a typical row has a variance of 1.
        unit = donors.weights @ left**2 / max(donors.weights.sum(), 1) + 1e-12
        self._left = donors.weights * left / np.sqrt(unit), weights * self._sd**2 / unit

    def forget(self) -> None:
        del self._donors, self._predicted, self._left

    def settle(self, gaps: Rows) -> None:
        """A measurement is searched as a node whose two edges have opposite residuals."""
        donors, features, (left, variance) = self._donors, self._features, self._left
        both = np.outer(left, [1, -1]), np.outer(variance, [1, 1])
        drivers = features.drivers(donors.rows, gaps)
        self._features = features.searched(donors.rows, donors.units, *both, drivers)
        self._coefficients, self._model = np.zeros(self._features.width), None
        self.learn(donors)

    def drawn(self, noise: Noise | None) -> Chances:
        assert self._model is not None
        features, mode, node, centres = (
            self._features,
            self._coefficients,
            self._node,
            self._centres,
        )
        drawn = mode
        if noise is not None:
            drawn = mode + self._sd * self._model.errors(noise.normal(self._step, len(mode)))
        classes = [self._classes(level, noise) for level in range(features.columns.levels[node])]

        def chances(rows: Rows, units: Units) -> np.ndarray:
            design, found = features.design(rows, units), np.zeros((len(rows), len(centres)))
            predicted, tilt = design @ mode, design @ drawn
            for level, (ends, typical, table) in enumerate(classes):
                own = np.flatnonzero(rows.values[:, node] == level)
                match, used = (
                    np.searchsorted(ends, predicted[own]),
                    np.flatnonzero(table.any(axis=0)),
                )
                # To first order, which keeps the mean, and can't run away in a long tail.
                away = (centres[used] - (table @ centres)[:, None])[match]
                factor = np.maximum(1 + (tilt[own] - typical[match])[:, None] * away, 1e-9)
                tilted = table[:, used][match] * factor
                found[np.ix_(own, used)] = tilted / tilted.sum(axis=1, keepdims=True)
            return found

        return chances

    def _classes(self, level: int, noise: Noise | None) -> tuple[np.ndarray, ...]:
        """A bin's donors in classes of prediction: their ends, means, and shares of each slice.

        A bin with no donor has no chances.
        """
        values, slices = self._donors.rows.values, len(self._centres)
        own = np.flatnonzero(values[:, self._node] == level)
        if not len(own):
            return np.empty(0), np.zeros(1), np.zeros((1, slices))
        own = own[np.argsort(self._predicted[own])]
        predicted, weights = self._predicted[own], self._donors.weights[own]
        classes = int(np.clip(weights.sum() / _DONORS, 1, _MOST_CLASSES))
        last = np.searchsorted(weights.cumsum(), weights.sum() * np.arange(1, classes) / classes)
        # Midway to the next prediction, so that rounding can't part a gap from its own ties.
        after = np.unique(np.searchsorted(predicted, predicted[last] + 1e-9))
        after = after[after < len(own)]
        ends = (predicted[after - 1] + predicted[after]) / 2
        match = np.searchsorted(ends, predicted)
        table = tabulate(weights, match, values[own, self._column], shape=(len(ends) + 1, slices))
        typical = np.bincount(match, weights * predicted) / table.sum(axis=1)
        if noise is not None:
            table = noise.rng.standard_gamma(table) + 1e-200 * table
        return ends, typical, table / table.sum(axis=1, keepdims=True)
