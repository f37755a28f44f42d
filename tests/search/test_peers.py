"""Stored results of cegpy and stagedtrees: the same scores, and a search at least as good.

Those on our own examples are in tests/files, each with its call. Those on the peers' examples are
in ../shared, since we don't ship their data.
"""

import json
import math
from pathlib import Path

import pandas as pd
import pytest

import cegformula as cf

OURS = json.loads((Path(__file__).parents[1] / "files" / "staged_trees.json").read_text())
THEIRS = "medical falls Asym Pokemon PhDArticles covid_patients trajectories Titanic".split()  # noqa: SIM905
NAMES = [*OURS, *THEIRS]
ASKED_WHEN = {
    "Treatment": 'HousingAssessment in ["Communal Assessed", "Community Assessed"]',
    "prev_preterm": 'prev_pregnancy == "yes"',
}


def load(shared, name):
    """A table of counts, in which an empty label marks a question that was not asked."""
    if name in OURS:
        about = OURS[name]
        data = cf.datasets.load(name)[about["order"]].astype(object).fillna("missing")
        data = data.replace({"prev_preterm": {"missing": ""}}).value_counts().reset_index()
    else:
        about = json.loads((shared / "peers" / f"{name}.json").read_text())
        text = dict.fromkeys(about["order"], str)
        data = pd.read_csv(shared / "peers" / f"{name}.csv", dtype=text, keep_default_na=False)
    return about, data, " > ".join(f"`{column}`" for column in about["order"])


def runs(about, package):
    return {run["run"]: run for run in about["results"] if run["package"].startswith(package)}


@pytest.mark.parametrize("name", NAMES)
def test_cegpy(shared, name):
    about, data, formula = load(shared, name)
    for column, condition in ASKED_WHEN.items():
        formula = formula.replace(f"`{column}`", f"when({column}, {condition})")
    model = cf.ceg(
        formula,
        data.mask(data == ""),
        freq_weights="count",
        prior="edges",
        paths="observed",
        max_parents=None,
    )
    found = runs(about, "cegpy")
    run = found.get("within_variable", found["default"])
    theirs = run["log_marginal_likelihood"]
    assert model.score(run["stages"]) == pytest.approx(theirs, abs=1e-7)
    saturated = found["default"]["saturated_log_marginal_likelihood"]
    assert model.score("saturated") == pytest.approx(saturated, abs=1e-7)
    assert model.fit().log_marginal_likelihood >= theirs - 1e-7


@pytest.mark.parametrize("name", NAMES)
def test_stagedtrees(shared, name):
    about, data, formula = load(shared, name)
    model = cf.ceg(formula, data.replace("", "(none)"), freq_weights="count", max_parents=None)
    by_bic, by_aic = model.fit(score="bic"), model.fit(score="aic")
    # stagedtrees counts parameters for a variable's unobserved situations, and we don't.
    unused, paths = 0, 1
    for node, levels in model.levels.items():
        unused += (len(levels) - 1) * (len(model.situations(node)) < paths)
        paths *= len(levels)
    for run in runs(about, "stagedtrees").values():
        res = model.fit(staging=run["stages"])
        assert res.llf == pytest.approx(run["loglik"], abs=1e-7)
        assert res.df_model + unused == run["df"]
        assert res.bic + unused * math.log(about["n"]) == pytest.approx(run["bic"], abs=1e-6)
        assert res.aic + 2 * unused == pytest.approx(run["aic"], abs=1e-6)
        assert by_bic.bic <= res.bic + 1e-6
        assert by_aic.aic <= res.aic + 1e-6
