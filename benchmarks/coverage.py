"""How often the 95% interval of a group covers its true risk, for the worst group and setting.

python -m benchmarks.coverage [default | free | pure] [samples in each setting]

`pure` is for the stages with no events or only events, in settings small enough to have them.
"""

import itertools
import sys

import numpy as np
import pandas as pd
from scipy.stats import binom

import cegformula as cf
from benchmarks.timing import table
from benchmarks.truths import RISKS, SHAPES, truth

KINDS = ("staged", "logistic", "faint", "constant", "scattered", "pocket")
ROWS = (500, 5_000)
FREE_SHAPES = ("9", "27")  # wider nodes take seconds each to average
PURE_SETTINGS = ((0.2, 100), (0.05, 400), (0.01, 2_000))  # a risk, and rows for 20 events
NAMED_SIZES = (20, 21, 25, 30, 50, 100, 300)


def named_coverage(n):
    """The least coverage for a group of n rows, over all true risks, by exact enumeration."""
    events = np.arange(n + 1)
    data = pd.DataFrame(
        {"group": [*events, *events], "y": np.repeat([1, 0], n + 1), "n": [*events, *(n - events)]}
    )
    res = cf.ceg("y ~ C(group)", data, freq_weights="n").fit(staging="independent")
    found = [res.probability({"y": 1}, {"group": k}) for k in events]
    lower, upper = np.transpose([(own.ci_lower, own.ci_upper) for own in found])
    # Coverage is least just outside a limit.
    risks = np.concatenate([lower[1:] - 1e-9, upper[:-1] + 1e-9])[:, None]
    return (binom.pmf(events, n, risks) * ((lower <= risks) & (risks <= upper))).sum(axis=1).min()


def simulate(kind, shape, risk, rows, staging, samples, seed=0):
    """Figures by name, each with its standard error. Every sample has a truth of its own."""
    rng = np.random.default_rng([seed, *f"{kind} {shape} {risk} {rows}".encode()])
    truths = (truth(kind, shape, RISKS[risk], rng) for _ in range(samples))
    tallies = [one_sample(known, rows, staging, rng) for known in truths]
    return {name: _ratio(*np.transpose([t[name] for t in tallies])) for name in tallies[0]}


def one_sample(known, rows, staging, rng):
    """Each figure of the outcome's selected stages, as a numerator and a denominator."""
    data = known.sample(rows, rng)
    formula = known.formula.replace("y ~", "C(y, levels=[0, 1]) ~")
    res = cf.ceg(formula, data).fit(staging=staging)
    staged = res._fit.nodes[-1]
    stage = staged.stage[staged.situations.of_cell[res.model._data.rows.cell]]
    true = np.bincount(stage, known.risk[data.index]) / np.bincount(stage)
    # `conf_int` would work out every other node too.
    own, given = (r._groups.outcome_stages(0.05) for r in (res, res.conditional))
    plain = res._groups.risks(staged.situations, staged.stage, 0.05)
    hit, none = (own.lower <= true) & (true <= own.upper), (own.count == 0) | (own.count == own.n)
    return {
        "own": (hit.sum(), len(hit)),
        "no events": (hit[none].sum(), none.sum()),
        "plain": (((plain.lower <= true) & (true <= plain.upper)).sum(), len(hit)),
        "conditional": (((given.lower <= true) & (true <= given.upper)).sum(), len(hit)),
        "width": (((own.upper - own.lower) / (plain.upper - plain.lower)).sum(), len(hit)),
    }


def _ratio(top, bottom):
    if not bottom.sum():
        return np.nan, np.nan
    ratio = top.sum() / bottom.sum()
    return ratio, np.sqrt(((top - ratio * bottom) ** 2).sum()) / bottom.sum()


def pure_stages(kind, samples):
    """How many stages with no events, or only events, were covered, and how many there were."""
    rng, found = np.random.default_rng([1, *kind.encode()]), np.zeros(2, dtype=int)
    for shape, (risk, rows) in itertools.product(("27", "81"), PURE_SETTINGS):
        for _ in range(samples):
            found += one_sample(truth(kind, shape, risk, rng), rows, None, rng)["no events"]
    return found.tolist()


def main(staging="default", samples=100):
    if staging == "pure":
        rows = [[kind, *pure_stages(kind, int(samples))] for kind in KINDS]
        table(["Truth", "Covered", "Stages"], rows)
        return
    table(
        ["Rows", "Least coverage, %"], [[n, f"{100 * named_coverage(n):.1f}"] for n in NAMED_SIZES]
    )
    rows, chosen = [], None if staging == "default" else staging
    for setting in itertools.product(KINDS, FREE_SHAPES if chosen else SHAPES, RISKS, ROWS):
        # Noise has one stage in a sample, where the other truths have several.
        found = simulate(*setting, chosen, int(samples) * (4 if setting[0] == "constant" else 1))
        width = found.pop("width")[0]
        shares = (f"{100 * share:.1f} ± {100 * error:.1f}" for share, error in found.values())
        rows.append([*setting, *shares, f"{width:.2f}"])
        print(*rows[-1], file=sys.stderr)
    rows.sort(key=lambda row: float(row[4].split()[0]))
    figures = ["Stages", "pure ones", "Not widened", "Conditional", "Width over plain"]
    table(["Truth", "Tree", "Outcome", "Rows", *figures], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
