"""A fit against its rivals: criteria, Bayes factors, other stagings, other orders, other fits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cegformula.core import scores
from cegformula.core.arrays import distinct, members
from cegformula.core.counts import Cells, Situations, situations
from cegformula.core.progress import showing
from cegformula.core.scores import information_criteria
from cegformula.core.staging import Fit, Options, StagedNode
from cegformula.core.tree import SKIPPED, UNKNOWN, Path, Tree
from cegformula.errors import CEGError, LimitError, check_whole
from cegformula.search import fixed, stage_node
from cegformula.search.alternatives import Alternatives
from cegformula.search.dependence import Charged, at_most, cost_of_order, cost_of_search, in_words
from cegformula.search.evidence import Evidence
from cegformula.search.exact import QUICK_ITEMS
from cegformula.search.node import log_odds
from cegformula.search.order import DECIMALS
from cegformula.search.parents import ParentChooser
from cegformula.search.splits.rivals import Neighbourhood

# Limits on `top`: where every staging is ranked, and where only those near the selected one are.
MOST_ALTERNATIVES, MOST_NEAR = 25_000, 100

Stages = list[list[Path]]


def criteria(fit: Fit) -> tuple[float, float, int, float, float]:
    """The log marginal likelihood, log-likelihood, free parameters, AIC and BIC."""
    each = [staged.situations.likelihood(staged.stage, staged.prior) for staged in fit.nodes]
    llf, df = sum(own[0] for own in each), sum(own[1] for own in each)
    return _log_marginal(fit), llf, df, *information_criteria(llf, df, fit.cells.total)


def bayes_factors(fit: Fit) -> dict[str, float | Charged]:
    """The log Bayes factor of the fit against each rival. Only the runner-up obeys the rules."""
    own = _log_marginal(fit)
    with showing(fit.options.progress):
        return {
            "saturated": own - _saturated(fit),
            "independent": own - _restaged(fit, "independent"),
            "bn": own - _restaged(fit, "bn"),
            "runner-up": against_runner_up(fit),
        }


def staging_paths(fit: Fit) -> dict[str, Stages]:
    """Each node's stages as lists of paths."""
    return {
        name: stages_as_paths(fit.tree, staged.situations, staged.stage)
        for name, staged in zip(fit.tree.names, fit.nodes, strict=True)
    }


def alternatives(fit: Fit, node: int, top: int) -> pd.DataFrame:
    """A node's best stagings. `log_bf` is positive where it favours the selected one."""
    staged = fit.nodes[node]
    most = MOST_ALTERNATIVES if len(staged.stage) <= QUICK_ITEMS else MOST_NEAR
    check_top(top, most, fit.tree.names[node])
    search = Alternatives(staged)
    with showing(fit.options.progress):
        ranked, total = search.ranked(top), search.log_total()
    own = staged.log_marginal()
    rows = [
        (
            stages_as_paths(fit.tree, staged.situations, stage),
            own - staged.log_marginal(stage),
            math.exp(score - total),
            np.array_equal(stage, staged.stage),
        )
        for score, stage in ranked
    ]
    return pd.DataFrame(rows, columns=["staging", "log_bf", "probability", "selected"])


def check_top(top: int, most: int, name: str) -> None:
    check_whole("top", top, 1)
    if top > most:
        raise LimitError(f"top={top:,} is too many for {name}: use at most {most:,}.")


