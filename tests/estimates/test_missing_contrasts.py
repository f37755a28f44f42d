from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import cegformula as cf
from benchmarks.imputation_bias import shifted_study
from cegformula.estimates import tipping

ARMS = {"x": 1}, {"x": 0}


def trial(treated=(60, 340, 100), control=(100, 300, 100)):
    """Each arm's events, others and missing outcomes."""
    rows = pd.DataFrame(product([1, 0], [1, 0, None]), columns=["x", "y"])
    return cf.ceg("y ~ x", rows, freq_weights=[*treated, *control]).fit()


def by_hand(events, others, missing, ratio):
    chance = ratio * events / (ratio * events + others)
    return (events + missing * chance) / (events + others + missing)


@pytest.mark.parametrize("missing", ["node", "mar"])
def test_a_confounder_that_is_missing_by_the_outcome_leaves_no_false_effect(missing):
    rows = []
    for c, x, events, n in [
        (0, 0, 140, 1400),
        (0, 1, 60, 600),
        (1, 0, 180, 600),
        (1, 1, 420, 1400),
    ]:
        for y, people in ((1, events), (0, n - events)):
            recorded = people // 2 if (x, y) == (0, 1) else people * 9 // 10
            rows += [(c, x, y, recorded), (None, x, y, people - recorded)]
    data = pd.DataFrame(rows, columns=["c", "x", "y", "n"])
    res = cf.ceg("y ~ c > x", data, freq_weights="n", missing=missing).fit()
    ratio = res.contrast(*ARMS, scale="ratio")
    assert ratio.mean == pytest.approx(1, abs=0.005)
    assert res.contrast(*ARMS, scale="ratio", missing="recorded").mean == pytest.approx(1.6, 0.01)
    assert 'complete cases alone (missing="recorded") give 1.597' in ratio.notes[-1]


@pytest.mark.parametrize("missing", ["node", "mar"])
def test_a_stratum_that_loses_most_outcomes_keeps_its_weight(missing):
    rows = pd.DataFrame(product([0, 1], [0, 1], [1, 0, None]), columns=["old", "x", "y"])
    people = [100, 900, 0] * 2 + [70, 130, 800, 130, 70, 800]
    res = cf.ceg("y ~ old > x", rows, freq_weights=people, missing=missing).fit()
    difference = res.contrast(*ARMS)
    assert difference.mean == pytest.approx(0.15, abs=1e-4)
    by_strata = (2 * 0.09 / 1000 + 2 * 0.2275 / 200) / 4 + 0.15**2 / 4000
    assert difference.se == pytest.approx(np.sqrt(by_strata), rel=0.1)
    assert res.contrast(*ARMS, missing="recorded").mean == pytest.approx(0.05)


def test_gaps_that_a_contrast_does_not_need_are_not_imputed():
    res = cf.ceg("survival ~ birthweight > mental", cf.datasets.load("mersey"), event="survived")
    arms = {"birthweight": "low"}, {"birthweight": "normal"}
    assert res.fit().contrast(*arms) == res.fit().contrast(*arms, missing="recorded")


def test_a_variable_whose_missingness_is_asked_about_stays_as_recorded():
    res = cf.ceg("survival ~ birthweight > mental", cf.datasets.load("mersey"), event="survived")
    arms = {"miss(mental)": "missing"}, {"miss(mental)": "observed"}
    assert res.fit().contrast(*arms) == res.fit().contrast(*arms, missing="recorded")


def test_a_trials_grid_is_the_calculation_by_hand():
    res = trial()
    grid = res.tipping_point(*ARMS, {"y": 1})
    assert list(grid)[:2] == ["odds_ratio_exposed", "odds_ratio_unexposed"]
    assert len(grid) == 49
    treated = by_hand(60, 340, 100, grid.odds_ratio_exposed)
    control = by_hand(100, 300, 100, grid.odds_ratio_unexposed)
    assert grid["mean"].tolist() == pytest.approx((treated - control).tolist(), abs=1e-5)
    row = grid.query("odds_ratio_exposed == 2 and odds_ratio_unexposed == 2").iloc[0]
    same = res.contrast(*ARMS, odds_ratios={"y": {1: 2}})
    assert row.tolist()[2:] == pytest.approx([same.mean, same.ci_lower, same.ci_upper], abs=1e-3)
    assert "2 times the odds of y = 1" in " ".join(same.notes)


def test_the_sentence_gives_the_ratio_at_which_the_interval_reaches_the_null():
    res = trial()
    verdict = res.tipping_point(*ARMS, {"y": 1}).verdict
    ratio = float(verdict.split("about ")[1].split()[0])
    assert "which excludes 0" in verdict and ratio > 1
    at_the_point = res.tipping_point(*ARMS, {"y": 1}, [1, ratio])
    assert at_the_point.ci_upper[2] == pytest.approx(0, abs=0.004)
    assert " ".join(at_the_point.verdict.split()) in " ".join(repr(at_the_point).split())


