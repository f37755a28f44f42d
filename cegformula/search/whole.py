"""Select a whole tree: its order, each node's parents, and their stages."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from cegformula.core.counts import Cells, Situations, situations
from cegformula.core.priors import Prior
from cegformula.core.progress import showing, track
from cegformula.core.rules import nodes_read
from cegformula.core.staging import Fit, Options, StagedNode
from cegformula.core.tree import Tree
from cegformula.errors import CEGError, LimitError
from cegformula.search import fixed, order
from cegformula.search.node import (
    check_width,
    guarded,
    log_odds,
    merged_node,
    split_node,
    stage_node,
)
from cegformula.search.order import Group, Nodes, Ranking
from cegformula.search.parents import ParentChooser

# Trying every order takes over twice as long with each variable: by default, and under "exact".
QUICK_GROUP = 8
MOST_GROUP = 11
# The widest node that is searched freely by default. Wider ones give stages that are mostly noise.
MOST_FREE_SITUATIONS = 12

# "guarded" is free, except that a node stays in one stage unless the evidence allows for that.
Kind = Literal["free", "guarded", "splits"]


def kind_of_search(tree: Tree, cells: Cells, prior: Prior, options: Options) -> Kind:
    """How to search the nodes that `staging` doesn't fix."""
    named = options.staging if isinstance(options.staging, str) else None
    if named == "splits" and prior.lacks_edges:
        raise CEGError(
            'staging="splits" needs every situation to have all its edges, but the prior rules '
            'some out. Use paths="all" and positive weights, or staging="free".'
        )
    is_simple = cells.records.design.is_simple
    if not is_simple and (named == "bn" or options.method == "exact"):
        asked = 'staging="bn"' if named == "bn" else 'method="exact"'
        raise CEGError(
            f"{asked} maximises the likelihood of independent rows, which would ignore the design. "
            "Leave it out: each split is then judged by its own design-based variance."
        )
    if named == "splits":
        return "splits"
    if named or options.method != "auto" or options.max_parents != "auto":
        return "free"
    if prior.lacks_edges:
        return "guarded"
    # A free search is safe only with intervals that average over stagings, which need counts. And
    # only splits charge for the choice of cut points.
    is_plain = cells.records.is_multinomial and not any(node.cuts_tried for node in tree.nodes)
    return "guarded" if is_plain and _is_small(tree, cells) else "splits"


def _is_small(tree: Tree, cells: Cells) -> bool:
    """Whether no node has too many situations, whatever the order in the `+` groups."""
    return all(
        len(situations(tree, cells, j, (*range(min(group.nodes)), *before)).known())
        <= MOST_FREE_SITUATIONS
        for group in reversed(order.groups(tree, [()] * len(tree.nodes)))
        for j, before in group.widest()
    )


def select(
    tree: Tree,
    cells: Cells,
    prior: Prior,
    options: Options,
    kind: Kind | None = None,
    completed: Sequence[Cells] = (),
) -> Fit:
    """The best staged tree. The cells keep their rows, and their columns follow the nodes.

    Where they hold expected counts, `completed` has the imputations that those average.
    """
    fixed.check(tree, options.staging)
    kind = kind or kind_of_search(tree, cells, prior, options)
    with showing(options.progress):
        search = _Search(tree, cells, prior, options, kind, completed)
        groups = order.groups(tree, search.read)
        if all(len(group.variables) == 1 for group in groups):
            return search.fit()
        settled = [_settled_order(tree, group, options.staging) for group in groups]
        if all(settled):
            return search.reordered(sum(settled, ())).fit()
        return _fit_best_order(search, groups, settled)


