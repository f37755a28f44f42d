"""`predict` and `sample` after their first use, side by side with statsmodels and stagedtrees."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import cegformula as cf
from benchmarks.timing import best, duration, has_stagedtrees, run_r, table

FORMULA = "death ~ cut(age, [40, 60]) > sex > miss(hbp) > hbp"
LOGIT = "died ~ band(age) + sex + pressure"
MANY_ROWS = 1_000_000
PEER_ROWS = 10_000
R_CODE = """
suppressMessages(library(stagedtrees))
data <- read.csv("{path}", stringsAsFactors = TRUE)
model <- stages_bhc(full(data, lambda = 1))
new <- data[sample(nrow(data), {rows}, TRUE), ]
time <- function(f) min(replicate(3, system.time(f())[["elapsed"]]))
cat(time(function() predict(model, new, class = "death", prob = TRUE)),
    time(function() sample_from(model, {rows})))
"""


def band(age):
    return pd.cut(age, [-np.inf, 40, 60, np.inf])


def _row(job, ours, peer, theirs):
    return [job, duration(ours), peer, duration(theirs), f"{theirs / ours:,.0f}x"]


def against_statsmodels(data):
    data = data.assign(died=(data["death"] == "yes").astype(int))
    data["pressure"] = data["hbp"].astype(object).fillna("missing").astype("category")
    many = data.sample(MANY_ROWS, replace=True, random_state=0).reset_index(drop=True)

    def ours():
        return cf.ceg(FORMULA, data).fit()

    def theirs():
        return smf.logit(LOGIT, data).fit(disp=False)

    predictions = [best(lambda res=res: res.predict(many), 3) for res in (ours(), theirs())]
    return [
        _row(f"predict {MANY_ROWS:,} rows", predictions[0], "statsmodels logit", predictions[1]),
    ]


def against_stagedtrees(data):
    columns = {"age": band(data["age"]), "sex": data["sex"], "hbp": data["hbp"]}
    plain = pd.DataFrame({**columns, "death": data["death"]}).astype(object).fillna("missing")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "nhefs.csv")
        plain.to_csv(path, index=False)
        theirs = run_r(R_CODE.format(path=path.as_posix(), rows=PEER_ROWS)).split()
    res = cf.ceg(FORMULA, data).fit()
    new = data.sample(PEER_ROWS, replace=True, random_state=0)
    jobs = {"predict": lambda: res.predict(new), "sample": lambda: res.sample(PEER_ROWS)}
    return [
        _row(f"{name} {PEER_ROWS:,} rows", best(job), "stagedtrees", float(seconds))
        for (name, job), seconds in zip(jobs.items(), theirs, strict=True)
    ]


def main():
    data = cf.datasets.load("nhefs")
    rows = against_statsmodels(data)
    if has_stagedtrees():
        rows += against_stagedtrees(data)
    else:
        print("R with stagedtrees is not installed, so it is left out.\n")
    table(["Job", "cegformula", "Peer", "Peer's time", "Speed-up"], rows)


if __name__ == "__main__":
    main()