def orders(fit: Fit) -> pd.DataFrame:
    """The best orders. `log_bf` is the lead of the selected one, in the searched score."""
    found = fit.orders or ((fit.tree.names, sum(staged.score for staged in fit.nodes)),)
    rows = []
    for names, score in found:
        lead = found[0][1] - score
        tied = round(lead, DECIMALS) == 0
        formula = fit.tree.reordered([fit.tree.index(name) for name in names]).formula()
        rows.append((formula, names, score, 0.0 if tied else lead, tied))
    frame = pd.DataFrame(rows, columns=["formula", "order", "score", "log_bf", "tied"])
    return frame.assign(tied=frame["tied"] & (frame["tied"].sum() > 1))


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """One fit against another on the same rows. Positive logs favour the first.

    Attributes:
        log_bf: The log Bayes factor.
        log_likelihood_ratio: The difference in `llf`. It has no p-value, because a test would
            not allow for the search.
        df_difference: How many more parameters the first has.
        differences: The stages that only one fit has: `node`, `fit` ("this" or "other"), `paths`.
        adjusted_log_bf: `log_bf` after each fit has paid for its search at the nodes that differ.
    """

    log_bf: float
    log_likelihood_ratio: float
    df_difference: int
    differences: pd.DataFrame
    adjusted_log_bf: float

    @property
    def evidence(self) -> str:
        """`adjusted_log_bf` in words. The rival is the other fit."""
        return in_words(self.adjusted_log_bf)

    @property
    def bayes_factor(self) -> float:
        """The Bayes factor, which is infinite past about exp(709)."""
        return _exp(self.log_bf)

    @property
    def likelihood_ratio(self) -> float:
        """The ratio of the maximised likelihoods."""
        return _exp(self.log_likelihood_ratio)

    def __repr__(self) -> str:
        nodes = ", ".join(dict.fromkeys(self.differences["node"]))
        return (
            "This fit against the other (a positive log favours this one)\n"
            f"  log Bayes factor      {self.log_bf:.2f}\n"
            f"  allowing for search   {self.adjusted_log_bf:.2f} ({self.evidence})\n"
            f"  log likelihood ratio  {self.log_likelihood_ratio:.2f}\n"
            f"  extra parameters      {self.df_difference}\n"
            + (f"The stages differ at {nodes}: see .differences." if nodes else "No stages differ.")
        )


def compare(fit: Fit, other: Fit, mine: Sequence[float], theirs: Sequence[float]) -> Comparison:
    """Compare two fits of the same counts, given the `criteria` of each."""
    _check_same_rows(fit, other)
    contents = [_stage_contents(own, fit.tree) for own in (fit, other)]
    rows = []
    for name in fit.tree.names:
        first, second = (own[name] for own in contents)
        rows += [(name, "this", paths) for key, paths in first.items() if key not in second]
        rows += [(name, "other", paths) for key, paths in second.items() if key not in first]
    differences = pd.DataFrame(rows, columns=["node", "fit", "paths"])
    log_bf, differing = mine[0] - theirs[0], set(differences["node"])
    costs = [_cost(own, differing, fit.tree.names != other.tree.names) for own in (fit, other)]
    adjusted = log_bf - costs[0] + costs[1]
    if not all(costs):
        # A staging that was given is one of those that the other's search could have found.
        adjusted = at_most(log_bf, adjusted) if log_bf > 0 else -at_most(-log_bf, -adjusted)
    return Comparison(log_bf, mine[1] - theirs[1], int(mine[2] - theirs[2]), differences, adjusted)


def _cost(fit: Fit, differing: set[str], orders_differ: bool) -> float:
    nodes = (s for name, s in zip(fit.tree.names, fit.nodes, strict=True) if name in differing)
    order = cost_of_order(fit.tree) if orders_differ and fit.orders else 0.0
    return sum(map(cost_of_search, nodes)) + order


def _check_same_rows(fit: Fit, other: Fit) -> None:
    why = "so their scores are of different data and can't be compared"
    if odd := set(fit.tree.names) ^ set(other.tree.names):
        raise CEGError(
            f"Only one of the fits has {', '.join(sorted(odd))}, {why}. Fit both with the same "
            "variables on the same rows, and use staging= to say that one has no effect."
        )
    for node in fit.tree.nodes:
        twin = other.tree.nodes[other.tree.index(node.name)]
        if set(node.labels) != set(twin.labels):
            raise CEGError(f"The fits have different levels of {node.name}, {why}.")
    first, second = (
        Cells.from_rows(_recoded(own.recorded, own.tree, fit.tree), own.recorded.weights)
        for own in (fit, other)
    )
    same = np.array_equal(first.codes, second.codes)
    if not (same and np.allclose(first.weights, second.weights, rtol=1e-12, atol=0)):
        raise CEGError(
            f"The fits are on different rows (n = {first.total:,.10g} and {second.total:,.10g}), "
            f"{why}. Use the same data, subset and missing= in both."
        )
    if not np.array_equal(_people_by_time(fit.recorded), _people_by_time(other.recorded)):
        raise CEGError(f"The fits differ in their follow-up or its horizon, {why}.")


def _people_by_time(cells: Cells) -> np.ndarray:
    return np.bincount(cells.records.steps, cells.records.design.people)


