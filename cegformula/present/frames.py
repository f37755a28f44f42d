"""The tables that a model and its results hand out, as pandas frames."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cegformula.core import describe
from cegformula.core.counts import Cells, Situations, situations
from cegformula.core.priors import Prior
from cegformula.core.staging import Fit
from cegformula.core.tree import Tree
from cegformula.errors import CEGError, LimitError
from cegformula.estimates.groups import Groups
from cegformula.graph.ordinal import Position
from cegformula.posterior import stability
from cegformula.posterior.given import Posterior
from cegformula.search import fixed

MOST_COCLUSTERED = 5_000


def situation_counts(tree: Tree, cells: Cells, node: int) -> pd.DataFrame:
    table = situations(tree, Cells(cells.codes, cells.people), node).known()
    about = pd.DataFrame({"path": _objects(tree.paths(table.parents, table.codes)), "n": table.n})
    # An edge may itself be called "n", as in y/n answers.
    edges = [f"{e} (edge)" if e in ("path", "n") else e for e in tree.nodes[node].labels]
    counts = pd.DataFrame(table.counts, columns=pd.Index(edges, dtype=object))
    return pd.concat([about, counts], axis=1)


def prior_weights(tree: Tree, cells: Cells, prior: Prior) -> pd.DataFrame:
    rows = []
    for j, node in enumerate(tree.nodes):
        table = situations(tree, cells, j).known()
        paths, weights = tree.paths(table.parents, table.codes), prior.weights(tree, table)
        for path, row in zip(paths, weights.tolist(), strict=True):
            rows += [(node.name, path, *edge) for edge in zip(node.labels, row, strict=True)]
    frame = pd.DataFrame(rows, columns=["node", "path", "edge", "weight"], dtype=object)
    return frame.astype({"node": str, "weight": float})


def search(fit: Fit) -> pd.DataFrame:
    names = fit.tree.names
    return pd.DataFrame(
        {
            "situations": [len(staged.situations) for staged in fit.nodes],
            "stages": [staged.n_stages for staged in fit.nodes],
            "method": [staged.method for staged in fit.nodes],
            "exact": [staged.exact for staged in fit.nodes],
            "score": [staged.score for staged in fit.nodes],
            "approximate": [staged.approximate for staged in fit.nodes],
            "parents": [tuple(names[j] for j in s.situations.parents) for s in fit.nodes],
        },
        index=pd.Index(names, name="node"),
    )


def estimates(groups: Groups, alpha: float) -> pd.DataFrame:
    """Every stage's counts and estimates, indexed by node, stage and edge."""
    keys, figures = _edges(groups, alpha)
    return pd.DataFrame(figures, index=_key_index(keys))


def _edges(
    groups: Groups, alpha: float
) -> tuple[list[tuple[str, int, Any]], dict[str, np.ndarray]]:
    """The node, stage and label of each edge that exists, and its figures by name."""
    fit = groups.fit
    keys, blocks = [], []
    for j, (node, staged) in enumerate(zip(fit.tree.nodes, fit.nodes, strict=True)):
        own = groups.stages(j, alpha)
        figures = np.array([own.n, own.count, own.mean, own.se, own.lower, own.upper])
        exists = staged.stage_prior > 0
        keys += [(node.name, s, node.labels[e]) for s, e in np.argwhere(exists).tolist()]
        blocks.append(figures[:, exists])
    columns = ["n", "count", "mean", "se", "ci_lower", "ci_upper"]
    return keys, dict(zip(columns, np.hstack(blocks), strict=True))


def _key_index(keys: Sequence[tuple[str, int, Any]]) -> pd.MultiIndex:
    # Levels in order of appearance, since labels of different nodes can't be sorted together.
    parts = [pd.factorize(_objects(part)) for part in zip(*keys, strict=True)]
    return pd.MultiIndex(
        levels=[pd.Index(list(values)) for _, values in parts],
        codes=[codes for codes, _ in parts],
        names=["node", "stage", "edge"],
    )


def stages(groups: Groups, alpha: float) -> pd.DataFrame:
    fit = groups.fit
    keys, figures = _edges(groups, alpha)
    words = {name: describe.stages(fit, j) for j, name in enumerate(fit.tree.names)}
    nodes, numbers, edges = zip(*keys, strict=True)
    described = [words[node][stage] for node, stage, _ in keys]
    del figures["se"]
    # Objects, so that one node's True stays apart from another's 1.
    about = {"node": nodes, "stage": numbers, "description": described, "edge": _objects(edges)}
    return pd.DataFrame(about | figures)


def positions(tree: Tree, ranked: Sequence[Position]) -> pd.DataFrame:
    rows = [
        (p.name, tree.names[p.node], p.stage, p.description, p.n, p.count, p.risk, p.lower, p.upper)
        for p in ranked
    ]
    about = ["position", "node", "stage", "description"]
    return pd.DataFrame(rows, columns=[*about, "n", "count", "risk", "ci_lower", "ci_upper"])


def coclustering(posterior: Posterior, node: int) -> pd.DataFrame:
    tree = posterior.fit.tree
    table: Situations = posterior.fit.nodes[node].situations
    if len(table) > MOST_COCLUSTERED:
        raise LimitError(
            f"{tree.names[node]} has {len(table):,} situations, and a square table can hold "
            f"{MOST_COCLUSTERED:,}. Give the model a smaller max_parents."
        )
    paths = pd.Index(_objects(fixed.paths(tree, table)), tupleize_cols=False)
    if posterior.fit.nodes[node].splits:
        return pd.DataFrame(stability.coclustering(posterior.fit, node), paths, paths)
    if table.timed and not posterior.fit.nodes[node].fixed:
        raise CEGError(
            "Free stagings are averaged on counts, which are not risks under censoring. Fit with "
            'staging="splits", whose coclustering comes from resampling.'
        )
    return pd.DataFrame(posterior.node(node).coclustering(), paths, paths, copy=True)


def _objects(values: Sequence[Any]) -> np.ndarray:
    """A 1-d array, even of tuples of one length."""
    return np.fromiter(values, dtype=object, count=len(values))
