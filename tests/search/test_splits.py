"""The search by splits against brute force and known truths: a small benchmarks/splits.py."""

import itertools
import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import beta, dirichlet_multinomial, multinomial, norm

import cegformula as cf
from benchmarks import splits_truths as truths
from benchmarks.splits import judge, one_stage_on_noise
from cegformula.core.counts import situations
from cegformula.core.outcome import Level
from cegformula.search.evidence import Evidence
from cegformula.search.splits import growing
from cegformula.search.splits.conditions import Conditions
from cegformula.search.splits.rivals import Neighbourhood
from tests.cohorts import WIDE_FORMULAS
from tests.search.reference import random_rows


def fit(data, **options):
    return cf.ceg(truths.formula(data), data).fit(**options)


def rules(res):
    return set(res.stages.query("node == 'y'").description)


def test_a_leaf_scores_its_marginal_likelihood():
    counts, pooled = np.array([3, 0, 9]), np.array([50.0, 20, 30])
    orders = multinomial.logpmf(counts, 12, np.full(3, 1 / 3)) + 12 * math.log(3)
    expected = dirichlet_multinomial.logpmf(counts, [1.0, 0.7, 0.8], 12) - orders
    assert Level().score(counts, pooled) == pytest.approx(expected)
    assert Level().score(np.zeros(3), pooled) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("scale", [1, 0.5, 1000])
def test_many_leaves_at_once_score_as_each_does_alone(scale):
    """Small whole counts are looked up; fractions and counts beyond the table are not."""
    counts = np.random.default_rng(0).integers(30, size=(2000, 3)) * float(scale)
    pooled = np.array([50.0, 20, 30])
    alone = [Level().score(own, pooled) for own in counts[:50]]
    np.testing.assert_allclose(Level().score(counts, pooled)[:50], alone, rtol=1e-12, atol=1e-10)


@pytest.mark.parametrize("levels", [3, 9, 40])
def test_pairs_of_conditions_sum_the_situations_that_both_accept(levels):
    rng = np.random.default_rng(levels)
    data = pd.DataFrame(rng.integers([levels, 4, 2], size=(600, 3)), columns=["a", "b", "y"])
    counted = cf.ceg("y ~ C(a) > b", data)._data
    table = situations(counted.tree, counted.cells, 2)
    conditions, rows = Conditions(counted.tree, table, table.counts), np.arange(2, len(table))
    offer = conditions.offer(conditions.totals(rows))
    accepted = [conditions.parts(offer, i, rows)[0] for i in range(len(offer))]
    both = [[table.counts[np.intersect1d(a, b)].sum(axis=0) for a in accepted] for b in accepted]
    np.testing.assert_array_equal(conditions.pairs(offer, rows, np.float32).round().T, both)
    np.testing.assert_array_equal(offer.sums, np.diagonal(both).T)


@pytest.mark.parametrize(
    ("values", "ways"),
    [
        (["a", "b", "c", "d"], 7),
        (["a", "b", "c", None], 7),
        ([1, 2, 3, 4], 3),
        ([1, 2, 3, None], 5),
    ],
)
def test_every_split_is_offered_once_at_the_cost_of_naming_it(values, ways):
    data = pd.DataFrame({"x": values * 2, "y": [0] * 4 + [1] * 4})
    counted = cf.ceg("y ~ x", data)._data
    table = situations(counted.tree, counted.cells, len(counted.tree.nodes) - 1)
    conditions, rows = Conditions(counted.tree, table, table.counts), np.arange(4)
    offer = conditions.offer(conditions.totals(rows))
    sides = {frozenset(map(frozenset, conditions.parts(offer, i, rows))) for i in range(len(offer))}
    assert len(sides) == len(offer) == ways
    np.testing.assert_allclose(offer.cost, math.log(4 * ways))


def test_sorting_many_levels_finds_the_best_subset():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.choice(list("abcdefghi"), 900)})
    data["y"] = rng.random(900) < data.x.map(dict(zip("abcdefghi", rng.random(9), strict=True)))
    counted = cf.ceg("y ~ x", data)._data
    table = situations(counted.tree, counted.cells, 1)
    evidence, total = Evidence.of(counted.cells, table), table.counts.sum(axis=0)
    conditions = Conditions(counted.tree, table, table.counts)
    offer = conditions.offer(conditions.totals(np.arange(9)))
    subsets = [list(own) for size in range(1, 5) for own in combinations(range(9), size)]
    best = max(evidence.gain(table.counts[own].sum(axis=0), total) for own in subsets)
    assert evidence.gain(offer.sums, total).max() == pytest.approx(best)


