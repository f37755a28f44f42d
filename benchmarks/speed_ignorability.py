"""A fit that sums over missing values, beside stagedtrees' structural EM.

Run as `python -m benchmarks.speed_ignorability [rows]`.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import cegformula as cf
from benchmarks.timing import best, duration, has_stagedtrees, run_r, table

NAMES = [f"v{j}" for j in range(6)]
LEVELS = np.array(["a", "b"])
PATHS = np.array(list(itertools.product((0, 1), repeat=len(NAMES))))


def frame(rows):
    """Each variable depends on the two before it, and lacks a fifth of its values at random."""
    rng = np.random.default_rng(0)
    codes = [np.zeros(rows, dtype=int)] * 2
    for _ in NAMES:
        codes.append((rng.random(rows) < expit(1.5 * codes[-1] - codes[-2] - 0.3)).astype(int))
    data = pd.DataFrame(LEVELS[np.column_stack(codes[2:])], columns=NAMES)
    return data.mask(rng.random(data.shape) < 0.2).dropna(how="all")


def log_likelihood(data, chances):
    """Of the recorded values, given the probability of each of the paths."""
    agrees = np.ones((len(data), len(PATHS)), dtype=bool)
    for name, edges in zip(NAMES, PATHS.T, strict=True):
        agrees &= data[[name]].to_numpy(object) != LEVELS[1 - edges]
    with np.errstate(divide="ignore"):
        return np.log(agrees @ chances).sum()


def path_chances(res):
    """The probability of each path, given the selected staging."""
    estimates, chances = res.conditional.params.to_dict(), np.ones(len(PATHS))
    for j, (name, stages) in enumerate(res.staging.items()):
        stage = {path: s for s, paths in enumerate(stages) for path in paths}
        chances *= [estimates[name, stage[tuple(p[:j])], p[j]] for p in LEVELS[PATHS].tolist()]
    return chances


def stagedtrees(data):
    """The time of `stages_em` with its defaults, its stages, and its paths' probabilities."""
    with tempfile.TemporaryDirectory() as folder:
        rows, paths = Path(folder, "rows.csv"), Path(folder, "paths.csv")
        data.to_csv(rows, index=False, na_rep="NA")
        pd.DataFrame(LEVELS[PATHS], columns=NAMES).to_csv(paths, index=False)
        printed = run_r(f"""
            library(stagedtrees)
            d <- read.csv("{rows.as_posix()}", stringsAsFactors = TRUE)
            took <- system.time(m <- stages_em(full(d), data = d))
            chances <- prob(m, read.csv("{paths.as_posix()}"))
            stages <- 1 + sum(sapply(m$stages, function(s) length(unique(s))))
            cat(took[["user.self"]], stages, format(chances, digits = 17))
        """)
    seconds, stages, *chances = map(float, printed.split())
    return seconds, int(stages), np.array(chances)


def ours(data, score):
    def fit():
        return cf.ceg(" > ".join(NAMES), data, missing="mar").fit(staging="free", score=score)

    res = fit()
    return best(fit, 3), int(res.search["stages"].sum()), path_chances(res)


def main(rows):
    data = frame(rows)
    fits = {"cegformula": ours(data, "bayes"), 'cegformula, score="bic"': ours(data, "bic")}
    if has_stagedtrees():
        fits["stagedtrees, stages_em"] = stagedtrees(data)
    slowest = max(seconds for seconds, _, _ in fits.values())
    table(
        (f"64 paths, {len(data):,} rows, 20% missing", "Time", "Speed", "Stages", "Log-likelihood"),
        [
            (name, duration(s), f"{slowest / s:,.0f}x", stages, f"{log_likelihood(data, p):,.1f}")
            for name, (s, stages, p) in fits.items()
        ],
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
