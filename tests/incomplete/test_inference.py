import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import cegformula as cf
from benchmarks import mar_coverage
from tests import cohorts
from tests.incomplete import reference

UNFAVOURABLE = {"central": "unfavourable"}


@pytest.fixture(scope="module")
def wilms(shared):
    return cohorts.read(shared, "nwtco")


def test_the_wilms_study_recovers_the_true_histology(wilms):
    formula = "relapse ~ stage > local > central"
    saturated = cf.ceg(formula, wilms, missing="mar", prior_size=1e-6).fit(staging="saturated")
    assert saturated.conditional.probability(UNFAVOURABLE).mean == pytest.approx(0.1193, abs=5e-5)
    share = cf.ceg(formula, wilms, missing="mar").fit().probability(UNFAVOURABLE)
    truth = (wilms.central_truth == "unfavourable").mean()
    assert (
        share.ci_lower < truth < share.ci_upper < (wilms.central.dropna() == "unfavourable").mean()
    )


def test_a_two_phase_study_has_the_estimate_of_its_closed_form():
    data = cohorts.two_phase()
    quits = (data.quit == "yes").where(data.quit.notna()).astype(float)
    expected = quits.groupby([data.sex, data.death]).transform("mean").mean()
    res = cf.ceg("death ~ sex > quit", data, missing="mar", prior_size=1e-6).fit(
        staging="saturated"
    )
    assert res.conditional.probability({"quit": "yes"}).mean == pytest.approx(expected, abs=5e-5)
    share = res.probability({"quit": "yes"})
    tilted = cf.ceg("death ~ sex > quit", data).fit().sensitivity({"quit": "yes"}, odds_ratios=[1])
    assert [share.mean, *tilted["mean"]] == pytest.approx([expected] * 2, abs=share.se / 4)


def test_sensitivity_at_odds_ratio_one_is_the_mar_estimate(wilms):
    formula = "relapse ~ stage > local > central"
    summed = cf.ceg(formula, wilms, missing="mar").fit().probability(UNFAVOURABLE)
    tilted = cf.ceg(formula, wilms).fit().sensitivity(UNFAVOURABLE, odds_ratios=[1])
    assert tilted["mean"].iloc[0] == pytest.approx(summed.mean, abs=summed.se / 4)


def test_the_conditional_posterior_is_the_exact_one():
    data = reference.small_table(np.random.default_rng(0), 30, gaps=14)
    res = cf.ceg("y ~ a > b", data, missing="mar").fit(staging="saturated")
    # Importance sampling from the prior, in which the eight paths weigh 1/4 each.
    theta = (
        np.random.default_rng(0)
        .dirichlet(
            0.25
            + data.dropna().value_counts().reindex(reference.fillings([np.nan] * 3), fill_value=0),
            50_000,
        )
        .reshape(-1, 2, 2, 2)
    )
    weights = np.ones(len(theta))
    for row in data[data.isna().any(axis=1)].to_numpy():
        weights *= sum(theta[(slice(None), *path)] for path in reference.fillings(row))
    share = theta[:, 1].sum(axis=(1, 2))
    mean = np.average(share, weights=weights)
    sd = np.sqrt(np.average((share - mean) ** 2, weights=weights))
    assert res.params["a", 0, 1] == pytest.approx(mean, abs=sd / 4)
    assert res.bse["a", 0, 1] == pytest.approx(sd, rel=0.1)


@pytest.mark.parametrize("conditional", [False, True])
def test_intervals_allow_for_the_missing_values(conditional):
    data = pd.DataFrame({"x": [0, 1, 0, 1, None, None], "y": [0, 0, 1, 1, 0, 1]})
    model = cf.ceg("y ~ x", data, freq_weights=[140, 60, 60, 140, 1800, 1800], missing="mar")
    res = model.fit().conditional if conditional else model.fit()
    # P(x) is known as well as the 400 recorded rows allow, and P(y) as well as all 4,000 do.
    assert res.bse["x", 0, 1] == pytest.approx(np.sqrt(0.21 / 400 + 0.04 / 4000), rel=0.15)
    root = res.positions.iloc[0]
    assert root.ci_upper - root.ci_lower == pytest.approx(3.92 * np.sqrt(0.25 / 4000), rel=0.15)


def test_the_marginal_risk_of_a_missing_outcome_is_not_the_complete_cases():
    data = pd.DataFrame({"x": [0, 0, 0, 1, 1, 1], "y": [0, 1, None, 0, 1, None]})
    res = cf.ceg("y ~ x", data, freq_weights=[900, 100, 0, 40, 60, 900], missing="mar").fit()
    risk = res.probability({"y": 1})
    assert risk.mean == pytest.approx(0.35, abs=0.01)
    assert risk.se == pytest.approx(np.sqrt(0.09 / 1000 + 0.24 / 100) / 2, rel=0.25)
    assert res.stages.query("node == 'y'")["count"].sum() == 1100


def test_estimates_are_unbiased_where_complete_cases_are_not():
    frame, stages = mar_coverage.study(mar_coverage.SETTINGS[0], samples=12)
    assert (frame["bias"].abs() < 3 * frame["error of bias"]).all()
    assert (frame["complete-case bias"] > 6 * frame["error of bias"])[:3].all()
    assert frame["coverage"].mean() >= 0.85
    assert stages >= 0.85


def test_a_mar_contrast_is_the_same_on_a_default_model_and_near_the_complete_datas():
    data, full = reference.cohort(np.random.default_rng(0), 4000, lacking=(0.8, 0.1))
    arms = {"x": 1}, {"x": 0}
    whole = cf.ceg("y ~ c > x", full).fit().contrast(*arms, scale="ratio")
    for missing in ("node", "mar"):
        res = cf.ceg("y ~ c > x", data, missing=missing).fit()
        summed = res.contrast(*arms, scale="ratio", missing="mar")
        assert summed.mean == pytest.approx(whole.mean, abs=1.5 * whole.se)
        assert whole.se < summed.se < 1.5 * whole.se
        assert res.contrast(*arms, scale="ratio", missing="recorded").ci_upper < whole.mean


@pytest.mark.parametrize(
    ("cohort", "formula", "arguments"),
    [
        ("opt", "preterm ~ miss(bmi) > cut(bmi, [25, 30]) > tobacco > group", {}),
        ("pbc", "status ~ cut(cholesterol, [300]) > ascites > sex", {"max_parents": 1}),
        ("nhanes", 'diabetes ~ income > smoke100 > when(smoke_now, smoke100 == "yes")', {}),
    ],
)
def test_the_results_work_on_real_cohorts(shared, tmp_path, cohort, formula, arguments):
    data = cohorts.read(shared, cohort)
    res = cf.ceg(formula, data, missing="mar", **arguments).fit()
    assert "assuming MAR" in res.summary().as_text()
    predicted = res.get_prediction().summary_frame()
    assert predicted.index.equals(data.index)
    assert predicted["mean"].between(predicted.mean_ci_lower, predicted.mean_ci_upper).all()
    outcome = data[formula.split()[0]].dropna()
    assert predicted["mean"].mean() == pytest.approx((outcome == res.event).mean(), abs=0.02)
    assert res.plot(Figure().subplots()).get_figure().get_axes()[0].texts
    res.save(tmp_path / "fit.json")
    loaded = cf.load(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(loaded.stages, res.stages)
    assert loaded.bic == pytest.approx(res.bic)
