"""Exact quantiles of a column that stays in its engine, from histograms and not from a sort."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from cegformula.data.engines.transfer import collect
from cegformula.data.quantiles import interpolate

_FIRST_BITS = 16  # the first histogram has about 2**16 buckets
# Each pass splits a bucket so many ways, until it has few enough rows to fetch.
_ZOOM = 512
_MOST_FETCHED = 1_000_000


def engine_quantiles(rows: Any, proportions: Sequence[float], between: bool) -> np.ndarray:
    """`rows` is a lazy frame of finite values `x` and their positive weights `w`."""
    ends = collect(rows.select(low=nw.col("x").min(), high=nw.col("x").max()))
    if ends.isna().any(axis=None) or ends.empty:
        return np.empty(0)
    low, high = ends.iloc[0].tolist()
    # A power of two scales exactly, and this one keeps the buckets' numbers within an integer.
    bits = min(_FIRST_BITS - math.frexp(high - low)[1], 52 - math.frexp(max(-low, high))[1])
    buckets = _histogram(rows, 2.0 ** min(bits, 500))
    at = partial(_values_at, rows, buckets)
    return interpolate(at, buckets.w.sum(), proportions, between)


def _bucket(scale: float) -> Any:
    return (nw.col("x") * scale).floor().cast(nw.Float64)


def _histogram(rows: Any, scale: float | None) -> pd.DataFrame:
    """Buckets of width 1 / scale, or with None a bucket for each value."""
    x = nw.col("x")
    groups = rows.with_columns(bucket=x if scale is None else _bucket(scale)).group_by("bucket")
    summary = groups.agg(low=x.min(), high=x.max(), w=nw.col("w").sum(), n=nw.len())
    return collect(summary).assign(scale=scale or math.inf)


def _values_at(rows: Any, buckets: pd.DataFrame, ranks: np.ndarray) -> np.ndarray:
    """Split the buckets that hold the ranks, until each of those holds one value."""
    while True:
        buckets = buckets.sort_values("low", ignore_index=True)
        which = np.searchsorted(buckets.w.to_numpy(float).cumsum()[:-1], ranks, side="right")
        hit = buckets.loc[np.unique(which)]
        mixed = hit[hit.low < hit.high]
        if mixed.empty:
            return buckets.low.to_numpy(float)[which]
        scale = float(mixed.scale.min())
        mixed = mixed[mixed.scale == scale]
        chosen = rows.filter(_bucket(scale).is_in(mixed.bucket.tolist()))
        last = mixed.n.sum() <= _MOST_FETCHED or scale > 2.0**500
        parts = _histogram(chosen, None if last else scale * _ZOOM)
        buckets = pd.concat([buckets.drop(mixed.index), parts])
