"""Stages by splits against known truths and real cohorts, with partykit's ctree beside them.

python -m benchmarks.splits noise
python -m benchmarks.splits truths [samples]
python -m benchmarks.splits cohorts FOLDER     (which holds data/nhefs.csv and so on)
python -m benchmarks.splits speed

ctree gets the same bins, with missing as a level, and its default settings.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import betaincinv

import cegformula as cf
from benchmarks import splits_truths as truths
from benchmarks.timing import best, duration, run_r, table
from cegformula.core import describe
from tests import cohorts

# Predictors, rows and samples.
NOISE = [(2, 300, 200), (5, 300, 200), (5, 3_000, 100), (30, 300, 60), (30, 3_000, 40)]
NOISE += [(2, 100_000, 60), (5, 100_000, 60), (12, 10_000, 40), (30, 100_000, 10)]
FOLDS, REPEATS = 5, 2
_READ = """suppressMessages(library(partykit))
read <- function(file) {
  d <- read.csv(file)
  for (name in setdiff(names(d), "held"))
    d[[name]] <- factor(d[[name]], ordered = startsWith(name, "o"))
  d
}
"""


def for_ctree(model):
    """A column of codes for each variable. Those named o... are ordered, and y is the outcome."""
    data = model._data
    codes, columns = data.cells.codes[data.rows.cell], {}
    for j, node in enumerate(data.tree.nodes[:-1]):
        if node.kind == "value":
            ordered = node.ordered and codes[:, j].min() >= 0
            columns[f"{'o' if ordered else 'x'}{j}"] = codes[:, j]
    return pd.DataFrame(columns).assign(y=codes[:, -1])


def ctree_leaves(frames):
    """Each row's leaf, from a tree on the rows of its frame that are not `held` out."""
    with tempfile.TemporaryDirectory() as folder:
        for i, frame in enumerate(frames):
            frame.to_csv(f"{folder}/{i}.csv", index=False)
        printed = run_r(f"""{_READ}
            for (i in 0:{len(frames) - 1}) {{
              d <- read(paste0("{folder}/", i, ".csv"))
              fitted <- d[if (is.null(d$held)) TRUE else d$held == 0, names(d) != "held"]
              cat(predict(ctree(y ~ ., fitted), d, type = "node"), "\\n")
            }}""")
    return [np.array(line.split(), dtype=int) for line in printed.splitlines()]


def outcome_only(model):
    """The default fit of the outcome, without the time that the other nodes would take."""
    return model.fit(staging={name: [[()]] for name in model.nodes[:-1]}, progress=False)


def one_stage_on_noise(predictors, rows, samples):
    rng, ones = np.random.default_rng([predictors, rows]), []
    for _ in range(samples):
        data = truths.noise(rng, rows, predictors)[0]
        ones.append(outcome_only(cf.ceg(truths.formula(data), data)).search["stages"].iloc[-1] == 1)
    return np.mean(ones)


def noise():
    found = [(*own, f"{one_stage_on_noise(*own):.1%}") for own in NOISE]
    table(["Predictors", "Rows", "Samples", "One stage"], found)


def judge(truth, rows, samples, with_ctree=False):
    """Means over samples. Coverage and width are over all stages, as `res.stages` gives them."""
    rng, found, stages, frames = np.random.default_rng([rows, *truth.__name__.encode()]), [], [], []
    for _ in range(samples):
        data, risk = truth(rng, rows)
        res = outcome_only(cf.ceg(truths.formula(data), data))
        group, own = res.groups().to_numpy(int), res.stages.query("node == 'y' and edge == 1")
        true = np.bincount(group, risk) / np.bincount(group)
        lower, upper = own.ci_lower.to_numpy(), own.ci_upper.to_numpy()
        plain = np.subtract(*_clopper_pearson(own["count"].to_numpy(), own.n.to_numpy())[::-1])
        stages += zip((lower <= true) & (true <= upper), (upper - lower) / plain, strict=True)
        found.append((len(own), truths.adjusted_rand(group, risk)))
        frames += [(for_ctree(res.model), risk)] if with_ctree else []
    names = ["stages", "rand", "coverage", "width"]
    figures = dict(zip(names, [*np.mean(found, axis=0), *np.mean(stages, axis=0)], strict=True))
    if frames:
        pairs = zip(ctree_leaves([frame for frame, _ in frames]), frames, strict=True)
        theirs = [(len(set(own)), truths.adjusted_rand(own, risk)) for own, (_, risk) in pairs]
        figures["ctree leaves"], figures["ctree rand"] = np.mean(theirs, axis=0)
    return figures | {"intervals": len(stages), "widest": max(width for _, width in stages)}


