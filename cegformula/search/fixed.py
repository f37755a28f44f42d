"""Stagings as users write them: lists of paths, or a name.

A path is the labels from the root. Where splits or `max_parents` left nodes out it is a
(node, label) pair for each parent, with the label None for a parent that was skipped.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cegformula.core.arrays import distinct
from cegformula.core.counts import Situations
from cegformula.core.priors import edge_sets
from cegformula.core.tree import SKIPPED, Path, Tree
from cegformula.errors import CEGError, check_choice, listing, spelt

NAMED = ("splits", "free", "saturated", "independent", "bn")


def paths(tree: Tree, table: Situations) -> list[Path]:
    """The name of each situation."""
    if len(table.parents) == table.node:
        return tree.paths(table.parents, table.codes)
    nodes = [tree.nodes[j] for j in table.parents]
    return [
        tuple((n.name, n.labels[c] if c >= 0 else None) for n, c in zip(nodes, row, strict=True))
        for row in table.codes.tolist()
    ]


def check(tree: Tree, staging: Any) -> None:
    """Refuse a `staging=` of the wrong shape."""
    if isinstance(staging, str):
        check_choice("staging", staging, NAMED)
    elif isinstance(staging, Mapping):
        for name, given in staging.items():
            tree.index(name)
            if not _is_list(given) or not all(
                _is_list(stage) and all(map(_is_list, stage)) for stage in given
            ):
                raise CEGError(
                    f"The staging of {name} must be a list of stages, each a list of paths, each "
                    f"{spelt('a tuple', 'a vector')} of labels, as in res.staging. "
                    "A path of one label is written " + spelt("('low',).", "'low'.")
                )
    elif staging is not None:
        raise CEGError(
            f"staging= takes {spelt('a dict', 'a list')} like res.staging or one of "
            f"{listing(NAMED)}, "
            f"not a {type(staging).__name__}."
        )


def parents(tree: Tree, node: int, given: Sequence[Sequence[Any]]) -> tuple[int, ...]:
    """The nodes that the paths of a given staging speak of."""
    first = next((path for stage in given for path in stage), None)
    if first is None or not all(_is_pair(tree, step) for step in first):
        return tuple(range(node))
    named = sorted({tree.index(name) for name, _ in first})
    if named and named[-1] >= node:
        raise CEGError(
            f"The staging of {tree.names[node]} names {tree.names[named[-1]]}, which doesn't "
            "come before it."
        )
    return tuple(named)


def stages(tree: Tree, table: Situations, prior: np.ndarray, staging: Any) -> np.ndarray:
    """Each situation's stage under a staging that needs no search."""
    if staging == "saturated":
        return np.arange(len(table))
    edge_set = edge_sets(prior)
    if staging == "independent":
        return edge_set
    name = tree.names[table.node]
    stage = _listed_stages(tree, table, staging[name])
    if len(distinct(np.column_stack([stage, edge_set]))[0]) > len(np.unique(stage)):
        raise CEGError(
            f"The staging of {name} joins situations whose edges differ, because the prior rules "
            'some out. Keep them apart, or use paths="all".'
        )
    return stage


def _listed_stages(tree: Tree, table: Situations, given: Sequence[Sequence[Path]]) -> np.ndarray:
    name, reached = tree.names[table.node], paths(tree, table)
    place = {path: i for i, path in enumerate(reached)}
    stage = np.full(len(table), -1)
    for number, listed in enumerate(given):
        for path in listed:
            try:
                i: int | None = place[tuple(path)]
            except (KeyError, TypeError):
                i = place.get(_checked_path(tree, table, path))
            if i is None:
                continue  # A situation that no row reached stays apart.
            if stage[i] >= 0:
                raise CEGError(f"The staging of {name} lists {reached[i]} twice. Keep one.")
            stage[i] = number
    if (stage < 0).any():
        absent = listing((reached[i] for i in np.flatnonzero(stage < 0)), most=3)
        raise CEGError(
            f"The staging of {name} leaves out {absent}. List every situation that has rows, or "
            "use together() to fix only some."
        )
    return stage


def _checked_path(tree: Tree, table: Situations, path: Sequence[Any]) -> Path:
    """A path that the tree has, with the tree's own labels."""
    read = _whole_path if len(table.parents) == table.node else _parents_path
    try:
        return read(tree, table, path)
    except CEGError as error:
        name = tree.names[table.node]
        raise CEGError(f"In the staging of {name}, {path!r} is not a path to it. {error}") from None


def _whole_path(tree: Tree, table: Situations, path: Sequence[Any]) -> Path:
    codes, labels = np.full((1, table.node), SKIPPED), list(path)
    for j in range(table.node):
        if tree.applies(j, codes)[0]:
            if not labels:
                raise CEGError(f"It needs a level of {tree.names[j]} next.")
            codes[0, j] = tree.nodes[j].code(labels.pop(0))
    if labels or not tree.applies(table.node, codes)[0]:
        raise CEGError(f"model.situations({tree.names[table.node]!r}) lists the paths.")
    return tree.paths(range(table.node), codes)[0]


def _parents_path(tree: Tree, table: Situations, path: Sequence[Any]) -> Path:
    nodes = [tree.nodes[j] for j in table.parents]
    label = dict(path) if all(_is_pair(tree, step) for step in path) else {}
    if len(path) != len(nodes) or set(label) != {node.name for node in nodes}:
        raise CEGError(f"It needs a (node, label) pair for each of {[n.name for n in nodes]}.")
    return tuple(
        (n.name, None if label[n.name] is None else n.labels[n.code(label[n.name])]) for n in nodes
    )


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _is_pair(tree: Tree, step: Any) -> bool:
    return _is_list(step) and len(step) == 2 and step[0] in tree.names
