"""The diagnostics of a censored outcome."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, chi2
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import survdiff

from tests.diagnostics import simulate
from tests.diagnostics.simulate import diagnostics


def statistic(result):
    return chi2.isf(result.tests["mar_pvalue"].iloc[0], 1)


def test_flchain_has_the_log_rank_statistic_and_the_risk_of_rs_survival_package(shared):
    data = pd.read_csv(shared / "data" / "flchain_followup.csv")
    data["band"] = pd.cut(data["age"], [0, 60, 75, 200], labels=False)
    result = diagnostics("Surv(days, death) ~ band > sex > miss(creatinine)", data, horizon=3650)
    assert statistic(result) == pytest.approx(17.03, abs=0.005)
    assert result.pooled["risk"].tolist() == pytest.approx([0.13407521])
    assert "13.4% of 1,350 missing rows" in str(result)


def test_tied_times_get_statsmodels_stratified_log_rank_test():
    formula, data = simulate.followed(np.random.default_rng(0), 600, effect=0.4)
    data["time"] = np.ceil(data["time"] * 4) / 4
    time, status = data["time"].clip(upper=2), data["status"] & (data["time"] <= 2)
    theirs = survdiff(time, status, data["x"].isna(), strata=data["a0"])[0]
    assert statistic(diagnostics(formula, data, horizon=2)) == pytest.approx(theirs)


def test_a_deep_tree_gets_the_score_test_of_a_cox_model():
    formula, data = simulate.followed(np.random.default_rng(0), 600, effect=0.5, width=12)
    time, status = data["time"].clip(upper=2), data["status"] & (data["time"] <= 2)
    columns = np.column_stack([simulate.regressors(formula, data, horizon=2), data["x"].isna()])
    null = np.append(PHReg(time, columns[:, :-1], status).fit().params, 0)
    full = PHReg(time, columns, status)
    theirs = full.score(null) @ np.linalg.solve(-full.hessian(null), full.score(null))
    result = diagnostics(formula, data, horizon=2)
    assert result.tests.loc["x", "method"] == "regression"
    assert statistic(result) == pytest.approx(theirs, rel=0.01)


def test_rows_that_are_lost_sooner_raise_no_false_alarms():
    cohorts = (simulate.followed(rng, 1500) for rng in np.random.default_rng(0).spawn(40))
    found = [diagnostics(*cohort, horizon=2) for cohort in cohorts]
    alarms = sum(result.tests.loc["x", "mar_pvalue"] < 0.05 for result in found)
    assert alarms <= binom.ppf(0.999, 40, 0.05)
    differences = np.array([result.pooled["difference"][0] for result in found])
    assert abs(differences.mean()) < 3 * differences.std() / np.sqrt(40)
