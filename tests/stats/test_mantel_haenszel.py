import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.discrete.discrete_model import Logit
from statsmodels.stats.contingency_tables import StratifiedTable

import cegformula as cf
from benchmarks import coverage_queries
from cegformula.stats import firth
from cegformula.stats.lookup import Lookup

ASKED = {"exposed": {"x": 1}, "unexposed": {"x": 0}, "scale": "conditional_odds_ratio"}


def fitted(tables):
    c, x, y = np.indices(np.shape(tables)).reshape(3, -1)
    data = pd.DataFrame({"c": c, "x": 1 - x, "y": 1 - y, "n": np.ravel(tables)})
    return cf.ceg("y ~ c > x", data, freq_weights="n").fit()


@settings(max_examples=25)
@given(st.lists(st.integers(0, 40), min_size=12, max_size=12))
def test_it_equals_statsmodels(counts):
    tables = np.array([3, 2, 1, 4, 1, 1, 0, 0, *counts]).reshape(-1, 2, 2)
    ours = fitted(tables).contrast(**ASKED, alpha=0.1)
    theirs = StratifiedTable([table for table in tables if table.any()])
    assert ours.mean == pytest.approx(theirs.oddsratio_pooled)
    assert (ours.ci_lower, ours.ci_upper) == pytest.approx(theirs.oddsratio_pooled_confint(0.1))


def test_more_controls_move_only_the_marginal_odds_ratio():
    tables = np.array([[[50, 100], [40, 400]], [[300, 30], [200, 100]]])
    few, many = fitted(tables), fitted(tables * [1, 10])
    assert [res.contrast(**ASKED).mean for res in (few, many)] == pytest.approx([5, 5])
    one, other = (res.contrast(**ASKED | {"scale": "odds_ratio"}) for res in (few, many))
    assert other.mean > 1.1 * one.mean and one.description.startswith("Marginal odds ratio")


def test_with_no_exposed_case_it_still_has_an_upper_limit():
    res = fitted([[[0, 100], [10, 90]], [[0, 50], [5, 45]]])
    ours = res.contrast(**ASKED)
    inverse = res.contrast({"x": 0}, {"x": 1}, scale=ASKED["scale"])
    # If 15 cases fall at random in two equal arms, the exact limit is 0.28.
    assert ours.mean == ours.ci_lower == 0 and ours.ci_upper == pytest.approx(0.28, abs=0.05)
    assert inverse.mean == np.inf and inverse.ci_lower == pytest.approx(1 / ours.ci_upper)


def test_where_it_has_no_meaning_it_says_why():
    with pytest.raises(cf.CEGError, match="No stratum has both"):
        fitted([[[5, 5], [0, 0]], [[0, 0], [5, 5]]]).contrast(**ASKED)
    data = pd.DataFrame({"t": np.arange(40), "y": np.arange(40) % 3 == 0, "x": np.arange(40) % 2})
    with pytest.raises(cf.CEGError, match="censored"):
        cf.ceg("Surv(t, y) ~ x", data, horizon=20).fit().contrast(**ASKED)


def cohort(n, rng):
    c = rng.integers(3, size=n)
    x = rng.random(n) < expit(c - 1)
    return pd.DataFrame({"c": c, "x": 1 * x, "y": 1 * (rng.random(n) < expit(c + x - 2))})


def test_copies_in_a_cluster_tell_no_more_than_one_row():
    data = cohort(3000, np.random.default_rng(0)).assign(person=np.arange(3000))
    plain = cf.ceg("y ~ c > x", data.drop(columns="person")).fit().contrast(**ASKED)
    copies = cf.ceg("y ~ c > x", pd.concat([data] * 4), cluster="person").fit().contrast(**ASKED)
    assert copies.mean == pytest.approx(plain.mean)
    assert copies.se == pytest.approx(plain.se, rel=0.01)


