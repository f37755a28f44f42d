"""The missing rows' place among the recorded levels, and the contexts that put them there."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cegformula.core import describe
from cegformula.core.arrays import tabulate
from cegformula.core.staging import Fit
from cegformula.diagnostics.mar import MARTest
from cegformula.diagnostics.pattern import ContextCounts, classify
from cegformula.diagnostics.sample import Sample

_MOST_CONTEXTS = 5


@dataclass(frozen=True)
class Context:
    """One stratum's missing rows, and the risk of its recorded rows."""

    description: str
    n: float
    risk: float
    expected: float
    z: float


@dataclass(frozen=True, eq=False)
class Place:
    """`levels` has those of `risks` in words, and is empty where only the indicator is modelled."""

    pattern: str
    with_level: int | None
    levels: tuple[str, ...]
    risks: ContextCounts
    contexts: tuple[Context, ...]


def place(
    fit: Fit,
    variable: str,
    sample: Sample,
    context: np.ndarray,
    event: int,
    test: MARTest,
) -> Place | None:
    """`context` groups the sample's similar rows: by stratum, or by fitted risk."""
    value = fit.tree.value_node(variable)
    levels = 1 if value is None else len(fit.tree.nodes[value].labels)
    level = 0 if value is None else fit.recorded.codes[sample.records.cell, value].astype(int)
    # Column 0 holds the missing rows, and the levels follow.
    column = np.where(sample.missing, 0, level + 1)
    shape = (context.max() + 1, levels + 1)
    # Under a design these are effective counts, so that chance is judged as the test judged it.
    weights = sample.weights / test.design_effect
    n = tabulate(weights, context, column, shape=shape)
    events = np.clip(
        tabulate(weights * sample.shares[:, event], context, column, shape=shape), 0, n
    )
    counts = np.stack([n - events, events], axis=2)
    matched = np.flatnonzero(counts[:, 0].any(axis=1) & counts[:, 1:].any(axis=(1, 2)))
    if not len(matched):
        return None
    seen = np.flatnonzero(counts[matched, 1:].any(axis=(0, 2)))
    risks = ContextCounts(counts[matched][:, seen + 1], counts[matched, 0])
    has_contexts = not test.by_model and len(matched) > 1
    return Place(
        *classify(risks, has_contexts),
        ()
        if value is None
        else tuple(describe.step(fit.tree, value, code) for code in seen.tolist()),
        risks,
        _contexts(fit, sample, risks, matched) if has_contexts else (),
    )


def _contexts(
    fit: Fit, sample: Sample, risks: ContextCounts, strata: np.ndarray
) -> tuple[Context, ...]:
    """The strata that depart most from MAR. One stray row can't make a stratum stand out."""
    difference = risks.overall
    weight = difference.excess**2 / (difference.variance + 1)
    top = np.argsort(-weight, kind="stable")[:_MOST_CONTEXTS]
    words = describe.paths(fit.tree, sample.nodes, sample.codes[sample.strata[0][strata[top]]])
    people = sample.tables[strata[top], 1].sum(axis=1)
    missing, recorded = risks.missing[top], risks.recorded[top].sum(axis=1)
    return tuple(
        Context(text, n, m[1] / m.sum(), r[1] / r.sum(), z)
        for text, n, m, r, z in zip(
            words, people, missing, recorded, difference.z[top], strict=True
        )
    )
