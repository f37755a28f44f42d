"""The ordinal graph: each node's positions in descending order of risk, ready to read or draw."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cegformula import describe
from cegformula.counts import sum_by
from cegformula.errors import CEGError, LimitError
from cegformula.graph import NO_DATA, SINK, Graph, Layer
from cegformula.staging import Fit
from cegformula.tree import Label, Selector, matches

if TYPE_CHECKING:
    from cegformula.posterior import Posterior

MOST_STATES = 200_000
_DRAWS_IN_MEMORY = 20_000_000
_FEWEST_DRAWS = 200


@dataclass(frozen=True)
class Position:
    """`node` is its column. The risk is NaN with no outcome; `stage` is -1 where it has none.

    `identity` tells it from the others of its column whatever the estimates, which set its name.
    """

    name: str
    node: int
    stage: int
    n: float
    risk: float
    lower: float
    upper: float
    description: str
    identity: int = 0


@dataclass(frozen=True)
class Edge:
    """`source` and `target` index the positions; a target may also be SINK or NO_DATA."""

    source: int
    target: int
    code: int
    label: Label
    count: float
    probability: float
    dashed: bool = False
    flagged: bool = False


@dataclass(frozen=True)
class Ordinal:
    """Positions by column and then by descending risk. `event` reads like "death = yes"."""

    columns: tuple[str, ...]
    positions: tuple[Position, ...]
    edges: tuple[Edge, ...]
    event: str | None
    alpha: float
    averaged: bool


def ordinal(
    graph: Graph, posterior: Posterior, alpha: float = 0.05, given: Selector | None = None
) -> Ordinal:
    """The graph with its estimates. `given` keeps the part that the selected rows pass through."""
    if graph.n_states > MOST_STATES:
        raise LimitError(
            f"The graph has {graph.n_positions:,} positions over {graph.n_states:,} situations, "
            f"and at most {MOST_STATES:,} situations can be listed. res.stages has the outcome's "
            "positions, res.reduce() a small graph, and max_parents=1 a simpler model."
        )
    fit = graph.fit
    risks = _risks(graph, posterior, alpha)
    kept = selected_cells(fit, given) if given else None
    positions: list[Position] = []
    index_of = np.append(np.zeros(graph.n_states, dtype=int), [NO_DATA, SINK])
    for j, (layer, risk) in enumerate(zip(graph.layers, risks, strict=True)):
        table, example = layer.table, _examples(layer)
        n = np.bincount(layer.position, table.n)
        stage = fit.nodes[j].stage[layer.situation[example]]
        words = describe.groups(fit.tree, table, layer.position)
        order = ranking(risk, n)
        states = slice(layer.first_state, layer.first_state + len(table))
        index_of[states] = len(positions) + np.argsort(order)[layer.position]
        for p in order:
            name = f"w{len(positions) + 1}"
            mean, lower, upper = risk[p].tolist()
            figures = (float(n[p]), mean, lower, upper)
            positions.append(Position(name, j, int(stage[p]), *figures, words[p], int(p)))
    edges = [
        edge for layer in graph.layers for edge in _edges(graph, layer, posterior, index_of, kept)
    ]
    edges.sort(key=lambda edge: (edge.source, edge.code))
    event = describe.event(fit)
    return Ordinal(fit.tree.names, tuple(positions), tuple(edges), event, alpha, posterior.averaged)


def selected_cells(fit: Fit, given: Selector | None) -> np.ndarray:
    selected = matches(fit.tree.select(given or {}), fit.cells.codes)
    if not selected.any():
        raise CEGError(f"No row has {describe.selector(fit.tree, given or {})}.")
    return selected


def ranking(risks: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Descending risk; where that ties or is not known, descending count."""
    return np.lexsort((-n, -risks[:, 0].round(12)))


def stage_risks(posterior: Posterior, alpha: float) -> np.ndarray:
    """The risk, lower limit and upper limit of each of the outcome's stages."""
    estimates = posterior.node(len(posterior.fit.nodes) - 1)
    figures = (estimates.stage_mean, *estimates.stage_interval(alpha))
    return np.column_stack([figure[:, posterior.fit.event] for figure in figures])


def _examples(layer: Layer) -> np.ndarray:
    return np.unique(layer.position, return_index=True)[1]


def _pooled(layer: Layer, values: np.ndarray) -> np.ndarray:
    """Each position's average of its states' rows of values, weighted by their counts."""
    n = layer.table.n[:, None]
    return sum_by(layer.position, n * values) / sum_by(layer.position, n)


def _edges(
    graph: Graph, layer: Layer, posterior: Posterior, index_of: np.ndarray, kept: np.ndarray | None
) -> list[Edge]:
    fit, table = graph.fit, layer.table
    node = fit.tree.nodes[table.node]
    counts = sum_by(layer.position, table.counts)
    chances = _pooled(layer, posterior.node(table.node).mean[layer.situation])
    example = _examples(layer)
    shown = fit.nodes[table.node].prior[layer.situation[example]] > 0
    if kept is not None:
        taken = (table.of_cell >= 0) & kept
        shown = np.zeros_like(shown)
        shown[layer.position[table.of_cell[taken]], fit.cells.codes[taken, table.node]] = True
    return [
        Edge(
            int(index_of[layer.first_state + example[p]]),
            int(index_of[layer.child[example[p], code]]),
            code,
            node.labels[code],
            float(counts[p, code]),
            float(chances[p, code]),
            dashed=node.is_missing(code),
        )
        for p, code in np.argwhere(shown).tolist()
    ]


def _risks(graph: Graph, posterior: Posterior, alpha: float) -> list[np.ndarray]:
    """Each position's risk and interval, among the paths that reach a recorded outcome."""
    fit = graph.fit
    if fit.event is None:
        return [np.full((layer.n_positions, 3), np.nan) for layer in graph.layers]
    draws = min(posterior.n_draws, max(_FEWEST_DRAWS, _DRAWS_IN_MEMORY // graph.n_states))
    # Column 0 carries the posterior means and the rest carry draws. The spare rows are the ends.
    event, recorded = np.zeros((2, graph.n_states + 2, 1 + draws))
    risks = []
    for layer in reversed(graph.layers):
        estimates = posterior.node(layer.table.node)
        # Evenly spaced draws, since they need not be in random order.
        picked = np.linspace(0, posterior.n_draws - 1, draws).astype(int)
        chances = np.concatenate([estimates.mean[None], estimates.draws[picked]])
        chances = chances[:, layer.situation].transpose(1, 2, 0)
        states = slice(layer.first_state, layer.first_state + len(layer.table))
        if layer is graph.layers[-1]:
            event[states], recorded[states] = chances[:, fit.event], 1
            stage = fit.nodes[-1].stage[layer.situation[_examples(layer)]]
            risks.append(stage_risks(posterior, alpha)[stage])
            continue
        event[states] = np.einsum("sed,sed->sd", chances, event[layer.child])
        recorded[states] = np.einsum("sed,sed->sd", chances, recorded[layer.child])
        known = recorded[states] > 0
        ratio = np.divide(event[states], recorded[states], out=np.zeros(known.shape), where=known)
        with np.errstate(invalid="ignore"):
            risk = _pooled(layer, ratio) / _pooled(layer, known)
        interval = np.quantile(risk[:, 1:], [alpha / 2, 1 - alpha / 2], axis=1)
        risks.append(np.column_stack([risk[:, 0], *interval]))
    return risks[::-1]
