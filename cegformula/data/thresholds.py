"""cut(x) with no cut points: the formula again, with the candidates that the search used."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from cegformula.core.tree import Node
from cegformula.data.dataset import Dataset
from cegformula.formula.tokens import Token, scan, split, written


def any_open(formula: object) -> bool:
    """Whether a formula has a cut() with no points."""
    return isinstance(formula, str) and "cut" in formula and any(_open_cuts(scan(formula)))


def searched(data: Dataset) -> list[str]:
    """The nodes whose cut points are still only candidates."""
    variables = data.encoder.variables.items()
    return [name for name, v in variables if v.finds_cuts and name in data.tree.names]


def chosen(data: Dataset, used: Mapping[str, Collection[int]]) -> dict[str, list[float]]:
    """The candidates with the given numbers, or the middle one if a variable has none."""
    points = {}
    for name in searched(data):
        bins = data.encoder.variables[name].bins
        assert bins is not None
        points[name] = [bins.breaks[i] for i in sorted(used[name] or [len(bins.breaks) // 2])]
    return points


def with_points(formula: str, data: Dataset, points: Mapping[str, Sequence[float]]) -> str:
    """The formula with each variable's points written into its cut()."""
    terms = {node.term: node.variable for node in data.tree.nodes if node.variable in points}
    for call, subject in reversed(list(_open_cuts(scan(formula)))):
        if name := next((name for term, name in terms.items() if written(call) in term), None):
            listed = ", ".join(repr(point).removesuffix(".0") for point in points[name])
            formula = f"{formula[: subject[-1].end]}, [{listed}]{formula[subject[-1].end :]}"
    return formula


def _open_cuts(tokens: Sequence[Token]) -> Iterator[tuple[Sequence[Token], Sequence[Token]]]:
    """The tokens of each cut() that lists no points, and those of its first argument."""
    for i, (name, bracket) in enumerate(pairwise(tokens)):
        if (name.text, bracket.text) == ("cut", "("):
            end = next(k for k in range(i + 2, len(tokens)) if tokens[k].depth == name.depth)
            if end == i + 2:
                continue
            subject, *rest = split(tokens[i + 2 : end - (tokens[end - 1].text == ",")], ",")
            if all(argument[0].text == "right" for argument in rest):
                yield tokens[i : end + 1], subject


def marked(data: Dataset, trial: Dataset, used: Mapping[str, Collection[int]]) -> Dataset:
    """The data counted on the chosen points, with a record of the `trial` that chose them."""
    choices = {name: len(trial.encoder.nodes[name].labels) - 1 for name in used if used[name]}

    def mark(node: Node) -> Node:
        return replace(node, cuts_tried=choices.get(node.name, 0))

    tree = replace(data.tree, nodes=tuple(map(mark, data.tree.nodes)))
    encoder = replace(data.encoder, nodes={node.name: node for node in tree.nodes})
    notes = [
        f"The search chose the cut points of {name} among {choices[name]} candidates, which "
        "flatters any contrast across them."
        if name in choices
        else f"No cut point of {name} stood out from the others, so it is cut near its middle."
        for name in used
    ]
    return replace(data, tree=tree, encoder=encoder, notes=[*data.notes, *notes])
