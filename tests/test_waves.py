"""Long data: its variances, its imputations, its contrasts and what people read of it."""

import json
import pickle
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import cegformula as cf
from benchmarks.waves import Trial, fitted, recovers
from cegformula.diagnostics.dropout import Attendance
from cegformula.errors import CEGError
from cegformula.incomplete.imputations import true_values
from cegformula.present import waves

TREATED, CONTROL = {"arm": 1}, {"arm": 0}
SMALL = Trial(300, 3, leave=(0.05, 0.25), skip=(0.1, 0.1)).sample(1)
LARGE = Trial(20_000, 4, leave=(0.03, 0.3), skip=(0.03, 0.1)).sample(2)


@cache
def small(formula="ill ~ arm > visit > lag(ill)"):
    return fitted(SMALL, formula)


def test_a_crude_contrast_has_the_standard_error_of_gee():
    gee = sm.GEE.from_formula("ill ~ arm", "person", SMALL.dropna()).fit()
    found = small().contrast(TREATED, CONTROL, missing="recorded")
    assert found.mean == pytest.approx(gee.params["arm"])
    assert found.se == pytest.approx(gee.bse["arm"] * np.sqrt(300 / 299))


@pytest.mark.parametrize(
    "design", [{}, {"weights": "w"}, {"weights": "w", "strata": "sex", "cluster": "site"}]
)
def test_people_are_clusters_under_any_further_design(design):
    data = (
        Trial(200, 3).sample(0).assign(w=lambda d: 1 + d.person % 7, site=lambda d: d.person % 20)
    )
    long = fitted(data, "ill ~ arm > visit", **design)
    flat = cf.ceg("ill ~ arm > visit", data, **{"cluster": "person"} | design).fit()
    for ask in (
        lambda r: r.probability({"ill": 1}, TREATED),
        lambda r: r.contrast(TREATED, CONTROL),
    ):
        assert (ask(long).mean, ask(long).se) == pytest.approx((ask(flat).mean, ask(flat).se))
    np.testing.assert_allclose(*(r.bayes_factors.log_bf["outcome"] for r in (long, flat)), rtol=0.1)


def test_counted_histories_are_so_many_people():
    copies = pd.concat([SMALL, SMALL.assign(person=SMALL.person + 1000)])
    counted = fitted(SMALL.assign(n=2), "ill ~ arm", freq_weights="n")
    pd.testing.assert_frame_equal(counted.trajectory(), fitted(copies, "ill ~ arm").trajectory())


def test_shared_stages_and_a_change_at_one_wave_are_found():
    assert np.mean([recovers(Trial(1000), seed) == (True, False) for seed in range(5)]) >= 0.8
    changing = Trial(3000, change=0.2)
    assert recovers(changing, 0) == (True, True)
    assert "change on reaching visit = 4, 5" in str(fitted(changing.sample(0)).summary())
    shared = " ".join(str(fitted(changing.sample(0), "ill ~ arm > lag(ill)").summary()).split())
    assert "Put visit in the formula" in shared


@pytest.mark.parametrize("formula", ["ill ~ arm", "ill ~ arm > visit > lag(ill) > lag(ill, 2)"])
def test_the_trajectory_undoes_dropout_that_depends_on_the_last_outcome(formula):
    found, truth = fitted(LARGE, formula).trajectory("arm"), LARGE.groupby(["arm", "visit"]).true
    assert np.abs(found.observed - truth.mean().to_numpy()).max() > 0.1
    np.testing.assert_allclose(found["mean"], truth.mean(), atol=0.015)
    assert found.n.tolist() == LARGE.groupby(["arm", "visit"]).ill.count().tolist()


def test_summing_over_missed_waves_uses_the_whole_history():
    res, last = fitted(LARGE, "ill ~ arm > visit > lag(ill)", missing="mar"), LARGE.visit == 4
    found = res.probability({"ill": 1}, {"visit": 4}).mean
    assert found == pytest.approx(LARGE.true[last].mean(), abs=0.01)
    row_by_row = LARGE.assign(before=LARGE.ill.shift(20_000))[last]
    wrong = cf.ceg("ill ~ arm > before", row_by_row, missing="mar").fit().probability({"ill": 1})
    assert abs(wrong.mean - LARGE.true[last].mean()) > 0.03


def test_an_imputed_lag_is_the_imputed_value_of_the_wave_before():
    cells = true_values(small()._fit).completed[0].cells
    codes = cells.codes[cells.records.cell][cells.records.design.grid()]
    assert (codes[:, 1:, small()._fit.tree.index("lag(ill)")] == codes[:, :-1, -1]).all()


