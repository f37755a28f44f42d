"""From a frame of 100,000 rows to a fitted model, beside stagedtrees, cegpy and statsmodels.

Name sections to run only those: `python -m benchmarks.speed_search cegpy deep`.
"""

import sys
import tempfile
import tracemalloc
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

import cegformula as cf
from benchmarks.timing import best, duration, has_stagedtrees, run_r, table

ROWS = 100_000


def frame(variables, levels=2, missing=0.0):
    """Each variable depends on the two before it. All but the last lack a share of their values."""
    rng = np.random.default_rng([variables, levels])
    codes = [np.zeros(ROWS, dtype=int)] * 2
    for _ in range(variables):
        below = rng.dirichlet(np.full(levels, 5), (levels, levels)).cumsum(axis=2)[..., :-1]
        codes.append((rng.random((ROWS, 1)) > below[codes[-2], codes[-1]]).sum(axis=1))
    for column in codes[2:-1]:
        column[rng.random(ROWS) < missing] = -1
    labels = list("abcde"[:levels])
    return pd.DataFrame(
        {f"x{i}": pd.Categorical.from_codes(c, labels) for i, c in enumerate(codes[2:])}
    )


def ours(data, joined=" > ", prior="paths", **options):
    """The time of a fit, and its results."""

    def fit():
        model = cf.ceg(joined.join(data.columns), data, max_parents=None, prior=prior)
        return model.fit(**options)

    return best(fit), fit()


def stagedtrees(data, call):
    """The time of an R call on the frame `d`, and its BIC without the unobserved stages."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        data.to_csv(path, index=False, na_rep="missing")
        seconds, bic = run_r(f"""
            library(stagedtrees)
            d <- read.csv("{path.as_posix()}", stringsAsFactors = TRUE)
            times <- c()
            while (length(times) < 5 && sum(times) < 1) {{
              start <- Sys.time()
              m <- {call}
              times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
            }}
            empty <- sapply(names(m$stages), function(v) "UNOBSERVED" %in% m$stages[[v]])
            unused <- sum((lengths(m$tree)[names(empty)] - 1) * empty)
            cat(min(times), format(BIC(m) - unused * log(nrow(d)), digits = 15))
        """).split()
    return float(seconds), float(bic)


def ratio(theirs, mine):
    return duration(theirs), duration(mine), f"{theirs / mine:.1f}x"


def stages():
    shapes = [(n, 2, 0) for n in (5, 7, 9, 11, 13)] + [(5, 3, 0), (7, 3, 0), (4, 5, 0), (5, 5, 0)]
    rows = []
    for variables, levels, missing in [*shapes, (5, 2, 0.1), (7, 2, 0.1)]:
        data = frame(variables, levels, missing)
        theirs, bic = stagedtrees(data, "stages_fbhc(full(d))")
        seconds, res = ours(data, score="bic")
        shape = f"{levels} levels" + ", 10% missing" * bool(missing)
        about = shape, f"{res.search['situations'].iloc[-1]:,}"
        default = ratio(theirs, ours(data)[0])[1:]
        rows.append((*about, *ratio(theirs, seconds), f"{res.bic - bic:.1f}", *default))
    header = (
        "Variables",
        "Situations",
        "stages_fbhc",
        'score="bic"',
        "Ratio",
        "BIC, ours less theirs",
    )
    table((*header, "Default score", "Ratio"), rows)


def orders():
    rows = []
    for variables, levels in ((7, 2), (4, 3)):
        data = frame(variables, levels)
        theirs, bic = stagedtrees(data, "search_best(d)")
        seconds, res = ours(data, " + ", score="bic")
        about = f"{variables} of {levels} levels"
        rows.append((about, *ratio(theirs, seconds), f"{res.bic - bic:.1f}"))
    table(
        ("Variables ordered", "search_best", "cegformula", "Ratio", "BIC, ours less theirs"), rows
    )


def cegpy_score(data):
    from cegpy import StagedTree

    # Labels of its own for each variable make cegpy merge within variables only.
    return StagedTree(data).calculate_AHC_transitions()["Log Likelihood"]


def cegpy():
    rows = []
    for variables, levels in ((6, 2), (4, 3)):
        data = frame(variables, levels)
        data = data.apply(lambda x: x.cat.rename_categories(lambda label: x.name + label))
        found = []
        theirs = best(lambda data=data, found=found: found.append(cegpy_score(data)), 1)
        for method in ("auto", "ahc"):
            seconds, res = ours(data, prior="edges", method=method)
            lead = round(res.log_marginal_likelihood - found[0], 2) + 0
            about = f"{levels} levels", levels ** (variables - 1), method
            rows.append((*about, *ratio(theirs, seconds), f"{lead:.2f}"))
    header = "Variables", "Situations", "Method", "cegpy", "cegformula", "Ratio"
    table((*header, "Score, ours less theirs"), rows)


def deep():
    import statsmodels.formula.api as smf

    data = frame(31, missing=0.1).rename(columns={"x30": "y"})
    data["y"] = data["y"].cat.codes
    names = data.columns[:-1]
    # With missing as a level, the regression keeps every row too.
    filled = data.assign(**{x: data[x].cat.add_categories("none").fillna("none") for x in names})
    theirs = best(lambda: smf.logit("y ~ " + " + ".join(names), filled).fit(disp=0), 2)
    dropping = best(lambda: smf.logit("y ~ " + " + ".join(names), data).fit(disp=0), 2)
    rows = []
    for name, formula in (("y ~ x0 > x1 > ...", "y ~ " + " > ".join(names)), ("y ~ .", "y ~ .")):
        seconds = best(lambda formula=formula: cf.ceg(formula, data).fit(), 2)
        tracemalloc.start()
        cf.ceg(formula, data).fit()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        times = map(duration, (seconds, theirs, dropping))
        rows.append((name, *times, f"{peak / 1e6:.0f} MB"))
    header = "30 incomplete variables", "cegformula", "logit, all rows", "logit, complete rows"
    table((*header, "Our peak allocation"), rows)


def main(wanted):
    for section in (stages, orders, cegpy, deep):
        if wanted and section.__name__ not in wanted:
            continue
        if section in (stages, orders) and not has_stagedtrees():
            print(f"R can't load stagedtrees, so the {section.__name__} table is left out.\n")
        elif section is cegpy and not find_spec("cegpy"):
            print("cegpy is not installed, so its table is left out.\n")
        else:
            section()


if __name__ == "__main__":
    main(sys.argv[1:])
