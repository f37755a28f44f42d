"""A sampling design in an engine: it adds up the weights in each cluster, where the rows lie."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from cegformula.core.survey import DesignNames
from cegformula.data.engines.screening import weight_column
from cegformula.data.engines.transfer import collect
from cegformula.data.frames import Table
from cegformula.data.notes import Notes
from cegformula.data.sampling import (
    LIGHTEST_CLASS,
    WEIGHT_CLASS_RATIO,
    RowWeights,
    check_some_weight,
    read_sampling,
    read_weights,
)
from cegformula.errors import DataError
from cegformula.formula.scope import no_column

_WEIGHTLESS = -1


@dataclass(frozen=True, eq=False)
class EngineDesign:
    """`labels` has the strata's and clusters' columns. `weight` is over the `heaviest`, or None."""

    names: DesignNames
    labels: Mapping[str, Any]
    weight: Any
    heaviest: float

    @classmethod
    def of(cls, names: DesignNames, rows: Any, plain: Mapping[str, str]) -> EngineDesign:
        given = {argument: name for argument, name in vars(names).items() if name is not None}
        for name in given.values():
            if name not in plain:
                raise DataError(no_column(name, list(plain)))
        labels = {a: nw.col(plain[name]) for a, name in given.items() if a != "weights"}
        weight = (None, 1.0) if names.weights is None else _weight(names.weights, rows, plain)
        return cls(names, labels, *weight)

    @property
    def keys(self) -> dict[str, Any]:
        """What the rows of one group must share."""
        if self.weight is None:
            return dict(self.labels)
        # Some engines work out both branches, and refuse the logarithm of 0.
        bounded = self.weight.clip(lower_bound=WEIGHT_CLASS_RATIO**-LIGHTEST_CLASS)
        grade = (bounded.log() / -math.log(WEIGHT_CLASS_RATIO)).round(0).cast(nw.Int32)
        weightless = nw.lit(_WEIGHTLESS, nw.Int32)
        return {**self.labels, "grade": nw.when(self.weight > 0).then(grade).otherwise(weightless)}

    def mass(self, people: Any) -> Any:
        return people if self.weight is None else people * self.weight

    def summed(self, people: Any) -> dict[str, Any]:
        """What to add up in each group."""
        if self.weight is None:
            return {}
        return {"mass": self.mass(people), "squares": self.mass(people) * self.weight}

    def attach(self, table: Table, groups: pd.DataFrame, notes: Notes) -> Table:
        """The table of some groups, with their design."""
        assert table.weights is not None
        people, weights = table.weights, None
        if self.weight is not None:
            mass, squares = (groups[name].to_numpy(float) for name in ("mass", "squares"))
            weights = RowWeights(mass, squares, groups["grade"].to_numpy(np.int8), self.heaviest)
            table = replace(table, weights=people * (mass > 0))
        labels = {argument: groups[argument] for argument in self.labels}
        sampling = read_sampling(self.names, labels, people, slice(None), weights, notes)
        return replace(table, sampling=sampling)


def _weight(name: str, rows: Any, plain: Mapping[str, str]) -> tuple[Any, float]:
    """The checked weights over the heaviest, and that."""
    value, sound = weight_column("weights", name, plain, rows.collect_schema())
    checked = nw.when(sound).then(value).otherwise(nw.lit(math.inf))
    heaviest = collect(rows.select(w=checked).select(nw.col("w").max()))["w"].to_numpy(float)
    if np.isinf(heaviest).any():
        bad = rows.filter(checked == math.inf).select(w=value)
        read_weights(collect(bad.head(100_000))["w"], name)
    check_some_weight(heaviest, name)
    return value / float(heaviest[0]), float(heaviest[0])
