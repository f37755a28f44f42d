"""What the design and the outcome tell the imputation models, beyond the tree's own codes."""

from __future__ import annotations

import numpy as np

from cegformula.core.censoring import Censored
from cegformula.core.records import Records


def auxiliary(records: Records, edge: np.ndarray) -> np.ndarray:
    """Numbers that every imputation model takes as predictors: a row for each record.

    `edge` is each record's at the last node. A column that is constant is dropped by the caller.
    A survey weight tells of whatever the sampling depended on (Seaman, White, Copas and Li 2012,
    Biometrics 68, 129-137). Follow-up comes in as the cumulative hazard (White and Royston 2009,
    Statistics in Medicine 28, 1982-1998).
    """
    design = records.design
    hazards = records.outcome.hazards(np.maximum(edge, 0), design.mass)
    return np.column_stack([np.log(design.mass / design.people), hazards])


def auxiliary_at(
    records: Records, edge: np.ndarray, step: np.ndarray | None, log_weight: np.ndarray | None
) -> np.ndarray:
    """The same for new rows, from their steps of time, their log weights, or both.

    Without weights they get the typical one.
    """
    outcome, design = records.outcome, records.design
    if step is None:
        return np.column_stack([np.asarray(log_weight)])
    assert isinstance(outcome, Censored)
    if log_weight is None:
        typical = np.average(np.log(design.mass / design.people), weights=design.people)
        log_weight = np.full(len(step), typical)
    hazards = outcome.cumulative_hazards(np.maximum(edge, 0), design.mass)[step]
    return np.column_stack([log_weight, hazards])
