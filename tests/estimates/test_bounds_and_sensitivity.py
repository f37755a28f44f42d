from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from statsmodels.stats.proportion import proportion_confint

import cegformula as cf
from tests import cohorts
from tests.diagnostics import simulate


def fitted(formula, data, **options):
    return cf.ceg(formula, data, **options).fit(staging="saturated")


@pytest.fixture(scope="module")
def mersey():
    return fitted("survival ~ birthweight > mental", cf.datasets.load("mersey"))


def test_mersey_bounds_are_wider_than_filling_all_one_way(mersey):
    lower, upper = mersey.bounds({"survival": "survived"}, {"mental": "severe"})
    assert (lower, upper) == pytest.approx((423 / (643 + 43), (423 + 22) / (643 + 22)))
    assert lower < (423 + 22) / (643 + 65) < 423 / 643 < upper


QUESTIONS = [
    ({"y": [1]}, {}),
    ({"y": [1]}, {"x": [0, 2]}),
    ({"x": [1]}, {"y": [0]}),
    ({"x": [1]}, {"x": [1, 2]}),
    ({"x": [0], "y": [1]}, {}),
]


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1, 2, None]), st.sampled_from([0, 1, None])), max_size=3
    ),
    st.sampled_from(QUESTIONS),
)
def test_bounds_are_the_extremes_over_all_completions(rows, question):
    event, condition = question
    rows = [(0, 0), (1, 1), (2, 0), *rows]
    ways = [product([0, 1, 2] if x is None else [x], [0, 1] if y is None else [y]) for x, y in rows]
    found = []
    for completion in product(*ways):
        people = [dict(zip("xy", row, strict=True)) for row in completion]
        inside = [p for p in people if all(p[k] in v for k, v in condition.items())]
        found.append(np.mean([all(p[k] in v for k, v in event.items()) for p in inside]))
    res = fitted("y ~ x", pd.DataFrame(rows, columns=["x", "y"], dtype=float))
    assert res.bounds(event, condition) == pytest.approx((min(found), max(found)))


def test_bounds_leave_out_skipped_questions_but_not_those_that_might_have_been_asked():
    rows = [("no", None, 50), ("yes", "a", 6), ("yes", "b", 4), ("yes", None, 2), (None, None, 3)]
    data = pd.DataFrame(rows, columns=["x", "z", "n"])
    res = fitted('x > when(z, x == "yes")', data, freq_weights="n")
    assert res.bounds({"z": "a"}) == pytest.approx((6 / 15, 11 / 15))
    assert res.bounds({"z": "a"}, {"miss(x)": "observed"}) == pytest.approx((6 / 12, 8 / 12))
    extremes = res.sensitivity({"z": "a"}, {"x": "yes"}, odds_ratios=[1, np.inf])["mean"]
    assert extremes.tolist() == pytest.approx([0.6, 11 / 15], abs=0.003)


@pytest.mark.parametrize("missing", ["node", "mar"])
@pytest.mark.parametrize("odds_ratio", [0.25, 1, 4])
def test_the_true_odds_ratio_recovers_the_true_prevalence(odds_ratio, missing):
    data, x = simulate.selective(np.random.default_rng(0), 100_000, odds_ratio)
    res = fitted("y ~ a > x", data, missing=missing)
    frame = res.sensitivity({"x": 1}, odds_ratios=[odds_ratio, 1])
    assert frame["mean"][0] == pytest.approx(x.mean(), abs=0.003)
    assert (abs(frame["mean"][1] - x.mean()) > 0.04) == (odds_ratio != 1)


def test_a_ratio_of_one_gives_the_published_em_estimate(shared):
    res = fitted("visit2 ~ visit1", cohorts.read(shared, "crime"))
    frame = res.sensitivity({"visit1": "yes", "visit2": "yes"}, odds_ratios=[1])
    assert frame["mean"][0] == pytest.approx(0.06846318, abs=3e-4)


def test_the_curve_runs_between_the_bounds(mersey):
    frame = mersey.sensitivity({"mental": "severe"}, odds_ratios=[0, 0.5, 1, 2, np.inf])
    assert frame.columns.tolist() == ["odds_ratio", "mean", "ci_lower", "ci_upper"]
    assert frame["mean"].is_monotonic_increasing
    assert frame["mean"].iloc[[0, -1]].tolist() == pytest.approx(
        mersey.bounds({"mental": "severe"})
    )


def test_a_complete_variable_gets_clopper_and_pearsons_interval_at_every_ratio(mersey):
    frame = mersey.sensitivity({"survival": "survived"}, {"birthweight": "low"})
    expected = [381 / 437, *proportion_confint(381, 437, method="beta")]
    assert np.allclose(frame.iloc[:, 1:], expected, atol=1e-5)


