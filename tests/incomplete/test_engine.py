import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import cegformula as cf
from cegformula.core.tree import UNKNOWN
from cegformula.incomplete.completions import masks
from cegformula.incomplete.imputations import Imputations, imputations, true_values
from cegformula.incomplete.shifts import Shift
from cegformula.stats.pooling import pool_risks
from cegformula.stats.risks import own_risks
from tests import cohorts

pytestmark = pytest.mark.filterwarnings("ignore:Took .* blank in every column")


def engine(formula, data, seed=0, **options):
    counted = cf.ceg(formula, data, **options)._data
    tree = counted.tree
    return Imputations(tree, counted.cells, counted.finer, seed, tuple(masks(tree)))


def share(tables, node, code=1):
    """The pooled proportion at one level, and its standard error."""
    each = [
        own_risks(t.cells, node, t.cells.codes[:, node] == code, 0 * t.cells.codes[:, 0], 1)
        for t in tables
    ]
    pooled = pool_risks(each)
    return pooled.mean[0], np.sqrt(pooled.variance[0])


def coin(rng, chance):
    return (rng.random(np.shape(chance)) < chance).astype(int)


def test_a_small_table_gives_the_published_em_estimates(shared):
    # Schafer (1997), Analysis of Incomplete Multivariate Data, Section 3.2.
    summed = engine("visit2 ~ visit1", cohorts.read(shared, "crime"), missing="mar")
    published = [0.69712335, 0.09863044, 0.13578303, 0.06846318]
    assert summed.expected.cells.weights / 756 == pytest.approx(published, abs=1e-6)
    average = np.mean([table.cells.weights for table in summed.completed], axis=0)
    assert average == pytest.approx(summed.expected.cells.weights)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([30, 400]), st.sampled_from(["node", "mar"]))
def test_everyone_is_completed_once_and_keeps_what_was_recorded(seed, n, missing):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.integers(3, size=(n, 3)), columns=list("aby")).assign(w=rng.random(n))
    data = data.mask(rng.random(data.shape) < 0.2)
    summed = engine("y ~ a > cut(w, [0.5]) > b", data, missing=missing)
    recorded = summed.cells
    values = np.array([node.kind == "value" for node in summed.tree.nodes])
    for table in (*summed.completed[::10], summed.expected):
        records = table.cells.records
        assert np.bincount(table.source, records.design.people) == pytest.approx(recorded.people)
        before, after = recorded.codes[table.source], table.cells.codes[records.cell]
        assert (after >= 0).all()
        assert ((before == after) | (before < 0))[:, values].all()
        assert (table.finer.slices >= 0).all()


def test_complete_rows_are_their_own_one_imputation_and_a_fits_are_shared():
    data = cf.datasets.load("mersey")
    fit = cf.ceg("survival ~ birthweight > mental", data).fit()._fit
    assert [table.cells for table in imputations(fit).completed] == [fit.recorded]
    assert not true_values(fit, keep=["mental"]).lacking.any()
    assert true_values(fit).completed is true_values(fit).completed


def test_a_census_costs_its_distinct_rows_and_has_its_own_precision():
    rows = pd.DataFrame([(x, y) for x in (0, 1, None) for y in (0, 1)], columns=["x", "y"])
    summed = engine("y ~ x", rows, freq_weights=np.array([3, 1, 1, 3, 4, 4]) * 10**8, missing="mar")
    mean, se = share(summed.completed, 0)
    assert max(len(table.source) for table in summed.completed) == 8
    assert mean == pytest.approx(0.5)
    assert se == pytest.approx(np.sqrt(0.1875 / 8e8 + 0.0625 / 16e8), rel=0.1)


def test_an_interaction_is_found_among_a_dozen_idle_variables():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(2, size=(2000, 14))).add_prefix("v")
    both = data.v3 ^ data.v9
    y = coin(rng, 0.15 + 0.6 * both)
    data["y"] = np.where(coin(rng, 0.1 + 0.6 * both), np.nan, y)
    summed = engine("y ~ " + " > ".join(data.columns[:-1]), data, missing="mar")
    mean, se = share(summed.completed, 14)
    assert mean == pytest.approx(y.mean(), abs=1.5 * se)
    assert data.y.mean() < y.mean() - 6 * se


