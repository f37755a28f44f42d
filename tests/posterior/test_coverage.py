"""A small run of benchmarks/coverage.py, and averaging as a user meets it."""

import numpy as np
import pandas as pd
import pytest

import cegformula as cf
from benchmarks.coverage import named_coverage, simulate
from benchmarks.truths import truth
from cegformula.posterior.averaging import sampled


@pytest.mark.parametrize("n", [20, 50])
def test_a_named_group_is_covered_whatever_its_risk(n):
    assert named_coverage(n) >= 0.95


@pytest.mark.parametrize("kind", ["scattered", "pocket"])
def test_selected_stages_are_covered(kind):
    assert simulate(kind, "9", "common", 500, None, samples=60)["own"][0] >= 0.9


def test_stages_picked_from_noise_are_covered():
    found = simulate("constant", "27", "common", 500, "free", samples=30)
    assert found["own"][0] >= 0.88 > 0.6 > found["conditional"][0]


@pytest.mark.parametrize("event", [0, 1])
def test_a_site_that_has_no_events_by_chance_is_not_called_safe(event):
    """At one risk of 20%, 0 of 30 turns up at one of four sites in one study in 200."""
    counts = [("a", 0, 30)] + [(site, y, 80 - 60 * y) for site in "bcd" for y in (0, 1)]
    data = pd.DataFrame(counts, columns=["site", "y", "n"])
    res = cf.ceg("y ~ site", data, freq_weights="n").fit(staging="splits")
    own = res.stages.query("node == 'y' and n == 30 and edge == @event").iloc[0]
    assert own.ci_lower <= (0.2 if event else 0.8) <= own.ci_upper
    assert own.ci_upper - own.ci_lower == pytest.approx(1 - (0.025 / 7 / np.e**3) ** (1 / 30))
    assert res.probability({"y": 1}, {"site": "a"}).ci_upper == pytest.approx(1 - 0.025 ** (1 / 30))


def test_stages_of_many_leaves_are_covered():
    assert simulate("staged", "81", "common", 5000, None, samples=25)["own"][0] >= 0.88


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    known = truth("staged", "27", 0.3, rng)
    return cf.ceg(known.formula, known.sample(1000, rng))


def test_rules_hold_in_every_averaged_staging(model):
    rules = [
        cf.within("y", by="x3"),
        cf.apart("y", {"x1": 0}, {"x1": 1}),
        cf.together("y", {"x1": 2, "x3": 0}),
    ]
    for chosen in rules, rules[1:]:  # summed exactly in blocks, and sampled
        shared = model.fit(rules=chosen, staging="free").coclustering("y")
        x1, _, x3 = np.array(shared.index.tolist()).T
        shared, tied = shared.to_numpy(), (x1 == 2) & (x3 == 0)
        assert not shared[np.ix_(x1 == 0, x1 == 1)].any()
        assert (shared[np.ix_(tied, tied)] == 1).all()
        assert shared[np.ix_(x3 == 0, x3 == 1)].any() == (chosen is not rules)


def test_chains_that_never_agree_are_reported(model, monkeypatch):
    monkeypatch.setattr(sampled, "TOLERANCE", 0)
    monkeypatch.setattr(sampled, "MOST_THINNING", 2)
    with pytest.warns(cf.CEGWarning, match="stagings of y, which has 27 situations"):
        model.fit(staging="free").conf_int()


def test_another_seed_moves_estimates_by_a_small_part_of_their_error(model):
    first, second = model.fit(staging="free"), model.fit(staging="free", rng=1)
    first, second = first._posterior.node(3), second._posterior.node(3)
    assert 0 < (abs(first.mean - second.mean) / first.draws.std(axis=0)).max() < 0.25
