"""The search for groups that share a curve."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln

import cegformula as cf


def cohort(seed, n=1500, effect=True):
    """Half have had the event by time 1 in both arms of `a`, but one arm has it far sooner."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({name: rng.integers(k, size=n) for name, k in (("a", 2), ("b", 3))})
    shape = np.where(effect & (data.a == 1), 0.5, 2.0)
    event = (rng.exponential(size=n) / np.log(2)) ** (1 / shape)
    lost = rng.exponential(np.array([8, 2, 0.7])[data.b])
    return data.assign(t=np.minimum(event, lost), s=event < lost)


def model(data, **options):
    return cf.ceg("Surv(t, s) ~ a > b", data, horizon=1, **options)


def arms(res):
    """The levels of `a` in each stage."""
    staged = res._fit.nodes[-1]
    return [set(staged.situations.codes[own, 0].tolist()) for own in staged.members]


@pytest.mark.parametrize(
    ("options", "how"),
    [
        ({}, {}),
        ({}, {"staging": "free"}),
        ({}, {"method": "exact"}),
        ({}, {"method": "ahc"}),
        ({}, {"score": "bic"}),
        ({}, {"staging": "bn"}),
        ({"max_parents": 1}, {}),
        ({"weights": 1.0 + np.arange(1500) % 3}, {}),
    ],
)
def test_curves_that_cross_are_parted_and_censoring_parts_nothing(options, how):
    assert arms(model(cohort(0), **options).fit(**how)) == [{0}, {1}]


def test_the_heuristic_for_wide_nodes_finds_the_curves():
    data = cohort(1, 12_000).assign(c=np.arange(12_000) % 4)
    res = cf.ceg("Surv(t, s) ~ a > b > c", data, horizon=1).fit(staging="free")
    assert res.search.loc["s", "method"] == "local"
    assert all(len(own) == 1 for own in arms(res))


def test_noise_gives_one_stage_though_censoring_differs():
    stages = [model(cohort(seed, 600, False)).fit().search.loc["s", "stages"] for seed in range(20)]
    assert stages.count(1) >= 19


def test_the_score_is_that_of_the_log_rank_tests_sums():
    data = pd.DataFrame({"t": [1, 2, 2, 3, 3], "s": [1, 1, 0, 1, 0], "a": [0, 0, 1, 1, 1]})
    fits = [
        cf.ceg("Surv(t, s) ~ a", data, horizon=3).fit(staging=s)
        for s in ("saturated", "independent")
    ]
    seen, expected = np.array([2, 1, 3]), np.array([0.65, 2.35, 3])
    scores = gammaln(1 + seen) - (1 + seen) * np.log1p(expected)
    apart, pooled = (fit.search.loc["s", "score"] for fit in fits)
    assert apart - pooled == pytest.approx(scores @ [1, 1, -1])


def test_the_criteria_are_on_the_curves():
    fitted = model(cohort(0))
    apart, pooled = fitted.fit(), fitted.fit(staging={"s": [list(fitted.situations("s").path)]})
    gain = apart.search.loc["s", "score"] - pooled.search.loc["s", "score"]
    assert apart.log_marginal_likelihood - pooled.log_marginal_likelihood == pytest.approx(gain)
    assert gain > 50
    assert apart.df_model - pooled.df_model == 3  # a ratio of hazards in each interval
    assert apart.bayes_factors.log_bf["saturated"] > 0


def test_a_situation_that_was_never_at_risk_gives_nothing_to_split_on():
    data = cohort(0).assign(b=lambda d: 1 * (d.index % 50 == 0))
    data.loc[data.b == 1, ["t", "s"]] = 0, False
    assert sorted(map(sorted, arms(model(data).fit(staging="splits")))) == [[0], [1]]
