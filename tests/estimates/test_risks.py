import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cegformula as cf
from benchmarks import coverage_predictions, cross_validation, truths
from cegformula.estimates import predictions as risks

SPARSE = "death ~ cut(age, [40, 60]) > sex > race > education > income > hbp > quit"
PATHS = pd.DataFrame(
    {"birthweight": ["low", "low", "normal"], "mental": ["not severe", "severe", None]},
    index=["c", "a", "a"],
)


def test_conditional_predictions_are_the_papers(mersey_fit):
    frame = mersey_fit.conditional.get_prediction(PATHS).summary_frame()
    assert list(frame) == ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
    expected = [[97.9, 97.0, 98.7], [65.5, 61.8, 69.1], [31.1, 19.8, 43.8]]
    assert (100 * frame.drop(columns="mean_se")).round(1).to_numpy().tolist() == expected


def test_the_index_is_kept_and_the_series_is_named_after_the_event(mersey_fit):
    predicted = mersey_fit.predict(PATHS)
    assert predicted.name == "survived"
    assert predicted.index.equals(PATHS.index)
    assert mersey_fit.predict(PATHS[:0]).empty
    assert mersey_fit.get_prediction(PATHS[:0]).summary_frame().empty


def test_predictions_add_up_to_the_events(mersey, mersey_fit):
    survivors = (mersey["survival"] == "survived").sum()
    assert mersey_fit.predict(mersey).sum() == pytest.approx(survivors, abs=1)


def test_a_small_subgroup_is_not_hidden():
    truth = coverage_predictions.subgroup_truth()
    figures = coverage_predictions.simulate(truth, 1500, 60, np.random.default_rng(0))
    covered, predicted, _ = figures[:, truth.risk == 0.3].mean(axis=1)
    assert covered >= 0.85 and predicted > 0.22
    assert figures[0, truth.risk == 0.05].min() >= 0.9


@pytest.mark.parametrize("formula", [SPARSE, "death ~ quit + sex + hbp", "hbp ~ sex > income"])
def test_fitted_rows_predict_as_new_rows_do(nhefs, formula):
    res = cf.ceg(formula, nhefs).fit()
    pd.testing.assert_series_equal(
        res.predict(), res.predict(nhefs.drop(columns=formula.split()[0]))
    )
    assert res.predict().notna().all()


def test_a_missing_outcomes_risk_is_among_the_recorded(nhefs):
    res = cf.ceg("hbp ~ sex", nhefs, prior_size=1e-9).fit(staging="saturated")
    shares = nhefs.dropna(subset="hbp").groupby("sex")["hbp"].agg(lambda v: (v == "yes").mean())
    np.testing.assert_allclose(res.predict(), nhefs["sex"].map(shares).astype(float))


def test_three_levels_give_a_column_each(nhefs):
    res = cf.ceg("exercise ~ sex > race > education > income > quit", nhefs, event="much").fit()
    frame = res.predict()
    assert list(frame) == res.model.levels["exercise"]
    np.testing.assert_allclose(frame.sum(axis=1), 1)
    np.testing.assert_allclose(res.get_prediction().summary_frame()["mean"], frame["much"])


def test_an_outcome_that_does_not_apply_has_no_risk():
    data = pd.DataFrame({"a": ["no", "yes", "yes"] * 20, "y": [None, "no", "yes"] * 20})
    res = cf.ceg("when(y, a == 'yes') ~ a", data).fit()
    np.testing.assert_allclose(res.predict(data[:3]), [np.nan, 0.5, 0.5])
    assert res.predict(pd.DataFrame({"a": [None]})).item() == pytest.approx(0.5)