def test_the_last_wave_agrees_with_the_wide_table():
    wide = SMALL.pivot(index=["person", "arm"], columns="visit", values="ill").add_prefix("ill")
    res = cf.ceg("ill3 ~ arm > ill1 > ill2", wide.reset_index(), missing="mar").fit()
    for long in (small(), small("ill ~ arm > lag(ill)")):
        found = long.tipping_point(TREATED, CONTROL, {"ill": 1}, [1, 5], given={"visit": 3})
        expected = res.tipping_point(TREATED, CONTROL, {"ill3": 1}, [1, 5])
        np.testing.assert_allclose(found, expected, atol=0.008)
    risk = res.probability({"ill3": 1}, TREATED)
    found = small().trajectory("arm").iloc[-1][["mean", "ci_lower", "ci_upper"]].astype(float)
    np.testing.assert_allclose(found, [risk.mean, risk.ci_lower, risk.ci_upper], atol=0.008)


def test_a_baseline_exposure_is_not_adjusted_for_what_follows_it():
    found = small("ill ~ lag(ill) > arm").contrast(TREATED, CONTROL)
    assert found.mean == pytest.approx(small().contrast(TREATED, CONTROL).mean, abs=0.003)
    assert "Averaged over visit 1 to 3" in " ".join(found.notes)
    assert "Not adjusted" in " ".join(found.notes)
    named = small().contrast(TREATED, CONTROL, adjust=["lag(ill)"], missing="recorded")
    assert "not the exposure's whole effect" in " ".join(named.notes)


def test_one_slip_does_not_make_the_arm_a_changing_exposure():
    data = SMALL.dropna().assign(arm=lambda d: d.arm.where(d.index != 310, 1 - d.arm))
    with pytest.warns(cf.errors.CEGWarning, match="arm changes within 1 of the 300 people"):
        res = fitted(data, "ill ~ lag(ill) > arm")
    found = res.contrast(TREATED, CONTROL)
    assert found.mean == pytest.approx(small().contrast(TREATED, CONTROL).mean, abs=0.01)
    assert "Not adjusted" in " ".join(found.notes)
    rare = fitted(data.assign(x=(data.person < 4) & (data.visit == 1)), "ill ~ x")
    assert "one-step" in " ".join(
        rare.contrast({"x": True}, {"x": False}, missing="recorded").notes
    )


def test_a_changing_exposure_has_a_one_step_effect():
    found = fitted(LARGE, "ill ~ arm > lag(ill)").contrast({"lag(ill)": 1}, {"lag(ill)": 0})
    assert found.mean == pytest.approx(0.75 - 0.15, abs=0.015)
    assert "one-step effect" in " ".join(found.notes)
    assert "Averaged over visit 2 to 4" in " ".join(found.notes)


def test_a_wave_without_the_outcome_is_not_made_up():
    res = fitted(SMALL.assign(ill=SMALL.ill.where(SMALL.visit > 1)), "ill ~ arm")
    assert res.trajectory()["mean"].isna().tolist() == [True, False, False]
    assert "visit 2 and 3" in " ".join(res.contrast(TREATED, CONTROL).notes)
    with pytest.raises(CEGError, match="Nobody has both"):
        res.contrast(TREATED, CONTROL, given={"visit": 1})


def test_the_dead_are_not_imputed():
    dies = LARGE.person[(LARGE.visit == 2) & (LARGE.true == 1) & (LARGE.person % 2 == 0)]
    data = LARGE.assign(last=np.where(LARGE.person.isin(dies), 2, np.nan))
    alive = data[~(data.visit > data["last"])]
    res = fitted(alive.dropna(subset="ill"), "ill ~ arm > lag(ill)", until="last")
    np.testing.assert_allclose(
        res.trajectory()["mean"], alive.groupby("visit").true.mean(), atol=0.012
    )
    assert "Follow-up ended" in str(res.summary())


def test_changing_and_binned_predictors_are_imputed_with_the_outcome():
    rng = np.random.default_rng(0)
    score = (2 * SMALL.true + rng.normal(size=len(SMALL))).where(SMALL.ill.notna())
    age = (40 + SMALL.person % 30).where(SMALL.person % 11 > 0)
    formula = "ill ~ cut(age, [55]) > arm > cut(lag(score), [1]) > cut(score, [1])"
    res = fitted(SMALL.assign(score=score, age=age), formula)
    found = res.contrast({"score": "> 1"}, {"score": "<= 1"})
    assert found.ci_lower > 0.3 and "within the bins of age, lag(score)" in " ".join(found.notes)
    truth = SMALL.groupby("visit").true.mean()
    np.testing.assert_allclose(res.trajectory()["mean"], truth, atol=0.06)


def test_those_who_come_back_are_as_expected_under_mar():
    data = Trial(40_000, 4, leave=(0.0, 0.5), skip=(0.2, 0.2)).sample(0)
    back = Attendance(fitted(data, "ill ~ arm > lag(ill)")._fit).returners()
    assert back.risk[1] == pytest.approx(back.expected[1], abs=0.015)


def test_the_summary_tells_of_people_dropout_and_returns():
    text = " ".join(str(small().summary()).split())
    gone = SMALL.ill[SMALL.visit == 3].isna().sum()
    assert "300 people (person) at visit 1 to 3" in text and "n = 900" in text
    assert f"Who drops out: {gone} of 300 people" in text and "Who comes back" in text
    assert "900 of them, from 300 people" in waves.methods(small()._fit)
    assert len(waves.trajectory_table(small()._fit, "arm").rows) == 6


