"""What lag() adds to a formula's plan: the waves that go round it, and what it repeats."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from cegformula.core.panel import Waves
from cegformula.core.tree import Label
from cegformula.data.plan import Plan
from cegformula.errors import DataError
from cegformula.formula.expression import Expression
from cegformula.formula.lags import lag_of, unlagged
from cegformula.formula.terms import Term, Variable

LATER = "no"


def reach(variable: Variable) -> int:
    """How many waves back a variable reads."""
    return max(lag_of(column)[1] for column in variable.columns)


def refuse_lags(plan: Plan, columns: Sequence[str]) -> Plan:
    """Without waves, lag(x) can only be a column that has that name."""
    for term in plan.terms:
        if any(lag_of(name)[1] and name not in columns for name in term.variable.columns):
            raise term.error(
                "lag() needs to know which rows are one person's, and their order. Name those "
                'columns in ceg(), as in id="patient", wave="visit".'
            )
    return plan


def with_lags(plan: Plan, waves: Waves) -> Plan:
    """The plan with each lag read as its variable is, and skipped at the waves that lack it."""
    back = {name: k for name, variable in plan.variables.items() if (k := reach(variable))}
    if not back:
        return plan
    lagged = [term for term in plan.terms if term.variable.name in back]
    for term in lagged:
        if back[term.variable.name] >= len(waves.labels):
            raise term.error(
                f"{waves.wave} has only {len(waves.labels)} waves, so no row has {term.subject}."
            )
    variables = {
        name: _read_alike(v, plan.variables.values()) for name, v in plan.variables.items()
    }
    plan, node, labels = replace(plan, variables=variables), waves.node, waves.labels
    if node is None or plan.values[node].group >= lagged[0].group:
        node, labels = early_node(waves, max(back.values()))
        plan = _with_early_node(plan, node, lagged[0].group)
    skipped = {name: (node, tuple(labels[:k])) for name, k in back.items()}
    return replace(plan, skipped=skipped, repeats=repeats(plan))


def early_node(waves: Waves, back: int) -> tuple[str, tuple[Label, ...]]:
    """The name and edges of a node that parts the first waves, which lack a lag, from the rest."""
    if back == 1:
        return f"first {waves.wave}", ("yes", LATER)
    return f"early {waves.wave}", (*map(str, waves.labels[:back]), LATER)


def repeats(plan: Plan) -> dict[str, tuple[str, int]]:
    """For each lag, the variable that holds the same value soonest, and how many waves sooner.

    One in the same bins is preferred.
    """
    read = {name: unlagged(plan.variables[name].source) for name in plan.values}
    found = {}
    for name, (text, back) in read.items():
        sooner = [n for n in read if read[n][0] == text and read[n][1] < back]
        alike = [n for n in sooner if plan.variables[n].bins == plan.variables[name].bins]
        if sooner:
            first = min(alike or sooner, key=lambda n: read[n][1])
            found[name] = first, back - read[first][1]
    return found


def _read_alike(variable: Variable, others: Iterable[Variable]) -> Variable:
    """A lag has the missing-value codes of its column, and a plain one its spellings too."""
    column, back = lag_of(variable.source.columns[0])
    own = next((v for v in others if v.name == column), None)
    if not back or own is None or len(variable.source.columns) > 1:
        return variable
    variable = replace(variable, codes=variable.codes or own.codes)
    if variable.declared or not all(v.source.column and not v.bins for v in (variable, own)):
        return variable
    return replace(variable, levels=own.levels, ignore_case=own.ignore_case, declared=own.declared)


def _with_early_node(plan: Plan, name: str, group: int) -> Plan:
    """No term writes the node, so that the fit's formula can be fitted again."""
    if name in plan.variables:
        raise DataError(f"lag() needs a node called {name!r}. Rename that column.")
    variable = Variable(name, Expression.of_column(name), declared=True)
    term = Term("", name, -1, variable)
    at = next(i for i, other in enumerate(plan.terms) if other.group == group)
    return replace(
        plan,
        terms=(*plan.terms[:at], term, *plan.terms[at:]),
        values=plan.values | {name: term},
        variables=plan.variables | {name: variable},
    )
