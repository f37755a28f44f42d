"""The ordinal graph: each node's positions in descending order of risk, ready to read or draw."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cegformula.core import describe
from cegformula.core.arrays import sum_by
from cegformula.core.staging import Fit
from cegformula.core.tree import Selector, matches
from cegformula.errors import CEGError, LimitError
from cegformula.estimates.groups import Figures, Groups
from cegformula.graph.positions import NO_DATA, SINK, Graph, Layer
from cegformula.posterior.given import FEWEST_DRAWS, Posterior, spaced

MOST_STATES = 200_000
_DRAWS_IN_MEMORY = 20_000_000


@dataclass(frozen=True)
class Position:
    """`node` is its column. The risk is NaN with no outcome; `stage` is -1 where it has none.

    `n` counts the rows behind the risk, and `count` those of them with the event.
    `identity` tells it from the others of its column whatever the estimates, which set its name.
    """

    name: str
    node: int
    stage: int
    n: float
    count: float
    risk: float
    lower: float
    upper: float
    description: str
    identity: int = 0

    @classmethod
    def of(
        cls, name: str, node: int, stage: int, own: Figures, description: str, identity: int = 0
    ) -> Position:
        n, count, risk, lower, upper = map(float, (own.n, own.count, *own.interval))
        return cls(name, node, int(stage), n, count, risk, lower, upper, description, identity)


@dataclass(frozen=True)
class Edge:
    """`source` and `target` index the positions; a target may also be SINK or NO_DATA."""

    source: int
    target: int
    code: int
    label: str
    count: float
    probability: float
    dashed: bool = False
    flagged: bool = False
    is_event: bool = False


@dataclass(frozen=True)
class Ordinal:
    """Positions by column and then by descending risk.

    `event` reads like "death = yes", and `intervals` like "95% confidence intervals".
    """

    columns: tuple[str, ...]
    positions: tuple[Position, ...]
    edges: tuple[Edge, ...]
    event: str | None
    intervals: str


def positions(graph: Graph, groups: Groups, alpha: float) -> tuple[Position, ...]:
    """Every position but the sink, by node and then by descending risk."""
    if graph.n_states > MOST_STATES:
        raise LimitError(
            f"The graph has {graph.n_positions:,} positions over {graph.n_states:,} situations, "
            f"and at most {MOST_STATES:,} situations can be listed. res.stages has the outcome's "
            "positions, res.reduce() a small graph, and max_parents=1 a simpler model."
        )
    fit = graph.fit
    found: list[Position] = []
    for j, (layer, own) in enumerate(zip(graph.layers, _risks(graph, groups, alpha), strict=True)):
        stage = fit.nodes[j].stage[layer.situation[layer.examples]]
        words = describe.groups(fit.tree, layer.table, layer.position)
        for p in ranking(own).tolist():
            found.append(Position.of(f"w{len(found) + 1}", j, stage[p], own[p], words[p], p))
    return tuple(found)


def ordinal(
    graph: Graph, groups: Groups, alpha: float = 0.05, given: Selector | None = None
) -> Ordinal:
    """The graph with its estimates. `given` keeps the edges that the selected rows take."""
    fit = graph.fit
    kept = selected_cells(fit, given) if given else None
    ranked = positions(graph, groups, alpha)
    place = {(position.node, position.identity): i for i, position in enumerate(ranked)}
    states = [place[j, p] for j, layer in enumerate(graph.layers) for p in layer.position.tolist()]
    index_of = np.array([*states, NO_DATA, SINK])
    edges = [e for layer in graph.layers for e in _edges(graph, layer, groups, index_of, kept)]
    edges.sort(key=lambda edge: (edge.source, edge.code))
    event = describe.event(fit)
    return Ordinal(fit.tree.names, ranked, tuple(edges), event, groups.intervals(alpha))


def selected_cells(fit: Fit, given: Selector | None) -> np.ndarray:
    selected = matches(fit.tree.select(given or {}), fit.cells.codes)
    if not selected.any():
        raise CEGError(f"No row has {describe.selector(fit.tree, given or {})}.")
    return selected


def ranking(figures: Figures) -> np.ndarray:
    """Descending risk; where that ties or is not known, descending count."""
    return np.lexsort((-figures.n, -figures.mean.round(12)))


def _risks(graph: Graph, groups: Groups, alpha: float) -> list[Figures]:
    """Those of each layer's positions. The last layer's are the outcome's stages."""
    fit = graph.fit
    if fit.event is None:
        sizes = (_people(fit, layer).sum(axis=1) for layer in graph.layers)
        return [Figures(n, *np.full((5, len(n)), np.nan)) for n in sizes]
    *inner, last = graph.layers
    risks = []
    for layer in inner:
        # A position that is one whole path can be named without the search.
        merged = (np.bincount(layer.position) > 1) | (len(layer.table.parents) < layer.table.node)
        chosen = merged & (layer.n_positions > 1)
        risks.append(groups.risks(layer.table, layer.position, alpha, chosen))
    if groups.basis == "conditional":
        modelled = _chained(graph, groups.posterior, alpha)
        risks = [replace(own, **paper) for own, paper in zip(risks, modelled, strict=True)]
    final = groups.outcome_stages(alpha)[fit.nodes[-1].stage[last.situation[last.examples]]]
    return [*risks, final]


