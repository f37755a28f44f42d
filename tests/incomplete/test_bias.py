"""Imputation keeps associations as strong as they are."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, ndtri

import cegformula as cf
from cegformula.incomplete import probit
from tests.incomplete.test_engine import coin, engine, share


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(0.005, 0.995), st.floats(0.01, 3))
def test_noise_in_a_log_odds_leaves_the_mean_chance_as_it_was(chance, sd):
    normal = ndtri((np.arange(4000) + 0.5) / 4000)
    changes = np.zeros((2, 2, len(normal)))
    changes[0, 1], changes[1, 1] = sd * normal, sd
    found = probit.moved(np.tile([1 - chance, chance], (len(normal), 1)), changes)[:, 1]
    assert found.mean() == pytest.approx(chance, abs=3e-4)
    if sd < 0.2:
        assert found.std() == pytest.approx(sd * chance * (1 - chance), rel=0.02)


def test_two_dozen_idle_variables_do_not_weaken_an_association():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(10):
        data = pd.DataFrame(rng.integers(2, size=(600, 25))).add_prefix("v")
        y = coin(rng, expit(2 * data.v0 - 1.5).to_numpy())
        data = data.assign(y=y, v0=data.v0.mask(coin(rng, 0.35 + 0.25 * y) == 1))
        table = engine("y ~ " + " > ".join(data.columns[:-1]), data, missing="mar").expected.cells
        counts = np.bincount(2 * table.codes[:, -1] + table.codes[:, 0], table.weights)
        found = counts[1::2] / (counts[::2] + counts[1::2])
        ratios.append(np.diff(found) / np.diff(data.v0.groupby(y).mean()))
    assert np.mean(ratios) == pytest.approx(1, abs=0.025)


def test_an_interaction_too_weak_for_a_test_is_kept_where_the_gaps_are():
    # The ill are the ones who leave, and the drug works only in them.
    rows = [(0, 0, 9, 51, 2), (0, 1, 9, 51, 2), (1, 0, 17, 3, 40), (1, 1, 13, 7, 40)]
    data = pd.DataFrame(
        [(ill, drug, y) for ill, drug, *n in rows for y in np.repeat([1, 0, np.nan], n)],
        columns=["ill", "drug", "y"],
    )
    idle = np.random.default_rng(0).integers(2, size=(2, len(data)))
    res = cf.ceg("y ~ a > b > drug > ill", data.assign(a=idle[0], b=idle[1])).fit()
    ill = [res.sensitivity({"y": 1}, {"ill": 1, "drug": d}, [1])["mean"][0] for d in (0, 1)]
    assert ill[0] - ill[1] == pytest.approx(0.2, abs=0.03)


def test_a_measurement_follows_a_bend_and_a_rare_outcome_into_the_gaps():
    rng, n = np.random.default_rng(0), 12_000
    age, y = rng.uniform(-1.7, 1.7, n), coin(rng, np.full(n, 0.1))
    whole = pd.DataFrame({"age": age, "y": y, "w": rng.normal(0.8 * y - 0.5 * age**2)})
    gap = coin(rng, expit(1.5 * age + y - 0.5)) == 1
    data = whole.assign(w=whole.w.mask(gap))
    frames = cf.ceg("y ~ cut(age, [0]) > cut(w, [0])", data).fit().impute(data, 4)
    error = np.mean([frame.w for frame in frames], axis=0) - whole.w
    assert error[gap & (age > 1.3)].mean() == pytest.approx(0, abs=0.15)
    assert error[gap & (y == 1)].mean() == pytest.approx(0, abs=0.15)


def test_near_copies_that_are_missing_together_need_no_long_chain():
    rng, n = np.random.default_rng(0), 3000
    a, gap = coin(rng, np.full(n, 0.3)), np.arange(n) % 2 == 0
    copy, other = a ^ coin(rng, np.full(n, 0.005)), coin(rng, np.full(n, 0.5))
    data = pd.DataFrame({"a": a, "copy": copy, "other": other})
    data = data.mask(np.column_stack([gap, gap, np.arange(n) % 5 < 3])).assign(z=np.arange(n) % 7)
    summed = engine("z ~ a > copy > other", data, missing="mar")
    mean, se = share(summed.completed, 0)
    assert summed._sampler.run.chain.sweeps_between == 1
    assert mean == pytest.approx(data.a.mean(), abs=se / 2)
    assert se == pytest.approx(np.sqrt(0.21 / 1500), rel=0.15)


def test_em_that_has_not_converged_gives_way_to_the_imputations(monkeypatch):
    monkeypatch.setattr("cegformula.incomplete.chain._MOST_EM_SWEEPS", 1)
    rows = pd.DataFrame({"a": [0, 0, 1, 1, 0, 1, None, None], "b": [0, 1, 0, 1, None, None, 0, 1]})
    summed = engine("b ~ a", rows, freq_weights=[300, 100, 100, 300] + [200] * 4, missing="mar")
    assert summed.expected.cells.weights == pytest.approx([600, 200, 200, 600], abs=5)
    assert summed._sampler.run.mode is None


def test_two_donors_who_stand_for_a_hundred_lean_on_the_regression():
    """The risk is 0.2 everywhere, so the two donors' own share is off by sqrt(0.2 * 0.8 / 2)."""
    strata = [(a, b) for a in "pqr" for b in "uvw"]
    full = [(*own, y, n) for own in strata[:-1] for y, n in (("yes", 20), ("no", 80))]
    risks = []
    for events in range(3):
        thin = [("r", "w", y, n) for y, n in (("yes", events), ("no", 2 - events), (None, 100))]
        data = pd.DataFrame(full + thin, columns=["a", "b", "y", "rows"])
        res = cf.ceg("y ~ a > b", data, freq_weights="rows", missing="mar").fit()
        risks.append(res.probability({"y": "yes"}, {"a": "r", "b": "w"}).mean)
    error = np.sqrt(np.average((np.array(risks) - 0.2) ** 2, weights=[0.64, 0.32, 0.04]))
    assert error < 0.85 * np.sqrt(0.2 * 0.8 / 2)


def test_hundreds_of_idle_coefficients_do_not_settle_a_gap():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.choice(list("abcdefghij"), (600, 20))).add_prefix("v")
    y = pd.Series(rng.choice(list("abcde"), 600)).mask(data.index < 200)
    table = engine("y ~ " + " > ".join(data.columns), data.assign(y=y), missing="mar").expected
    # The chance that two imputations of a gap agree. Each of the 400 whole rows adds 1 to the sum.
    agreement = ((table.cells.weights**2).sum() - 400) / 200
    assert 0.2 < agreement < 0.5
