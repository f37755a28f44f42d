"""The probability of one selector given another."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from cegformula import describe
from cegformula.errors import CEGError
from cegformula.estimate import Estimate
from cegformula.prediction.exposure import Chosen, in_words
from cegformula.prediction.laws import summarise
from cegformula.prediction.predictor import Predictor
from cegformula.prediction.walk import Paths, Walk
from cegformula.staging import Fit
from cegformula.tables import count, percent
from cegformula.tree import OBSERVED, SKIPPED, UNKNOWN, Selector, Tree, matches

# Past these many paths at once, a sum goes on with a stratified sample of them.
MOST_PATHS = 100_000
_REPEATS = 10
_MOST_DRAWN_PATHS = 2_000
_NUMBERS_AT_ONCE = 8_000_000
_FEW_ROWS = 10
_STREAM = 5_021


def probability(
    predictor: Predictor, event: Selector, given: Selector | None, alpha: float
) -> Estimate:
    """P(event | given), among the rows that have a value of each variable that is named."""
    fit, tree = predictor.fit, predictor.fit.tree
    given = {} if given is None else given
    wanted, condition = tree.select(event), tree.select(given)
    if not wanted:
        example = {tree.names[-1]: tree.nodes[-1].labels[-1]}
        raise CEGError(f"The event names no node. Write one, such as {example}.")
    # An event that names the way to a node itself is asking for the joint probability.
    answered = [j for j in wanted if not set(tree.gate_nodes(j)) <= set(wanted)]
    allowed = {j: list(range(len(tree.nodes[j].labels))) for j in answered} | condition
    laws = predictor.laws_among([*wanted, *condition])
    last = max(laws)
    keep = {*wanted, *laws[last].table.parents}
    start = np.full((1, len(tree.nodes)), UNKNOWN, dtype=np.int16)

    def walk(most: int, n_draws: int = 0, seed: int = 0) -> Paths:
        widest = max(len(tree.nodes[j].labels) for j in laws)
        most = min(most, max(100, _NUMBERS_AT_ONCE // (widest * (1 + n_draws))))
        return Walk(tree, laws, allowed, keep, most, n_draws, seed).run(start, fit.rng(_STREAM))

    paths = walk(MOST_PATHS)
    if not len(paths.row):
        raise CEGError(_impossible(tree, given, [j for j in answered if j not in condition]))
    one_edge = list(wanted) == [last] and len(wanted[last]) == 1 and last not in condition
    if one_edge and not np.ptp(paths.codes[:, list(laws[last].table.parents)], axis=0).any():
        mean = float(_share(paths, wanted)[0])
        spread = laws[last].spread(paths.codes[:1], wanted[last][0], alpha)[0]
    else:
        mean, draws = _mean_and_draws(paths, walk, wanted, predictor.posterior.n_draws)
        spread = summarise(draws[None], alpha)[0]
    notes = [*_gaps(fit, [*answered, *condition], condition), *_support(fit, allowed)]
    if paths.thinned:
        notes.append("The paths were too many to add up, so this sums a sample of them.")
    words = " | ".join(describe.selector(tree, part) for part in (event, given) if part)
    kind = "" if predictor.posterior.averaged else ", given the selected staging"
    se, lower, upper = spread.tolist()
    return Estimate(mean, se, lower, upper, f"P({words}){kind}", tuple(notes), alpha)


def _share(paths: Paths, wanted: Chosen) -> np.ndarray:
    return paths.average(matches(wanted, paths.codes)[:, None], 1)[0]


def _mean_and_draws(
    paths: Paths, walk: Callable[..., Paths], wanted: Chosen, n_draws: int
) -> tuple[float, np.ndarray]:
    """Draws cost more, so they may follow fewer paths, and are then moved to the better mean."""
    mean, shares = float(_share(paths, wanted)[0]), _share(walk(_MOST_DRAWN_PATHS, n_draws), wanted)
    draws = shares[1:][np.isfinite(shares[1:])] + (mean - shares[0])
    if paths.thinned:
        # Smaller samples of the paths show how far off a sample can be.
        small = [walk(MOST_PATHS // _REPEATS, 0, seed) for seed in range(1, 1 + _REPEATS)]
        error = np.std([_share(some, wanted)[0] for some in small], ddof=1) / np.sqrt(_REPEATS)
        draws += error * np.random.default_rng(0).standard_normal(len(draws))
    return mean, np.clip(draws, 0, 1)


def _impossible(tree: Tree, given: Selector, answered: list[int]) -> str:
    needs = [describe.selector(tree, given)] * bool(given)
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
        weights = cells.weights * matches(rest, cells.codes)
        if not weights.any():
            rest, weights = {}, cells.weights
        indicator = tree.miss_node(node.variable) if node.kind == "value" else None
        missing = np.zeros(len(weights), dtype=bool)
        if indicator is not None:
            missing = cells.codes[:, indicator] > OBSERVED
        own = cells.codes[:, j]
        for lacking, words in [
            (missing, "Among the rows where {} is recorded: it is missing in {}"),
            ((own == SKIPPED) & ~missing, "Among the rows where {} applies: it is skipped in {}"),
            (own == UNKNOWN, "Summed over the missing values of {}, assuming MAR: {}"),
        ]:
            if lacking.any():
                share = percent(weights[lacking].sum() / weights.sum())
                rows = f"the {count(weights.sum())} rows"
                rows += f" with {in_words(tree, rest)}" if rest else ""
                yield words.format(node.name, f"{share}% of {rows}") + "."


def _support(fit: Fit, allowed: Chosen) -> Iterator[str]:
    n = fit.recorded.weights[matches(allowed, fit.recorded.codes)].sum()
    if n < _FEW_ROWS:
        rows = "No recorded row meets" if n == 0 else f"Only {count(n)} of the rows meet"
        yield f"{rows} the condition, so this rests on other paths."
