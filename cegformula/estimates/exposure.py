"""What a contrast compares, what it adjusts for, and which rows it can use."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cegformula.core import describe
from cegformula.core.counts import Cells
from cegformula.core.phrasing import count
from cegformula.core.staging import Fit
from cegformula.core.tree import OBSERVED, UNKNOWN, Chosen, Label, Selector, Tree, matches
from cegformula.errors import CEGError, check_choice, listing
from cegformula.estimates import over_waves

_BINNING = re.compile(r"""\bq?cut\(|^I\([^'"]*[<>][^'"]*$""")
CONDITIONAL = "conditional_odds_ratio"
SCALES = {
    "difference": "Risk difference",
    "ratio": "Risk ratio",
    "odds_ratio": "Marginal odds ratio",
    CONDITIONAL: "Conditional odds ratio",
}


@dataclass(frozen=True, eq=False)
class Estimand:
    """`arms` select the exposed and the unexposed, and `adjusted` lists the confounders' nodes.

    There may be more than two arms, as levels of one node, which then share the work.
    """

    fit: Fit
    arms: tuple[Chosen, ...]
    given: Chosen
    adjusted: tuple[int, ...]
    scale: str

    @property
    def exposure(self) -> list[int]:
        return sorted({j for arm in self.arms for j in arm})

    def between(self, exposed: int, unexposed: int) -> Estimand:
        return replace(self, arms=(self.arms[exposed], self.arms[unexposed]))

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(describe.selection(self.fit.tree, arm) for arm in self.arms)

    @property
    def description(self) -> str:
        among = f", among {describe.selection(self.fit.tree, self.given)}" if self.given else ""
        return f"{describe.event(self.fit)}: {' against '.join(self.words)}{among}"

    def rows(self, cells: Cells, missing: str) -> np.ndarray:
        """The cells that meet `given` and have all that the contrast needs."""
        used = matches(self.given, cells.codes)
        if cells.codes.min(initial=0) < 0:
            for _, lacking in self._gaps(cells, missing):
                used &= ~lacking
        return used

    def account(self, cells: Cells, missing: str, subject: str = "Uses") -> str:
        """In words, which rows are used and what the others lack."""
        weights = cells.people * matches(self.given, cells.codes)
        used = weights[self.rows(cells, missing)].sum()
        whole = f"{count(round(weights.sum()))} rows" + (
            " that meet the condition" if self.given else ""
        )
        gaps = _tally(self._gaps(cells, missing), weights)
        text = f"{subject} all {whole}."
        if gaps:
            text = f"{subject} {count(round(used))} of the {whole}."
            text += f" The others have no value of {gaps}."
        if strata := _tally(self._confounder_gaps(cells), weights * self.rows(cells, missing)):
            text += (
                f" Missing is a stratum of its own for {strata}: those rows are not adjusted "
                "for what they lack."
            )
        return text

    @property
    def confounders(self) -> list[str]:
        """The names of what is adjusted for. A variable stands for its miss() node too."""
        tree = self.fit.tree
        valued = {tree.nodes[j].variable for j in self.adjusted if tree.nodes[j].kind == "value"}
        nodes = [tree.nodes[j] for j in self.adjusted]
        return [node.name for node in nodes if node.kind == "value" or node.variable not in valued]

    @property
    def binned(self) -> list[str]:
        """The confounders that are measurements in bins. A saved fit may lack their slices."""
        nodes = [node for j in self.adjusted if (node := self.fit.tree.nodes[j]).kind == "value"]
        return [n.name for n in nodes if _BINNING.search(n.term) or n.name in self.fit.sliced]

    def adjustment(self) -> Iterator[str]:
        """In words, what is adjusted for."""
        tree, names, exposure = self.fit.tree, self.confounders, self.exposure
        first = exposure[0]
        earlier = _before(tree, first, _variables(tree, self.arms[0]))
        if names:
            verb = "Stratified by" if self.scale == CONDITIONAL else "Standardised over"
            yield f"{verb} {', '.join(names)}."
        elif over_waves.confounders(self.fit, exposure, earlier):
            yield "Not adjusted: adjust= names no node."
        else:
            yield "Not adjusted: no node comes before the exposure."
        before = {tree.names[j] for j in _before(tree, first, set())}
        # A wave is fixed in advance, wherever the formula puts it.
        scheduled = over_waves.scheduled(self.fit)
        if after := [name for name in names if name not in {*before, *scheduled}]:
            yield (
                f"The formula puts {', '.join(after)} after the exposure. That is sound for what "
                "was settled beforehand, as at a trial's baseline. Adjusting for what the exposure "
                "can change biases the comparison."
            )
        reach = max([*self.adjusted, *exposure])
        own = _variables(tree, self.arms[0]) | {tree.nodes[-1].variable}
        later = [tree.nodes[j] for j in self.given if j > reach]
        if late := [node.name for node in later if node.variable not in {*own, *scheduled}]:
            yield (
                f"The condition on {', '.join(late)} comes after the exposure, which can bias "
                "the comparison."
            )
        yield from over_waves.notes(self.fit, exposure, self.given, self.adjusted)

    def _gaps(self, cells: Cells, missing: str) -> Iterator[tuple[str, np.ndarray]]:
        tree = self.fit.tree
        if missing != "node":
            yield from self._confounder_gaps(cells)
        # A value against its own missing edge needs only the first of the variable's nodes.
        first = {tree.nodes[j].variable: j for j in reversed(self.exposure)}
        for j in (*sorted(first.values()), len(tree.nodes) - 1):
            missed = is_missing(tree, j, cells.codes)
            yield tree.names[j], missed
            yield f"{tree.names[j]} where it was not asked", (cells.codes[:, j] < 0) & ~missed

    def _confounder_gaps(self, cells: Cells) -> Iterator[tuple[str, np.ndarray]]:
        tree = self.fit.tree
        for j in self.adjusted:
            # A condition on miss(x) itself asks for those rows.
            if tree.miss_node(tree.nodes[j].variable) not in self.given:
                yield tree.names[j], is_missing(tree, j, cells.codes)


def scale_name(scale: str) -> str:
    """For the middle of a sentence."""
    return SCALES[scale][0].lower() + SCALES[scale][1:]


def is_missing(tree: Tree, node: int, codes: np.ndarray) -> np.ndarray:
    """Which rows of codes were asked for a node's value and lack it."""
    missing = codes[:, node] == UNKNOWN
    indicator = tree.miss_node(tree.nodes[node].variable)
    if indicator is not None and tree.nodes[node].kind == "value":
        missing |= codes[:, indicator] > OBSERVED
    return missing


def question(
    fit: Fit,
    exposed: Selector,
    unexposed: Selector,
    given: Selector | None,
    scale: str,
    adjust: str | Sequence[str] | None = None,
) -> Estimand:
    """Check a contrast's selectors, and find its adjustment set."""
    fit = over_waves.by_wave(fit)
    tree = fit.tree
    check_answerable(fit, scale, "contrast()")
    outcome = len(tree.nodes) - 1
    arms = tree.select(exposed), tree.select(unexposed)
    condition = tree.select({} if given is None else given)
    own = {outcome}
    if tree.nodes[outcome].kind == "value":
        own = {j for j, node in enumerate(tree.nodes) if node.variable == tree.names[outcome]}
    if outcome in condition or own & {*arms[0], *arms[1]}:
        raise CEGError(
            f"{tree.names[outcome]} is the outcome, so a contrast can't select on it. Name "
            "earlier nodes, or use probability() to ask backwards in time."
        )
    variables = _variables(tree, arms[0])
    if not variables or variables != _variables(tree, arms[1]):
        raise CEGError(
            "exposed and unexposed must name the same variables, such as {'quit': 'yes'} and "
            f"{{'quit': 'no'}}, but got {exposed!r} and {unexposed!r}. Put the rest in given=."
        )
    _check_apart(fit, arms)
    # What the two selectors agree on is a condition, not a part of the exposure.
    for j in [j for j in arms[0] if arms[0][j] == arms[1].get(j)]:
        both = arms[0].pop(j)
        del arms[1][j]
        condition[j] = [code for code in both if code in condition.get(j, both)]
    exposure = [*arms[0], *arms[1]]
    if adjust is None:
        adjusted = over_waves.confounders(fit, exposure, _adjusted(tree, exposure, own))
    else:
        adjusted = _named(tree, adjust, exposure)
    return Estimand(fit, arms, over_waves.measured(fit, exposure, condition), adjusted, scale)


def of_levels(fit: Fit, node: str, levels: Sequence[Label], scale: str) -> Estimand:
    """With an arm for each of two or more levels of a node."""
    asked = question(fit, {node: [levels[0]]}, {node: [levels[1]]}, None, scale)
    return replace(asked, arms=tuple(asked.fit.tree.select({node: [each]}) for each in levels))


def check_answerable(fit: Fit, scale: str, caller: str) -> None:
    """Whether the fit's outcome has effects on this scale."""
    fit.tree.require_outcome(caller)
    _check_event(fit)
    check_choice("scale", scale, tuple(SCALES))
    if scale == CONDITIONAL and fit.is_timed:
        raise CEGError(
            "The conditional odds ratio counts each row as a case or not, which a censored "
            'row is neither. Use scale="difference", scale="ratio" or scale="odds_ratio".'
        )


def _check_event(fit: Fit) -> None:
    """The wrong event would turn an effect round."""
    if fit.event_guessed:
        node = fit.tree.nodes[-1]
        raise CEGError(
            f"{node.name} has the levels {listing(node.labels, 20)}, and their words don't say "
            "which is the event. Name it with event= in ceg(), and fit again."
        )


def _check_apart(fit: Fit, arms: tuple[Chosen, Chosen]) -> None:
    shared = arms[0].keys() & arms[1].keys()
    if any(set(arms[0][j]).isdisjoint(arms[1][j]) for j in shared):
        return
    codes = fit.recorded.codes
    if (
        arms[0].keys() == arms[1].keys()
        or (matches(arms[0], codes) & matches(arms[1], codes)).any()
    ):
        exposed, unexposed = (describe.selection(fit.tree, arm) for arm in arms)
        raise CEGError(
            f"A row can be both exposed ({exposed}) and unexposed ({unexposed}). Give the two "
            "selectors levels that don't overlap."
        )


def _adjusted(tree: Tree, exposure: list[int], outcome: set[int]) -> tuple[int, ...]:
    """The nodes before the exposure and in its `+` group, but for its own and the outcome's."""
    variables = {tree.nodes[j].variable for j in exposure}
    others = [
        j
        for j, node in enumerate(tree.nodes)
        if node.term and node.variable not in variables and j not in outcome
    ]
    adjusted = _before(tree, min(exposure), variables)
    last = tree.nodes[max(exposure)].group
    between = [
        tree.names[j]
        for j in others
        if j not in adjusted and (j < max(exposure) or tree.nodes[j].group == last)
    ]
    if between:
        raise CEGError(
            f"{', '.join(between)} comes between the exposure's nodes, so it may be an effect of "
            "one and a confounder of another. Contrast one node at a time, or put the exposure's "
            "nodes side by side in the formula."
        )
    return tuple(adjusted)


def _before(tree: Tree, first: int, without: set[str]) -> list[int]:
    """The nodes before one and in its `+` group, but for the outcome's and some variables'."""
    outcome = tree.nodes[-1]
    without = without | {outcome.variable} if outcome.kind == "value" else without
    return [
        j
        for j, node in enumerate(tree.nodes[:-1])
        if node.term
        and node.variable not in without
        and (j < first or node.group == tree.nodes[first].group)
    ]


def _named(tree: Tree, adjust: str | Sequence[str], exposure: list[int]) -> tuple[int, ...]:
    """The nodes that `adjust=` lists. A variable brings its miss() node along."""
    names = [adjust] if isinstance(adjust, str) else adjust
    if isinstance(names, Mapping) or not np.iterable(names):
        raise CEGError(f"adjust= takes a list of nodes, such as ['age', 'sex'], not {adjust!r}.")
    barred = {tree.nodes[j].variable: "the exposure" for j in exposure}
    barred[tree.nodes[-1].variable] = "the outcome"
    nodes: set[int] = set()
    for j in map(tree.index, names):
        node = tree.nodes[j]
        if node.variable in barred:
            raise CEGError(f"adjust= names {node.name}, which is {barred[node.variable]}.")
        alike = (i for i, other in enumerate(tree.nodes) if other.variable == node.variable)
        nodes.update(alike if node.kind == "value" else [j])
    return tuple(sorted(nodes))


def _variables(tree: Tree, chosen: Chosen) -> set[str]:
    return {tree.nodes[j].variable for j in chosen}


def _tally(gaps: Iterator[tuple[str, np.ndarray]], weights: np.ndarray) -> str:
    totals = ((name, weights[lacking].sum()) for name, lacking in gaps)
    return ", ".join(f"{name} ({count(round(n))})" for name, n in totals if n)
