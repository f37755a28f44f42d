"""Slow, obvious versions of the searches, which share no code with the package."""

import itertools
import math

import numpy as np
import pandas as pd


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for i in range(len(rest)):
            yield [*rest[:i], [items[0], *rest[i]], *rest[i + 1 :]]


def stage_score(counts, prior, score="bayes", nobs=None):
    pairs = [(n, a) for n, a in zip(counts, prior, strict=True) if a > 0]
    n, a = sum(counts), sum(prior)
    if score == "bayes":
        edges = sum(math.lgamma(x + w) - math.lgamma(w) for x, w in pairs)
        return edges + math.lgamma(a) - math.lgamma(a + n)
    cost = math.log(nobs) / 2 if score == "bic" else 1
    return sum(x * math.log(x / n) for x, _ in pairs if x) - cost * (len(pairs) - 1)


def staging_score(stages, counts, prior, score="bayes", nobs=None):
    return sum(stage_score(counts[s].sum(0), prior[s].sum(0), score, nobs) for s in stages)


def naive_ahc(counts, prior, score="bayes", nobs=None):
    def total(stages):
        return staging_score(stages, counts, prior, score, nobs)

    seen = [[[i] for i in range(len(counts))]]
    while len(stages := seen[-1]) > 1:
        merges = [
            [a + b, *(s for s in stages if s not in (a, b))]
            for a, b in itertools.combinations(stages, 2)
        ]
        seen.append(max(merges, key=total))
    return max(map(total, seen))


def random_rows(seed, levels, rows=400, missing=0.0):
    """Columns a, b, ... and y, each depending on all before it. `b` may have gaps."""
    rng = np.random.default_rng(seed)
    history, columns = np.zeros(rows, dtype=int), {}
    for name, size in zip([*"abcdefghijklmnop"[: len(levels) - 1], "y"], levels, strict=True):
        chances = rng.dirichlet(np.full(size, 4), 3)[rng.integers(3, size=history.max() + 1)]
        column = (rng.random((rows, 1)) > chances.cumsum(axis=1)[history, :-1]).sum(axis=1)
        columns[name] = pd.Series([f"{name}{code}" for code in column], dtype=object)
        history = np.unique(history * size + column, return_inverse=True)[1]
    data = pd.DataFrame(columns)
    if missing:
        data.loc[rng.random(rows) < missing, "b"] = None
    return data


def node_arrays(model, node):
    """A node's paths, counts and prior weights, through the public tables."""
    table, weights = model.situations(node), model.prior_table()
    counts = table.iloc[:, 2:].to_numpy(float)
    prior = weights.loc[weights["node"] == node, "weight"].to_numpy().reshape(counts.shape)
    return list(table["path"]), counts, prior


def as_sets(stages):
    return {frozenset(stage) for stage in stages}
