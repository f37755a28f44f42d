"""Match a formula's miss() terms with their variables, before any row is read."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

from cegformula.core.tree import Label
from cegformula.formula import Formula
from cegformula.formula.expression import Expression
from cegformula.formula.terms import Term, Variable


@dataclass(frozen=True)
class Plan:
    """The terms in the tree's order, and each variable's value term and miss() term by name.

    For a variable with a lag, `skipped` has a node and its edges that are too early for it, and
    `repeats` the variable whose earlier value it is, and by how many waves. The rows hold only
    the levels of the `decoded` variables, as simulated rows do, and not the numbers behind them.
    """

    terms: tuple[Term, ...]
    has_outcome: bool
    values: dict[str, Term]
    misses: dict[str, Term]
    variables: dict[str, Variable]
    skipped: dict[str, tuple[str, tuple[Label, ...]]] = field(default_factory=dict)
    repeats: dict[str, tuple[str, int]] = field(default_factory=dict)
    decoded: tuple[str, ...] = ()

    def condition(self, name: str) -> Term | None:
        """The term whose when() says where a variable applies."""
        terms = (self.values.get(name), self.misses.get(name))
        return next((term for term in terms if term and term.condition), None)

    @property
    def timed(self) -> Variable | None:
        """The outcome, if it is a Surv()."""
        last = self.variables[self.terms[-1].variable.name]
        return last if last.follow_up else None

    @property
    def sliced(self) -> list[Variable]:
        """The measurements behind bins and thresholds, whose finer values are kept too."""
        names = [name for name in self.values if name not in self.decoded]
        # An outcome's slices slow its imputation, and adjust for nothing unless it has a lag.
        if self.has_outcome and not (self.repeats or self.terms[-1].variable.bins):
            names = [name for name in names if name != self.terms[-1].name]
        return [found for name in names if (found := self.variables[name].measurement)]

    def with_variable(self, variable: Variable) -> Plan:
        return replace(self, variables=self.variables | {variable.name: variable})

    def is_searched(self, group: int) -> bool:
        return sum(term.group == group for term in self.terms) > 1


def make_plan(formula: Formula) -> Plan:
    terms = list(formula.terms)
    repeated = {name for name, times in Counter(t.name for t in terms).items() if times > 1}
    for term in reversed(terms):
        if term.name in repeated:
            raise term.error(
                f"{term.name} is in the formula twice, and a tree meets each variable once. "
                "Remove one. For several thresholds on one column, write cut(x, [a, b])."
            )
    values = {term.variable.name: term for term in terms if not term.is_miss}
    misses = {term.variable.name: term for term in terms if term.is_miss}
    variables = {term.variable.name: term.variable for term in terms}
    for name, miss in misses.items():
        if name in values:
            variables[name] = _joined(miss, values[name])
            if terms.index(miss) > terms.index(values[name]):
                terms.remove(miss)
                terms.insert(terms.index(values[name]), miss)
        if miss.variable.reason in values:
            raise values[miss.variable.reason].error(
                f"{miss.text} holds {miss.variable.reason} already. Remove this term, or add "
                "nodes=2 to that one to give the reasons a node of their own."
            )
    if formula.has_outcome and terms[-1].two_nodes:
        raise terms[-1].error("The outcome is one node. Remove nodes=2.")
    return Plan(tuple(terms), formula.has_outcome, values, misses, variables)


def _joined(miss: Term, value: Term) -> Variable:
    """The variable as its two terms describe it together."""
    if miss.group > value.group:
        raise miss.error(
            f"{miss.name} must stand before {value.name}, because its missing edge skips "
            f"{value.name}. Move it there. If it is the outcome, remove {value.name}."
        )
    if value.variable.missing_level is not None:
        raise value.error(
            f"missing= makes missing a level of {value.name}, so {miss.name} has nothing to tell. "
            "Remove one of the two."
        )
    if miss.condition and value.condition and miss.condition != value.condition:
        raise miss.error(f"{value.name} has two conditions. Write its when() once.")
    if miss.variable.source not in (value.variable.source, Expression.of_column(value.name)):
        raise miss.error(f"{miss.text} doesn't match {value.text}. Write miss({value.subject}).")
    return replace(value.variable, codes=miss.variable.codes, reason=miss.variable.reason)
