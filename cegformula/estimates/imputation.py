"""Multiple imputation of a user's frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cegformula.core.arrays import distinct
from cegformula.core.censoring import NO_EVENT
from cegformula.core.phrasing import n_rows
from cegformula.core.staging import Fit
from cegformula.core.streams import stream
from cegformula.core.survey import Survey
from cegformula.core.tree import UNKNOWN, Tree
from cegformula.data import Encoder
from cegformula.data.filling import Gaps
from cegformula.data.sampling import as_floats
from cegformula.data.sources import as_pandas
from cegformula.errors import CEGError, check_whole, warn
from cegformula.incomplete.completions import unmasked_codes
from cegformula.incomplete.imputations import Imputations, true_values
from cegformula.incomplete.sampler import Filled
from cegformula.incomplete.shifts import Shift, read_shifts

# Rows whose weights are within 5% are filled in together. Finer grades would only cost time.
_GRADES_A_LOG = 20


def impute(
    fit: Fit, encoder: Encoder, data: Any, m: int, seed: int, odds_ratios: Any = None
) -> list[pd.DataFrame]:
    """`m` copies of a frame, each filled in from its own draw of the models' parameters."""
    check_whole("m", m, 1)
    tree, frame = fit.tree, as_pandas(data)
    shifts = read_shifts(tree, odds_ratios)
    codes = unmasked_codes(tree, encoder.encode(frame, tree.names)[0])
    steps = _steps(fit, encoder, frame, codes)
    if steps is not None:
        _refuse_outcome(tree, shifts)
        codes[codes[:, -1] == UNKNOWN, -1] = NO_EVENT
    if UNKNOWN not in codes:
        return [frame.copy() for _ in range(m)]
    cluster = _clusters(fit, frame)
    # A complete row tells of the others in its cluster.
    rows = np.flatnonzero((codes == UNKNOWN).any(axis=1) | (cluster is not None))
    slices, centres = _slices(fit, encoder, frame, codes)
    binned = {name: i for i, name in enumerate(centres)}
    gaps = {
        j: Gaps(
            frame,
            node,
            encoder.variables[node.name],
            codes[:, j],
            slices[:, binned.get(node.name, -1)],
            centres.get(node.name, np.empty(0)),
            codes[:, -1],
            cluster,
        )
        for j, node in enumerate(tree.nodes)
        if node.kind == "value" and UNKNOWN in codes[:, j]
    }
    grades = _weight_grades(fit, frame)
    alike = [codes, slices, *(own[:, None] for own in (steps, grades, cluster) if own is not None)]
    example, kind = distinct(np.hstack(alike)[rows])
    rows, example = rows[np.argsort(kind, kind="stable")], rows[example]
    frames, rng = [], stream(seed, "impute")
    for filled in _seeded(true_values(fit), seed, m).fill(
        codes[example],
        shifts,
        slices=slices[example, :-1],
        people=np.bincount(kind),
        m=m,
        steps=None if steps is None else steps[example],
        log_weights=None if grades is None else grades[example] / _GRADES_A_LOG,
        cluster=None if cluster is None else cluster[example],
    ):
        person, copy = _dealt_out(filled, rng), frame.copy()
        drawn, drawn_slices, chance = codes.copy(order="F"), slices.copy(), np.zeros(len(frame))
        drawn[rows], drawn_slices[rows, :-1] = filled.codes[person], filled.slices[person]
        for j, gap in gaps.items():
            chance[rows] = rng.random(len(rows))
            own_slices = drawn_slices[:, binned.get(tree.names[j], -1)]
            gap.write(copy, drawn[:, j], own_slices, drawn[:, -1], chance, rng)
        frames.append(copy)
    return frames


def _seeded(shared: Imputations, seed: int, m: int) -> Imputations:
    """Imputations for a seed and a number: the fit's own, which may be drawn already, if alike."""
    own = replace(shared, seed=seed, wanted=m)
    return shared if (own.seed, own.m) == (shared.seed, shared.m) else own


