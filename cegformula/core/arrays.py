"""Rows of integer codes: numbering the distinct ones, and adding up within groups of them."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

_LARGEST_KEY = 2**62


def distinct(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row number for each distinct row of codes, in sorted order, and each row's group."""
    key, size = np.zeros(len(codes), dtype=np.int64), 1
    if not len(codes):
        return key, key
    for column, low, high in zip(
        codes.T, codes.min(axis=0).tolist(), codes.max(axis=0).tolist(), strict=True
    ):
        if size * (high - low + 1) > _LARGEST_KEY:
            key, size = _rank(key, size)
            if size == len(key):
                break
        key *= high - low + 1
        key += column
        key -= low
        size *= high - low + 1
    group, size = _rank(key, size)
    example = np.empty(size, dtype=np.intp)
    example[group] = np.arange(len(group))
    return example, group


def _rank(key: np.ndarray, size: int) -> tuple[np.ndarray, int]:
    """Number the distinct keys from 0 in order; a small range needs no sort."""
    if size > 4 * len(key) + 1024:
        values, group = np.unique(key, return_inverse=True)
        return group, len(values)
    present = np.zeros(size, dtype=bool)
    present[key] = True
    rank = np.cumsum(present) - 1
    return rank[key], int(rank[-1]) + 1


def lookup(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Where each of `rows` stands in `table`, whose rows are distinct, or -1."""
    example, group = distinct(np.concatenate([table, rows]))
    place = np.full(len(example), -1)
    place[group[: len(table)]] = np.arange(len(table))
    return place[group[len(table) :]]


def sum_by(group: np.ndarray, values: np.ndarray, groups: int | None = None) -> np.ndarray:
    """Add up the rows of a 2-d array within groups numbered from 0."""
    groups = int(group.max(initial=-1)) + 1 if groups is None else groups
    width = values.shape[1]
    if 0 < 200 * width < len(group):
        if groups == 1:
            return np.einsum("ij->j", values, dtype=float)[None]
        return np.stack([np.bincount(group, column, groups) for column in values.T], axis=1)
    slots = (group.astype(np.intp)[:, None] * width + np.arange(width)).ravel()
    return np.bincount(slots, values.ravel(), groups * width).reshape(groups, width)


def members(group: np.ndarray) -> list[np.ndarray]:
    """The indices in each group."""
    order, ends = np.argsort(group, kind="stable"), np.bincount(group).cumsum().tolist()
    return [order[start:end] for start, end in pairwise([0, *ends])]


def tabulate(weights: np.ndarray, *columns: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The total weight of each combination of some columns of codes."""
    slots = columns[0].astype(np.intp)
    for column, size in zip(columns[1:], shape[1:], strict=True):
        slots *= size
        slots += column
    return np.bincount(slots, weights, math.prod(map(int, shape))).reshape(shape)


def renumbered(group: np.ndarray) -> np.ndarray:
    """The same groups, numbered from 0 without gaps."""
    return (np.cumsum(np.bincount(group) > 0) - 1)[group]


def ranges(starts: np.ndarray | int, sizes: np.ndarray) -> np.ndarray:
    """Runs of consecutive numbers, one after another."""
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
