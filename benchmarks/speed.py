"""Time every public call through Python, rpy2 and plain R, beside stagedtrees' own.

    python -m benchmarks.speed [small wide deep large] [--python-only]

Each call is made on a fresh fit, so it pays for whatever it computes on first use. The R columns
need R and rpy2, and the peer's need stagedtrees. Calls that both would refuse, or
that the peer lacks, are marked "-".
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import cegformula as cf
from benchmarks.timing import duration, has_stagedtrees, load_r_package, run_r, table

# Rows, the levels of each predictor, and whether stagedtrees can hold the whole tree.
INPUTS = {
    "small": (3_000, [3, 2, 3], True),
    "wide": (60_000, [4, 3, 5, 3, 4], True),
    "deep": (20_000, [2, 3] * 9, False),
    "large": (600_000, [4, 3, 5, 3, 4], True),
}
SECONDS_PER_CALL = 0.5

# Ours in Python, ours in R, and stagedtrees'.
CALLS = {
    "ceg + fit": ("cf.ceg(formula, data).fit()", "fit(ceg(form, data))", "search()"),
    "ceg + fit, BIC": (
        "cf.ceg(formula, data).fit(score='bic')",
        "fit(ceg(form, data), score = 'bic')",
        "search()",
    ),
    "summary": ("str(res.summary())", "as_text(summary(res))", "summary(peer)"),
    "stages": ("res.stages", "stages(res)", None),
    "conf_int": ("res.conf_int()", "confint(res)", "confint(peer)"),
    "conditional conf_int": (
        "res.conditional.conf_int()",
        "confint(conditional(res))",
        "confint(peer)",
    ),
    "positions": ("res.positions", "positions(res)", "stagedtrees::ceg(peer)"),
    "bic": ("res.bic", "BIC(res)", "BIC(peer)"),
    "bayes_factors": ("res.bayes_factors", "bayes_factors(res)", None),
    "alternatives": ("res.alternatives('y')", "alternatives(res, 'y')", None),
    "coclustering": ("res.coclustering('y')", "coclustering(res, 'y')", None),
    "compare": ("res.compare(null)", "compare(res, null)", "stagedtrees::lr_test(none, peer)"),
    "predict, 1,000 rows": (
        "res.predict(new)",
        "predict(res, new)",
        "predict(peer, full[1:1000, ], 'y', prob = TRUE)",
    ),
    "get_prediction": (
        "res.get_prediction(new).summary_frame()",
        "summary_frame(get_prediction(res, new))",
        None,
    ),
    "probability": (
        "res.probability(yes, low)",
        "probability(res, yes, low)",
        "stagedtrees::prob(peer, unlist(yes), unlist(low))",
    ),
    "contrast": (
        "res.contrast(high, low)",
        "contrast(res, high, low)",
        "stagedtrees::potential_outcomes(peer, 'y', 'x2')",
    ),
    "sample, 1,000 rows": (
        "res.sample(1000)",
        "simulate(res, 1000)",
        "stagedtrees::sample_from(peer, 1000)",
    ),
    "prior_sensitivity": ("res.prior_sensitivity()", "prior_sensitivity(res)", None),
    "mar_diagnostics": ("res.mar_diagnostics().tests", "mar_diagnostics(res)$tests", None),
    "bounds": ("res.bounds(yes, gap)", "bounds(res, yes, gap)", None),
    "sensitivity": ("res.sensitivity(gap)", "sensitivity(res, gap)", None),
    "missing_patterns": ("model.missing_patterns()", "missing_patterns(mod)", None),
    "missing_table": ("str(model.missing_table())", "as_text(missing_table(mod))", None),
    "situations": ("model.situations('y')", "situations(mod, 'y')", None),
    "prior_table": ("model.prior_table()", "prior_table(mod)", None),
    "fit, missing='mar'": (
        "cf.ceg(formula, data, missing='mar').fit()",
        "fit(ceg(form, data, missing = 'mar'))",
        None,
    ),
    "compare_ignorability": ("model.compare_ignorability()", "compare_ignorability(mod)", None),
    "impute": ("res.impute(new, 5)", "impute(res, new, 5)", None),
    "reduce": ("res.reduce().rules", "reduce(res)$rules", None),
    "plot": ("draw(res.plot())", "plot(res)", None),
    "plot_tree": ("draw(res.plot_tree())", "plot_tree(res)", "plot(peer)"),
    "plot_risks": ("draw(res.plot_risks())", "plot_risks(res)", None),
    "plot_coclustering": ("draw(res.plot_coclustering('y'))", "plot_coclustering(res, 'y')", None),
    "plot_missing": ("draw(model.plot_missing())", "plot_missing(mod)", None),
    "to_dot": ("res.to_dot()", "to_dot(res)", None),
    "to_tikz": ("res.to_tikz()", "to_tikz(res)", None),
    "report": ("res.report(file)", "report(res, file)", None),
    "save + load": ("res.save(file), cf.load(file)", "{ceg_save(res, file); ceg_load(file)}", None),
}

R_SETUP = """
data <- read.csv("{csv}", stringsAsFactors = TRUE, na.strings = "")
form <- "{formula}"; new <- data[1:1000, ]; file <- tempfile(); png(tempfile())
yes <- list(y = "yes"); low <- list(x2 = "a"); high <- list(x2 = "b"); gap <- list(x1 = "a")
clock <- function(call, fresh) {{
  times <- c()
  while (length(times) < 2 || (length(times) < 5 && sum(times) < {seconds})) {{
    fresh(); start <- Sys.time()
    if (inherits(try(eval(call, globalenv()), silent = TRUE), "try-error")) return(NA)
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
    if (times[1] > 10 * {seconds}) break
  }}
  min(times)
}}
"""
R_OURS = """
mod <- ceg(form, data); null <- fit(mod, staging = "independent")
fresh <- function() res <<- fit(mod)
"""
# stagedtrees has no missing edges, so it gets the same tree with missing as a level.
R_PEER = """
full <- data; levels(full$x1) <- c(levels(full$x1), "gap"); full$x1[is.na(full$x1)] <- "gap"
search <- function() stagedtrees::stages_fbhc(stagedtrees::full(full))
peer <- search(); none <- stagedtrees::indep(full); fresh <- function() NULL
"""
RPY2 = (
    "import sys, cegformula.rbridge as b, rpy2.robjects as ro; b.attach(); ro.r(sys.stdin.read())"
)


def cohort(rows, levels):
    """Each variable leans on the one before, the outcome on all, and x1 is sometimes missing."""
    rng = np.random.default_rng(rows + len(levels))
    columns, last, lean = {}, np.zeros(rows, dtype=int), np.zeros(rows)
    for i, k in enumerate(levels):
        last = np.where(rng.random(rows) < 0.2, last % k, rng.integers(k, size=rows))
        lean += rng.normal(0, 0.4, k)[last]
        shown = np.where(rng.random(rows) < 0.1 * (i == 1), -1, last)
        columns[f"x{i}"] = pd.Categorical.from_codes(shown, list("abcde"[:k]))
    event = rng.logistic(size=rows) < lean - 1
    data = pd.DataFrame({**columns, "y": pd.Categorical.from_codes(event * 1, ["no", "yes"])})
    return "y ~ " + " > ".join(columns), data


def draw(axes):
    axes.figure.canvas.draw()
    plt.close(axes.figure)


def in_python(formula, data, folder):
    model = cf.ceg(formula, data)
    names = {"cf": cf, "formula": formula, "data": data, "model": model, "draw": draw}
    names |= {"new": data[:1000], "null": model.fit(staging="independent"), "file": folder / "out"}
    names |= {"yes": {"y": "yes"}, "low": {"x2": "a"}, "high": {"x2": "b"}, "gap": {"x1": "a"}}
    for call, _, _ in CALLS.values():
        times = []
        while len(times) < 2 or (len(times) < 5 and sum(times) < SECONDS_PER_CALL):
            names["res"], start = model.fit(), time.perf_counter()
            try:
                eval(call, names)
            except cf.LimitError:
                break
            times.append(time.perf_counter() - start)
            if times[0] > 10 * SECONDS_PER_CALL:
                break
        yield min(times, default=None)


def in_r(setup, calls, run):
    timed = (
        f'cat("@", clock(quote({call}), fresh), "\\n")' if call else 'cat("@ NA\\n")'
        for call in calls
    )
    lines = [
        line.split()[1] for line in run(setup + "\n".join(timed)).splitlines() if line[:1] == "@"
    ]
    return [None if text == "NA" else float(text) for text in lines]


def through_rpy2(code):
    command = [sys.executable, "-c", RPY2]
    return subprocess.run(command, input=code, capture_output=True, text=True, check=True).stdout


def ratio(times):
    return "<0.01" if times < 0.005 else f"{times:,.2f}"


def measure(name, python_only, folder):
    rows, levels, peer_fits = INPUTS[name]
    formula, data = cohort(rows, levels)
    columns = {"Python": list(in_python(formula, data, folder))}
    if not python_only:
        data.to_csv(folder / "data.csv", index=False)
        setup = R_SETUP.format(csv=folder / "data.csv", formula=formula, seconds=SECONDS_PER_CALL)
        _, ours, theirs = zip(*CALLS.values(), strict=True)
        columns["rpy2"] = in_r(setup + R_OURS, ours, through_rpy2)
        columns["R"] = in_r(load_r_package(folder) + setup + R_OURS, ours, run_r)
        if peer_fits and has_stagedtrees():
            columns["stagedtrees"] = in_r(setup + R_PEER, theirs, run_r)
    cells = {key: [duration(t) if t else "-" for t in times] for key, times in columns.items()}
    if "stagedtrees" in columns:
        pairs = zip(columns["Python"], columns["stagedtrees"], strict=True)
        cells["Their time / Python's"] = [ratio(b / a) if a and b else "-" for a, b in pairs]
    print(f"### {name}: {rows:,} rows, {len(levels)} predictors\n")
    table(["Call", *cells], zip(CALLS, *cells.values(), strict=True))


if __name__ == "__main__":
    plt.switch_backend("Agg")
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in [name for name in sys.argv[1:] if name in INPUTS] or INPUTS:
            measure(chosen, "--python-only" in sys.argv, Path(scratch))
