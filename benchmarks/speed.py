"""Time every public call through Python, rpy2 and plain R, beside stagedtrees' own.

    python -m benchmarks.speed [STUDY ...] [--python-only]

The studies are those of `benchmarks.speed_inputs`, and by default all are run. Each call is made
on a fresh fit, so it pays for whatever it computes on first use. The R columns need R and rpy2, and
the peer's need stagedtrees. A call that is refused, or that the peer lacks, is marked "-".
"""

import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt

import cegformula as cf
from benchmarks.speed_inputs import STUDIES
from benchmarks.timing import duration, has_stagedtrees, load_r_package, run_r, table

# A call is repeated until it has had this long, or this many tries, and the best counts.
SECONDS_PER_CALL, MOST_REPEATS = 1, 3

# Ours in Python, ours in R, and stagedtrees'.
CALLS = {
    "ceg + fit": ("ceg().fit()", "fit(build())", "search()"),
    "ceg + fit, BIC": (
        "ceg().fit(score='bic')",
        "fit(build(), score = 'bic')",
        "search()",
    ),
    "summary": ("str(res.summary())", "as_text(summary(res))", "summary(peer)"),
    "summary, min_count": (
        "str(res.summary(min_count=8))",
        "as_text(summary(res, min_count = 8))",
        None,
    ),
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
    "contrast, conditional odds ratio": (
        "res.contrast(high, low, scale='conditional_odds_ratio')",
        "contrast(res, high, low, scale = 'conditional_odds_ratio')",
        None,
    ),
    "effects": ("res.effects()", "effects(res)", None),
    "tipping_point": (
        "res.tipping_point(high, low, gap)",
        "tipping_point(res, high, low, gap)",
        None,
    ),
    "groups": ("res.groups()", "groups(res)", None),
    "curves": ("res.curves()", "curves(res)", None),
    "trajectory": ("res.trajectory('x2')", "trajectory(res, 'x2')", None),
    "table_one": ("str(model.table_one('x2'))", "as_text(table_one(mod, 'x2'))", None),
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
        "ceg(missing='mar').fit()",
        "fit(build(missing = 'mar'))",
        None,
    ),
    "compare_ignorability": ("model.compare_ignorability()", "compare_ignorability(mod)", None),
    "impute": ("res.impute(data, 5)", "impute(res, data, 5)", None),
    "reduce": ("res.reduce().rules", "reduce(res)$rules", None),
    "plot": ("draw(res.plot())", "plot(res)", None),
    "plot_tree": ("draw(res.plot_tree())", "plot_tree(res)", "plot(peer)"),
    "plot_risks": ("draw(res.plot_risks())", "plot_risks(res)", None),
    "plot_coclustering": ("draw(res.plot_coclustering('y'))", "plot_coclustering(res, 'y')", None),
    "plot_missing": ("draw(model.plot_missing())", "plot_missing(mod)", None),
    "plot_effects": ("draw(res.plot_effects())", "plot_effects(res)", None),
    "plot_sensitivity": ("draw(res.plot_sensitivity(gap))", "plot_sensitivity(res, gap)", None),
    "plot_tipping_point": (
        "draw(res.plot_tipping_point(high, low, gap))",
        "plot_tipping_point(res, high, low, gap)",
        None,
    ),
    "plot_curves": ("draw(res.plot_curves())", "plot_curves(res)", None),
    "plot_waves": ("draw(res.plot_waves('x2'))", "plot_waves(res, 'x2')", None),
    "to_dot": ("res.to_dot()", "to_dot(res)", None),
    "to_tikz": ("res.to_tikz()", "to_tikz(res)", None),
    "report": ("res.report(file)", "report(res, file)", None),
    "report of an exposure": ("res.report(file, 'x2')", "report(res, file, 'x2')", None),
    "report in Word": ("res.report(f'{file}.docx')", "report(res, paste0(file, '.docx'))", None),
    "save + load": ("res.save(file), cf.load(file)", "{ceg_save(res, file); ceg_load(file)}", None),
}

R_SETUP = """
data <- read.csv("{csv}", stringsAsFactors = TRUE, na.strings = "")
build <- function(...) ceg("{formula}", data, {options}...)
new <- data[1:1000, ]; file <- tempfile(); png(tempfile())
yes <- list(y = "yes"); low <- list(x2 = "a"); high <- list(x2 = "b"); gap <- list(x1 = "a")
clock <- function(call, fresh) {{
  times <- c()
  while (length(times) < {repeats} && sum(times) < {seconds}) {{
    fresh(); start <- Sys.time()
    if (inherits(try(eval(call, globalenv()), silent = TRUE), "try-error")) return(NA)
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }}
  min(times)
}}
"""
R_OURS = """
null <- fit(build(), staging = "independent")
fresh <- function() res <<- fit(mod <<- build())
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


def draw(axes):
    axes.figure.canvas.draw()
    plt.close(axes.figure)


def in_python(study, folder, calls):
    ceg = partial(cf.ceg, study.formula, study.data, **study.options)
    names = {"cf": cf, "ceg": ceg, "data": study.data, "new": study.data[:1000], "draw": draw}
    names |= {"null": ceg().fit(staging="independent"), "file": folder / "out"}
    names |= {"yes": {"y": "yes"}, "low": {"x2": "a"}, "high": {"x2": "b"}, "gap": {"x1": "a"}}
    for call in calls:
        times = []
        while sum(times) < SECONDS_PER_CALL and len(times) < MOST_REPEATS:
            names["model"] = ceg()
            names["res"], start = names["model"].fit(), time.perf_counter()
            try:
                eval(call, names)
            except cf.CEGError:
                break
            times.append(time.perf_counter() - start)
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
    study = STUDIES[name]()
    pythons, ours, theirs = zip(*CALLS.values(), strict=True)
    columns = {"Python": list(in_python(study, folder, pythons))}
    if not python_only:
        study.data.to_csv(folder / "data.csv", index=False)
        setup = R_SETUP.format(
            csv=folder / "data.csv",
            formula=study.formula,
            options="".join(f"{key} = {value!r}, " for key, value in study.options.items()),
            seconds=SECONDS_PER_CALL,
            repeats=MOST_REPEATS,
        )
        columns["rpy2"] = in_r(setup + R_OURS, ours, through_rpy2)
        columns["R"] = in_r(load_r_package(folder) + setup + R_OURS, ours, run_r)
        if study.has_peer and has_stagedtrees():
            columns["stagedtrees"] = in_r(setup + R_PEER, theirs, run_r)
    cells = {key: [duration(t) if t else "-" for t in times] for key, times in columns.items()}
    if "stagedtrees" in columns:
        pairs = zip(columns["Python"], columns["stagedtrees"], strict=True)
        cells["Their time / Python's"] = [ratio(b / a) if a and b else "-" for a, b in pairs]
    print(f"### {name}: {len(study.data):,} rows, {len(study.terms)} predictors\n")
    table(["Call", *cells], zip(CALLS, *cells.values(), strict=True))


if __name__ == "__main__":
    plt.switch_backend("Agg")
    warnings.simplefilter("ignore", cf.CEGWarning)
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in [name for name in sys.argv[1:] if name in STUDIES] or STUDIES:
            measure(chosen, "--python-only" in sys.argv, Path(scratch))
