"""With a censored outcome, every public call gives the cumulative incidence or says why not.

Over half of the cohort is censored, so a figure made from the events seen would be far too low.
"""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import cegformula as cf
from benchmarks import follow_up_calibration as calibration

FORMULA = "Surv(t, s) ~ b > x"
EVENT, EXPOSED, UNEXPOSED = {"s": 1}, {"x": 1}, {"x": 0}
RISKS = [0.3, 0.7]
DESIGN = {"weights": "w", "cluster": "k"}
CASES = {
    "complete": {},
    "node": {"missing": "node"},
    "mar": {"missing": "mar"},
    "design": {"missing": "mar", **DESIGN},
}


def cohort(n=4000, gaps=False):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"b": rng.choice(["u", "v"], n), "x": rng.integers(2, size=n)})
    event = rng.exponential(size=n) / -np.log1p(-np.array(RISKS))[data.x]
    lost = rng.exponential(0.8, n)
    data = data.assign(t=np.minimum(event, lost).round(2), s=(event < lost) * 1)
    data = data.assign(w=rng.uniform(1, 3, n), k=rng.integers(60, size=n))
    if gaps:
        data.loc[rng.random(n) < 0.15, "b"] = None
        data.loc[rng.random(n) < 0.05, "t"] = None
    return data


def near(expected):
    """Three standard errors of an arm's risk. The proportions seen are 0.17 and 0.44."""
    return pytest.approx(expected, abs=0.055)


@pytest.fixture(scope="module", params=CASES)
def res(request):
    data = cohort(gaps=request.param != "complete")
    return cf.ceg(FORMULA, data, horizon=1, **CASES[request.param]).fit()


def test_groups(res):
    assert res.stages.query("node == 's' and edge == 1")["mean"].tolist() == near(RISKS)
    assert res.curves([1]).risk.tolist() == near(RISKS)
    assert sorted(res.positions.query("node == 's'").risk) == near(RISKS)
    assert res.positions.risk[0] == near(0.5)
    assert sorted(res.reduce().rules.observed) == near(RISKS)
    assert res.groups(pd.DataFrame({"b": "u", "x": [0, 1]})).tolist() == [0, 1]


def test_probabilities_in_either_direction(res):
    assert res.probability(EVENT, EXPOSED).mean == near(0.7)
    assert res.probability({"s": 0}, EXPOSED).mean == near(0.3)
    assert res.probability(EVENT | EXPOSED).mean == near(0.35)
    assert res.probability(EXPOSED, {"s": 0}).mean == near(0.3)
    assert "s = 1 by t = 1" in str(res.probability(EVENT))


@pytest.mark.parametrize("asked", [(EXPOSED, EVENT), (EVENT | EXPOSED, None)])
def test_sensitivity_at_mar_is_the_probability_whatever_the_outcomes_part(asked):
    res = cf.ceg(FORMULA, cohort(600, gaps=True), horizon=1, missing="mar").fit()
    assert res.sensitivity(*asked, [1])["mean"][0] == pytest.approx(res.probability(*asked).mean)


def test_predictions_need_no_time_and_no_status(res):
    people = pd.DataFrame({"b": ["u", None], "x": [0, 1]})
    assert res.predict(people).tolist() == near(RISKS)
    assert res.model.fit(staging="independent").predict(people).tolist() == near([0.5, 0.5])


def test_effects(res):
    assert res.contrast(EXPOSED, UNEXPOSED).mean == near(0.4)
    assert res.effects().iloc[-1][["crude", "mean"]].tolist() == near([0.4, 0.4])


def test_simulated_rows_have_times(res):
    rows = res.sample(4000).dropna(subset="s").astype({"s": int, "x": int})
    assert rows.groupby("x").s.mean().tolist() == near(RISKS)
    assert (rows.t[rows.s == 0] == 1).all()
    assert (rows.t[rows.x == 1] <= 0.5).mean() == near(1 - 0.3**0.5)


def test_bounds_allow_for_any_fate_of_the_censored():
    data = cohort(300)
    lower, upper = cf.ceg(FORMULA, data, horizon=1).fit().bounds(EVENT)
    assert lower == pytest.approx(((data.s == 1) & (data.t <= 1)).mean())
    assert upper == pytest.approx(lower + ((data.s == 0) & (data.t < 1)).mean())


def test_a_saved_fit_keeps_the_follow_up(res, tmp_path):
    res.save(tmp_path / "fit.json")
    for again in (cf.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(res))):
        pd.testing.assert_frame_equal(again.curves([0.5, 1]), res.curves([0.5, 1]))


def test_a_saved_fit_keeps_the_unit_of_its_time(tmp_path):
    data = pd.DataFrame({"days": range(1, 41), "died": [0, 1] * 20, "a": list("uuvv") * 10})
    res = cf.ceg("Surv(days, died) ~ a", data, horizon=30).fit()
    res.save(tmp_path / "fit.json")
    summary = cf.load(tmp_path / "fit.json").summary().as_text()
    assert "by 30 days" in summary
    assert summary == res.summary().as_text()