class _Search:
    """One tree's nodes, each of which can be staged after any set of the others."""

    def __init__(
        self,
        tree: Tree,
        cells: Cells,
        prior: Prior,
        options: Options,
        kind: Kind,
        completed: Sequence[Cells],
    ) -> None:
        self.tree, self.cells, self.prior, self.options = tree, cells, prior, options
        self.kind, self.completed = kind, completed
        self.read = nodes_read(tree, options.rules)
        self.chooser = ParentChooser(tree, cells, prior, options)

    def reordered(self, nodes: Nodes) -> _Search:
        return self._on(self.tree.reordered(nodes), lambda cells: cells.reordered(nodes))

    def _on(self, tree: Tree, change: Callable[[Cells], Cells]) -> _Search:
        completed = [change(cells) for cells in self.completed]
        return _Search(tree, change(self.cells), self.prior, self.options, self.kind, completed)

    def fit(self) -> Fit:
        every = range(len(self.tree.nodes))
        # Splits refuse no width, so each node's whole table can go before the next is counted.
        counted: Iterable[Situations] = (
            self._count(j, tuple(range(j))) for j in track(every, "Searching")
        )
        if self.options.method != "auto":
            counted = list(counted)
            self._check_widths(counted)
        nodes = tuple(map(self._stage, counted))
        notes = search_notes(self.tree, nodes, self.kind)
        return Fit(self.tree, self.cells, self.cells, self.prior, self.options, nodes, notes=notes)

    def rank(self, group: Group) -> Ranking:
        """The best orders of one group."""
        if not self.can_try_all(group):
            return [(0.0, order.spanning_order(group, self.chooser.score))]
        earlier, last = tuple(range(min(group.nodes))), max(group.nodes)

        def without_later(cells: Cells) -> Cells:
            """Later nodes have no bearing on this group, and only make more cells to count."""
            codes = cells.codes.copy()
            codes[:, last + 1 :] = 0
            return cells.regrouped(codes)

        inner = self._on(self.tree, without_later)

        def score(node: int, before: Nodes) -> float:
            staged = inner._stage(inner._count(node, earlier + before))
            return staged.score + log_odds(staged)

        return order.best_orders(group, score)

    def check_groups(self, groups: Sequence[Group]) -> None:
        """Refuse before the order search what would be refused during or after it."""
        if self.options.method != "auto" and not isinstance(self.options.staging, Mapping):
            self._check_widths(
                self._count(j, (*range(min(group.nodes)), *before))
                for group in groups
                for j, before in group.widest()
            )

    def can_try_all(self, group: Group) -> bool:
        size, method = len(group.variables), self.options.method
        if method == "exact" and size > MOST_GROUP:
            raise LimitError(
                f'method="exact" can order at most {MOST_GROUP} variables, but a "+" group has '
                f'{size}. Use method="auto", or split the group with ">".'
            )
        binary = all(len(self.tree.nodes[j].labels) <= 2 for j in group.nodes)
        sorts = binary and self.options.score != "bayes" and method == "auto"
        sorts &= self.kind != "splits"
        return size <= (MOST_GROUP if sorts or method == "exact" else QUICK_GROUP)

    def _count(self, node: int, past: Nodes) -> Situations:
        given, name = self.options.staging, self.tree.names[node]
        if isinstance(given, Mapping) and name in given:
            past = fixed.parents(self.tree, node, given[name])
        elif given != "saturated":
            past = self.chooser.parents(node, past, self.read[node])
        return situations(self.tree, self.cells, node, past)

    def _check_widths(self, counted: Iterable[Situations]) -> None:
        """Refuse before any time is spent on the nodes that could be searched."""
        for table in counted:
            weights = self.prior.weights(self.tree, table)
            check_width(self.tree, table, weights, self.options, self.cells.total)

    def _stage(self, table: Situations) -> StagedNode:
        tree, cells, options = self.tree, self.cells, self.options
        searched = not options.fixes(tree.names[table.node])
        if searched and self.kind == "splits":
            return split_node(tree, cells, table, self.prior, options, self.completed)
        if searched and not cells.records.design.is_simple:
            staged = merged_node(tree, cells, table, self.prior, options, self.completed)
        else:
            staged = stage_node(tree, table, self.prior.weights(tree, table), options, cells.total)
        if self.kind == "guarded":
            return guarded(staged, cells, self.prior, options, self.completed)
        return staged


def _fit_best_order(search: _Search, groups: Sequence[Group], settled: Sequence[Nodes]) -> Fit:
    names = search.tree.names
    notes = [
        f"A group of {len(group.variables)} variables has too many orders to compare, so each "
        "was put after the one that it is most tied to. Write '>' where the order is known."
        for group, nodes in zip(groups, settled, strict=True)
        if not nodes and not search.can_try_all(group)
    ]
    search.check_groups(groups)
    ranking = order.joined(
        [(0.0, nodes)] if nodes else search.rank(group)
        for group, nodes in zip(groups, settled, strict=True)
    )
    highest, best = ranking[0]
    ties = sum(round(highest - score, order.DECIMALS) == 0 for score, _ in ranking)
    if ties > 1:
        notes.append(
            f"{'At least ' if ties == order.TOP else ''}{ties} orders tie for the best score, so "
            "the data can't choose among them. The nearest to the written order was kept: see "
            "res.orders."
        )
    if not search.cells.records.design.is_simple:
        notes.append(
            "The orders were compared as if the rows were independent, so their Bayes factors "
            "(res.orders) are only approximate. Write '>' where the order is known."
        )
    fit = search.reordered(best).fit()
    offset = sum(staged.score + log_odds(staged) for staged in fit.nodes) - highest
    orders = tuple((tuple(names[j] for j in nodes), score + offset) for score, nodes in ranking)
    return replace(fit, notes=(*notes, *fit.notes), orders=orders)


def _settled_order(tree: Tree, group: Group, staging: object) -> Nodes:
    """A group's order if it needs no search, or else nothing."""
    if len(group.variables) == 1 or staging in ("saturated", "independent"):
        return group.first_order()
    listed = [tree.index(name) for name in staging] if isinstance(staging, Mapping) else []
    if max(listed, default=-1) < min(group.nodes):
        return ()
    # Paths mean something in one order only, and a staging's keys are in that order.
    own = tuple(j for j in listed if j in group.nodes)
    if not group.allows(own):
        raise CEGError(
            "The paths of a staging depend on the order of "
            f"{', '.join(tree.names[j] for j in group.nodes)}, which '+' leaves open. Give all of "
            "res.staging, in its own order, or write '>' for '+', as res.formula does."
        )
    return own


def search_notes(tree: Tree, nodes: Sequence[StagedNode], kind: Kind) -> tuple[str, ...]:
    notes = []
    if pooled := [tree.names[s.situations.node] for s in nodes if s.method == "pooled"]:
        notes.append(
            f"The best staging of {', '.join(pooled)} could be due to the search alone, so its "
            'stages were pooled. fit(staging="free") keeps them.'
        )
    if kind == "guarded" and any(
        len(s.stage) > MOST_FREE_SITUATIONS and not s.fixed for s in nodes
    ):
        notes.append(
            "The prior rules some edges out, which splits can't follow, so the stages were "
            "searched freely. In a tree this wide they may be due to chance."
        )
    return tuple(notes)
