"""Select stages from incomplete rows.

A monotone pattern has a closed form. Otherwise the imputations' average is searched, with each
difference discounted for what was imputed. Where the completions are few enough to list, structural
EM then refines a free staging on the exact likelihood of the recorded rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cegformula import search
from cegformula.core import scores
from cegformula.core.arrays import lookup
from cegformula.core.counts import Cells, Finer
from cegformula.core.priors import Prior
from cegformula.core.progress import showing, track
from cegformula.core.staging import Fit, Options, StagedNode
from cegformula.core.tree import OBSERVED, UNKNOWN, Tree
from cegformula.errors import CEGError, LimitError
from cegformula.incomplete import partial
from cegformula.incomplete.completions import MOST_STEPS, masks, settled, steps, truncated
from cegformula.incomplete.imputations import shared
from cegformula.incomplete.scoring import FINE, ROUGH, Fitted, Incomplete
from cegformula.search.alternatives import Alternatives
from cegformula.search.whole import Kind

_MOST_ROUNDS = 10
# Each of the best orders gets a structural EM of its own, so more cost as many times as much.
_ORDERS = 3
# Splits need no EM, which then only scores them, so it is worth no more work than this.
_MOST_STEPS_FOR_SPLITS = 50_000
# The search reads each imputation again at every node, so a large table gives it only a few.
_FEWEST_SEARCHED, _VALUES_SEARCHED = 4, 1_000_000
# These methods have weighed the unknown values already, and need no structural EM.
_SETTLED = ("splits", "pooled")
# Each staging near the best costs an EM: so many in all, from so many at each node.
_NEAR, _NEAR_A_NODE = 8, 5
# A change of staging must gain more than the error that a rough EM leaves.
_LEAST_GAIN = 0.01


def select(
    tree: Tree, cells: Cells, prior: Prior, options: Options, finer: Finer | None = None
) -> Fit:
    """The best staged tree for cells that may have UNKNOWN codes."""
    if not cells.has_unknown:
        _check_nothing_is_masked(tree, cells)
        return search.select(tree, cells, prior, options)
    kind = search.kind_of_search(tree, cells, prior, options)
    first_unknown = int((cells.codes == UNKNOWN).any(axis=0).argmax())
    order_matters = first_unknown <= _last_searched(tree)
    if options.ignorability == "partial":
        if cells.records.outcome.is_timed:
            raise CEGError(
                'ignorability="partial" reweights counts, which are not risks under censoring. '
                "Leave it out."
            )
        if order_matters:
            raise CEGError(
                f'ignorability="partial" needs a pattern that is monotone in one order, but '
                f"{tree.names[first_unknown]} is incomplete and '+' leaves the order open. "
                "Write '>' for '+', with the most complete variables first."
            )
        fit = _reweighted(tree, settled(tree, cells), prior, options, kind, first_unknown)
    elif not order_matters and not partial.obstacle(tree, cells):
        fit = search.select(tree, truncated(settled(tree, cells)), prior, options, kind)
    elif not has_likelihood(tree, cells, kind == "splits"):
        fit = _from_imputations(Incomplete(tree, prior, cells, finer), options, kind)
    elif _last_searched(tree) >= 0:
        fit = _in_best_order(Incomplete(tree, prior, cells, finer), options, kind)
    else:
        fit = _structural_em(Incomplete(tree, prior, cells, finer), options, kind)[0]
    return replace(fit, recorded=_arranged(cells, tree, fit.tree.names))


def has_likelihood(tree: Tree, cells: Cells, by_splits: bool) -> bool:
    """Whether a staging is scored on the recorded rows, by listing their completions."""
    if not cells.records.is_multinomial:
        return False
    most = _MOST_STEPS_FOR_SPLITS if by_splits else MOST_STEPS
    return steps(tree, cells.codes if _last_searched(tree) >= 0 else truncated(cells).codes) <= most


def searched_tables(data: Incomplete, options: Options) -> tuple[Cells, list[Cells]]:
    """The imputations that a search reads, after their average. The fit's seed has no say."""
    summed = shared(data.tree, data.recorded, data.finer, data.prior, replace(options, seed=0))
    m = max(_FEWEST_SEARCHED, _VALUES_SEARCHED // data.recorded.codes.size)
    average = summed.expected if m >= summed.m else summed.average(m)
    reach = _last_searched(data.tree)
    return summed.ended(average, reach), [summed.ended(t, reach) for t in summed.completed[:m]]


def _from_imputations(data: Incomplete, options: Options, kind: Kind) -> Fit:
    average, completed = searched_tables(data, options)
    fit = search.select(data.tree, average, data.prior, options, kind, completed)
    recorded = _arranged(data.recorded, data.tree, fit.tree.names)
    known = Incomplete(fit.tree, data.prior, recorded).known_share
    searched = [j for j, staged in enumerate(fit.nodes) if known[j] < 1 and not staged.fixed]
    _check_not_exact(fit.tree, searched, options)
    nodes = tuple(replace(s, approximate=known[j] < 1) for j, s in enumerate(fit.nodes))
    return replace(fit, nodes=nodes)


def _check_not_exact(tree: Tree, searched: list[int], options: Options) -> None:
    if searched and options.method == "exact":
        raise LimitError(
            f'method="exact" can\'t search {tree.names[searched[0]]}, whose counts depend on '
            'unknown values, and so on the staging itself. Use method="auto", or missing="node".'
        )


def _check_nothing_is_masked(tree: Tree, cells: Cells) -> None:
    for j in masks(tree):
        if (cells.codes[:, j] > OBSERVED).any():
            raise CEGError(
                f'ignorability="partial" is for values that are summed over, but the missing '
                f"values of {tree.nodes[j].variable} have the node {tree.names[j]}. Make the "
                'model with missing="mar", and without that miss().'
            )


def _last_searched(tree: Tree) -> int:
    """The last node of the last group whose order is open, or -1."""
    nodes = tree.nodes
    shared = (
        j
        for j, node in enumerate(nodes)
        if any(n.group == node.group and n.variable != node.variable for n in nodes)
    )
    return max(shared, default=-1)


def pinned(tree: Tree) -> Tree:
    """The tree with no order left to search."""
    return replace(tree, nodes=tuple(replace(n, group=j) for j, n in enumerate(tree.nodes)))


def _arranged(cells: Cells, tree: Tree, names: tuple[str, ...]) -> Cells:
    if names == tree.names:
        return cells
    return cells.reordered([tree.index(name) for name in names])


def _reweighted(
    tree: Tree, cells: Cells, prior: Prior, options: Options, kind: Kind, first: int
) -> Fit:
    fit = search.select(tree, partial.representative(tree, cells), prior, options, kind)
    nodes = tuple(replace(s, approximate=j >= first) for j, s in enumerate(fit.nodes))
    note = (
        "Partial ignorability: each situation's recorded rows were scaled up to all its rows, and "
        "then all were scaled back to the number recorded."
    )
    return replace(fit, nodes=nodes, notes=(note, *fit.notes))


def _in_best_order(data: Incomplete, options: Options, kind: Kind) -> Fit:
    """Expected counts nominate a few orders, and the recorded rows choose among them."""
    tree, prior, cells = data.tree, data.prior, data.recorded
    average, completed = searched_tables(data, options)
    nominated = search.select(tree, average, prior, options, kind, completed)
    scored = []
    for names in [names for names, _ in nominated.orders[:_ORDERS]] or [nominated.tree.names]:
        ordered = tree.reordered([tree.index(name) for name in names])
        own = Incomplete(pinned(ordered), prior, _arranged(cells, tree, names), data.finer)
        fit, score = _structural_em(own, options, kind)
        scored.append((score, replace(fit, tree=ordered)))
    scored.sort(key=lambda entry: -round(entry[0], 5))
    orders = tuple((fit.tree.names, score) for score, fit in scored)
    return replace(scored[0][1], orders=orders if nominated.orders else ())


def _structural_em(data: Incomplete, options: Options, kind: Kind) -> tuple[Fit, float]:
    """The fit, and its score on the recorded rows."""
    paths, completed = data.completions, list[Cells]()
    unstaged = paths.spread(data.rows.weights)
    if options.staging not in ("saturated", "independent"):
        average, completed = searched_tables(data, options)
        drawn = np.append(average.weights, 0)[lookup(average.codes, paths.paths)]
        # EM can't revive a path that starts with no weight.
        unstaged = 0.999 * drawn + 0.001 * unstaged
    fit = search.select(data.tree, paths.cells(unstaged), data.prior, options, kind, completed)
    searched = [
        j
        for j, staged in enumerate(fit.nodes)
        if data.known_share[j] < 1
        and (not staged.fixed or staged.method == "bn")
        and staged.method not in _SETTLED
    ]
    _check_not_exact(data.tree, searched, options)
    best = data.fitted(fit.nodes, unstaged, ROUGH)
    with showing(options.progress):
        best = _polish(data, options, _climb(data, options, best, unstaged, searched), searched)
    best = data.fitted(best.nodes, best.mode.path_weights, FINE)
    nodes = tuple(_finished(data, options, s, best.mode.path_weights) for s in best.nodes)
    cells = data.completions.cells(best.mode.path_weights)
    return replace(fit, cells=cells, nodes=nodes), best.score(options.score)


def _climb(
    data: Incomplete, options: Options, best: Fitted, start: np.ndarray, searched: list[int]
) -> Fitted:
    """Restage one node at a time, and keep what raises the score of the recorded rows."""
    tried = {(j, best.nodes[j].stage.tobytes()) for j in searched}
    for round_ in range(_MOST_ROUNDS):
        before = best
        for j in track(searched, "Summing over missing values"):
            weights = best.mode.path_weights if round_ else start
            for staged in _proposals(data, options, best.nodes[j], weights, first=not round_):
                if (j, staged.stage.tobytes()) not in tried:
                    tried.add((j, staged.stage.tobytes()))
                    best = _better(best, data.swapped(best.nodes, staged, weights), options)
        if round_ and best is before:
            break
    return best


def _proposals(
    data: Incomplete, options: Options, staged: StagedNode, weights: np.ndarray, first: bool
) -> Iterator[StagedNode]:
    """The best stagings of expected counts, at several guesses of what those are worth.

    Taken at face value they overstate every difference, and EM would never leave a staging with
    too many stages. They are worth at least as much as the rows that need no filling in.
    """
    share = max(data.known_share[staged.situations.node], 0.01)
    for scale in (share, np.sqrt(share) if first else 1):
        table = data.recounted(staged.situations, weights * scale)
        yield search.stage_node(data.tree, table, staged.prior, options, data.rows.total)


def _polish(data: Incomplete, options: Options, best: Fitted, searched: list[int]) -> Fitted:
    """Try the stagings that expected counts rank just below the best, until none is better."""
    for _ in range(_MOST_ROUNDS):
        before, weights = best, best.mode.path_weights
        free = [best.nodes[j] for j in searched if not best.nodes[j].fixed]
        for staged in nearest([_finished(data, options, staged, weights) for staged in free]):
            best = _better(best, data.swapped(best.nodes, staged, weights), options)
        if best is before:
            break
    return best


def _better(best: Fitted, rival: Fitted, options: Options) -> Fitted:
    return rival if rival.score(options.score) > best.score(options.score) + _LEAST_GAIN else best


def nearest(nodes: Sequence[StagedNode]) -> list[StagedNode]:
    """The other stagings of single nodes that lose least on the nodes' own counts."""
    others = []
    for staged in nodes:
        ranked = Alternatives(staged).ranked(_NEAR_A_NODE)
        others += [
            (ranked[0][0] - score, replace(staged, stage=stage))
            for score, stage in ranked
            if not np.array_equal(stage, staged.stage)
        ]
    return [staged for _, staged in sorted(others, key=lambda other: other[0])[:_NEAR]]


def _finished(
    data: Incomplete, options: Options, staged: StagedNode, weights: np.ndarray
) -> StagedNode:
    """A node with the expected counts of some weights of the paths."""
    if data.known_share[staged.situations.node] == 1:
        return staged
    staged = replace(staged, situations=data.recounted(staged.situations, weights))
    own = scores.stage_scores(
        options.score, staged.stage_counts, staged.stage_prior, data.rows.total
    )
    method = staged.method if staged.fixed or staged.method in _SETTLED else "structural EM"
    return replace(staged, method=method, exact=False, score=float(own.sum()), approximate=True)