def test_a_deep_tree_leans_on_the_working_model_and_counts_its_error():
    rng = np.random.default_rng(0)
    frames = []
    for _ in range(30):
        formula, data = simulate.deep(rng, 12, 300)
        frames.append(fitted(formula, data).sensitivity({"x": 1}, odds_ratios=[1]))
    found = pd.concat(frames)
    error = (found["ci_upper"] - found["ci_lower"]).mean() / 3.92
    assert found["mean"].mean() == pytest.approx(0.5, abs=3 * error / np.sqrt(30))
    assert error == pytest.approx(found["mean"].std(), rel=0.35)
    assert error > np.sqrt(0.25 / 300)


@pytest.mark.parametrize("ratios", [[], [-1, 1], ["two"], [np.nan], [[1, 2]]])
def test_bad_odds_ratios_are_refused(mersey, ratios):
    with pytest.raises(cf.CEGError, match="odds_ratios"):
        mersey.sensitivity({"mental": "severe"}, odds_ratios=ratios)


def test_an_empty_question_is_refused():
    res = fitted("y ~ x", pd.DataFrame({"x": [0, 0, 1], "y": [0, 1, 1]}))
    with pytest.raises(cf.CEGError, match="names no node"):
        res.bounds({})
    with pytest.raises(cf.CEGError, match="No row"):
        res.bounds({"y": 1}, {"x": 1, "y": 0})


def test_too_many_completions_are_refused():
    data = pd.DataFrame(np.vstack([np.tile(np.arange(20.0), (6, 1)).T, np.full(6, np.nan)]))
    res = fitted(
        "y ~ a > b > c > d > e > f", data.set_axis(list("abcdef"), axis=1).assign(y=data.index % 2)
    )
    with pytest.raises(cf.LimitError, match="fewer incomplete variables"):
        res.bounds(dict.fromkeys("abcdef", 1))


def test_dropped_rows_are_not_passed_off_as_complete_data():
    res = fitted("survival ~ mental", cf.datasets.load("mersey"), missing="drop")
    for method in (res.bounds, res.sensitivity):
        with pytest.raises(cf.CEGError, match='Dropped 65 rows.*without missing="drop"'):
            method({"mental": "severe"})
    assert "Dropped 65 rows" in str(res.mar_diagnostics())


def test_the_bounds_of_a_complete_variable_meet(mersey):
    assert mersey.bounds({"miss(mental)": "missing"}) == (65 / 1883, 65 / 1883)


def test_blanks_that_were_made_a_level_get_a_warning():
    res = fitted('survival ~ C(mental, missing="lost")', cf.datasets.load("mersey"))
    for method in (res.bounds, res.sensitivity):
        with pytest.warns(cf.CEGWarning, match="nothing is filled in for mental"):
            method({"mental": "severe"})


@pytest.mark.parametrize("strata", [1, 20])
def test_a_group_with_no_recorded_value_does_not_borrow_anothers_precision(strata):
    rows = [("u", 1, 100), ("u", 0, 300), ("v", None, 200)]
    data = pd.DataFrame(
        [(f"s{s}", *row) for s in range(strata) for row in rows], columns=list("sgyn")
    )
    res = fitted("y ~ s > g", data, freq_weights="n")
    row = res.sensitivity({"y": 1}, {"g": "v"}, odds_ratios=[1]).iloc[0]
    assert row["ci_lower"] < 0.05 and row["ci_upper"] > 0.8


def test_intervals_cover_when_a_few_rows_fill_in_a_whole_stratum(monkeypatch):
    monkeypatch.setattr("cegformula.incomplete.sampler._MOST", 20)  # as a large table gets
    rng = np.random.default_rng(0)
    risk = expit(-1.5 + 1.2 * np.arange(3)[:, None] + 0.5 * np.arange(2))
    covered = []
    for _ in range(300):
        a, b = rng.integers(3, size=600), rng.integers(2, size=600)
        missing = simulate.coin(rng, np.array([0.1, 0.3, 0.97])[a])
        y = simulate.blank(simulate.coin(rng, risk[a, b]), missing)
        res = fitted("y ~ a > b", pd.DataFrame({"a": a, "b": b, "y": y}))
        row = res.sensitivity({"y": 1}, odds_ratios=[1]).iloc[0]
        covered.append(row["ci_lower"] <= risk.mean() <= row["ci_upper"])
    assert 0.93 < np.mean(covered) < 0.99