def _recoded(cells: Cells, tree: Tree, like: Tree) -> np.ndarray:
    """The cells' codes, with nodes and levels in the order of another tree."""
    columns = []
    for node in like.nodes:
        j = tree.index(node.name)
        # The last two entries let the negative codes stand for themselves as indices.
        new = np.array([*map(node.code, tree.nodes[j].labels), UNKNOWN, SKIPPED], dtype=np.int32)
        columns.append(new[cells.codes[:, j]])
    return np.array(columns).T


def _stage_contents(fit: Fit, like: Tree) -> dict[str, dict[bytes, list[Path]]]:
    """Each node's stages as paths, under keys made of the cells that pass through them."""
    in_order = distinct(_recoded(fit.cells, fit.tree, like))[0]
    contents = {}
    for (name, stages), staged in zip(staging_paths(fit).items(), fit.nodes, strict=True):
        stage = staged.of_cell[in_order]
        keys = (cells.tobytes() for cells in members(stage + 1)[1:])
        contents[name] = dict(zip(keys, stages, strict=True))
    return contents


def stages_as_paths(tree: Tree, table: Situations, stage: np.ndarray) -> Stages:
    paths = fixed.paths(tree, table)
    return [[paths[i] for i in own] for own in members(stage) if len(own)]


def _log_marginal(fit: Fit) -> float:
    return sum(staged.log_marginal() for staged in fit.nodes)


def _restaged(fit: Fit, staging: str) -> float:
    options, nobs = Options(staging=staging), fit.cells.total
    chooser, total = ParentChooser(fit.tree, fit.cells, fit.prior, options), 0.0
    for j, staged in enumerate(fit.nodes):
        table, prior = staged.situations, staged.prior
        if staging == "bn" and (staged.splits or fit.options.max_parents == "auto"):
            table = situations(fit.tree, fit.cells, j, chooser.parents(j, tuple(range(j)), ()))
            prior = fit.prior.weights(fit.tree, table)
        total += stage_node(fit.tree, table, prior, options, nobs).score
    return total


def _saturated(fit: Fit) -> float:
    """The score with no situations merged, over every node's whole past."""
    tree, cells, prior = fit.tree, fit.cells, fit.prior
    if all(staged.whole_past for staged in fit.nodes):
        return _restaged(fit, "saturated")
    if prior.kind == "table" or fit.nodes[-1].situations.timed:
        tables = (situations(tree, cells, j) for j in range(len(tree.nodes)))
        return sum(t.score(np.arange(len(t)), prior.weights(tree, t)) for t in tables)
    # An edge weighs as much as the situation that it leads to, so all but the leaves cancel.
    last = len(tree.nodes) - 1 - np.argmax(cells.codes[:, ::-1] >= 0, axis=1)
    total = -float(scores.log_rising(np.array(prior.size), np.array(cells.total)))
    for j in np.unique(last).tolist():
        table = situations(tree, cells.take(last == j), j)
        taken = table.counts > 0
        total += scores.log_rising(prior.weights(tree, table)[taken], table.counts[taken]).sum()
    return float(total)


def against_runner_up(fit: Fit) -> Charged:
    """Against the likeliest staging that differs at one node; NaN if there is none.

    Two free stagings cost the same to find. Of two by splits, each pays for its own.
    """
    rivals = []
    for staged in fit.nodes:
        own = staged.log_marginal()
        for lead, stage in _runners_up(fit, staged):
            if not np.array_equal(stage, staged.stage):
                plain = own - staged.log_marginal(stage)
                rivals.append((lead, Charged(plain, lead if staged.splits else plain)))
    return min(rivals)[1] if rivals else Charged(math.nan, math.nan)


def _runners_up(fit: Fit, staged: StagedNode) -> list[tuple[float, np.ndarray]]:
    """A node's best stagings, each with the selected one's lead in the score of its search."""
    table = staged.situations
    if staged.method == "pooled" or (staged.splits and staged.n_stages < 2):
        return []
    if staged.splits is None:
        own = staged.log_marginal() + log_odds(staged)
        return [(own - score, stage) for score, stage in Alternatives(staged).ranked(2)]
    near = Neighbourhood(table, Evidence.of(fit.cells, table), staged.constraints, staged.splits)
    return [rival] if (rival := near.runner_up()) else []


def _exp(value: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.exp(value))