@pytest.mark.parametrize(("predictors", "rows"), [(2, 300), (5, 3000), (30, 300)])
def test_noise_has_one_stage(predictors, rows):
    assert one_stage_on_noise(predictors, rows, samples=20) >= 0.95


@pytest.mark.parametrize("truth", [*truths.DESIGNED_FOR, truths.missing_is_a_risk])
def test_true_groups_are_found_and_covered(truth):
    found = judge(truth, 3000, samples=8)
    assert found["rand"] >= 0.9 and found["coverage"] >= 0.88 and found["width"] <= 1.3


@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        (truths.missing_is_a_risk, {"x1 = a; or x2 = a or b", "x1 = b or c, x2 = c or missing"}),
        (truths.small_group, {"x1 = a, x2 = a, x3 = a"}),
        (truths.u_shape, {"2 <= x3 <= 7"}),
        (truths.twelve_sites, {"x2 = b or c, x5 = a or d or e or i or l"}),
    ],
)
def test_a_stage_is_described_by_its_true_rules(truth, expected):
    found = rules(fit(truth(np.random.default_rng(0), 30_000)[0]))
    assert len(found) == 2
    assert {frozenset(own.split("; or ")) for own in expected} <= {
        frozenset(own.split("; or ")) for own in found
    }


def test_many_leaves_of_one_risk_are_not_sorted_by_chance():
    assert judge(truths.any_of_three, 20_000, samples=10)["stages"] <= 2.2


def test_the_outer_stages_are_widened_towards_the_others():
    res = fit(truths.two_rules(np.random.default_rng(0), 6000)[0])
    own = res.stages.query("node == 'y' and edge == 1").sort_values("mean")
    for row, levels in zip(own.itertuples(), [(1.96, 2.84), (2.4, 2.4), (2.84, 1.96)], strict=True):
        tails = norm.cdf(-np.array(levels))
        lower = beta.ppf(tails[0], row.count, row.n - row.count + 1)
        upper = beta.isf(tails[1], row.count + 1, row.n - row.count)
        assert (row.ci_lower, row.ci_upper) == pytest.approx((lower, upper), rel=1e-4)


def counts_of(risk, n=100):
    """A table of exact proportions over the levels 0 to 2 of x1, x2 and x3."""
    grid = pd.MultiIndex.from_product([range(3)] * 3, names=["x1", "x2", "x3"]).to_frame(False)
    events = np.rint(n * risk(grid.x1, grid.x2, grid.x3))
    rows = pd.concat([grid.assign(y=1, n=events), grid.assign(y=0, n=n - events)])
    return cf.ceg("y ~ x1 > x2 > x3", rows, freq_weights="n")


def test_going_on_past_a_loss_finds_a_group_of_three_conditions(monkeypatch):
    model = counts_of(lambda a, b, c: 0.1 + 0.3 * ((a == 0) & (b == 0) & (c == 0)))
    assert "x1 = 0, x2 = 0, x3 = 0" in rules(model.fit())
    monkeypatch.setattr(growing, "PATIENCE", 0)
    assert rules(model.fit()) == {"all rows"}


def test_a_part_too_small_for_its_own_stage_joins_another(monkeypatch):
    rng = np.random.default_rng(1)
    samples = [truths.two_rules(rng, 3000) for _ in range(12)]

    def agreement():
        return np.mean([truths.adjusted_rand(fit(data).groups(), risk) for data, risk in samples])

    with_handing_over = agreement()
    monkeypatch.setattr(Neighbourhood, "extended", lambda near: near.splits)
    assert with_handing_over > agreement()


def test_a_split_that_merging_has_made_idle_is_undone(monkeypatch):
    model = cf.ceg(WIDE_FORMULAS["nhefs"], cf.datasets.load("nhefs"))

    def leaves():
        return sum(len(staged.splits.leaves) for staged in model.fit()._fit.nodes)

    pruned = leaves()
    monkeypatch.setattr(Neighbourhood, "pruned", lambda near: near.splits)
    assert pruned < leaves()


