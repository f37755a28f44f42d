"""Stored results of cegpy and stagedtrees: the same scores, and a search at least as good."""

import json
import math

import pandas as pd
import pytest

import cegformula as cf

NAMES = "medical falls Asym Pokemon PhDArticles covid_patients trajectories Titanic".split()  # noqa: SIM905
ASSESSED = 'HousingAssessment in ["Communal Assessed", "Community Assessed"]'


def load(shared, name):
    about = json.loads((shared / "peers" / f"{name}.json").read_text())
    text = dict.fromkeys(about["order"], str)
    data = pd.read_csv(shared / "peers" / f"{name}.csv", dtype=text, keep_default_na=False)
    return about, data, " > ".join(f"`{column}`" for column in about["order"])


def runs(about, package):
    return {run["run"]: run for run in about["results"] if run["package"].startswith(package)}


@pytest.mark.parametrize("name", NAMES)
def test_cegpy(shared, name):
    about, data, formula = load(shared, name)
    formula = formula.replace("`Treatment`", f"when(Treatment, {ASSESSED})")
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