@pytest.mark.parametrize(
    ("treated", "words"),
    [
        ((20, 470, 10), "are from 0.5 to 2 times those under MAR, in each arm"),
        ((69, 331, 100), "are 1.4 times those under MAR with x = 1, and 0.7 times"),
        ((85, 315, 100), "which includes 0. The interval excludes 0 if"),
    ],
)
def test_the_sentence_covers_each_case(treated, words):
    ratios = [0.5, 2] if treated[0] != 69 else [0.7, 1.4]
    assert words in trial(treated).tipping_point(*ARMS, {"y": 1}, ratios).verdict


@pytest.mark.parametrize(
    ("pair", "scale"),
    [
        ((2, 1), "difference"),
        ((10, 0.1), "difference"),
        ((5, 0.2), "difference"),
        ((2, 5), "ratio"),
    ],
)
def test_a_confounder_is_shifted_by_arm(pair, scale):
    """On an axis, at a corner, and between them."""
    rows = pd.DataFrame(product([1, 0, None], [1, 0], [1, 0]), columns=["c", "x", "y"])
    people = np.array([300, 300, 100, 200, 50, 300, 60, 700, 200, 300, 100, 400]) * 10
    res = cf.ceg("y ~ c > x", rows, freq_weights=people).fit()
    grid = res.tipping_point(*ARMS, {"c": 1}, [0.1, 10, *pair], scale)
    found = grid.set_index(["odds_ratio_exposed", "odds_ratio_unexposed"]).loc[pair, "mean"]
    with_c, without, missing = people.reshape(3, 2, 2)
    ratio = np.array(pair)[:, None]
    moved = missing * ratio * with_c / (ratio * with_c + without)
    table = np.array([with_c + moved, without + missing - moved])
    risks = table.sum(axis=(1, 2)) @ (table[..., 0] / table.sum(axis=2)) / table.sum()
    if scale == "ratio":
        assert found == pytest.approx(risks[0] / risks[1], rel=2e-3)
    else:
        assert found == pytest.approx(risks[0] - risks[1], abs=1e-3 if pair == (5, 0.2) else 2e-4)


def test_no_verdict_rests_on_an_interpolation(monkeypatch):
    rows = pd.DataFrame(product([1, 0, None], [1, 0], [1, 0]), columns=["c", "x", "y"])
    people = np.array([300, 300, 100, 200, 50, 300, 60, 700, 200, 300, 100, 400]) * 10
    res = cf.ceg("y ~ c > x", rows, freq_weights=people).fit()
    asked = *ARMS, {"c": 1}, [0.8, 0.9, 1.1]
    verdict = res.tipping_point(*asked).verdict
    monkeypatch.setattr(tipping, "_between", lambda *_: np.array([0, -1, 1]))
    assert "That holds" in verdict and res.tipping_point(*asked).verdict == verdict


@pytest.mark.parametrize("scale", ["difference", "ratio"])
def test_a_few_imputations_follow_the_shift_of_them_all(monkeypatch, scale):
    rng, n = np.random.default_rng(0), 2000
    z = rng.normal(size=n)
    x, y = 1 * (rng.random((2, n)) < 1 / (1 + np.exp(-z)))
    data = pd.DataFrame({"z": np.where(rng.random(n) < 0.3, np.nan, z), "x": x, "y": y})
    res = cf.ceg("y ~ cut(z, [0]) > x", data).fit()
    asked = *ARMS, {"z": "(0, inf]"}, [1, 10], scale
    full = res.tipping_point(*asked).to_numpy()[:, 2:]
    monkeypatch.setattr(tipping, "_RECORDS", 0)
    few, se = res.tipping_point(*asked).to_numpy()[:, 2:], np.ptp(full[0]) / 4
    assert 0 < np.abs(few - full).max() < 0.3 * se < np.ptp(full[:, 0]) / 3


@pytest.mark.parametrize(
    ("shift", "message"),
    [
        ({}, "one variable"),
        ({"y": [0, 1]}, "every level"),
        ({"x": 1}, "no known arm"),
        ({"miss(y)": "missing"}, "always known"),
    ],
)
def test_a_bad_shift_is_refused(shift, message):
    with pytest.raises(cf.CEGError, match=message):
        trial().tipping_point(*ARMS, shift)


def test_shifts_need_missing_values_and_their_imputation():
    with pytest.raises(cf.CEGError, match="nothing to shift"):
        trial((1, 5, 0), (3, 3, 0)).tipping_point(*ARMS, {"y": 1})
    with pytest.raises(cf.CEGError, match='needs missing="mar"'):
        trial().contrast(*ARMS, missing="recorded", odds_ratios={"y": {1: 2}})


def test_the_true_odds_ratio_removes_the_bias_of_assuming_mar():
    bias, error, coverage, mar_bias = shifted_study("y", 5, samples=6, n=30_000)
    assert abs(bias) < 3 * error < abs(mar_bias) / 3
    assert coverage > 0.8


def test_the_picture_shows_each_estimate():
    ax = trial().plot_tipping_point(*ARMS, {"y": 1}, [1, 4], ax=Figure().subplots())
    shown = {text.get_position(): text.get_text() for text in ax.texts}
    expected = 100 * (by_hand(60, 340, 100, 4) - 0.25)
    assert shown[1, 0] == f"{expected:.1f}".replace("-", "\N{MINUS SIGN}")
