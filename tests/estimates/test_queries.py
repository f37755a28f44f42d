import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import cegformula as cf
from benchmarks import coverage_queries, truths
from cegformula.estimates import queries

COLUMNS = ["sex", "education", "hbp", "quit", "death"]


@pytest.fixture(scope="module")
def saturated(nhefs):
    model = cf.ceg("death ~ sex > education > hbp > quit", nhefs, prior_size=1e-9)
    return model.fit(staging="saturated")


def selected(frame, selector):
    return frame.isin(selector)[list(selector)].all(axis=1) if selector else [True] * len(frame)


@given(st.data())
def test_a_saturated_staging_with_a_tiny_prior_gives_the_tables_proportions(nhefs, saturated, data):
    def selector(fewest):
        names = data.draw(st.lists(st.sampled_from(COLUMNS), min_size=fewest, max_size=2))
        levels = {name: st.sampled_from(saturated.model.levels[name]) for name in names}
        return {n: data.draw(st.lists(one, min_size=1, max_size=2)) for n, one in levels.items()}

    event, condition = selector(1), selector(0)
    rows = nhefs.dropna(subset=list(event))
    share = selected(rows[selected(rows, condition)], event).mean()
    estimate = saturated.probability(event, condition)
    assert estimate.mean == pytest.approx(share, abs=1e-8)
    assert estimate.ci_lower - 1e-8 <= share <= estimate.ci_upper + 1e-8


def test_a_whole_path_agrees_with_get_prediction_given_the_staging(mersey_fit):
    path, res = {"birthweight": "low", "mental": "severe"}, mersey_fit.conditional
    estimate = res.probability({"survival": "survived"}, path, alpha=0.1)
    row = res.get_prediction(pd.DataFrame([path])).summary_frame(alpha=0.1).iloc[0]
    assert [estimate.mean, estimate.se, estimate.ci_lower, estimate.ci_upper] == pytest.approx(
        row.tolist()
    )


def test_bayes_rule_holds(mersey_fit):
    low, died = {"birthweight": "low"}, {"survival": "died"}
    joint = mersey_fit.probability(low | died).mean
    forwards = mersey_fit.probability(died, low).mean * mersey_fit.probability(low).mean
    assert joint == pytest.approx(forwards)
    others = mersey_fit.probability({"birthweight": ["very low", "normal"]} | died).mean
    assert mersey_fit.probability(low, died).mean == pytest.approx(joint / (joint + others))


def test_it_says_which_rows_it_speaks_of(mersey, mersey_fit):
    text = repr(mersey_fit.probability({"mental": "severe"}, {"birthweight": "low"}))
    share = mersey.query("birthweight == 'low'")["mental"].isna().mean()
    assert f"where mental is recorded: it is missing in {100 * share:.1f}%" in text
    joint = mersey_fit.probability({"miss(mental)": "observed", "mental": "severe"})
    assert joint.mean == pytest.approx((mersey["mental"] == "severe").mean(), abs=0.001)
    assert not joint.notes


def test_a_skipped_question_is_asked_of_those_who_got_it():
    data = pd.DataFrame({"ever": ["no", "no", "yes", "yes"], "now": [None, None, "no", "yes"]})
    res = cf.ceg("ever > when(now, ever == 'yes')", data, freq_weights=[100] * 4).fit()
    assert res.probability({"now": "yes"}).mean == pytest.approx(0.5)
    assert "skipped in 50.0%" in repr(res.probability({"now": "yes"}))
    assert res.probability({"ever": "yes", "now": "yes"}).mean == pytest.approx(0.25)
    assert res.probability({"ever": "yes"}, {"now": "no"}).mean == 1


@pytest.mark.parametrize(
    ("event", "condition", "message"),
    [
        ({"survival": "died"}, {"miss(mental)": "missing", "mental": "severe"}, "impossible"),
        ({"mental": "severe"}, {"miss(mental)": "missing"}, "impossible"),
        ({}, None, "names no node"),
        ({"mental": "sever"}, None, "Did you mean 'severe'"),
    ],
)
def test_bad_queries_are_explained(mersey_fit, event, condition, message):
    with pytest.raises(cf.CEGError, match=message):
        mersey_fit.probability(event, condition)


def test_an_unobserved_path_is_impossible_only_if_the_model_says_so():
    data = pd.DataFrame({"a": [0, 0, 1], "b": [0, 1, 1], "y": [0, 1, 1]})
    query = {"y": 1}, {"a": 1, "b": 0}
    assert "No recorded row" in repr(cf.ceg("y ~ a > b", data).fit().probability(*query))
    with pytest.raises(cf.CEGError, match="impossible"):
        cf.ceg("y ~ a > b", data, paths="observed").fit().probability(*query)


def test_a_deep_tree_keeps_rare_marginals_and_interactions():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(2, size=(3000, 20))).add_prefix("x")
    data["y"] = rng.random(3000) < np.where(data["x3"] == data["x17"], 0.002, 0.08)
    res = cf.ceg(f"y ~ {' > '.join(data.columns[:-1])}", data, max_parents=1).fit()
    assert res.probability({"y": True}).mean == pytest.approx(data["y"].mean(), abs=1e-4)
    found = res.probability({"y": True}, {"x3": 0, "x17": 1})
    own = data.query("x3 == 0 and x17 == 1")["y"]
    limits = binomtest(own.sum(), len(own)).proportion_ci()
    assert (found.mean, found.ci_lower, found.ci_upper) == pytest.approx((own.mean(), *limits))


def test_a_sample_of_the_paths_is_near_their_whole_sum(monkeypatch):
    rng = np.random.default_rng(0)
    truth = truths.truth("logistic", "deep", 0.3, rng)
    res = cf.ceg(truth.formula, truth.sample(20_000, rng), max_parents=None).fit(
        staging="saturated"
    )
    res = res.conditional
    whole = res.probability({"y": 1})
    monkeypatch.setattr(queries, "MOST_PATHS", 500)
    monkeypatch.setattr(queries, "_MOST_DRAWN_PATHS", 100)
    thinned = res.probability({"y": 1})
    assert "a sample of them" in repr(thinned)
    assert thinned.ci_lower < whole.ci_lower < whole.ci_upper < thinned.ci_upper
    assert thinned.mean == pytest.approx(whole.mean, abs=0.03)


def test_intervals_cover_a_known_truth():
    rng = np.random.default_rng(0)
    averaged, _ = coverage_queries.probability_coverage("logistic", "9", 0.3, 500, 40, rng)
    assert averaged.mean() >= 0.9


def test_expected_counts_are_not_taken_for_rows():
    # Few of the rows with a = 1 have x, so P(x) is known far less well than 1,020 rows suggest.
    data = pd.DataFrame(
        [(0, 0, 900), (0, 1, 100), (1, 0, 10), (1, 1, 10), (1, None, 980)], columns=["a", "x", "n"]
    )
    res = cf.ceg("a > x", data, freq_weights="n", missing="mar").fit()
    estimate = res.probability({"x": 1})
    assert estimate.mean == pytest.approx(0.3, abs=0.02)
    assert estimate.se == pytest.approx(0.5 * np.sqrt(0.25 / 20), rel=0.25)
    assert "assuming MAR" in repr(estimate)