@settings(max_examples=8, deadline=None)
@given(st.integers(0, 1000), st.sampled_from(["bayes", "bic", "aic"]))
def test_rows_rules_and_stages_agree_in_any_order_of_the_rows(seed, score):
    data = random_rows(seed, (3, 2, 4, 2, 3), rows=1500, missing=0.2)
    res = fit(data, staging="splits", score=score)
    shuffled = data.sample(frac=1, random_state=seed)
    pd.testing.assert_frame_equal(fit(shuffled, staging="splits", score=score).stages, res.stages)
    own = res.stages.query("node == 'y'").pivot(index="stage", columns="edge", values="count")
    np.testing.assert_array_equal(pd.crosstab(res.groups(), data.y), own)
    assert res.groups(shuffled).sort_index().equals(res.groups())
    assert res.model.score(res.staging) == pytest.approx(res.log_marginal_likelihood)


def test_a_small_tree_is_free_but_pools_a_node_that_lacks_evidence():
    rng = np.random.default_rng(0)
    models = [cf.ceg("y ~ x1 > x2", truths.noise(rng, 300, 2)[0]) for _ in range(10)]
    free = [model.fit(staging="free").search.loc["y"] for model in models]
    assert any(row.stages > 1 for row in free)
    for model, row in zip(models, free, strict=True):
        res = model.fit()
        assert res.search.loc["y", "stages"] == 1
        assert res.search.loc["y", "method"] == ("pooled" if row.stages > 1 else "exact")
        assert row.stages == 1 or any("pooled" in note for note in res.notes)


@pytest.mark.parametrize(
    ("levels", "model", "options", "by_splits"),
    [
        (12, {}, {}, False),
        (13, {}, {}, True),
        (12, {}, {"staging": "splits"}, True),
        (13, {}, {"staging": "free"}, False),
        (13, {}, {"method": "ahc"}, False),
        (13, {"max_parents": None}, {}, False),
        (13, {"paths": "observed"}, {}, False),
    ],
)
def test_which_search_is_used(levels, model, options, by_splits):
    data = pd.DataFrame({"x": np.arange(260) % levels, "y": np.arange(260) % 5 == 0})
    methods = cf.ceg("y ~ x", data, **model).fit(**options).search["method"]
    assert list(methods == "splits") == [by_splits] * 2


@pytest.mark.parametrize(
    ("model", "options"),
    [({"max_parents": 1}, {}), ({"paths": "observed"}, {}), ({}, {"method": "ahc"})],
)
def test_what_splits_cannot_honour_is_refused(model, options):
    data = truths.noise(np.random.default_rng(0), 100)[0]
    with pytest.raises(cf.CEGError, match='staging="free"'):
        cf.ceg("y ~ x1", data, **model).fit(staging="splits", **options)


@pytest.mark.parametrize(("events", "stages"), [(58, 1), (64, 2)])
def test_a_first_split_starts_from_even_odds(events, stages):
    """At the odds of a later split, 40 of 200 would be told only from 67 or more."""
    data = pd.DataFrame({"x": [0, 0, 1, 1], "y": [1, 0, 1, 0]})
    res = cf.ceg("y ~ x", data, freq_weights=[40, 160, events, 200 - events]).fit(staging="splits")
    assert len(rules(res)) == stages


@pytest.mark.parametrize("missing", [0, 4])
def test_a_runner_up_of_one_stage_gets_the_same_verdict_as_one_risk_for_everyone(missing):
    cells = pd.DataFrame(itertools.product(range(2), repeat=5), columns=list("abcdy"))
    cells["n"] = np.where(cells.a == 1, 4 + 2 * cells.y, 8 - 6 * cells.y) + 2
    cells = pd.concat([cells, cells[:missing].assign(b=np.nan, n=1)])
    res = cf.ceg("y ~ a > b > c > d", cells, freq_weights="n", missing="mar").fit()
    found = res.bayes_factors
    assert res.search.stages.tolist() == [1, 1, 1, 1, 2]
    paid = found.adjusted_log_bf
    assert paid["runner-up"] == pytest.approx(paid["outcome"], abs=0.05)
    assert paid["runner-up"] < found.log_bf["runner-up"] - 1
