"""The diagnostics of real cohorts, as a user meets them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

import cegformula as cf
from tests import cohorts
from tests.diagnostics.simulate import diagnostics


def words(summary):
    return " ".join(str(summary).split())


def cohort(shared, name):
    return diagnostics(cohorts.FORMULAS[name], cohorts.read(shared, name))


@pytest.fixture(scope="module")
def mersey():
    data = cf.datasets.load("mersey")
    return cf.ceg("survival ~ birthweight > mental", data, event="survived").fit()


def test_mersey_is_neither_mar_nor_mcar(mersey):
    row = mersey.mar_diagnostics().tests.loc["mental"]
    assert row[["n_missing", "pattern", "verdict"]].tolist() == [
        65,
        "below all",
        "evidence against MAR",
    ]
    # Mantel and Haenszel's statistic is 140.4948. It has 0.8 of the test of MAR, which is half of
    # the test of MCAR.
    mar = chi2.sf(140.4948, 1) / 0.8
    found = [row["mar_pvalue"], row["mcar_pvalue"]]
    assert found == pytest.approx([mar, 2 * mar], rel=1e-4, abs=0)
    assert row["mar_log_bf"] < -20
    assert "No mix of levels can explain it" in words(mersey.mar_diagnostics().summary())


def test_the_verdict_follows_the_groups_in_the_main_summary(mersey):
    text = words(mersey.summary())
    assert text.index("97.9") < text.index("evidence against MAR") < text.index("89.5")


def test_frames_are_the_callers_own_and_the_whole_pickles(mersey):
    result = mersey.mar_diagnostics()
    before = str(result)
    for frame in (result.tests, result.table, result.pooled):
        frame.iloc[:, 0] = frame.iloc[:, 0] * 2
    assert str(result) == str(pickle.loads(pickle.dumps(result))) == before


def test_the_plot_names_the_event(mersey):
    assert "survival = survived" in mersey.mar_diagnostics().plot().get_xlabel()


@pytest.mark.parametrize("name", cohorts.FORMULAS)
def test_every_cohort_is_counted_and_printed(shared, name):
    data = cohorts.read(shared, name)
    result = diagnostics(cohorts.FORMULAS[name], data)
    assert result.tests["n_missing"].to_dict() == data[result.tests.index].isna().sum().to_dict()
    text = str(result.summary())
    assert max(map(len, text.splitlines())) <= 100 and "nan" not in text.split()


def test_variables_that_go_missing_together_are_reported_together():
    result = diagnostics("death ~ sex > hbp > diabetes", cf.datasets.load("nhefs"))
    assert result.tests["together_with"].to_dict() == {"hbp": ("diabetes",), "diabetes": ("hbp",)}
    assert result.tests["mar_pvalue"].nunique() == 1
    assert [row[0] for row in result.summary().tables[0].rows] == ["hbp and diabetes"]


def test_a_skipped_question_is_spotted_and_the_hint_works():
    data = cf.datasets.load("opt")
    hint = 'when(prev_preterm, prev_pregnancy == "yes")'
    plain = diagnostics("preterm ~ prev_pregnancy > prev_preterm", data)
    assert plain.tests.loc["prev_preterm", "verdict"] == "not testable"
    assert f"skipped question. If so, write {hint}" in words(plain.summary())
    model = cf.ceg(f"preterm ~ prev_pregnancy > {hint}", data)
    assert "prev_preterm" not in model.fit().mar_diagnostics().tests.index
    assert "prev_preterm" not in model.missing_patterns()
    assert ["prev_preterm", "611", "0", "0.0", "212"] in model.missing_table().tables[0].rows


def test_sampling_on_the_outcome_is_not_called_mnar():
    text = words(diagnostics("death ~ sex > quit", cohorts.two_phase()).summary())
    assert "evidence against MAR" in text and "it may still be MAR given the outcome" in text
    assert "the outcome decides who is measured" in text and "MNAR" not in text


def test_three_outcome_levels_are_all_shown():
    text = words(diagnostics("income ~ sex > hbp", cf.datasets.load("nhefs")).summary())
    assert all(level in text for level in ("income = high", "low: ", "middle: "))


def test_a_missing_outcome_is_not_testable_unless_it_is_a_level(shared):
    assert cohort(shared, "opt").tests.loc["preterm", "verdict"] == "not testable"
    data = cohorts.read(shared, "opt")
    tests = diagnostics('C(preterm, missing="lost") ~ cut(bmi, [25]) > group', data).tests
    assert tests["n_compared"].to_dict() == {"bmi": 73}


def test_complete_data_have_nothing_to_diagnose():
    model = cf.ceg("y ~ x", pd.DataFrame({"x": [0, 1, 0, 1], "y": [0, 0, 1, 1]}))
    result = model.fit().mar_diagnostics()
    assert all(frame.empty for frame in (result.tests, result.table, result.pooled, result.reasons))
    assert "No variable" in str(result) and "uses is complete" in str(model.missing_table())
    assert model.missing_patterns().to_dict("list") == {"n": [4], "share": [1]}


def test_patterns_and_the_strobe_table_match_pandas():
    data = cf.datasets.load("nhefs")[["sex", "income", "hbp", "death"]]
    model = cf.ceg("death ~ sex > income > hbp", data)
    counts = model.missing_patterns().set_index(["income", "hbp"])["n"]
    assert counts.to_dict() == data[["income", "hbp"]].isna().value_counts().to_dict()
    assert counts.is_monotonic_decreasing
    table = pd.crosstab(data["death"], data.isna().any(axis=1))
    shares = (table / table.sum()).iloc[-1].to_numpy()
    smd = (shares[1] - shares[0]) / np.sqrt(np.mean(shares * (1 - shares)))
    cells = [f"{n:,} ({100 * p:.1f}%)" for n, p in zip(table.iloc[-1], shares, strict=True)]
    assert model.missing_table().tables[1].rows[-1][2:] == [*cells, f"{smd:.2f}"]
