"""From a formula and rows to a tree and its count table."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from patsy import EvalEnvironment

from cegformula.core.counts import Cells, Finer
from cegformula.core.tree import Tree
from cegformula.data import suspects
from cegformula.data.counting import Counted, count, without_dropped
from cegformula.data.encoder import Encoder
from cegformula.data.finer import finer_from_engine, finer_from_rows, finer_from_table, measure
from cegformula.data.frames import Table
from cegformula.data.grouping import Rows
from cegformula.data.lags import refuse_lags
from cegformula.data.learning import learn
from cegformula.data.measurements import Measurements
from cegformula.data.notes import Notes
from cegformula.data.plan import Plan, make_plan
from cegformula.data.recording import Persons
from cegformula.data.rowwise import mark_other_rows
from cegformula.data.sampling import Weighting
from cegformula.data.slices import Slices, make_slices
from cegformula.data.sources import Source, open_source
from cegformula.data.times import learn_times
from cegformula.data.waves import PersonWaves, open_waves
from cegformula.errors import CEGError, check_choice
from cegformula.formula import Scope, parse


@dataclass(frozen=True, eq=False)
class Dataset:
    """All that a model keeps of its data. It has no `rows` or `measurements` from an engine."""

    tree: Tree
    cells: Cells
    finer: Finer | None
    encoder: Encoder
    rows: Rows | None
    notes: list[str]
    rows_dropped: float
    measurements: Measurements | None = None


def prepare(
    formula: str,
    data: Any,
    subset: Any = None,
    freq_weights: Any = None,
    missing: str = "node",
    env: EvalEnvironment | None = None,
    event: Any = None,
    *,
    weights: Any = None,
    strata: Any = None,
    cluster: Any = None,
    horizon: Any = None,
    id: Any = None,
    wave: Any = None,
    until: Any = None,
) -> Dataset:
    """Build the tree and count the rows. `event` gets an edge if the outcome is constant."""
    check_choice("missing", missing, ("node", "drop", "raise", "mar"))
    notes = Notes()
    weighting = Weighting(freq_weights, weights, strata, cluster)
    panel = {"id": id, "wave": wave, "until": until}
    stated, source, long = _open(formula, data, env, subset, weighting, panel, notes)
    plan = _learned(stated, source, horizon, notes)
    count_table = partial(count, plan, missing=missing, event=event)
    counted, slices = _count_once(plan, source, count_table)
    persons = None if long is None else long.persons
    cells, finer, measured = _split(counted, slices, source, persons, count_table)
    notes.extend(counted.notes)
    suspects.check_inputs(stated, counted.plan, counted.table.reader, source.extremes, notes)
    encoder = _encoder(counted, persons, notes)
    rows = None
    if counted.table.index is not None:
        rows = without_dropped(counted.rows if long is None else long.own_rows(counted.rows))
    return Dataset(
        counted.tree, cells, finer, encoder, rows, notes.publish(), counted.dropped, measured
    )


def _open(
    formula: str,
    data: Any,
    env: EvalEnvironment | None,
    subset: Any,
    weighting: Weighting,
    panel: Mapping[str, Any],
    notes: Notes,
) -> tuple[Plan, Source, PersonWaves | None]:
    def plan_for(columns: list[str]) -> Plan:
        scope = Scope(columns, {} if env is None else env.namespace)
        not_predictors = [*weighting.columns.values(), panel["id"], panel["until"]]
        plan = make_plan(parse(formula, scope, not_predictors))
        return refuse_lags(plan, columns) if panel["wave"] is None else plan

    if all(given is None for given in panel.values()):
        return *open_source(data, plan_for, subset, weighting, notes), None
    plan, long = open_waves(data, plan_for, panel, subset, weighting, notes)
    return plan, long.table, long


def _learned(plan: Plan, source: Source, horizon: Any, notes: Notes) -> Plan:
    """With its cut points, summaries and horizon fixed."""
    plan = replace(plan, variables={k: learn(v, source, notes) for k, v in plan.variables.items()})
    decoded = (name for name, v in plan.variables.items() if source.reader.holds_levels(v))
    plan = replace(plan, decoded=tuple(decoded))
    if timed := plan.timed:
        return plan.with_variable(learn_times(timed, horizon, source.reader, source))
    if horizon is not None:
        raise CEGError("horizon= needs a time of follow-up: write Surv(time, status) ~ a.")
    return plan


def _count_once(
    plan: Plan, source: Source, count_table: Callable[[Table], Counted]
) -> tuple[Counted, dict[str, Slices]]:
    """With slices if they come in the same pass, or if the rows are incomplete and so need them.

    Complete rows need slices only for a contrast, and can wait for one.
    """
    gridded = source.for_slicing(plan)
    slices = make_slices(plan, gridded) if plan.misses or gridded is not source else {}
    counted = count_table(gridded.table(plan, slices))
    if plan.sliced and not slices and counted.is_incomplete:
        slices = make_slices(plan, source)
        if (table := source.table(plan, slices)) is not counted.table:
            counted = count_table(table)
    return counted, slices


def _split(
    counted: Counted,
    slices: Mapping[str, Slices],
    source: Source,
    persons: Persons | None,
    count_table: Callable[[Table], Counted],
) -> tuple[Cells, Finer | None, Measurements | None]:
    """The cells as finely as the design, the follow-up and the binned variables need them."""
    plan, table = counted.plan, counted.table
    if not plan.sliced and table.sampling is None and not plan.timed:
        return counted.cells, None, None
    recorder = counted.recorder(source, persons)
    if not plan.sliced:
        return recorder.cells(), None, None
    cells = recorder.cells()
    measured = None if table.index is None else measure(counted, persons)
    if slices:
        finer = finer_from_table(counted, slices, recorder)
    elif measured is not None:
        finer = finer_from_rows(counted, measured, recorder)
    else:
        finer = finer_from_engine(counted, source, count_table, cells)
    return cells, finer, measured


def _encoder(counted: Counted, persons: Persons | None, notes: Notes) -> Encoder:
    table = counted.table
    variables = {k: mark_other_rows(v, table, notes) for k, v in counted.plan.variables.items()}
    return Encoder(
        {node.name: node for node in counted.tree.nodes},
        variables,
        table.reader.kinds_of(variables.values()),
        None if persons is None else persons.waves,
    )