def test_a_missing_value_that_the_fit_never_saw_is_summed_over(nhefs):
    res = cf.ceg("death ~ sex > race > hbp", nhefs, prior_size=1e-9).fit(staging="saturated")
    new = pd.DataFrame({"sex": [None, None], "race": ["white", None], "hbp": ["yes", None]})
    groups = [nhefs.query("race == 'white' and hbp == 'yes'"), nhefs[nhefs["hbp"].isna()]]
    frame = res.get_prediction(new).summary_frame()
    for (_, row), group in zip(frame.iterrows(), groups, strict=True):
        share = (group["death"] == "yes").mean()
        assert row["mean"] == pytest.approx(share)
        assert row["mean_se"] == pytest.approx(np.sqrt(share * (1 - share) / len(group)), rel=0.1)


def test_a_sample_of_the_completions_is_near_their_whole_sum(monkeypatch):
    rng = np.random.default_rng(0)
    truth = truths.truth("logistic", "deep", 0.3, rng)
    res = cf.ceg(truth.formula, truth.sample(1000, rng)).fit()
    new = truth.grid[::700].mask(np.tile(np.arange(11) > 0, (3, 1)))
    thinned = res.predict(new)
    assert res.predict(new[2:]).item() == pytest.approx(thinned.iloc[2], abs=1e-12)
    monkeypatch.setattr(risks, "MOST_COMPLETIONS", 2048)
    np.testing.assert_allclose(thinned, res.predict(new), atol=0.01)


@pytest.mark.parametrize("formula", [SPARSE, "death ~ cut(age, [40, 60]) > sex > hbp"])
def test_max_parents_does_not_simplify_a_prediction(nhefs, formula):
    one, whole = (
        cf.ceg(formula, nhefs, max_parents=k).fit().get_prediction().summary_frame()
        for k in (1, None)
    )
    pd.testing.assert_frame_equal(one, whole)


def test_a_plain_exception_is_not_shrunk_away():
    rng = np.random.default_rng(0)
    grid = pd.DataFrame(itertools.product(range(6), repeat=4), columns=list("abcd"))
    events = np.r_[20, rng.binomial(25, 0.01, len(grid) - 1)]
    table = pd.concat([grid.assign(y=1, n=events), grid.assign(y=0, n=25 - events)])
    res = cf.ceg("y ~ a > b > c > d", table, freq_weights="n", max_parents=1).fit()
    assert res.predict(grid).iloc[0] == pytest.approx(0.8, abs=0.05)
    assert res.predict(grid)[1:].mean() == pytest.approx(0.01, abs=0.002)


def test_an_unreached_path_borrows_from_its_neighbours():
    grid = pd.DataFrame(itertools.product(range(3), range(3), range(2)), columns=["a", "b", "y"])
    risk = expit(grid["a"] + grid["b"] - 2.5)
    grid["n"] = np.round(2000 * np.where(grid["y"], risk, 1 - risk))
    res = cf.ceg("y ~ a > b", grid[:-2], freq_weights="n").fit()
    for view in (res, res.conditional):
        row = view.get_prediction(grid[-1:]).summary_frame().iloc[0]
        assert row["mean"] == pytest.approx(expit(1.5), abs=0.005)
        assert row["mean_ci_lower"] < expit(1.5) < row["mean_ci_upper"]


def test_the_moments_of_a_borrowed_risk_match_its_draws(nhefs):
    res = cf.ceg("exercise ~ sex > race > education > income > quit", nhefs).fit()
    node, codes = res._predictor.conditional(len(res.model.nodes) - 1), res._fit.cells.codes[::15]
    draws = node.draws(codes, 4000, np.random.default_rng(0))[:, :, 1]
    np.testing.assert_allclose(node.mean(codes)[:, 1], draws.mean(axis=1), atol=0.01)
    sd, lower, upper = node.spread(codes, 1, 0.05).T
    np.testing.assert_allclose(sd, draws.std(axis=1), rtol=0.1)
    assert (((lower[:, None] < draws) & (draws < upper[:, None])).mean(axis=1) > 0.94).all()


