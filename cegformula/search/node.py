"""Stage one node, by the method that suits it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cegformula.core.counts import Cells, Situations, situations
from cegformula.core.priors import Prior
from cegformula.core.progress import track
from cegformula.core.rules import Constraints, constraints, nodes_read
from cegformula.core.splits import Splits
from cegformula.core.staging import Options, StagedNode, by_first_appearance
from cegformula.core.tree import Tree
from cegformula.errors import CEGError, LimitError
from cegformula.search import ahc, cuts, exact, fixed, local, network
from cegformula.search.blocks import Block, assemble, node_blocks
from cegformula.search.dependence import log_bf_of_dependence
from cegformula.search.evidence import Evidence
from cegformula.search.splits import find_splits
from cegformula.search.splits.merging import merge

# From the surest to the least sure. A node is reported under the last that it needed.
_METHODS = ("exact", "sorted", "ahc", "local")
_EXACT_METHODS = ("exact", "sorted")
_MOST_ITEMS = {"exact": exact.MOST_ITEMS, "ahc": ahc.MOST_ITEMS}
# Each merge works out a design effect for every stage, so the time grows with the square of this.
_MOST_MERGED = 500


def stage_node(
    tree: Tree, table: Situations, prior: np.ndarray, options: Options, nobs: float
) -> StagedNode:
    """Search a node's situations, or stage them as `options.staging` says."""
    name, given = tree.names[table.node], options.staging
    limits = constraints(tree, table, prior, options.rules)
    is_fixed = options.fixes(name)
    is_exact = False
    if not is_fixed:
        parts = node_blocks(table, prior, limits, options.score, nobs)
        methods = [_method_for(block, options.method, name) for block in parts]
        jobs = track(list(zip(parts, methods, strict=True)), f"Staging {name}")
        stage = assemble(parts, [_solve(block, method) for block, method in jobs])
        method = max(methods, key=_METHODS.index, default="exact")
        is_exact = method in _EXACT_METHODS
    elif given == "bn":
        stage, is_exact = network.best_staging(name, table, prior, limits, options, nobs)
        method = "bn"
    else:
        stage = fixed.stages(tree, table, prior, given)
        method = given if isinstance(given, str) else "fixed"
    if is_fixed:
        stage = by_first_appearance(stage)
        _check_rules(name, stage, limits)
    score = table.score(stage, prior, options.score, nobs)
    return StagedNode(table, prior, stage, method, is_exact, score, is_fixed, limits)


def split_node(
    tree: Tree,
    cells: Cells,
    table: Situations,
    prior: Prior,
    options: Options,
    completed: Sequence[Cells] = (),
) -> StagedNode:
    """Stage a node by splits on the parents of `table`."""
    evidence = Evidence.of(cells, table, options.score, prior.table_weights(tree, table), completed)
    splits = find_splits(tree, table, evidence, options.rules)
    return from_splits(tree, cells, table, prior, splits, options)


def merged_node(
    tree: Tree,
    cells: Cells,
    table: Situations,
    prior: Prior,
    options: Options,
    completed: Sequence[Cells] = (),
) -> StagedNode:
    """Stage a node freely, by greedy merges that are each judged by their own variance."""
    if len(table) > _MOST_MERGED:
        raise LimitError(
            f"Under a design a free search takes at most {_MOST_MERGED} situations, but "
            f'{tree.names[table.node]} has {len(table):,}. Use staging="splits".'
        )
    weights = prior.weights(tree, table)
    evidence = Evidence.of(cells, table, options.score, prior.table_weights(tree, table), completed)
    limits = constraints(tree, table, weights, options.rules)
    stage = by_first_appearance(merge(list(np.arange(len(table))[:, None]), evidence, limits))
    score = table.score(stage, weights, options.score, cells.total)
    return StagedNode(table, weights, stage, "ahc", False, score, False, limits)


