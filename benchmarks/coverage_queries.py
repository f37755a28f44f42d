"""How often the 95% intervals of `probability` and `contrast` cover a known truth.

Run as `python -m benchmarks.coverage_queries [probability | contrast | bins | odds] [--repeats N]`.
"""

import argparse
import itertools
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import cegformula as cf
from benchmarks import truths
from benchmarks.timing import table
from cegformula.estimates.exposure import question
from cegformula.estimates.imputed_contrasts import Analysis

SIZES = (500, 5000)
QUERIES = {
    "P(y)": ({"y": 1}, None),
    "P(y given x1)": ({"y": 1}, {"x1": 0}),
    "P(y given x1, x2)": ({"y": 1}, {"x1": 1, "x2": 0}),
    "P(x2 given y)": ({"x2": 0}, {"y": 1}),
}
SCALES = {
    "difference": lambda one, other: one - other,
    "ratio": lambda one, other: one / other,
    "odds_ratio": lambda one, other: np.exp(logit(one) - logit(other)),
}
EFFECTS = {"null": 0.0, "modest": 0.5}


def covers(estimate, value):
    return estimate.ci_lower <= value <= estimate.ci_upper


def _formula(*predictors):
    return f"C(y, levels=[0, 1]) ~ {' > '.join(predictors)}"


def probability_coverage(kind, shape, risk, n, repeats, rng):
    """The share of intervals that cover, for each query: averaged, and then conditional."""
    hits = []
    for _ in range(repeats):
        truth = truths.truth(kind, shape, risk, rng)
        res = cf.ceg(_formula(*truth.grid), truth.sample(n, rng)).fit()
        values = [(query, truth.probability(*query)) for query in QUERIES.values()]
        hits.append(
            [[covers(r.probability(*q), v) for q, v in values] for r in (res, res.conditional)]
        )
    return np.mean(hits, axis=0)


def confounded(truth, effect, n, lacking, rng):
    """Rows with an exposure that is likelier at high risk, and the two true standardised risks.

    With `lacking`, the first predictor is missing at random in about 30% of the rows, by exposure.
    """
    data = truth.sample(n, rng)
    log_odds = logit(truth.risk)
    exposed = rng.random(n) < expit(0.8 * (log_odds - truth.share @ log_odds))[data.index]
    risks = expit(log_odds + effect * np.array([[0], [1]]))
    events = rng.random(n) < risks[exposed.astype(int), data.index]
    data = data.assign(a=exposed.astype(int), y=events.astype(int))
    share = truth.share
    if lacking:
        gone = np.array([0.2, 0.4])
        data["x1"] = data["x1"].mask(rng.random(n) < gone[data["a"]])
        # The contrast speaks of the rows that have the confounder.
        chance = expit(0.8 * (log_odds - share @ log_odds))
        share = share * (1 - gone[0] - (gone[1] - gone[0]) * chance)
    return data, (risks @ share / share.sum())[::-1]


def contrast_coverage(kind, shape, risk, n, effect, lacking, repeats, rng):
    """The share of intervals that cover, on each scale."""
    hits = []
    for _ in range(repeats):
        truth = truths.truth(kind, shape, risk, rng)
        data, risks = confounded(truth, effect, n, lacking, rng)
        # A contrast ignores the staging, so none is searched for.
        res = cf.ceg(_formula(*truth.grid, "a"), data, max_parents=0).fit()
        # These are the steps of res.contrast(), with the slow one shared among the scales.
        asked = question(res._fit, {"a": 1}, {"a": 0}, None, "difference")
        found = Analysis(asked, "recorded")
        estimates = {s: found.estimate(0, 0.05, s) for s in SCALES}
        hits.append([covers(estimates[s], compare(*risks)) for s, compare in SCALES.items()])
    return np.mean(hits, axis=0)


def within_bins(n, repeats, rng):
    """Age confounds a null exposure. The coverage and the bias: given age, and given its bins."""
    found = []
    for _ in range(repeats):
        age = rng.uniform(20, 80, n)
        a, y = rng.random((2, n)) < expit((age - [[50], [65]]) / [[12], [12]])
        data = pd.DataFrame({"age": age, "band": np.digitize(age, [40, 60]), "a": a, "y": y})
        fits = (cf.ceg(f"y ~ {term} > a", data).fit() for term in ("cut(age, [40, 60])", "band"))
        estimates = [res.contrast({"a": True}, {"a": False}) for res in fits]
        found.append([[covers(e, 0) for e in estimates], [e.mean for e in estimates]])
    return np.mean(found, axis=0)


