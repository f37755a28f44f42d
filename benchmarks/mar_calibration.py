"""False alarms, power and coverage of the missing data diagnostics, on simulated cohorts.

Run as `python -m benchmarks.mar_calibration [samples] [part ...]`, where a part is one of
alarms, family, studies, power, patterns, expected and sensitivity.
"""

import sys
import warnings
from functools import partial

import numpy as np
import statsmodels.api as sm
from statsmodels.stats.contingency_tables import StratifiedTable

import cegformula as cf
from benchmarks.timing import table
from tests.diagnostics import simulate

ALPHA = 0.05


def fixed(formula, make, *arguments, **options):
    return lambda rng: (formula, make(rng, *arguments, **options))


strata = partial(fixed, "y ~ a > x", simulate.stratified)
binned = partial(fixed, "y ~ cut(age, [60, 75]) > x", simulate.binned)

NULLS = {
    "3 strata, n = 500": strata(3, 500),
    "9 strata, n = 1,000": strata(9, 1000),
    "27 strata, n = 2,000": strata(27, 2000),
    "81 strata, n = 2,000": strata(81, 2000),
    "81 strata, n = 300 (sparse)": strata(81, 300),
    "300 strata, n = 1,500 (sparse)": strata(300, 1500),
    "9 strata, n = 500, 4% risk": strata(9, 500, base=-3.3),
    "9 strata, n = 500, three outcome levels": strata(9, 500, levels=3),
    "12 earlier variables, n = 500": lambda rng: simulate.deep(rng, 12, 500),
    "The same, 3% risk and 1.5% missing": lambda rng: simulate.deep(rng, 12, 500, rarity=3.3),
    "An interaction among 12, n = 1,000": lambda rng: simulate.interacting(rng, 12, 1000),
    "An interaction among 16, n = 8,000": lambda rng: simulate.interacting(rng, 16, 8000),
    "Nine small interactions, n = 3,000": lambda rng: simulate.entangled(rng, 3000, 0.25),
    "Depends on a later predictor, n = 2,000": fixed(
        "y ~ a > x > z", simulate.later_predictor, 2000
    ),
    "Depends on exact age, n = 2,000": binned(2000),
    "Depends on exact age, n = 20,000": binned(20_000),
    "Two incomplete variables, n = 2,000": fixed("y ~ w > x", simulate.chained, 2000),
    "MCAR, 9 strata, n = 500": strata(9, 500, mcar=True),
    "MCAR, 81 strata, n = 300": strata(81, 300, mcar=True),
}


def cmh(data):
    counts = np.zeros((2, 2, data["a"].nunique()))
    np.add.at(counts, (data["x"].isna().astype(int), data["y"], data["a"].cat.codes), 1)
    return StratifiedTable(counts[:, :, counts.sum(axis=(0, 1)) > 1]).test_null_odds().pvalue


def logistic(data):
    design = sm.add_constant(data.drop(columns="y").assign(x=data["x"].isna()).to_numpy(float))
    return sm.Logit(data["y"].to_numpy(float), design).fit(disp=False).pvalues[-1]


ALTERNATIVES = {
    "Common effect, 3 strata, n = 500": (strata(3, 500, 0.5), cmh),
    "Common effect, 9 strata, n = 500": (strata(9, 500, 0.5), cmh),
    "Common effect, 81 strata, n = 1,000": (strata(81, 1000, 0.4), cmh),
    "Opposite effects, 10 strata, n = 1,000": (strata(10, 1000, 0.7, opposite=True), cmh),
    "Opposite effects, 27 strata, n = 2,000": (strata(27, 2000, 0.7, opposite=True), cmh),
    "12 earlier variables, n = 500": (lambda rng: simulate.deep(rng, 12, 500, 0.6), logistic),
    "Binned age, n = 1,000": (binned(1000, 0.4), logistic),
}


def streams(samples):
    return np.random.default_rng(2014).spawn(samples)


def percent(hits):
    return f"{100 * np.mean(hits):.1f}"


def alarms(samples):
    rows = []
    for name, make in NULLS.items():
        tests = [simulate.diagnostics(*make(rng)).tests for rng in streams(samples)]
        mar = np.array([frame["mar_pvalue"] < ALPHA for frame in tests if len(frame)])
        mcar = [frame.loc["x", "mcar_pvalue"] < ALPHA for frame in tests if len(frame)]
        rows.append([name, ", ".join(map(percent, mar.T)), percent(mcar) * name.startswith("MCAR")])
    return ["Truth: MAR", "MAR rejected (%)", "MCAR rejected (%)"], rows


