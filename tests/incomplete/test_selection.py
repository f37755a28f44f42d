import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import spearmanr

import cegformula as cf
from cegformula.incomplete import likelihood
from tests import cohorts
from tests.incomplete import reference

STAGINGS = reference.stagings(["a", "b", "y"])


def mar(formula, data, **arguments):
    return cf.ceg(formula, data, missing="mar", **arguments)


@pytest.mark.filterwarnings("ignore:.*blank in every column")
def test_crime_gives_schafers_em_estimates(shared):
    res = mar("visit2 ~ visit1", cohorts.read(shared, "crime"), prior_size=1e-6).fit(
        staging="saturated"
    )
    cells = [
        res.probability({"visit1": first, "visit2": second}).mean
        for first in ("no", "yes")
        for second in ("no", "yes")
    ]
    assert cells == pytest.approx([0.69712335, 0.09863044, 0.13578303, 0.06846318], abs=1e-6)
    assert res.nobs == 756


@pytest.mark.parametrize("seed", range(5))
def test_the_approximate_score_ranks_stagings_as_enumeration_does(seed):
    data = reference.small_table(np.random.default_rng(seed))
    model, completed = mar("y ~ a > b", data), reference.completed_tables(data)
    exact = np.array([reference.exact_score(completed, staging, 2) for staging in STAGINGS])
    approximate = np.array([model.score(staging) for staging in STAGINGS])
    assert spearmanr(exact, approximate)[0] > 0.99
    assert np.abs(exact - approximate).max() < 0.5
    assert approximate.argmax() == exact.argmax()
    assert model.fit(staging="free").log_marginal_likelihood == pytest.approx(
        approximate.max(), abs=0.01
    )


def test_a_staging_that_expected_counts_rank_second_can_still_win():
    model = mar("y ~ a > b", reference.small_table(np.random.default_rng(12), 40, gaps=14))
    best = max(model.score(staging) for staging in STAGINGS)
    assert model.fit(staging="free").log_marginal_likelihood == pytest.approx(best, abs=0.01)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from(STAGINGS))
def test_a_monotone_pattern_has_the_exact_score(seed, staging):
    rng = np.random.default_rng(seed)
    every_path = pd.DataFrame(reference.fillings([np.nan] * 3), columns=["a", "b", "y"])
    data = reference.small_table(rng, 12, gaps=0)
    data = data.mask(np.arange(3) >= rng.choice([1, 2, 3], (12, 1), p=[0.2, 0.3, 0.5]))
    data = pd.concat([every_path, data], ignore_index=True)
    res = mar("y ~ a > b", data).fit(staging=staging)
    exact = reference.exact_score(reference.completed_tables(data), staging, 2)
    assert res.log_marginal_likelihood == pytest.approx(exact, abs=1e-9)
    assert not res.search["approximate"].any()


def test_the_score_taken_stage_by_stage_is_near_the_joint_one(monkeypatch):
    model = mar("y ~ c > x", reference.cohort(np.random.default_rng(0), 500)[0])
    joint = model.score("saturated")
    monkeypatch.setattr(likelihood, "_MOST_JOINT_EDGES", 0)
    assert 0 < joint - model.score("saturated") < 0.5


def test_llf_is_the_maximum_of_the_recorded_rows_likelihood():
    data = reference.small_table(np.random.default_rng(1), 200, gaps=80)
    agrees = np.zeros((len(data), 2, 2, 2))
    for i, row in enumerate(data.to_numpy()):
        agrees[i][tuple(np.transpose(reference.fillings(row)))] = 1
    best = minimize(lambda x: -np.log(agrees.reshape(-1, 8) @ softmax(x)).sum(), np.zeros(8))
    res = mar("y ~ a > b", data).fit(staging="saturated")
    assert res.llf == pytest.approx(-best.fun, abs=1e-4)
    assert res.bic == pytest.approx(2 * best.fun + 7 * np.log(200), abs=1e-3)


def test_em_converges_when_nearly_everything_is_missing():
    # With y complete, the estimate of P(x) is the mean over y of P(x | y) in the recorded rows.
    data = pd.DataFrame({"x": [0, 1, 0, 1, None, None], "y": [0, 0, 1, 1, 0, 1]})
    model = mar("y ~ x", data, freq_weights=[80, 20, 30, 70, 899_900, 99_900], prior_size=1e-6)
    share = model.fit(staging="saturated").probability({"x": 1})
    assert share.mean == pytest.approx(0.9 * 0.2 + 0.1 * 0.7, abs=1e-4)
    assert share.se == pytest.approx(np.sqrt(0.81 * 0.16 / 100 + 0.01 * 0.21 / 100), rel=0.2)


@pytest.mark.parametrize("ignorability", ["total", "partial"])
def test_with_nothing_missing_the_fit_is_the_ordinary_one(ignorability):
    data = reference.cohort(np.random.default_rng(0), 300)[1]
    plain = cf.ceg("y ~ c > x", data).fit()
    res = mar("y ~ c > x", data).fit(ignorability=ignorability)
    assert res.log_marginal_likelihood == plain.log_marginal_likelihood
    pd.testing.assert_frame_equal(res.stages, plain.stages)
    arms = {"x": 1}, {"x": 0}
    assert res.contrast(*arms, missing="mar") == plain.contrast(*arms)
    pd.testing.assert_frame_equal(res.impute(data, 1)[0], data)


