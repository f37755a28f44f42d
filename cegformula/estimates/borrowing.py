"""A node's edge probabilities in any situation: its own rows, shrunk towards the working model.

A situation's probabilities have a Dirichlet prior whose mean m is the working model's fit, and
whose total weight s, its strength, is averaged over a grid. With counts y in n rows the estimate
is (s m + y) / (s + n). Situations that stray from the model make the weak strengths likely. Any one
situation may also stray alone, so that an exception, such as 20 events in 25 rows, is kept.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.special import softmax

from cegformula.core import scores
from cegformula.core.arrays import lookup
from cegformula.core.counts import Cells, Situations
from cegformula.core.streams import dirichlet
from cegformula.core.tree import Tree
from cegformula.errors import warn
from cegformula.stats import interactions, regression
from cegformula.stats.responses import Responses

# The first is the strength of a situation that strays alone. The node shares one of the others.
STRENGTHS = 2.0 ** np.arange(12)
# A greater chance keeps a real exception sooner, and shrinks noise less.
_STRAY_CHANCE = 0.01
# Rows times coefficients squared: more lets in more interactions. The outcome gets about half a
# second. The nodes before it are many, and only simulate rows and fill gaps.
_OUTCOME_WORK, _OTHER_WORK = 2e9, 1e8
_ROWS_AT_ONCE = 10_000
_SMALLEST = 1e-12


class Borrowed:
    """One node's edge probabilities, for any codes of its table's parents.

    `possible` marks the edges that each situation has.
    """

    def __init__(
        self, tree: Tree, cells: Cells, table: Situations, possible: np.ndarray, seed: int
    ) -> None:
        self._table, self._seed = table, seed
        self._columns = _affordable_columns(tree, table)
        self._responses = Responses(cells, table)
        self.df = self._responses.df
        codes, counts = table.codes[:, self._columns], self._responses.counts
        edges = counts.shape[1]
        # A level that no row has still has an effect, as uncertain as its prior.
        sizes = [len(tree.nodes[table.parents[c]].labels) for c in self._columns]
        every = np.arange(max(sizes, default=0))[:, None] % np.array(sizes, dtype=int)
        main = regression.MainEffects.of(np.vstack([codes, every]))
        work = _OUTCOME_WORK if table.node == len(tree.nodes) - 1 else _OTHER_WORK
        self._terms, self._penalty = interactions.prior(main, codes, counts, work)
        design = self._terms.design(codes)
        self._model = regression.fit(design, counts, self._penalty)
        self._fitted = self._model.probabilities(design)
        # Each has a last row for the unreached situations, which `lookup` numbers -1.
        self._counts = np.vstack([_not_negative(counts), np.zeros(edges)])
        self._possible = np.vstack([possible, np.ones(edges, dtype=bool)])
        centre = np.vstack([self._centre(self._fitted, np.arange(len(table))), np.ones(edges)])
        logs = np.column_stack([scores.log_marginal(self._counts, s * centre) for s in STRENGTHS])
        evidence, self._strays = interactions.weigh(logs, _STRAY_CHANCE)
        self._shared = softmax(evidence)
        # Each situation's probability of each strength.
        self._chances = np.column_stack(
            [self._strays @ self._shared, (1 - self._strays) * self._shared]
        )

    def mean(self, codes: np.ndarray) -> np.ndarray:
        """Shape (rows, edges)."""
        situation = lookup(self._table.codes, codes)
        centre = self._centre(self._probabilities(codes), situation)
        counts = self._counts[situation]
        n = counts.sum(axis=1, keepdims=True)
        own = (self._chances[situation] / (STRENGTHS + n)).sum(axis=1)
        return centre + own[:, None] * (counts - n * centre)

    def variance(self, codes: np.ndarray, edge: int) -> np.ndarray:
        """Of one edge's probability: the Dirichlet's, the model's, and that between strengths.

        The model's variance has weight s / (s + n), not its square, since the model saw the same
        rows. Where it fits them exactly, the total is then the binomial variance.
        """
        situation = lookup(self._table.codes, codes)
        centre = self._centre(self._probabilities(codes), situation)[:, [edge]]
        counts, chances = self._counts[situation], self._chances[situation]
        total = STRENGTHS + counts.sum(axis=1, keepdims=True)
        means = (STRENGTHS * centre + counts[:, [edge]]) / total
        modelled = np.concatenate([self._model_variance(part, edge) for part in _parts(codes)])
        within = means * (1 - means) / (total + 1) + STRENGTHS / total * modelled[:, None]
        between = (means - (chances * means).sum(axis=1, keepdims=True)) ** 2
        return (chances * (within + between)).sum(axis=1)

    def draws(self, codes: np.ndarray, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """Shape (rows, draws, edges). Draw d has the same coefficients in every call."""
        situation = lookup(self._table.codes, codes)
        shared = np.random.default_rng(self._seed)
        picked = shared.choice(len(self._shared), n_draws, p=self._shared)
        strays = rng.random((len(codes), n_draws)) < self._strays[situation][:, picked]
        strength = STRENGTHS[np.where(strays, 0, 1 + picked)]
        width, free = self._model.coefficients.shape
        noise = self._root @ shared.standard_normal((width * free, n_draws))
        noise = noise.reshape(free, width, n_draws).transpose(1, 2, 0)
        drawn = self._model.coefficients[:, None] + noise
        linear = self._design(codes) @ drawn.reshape(width, n_draws * free)
        fitted = regression.edge_probabilities(linear.reshape(len(codes) * n_draws, free))
        fitted = fitted.reshape(len(codes), n_draws, free + 1)
        centre = self._centre(fitted, situation[:, None])
        return dirichlet(rng, strength[:, :, None] * centre + self._counts[situation, None])

    def _design(self, codes: np.ndarray) -> np.ndarray:
        return self._terms.design(codes[:, self._columns])

    def _probabilities(self, codes: np.ndarray) -> np.ndarray:
        return np.concatenate([self._model.probabilities(self._design(p)) for p in _parts(codes)])

    def _centre(self, fitted: np.ndarray, situation: np.ndarray) -> np.ndarray:
        weights = np.maximum(fitted, _SMALLEST) * self._possible[situation]
        return weights / weights.sum(axis=-1, keepdims=True)

    @cached_property
    def _root(self) -> np.ndarray:
        """A square root of the coefficients' covariance."""
        n = self._counts[:-1].sum(axis=1, keepdims=True)
        # The rows of a situation share its departure from the model, so they tell less.
        effective = n[:, 0] * (self._chances[:-1] * (STRENGTHS + 1) / (STRENGTHS + n)).sum(axis=1)
        design = self._design(self._table.codes)
        information = regression.information(design, effective, self._fitted, self._penalty)
        root = np.linalg.inv(np.linalg.cholesky(information)).T
        if self._responses.are_counts:
            return root
        # In each direction, the larger of that and the design's sandwich. Alone, the sandwich has
        # no more directions than there are clusters, and is too small where events are few.
        bread = np.linalg.solve(self._model.information, np.linalg.inv(root).T)
        meat = self._responses.score_covariance(design, self._fitted)
        ratios, axes = np.linalg.eigh(bread.T @ meat @ bread)
        return root @ axes * np.sqrt(np.maximum(ratios, 1))

    def _model_variance(self, codes: np.ndarray, edge: int) -> np.ndarray:
        """Of the working model's probability of one edge, by the delta method."""
        design = self._design(codes)
        fitted = self._model.probabilities(design)
        basis = regression.edge_basis(fitted.shape[1])
        slopes = fitted[:, [edge]] * (basis[edge] - fitted @ basis)
        gradient = (slopes[:, :, None] * design[:, None]).reshape(len(codes), len(self._root))
        return ((gradient @ self._root) ** 2).sum(axis=1)


def _affordable_columns(tree: Tree, table: Situations) -> list[int]:
    """The parents that the working model reads: all, unless the node has very many levels."""
    columns = tree.telling(table.parents)
    widths = {c: len(tree.nodes[table.parents[c]].labels) + 1 for c in columns}
    free = table.counts.shape[1] - 1
    while (1 + sum(widths.values())) * free > regression.MOST_COEFFICIENTS:
        del widths[max(widths, key=widths.__getitem__)]
    if left := [tree.names[table.parents[c]] for c in columns if c not in widths]:
        warn(
            f"Sparse paths to {tree.names[table.node]} don't borrow along {', '.join(left)}: the "
            f"working model may have {regression.MOST_COEFFICIENTS:,} coefficients. Merge levels."
        )
    return list(widths)


def _not_negative(counts: np.ndarray) -> np.ndarray:
    """With the same totals. A few pseudo-observations can add up to less than 0."""
    kept = np.maximum(counts, 0)
    return kept * (counts.sum(axis=1) / kept.sum(axis=1))[:, None]


def _parts(codes: np.ndarray) -> list[np.ndarray]:
    return np.array_split(codes, 1 + len(codes) // _ROWS_AT_ONCE)