def _clopper_pearson(events, n):
    lower = np.where(events > 0, betaincinv(np.maximum(events, 1), n - events + 1, 0.025), 0)
    return lower, np.where(events < n, betaincinv(events + 1, np.maximum(n - events, 1), 0.975), 1)


def known_truths(samples=60):
    every = (truths.noise, *truths.DESIGNED_FOR, *truths.OTHERS, *truths.WITHOUT_GROUPS)
    found = {
        (truth.__name__, rows): judge(truth, rows, int(samples), with_ctree=rows == 3_000)
        for rows in (3_000, 600, 20_000)
        for truth in every
    }
    frame = pd.DataFrame(found).T
    print(frame.round(3).to_string())
    print(f"Coverage over all: {np.average(frame.coverage, weights=frame.intervals):.3f}")


def _log_loss(group, level, held):
    """Of the held-out rows, from their groups' fitted rows and half a row at each level."""
    counts = np.full((group.max() + 1, level.max() + 1), 0.5)
    np.add.at(counts, (group[~held], level[~held]), 1)
    return -np.log((counts / counts.sum(axis=1, keepdims=True))[group, level][held]).mean()


def real_cohorts(folder):
    warnings.simplefilter("ignore", cf.CEGWarning)
    found, rng = [], np.random.default_rng(0)
    for name, formula in cohorts.WIDE_FORMULAS.items():
        data = cohorts.read(Path(folder), name)
        res = cf.ceg(formula, data).fit()
        coded = for_ctree(res.model)
        data, coded = data[coded.y.to_numpy() >= 0], coded[coded.y >= 0]
        folds = [rng.permutation(len(data)) % FOLDS for _ in range(REPEATS)]
        held = [fold == k for fold in folds for k in range(FOLDS)]
        ours = [
            outcome_only(cf.ceg(formula, data[~own])).groups(data).to_numpy(int) for own in held
        ]
        theirs = ctree_leaves([coded.assign(held=own.astype(int)) for own in held])
        losses = [
            np.mean(
                [_log_loss(g, coded.y.to_numpy(), own) for g, own in zip(each, held, strict=True)]
            )
            for each in (ours, theirs)
        ]
        staged = res._fit.nodes[-1]
        rules = describe.RuleWords(res._fit.tree, staged.situations).stages(staged.splits)
        sizes = [f"{np.mean([len(set(g)) for g in each]):.1f}" for each in (ours, theirs)]
        found.append(
            [name, len(rules), sum(map(len, rules)), *sizes, f"{losses[0] / losses[1]:.3f}"]
        )
    table(
        ["Cohort", "Stages", "Rules", "Stages in folds", "ctree's leaves", "Log-loss ratio"], found
    )


def speed():
    """CPU time from a frame of factors to the groups. ctree's leaves out R's start and reading."""
    found = []
    for truth in (truths.noise, truths.two_rules, truths.main_effects):
        for rows in (3_000, 100_000, 1_000_000):
            data = truth(np.random.default_rng(0), rows)[0]
            formula = truths.formula(data)
            ours = best(lambda f=formula, d=data: cf.ceg(f, d).fit().stages, 5, time.process_time)
            with tempfile.TemporaryDirectory() as folder:
                for_ctree(cf.ceg(formula, data)).to_csv(f"{folder}/d.csv", index=False)
                theirs = run_r(f"""{_READ}
                    d <- read("{folder}/d.csv")
                    once <- function() sum(system.time(ctree(y ~ ., d))[1:2])
                    cat(min(replicate({1 if rows > 100_000 else 3}, once())))""")
            times = duration(ours), duration(float(theirs)), f"{float(theirs) / ours:.1f}x"
            found.append([truth.__name__, f"{rows:,}", *times])
    table(["Truth", "Rows", "To res.stages", "ctree", "Ratio"], found)


if __name__ == "__main__":
    parts = {"noise": noise, "truths": known_truths, "cohorts": real_cohorts, "speed": speed}
    parts[sys.argv[1]](*sys.argv[2:])
