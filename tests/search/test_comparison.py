import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import betaln
from scipy.stats import dirichlet_multinomial

import cegformula as cf
from cegformula.core import scores
from tests.search import reference
from tests.search.reference import as_sets, node_arrays, random_rows

DATA = random_rows(4, (2, 3, 3, 2, 2), rows=300, missing=0.2)


def test_the_score_is_the_dirichlet_multinomial_of_one_sequence():
    counts, prior = np.array([3, 0, 5]), np.array([0.2, 1.5, 0.7])
    expected = dirichlet_multinomial.logpmf(counts, prior, 8) - math.log(math.comb(8, 3))
    assert scores.log_marginal(counts, prior) == pytest.approx(expected)
    with_absent_edge = scores.log_marginal(np.append(counts, 0), np.append(prior, 0))
    assert with_absent_edge == pytest.approx(expected)


def test_criteria_equal_those_of_saturated_regressions():
    data = (random_rows(0, (2, 2, 2), rows=900) == ["a1", "b1", "y1"]).astype(int)
    fits = [smf.logit(formula, data).fit(disp=0) for formula in ("a ~ 1", "b ~ a", "y ~ a * b")]
    res = cf.ceg("y ~ a > b", data).fit(staging="saturated")
    assert res.df_model == 7
    for name in ("llf", "aic", "bic"):
        assert getattr(res, name) == pytest.approx(sum(getattr(fit, name) for fit in fits))


@pytest.mark.parametrize("most", [None, "auto", 1])
@pytest.mark.parametrize("paths", ["all", "observed"])
@pytest.mark.parametrize("prior", ["paths", "edges", "table"])
def test_bayes_factors_are_differences_of_scores(prior, paths, most):
    data = DATA.assign(y=DATA["y"].mask(DATA.index % 7 == 0))
    formula = "y ~ a > b > c > d"
    if prior == "table":
        prior = cf.ceg(formula, data, paths=paths).prior_table()
        prior["weight"] *= 1 + prior.index % 3
    model = cf.ceg(formula, data, prior=prior, paths=paths, max_parents=most)
    res = model.fit()
    for rival in ("saturated", "independent", "bn"):
        # One stage takes its prior from the situations that the fit tells apart.
        pooled = {name: [sum(stages, [])] for name, stages in res.staging.items()}
        by_splits = rival == "independent" and "splits" in set(res.search["method"])
        expected = res.log_marginal_likelihood - model.score(pooled if by_splits else rival)
        assert res.bayes_factors.loc[rival, "log_bf"] == pytest.approx(expected, abs=1e-7)


def test_alternatives_are_all_stagings_in_order():
    res = cf.ceg("y ~ a > c", DATA).fit()
    paths, counts, prior = node_arrays(res.model, "y")
    every = reference.partitions(list(range(len(paths))))
    expected = np.sort([reference.staging_score(s, counts, prior) for s in every])[::-1]
    found = res.alternatives("y", top=1000)
    np.testing.assert_allclose(found["log_bf"], expected[0] - expected, atol=1e-9)
    assert found["probability"].sum() == pytest.approx(1)
    assert len({frozenset(as_sets(stages)) for stages in found["staging"]}) == 203
    assert list(found.index[found["selected"]]) == [0]
    runner_up = min(res.alternatives(node)["log_bf"][1] for node in ("c", "y"))
    assert res.bayes_factors.loc["runner-up", "log_bf"] == pytest.approx(runner_up)


def test_the_papers_example_has_a_close_runner_up():
    data = cf.datasets.load("mersey")
    res = cf.ceg("survival ~ birthweight > miss(mental) > mental", data).fit()
    assert list(res.alternatives("survival", 2)["probability"].round(4)) == [0.2794, 0.2449]


def test_a_wide_nodes_alternatives_are_its_neighbours():
    model = cf.ceg("y ~ a > b > c > d", DATA, max_parents=None)
    res = model.fit()
    found = res.alternatives("y")
    assert found["probability"].isna().all()
    assert found["log_bf"].is_monotonic_increasing
    for stages, log_bf in zip(found["staging"], found["log_bf"], strict=True):
        assert res.log_marginal_likelihood - model.score({"y": stages}) == pytest.approx(log_bf)


@pytest.mark.parametrize("top", [0, 1.5, True, 10**9])
def test_a_bad_top_is_refused(top):
    with pytest.raises(cf.CEGError, match="top="):
        cf.ceg("y ~ a", DATA).fit().alternatives("y", top)


def test_compare_names_the_stages_that_differ():
    model = cf.ceg("y ~ a > d", DATA)
    apart = model.fit(staging={"d": [[("a0",)], [("a1",)]]})
    joined = model.fit(staging={"d": [[("a0",), ("a1",)]]})
    found = apart.compare(joined)
    assert np.log(found.likelihood_ratio) == pytest.approx(apart.llf - joined.llf)
    lead = apart.log_marginal_likelihood - joined.log_marginal_likelihood
    assert (found.log_bf, found.bayes_factor) == pytest.approx((lead, math.exp(lead)))
    assert found.log_likelihood_ratio == pytest.approx(apart.llf - joined.llf)
    assert found.df_difference == 1
    assert found.differences.to_numpy().tolist() == [
        ["d", "this", [("a0",)]],
        ["d", "this", [("a1",)]],
        ["d", "other", [("a0",), ("a1",)]],
    ]
    assert "differ at d" in repr(found)


def test_compare_sees_through_the_order_of_nodes_and_levels():
    first = cf.ceg("y ~ a > c", DATA).fit(staging="saturated")
    turned = DATA.assign(c=pd.Categorical(DATA["c"], ["c2", "c0", "c1"]))
    found = first.compare(cf.ceg("y ~ c > a", turned).fit(staging="saturated"))
    assert found.log_bf == pytest.approx(0, abs=1e-9)
    assert set(found.differences["node"]) == {"a", "c"}


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("y ~ a > c", DATA[1:], "different rows"),
        ("y ~ a > c", DATA.assign(y=DATA["y"].to_numpy()[::-1]), "different rows"),
        ("y ~ a", DATA, "Only one of the fits has c"),
        ("y ~ a > c", DATA.replace("c2", "c1"), "different levels of c"),
    ],
)
def test_compare_refuses_other_data(formula, data, message):
    with pytest.raises(cf.CEGError, match=message):
        cf.ceg("y ~ a > c", DATA).fit().compare(cf.ceg(formula, data).fit())


def test_a_network_over_a_long_past_has_the_prior_of_all_its_paths():
    """With only that of the reached ones, each stage paid about 20 nats and y lost its parent."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(4, size=(300, 13))).add_prefix("x")
    data["y"] = rng.random(300) < np.where(data.x5 > 1, 0.7, 0.3)
    model = cf.ceg("y ~ " + " > ".join(data.columns[:-1]), data)
    network, res = model.fit(staging="bn"), model.fit()
    counts = pd.crosstab(data.x5, data.y).to_numpy()
    weight = model.prior_table().query("node == 'x0'").weight.sum() / 8
    expected = betaln(*(counts + weight).T) - betaln(weight, weight)
    assert network.search.score["y"] == pytest.approx(expected.sum())
    lead = res.log_marginal_likelihood - network.log_marginal_likelihood
    assert res.bayes_factors.log_bf["bn"] == pytest.approx(lead)