def _chained(graph: Graph, posterior: Posterior, alpha: float) -> list[dict[str, np.ndarray]]:
    """The paper's risk of each earlier position: P(event) / P(outcome recorded) under the model.

    Each is a sum over the edges of P(edge) times the same probability at the edge's end.
    """
    draws = min(posterior.n_draws, max(FEWEST_DRAWS, _DRAWS_IN_MEMORY // graph.n_states))
    picked = spaced(posterior.n_draws, draws)
    # Column 0 carries the posterior means and the rest carry draws. The spare rows are the ends.
    event, recorded = np.zeros((2, graph.n_states + 2, 1 + draws))
    risks = []
    for layer in reversed(graph.layers):
        estimates = posterior.node(layer.table.node)
        chances = np.concatenate([estimates.mean[None], estimates.draws[picked]])
        chances = chances[:, layer.situation].transpose(1, 2, 0)
        states = layer.states
        if layer is graph.layers[-1]:
            event[states], recorded[states] = chances[:, graph.fit.event], 1
            continue
        event[states] = np.einsum("sed,sed->sd", chances, event[layer.child])
        recorded[states] = np.einsum("sed,sed->sd", chances, recorded[layer.child])
        known = recorded[states] > 0
        ratio = np.divide(event[states], recorded[states], out=np.zeros(known.shape), where=known)
        with np.errstate(invalid="ignore"):
            risk = layer.pooled(ratio) / layer.pooled(known)
        lower, upper = np.quantile(risk[:, 1:], [alpha / 2, 1 - alpha / 2], axis=1)
        risks.append({"mean": risk[:, 0], "lower": lower, "upper": upper})
    return risks[::-1]


def _people(fit: Fit, layer: Layer) -> np.ndarray:
    """How many take each edge of each position."""
    return sum_by(layer.position, layer.table.people(fit.cells))


def _edges(
    graph: Graph, layer: Layer, groups: Groups, index_of: np.ndarray, kept: np.ndarray | None
) -> list[Edge]:
    fit, table = graph.fit, layer.table
    node = fit.tree.nodes[table.node]
    staged, example = fit.nodes[table.node], layer.examples
    counts = _people(fit, layer)
    chances = groups.stage_means(table.node)[staged.stage[layer.situation[example]]]
    shown = staged.prior[layer.situation[example]] > 0
    if kept is not None:
        taken = (table.of_cell >= 0) & kept
        shown = np.zeros_like(shown)
        shown[layer.position[table.of_cell[taken]], fit.cells.codes[taken, table.node]] = True
    return [
        Edge(
            int(index_of[layer.first_state + example[p]]),
            int(index_of[layer.child[example[p], code]]),
            code,
            node.words(code),
            float(counts[p, code]),
            float(chances[p, code]),
            dashed=node.is_missing(code),
            is_event=layer is graph.layers[-1] and code == fit.event,
        )
        for p, code in np.argwhere(shown).tolist()
    ]
