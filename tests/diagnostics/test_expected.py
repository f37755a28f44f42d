"""The risk expected under MAR."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

import cegformula as cf
from tests import cohorts
from tests.diagnostics import simulate


def unstaged(formula, data, **options):
    return cf.ceg(formula, data, **options).fit().mar_diagnostics()


def test_mersey_has_the_papers_expected_survival():
    data = cf.datasets.load("mersey")
    res = cf.ceg("survival ~ birthweight > mental", data, event="survived").fit()
    table = res.conditional.mar_diagnostics().table
    found = {row.path[0]: round(100 * row.expected, 1) for row in table.itertuples()}
    assert found == {"very low": 89.5, "low": 87.7, "normal": 85.4}
    assert sorted((100 * table["risk"]).round(1)) == [31.1, 31.1, 65.5]
    assert table["missing"].tolist() == [("mental",)] * 3
    own = res.mar_diagnostics().table
    assert (own["ci_upper"] < 0).all() and (table["ci_upper"] < 0).all()
    # Newcombe's limits for the very low weights: 7 of 20 missing rows, and 205 of 224 recorded.
    lacking, recorded = binomtest(7, 20).proportion_ci(), binomtest(205, 224).proportion_ci()
    below = np.hypot(7 / 20 - lacking.low, recorded.high - 205 / 224)
    above = np.hypot(lacking.high - 7 / 20, 205 / 224 - recorded.low)
    limits = 7 / 20 - 205 / 224 + np.array([-below, above])
    assert own.loc[0, ["ci_lower", "ci_upper"]].tolist() == pytest.approx(limits, abs=1e-3)
    assert sorted(own["risk"]) == pytest.approx([10 / 35, 7 / 20, 5 / 10])
    assert own["conditional_expected"].tolist() == table["expected"].tolist()


def test_lacking_both_disabilities_is_far_below_its_expected_risk(shared):
    data = cohorts.read(shared, "mersey_four_synthetic").dropna(subset="birthweight")
    res = cf.ceg(cohorts.FORMULAS["mersey_four_synthetic"], data, event="survived").fit()
    pooled = res.mar_diagnostics().pooled.set_index("description")
    both = pooled.loc["visual, mental missing"]
    assert both["expected"] == pytest.approx(0.90, abs=0.01)
    survived = data.survival[data.visual.isna() & data.mental.isna()] == "survived"
    assert (both["n"], both["risk"]) == pytest.approx((len(survived), survived.mean()))
    assert both["ci_upper"] < -0.6
    parts = pooled.loc[[f"visual missing, mental = {level}" for level in ("severe", "not severe")]]
    whole = pooled.loc["visual missing"]
    assert np.average(parts["expected"], weights=parts["n"]) == pytest.approx(whole["expected"])


@pytest.mark.parametrize("max_parents", [None, 1])
def test_expected_is_unbiased_when_missingness_follows_a_recorded_value(max_parents):
    data = simulate.chained(np.random.default_rng(0), 400_000)
    table = cf.ceg("y ~ w > x", data, max_parents=max_parents).fit().mar_diagnostics().table
    found = dict(zip(table["path"], table["expected"], strict=True))
    assert found == pytest.approx(simulate.CHAINED_RISKS, abs=0.008)
    assert abs(data.dropna()["y"].mean() - found["missing", "missing"]) > 0.08


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_expected_equals_a_plain_sum_over_complete_paths(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.integers(2, size=(60, 3)), columns=list("abc"))
    data = data.mask(rng.random(data.shape) < 0.3).assign(y=rng.integers(2, size=60))
    complete = data.dropna().groupby(list("abc"), as_index=False)["y"].mean()
    complete["chance"] = 1.0
    for j, name in enumerate("abc"):
        so_far = data.dropna(subset=list("abc"[: j + 1])).iloc[:, : j + 1].to_numpy()
        for i, row in enumerate(complete.to_numpy()):
            same_past = so_far[(so_far[:, :j] == row[:j]).all(axis=1)]
            complete.loc[i, "chance"] *= (same_past[:, j] == complete.loc[i, name]).mean()
    for row in unstaged("y ~ a > b > c", data).table.itertuples():
        recorded = [name for name in "abc" if name not in row.missing]
        values = [label for label in row.path if label not in ("observed", "missing")]
        same = complete[(complete[recorded].to_numpy() == np.array(values)).all(axis=1)]
        expected = np.average(same["y"], weights=same["chance"]) if len(same) else np.nan
        assert row.expected == pytest.approx(expected, nan_ok=True)


def test_a_question_behind_a_missing_answer_is_averaged_over():
    rows = [("no", None, 0, 90), ("no", None, 1, 10), ("yes", "a", 0, 30), ("yes", "a", 1, 30)]
    rows += [("yes", "b", 1, 40), (None, None, 0, 5), (None, None, 1, 5)]
    data = pd.DataFrame(rows, columns=["x", "z", "y", "n"])
    formula = 'y ~ x > when(z, x == "yes")'
    table = unstaged(formula, data, freq_weights="n").table
    assert table[["missing", "expected"]].to_numpy().tolist() == [[("x",), pytest.approx(0.4)]]


def test_unstaged_intervals_combine_the_two_exact_ones():
    rows = [(0, 0, 60), (0, 1, 20), (1, 0, 10), (1, 1, 30), (None, 0, 4), (None, 1, 11)]
    data = pd.DataFrame(rows, columns=["x", "y", "n"])
    row = unstaged("y ~ x", data, freq_weights="n").table.iloc[0]
    one = np.array(binomtest(11, 15).proportion_ci()) - 11 / 15
    other = np.array(binomtest(50, 120).proportion_ci()) - 50 / 120
    interval = 11 / 15 - 50 / 120 + np.array([-1, 1]) * np.hypot(one, other[::-1])
    assert (row["ci_lower"], row["ci_upper"]) == pytest.approx(interval)
