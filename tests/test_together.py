"""Designs, follow-up, waves and missing values in combination, against known truths."""

import numpy as np
import pandas as pd
import pytest

import cegformula as cf
from benchmarks.waves import Trial, fitted
from cegformula.errors import CEGError, CEGWarning


@pytest.mark.parametrize("missing", ["node", "mar"])
def test_a_missing_status_may_depend_on_a_node_after_the_exposure(missing):
    rng, n = np.random.default_rng(1), 20_000
    x = rng.integers(2, size=n)
    z = rng.random(n) < 0.2 + 0.5 * x
    dies, lost = rng.exponential(np.where(z, 5, 25)), rng.exponential(12, n)
    status = np.where(rng.random(n) < np.where(z, 0.7, 0.05), np.nan, dies < lost)
    data = pd.DataFrame({"x": x, "z": z, "t": np.minimum(dies, lost).round(2), "d": status})
    res = cf.ceg("Surv(t, d) ~ x > z", data, horizon=5, missing=missing).fit()
    truth = 0.5 * (np.exp(-5 / 25) - np.exp(-5 / 5))
    found = res.contrast({"x": 1}, {"x": 0})
    assert abs(found.mean - truth) < 3 * found.se
    assert res.contrast({"x": 1}, {"x": 0}, missing="recorded").ci_upper < truth - 0.03


@pytest.fixture(scope="module")
def oversampled():
    """A group that the formula doesn't name is oversampled, often has c, and seldom answers."""
    rng, n = np.random.default_rng(2), 6000
    group = rng.random(n) < 0.6
    c = (rng.random(n) < np.where(group, 0.7, 0.2)) * 1.0
    whole = pd.DataFrame(
        {
            "c": c,
            "w": np.where(group, 400, 900) * rng.uniform(0.9, 1.1, n),
            "t": rng.exponential(5, n).round(1),
            "y": (rng.random(n) < 0.3 + 0.1 * c) * 1,
            "school": rng.integers(30, size=n),
        }
    )
    return whole, whole.assign(c=whole.c.mask(rng.random(n) < np.where(group, 0.7, 0.05)))


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ c", {}), ("y ~ c", {"cluster": "school"}), ("Surv(t, y) ~ c", {"horizon": 5})],
)
def test_impute_reads_the_weights(oversampled, formula, options):
    whole, data = oversampled
    data = data if "cluster" in options else data.drop(columns="school")
    frames = cf.ceg(formula, data, weights="w", **options).fit().impute(data, m=5)
    found = np.mean([np.average(frame.c, weights=frame.w) for frame in frames])
    assert found == pytest.approx(np.average(whole.c, weights=whole.w), abs=0.02)


def test_impute_places_the_weights_of_a_part_of_the_rows_after_saving(oversampled, tmp_path):
    whole, data = oversampled
    cf.ceg("y ~ c", data, weights="w").fit().save(tmp_path / "fit.json")
    res, light = cf.load(tmp_path / "fit.json"), data.w < 500
    found = np.mean([frame.c.mean() for frame in res.impute(data[light], m=5)])
    assert found == pytest.approx(whole.c[light].mean(), abs=0.02)
    with pytest.raises(cf.CEGError, match="needs the column w"):
        res.impute(data.drop(columns="w"))


def test_sensitivity_shifts_the_waves_that_a_contrast_does():
    res = fitted(Trial(600, 4, leave=(0.1, 0.3)).sample(1), "ill ~ arm > visit > lag(ill)")
    ill = {"ill": res.event}
    treated, control = (
        res.sensitivity(ill, {"arm": arm, "visit": 4}, [3])["mean"][0] for arm in (1, 0)
    )
    shifted = res.contrast(
        {"arm": 1}, {"arm": 0}, given={"visit": 4}, odds_ratios={"ill": {res.event: 3}}
    )
    assert treated - control == pytest.approx(shifted.mean)


def in_subset(inside, outside, status="s"):
    data = pd.DataFrame({"t": [1, 2, 9, 3, 9, 9] * 5, "s": [*inside, outside, outside] * 5})
    data["x"] = np.arange(30) % 5 > 1
    return cf.ceg(f"Surv(t, {status}) ~ x", data, np.arange(30) % 6 < 4, horizon=5).fit()


@pytest.mark.filterwarnings("ignore:Every row of s is censored")
@pytest.mark.parametrize(
    ("inside", "outside", "event", "risk"),
    [([1, 1, 1, 1], 2, 2, 0), ([1, 1, 1, 1], 0, 1, 0.75), ([0, 0, 2, 2], 1, 1, 0)],
)
def test_a_subset_does_not_change_what_a_status_means(inside, outside, event, risk):
    res = in_subset(inside, outside)
    assert res.event == event
    assert res.probability({"s": event}).mean == pytest.approx(risk)


def test_a_subset_with_nobody_censored_must_say_which_status_would_be():
    with pytest.raises(CEGError, match="only 1 and 2 in the subset"):
        in_subset([1, 1, 1, 2], 0)
    assert in_subset([1, 1, 1, 2], 0, "s, censored=0").probability({"s": 1}).mean == pytest.approx(
        0.5
    )


def test_a_wave_that_is_a_slip_gets_a_warning():
    data = Trial(300, 3).sample(1).reset_index(drop=True)
    data["visit"] = data.visit.mask(data.index == 0, 2.5)
    with pytest.warns(CEGWarning, match="visit 2.5 has only 1 row"):
        fitted(data, "ill ~ arm > lag(ill)")


def test_missed_waves_are_counted_in_people():
    data = Trial(300, 3, leave=(0.1, 0.3)).sample(1).dropna().assign(k=2)
    model = cf.ceg("ill ~ arm", data, id="person", wave="visit", freq_weights="k")
    absent = 2 * (3 * data.person.nunique() - len(data))
    assert f"{absent} person-waves with no row counted as missed." in model.fit().notes
