"""The probability of one selector given another: from the rows that meet the condition."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from cegformula.core import describe
from cegformula.core.counts import Cells
from cegformula.core.phrasing import count, n_rows, percent
from cegformula.core.staging import Fit
from cegformula.core.tree import SKIPPED, UNKNOWN, Chosen, Selector, Tree, matches
from cegformula.errors import CEGError, LimitError, warn
from cegformula.estimates import over_waves
from cegformula.estimates.conditionals import Conditional, summarise
from cegformula.estimates.exposure import is_missing
from cegformula.estimates.groups import Figures, Groups
from cegformula.estimates.predictor import Predictor
from cegformula.estimates.walk import Paths, Walk
from cegformula.incomplete.imputations import imputations
from cegformula.posterior.given import conditional
from cegformula.stats.estimate import Estimate
from cegformula.stats.pooling import pool_risks
from cegformula.stats.risks import Risks
from cegformula.stats.shares import needs_shares, shared_risk

# Past these many paths at once, a sum goes on with a stratified sample of them.
MOST_PATHS = 100_000
_REPEATS = 10
_MOST_DRAWN_PATHS = 2_000
_NUMBERS_AT_ONCE = 8_000_000
_UNFOLLOWED = (
    "Of the {} that meet the condition nobody is left at risk{}, so they have no risk of their "
    "own. This is the model's prediction, which borrows the rest of the curve from other rows."
)


@dataclass(frozen=True, eq=False)
class _Query:
    """`wanted` is the event, and `allowed` the condition with all that the event implies of it."""

    predictor: Predictor
    conditionals: Mapping[int, Conditional]
    wanted: Chosen
    allowed: Chosen

    def walk(self, most: int, n_draws: int = 0, seed: int = 0) -> Paths:
        fit = self.predictor.fit
        widest = max(len(fit.tree.nodes[j].labels) for j in self.conditionals)
        most = min(most, max(100, _NUMBERS_AT_ONCE // (widest * (1 + n_draws))))
        keep = {*self.wanted, *self.conditionals[max(self.conditionals)].table.parents}
        start = np.full((1, len(fit.nodes)), UNKNOWN, dtype=np.int16)
        walk = Walk(fit.tree, self.conditionals, self.allowed, keep, most, n_draws, seed)
        paths = walk.run(start, fit.rng("query"))
        if paths.thinned and not len(paths.row):
            raise LimitError(
                "The staging has too many paths to add up, and none of a sample of them meets the "
                "condition. Ask results that have no fixed staging, and not res.conditional."
            )
        return paths

    def share(self, paths: Paths) -> np.ndarray:
        """The event's probability under the means, and then in each draw."""
        return paths.average(matches(self.wanted, paths.codes)[:, None], 1)[0]

    def spread(self, paths: Paths, alpha: float) -> np.ndarray:
        """The standard deviation and the interval."""
        if self._is_one_edge(paths):
            ((node, (edge,)),) = self.wanted.items()
            return self.conditionals[node].spread(paths.codes[:1], edge, alpha)[0]
        return summarise(self._draws(paths)[None], alpha)[0]

    def _is_one_edge(self, paths: Paths) -> bool:
        """Whether it asks for one edge of one situation that the fit has an interval for."""
        node, conditional = max(self.conditionals.items())
        parents = list(conditional.table.parents)
        return (
            list(self.wanted) == [node]
            and len(self.wanted[node]) == 1
            and (len(parents) == node or self.predictor.follows_fit(node))
            and len(np.unique(paths.codes[:, node])) == conditional.table.counts.shape[1]
            and not np.ptp(paths.codes[:, parents], axis=0).any()
        )

    def _draws(self, paths: Paths) -> np.ndarray:
        """Draws cost more, so they may follow fewer paths, and are moved to the better mean."""
        shares = self.share(self.walk(_MOST_DRAWN_PATHS, self.predictor.posterior.n_draws))
        draws = shares[1:][np.isfinite(shares[1:])] + (self.share(paths)[0] - shares[0])
        if paths.thinned:
            # Smaller samples of the paths show how far off a sample can be.
            small = (self.walk(MOST_PATHS // _REPEATS, 0, 1 + seed) for seed in range(_REPEATS))
            error = np.std([self.share(some)[0] for some in small], ddof=1) / np.sqrt(_REPEATS)
            draws += self.predictor.fit.rng("query error").normal(0, error, len(draws))
        return np.clip(draws, 0, 1)


def probability(
    groups: Groups, predictor: Predictor, event: Selector, given: Selector | None, alpha: float
) -> Estimate:
    """P(event | given), among the rows that have a value of each variable that is named."""
    if (fit := over_waves.naming(predictor.fit, event, given)) is not predictor.fit:
        groups = Groups(conditional(fit))
    tree, given = fit.tree, {} if given is None else given
    wanted, condition = tree.select_event(event), tree.select(given)
    # An event that names the way to a node itself is asking for the joint probability.
    ways = {j: set(tree.gate_nodes(j)) for j in wanted}
    answered = [j for j, way in ways.items() if not (way and way <= wanted.keys())]
    allowed = {j: list(range(len(tree.nodes[j].labels))) for j in answered if ways[j]} | condition
    last, by = len(tree.nodes) - 1, describe.by_horizon(fit)
    words = " | ".join(_in_words(tree, part, by) for part in (event, given) if part)
    timed = bool(by) and last in {*wanted, *condition}
    notes = list(_gaps(fit, [*answered, *condition], condition))
    if needs_shares(fit.recorded, wanted, condition):
        risks = _through_censoring(fit, wanted, allowed)
    else:
        # Every row takes an edge of the root. Only the outcome's node knows of censoring.
        risks = _proportion(groups, last if last in answered else 0, wanted, allowed)
    own = Figures.of(risks, alpha)[0]
    if not np.isnan(own.mean) and (timed or groups.basis != "conditional"):
        if timed:
            notes.append("The estimate allows for those who were censored, and the counts don't.")
        return _of_own_rows(fit, own, words, notes, alpha)
    if fit is not predictor.fit:
        raise CEGError(
            f"No recorded row meets the condition, and the model can't predict by {tree.names[0]}, "
            "which its formula lacks."
        )
    query = _Query(predictor, predictor.among([*wanted, *condition]), wanted, allowed)
    paths = query.walk(MOST_PATHS)
    if not len(paths.row):
        raise CEGError(_impossible(tree, given, [j for j in allowed if j not in condition]))
    if not own.n > 0:
        notes.append("No recorded row meets the condition, so this is the model's prediction.")
    elif np.isnan(own.mean):
        warn(unfollowed := _UNFOLLOWED.format(n_rows(float(own.n)), by))
        notes.append(unfollowed)
    if paths.thinned:
        notes.append("The paths were too many to add up, so this sums a sample of them.")
    kind = ", given the selected staging" if groups.basis == "conditional" else ""
    se, lower, upper = query.spread(paths, alpha).tolist()
    mean = float(query.share(paths)[0])
    return Estimate(mean, se, lower, upper, f"P({words}){kind}", tuple(notes), alpha)


def _proportion(groups: Groups, node: int, wanted: Chosen, allowed: Chosen) -> Risks:
    return groups.proportions(
        node,
        lambda cells: matches(wanted, cells.codes),
        lambda cells: matches(allowed, cells.codes) - 1,
        1,
    )


def _of_own_rows(fit: Fit, own: Figures, words: str, notes: list[str], alpha: float) -> Estimate:
    description = f"P({words}): {count(float(own.count))} of {n_rows(float(own.n))}"
    if not fit.design.is_simple:
        description += ", allowing for the design"
    mean, se, lower, upper = map(float, (own.mean, own.se, own.lower, own.upper))
    return Estimate(mean, se, lower, upper, description, tuple(notes), alpha)


def _in_words(tree: Tree, selector: Selector, by_horizon: str) -> str:
    if not by_horizon or tree.names[-1] not in selector:
        return describe.selector(tree, selector)
    # The outcome goes last, next to its time.
    name = tree.names[-1]
    ordered = {key: selector[key] for key in sorted(selector, key=lambda key: key == name)}
    return describe.selector(tree, ordered) + by_horizon


def _through_censoring(fit: Fit, wanted: Chosen, allowed: Chosen) -> Risks:
    """A censored row's outcome is not known, so it can't simply be in a group or out of it."""

    def by_edge(chosen: Chosen, cells: Cells) -> np.ndarray:
        last, edges = len(fit.nodes) - 1, range(len(fit.tree.nodes[-1].labels))
        path = matches({j: codes for j, codes in chosen.items() if j != last}, cells.codes)
        return np.outer(path, np.isin(edges, chosen.get(last, edges)))

    def among(cells: Cells) -> Risks:
        return shared_risk(cells, by_edge(wanted, cells), by_edge(allowed, cells))

    return pool_risks([among(completed.cells) for completed in imputations(fit).completed])


def _impossible(tree: Tree, given: Selector, answered: list[int]) -> str:
    needs = [describe.selector(tree, given)] if given else []
    needs += [f"a value of {tree.names[j]}" for j in answered]
    return (
        f"The condition is impossible: no path of the tree has {' and '.join(needs)}. A path skips "
        'a variable that is missing or not asked, and paths="observed" rules out the paths that '
        "no row took. To ask about the values that are missing, use bounds() or sensitivity()."
    )


def _gaps(fit: Fit, named: list[int], condition: Chosen) -> Iterator[str]:
    """Which rows a probability leaves out or sums over, for each variable that it names."""
    tree, cells = fit.tree, fit.recorded
    for j in dict.fromkeys(named):
        node = tree.nodes[j]
        rest = {i: c for i, c in condition.items() if tree.nodes[i].variable != node.variable}
        weights = cells.people * matches(rest, cells.codes)
        if not weights.any():
            rest, weights = {}, cells.people
        own, missing = cells.codes[:, j], is_missing(tree, j, cells.codes)
        unasked = (own == SKIPPED) & ~missing
        rows = f"rows with {describe.selection(tree, rest)}" if rest else "rows"
        if unasked.any():
            share = _share_of(weights, unasked, rows)
            yield f"Among the rows where {node.name} applies: it is skipped in {share}."
            weights, rows = weights * ~unasked, f"{rows} where it applies"
        if missing.any() and weights.any():
            share = _share_of(weights, missing, rows)
            if UNKNOWN in own:
                yield f"Summed over the missing values of {node.name}, assuming MAR: {share}."
            else:
                yield f"Among the rows where {node.name} is recorded: it is missing in {share}."


def _share_of(weights: np.ndarray, some: np.ndarray, rows: str) -> str:
    return f"{percent(weights[some].sum() / weights.sum())}% of the {count(weights.sum())} {rows}"
