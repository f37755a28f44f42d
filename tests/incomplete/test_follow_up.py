"""A missing time and status are imputed, and then look like the ones that were recorded."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import cegformula as cf

EVENT, EXPOSED, UNEXPOSED = {"s": 1}, {"x": 1}, {"x": 0}


def followed(rng, dies, **columns):
    lost = rng.exponential(1.5, len(dies))
    return pd.DataFrame({**columns, "t": np.minimum(dies, lost).round(2), "s": (dies < lost) * 1.0})


def fit(terms, data, gone, **design):
    data = data.assign(s=data.s.mask(gone))
    return cf.ceg(f"Surv(t, s) ~ {terms}", data, horizon=1, missing="mar", **design).fit()


@pytest.mark.parametrize("cause", ["age", "weight"])
def test_missingness_may_go_by_what_the_levels_hide(cause):
    rng, n = np.random.default_rng(3), 10_000
    age = rng.integers(40, 80, n)
    frail = age % 20 / 19 if cause == "age" else rng.integers(2, size=n)
    dies = rng.exponential(4 * np.exp(-2.5 * frail))
    weight = 1 + frail * (cause == "weight")
    data = followed(rng, dies, age=age, w=weight)
    gone = rng.random(n) < 0.05 + 0.7 * frail
    truth = np.average(dies <= 1, weights=weight)
    found = fit("cut(age, [59])", data, gone, weights="w").probability(EVENT)
    assert abs(found.mean - truth) < 3 * found.se < 0.035
    recorded = cf.ceg("Surv(t, s) ~ cut(age, [59])", data[~gone], horizon=1, weights="w")
    assert recorded.fit().probability(EVENT).ci_upper < truth - 0.04


@pytest.fixture(scope="module")
def trial():
    """The exposed have their events early, the others late, and half of the outcomes are blank."""
    rng, n = np.random.default_rng(4), 6000
    x = rng.integers(2, size=n)
    dies = (rng.exponential(size=n) / np.where(x, 0.9, 0.4)) ** np.where(x, 2, 0.5)
    data, gone = followed(rng, dies, x=x), np.arange(n) % 2 == 0
    return fit("x", data, gone), cf.ceg("Surv(t, s) ~ x", data[~gone], horizon=1).fit()


def test_where_imputation_can_add_nothing_the_curves_and_errors_are_the_recorded_ones(trial):
    imputed, recorded = (res.curves([0.2, 0.6, 1]) for res in trial)
    np.testing.assert_allclose(imputed.risk, recorded.risk, atol=0.004)
    np.testing.assert_allclose(imputed.at_risk, recorded.at_risk)
    imputed, recorded = (res.contrast(EXPOSED, UNEXPOSED) for res in trial)
    assert imputed.se == pytest.approx(recorded.se, rel=0.15)


def test_a_shift_multiplies_the_odds_of_the_event_by_the_horizon(trial):
    res, recorded = trial
    ratios = np.array([0.01, 0.25, 4, 100])
    one, other = (recorded.probability(EVENT, arm).mean for arm in (EXPOSED, UNEXPOSED))
    wanted = (one + expit(logit(one) + np.log(ratios))) / 2
    np.testing.assert_allclose(res.sensitivity(EVENT, EXPOSED, ratios)["mean"], wanted, atol=0.01)
    grid = res.tipping_point(EXPOSED, UNEXPOSED, EVENT, odds_ratios=[1, 4])
    assert grid["mean"][2] == pytest.approx(wanted[2] - other, abs=0.01)


def test_imputed_rows_carry_no_curve_past_the_last_who_was_seen():
    rng, n = np.random.default_rng(5), 1200
    x = np.arange(n) % 2
    data = followed(rng, rng.exponential(np.where(x, 0.7, 4)), x=x)
    late = (data.x == 1) & (data.t >= 0.5)
    res = fit(
        "x", data.assign(t=data.t.mask(late, 0.5), s=data.s.mask(late, 0)), np.arange(n) < 400
    )
    curves = res.curves([0.4, 1]).risk
    assert curves.isna().tolist() == [False, False, False, True]
    assert curves[2] == pytest.approx(1 - np.exp(-0.4 / 0.7), abs=0.06)
    with pytest.warns(cf.CEGWarning, match="nobody is left at risk"):
        res.contrast(EXPOSED, UNEXPOSED)


@pytest.mark.filterwarnings("ignore:Every row of s is censored")
@pytest.mark.parametrize(("time", "status"), [(2.0, 0), (0.5, 1), (0.5, 0)])
def test_times_that_are_all_alike(time, status):
    data = pd.DataFrame({"x": [0, 1] * 100, "t": [time, time, 2, 2] * 50})
    data["s"] = status * (data.t < 1)
    found = fit("x", data, np.arange(200) < 40).probability(EVENT).mean
    assert found == pytest.approx(status / 2, abs=0.01)


def test_impute_leaves_the_outcome_blank_and_so_cant_shift_it(trial):
    rows = pd.DataFrame({"x": [1], "t": [np.nan], "s": [np.nan]})
    with pytest.warns(cf.CEGWarning, match="stays so"), pytest.raises(cf.CEGError, match="blank"):
        trial[0].impute(rows, odds_ratios={"s": {1: 2}})