def family(samples):
    rows = []
    for width, n in [(3, 500), (8, 1000), (8, 5000)]:
        cohorts = (simulate.all_mcar(rng, width, n) for rng in streams(samples // 2))
        tests = [simulate.diagnostics(*cohort).tests for cohort in cohorts]
        rejected = [
            percent([(frame[f"{test}_adjusted"] < ALPHA).any() for frame in tests])
            for test in ("mar", "mcar")
        ]
        rows.append([f"{width} variables, n = {n:,}", *rejected])
    return ["Truth: all MCAR", "Any MAR rejected (%)", "Any MCAR rejected (%)"], rows


def studies(samples):
    def survey(clusters, size):
        def make(rng, effect):
            data = simulate.clustered(rng, clusters, size, effect)
            return simulate.diagnostics("y ~ a > x", data, weights="w", cluster="centre")

        return make

    def cohort(n, width):
        return lambda rng, effect: simulate.diagnostics(
            *simulate.followed(rng, n, effect, width), horizon=2
        )

    kinds = {
        "15 clusters of 100, weighted": survey(15, 100),
        "50 clusters of 30, weighted": survey(50, 30),
        "200 clusters of 10, weighted": survey(200, 10),
        "Censored, 2 strata, n = 500": cohort(500, 1),
        "Censored, 32 strata, n = 1,000": cohort(1000, 5),
        "Censored, 12 earlier variables, n = 500": cohort(500, 12),
    }
    rows = []
    for name, make in kinds.items():
        found = (
            [make(rng, effect).tests.loc["x", "mar_pvalue"] < ALPHA for rng in streams(n)]
            for effect, n in [(0, samples), (0.5, samples // 5)]
        )
        rows.append([name, *map(percent, found)])
    return ["Study", "False alarms (%)", "Power at a log ratio of 0.5 (%)"], rows


def power(samples):
    rows = []
    for name, (make, peer) in ALTERNATIVES.items():
        cohorts = [make(rng) for rng in streams(samples)]
        ours = [simulate.diagnostics(*c).tests.loc["x", "mar_pvalue"] < ALPHA for c in cohorts]
        theirs = [peer(data) < ALPHA for _, data in cohorts]
        ratio = f"{sum(ours) / sum(theirs):.2f}"
        rows.append([name, percent(ours), f"{percent(theirs)} ({peer.__name__})", ratio])
    return ["Truth: not MAR", "Power (%)", "statsmodels (%)", "Ratio"], rows


def patterns(samples):
    rows = []
    for number, (verdict, pattern) in simulate.FIGURES.items():
        found = [
            simulate.diagnostics("y ~ a > x", simulate.figure(rng, number)).tests.loc["x"]
            for rng in streams(samples // 5)
        ]
        right = [
            percent([row[c] == v for row in found])
            for c, v in [("verdict", verdict), ("pattern", pattern)]
        ]
        rows.append([f"Figure {number}: {verdict}, {pattern}", *right])
    return ["Truth, n = 20,000", "Right verdict (%)", "Right pattern (%)"], rows


def expected(samples):
    paths = list(simulate.CHAINED_RISKS)
    fits = (cf.ceg("y ~ w > x", simulate.chained(rng, 2000)).fit() for rng in streams(samples // 2))
    frames = [res.mar_diagnostics().table for res in fits]
    rows = []
    for path in paths:
        found = [frame.iloc[frame["path"].tolist().index(path)] for frame in frames]
        mean = np.array([row["expected"] for row in found])
        error = f"{100 * mean.mean():.2f} ± {100 * mean.std() / np.sqrt(len(mean)):.2f}"
        covered = percent([row["ci_lower"] <= 0 <= row["ci_upper"] for row in found])
        rows.append(
            [found[0]["description"], f"{100 * simulate.CHAINED_RISKS[path]:.2f}", error, covered]
        )
    return [
        "Situation, n = 2,000",
        "True risk (%)",
        "Mean expected (%)",
        "Interval holds 0 (%)",
    ], rows


def sensitivity(samples):
    rows, truth = [], simulate.SEVERE.mean()
    for odds_ratio, n, desert in [
        (1, 1000, 0),
        (4, 1000, 0),
        (0.25, 1000, 0),
        (4, 150, 0),
        (1, 600, 4),
    ]:
        found = []
        for rng in streams(samples // 2):
            res = cf.ceg("y ~ a > x", simulate.selective(rng, n, odds_ratio, desert)[0]).fit(
                staging="saturated"
            )
            found.append(res.sensitivity({"x": 1}, odds_ratios=[odds_ratio]).iloc[0])
        covered = percent([row["ci_lower"] <= truth <= row["ci_upper"] for row in found])
        mean = percent([row["mean"] for row in found])
        name = f"Odds ratio {odds_ratio}, n = {n:,}" + ", one stratum 97% missing" * bool(desert)
        rows.append([name, f"{100 * truth:.1f}", mean, covered])
    return ["Truth", "Prevalence (%)", "Mean estimate (%)", "Coverage (%)"], rows


PARTS = {
    part.__name__: part
    for part in (alarms, family, studies, power, patterns, expected, sensitivity)
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", cf.CEGWarning)
    size = int(sys.argv[1]) if sys.argv[1:] else 1000
    for part in sys.argv[2:] or PARTS:
        table(*PARTS[part](size))
