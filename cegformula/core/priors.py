"""Dirichlet priors: a total weight, spread over the root-to-leaf paths."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from cegformula.core.arrays import distinct, lookup, sum_by, tabulate
from cegformula.core.counts import Cells, Situations, situations
from cegformula.core.tree import SKIPPED, UNKNOWN, Tree, as_text
from cegformula.errors import CEGError, LimitError, check_choice, spelt

# An edge of a very deep tree would otherwise weigh 0, which means that it doesn't exist.
_LIGHTEST = 1e-300
MOST_GATE_STATES = 20_000
_MOST_TABLED = 1_000


@dataclass(frozen=True, eq=False)
class PathList:
    """The only possible paths, with a column for each of `names`, and each one's share."""

    names: tuple[str, ...]
    codes: np.ndarray
    shares: np.ndarray


@dataclass(frozen=True, eq=False)
class Prior:
    """`size` spread evenly over paths or over each node's edges, or given as a table.

    `given` maps a node's name to the codes of the situations in the table and their weights.
    """

    kind: str
    size: float
    path_list: PathList | None = None
    given: Mapping[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    _tables: dict[tuple[tuple[str, bool], ...], np.ndarray] = field(
        default_factory=dict, init=False, repr=False
    )

    @property
    def observed_only(self) -> bool:
        return self.path_list is not None

    @property
    def lacks_edges(self) -> bool:
        """Whether some situation may have fewer edges than its node."""
        return self.observed_only or not all(weights.all() for _, weights in self.given.values())

    @property
    def lists_paths(self) -> bool:
        """Whether it is a table or a list of paths, either of which may rule some paths out."""
        return self.observed_only or self.kind == "table"

    def resized(self, size: float) -> Prior:
        scale = _checked_size(size) / self.size
        given = {name: (codes, weights * scale) for name, (codes, weights) in self.given.items()}
        return replace(self, size=float(size), given=given)

    def weights(self, tree: Tree, table: Situations) -> np.ndarray:
        """The weight of each edge of each situation: that of all the paths through it."""
        spread = self._spread(tree, table.node, table.parents, table.codes)
        if self.kind != "table":
            return spread
        # Paths that the table doesn't list keep their even share.
        codes, weights = self.given[tree.names[table.node]]
        row = lookup(table.codes, codes[:, list(table.parents)])
        listed = row >= 0
        replaced = self._spread(tree, table.node, range(table.node), codes)
        rest = spread - sum_by(row[listed], replaced[listed], len(table))
        given = sum_by(row[listed], weights[listed], len(table))
        return given + np.where(rest > 1e-9 * spread, rest, 0)

    def table_weights(self, tree: Tree, table: Situations) -> np.ndarray | None:
        """`weights` if the user gave a table of them, and else None."""
        return self.weights(tree, table) if self.kind == "table" else None

    def _spread(
        self, tree: Tree, node: int, parents: Sequence[int], codes: np.ndarray
    ) -> np.ndarray:
        if self.path_list is not None:
            return self.size * _listed_shares(self.path_list, tree, node, parents, codes)
        edges = np.arange(len(tree.nodes[node].labels))
        known = {j: codes[:, [i]] for i, j in enumerate(parents)} | {node: edges}
        shares = np.full((len(codes), len(edges)), self.size)
        for part in tree.linked_parts:
            if len(part) == 1 and part[0] in known:
                shares /= len(tree.nodes[part[0]].labels)
            elif not known.keys().isdisjoint(part):
                shares *= self._share(tree, part, known)
        return np.maximum(shares, _LIGHTEST)

    def _share(self, tree: Tree, part: Sequence[int], known: Mapping[int, np.ndarray]) -> Any:
        """The share of the weight that goes through the `known` codes of some linked nodes.

        A small table of them all is remembered, since a search for parents asks thousands of times.
        """
        even = self.kind == "edges"

        def share(codes: Mapping[int, np.ndarray]) -> Any:
            every = 1 if even else _paths_through(tree, part, {}, even)
            return _paths_through(tree, part, codes, even) / every

        own = [j for j in part if j in known]
        shape = [len(tree.nodes[j].labels) + 2 for j in own]
        if math.prod(shape) > _MOST_TABLED:
            return share(known)
        key = tuple((tree.names[j], j in known) for j in part)
        if key not in self._tables:
            # The last two entries let the negative codes index themselves.
            grid = np.ix_(*([*range(size - 2), UNKNOWN, SKIPPED] for size in shape))
            self._tables[key] = np.broadcast_to(share(dict(zip(own, grid, strict=True))), shape)
        return self._tables[key][tuple(known[j] for j in own)]


def edge_sets(weights: np.ndarray) -> np.ndarray:
    """A number for each situation, shared by those to which a prior gives the same edges."""
    return distinct((weights > 0).astype(np.int8))[1]


def _paths_through(
    tree: Tree, part: Sequence[int], known: Mapping[int, np.ndarray], even_edges: bool
) -> Any:
    """Count the paths over some linked nodes that agree with the `known` codes.

    With `even_edges` a path counts for its chance when each edge is as likely as its siblings.
    Only the codes that a later gate reads are enumerated, so a wide tree costs nothing.
    """
    last_read = {read: j for j in part for read in tree.gate_nodes(j)}
    states: dict[tuple[tuple[int, int], ...], Any] = {(): 1.0}
    for j in part:
        node = tree.nodes[j]
        edges = len(node.labels)
        each = 1 / edges if even_edges else 1.0
        following: dict[tuple[tuple[int, int], ...], Any] = {}
        for state, paths in states.items():
            codes = {**known, **dict(state)}
            met = node.gate is None or node.gate.holds([codes[i] for i in tree.gate_nodes(j)])
            kept = tuple(entry for entry in state if last_read[entry[0]] > j)
            if j in known:
                steps = [(kept, np.where(met, (known[j] >= 0) * each, known[j] == SKIPPED))]
            elif j in last_read:
                steps = [((*kept, (j, code)), np.where(met, each, 0)) for code in range(edges)]
                steps.append(((*kept, (j, SKIPPED)), np.where(met, 0, 1)))
            else:
                steps = [(kept, np.where(met, edges * each, 1))]
            for key, factor in steps:
                if factor.any():
                    following[key] = following.get(key, 0) + paths * factor
        states = following
        if len(states) > MOST_GATE_STATES:
            raise LimitError(
                f"The when() conditions up to {node.name} read more than {MOST_GATE_STATES:,} "
                "combinations of earlier nodes at once. Put each when() nearer to what it reads."
            )
    return sum(states.values())


def _listed_shares(
    paths: PathList, tree: Tree, node: int, parents: Sequence[int], codes: np.ndarray
) -> np.ndarray:
    columns = [paths.names.index(tree.names[j]) for j in (*parents, node)]
    row, edge = lookup(codes, paths.codes[:, columns[:-1]]), paths.codes[:, columns[-1]]
    through, edges = (row >= 0) & (edge >= 0), len(tree.nodes[node].labels)
    return tabulate(paths.shares[through], row[through], edge[through], shape=(len(codes), edges))


def make_prior(
    tree: Tree,
    cells: Cells,
    prior: Any = "paths",
    prior_size: float | None = None,
    paths: str = "all",
) -> Prior:
    """The prior that the model's arguments ask for."""
    check_choice("paths", paths, ("all", "observed"))
    size = max(len(node.labels) for node in tree.nodes) if prior_size is None else prior_size
    size = _checked_size(size)
    is_table = hasattr(prior, "keys")
    if not is_table:
        check_choice("prior", prior, ("paths", "edges"))
    kind = "table" if is_table else prior
    path_list = _observed_paths(tree, cells, kind) if paths == "observed" else None
    if not is_table:
        return Prior(kind, size, path_list)
    given = _read_table(tree, cells, prior)
    table = Prior(kind, float(given[tree.names[0]][1].sum()), path_list, given)
    return table if prior_size is None else table.resized(size)


def _checked_size(size: object) -> float:
    if isinstance(size, bool) or not isinstance(size, Real) or not 0 < float(size) < math.inf:
        raise CEGError(f"prior_size={size!r} must be a positive number, such as 3.")
    return float(size)


def _observed_paths(tree: Tree, cells: Cells, kind: str) -> PathList:
    if cells.has_unknown:
        raise CEGError(
            'paths="observed" needs the whole path of every row, which missing="mar" leaves '
            'unknown. Use paths="all", or missing="node".'
        )
    if kind != "edges":
        return PathList(tree.names, cells.codes, np.full(len(cells.codes), 1 / len(cells.codes)))
    shares = np.ones(len(cells.codes))
    for node in range(len(tree.nodes)):
        table = situations(tree, cells, node)
        through = table.of_cell >= 0
        shares[through] /= np.count_nonzero(table.counts, axis=1)[table.of_cell[through]]
    return PathList(tree.names, cells.codes, shares)


def _read_table(tree: Tree, cells: Cells, table: Any) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    columns = ("node", "path", "edge", "weight")
    if any(column not in table for column in columns):
        raise CEGError(f"A prior table needs the columns {columns}: edit model.prior_table().")
    places = {(node.group, node.variable) for node in tree.nodes}
    if len(places) > len({group for group, _ in places}):
        raise CEGError(
            "A prior table belongs to one order of the nodes. "
            f"Write '{spelt('>', '/')}' for each '+'."
        )
    # Keys are compared as text, so that a table still fits after a trip through a spreadsheet.
    weights: dict[tuple[str, str, str], Any] = {}
    for name, path, edge, weight in zip(*(table[column] for column in columns), strict=True):
        key = (name, path if isinstance(path, str) else str(tuple(path)), as_text(edge))
        if key in weights:
            raise CEGError(f"The prior table has two rows for {_naming(key)}.")
        weights[key] = weight
    given = {}
    for j, node in enumerate(tree.nodes):
        reached = situations(tree, cells, j).known()
        keys = [
            (node.name, str(path), as_text(edge))
            for path in tree.paths(reached.parents, reached.codes)
            for edge in node.labels
        ]
        values = [
            _checked_weight(key, weights.get(key), n)
            for key, n in zip(keys, reached.counts.ravel(), strict=True)
        ]
        given[node.name] = reached.codes, np.reshape(values, reached.counts.shape)
    return given


def _checked_weight(key: tuple[str, str, str], weight: Any, count: float) -> float:
    if weight is None:
        raise CEGError(f"The prior table has no row for {_naming(key)}: edit model.prior_table().")
    if not isinstance(weight, Real) or not 0 <= float(weight) < math.inf or (count and not weight):
        raise CEGError(
            f"The prior table gives {_naming(key)} the weight {weight!r}. A weight is a positive "
            "number, or 0 for an edge that no row took."
        )
    return float(weight)


def _naming(key: tuple[str, str, str]) -> str:
    return f"node {key[0]}, path {key[1]}, edge {key[2]!r}"