def _refuse_outcome(tree: Tree, shifts: Sequence[Shift]) -> None:
    if any(shift.node == tree.outcome for shift in shifts):
        raise CEGError(
            f"impute() leaves a missing {tree.names[-1]} blank, so it can't shift it. Give "
            "odds_ratios= to contrast(), or use sensitivity() or tipping_point()."
        )


def _steps(fit: Fit, encoder: Encoder, frame: pd.DataFrame, codes: np.ndarray) -> np.ndarray | None:
    """When each row leaves, if there is follow-up. One with no outcome is censored at the start."""
    outcome, name = fit.follow_up, fit.tree.names[-1]
    if outcome is None:
        return None
    if lacking := np.count_nonzero(codes[:, -1] == UNKNOWN):
        warn(
            f"The time or the status of {name} is missing in {n_rows(int(lacking))}, and stays "
            "so, since the fit knows no time past its horizon. contrast() and sensitivity() do "
            "impute it."
        )
    return outcome.step_at(np.where(codes[:, -1] >= 0, encoder.times(frame, name), 0))


def _weight_grades(fit: Fit, frame: pd.DataFrame) -> np.ndarray | None:
    """Each row's log weight, in grades. A row with none, as outside a domain, is a typical one."""
    design = fit.design
    if not isinstance(design, Survey) or (name := design.names.weights) is None:
        return None
    weight = as_floats(_design_column(frame, name))
    # A saved fit need not have the unit, and then the frame stands for the rows that were fitted.
    used = np.isfinite(weight) & (weight > 0)
    unit = design.unit or (weight[used].mean() if used.any() else 1)
    return np.rint(np.log(np.where(used, weight / unit, 1)) * _GRADES_A_LOG).astype(np.int16)


def _design_column(frame: pd.DataFrame, name: str) -> pd.Series:
    if list(frame.columns).count(name) != 1:
        raise CEGError(
            "A row's weight and its cluster tell of its missing values, so impute() needs the "
            f"column {name} in the frame."
        )
    return frame[name]


def _clusters(fit: Fit, frame: pd.DataFrame) -> np.ndarray | None:
    """Each row's cluster, numbered by its stratum and label. A row with no label is alone."""
    design = fit.design
    if not isinstance(design, Survey) or (name := design.names.cluster) is None:
        return None
    alone = _design_column(frame, name).isna().to_numpy()
    names = [name, *([design.names.strata] if design.names.strata in frame else [])]
    labels = [pd.factorize(frame[own].astype(str), sort=True)[0] for own in names]
    return distinct(np.array([*labels, alone * alone.cumsum()]).T)[1]


def _dealt_out(filled: Filled, rng: np.random.Generator) -> np.ndarray:
    """The filled row of each person, by source, and at random among those who are alike."""
    person = np.repeat(np.arange(len(filled.people)), filled.people.round().astype(np.intp))
    return person[np.argsort(filled.source[person] + rng.random(len(person)))]


def _slices(
    fit: Fit, encoder: Encoder, frame: pd.DataFrame, codes: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each row's slice of each binned variable, then a column of -1, and the slices' centres.

    A value's slice is the one in its own bin whose centre is nearest.
    """
    finer = fit.finer
    if finer is None:
        return np.full((len(frame), 1), -1), {}
    slices = np.full((len(frame), len(finer.variables) + 1), -1, dtype=np.int16)
    for i, (name, centres) in enumerate(zip(finer.variables, finer.centres, strict=True)):
        node, numbers = fit.tree.index(name), encoder.numbers(frame, name)
        fitted_bin = fit.recorded.codes[finer.records.cell, node]
        for level in np.unique(fitted_bin[(fitted_bin >= 0) & (finer.slices[:, i] >= 0)]):
            own = np.unique(finer.slices[(fitted_bin == level) & (finer.slices[:, i] >= 0), i])
            ends = (centres[own][1:] + centres[own][:-1]) / 2
            rows = (codes[:, node] == level) & ~np.isnan(numbers)
            slices[rows, i] = own[np.searchsorted(ends, numbers[rows])]
    return slices, dict(zip(finer.variables, finer.centres, strict=True))
