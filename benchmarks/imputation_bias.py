"""Regressions on imputed real cohorts, beside mice's, and contrasts at the true shift from MAR.

Run as `python -m benchmarks.imputation_bias cohorts FOLDER [samples]`, where the folder has
nhefs.csv, nhanes.csv and flchain.csv. Or give `shifts [samples]` or `clusters [samples]`.
"""

import sys
import tempfile
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit

import cegformula as cf
from benchmarks.timing import run_r, table

ROWS, IMPUTATIONS = 800, 10


@dataclass(frozen=True)
class Cohort:
    """Its complete rows are the population. `terms` maps each column to its term in the formula.

    A `lacking` variable is deleted by the outcome and by the `cause`, about a third of the time.
    """

    name: str
    outcome: str
    terms: dict
    lacking: tuple
    cause: str

    def population(self, folder):
        data = pd.read_csv(Path(folder, f"{self.name}.csv"))[[*self.terms, self.outcome]].dropna()
        # Words become 1 at their last level, so that each predictor has one coefficient.
        words = data.select_dtypes(exclude="number")
        data[list(words)] = (words == words.max()).astype(float)
        return data.rename(columns={self.outcome: "y"}).astype(float)

    def deleted(self, full, rng):
        cause = (full[self.cause] - full[self.cause].mean()) / full[self.cause].std()
        gaps = {
            name: full[name].mask(rng.random(len(full)) < expit(-1 + sign * (full.y + 0.7 * cause)))
            for name, sign in zip(self.lacking, (1, -1), strict=True)
        }
        return full.assign(**gaps)


COHORTS = [
    Cohort(
        "nhefs",
        "death",
        {"age": "cut(age, [40, 60])", "sex": "sex", "race": "race", "quit": "quit"},
        ("age", "quit"),
        "sex",
    ),
    Cohort(
        "nhanes",
        "diabetes",
        {"age": "cut(age, [40, 60])", "sex": "sex", "smoke100": "smoke100", "bmi": "qcut(bmi, 3)"},
        ("bmi", "smoke100"),
        "age",
    ),
    Cohort(
        "flchain",
        "death",
        {"age": "cut(age, [60, 75])", "sex": "sex", "creatinine": "cut(creatinine, [1.2])"},
        ("creatinine", "sex"),
        "age",
    ),
]


def logistic(data):
    return sm.Logit(data.y, sm.add_constant(data.drop(columns="y"))).fit(disp=False)


def ours(cohort, data, seed):
    res = cf.ceg("y ~ " + " > ".join(cohort.terms.values()), data).fit(rng=seed)
    pooled = cf.pool([logistic(frame) for frame in res.impute(data, IMPUTATIONS, seed)])
    return pooled[["mean", "ci_lower", "ci_upper"]].to_numpy()[1:]


def mice(samples):
    """With its defaults: five imputations, by predictive mean matching or logistic regression."""
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder, "rows.csv")
        pd.concat(samples, keys=range(len(samples)), names=["sample"]).droplevel(1).to_csv(rows)
        printed = run_r(f"""
            suppressMessages(library(mice))
            all <- read.csv("{rows.as_posix()}")
            for (d in split(all[-1], all$sample)) {{
              two <- sapply(d, function(x) all(x %in% c(0, 1, NA)))
              d[two] <- lapply(d[two], factor)
              frames <- complete(mice(d, printFlag = FALSE, seed = 1), "all")
              fits <- lapply(frames, function(frame) glm(y ~ ., binomial, frame))
              for (k in 2:ncol(d)) {{
                p <- pool.scalar(sapply(fits, function(f) coef(f)[k]),
                                 sapply(fits, function(f) vcov(f)[k, k]), nrow(d), ncol(d))
                cat(p$qbar + c(0, -1, 1) * qt(0.975, p$df) * sqrt(p$t), "\\n")
              }}
            }}
        """)
    return np.loadtxt(StringIO(printed)).reshape(len(samples), -1, 3)


def cohorts(folder, samples):
    """A bias is against the same sample before deletion, in that estimate's standard errors."""
    rows = []
    for cohort in COHORTS:
        rng, population = np.random.default_rng(0), cohort.population(folder)
        truth = logistic(population).params.to_numpy()[1:]
        full = [
            population.sample(ROWS, replace=True, random_state=rng, ignore_index=True)
            for _ in range(samples)
        ]
        before = np.array([logistic(data).params.to_numpy()[1:] for data in full])
        gappy = [cohort.deleted(data, rng) for data in full]
        columns, unit = [], before.std(axis=0, ddof=1)
        for found in (
            np.array([ours(cohort, *each[::-1]) for each in enumerate(gappy)]),
            mice(gappy),
        ):
            mean, lower, upper = found.transpose(2, 0, 1)
            error = (mean - before) / unit
            noise = error.std(axis=0, ddof=1) / np.sqrt(samples)
            columns.append(
                [f"{b:+.2f} ± {e:.2f}" for b, e in zip(error.mean(0), noise, strict=True)]
            )
            columns.append([f"{c:.0%}" for c in ((lower < truth) & (truth < upper)).mean(axis=0)])
        alone = [logistic(data.dropna()).params.to_numpy()[1:] for data in gappy]
        columns.append([f"{bias:+.2f}" for bias in ((alone - before) / unit).mean(axis=0)])
        rows += [(cohort.name, *row) for row in zip(cohort.terms, *columns, strict=True)]
    header = ("Bias", "Coverage", "mice's bias", "mice's coverage", "Complete cases' bias")
    table(("Cohort", "Coefficient", *header), rows)