def from_splits(
    tree: Tree, cells: Cells, table: Situations, prior: Prior, splits: Splits, options: Options
) -> StagedNode:
    """The node that some splits stage, with only those parents of `table` that are in use."""
    read = {*splits.nodes, *nodes_read(tree, options.rules)[table.node]}
    used = {tree.nodes[j].variable for j in read}
    parents = tuple(j for j in table.parents if tree.nodes[j].variable in used)
    if parents != table.parents:
        table = situations(tree, cells, table.node, parents)
    found = splits.locate(table.codes, table.parents)
    stage = by_first_appearance(found)
    renumbered = dict(zip(found.tolist(), stage.tolist(), strict=True))
    splits = splits.restaged([renumbered.get(leaf.stage, 0) for leaf in splits.leaves])
    weights = prior.weights(tree, table)
    limits = constraints(tree, table, weights, options.rules)
    score = table.score(stage, weights, options.score, cells.total)
    return StagedNode(table, weights, stage, "splits", False, score, False, limits, splits=splits)


def guarded(
    staged: StagedNode,
    cells: Cells,
    prior: Prior,
    options: Options,
    completed: Sequence[Cells] = (),
) -> StagedNode:
    """A freely staged node, or one stage if the evidence for dependence doesn't pay for the search.

    Where rules keep some situations apart, it is one stage for each block of them.
    """
    limits = staged.constraints or Constraints.free(len(staged.stage))
    if staged.fixed or len(limits.log_odds) or staged.n_stages == len(set(limits.block)):
        return staged
    if paid_dependence(staged, cells, prior, limits.block, completed) > 0:
        return staged
    stage = by_first_appearance(limits.block)
    score = staged.situations.score(stage, staged.prior, options.score, cells.total)
    return replace(staged, stage=stage, method="pooled", exact=False, score=score)


def paid_dependence(
    staged: StagedNode, cells: Cells, prior: Prior, block: np.ndarray, completed: Sequence[Cells]
) -> float:
    """The log Bayes factor against one stage for each block, less the cost of the search."""
    given = staged.prior if prior.kind == "table" else None
    evidence = Evidence.of(cells, staged.situations, "bayes", given, completed)
    return log_bf_of_dependence(staged, evidence, block)


def check_width(
    tree: Tree, table: Situations, prior: np.ndarray, options: Options, nobs: float
) -> None:
    """Refuse a node that the wanted method can't finish."""
    name = tree.names[table.node]
    if len(table) > _MOST_ITEMS.get(options.method, len(table)) and not options.fixes(name):
        limits = constraints(tree, table, prior, options.rules)
        for block in node_blocks(table, prior, limits, options.score, nobs):
            _method_for(block, options.method, name)


def log_odds(staged: StagedNode) -> float:
    """The log prior odds that the rules give a node's staging."""
    return 0.0 if staged.constraints is None else staged.constraints.log_prior(staged.stage)


def _method_for(block: Block, wanted: str, name: str) -> str:
    """The method for one block, or a refusal if the wanted one can't finish."""
    if block.objective.edges == 1 or len(block) == 1:
        return "exact"
    if wanted != "ahc" and cuts.is_exact(block.objective):
        return "sorted"
    if wanted == "auto":
        return "exact" if len(block) <= exact.QUICK_ITEMS else "local"
    if len(block) > _MOST_ITEMS[wanted]:
        binary = wanted == "exact" and block.objective.edges == 2 and block.objective.cost is None
        hint = ' With two edges, score="bic" is exact at any width.' if binary else ""
        raise LimitError(
            f'method="{wanted}" can search at most {_MOST_ITEMS[wanted]:,} situations together, '
            f'but {name} has {len(block):,}. Use method="auto", or narrow the search with '
            f"max_parents or within().{hint}"
        )
    return wanted


def _solve(block: Block, method: str) -> np.ndarray:
    items, objective = block.items, block.objective
    if objective.edges == 1 or len(block) == 1:
        return objective.sides(items)
    if method == "exact":
        return next(exact.Partitions(items, objective).ranked(1))[1]
    if method == "sorted":
        return cuts.sorted_cuts(items, objective)
    return ahc.ahc(items, objective) if method == "ahc" else local.heuristic(items, objective)


def _check_rules(name: str, stage: np.ndarray, limits: Constraints | None) -> None:
    if limits is not None and limits.log_prior(stage) == -np.inf:
        raise CEGError(
            f"The staging given for {name} breaks one of its rules. Drop the rule, or leave "
            f"{name} out of staging= so that it is searched."
        )