def bins(repeats, rng):
    rows = []
    for n in (1_000, 10_000, 100_000):
        covered, bias = within_bins(n, 10 * repeats, rng)
        rows.append([n, *map(_percent, covered), *(f"{each:.4f}" for each in bias)])
    table(["Rows", "Coverage", "Of the bins alone", "Bias", "Of the bins alone"], rows)


def case_control(kind, n, effect, repeats, rng):
    """The conditional odds ratio's coverage, and its logarithm's median and root mean square error.

    Age confounds within its bins, in a "line" or a "U". "many" adds a second such confounder, and
    makes 96 strata.
    """
    terms = "cut(age, [50]) > sex"
    if kind == "many":
        terms = "cut(age, [40, 60]) > cut(bmi, [25, 30]) > cut(noise, [0]) > sex > c > d"
    found = []
    for _ in range(repeats):
        data = pd.DataFrame(rng.integers(2, size=(6 * n, 3)), columns=["sex", "c", "d"])
        age, bmi, noise = rng.uniform(20, 80, 6 * n), *rng.normal(size=(2, 6 * n))
        lean = ((age - 50) / 17) ** 2 - 1 if kind == "U" else (age - 50) / 12
        lean += 0.4 * data["sex"] + (0.6 * bmi if kind == "many" else 0)
        a = rng.random(6 * n) < expit(lean - 0.5)
        y = rng.random(6 * n) < expit(lean + effect * a - 2.3)
        data = data.assign(age=age, bmi=27 + 5 * bmi, noise=noise, a=a, y=y)
        res = cf.ceg(f"y ~ {terms} > a", data.groupby("y").head(n // 2), max_parents=0).fit()
        own = res.contrast({"a": True}, {"a": False}, scale="conditional_odds_ratio")
        found.append([covers(own, np.exp(effect)), own.mean])
    covered, ratios = np.transpose(found)
    errors = np.log(ratios) - effect
    return covered.mean(), np.median(errors), np.sqrt(np.mean(errors**2))


def odds_ratios(repeats, rng):
    rows = []
    for setting in itertools.product(("line", "U", "many"), (200, 1_000), (0, 0.8)):
        covered, *errors = case_control(*setting, 5 * repeats, rng)
        rows.append([*setting, _percent(covered), *(f"{error:.3f}" for error in errors)])
    table(["Confounding", "Rows", "Log odds ratio", "Coverage", "Median bias", "RMSE"], rows)


def _percent(share):
    return f"{100 * share:.0f}"


def _settings():
    return itertools.product(truths.SHAPES, SIZES, truths.RISKS.items())


def probabilities(repeats, rng):
    rows = []
    for shape, n, (rarity, risk) in _settings():
        shares = np.array(
            [probability_coverage(kind, shape, risk, n, repeats, rng) for kind in truths.KINDS]
        )
        by_query = [f"{_percent(a)} ({_percent(c)})" for a, c in shares.mean(axis=0).T]
        rows.append([shape, n, rarity, *by_query, *map(_percent, shares[:, 0].mean(axis=1))])
    table(["Situations", "Rows", "Outcome", *QUERIES, *truths.KINDS], rows)


def contrasts(repeats, rng):
    designs = {name: (effect, False) for name, effect in EFFECTS.items()}
    designs["modest, confounder missing"] = (EFFECTS["modest"], True)
    rows = []
    for shape, n, (rarity, risk) in _settings():
        shares = np.array(
            [
                [
                    contrast_coverage(kind, shape, risk, n, *design, repeats, rng)
                    for kind in truths.KINDS
                ]
                for design in designs.values()
            ]
        )
        by_design = [" / ".join(map(_percent, scales)) for scales in shares.mean(axis=1)]
        rows.append([shape, n, rarity, *by_design, *map(_percent, shares.mean(axis=(0, 2)))])
    table(["Situations", "Rows", "Outcome", *designs, *truths.KINDS], rows)


def main():
    parts = {"probability": probabilities, "contrast": contrasts, "bins": bins, "odds": odds_ratios}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--repeats", type=int, default=40, help="samples of each kind of truth")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cf.CEGWarning)
    for name in [arguments.part] if arguments.part else parts:
        parts[name](arguments.repeats, np.random.default_rng(0))


if __name__ == "__main__":
    main()