def shifted_sample(rng, n, name, odds_ratio):
    """The odds of a gap in `name` rise with its own value, and another variable is 10% missing."""
    z, c = rng.integers(2, size=(2, n))
    x = (rng.random(n) < expit(-0.8 + 1.4 * c)).astype(int)
    y = (rng.random(n) < expit(-1.5 + 0.5 * x + 1.3 * c + 0.4 * z)).astype(int)
    data = pd.DataFrame({"z": z, "c": c, "x": x, "y": y})
    own = np.log(odds_ratio) * (data[name] - 0.5) + 0.6 * x + 0.6 * y * (name != "y")
    gaps = {name: rng.random(n) < expit(own - 1.2), "z": rng.random(n) < 0.1}
    return data.assign(**{name: data[name].mask(gap) for name, gap in gaps.items()})


def shifted_study(name, odds_ratio, samples, n=1500):
    """The contrast's bias, that bias's standard error, its coverage, and the bias under MAR."""
    base = -1.5 + np.array([0, 0.4, 1.3, 1.7])
    truth, rng, runs = (expit(base + 0.5) - expit(base)).mean(), np.random.default_rng(0), []
    for seed in range(samples):
        data = shifted_sample(rng, n, name, odds_ratio)
        res, arms = cf.ceg("y ~ z > c > x", data).fit(rng=seed), ({"x": 1}, {"x": 0})
        found = res.contrast(*arms, odds_ratios={name: {1: odds_ratio}})
        runs.append([found.mean, found.ci_lower < truth < found.ci_upper, res.contrast(*arms).mean])
    mean, covered, mar = np.transpose(runs)
    error = mean.std(ddof=1) / np.sqrt(samples)
    return mean.mean() - truth, error, covered.mean(), mar.mean() - truth


def shifts(samples):
    rows = []
    for name, ratio in (("y", 5), ("y", 0.2), ("c", 5)):
        bias, error, coverage, mar = 100 * np.array(shifted_study(name, ratio, samples))
        rows.append((name, ratio, f"{bias:+.2f} ± {error:.2f}", f"{coverage:.0f}%", f"{mar:+.2f}"))
    table(("Shifted", "Odds ratio", "Bias, in points", "Coverage", "Bias under MAR"), rows)


def clustered_sample(rng, lacking, clusters=40, size=30):
    """The exposure and the outcome both run in clusters, and about 40% lack the exposure."""
    cluster = np.arange(clusters * size) // size
    own, shared, neglect = rng.normal(size=(3, clusters))[:, cluster]
    x = own > 0 if lacking == "a property" else rng.random(len(own)) < expit(1.5 * own)
    y = rng.random(len(x)) < expit(-1 + 0.8 * x + 0.7 * shared)
    gap = rng.random(len(x)) < expit(neglect + y - 0.8) if lacking == "rows" else cluster % 5 < 2
    return pd.DataFrame({"cluster": cluster, "x": np.where(gap, np.nan, x), "y": 1 * y})


def clusters(samples):
    """A risk difference by `contrast`, and by `impute` with a cluster-robust regression."""
    shared = 0.7 * np.random.default_rng(0).standard_normal(10**6)
    truth, rows = (expit(shared - 0.2) - expit(shared - 1)).mean(), []
    for lacking in ("whole clusters", "a property", "rows"):
        rng, runs = np.random.default_rng(0), []
        for seed in range(samples):
            data = clustered_sample(rng, lacking)
            res = cf.ceg("y ~ x", data, cluster="cluster").fit(rng=seed)
            own, robust = res.contrast({"x": 1}, {"x": 0}), {"groups": data.cluster}
            models = (sm.OLS(f.y, sm.add_constant(f.x)) for f in res.impute(data, 20, seed))
            pooled = cf.pool([m.fit(cov_type="cluster", cov_kwds=robust) for m in models]).loc["x"]
            runs.append([[own.mean, own.se, own.ci_lower, own.ci_upper], pooled.iloc[:4]])
        for name, (mean, se, lower, upper) in zip(
            ("contrast", "impute"), np.transpose(runs, (1, 2, 0)), strict=True
        ):
            covered, ratio = ((lower < truth) & (truth < upper)).mean(), np.sqrt(se @ se / samples)
            bias = f"{100 * (mean.mean() - truth):+.1f}"
            rows.append((lacking, name, bias, f"{ratio / mean.std(ddof=1):.2f}", f"{covered:.0%}"))
    table(("Lacking", "By", "Bias, in points", "Standard error / spread", "Coverage"), rows)


if __name__ == "__main__":
    samples = int(sys.argv[-1]) if sys.argv[-1].isdigit() else 100
    if sys.argv[1] == "cohorts":
        cohorts(sys.argv[2], samples)
    else:
        {"shifts": shifts, "clusters": clusters}[sys.argv[1]](samples)