def test_it_is_pooled_over_imputations():
    rng = np.random.default_rng(0)
    data = cohort(40_000, rng)
    whole = cf.ceg("y ~ c > x", data).fit().contrast(**ASKED)
    gone = rng.random(len(data)) < np.where(data["y"] > data["x"], 0.5, 0.1)
    res = cf.ceg("y ~ c > x", data.assign(c=data["c"].mask(gone))).fit()
    assert res.contrast(**ASKED).mean == pytest.approx(whole.mean, rel=0.02)
    assert res.contrast(**ASKED).se > whole.se
    assert res.contrast(**ASKED, missing="recorded").mean > 1.5 * whole.mean


@pytest.mark.parametrize("kind", ["line", "U"])
def test_a_binned_confounder_leaves_no_bias(kind):
    """By the bins alone, the logarithm is 0.4 and 0.7 too high. One sample's sd is 0.08."""
    _, bias, _ = coverage_queries.case_control(kind, 4_000, 0.8, 10, np.random.default_rng(0))
    assert abs(bias) < 0.08


def test_matched_pairs_give_what_conditional_logistic_regression_does():
    rng, pair = np.random.default_rng(0), np.arange(160) // 2
    bmi = rng.normal(27, 4, (80, 2))
    x = rng.random((80, 2)) < expit((bmi - 27) / 3)
    first = rng.random(80) < expit(-np.diff(bmi / 4 + 0.7 * x)[:, 0])
    data = pd.DataFrame({"pair": pair, "bmi": bmi.ravel(), "x": 1 * x.ravel()})
    data["y"] = 1 * np.column_stack([first, ~first]).ravel()
    theirs = ConditionalLogit(data["y"], data[["x", "bmi"]], groups=pair).fit(disp=False)
    ours = cf.ceg("y ~ C(pair) > cut(bmi, [60]) > x", data).fit().contrast(**ASKED)
    assert np.log(ours.mean) == pytest.approx(theirs.params["x"], abs=theirs.bse["x"] / 2)
    assert ours.se / ours.mean == pytest.approx(theirs.bse["x"], rel=0.15)


def test_many_matched_pairs_leave_no_bias():
    """With an intercept for each pair, Firth's logarithm is about a fifth too high."""
    rng, pair = np.random.default_rng(0), np.arange(1000) // 2
    bmi, x = rng.normal(27, 4, (500, 2)), rng.random((500, 2)) < 0.5
    first = rng.random(500) < expit(-np.diff(bmi / 20 + 0.8 * x)[:, 0])
    data = pd.DataFrame({"pair": pair, "bmi": bmi.ravel(), "x": 1 * x.ravel()})
    data["y"] = 1 * np.column_stack([first, ~first]).ravel()
    differences = np.column_stack([-np.diff(1.0 * x), -np.diff(bmi)])
    theirs = Logit(first, differences).fit(disp=False)
    res = cf.ceg("y ~ C(pair) > cut(bmi, [27]) > x", data, max_parents=0).fit()
    assert np.log(res.contrast(**ASKED).mean) == pytest.approx(theirs.params[0], abs=0.04)


def test_sparse_strata_are_as_well_used_as_by_a_regression():
    """Mantel and Haenszel's logarithm has an error of 0.76 here, and glm()'s 0.44."""
    found = coverage_queries.case_control("many", 200, 0.8, 40, np.random.default_rng(0))
    assert abs(found[1]) < 0.2 and found[2] < 0.6


def test_firths_fit_maximises_the_likelihood_under_jeffreys_prior():
    rng = np.random.default_rng(0)
    tables = [np.column_stack([np.ones(4), rng.normal(size=4)]), rng.normal(size=(6, 2))]
    rows = [rng.integers(len(table), size=30) for table in tables]
    x, y = np.hstack([t[row] for t, row in zip(tables, rows, strict=True)]), rng.random(30) < 0.3

    def loss(b):
        information = x.T * expit(x @ b) * expit(-x @ b) @ x
        return -log_expit((2 * y - 1) * (x @ b)).sum() - np.linalg.slogdet(information)[1] / 2

    ours = firth.fit(Lookup(tables, rows), np.column_stack([~y, y]) * 1.0, np.zeros(4))[0]
    assert ours.coefficients[:, 0] == pytest.approx(minimize(loss, np.zeros(4)).x, abs=0.005)