@pytest.mark.parametrize(
    "call",
    [
        lambda res: res.averaged,
        lambda res: res.model.compare_ignorability(),
        lambda res: res.contrast(EXPOSED, UNEXPOSED, scale="conditional_odds_ratio"),
        lambda res: res.model.fit(staging="free").coclustering("s"),
        lambda res: res.model.fit(ignorability="partial"),
    ],
)
def test_what_has_no_meaning_says_why(call):
    data = cohort(500, gaps=True).fillna({"b": "u"})
    with pytest.raises(cf.CEGError, match="(?i)censor"):
        call(cf.ceg(FORMULA, data, horizon=1, missing="mar").fit())


def test_the_summary_and_the_report_account_for_everyone(tmp_path):
    data = cohort(600)
    res = cf.ceg("Surv(years, s) ~ b > x", data.rename(columns={"t": "years"}), horizon=1).fit()
    events, lost = ((data.s == 1) & (data.t <= 1)).sum(), ((data.s == 0) & (data.t < 1)).sum()
    tally = f"{events} had the event, {lost} were censored and {600 - events - lost} were still"
    res.report(tmp_path / "report.html")
    for text in (str(res.summary()), (tmp_path / "report.html").read_text()):
        assert tally in text
        assert "s = 1 by 1 year" in text
        assert "those who were censored are assumed" in text
    plt.close("all")


def test_a_group_that_is_not_followed_to_the_horizon_is_marked():
    data = cohort(600)
    short = data.assign(s=data.s.mask((data.x == 1) & (data.t >= 0.5), 0))
    short["t"] = short.t.mask(short.x == 1, short.t.clip(upper=0.5))
    res = cf.ceg(FORMULA, short, horizon=1).fit()
    assert res.stages.query("node == 's' and edge == 1")["mean"].isna().tolist() == [False, True]
    assert "not followed" in str(res.summary())
    assert "in group 1 nobody is left at risk after t = 0.5" in str(res.summary())
    with pytest.warns(cf.CEGWarning, match="nobody is left at risk"):
        res.probability(EVENT, EXPOSED)
    with pytest.warns(cf.CEGWarning, match="nobody is left at risk"):
        res.contrast(EXPOSED, UNEXPOSED)


def test_outcomes_that_are_missing_at_random_leave_the_overall_risk_alone():
    data = cohort(8000)
    data.loc[(data.x == 1) & (data.index % 4 > 0), "s"] = None
    res = cf.ceg(FORMULA, data, horizon=1, missing="mar").fit()
    assert [res.probability(EVENT).mean, res.positions.risk[0]] == near([0.5, 0.5])


def test_imputation_sees_how_soon_the_event_came():
    rng, n = np.random.default_rng(1), 3000
    frail = rng.random(n) < 0.5
    data = pd.DataFrame({"t": rng.exponential(np.where(frail, 0.1, 1)), "s": 1, "frail": frail})
    hidden = data.assign(frail=data.frail.astype("boolean").mask(data.index % 2 == 0))
    res = cf.ceg("Surv(t, s) ~ frail", hidden, horizon=4).fit()
    filled = res.impute(hidden, m=1)[0][::2]
    chance = 1 / (1 + np.exp(9 * filled.t) / 10)  # Bayes's rule, known to about 0.02 here
    for rows in (filled.t < 0.1, filled.t > 0.7):
        assert filled.frail[rows].mean() == pytest.approx(chance[rows].mean(), abs=0.06)


@pytest.mark.filterwarnings("ignore:In an arm")
def test_contrasts_cover_where_a_confounder_drives_censoring_and_hazards_cross():
    *_, covered = calibration.contrasts(calibration.Setting(500), 60)
    assert float(covered.rstrip("%")) >= 88


@pytest.mark.parametrize("node", ["response", "transplant"])
def test_a_node_measured_during_follow_up_changes_no_contrast(node):
    trial = calibration.Later(node)
    data = trial.sample(np.random.default_rng(0), 3000)
    res, without = trial.fit(data), cf.ceg("Surv(t, s) ~ z > x", data, horizon=2).fit()
    found = res.contrast(EXPOSED, UNEXPOSED)
    assert found.mean == pytest.approx(without.contrast(EXPOSED, UNEXPOSED).mean)
    assert f"Censoring is also related to {node}" in " ".join(found.notes)
    one, other = (res.probability(EVENT, arm).mean for arm in (EXPOSED, UNEXPOSED))
    assert res.contrast(EXPOSED, UNEXPOSED, adjust=[]).mean == pytest.approx(one - other)


def test_censoring_may_depend_on_the_value_within_a_bin():
    rng, n = np.random.default_rng(0), 40_000
    age, x = rng.normal(size=n), rng.integers(2, size=n)
    # Exposure does nothing, but the old leave sooner if they have it.
    event, lost = rng.exponential(2 * np.exp(-age)), rng.exponential(np.exp(-1.5 * age * x))
    data = pd.DataFrame({"age": age, "x": x, "t": np.minimum(event, lost), "s": event < lost})
    found = cf.ceg("Surv(t, s) ~ cut(age, [0]) > x", data, horizon=0.5).fit()
    found = found.contrast(EXPOSED, UNEXPOSED)
    assert abs(found.mean) < 2.5 * found.se
    assert "Censoring depends on age within the bins" in str(found)


@pytest.mark.filterwarnings("ignore:In an arm")
def test_a_small_arm_keeps_its_own_curve_and_an_honest_interval():
    *_, covered, off_the_curves = calibration.arms((120, 15, (0.3, 1.0), (0.2, 1.5)), 80)
    assert float(off_the_curves) < 1e-12
    assert float(covered.rstrip("%")) >= 92
