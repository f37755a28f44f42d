"""Records as JSON values and back: their cells, their people, their design and their outcome."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from cegformula.core.censoring import Censored
from cegformula.core.design import Counts, Design
from cegformula.core.outcome import Level, Outcome
from cegformula.core.panel import Panel, Waves
from cegformula.core.records import Records
from cegformula.core.survey import DesignNames, Survey
from cegformula.storage.checks import amounts, indices, require


def to_json(records: Records) -> dict[str, Any]:
    design, outcome = records.design, records.outcome
    saved: dict[str, Any] = {"cell": records.cell.tolist(), "weights": design.people.tolist()}
    if isinstance(design, Panel):
        saved["panel"] = {
            "people": design.persons.people.tolist(),
            "person": design.person.tolist(),
            "wave": design.wave.tolist(),
            "waves": asdict(design.waves),
        }
        design = design.persons
    if isinstance(design, Survey):
        saved["survey"] = {
            "mass": design.mass.tolist(),
            "squares": design.squares.tolist(),
            "stratum": design.stratum.tolist(),
            "cluster": None if design.cluster is None else design.cluster.tolist(),
            "drawn": design.drawn.tolist(),
            "names": asdict(design.names),
            "unit": design.unit,
        }
    if isinstance(outcome, Censored):
        saved["censored"] = {
            "step": outcome.step.tolist(),
            "times": outcome.times.tolist(),
            "name": outcome.name,
        }
    return saved


def from_json(saved: Any, mass: np.ndarray) -> Records:
    """`mass` is that of each cell, which its records must add up to."""
    cell = indices(saved["cell"], len(saved["cell"]), len(mass))
    if saved.get("panel") is None:
        design = _design(saved.get("survey"), amounts(saved["weights"], cell.shape))
    else:
        design = _panel(saved["panel"], saved["survey"], len(cell))
    require(np.allclose(np.bincount(cell, design.mass, len(mass)), mass), "records")
    return Records(cell, design, _outcome(saved.get("censored"), len(cell)))


def _design(saved: Any, people: np.ndarray) -> Design:
    if saved is None:
        return Counts(people)
    drawn = amounts(saved["drawn"], (len(saved["drawn"]),))
    names = DesignNames(**saved["names"])
    require(all(isinstance(name, str | None) for name in asdict(names).values()), "the design")
    require((names.cluster is None) == (saved["cluster"] is None), "the design")
    return Survey(
        people,
        amounts(saved["mass"], people.shape),
        amounts(saved["squares"], people.shape),
        indices(saved["stratum"], len(people), len(drawn)),
        None if names.cluster is None else indices(saved["cluster"], len(people), 2**31),
        drawn,
        names,
        None if saved.get("unit") is None else float(amounts([saved["unit"]], (1,))[0]),
    )


def _panel(saved: Any, survey: Any, records: int) -> Panel:
    require(survey is not None, "the waves")
    persons = _design(survey, amounts(saved["people"], (len(saved["people"]),)))
    assert isinstance(persons, Survey)
    given: dict[str, Any] = {
        key: tuple(v) if isinstance(v, list) else v for key, v in saved["waves"].items()
    }
    lags = {name: (str(first), int(back)) for name, (first, back) in saved["waves"]["lags"].items()}
    waves = replace(Waves(**given), lags=lags)
    person = indices(saved["person"], records, len(persons.people))
    panel = Panel(persons, person, indices(saved["wave"], records, len(waves.labels)), waves)
    require((panel.grid() >= 0).sum() == records, "the waves")
    return panel


def _outcome(saved: Any, records: int) -> Outcome:
    if saved is None:
        return Level()
    times = amounts(saved["times"], (len(saved["times"]),))
    require((np.diff(times) > 0).all(), "times")
    return Censored(indices(saved["step"], records, len(times)), times, str(saved["name"]))