def test_many_small_centres_do_not_pull_a_risk_towards_a_half():
    rng = np.random.default_rng(0)
    y = np.where(np.arange(960) % 12 < 6, coin(rng, np.full(960, 0.2)), np.nan)
    data = pd.DataFrame({"centre": np.arange(960) // 12, "y": y})
    mean, se = share(engine("y ~ C(centre)", data, missing="mar").completed, 1)
    assert mean == pytest.approx(data.y.mean(), abs=se / 5)


def test_where_people_lie_within_a_bin_is_used():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 80, 6000)
    y = coin(rng, expit((age - 55) / 8))
    data = pd.DataFrame({"age": age, "y": np.where(coin(rng, expit((age - 55) / 8)), np.nan, y)})
    mean, se = share(engine("y ~ cut(age, [40])", data, missing="mar").completed, 1)
    assert mean == pytest.approx(y.mean(), abs=2 * se)
    assert data.y.groupby(age > 40).transform("mean").mean() < y.mean() - 6 * se


def test_weights_are_used_and_clusters_widen_the_spread_between_imputations():
    rng = np.random.default_rng(0)
    school = np.arange(4000) // 100
    weight = np.where(school % 2, 5.0, 1.0)
    y = coin(rng, expit(rng.normal(size=40)[school] + 1.5 * (school % 2)))
    data = pd.DataFrame({"y": np.where(school < 20, y, np.nan), "w": weight, "school": school})
    options = {"weights": "w", "cluster": "school"}
    mean, se = share(engine("~ y", data, missing="mar", **options).completed, 0)
    recorded_mean, recorded_se = share(engine("~ y", data[:2000], **options).completed, 0)
    assert mean == pytest.approx(recorded_mean, abs=0.005)
    # Half the schools say nothing, so the answer is about as uncertain as from the others alone.
    assert se > 0.7 * recorded_se > 2 * np.sqrt(mean * (1 - mean) / 2000)


def test_dropout_from_visits_that_hardly_change_needs_no_long_chain():
    rng = np.random.default_rng(0)
    state, visits = coin(rng, np.full(3000, 0.3)), {}
    gone = np.zeros(3000, dtype=bool)
    for visit in range(8):
        visits[f"v{visit}"] = np.where(gone, np.nan, state)
        last = state
        gone |= coin(rng, 0.05 + 0.3 * state) == 1
        state = coin(rng, 0.03 + 0.94 * state)
    summed = engine("~ " + " > ".join(visits), pd.DataFrame(visits), missing="mar")
    mean, se = share(summed.completed, 7)
    assert summed._sampler.run.chain.sweeps_between == 1
    assert mean == pytest.approx(last.mean(), abs=2 * se)
    assert np.nanmean(visits["v7"]) < last.mean() - 8 * se


def test_a_chain_that_cannot_settle_says_so(monkeypatch):
    monkeypatch.setattr("cegformula.incomplete.sampler._MOST", 30)
    rows = pd.DataFrame({"a": [0, 1, None, None], "b": [None, None, 0, 1]})
    summed = engine("b ~ a", rows, freq_weights=[10**5] * 4, missing="mar")
    with pytest.warns(cf.CEGWarning, match="has not settled"):
        assert summed.completed
    assert summed._sampler.run.chain.sweeps_between == 16


def test_monte_carlo_error_is_small_beside_the_standard_error():
    data = cf.datasets.load("nhefs")
    formula = "death ~ cut(age, [40, 60]) > sex > income > hbp"
    found = [share(engine(formula, data, seed).completed, 5) for seed in range(8)]
    means, errors = np.transpose(found)
    assert means.std(ddof=1) < 0.1 * errors.mean()


def test_a_shift_multiplies_the_odds_of_the_missing_values_where_it_applies():
    rows = pd.DataFrame([(x, y) for x in (0, 1) for y in (0, 1, 2, None)], columns=["x", "y"])
    summed = engine("y ~ x", rows, freq_weights=[500, 300, 200, 1300] * 2, missing="mar")
    tables = [*summed.shifted([Shift.of(summed.tree, 1, [1], 2, {0: [1]})])]
    average = np.mean([table.cells.weights for table in tables], axis=0)
    assert average == pytest.approx([1150, 690, 460, 1000, 900, 400], abs=0.01)


def test_new_rows_are_filled_from_the_fitted_ones_where_those_lack_nothing():
    rows = pd.DataFrame([(x, y) for x in (0, 1) for y in (0, 1)], columns=["x", "y"])
    summed = engine("y ~ x", rows, freq_weights=[800, 100, 200, 900])
    filled = summed.fill(np.array([[UNKNOWN, 1]]), people=np.array([1000]))
    shares = [np.average(each.codes[:, 0], weights=each.people) for each in filled]
    assert np.mean(shares) == pytest.approx(0.9, abs=0.01)
