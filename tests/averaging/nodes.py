"""Hand-made nodes, and their average by listing every staging."""

import math

import numpy as np

from cegformula.counts import Situations
from cegformula.staging import StagedNode


def node(counts, prior=None, stage=None, **more):
    counts = np.array(counts, dtype=float)
    own = np.arange(len(counts))
    prior = np.ones(counts.shape) if prior is None else np.array(prior, dtype=float)
    stage = own if stage is None else np.array(stage)
    table = Situations(1, (0,), own[:, None], counts, own)
    return StagedNode(table, prior, stage, "exact", True, 0.0, **more)


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for i, stage in enumerate(rest):
            yield [*rest[:i], [items[0], *stage], *rest[i + 1 :]]


def brute_force(staged, prior_is_table):
    """Each situation's mean and variance, and the chance that each two share a stage."""
    k, rules = len(staged.stage), staged.constraints
    logs, figures = [], []
    for staging in partitions(list(range(k))):
        label = np.zeros(k, dtype=int)
        for number, members in enumerate(staging):
            label[members] = number
        log = rules.log_prior(label) if rules else 0.0
        if log == -math.inf:
            continue
        first, second = np.zeros((2, *staged.prior.shape))
        for members in staging:
            weight, first[members], second[members] = _stage(staged, members, prior_is_table)
            units = len(set(rules.unit[members])) if rules else len(members)
            log += weight + math.log(5 * math.factorial(units - 1))
        logs.append(log)
        figures.append((first, second, label[:, None] == label))
    weights = np.exp(np.array(logs) - max(logs))
    first, second, shared = (np.average(f, 0, weights) for f in zip(*figures, strict=True))
    return first, second - first**2, shared


def _stage(staged, members, prior_is_table):
    counts, rules = staged.situations.counts, staged.constraints
    exists = staged.prior[members[0]] > 0
    block = rules.block == rules.block[members[0]] if rules else slice(None)
    pooled = counts[block].sum(axis=0)[exists] + 0.5
    priors = [np.ones(len(pooled)), pooled / pooled.min()]
    if prior_is_table:
        priors = [staged.prior[members].sum(axis=0)[exists]]
    posteriors = [prior + counts[members].sum(axis=0)[exists] for prior in priors]
    logs = np.array([_log_beta(b) - _log_beta(a) for a, b in zip(priors, posteriors, strict=True)])
    shares = np.exp(logs - logs.max())
    first, second = np.zeros((2, len(exists)))
    first[exists] = np.average([b / b.sum() for b in posteriors], 0, shares)
    squares = [b * (b + 1) / b.sum() / (b.sum() + 1) for b in posteriors]
    second[exists] = np.average(squares, 0, shares)
    return logs.max() + math.log(shares.mean()), first, second


def _log_beta(weights):
    return sum(map(math.lgamma, weights)) - math.lgamma(sum(weights))