def test_a_large_tree_imputes_the_gaps_of_new_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(2, size=(8000, 13))).add_prefix("v")
    data["v0"] = data.v9 ^ (rng.random(8000) < 0.2)
    data["y"] = (rng.random(8000) < 0.1 + 0.5 * data.v0).astype(int)
    rows = data[:40].assign(v0=None, v5=None)
    res = cf.ceg("y ~ " + " > ".join(data.columns[:-1]), data).fit()
    found, truth = res.get_prediction(rows).summary_frame(), np.where(rows.v9, 0.5, 0.2)
    assert np.abs(found["mean"] - truth).mean() < 0.025
    assert ((found.mean_ci_lower < truth) & (truth < found.mean_ci_upper)).mean() >= 0.9


def test_a_rule_reaches_a_prediction_under_a_free_staging(nhefs):
    rule = cf.together("death", {"sex": "male"})
    model = cf.ceg("death ~ sex > race > education > exercise > quit", nhefs)
    res = model.fit(staging="free", rules=[rule])
    assert np.ptp(res.predict()[nhefs["sex"] == "male"]) < 1e-12


def test_predictions_ignore_row_order_earlier_calls_and_pickling(nhefs):
    new = nhefs[:30].assign(sex=None)
    one, other = (cf.ceg(SPARSE, rows).fit() for rows in (nhefs, nhefs[::-1]))
    other.sample(5)
    again = pickle.loads(pickle.dumps(other.get_prediction(new[::-1]))).summary_frame()
    pd.testing.assert_frame_equal(one.get_prediction(new).summary_frame(), again[::-1])


def test_bad_rows_are_named(mersey_fit, mersey):
    with pytest.raises(cf.CEGError, match="mental"):
        mersey_fit.predict(PATHS.drop(columns="mental"))
    with pytest.raises(cf.DataError, match=r"birthweight.*'huge'"):
        mersey_fit.predict(PATHS.assign(birthweight="huge"))
    with pytest.raises(cf.CEGError, match="needs an outcome"):
        cf.ceg("birthweight > survival", mersey).fit().predict()


@pytest.mark.parametrize(
    ("name", "most"),
    [("nhefs", 1.02), ("opt", 1.02), ("titanic", 1), ("births14", 1.02), ("pbc", 1.02)],
)
def test_log_loss_against_logistic_regression(shared, name, most):
    folder = (shared / "data" / f"{name}.csv").parent
    ours, theirs = cross_validation.log_losses(cross_validation.read(folder, name, 4), 5)
    assert ours < most * theirs


def test_a_conditional_prediction_is_its_stages_on_an_unseen_path_too(nhefs):
    res = cf.ceg(SPARSE, nhefs).fit().conditional
    new = nhefs.sample(frac=1, random_state=0).assign(age=nhefs["age"].to_numpy())
    stages = res.stages.query("node == 'death' and edge == 'yes'").set_index("stage")["mean"]
    np.testing.assert_allclose(res.predict(new), res.groups(new).map(stages).astype(float))


@pytest.mark.parametrize("study", coverage_predictions.STUDIES)
def test_intervals_allow_for_clusters_censoring_and_gaps(study):
    truth = truths.truth("logistic", "9", 0.3, rng := np.random.default_rng(0))
    covered, predicted, _ = coverage_predictions.simulate(truth, 1500, 30, rng, study)
    assert covered.mean() >= 0.92
    np.testing.assert_allclose(predicted, truth.risk, atol=0.03)


@pytest.mark.parametrize("name", ["nhefs", "airquality"])
def test_a_small_study_is_not_overfitted(shared, name):
    frame = cross_validation.read((shared / "data" / f"{name}.csv").parent, name, 4)
    ours, theirs = cross_validation.log_losses(frame[:120])
    assert ours < 1.02 * theirs


def test_a_predictor_that_is_constant_in_clusters_does_not_blur_the_others():
    truth = truths.truth("staged", "27", 0.3, rng := np.random.default_rng(3))
    covered = coverage_predictions.simulate(truth, 1500, 20, rng, coverage_predictions.clustered)[0]
    assert covered.min() >= 0.75
