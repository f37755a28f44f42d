"""Verdicts and patterns on cohorts with a known mechanism."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import binom, chi2, chi2_contingency
from statsmodels.stats.multitest import multipletests

import cegformula as cf
from tests.diagnostics import simulate
from tests.diagnostics.simulate import blank, coin, diagnostics

REJECTED = "evidence against MAR"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def words(result):
    return " ".join(str(result.summary()).split())


@pytest.mark.parametrize("number", simulate.FIGURES)
def test_each_figure_of_the_paper_gets_its_verdict_and_pattern(rng, number):
    # A true null is rejected now and then, so take the commonest of five answers.
    found = pd.concat(
        diagnostics("y ~ a > x", simulate.figure(rng, number)).tests for _ in range(5)
    )
    assert found[["verdict", "pattern"]].value_counts().idxmax() == simulate.FIGURES[number]


def test_a_gap_that_one_context_lacks_is_not_below_all_levels():
    rows = []
    for a, survival in enumerate([0.2, 0.78]):
        for x, p in [(0, 0.85), (1, 0.75), (None, survival)]:
            rows += [(a, x, 1, round(1000 * p)), (a, x, 0, round(1000 * (1 - p)))]
    data = pd.DataFrame(rows, columns=["a", "x", "y", "n"])
    tests = diagnostics("y ~ a > x", data, freq_weights="n").tests
    assert tests.loc["x", "pattern"] == "by context"


def test_the_context_that_departs_is_named(rng):
    result = diagnostics("y ~ a > x", simulate.figure(rng, 7))
    assert result.contexts["description"][0] == "a = 2"
    assert "clearest for a = 2" in words(result)


def test_opposite_effects_differ_by_context(rng):
    data = simulate.stratified(rng, 10, 5000, effect=0.8, opposite=True)
    assert diagnostics("y ~ a > x", data).tests.loc["x", "pattern"] == "by context"


NULLS = {
    "sparse strata": lambda rng: ("y ~ a > x", simulate.stratified(rng, 81, 300)),
    "deep": lambda rng: simulate.deep(rng, 12, 500),
    "many small interactions": lambda rng: simulate.entangled(rng, 2000, 0.3),
    "later predictor": lambda rng: ("y ~ a > x > z", simulate.later_predictor(rng, 2000)),
    "exact age": lambda rng: ("y ~ cut(age, [60, 75]) > x", simulate.binned(rng, 5000)),
    "two incomplete": lambda rng: ("y ~ w > x", simulate.chained(rng, 2000)),
}


@pytest.mark.parametrize("name", NULLS)
def test_false_alarms_are_rare_under_mar(rng, name):
    tests = pd.concat(diagnostics(*NULLS[name](rng)).tests for _ in range(40))
    assert (tests["verdict"] == REJECTED).sum() <= binom.ppf(0.999, len(tests), 0.05)
    assert tests["mar_pvalue"].notna().all()


def test_a_real_effect_is_still_found_beside_a_binned_variable(rng):
    result = diagnostics("y ~ cut(age, [60, 75]) > x", simulate.binned(rng, 5000, effect=0.6))
    assert result.tests.loc["x", "verdict"] == REJECTED


def test_a_difference_that_the_bins_made_is_explained(rng):
    result = diagnostics("y ~ cut(age, [66]) > x", simulate.binned(rng, 20_000))
    assert "but not once the finer values of age are allowed for" in words(result)


@pytest.mark.parametrize("n", [500, 30_000])
def test_a_deep_tree_gets_the_score_test_of_logistic_regression(rng, n):
    formula, data = simulate.deep(rng, 12 if n == 500 else 20, n, effect=0.7 * np.sqrt(500 / n))
    design = sm.add_constant(simulate.regressors(formula, data))
    null = sm.GLM(data["y"].astype(float), design, sm.families.Binomial()).fit()
    # Ours allows for the degrees of freedom that the fit used.
    statistic = (
        null.score_test(exog_extra=data[["x"]].isna().to_numpy(float))[0] * null.df_resid / n
    )
    result = diagnostics(formula, data)
    ours = result.tests.loc["x"]
    assert ours["method"] == "regression"
    assert chi2.isf(ours["mar_pvalue"], 1) == pytest.approx(np.squeeze(statistic), rel=0.06)
    assert "score test" in words(result)


def test_a_tree_too_deep_to_stratify_still_finds_a_strong_effect(rng):
    tests = diagnostics(*simulate.deep(rng, 20, 500, effect=2.5)).tests
    assert tests.loc["x", ["verdict", "pattern"]].tolist() == [REJECTED, "above all"]


@pytest.mark.parametrize("effect", [0, 3])
def test_no_comparison_is_never_reassuring(rng, effect):
    formula, data = simulate.deep(rng, 12, 500, effect)
    data["x"] = blank(coin(rng, 0.5, 500), data["a3"] == 1)
    assert diagnostics(formula, data).tests.loc["x", "verdict"] == "not testable"
    assert (
        diagnostics(*simulate.deep(rng, 30, 32, effect)).tests.loc["x", "verdict"] == "not testable"
    )


@pytest.mark.parametrize("n_missing", [2, 12])
def test_a_few_missing_rows_are_too_few_to_tell(n_missing):
    i = np.arange(400)
    data = pd.DataFrame({"x": blank(i // 2 % 2, i < n_missing), "y": i % 2})
    result = diagnostics("y ~ x", data)
    assert "too few" in words(result)
    assert (result.tests.loc["x", "verdict"] == "not testable") == (n_missing == 2)


def test_values_that_tend_to_go_missing_together_can_be_mcar(rng):
    n = 20_000
    lacks_w = coin(rng, 0.2, n)
    lacks_x = coin(rng, np.where(lacks_w, 0.7, 0.1))
    w, x, y = rng.integers(2, size=(3, n))
    data = pd.DataFrame({"w": blank(w, lacks_w), "x": blank(x, lacks_x), "y": y})
    assert (diagnostics("y ~ w > x", data).tests["mcar_pvalue"] > 0.001).all()


def test_the_mix_that_explains_the_missing_rows_is_their_true_mix():
    rows = [("mild", 1, 7200), ("mild", 0, 800), ("severe", 1, 1000), ("severe", 0, 1000)]
    rows += [(None, 1, 0.25 * 1000 * 0.9 + 0.75 * 1000 * 0.5), (None, 0, 400)]
    result = diagnostics("y ~ x", pd.DataFrame(rows, columns=["x", "y", "n"]), freq_weights="n")
    assert result.tests.loc["x", "pattern"] == "between"
    assert (
        "by 25.0% with x = mild and 75.0% with x = severe. Similar recorded rows have 80.0% and"
    ) in words(result)


@pytest.mark.parametrize("term", ["miss(x, reason=why)", "miss(x, reason=why, nodes=2)"])
def test_each_reason_gets_its_own_verdict(rng, term):
    data = simulate.figure(rng, 4)
    ill = data["x"].isna() & coin(rng, 0.5, len(data))
    data["why"] = np.where(ill, "too ill", np.where(data["x"].isna(), "lost", None))
    data.loc[ill, "y"] = coin(rng, 0.3, ill.sum())
    result = diagnostics(f"y ~ a > {term} > x", data)
    reasons = result.reasons.loc["x"]
    assert reasons.loc["too ill", ["n_missing", "pattern"]].tolist() == [ill.sum(), "below all"]
    assert reasons.loc["lost", "mar_pvalue"] > 0.001
    assert reasons["n_missing"].sum() == result.tests.loc["x", "n_missing"]
    assert len(result.table) == 6 and result.table["expected"].notna().all()
    assert "x (too ill)" in words(result)


def test_codes_are_reasons_too(rng):
    data = simulate.figure(rng, 6)
    data["x"] = data["x"].fillna(pd.Series(rng.choice([-9, 99], len(data))))
    result = diagnostics('y ~ a > miss(x, codes={-9: "refused", 99: "unknown"}) > x', data)
    assert result.reasons.loc["x", "verdict"].to_dict() == {
        "refused": REJECTED,
        "unknown": REJECTED,
    }


def test_missingness_inside_a_skip_pattern_still_counts(rng):
    n = 3000
    asked, lacks = coin(rng, 0.5, n), coin(rng, 0.2, n)
    y = coin(rng, np.where(asked & lacks, 0.7, 0.3))
    data = pd.DataFrame({"a": np.where(asked, "yes", "no"), "y": y})
    data["x"] = blank(coin(rng, 0.5, n), lacks | ~asked)
    gated = diagnostics('y ~ a > when(x, a == "yes")', data)
    assert gated.tests.loc["x", ["n_missing", "verdict"]].tolist() == [
        (asked & lacks).sum(),
        REJECTED,
    ]
    assert gated.table["n"].tolist() == [(asked & lacks).sum()]
    assert 'write when(x, a == "yes")' in words(diagnostics("y ~ a > x", data))


@pytest.mark.parametrize("options", [{"missing": "mar"}, {"max_parents": 0}, {"paths": "observed"}])
def test_tests_do_not_depend_on_how_the_tree_is_fitted(rng, options):
    data = simulate.later_predictor(rng, 500)
    other = cf.ceg("y ~ a > x > z", data, **options).fit().mar_diagnostics()
    pd.testing.assert_frame_equal(other.tests, diagnostics("y ~ a > x > z", data).tests)
    assert other.table["n"].sum() == data["x"].isna().sum()


def test_renaming_levels_and_shuffling_rows_changes_no_test(rng):
    data = simulate.stratified(rng, 9, 300, effect=0.5)
    renamed = data.assign(a=8 - data["a"].astype(int), x=1 - data["x"]).sample(
        frac=1, random_state=0
    )
    pd.testing.assert_frame_equal(*(diagnostics("y ~ a > x", d).tests for d in (data, renamed)))


def test_without_an_outcome_the_last_variable_is_compared(rng):
    data = simulate.figure(rng, 6)
    assert diagnostics("a > x > y", data).tests.loc["x", "verdict"] == REJECTED
    pearson = chi2_contingency(pd.crosstab(data["a"], data["x"].isna())).statistic
    for formula in ("a > x", "miss(x) ~ a", "x ~ a"):
        result = diagnostics(formula, data)
        assert result.tests.loc["x", "verdict"] == "not testable"
        statistic = chi2.isf(result.tests.loc["x", "mcar_pvalue"], 2)
        assert statistic == pytest.approx(pearson, rel=0.001)
        assert result.table.empty and "varies with a" in words(result)


def test_a_later_incomplete_cause_of_missingness_is_no_evidence(rng):
    data = simulate.chained(rng, 20_000)
    result = diagnostics("y ~ x > w", data)
    assert result.tests.loc["x", "verdict"] == "no evidence against MAR"
    assert "differ only if w (later, and incomplete) is ignored" in words(result)
    real = simulate.figure(rng, 6).assign(w=data["w"])
    assert diagnostics("y ~ a > x > w", real).tests.loc["x", "verdict"] == REJECTED


def by_later_variable(effect):
    """x is missing in 10% of z = 0 and 50% of z = 1, whose risks are 20% and 60%."""
    rows = []
    for z, lacking, risk in [(0, 100, 0.2), (1, 500, 0.6)]:
        recorded = (1000 - lacking) / 2
        for x, n, p in [(0, recorded, risk), (1, recorded, risk), (np.nan, lacking, risk + effect)]:
            rows += [(x, z, 1, round(n * p)), (x, z, 0, round(n * (1 - p)))]
    return pd.DataFrame(rows, columns=["x", "z", "y", "n"])


# At -0.18 the missing rows' crude risk is the recorded rows', so only matching on z shows it.
@pytest.mark.parametrize("effect, verdict", [(0, "no evidence against MAR"), (-0.18, REJECTED)])
@pytest.mark.parametrize("blanks", [0, 1, 20])
def test_a_few_blanks_elsewhere_do_not_flip_a_verdict(effect, verdict, blanks):
    data = by_later_variable(effect)
    data.loc[len(data)] = (0, np.nan, 0, blanks)
    test = diagnostics("y ~ x > z", data, freq_weights="n").tests.loc["x"]
    assert test["verdict"] == verdict
    assert test["mar_pvalue"] == pytest.approx(0 if effect else 1, abs=1e-6)


def test_one_missing_row_with_an_outcome_is_not_testable():
    rows = [(0, 0, 990), (0, 1, 10), (1, 0, 990), (1, 1, 10), (None, 1, 1), (None, None, 300)]
    result = diagnostics("y ~ x", pd.DataFrame(rows, columns=["x", "y", "n"]), freq_weights="n")
    assert result.tests.loc["x", "verdict"] == "not testable"
    assert np.isnan(result.tests.loc["x", "mar_pvalue"])
    assert "100.0% of" not in words(result)


def test_percentages_have_their_denominators(mersey_fit):
    text = words(mersey_fit)
    assert "65/1,883 (3.5%)" in text
    assert "33.8% of 65 missing rows" in text and "87.5% of 1,818 similar recorded rows" in text


def test_verdicts_allow_for_the_number_of_variables(rng):
    found = [diagnostics(*simulate.all_mcar(rng, 8, 400)).tests for _ in range(30)]
    for tests in found:
        for test in ("mar", "mcar"):
            holm = multipletests(tests[f"{test}_pvalue"], method="holm")[1]
            assert tests[f"{test}_adjusted"].to_numpy() == pytest.approx(holm)
        assert ((tests["verdict"] == REJECTED) == (tests["mar_adjusted"] < 0.05)).all()
    assert sum((tests["verdict"] == REJECTED).any() for tests in found) <= binom.ppf(
        0.999, 30, 0.05
    )


def test_a_later_question_behind_an_earlier_incomplete_one_is_matched_on(rng):
    data = simulate.later_predictor(rng, 20_000)
    data["a"] = blank(data["a"] > 0, coin(rng, 0.01, len(data)))
    data = data[data["a"] != 0].assign(z=lambda d: d["z"].where(d["a"] == 1))
    result = diagnostics("y ~ a > x > when(z, a == 1)", data)
    assert result.tests.loc["x", "mar_pvalue"] > 0.001
    assert "alike in a and z" in words(result)


@pytest.mark.parametrize("term", ["x", "miss(x)", "cut(x, [0.5])", "when(x, a > 0)"])
def test_the_advice_on_a_skipped_question_can_be_followed(rng, term):
    data = simulate.figure(rng, 4, 1000).assign(b=rng.choice(["p", 'q"', "r"], 1000))
    skipped = (data["b"] == "p") | ((data["a"] == 0) & term.startswith("when"))
    data["x"] = blank(coin(rng, 0.5, 1000), skipped)
    advice = re.search(r"If so, (.*?\))\.", words(diagnostics(f"y ~ a > b > {term}", data)))[1]
    if added := re.fullmatch("add (.*) to the condition of its when..", advice):
        advice = f"write when(x, (a > 0) {added[1]})"
    model = cf.ceg(f"y ~ a > b > {advice.removeprefix('write ')}", data)
    assert model.missing_patterns().columns.tolist() == ["n", "share"]