@pytest.fixture(scope="module")
def gappy():
    rng = np.random.default_rng(3)
    data = reference.cohort(rng, 600)[0]
    return data.assign(z=rng.integers(2, size=600))[["z", "c", "x", "y"]]


def test_only_the_nodes_from_a_gap_on_are_approximate(gappy):
    res = mar("y ~ z > c > x", gappy).fit()
    assert res.search["approximate"].tolist() == [False, True, True, True]
    assert res.search["exact"].tolist() == [True, False, False, False]
    assert "(approximate)" in res.summary().as_text()
    with pytest.raises(cf.LimitError, match="can't search c"):
        mar("y ~ z > c > x", gappy).fit("exact")


def test_a_fit_is_reproduced_by_its_staging_by_shuffled_rows_and_by_pickle(gappy):
    res = mar("y ~ z > c > x", gappy).fit()
    again = mar("y ~ z > c > x", gappy).fit(staging=res.staging)
    assert again.log_marginal_likelihood == pytest.approx(res.log_marginal_likelihood, abs=1e-5)
    np.testing.assert_allclose(again.conditional.params, res.conditional.params, atol=1e-5)
    shuffled = mar("y ~ z > c > x", gappy.sample(frac=1, random_state=0)).fit()
    pd.testing.assert_frame_equal(shuffled.stages, res.stages)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(res)).stages, res.stages)


def test_bayes_factors_and_alternatives_are_differences_of_scores(gappy):
    model = mar("y ~ z > c > x", gappy)
    res = model.fit()
    own = res.log_marginal_likelihood
    for rival in ("saturated", "independent", "bn"):
        assert res.bayes_factors.log_bf[rival] == pytest.approx(own - model.score(rival), abs=1e-4)
    assert res.bayes_factors.log_bf["runner-up"] > -0.02
    for _, other in res.alternatives("x", 3).iterrows():
        score = model.score(res.staging | {"x": other.staging})
        assert other.log_bf == pytest.approx(own - score, abs=0.01)


def test_the_order_is_chosen_by_the_score_of_the_recorded_rows(gappy):
    res = mar("y ~ z + c + x", gappy).fit()
    written = mar(res.formula, gappy).fit()
    assert res.log_marginal_likelihood == pytest.approx(written.log_marginal_likelihood)
    assert res.orders["score"][0] == pytest.approx(res.log_marginal_likelihood, abs=1e-4)
    pd.testing.assert_series_equal(res.conditional.predict(), written.conditional.predict())


@pytest.mark.parametrize("score", ["bayes", "bic"])
def test_rules_hold_through_structural_em(gappy, score):
    rule = cf.apart("y", {"z": 0}, {"z": 1})
    stages = mar("y ~ z > c > x", gappy).fit(score=score, rules=[rule]).staging["y"]
    assert all(len({path[0] for path in stage}) == 1 for stage in stages)


def test_a_path_that_the_prior_table_rules_out_gets_no_rows():
    data = pd.DataFrame({"a": [0, 0, 1, None] * 10, "y": [0, 1, 0, 1] * 10})
    table = mar("y ~ a", data).prior_table()
    table.loc[(table.path == (1,)) & (table.edge == 1), "weight"] = 0
    res = mar("y ~ a", data, prior=table).fit()
    assert res.stages.query("node == 'a'")["count"].tolist() == pytest.approx([30, 10])
    assert (res.impute(data, 1)[0].a[data.a.isna()] == 0).all()


def test_a_questionnaire_of_25_items_is_staged_without_listing_its_completions():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(3, size=(600, 25))).add_prefix("v")
    data["y"] = (rng.random(600) < np.where(data.v7 == 0, 0.7, 0.2)).astype(int)
    res = mar("y ~ " + " > ".join(data.columns[:-1]), data.mask(rng.random(data.shape) < 0.2)).fit()
    assert res._fit.nodes[-1].splits.nodes == (7,)
    assert sum(staged.n_stages > 1 for staged in res._fit.nodes) <= 2
    risks = res.stages.query("node == 'y' and edge == 1")
    undeleted = np.where(risks["mean"] > 0.5, *data.groupby(data.v7 > 0).y.mean())
    assert ((risks.ci_lower < undeleted) & (undeleted < risks.ci_upper)).all()
    assert "approximate" in res.summary().as_text()


@pytest.mark.parametrize(
    "options", [{"staging": "saturated"}, {"staging": "splits"}, {"ignorability": "partial"}]
)
def test_a_gap_in_a_variable_of_one_level_can_only_be_that_level(options):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(2, size=(200, 2)), columns=["c", "y"]).assign(b="yes")
    gappy = data.assign(b=data.b.mask(rng.random(200) < 0.5))
    whole, found = (cf.ceg("y ~ b > c", d, missing="mar").fit(**options) for d in (data, gappy))
    assert found.log_marginal_likelihood == pytest.approx(whole.log_marginal_likelihood)
    assert found.staging == whole.staging
