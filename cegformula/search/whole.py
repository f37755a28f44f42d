"""Select a whole tree: its order, each node's parents, and their stages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cegformula.counts import Cells, Situations, situations
from cegformula.errors import CEGError, LimitError
from cegformula.priors import Prior
from cegformula.progress import showing, track
from cegformula.rules import nodes_read
from cegformula.search import fixed, order
from cegformula.search.node import check_width, stage_node
from cegformula.search.order import Group, Nodes, Ranking
from cegformula.search.parents import ParentChooser
from cegformula.staging import Fit, Options, StagedNode
from cegformula.tree import Tree

QUICK_GROUP = 8
MOST_GROUP = 11


def select(tree: Tree, cells: Cells, prior: Prior, options: Options) -> Fit:
    """The best staged tree. The cells keep their rows, and their columns follow the nodes."""
    fixed.check(tree, options.staging)
    with showing(options.progress):
        search = _Search(tree, cells, prior, options)
        groups = order.groups(tree, search.read)
        if all(len(group.variables) == 1 for group in groups):
            return search.fit()
        if isinstance(options.staging, Mapping) and options.staging:
            return search.reordered(_order_of_staging(tree, groups, options.staging)).fit()
        if options.staging in ("saturated", "independent"):
            return search.reordered(sum((group.first_order() for group in groups), ())).fit()
        return _fit_best_order(search, groups)


class _Search:
    """One tree's nodes, each of which can be staged after any set of the others."""

    def __init__(self, tree: Tree, cells: Cells, prior: Prior, options: Options) -> None:
        self.tree, self.cells, self.prior, self.options = tree, cells, prior, options
        self.read = nodes_read(tree, options.rules)
        self.chooser = ParentChooser(tree, cells, prior, options)

    def reordered(self, nodes: Nodes) -> _Search:
        cells = Cells(np.asfortranarray(self.cells.codes[:, nodes]), self.cells.weights)
        return _Search(self.tree.reordered(nodes), cells, self.prior, self.options)

    def fit(self) -> Fit:
        every = range(len(self.tree.nodes))
        counted = [self._count(j, tuple(range(j))) for j in track(every, "Counting")]
        self._check_widths(counted)
        nodes = tuple(self._stage(*own) for own in track(counted, "Searching"))
        notes = _parent_notes(self.tree, nodes, self.options)
        return Fit(self.tree, self.cells, self.cells, self.prior, self.options, nodes, notes=notes)

    def rank(self, group: Group) -> Ranking:
        """The best orders of one group."""
        if len(group.variables) == 1:
            return [(0.0, group.nodes)]
        if not self.can_try_all(group):
            return [(0.0, order.spanning_order(group, self.chooser.score))]
        earlier, last = tuple(range(min(group.nodes))), max(group.nodes)
        # Later nodes have no bearing on this group, and only make more cells to count.
        codes = self.cells.codes.copy()
        codes[:, last + 1 :] = 0
        inner = _Search(
            self.tree, Cells.from_rows(codes, self.cells.weights), self.prior, self.options
        )
        inner._check_widths([inner._count(j, earlier + past) for j, past in group.widest()])

        def score(node: int, before: Nodes) -> float:
            return _with_odds(inner._stage(*inner._count(node, earlier + before)))

        return order.best_orders(group, score)

    def can_try_all(self, group: Group) -> bool:
        size, method = len(group.variables), self.options.method
        if method == "exact" and size > MOST_GROUP:
            raise LimitError(
                f'method="exact" can order at most {MOST_GROUP} variables, but a "+" group has '
                f'{size}. Use method="auto", or split the group with ">".'
            )
        binary = all(len(self.tree.nodes[j].labels) <= 2 for j in group.nodes)
        sorts = binary and self.options.score != "bayes" and method == "auto"
        return size <= (MOST_GROUP if sorts or method == "exact" else QUICK_GROUP)

    def _count(self, node: int, past: Nodes) -> tuple[Situations, np.ndarray]:
        given, name = self.options.staging, self.tree.names[node]
        if isinstance(given, Mapping) and name in given:
            past = fixed.parents(self.tree, node, given[name])
        elif given != "saturated":
            past = self.chooser.parents(node, past, self.read[node])
        table = situations(self.tree, self.cells, node, past)
        return table, self.prior.weights(self.tree, table)

    def _check_widths(self, counted: Sequence[tuple[Situations, np.ndarray]]) -> None:
        """Refuse before any time is spent on the nodes that could be searched."""
        for table, weights in counted:
            check_width(self.tree, table, weights, self.options, self.cells.total)

    def _stage(self, table: Situations, weights: np.ndarray) -> StagedNode:
        return stage_node(self.tree, table, weights, self.options, self.cells.total)


def _fit_best_order(search: _Search, groups: Sequence[Group]) -> Fit:
    names = search.tree.names
    notes = [
        f"A group of {len(group.variables)} variables has too many orders to compare, so each "
        "was put after the one that it is most tied to. Write '>' where the order is known."
        for group in groups
        if not search.can_try_all(group)
    ]
    ranking = order.joined(search.rank(group) for group in groups)
    highest, best = ranking[0]
    ties = sum(round(highest - score, order.DECIMALS) == 0 for score, _ in ranking)
    if ties > 1:
        notes.append(
            f"{'At least ' * (ties == order.TOP)}{ties} orders tie for the best score, so the data "
            "can't choose among them. The nearest to the written order was kept: see res.orders."
        )
    fit = search.reordered(best).fit()
    offset = sum(map(_with_odds, fit.nodes)) - highest
    orders = tuple((tuple(names[j] for j in nodes), score + offset) for score, nodes in ranking)
    return replace(fit, notes=(*notes, *fit.notes), orders=orders)


def _order_of_staging(tree: Tree, groups: Sequence[Group], staging: Mapping[str, object]) -> Nodes:
    """Paths mean something in one order only, and a staging's keys are in that order."""
    listed = [tree.index(name) for name in staging]
    nodes: Nodes = ()
    for group in groups:
        own = tuple(j for j in listed if j in group.nodes)
        if len(group.variables) == 1 or max(listed) < min(group.nodes):
            own = group.first_order()
        elif not group.allows(own):
            raise CEGError(
                "The paths of a staging depend on the order of "
                f"{', '.join(tree.names[j] for j in group.nodes)}, which '+' leaves open. Give "
                "all of res.staging, in its own order, or write '>' for '+', as res.formula does."
            )
        nodes += own
    return nodes


def _with_odds(staged: StagedNode) -> float:
    limits = staged.constraints
    return staged.score + (0.0 if limits is None else limits.log_prior(staged.stage))


def _parent_notes(tree: Tree, nodes: Sequence[StagedNode], options: Options) -> tuple[str, ...]:
    limited = [tree.names[s.situations.node] for s in nodes if not s.whole_past]
    if not limited or options.max_parents != "auto":
        return ()
    named = ", ".join(limited) if len(limited) <= 4 else f"{len(limited)} nodes"
    return (
        f"The rows are too few for the whole past of {named}, so max_parents='auto' kept only the "
        "best earlier variables for the stages (res.search). max_parents=None keeps all.",
    )