def test_a_rule_does_not_repeat_what_its_waves_imply():
    res = fitted(LARGE, "ill ~ arm > lag(ill)")
    rules = set(res.stages.query("node == 'miss(ill)'").description)
    assert any("first visit = yes" in rule for rule in rules)
    for rule in "; or ".join(rules).split("; or "):
        assert not ("first visit" in rule and "too early" in rule)


def test_people_are_described_at_the_first_wave_that_is_kept():
    table = str(fitted(SMALL, "ill ~ arm > lag(ill)", subset=SMALL.visit > 1).model.table_one())
    assert "described at visit 2" in table and "300" in table


def test_too_many_waves_to_impute_still_have_a_summary():
    res = fitted(Trial(40, 300, skip=(0.2, 0.2)).sample(0), "ill ~ lag(ill)")
    assert "People at some of the waves" in str(res.summary())
    with pytest.raises(CEGError, match="Keep fewer waves"):
        res.trajectory()


def test_the_picture_has_each_arm_and_its_dropouts():
    ax = small().plot_waves("arm")
    treated = SMALL[(SMALL.visit == 3) & (SMALL.arm == 1)]
    words = {text.get_text() for text in (*ax.texts, *ax.get_legend().get_texts())}
    assert {f"arm = 1 (n = {len(treated)})", str(treated.ill.isna().sum()), "dropped out"} <= words
    drawn = [line.get_ydata() for line in ax.child_axes[0].lines[::2]]
    np.testing.assert_allclose(np.ravel(drawn), 100 * small().trajectory("arm")["mean"])
    plt.close(ax.figure)


def test_a_saved_fit_gives_the_same(tmp_path):
    res = small("ill ~ arm > lag(ill)")
    res.save(path := tmp_path / "fit.json")
    pd.testing.assert_frame_equal(cf.load(path).trajectory("arm"), res.trajectory("arm"))
    for again in (cf.load(path), pickle.loads(pickle.dumps(res))):
        assert str(again.summary()) == str(res.summary())
        pd.testing.assert_series_equal(again.predict(SMALL), res.predict())
    assert len(json.loads(path.read_text())["fit"]["cells"]["records"]["panel"]["people"]) < 50


def test_what_needs_a_whole_history_is_refused_without_one():
    with pytest.raises(CEGError, match="impute.. fills in a row from that row alone"):
        small().impute(SMALL.dropna())
    with pytest.raises(CEGError, match="has removed them"):
        fitted(SMALL, "ill ~ arm", missing="drop").trajectory()
    with pytest.raises(CEGError, match="needs long data"):
        cf.ceg("ill ~ arm", SMALL, cluster="person").fit().plot_waves()
    with pytest.raises(CEGError, match="by= takes predictors"):
        small().trajectory("ill")


def test_every_question_takes_a_wave_that_the_formula_lacks():
    data = Trial(300, 3, leave=(0.1, 0.3)).sample(1)
    res, last = fitted(data, "ill ~ arm > lag(ill)"), data.ill[data.visit == 3]
    question = {"ill": 1}, {"visit": 3}
    assert res.probability(*question).mean == pytest.approx(last.mean())
    assert res.bounds(*question) == pytest.approx([last.fillna(k).mean() for k in (0, 1)])
    assert res.sensitivity(*question, [1])["mean"][0] == pytest.approx(res.trajectory()["mean"][2])


def drifting(n=800):
    """A measurement that drifts and an age that rises, with a fifth of the later visits missed."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"person": np.arange(3 * n) // 3, "visit": np.arange(3 * n) % 3})
    data["age"] = rng.uniform(40, 70, n).repeat(3) + 4 * data.visit
    data["w"] = (rng.normal(size=(n, 3)) * [1, 0.4, 0.4]).cumsum(axis=1).ravel()
    data["ill"] = rng.random(3 * n) < 0.3
    return data, (data.visit == 0) | (rng.random(3 * n) < 0.8)


def test_an_age_is_known_at_a_missed_wave():
    data, seen = drifting()
    res = fitted(data[seen], "ill ~ cut(age, [60]) > cut(w, [0])")
    old = {"age": res._fit.tree.nodes[res._fit.tree.index("age")].labels[1]}
    assert res.bounds(old) == pytest.approx([(data.age > 60).mean()] * 2)
    assert "age changes alike in everyone" in str(res.summary())


def test_a_lag_in_other_bins_is_still_the_value_that_was_drawn():
    data, seen = drifting()
    res = fitted(data[seen], "ill ~ cut(lag(w), [0.5]) > cut(w, [-1, 0])")
    tree = res._fit.tree
    high = {"lag(w)": tree.nodes[tree.index("lag(w)")].labels[1]}
    found = res.sensitivity(high, {"visit": 2}, [1])["mean"][0]
    assert found == pytest.approx((data.w[data.visit == 1] > 0.5).mean(), abs=0.015)
