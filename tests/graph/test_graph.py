from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from pytest import approx
from statsmodels.stats.proportion import proportion_confint

import cegformula as cf
from benchmarks.coverage_positions import covered
from tests.trees import all_paths, cohorts


def stage_of_path(res):
    return {
        path: (node, i)
        for node, stages in res.staging.items()
        for i, stage in enumerate(stages)
        for path in stage
    }


@given(cohorts(4))
def test_positions_are_the_situations_with_the_same_future(cohort):
    res = cf.ceg(*cohort, max_parents=None).fit()
    stage, levels, tree = stage_of_path(res), res.model.levels, res._fit.tree
    leaves = set(tree.paths(range(len(tree.nodes)), all_paths(tree)[0]))

    @cache
    def future(path):
        if path not in stage:
            return "sink" if path in leaves else "no data"
        return stage[path], tuple(future((*path, edge)) for edge in levels[stage[path][0]])

    for node in res.model.nodes:
        table = res.model.situations(node)
        expected = table.n.groupby(pd.factorize(table.path.map(future).map(repr))[0]).sum()
        found = res.conditional.positions.query("node == @node")
        assert sorted(found.n) == sorted(expected)
        assert found.risk.round(10).is_monotonic_decreasing


@given(cohorts())
def test_a_positions_risk_is_its_rows_proportion_when_nothing_is_merged(cohort):
    formula, data = cohort
    res = cf.ceg(formula, data, prior_size=1e-9).fit(staging="saturated")
    positions = res.positions
    assert positions.risk[0] == approx((data.y == "yes").mean())
    assert (positions.ci_lower <= positions.ci_upper).all()


def test_the_risk_of_a_missing_outcome_is_among_the_recorded():
    data = pd.DataFrame({"a": list("ppppqqqq"), "y": [1, 0, None, None, 1, 1, 1, 0]})
    res = cf.ceg("y ~ a", data, prior_size=1e-9).fit(staging="saturated")
    assert res.positions.risk[0] == approx(4 / 6)


def test_a_tree_with_no_outcome_has_positions_and_no_risks():
    res = cf.ceg("birthweight > mental", cf.datasets.load("mersey")).fit()
    assert len(res.positions) == 6
    assert res.positions.risk.isna().all()


def test_edges_conserve_rows_under_max_parents():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((400, 7)).cumsum(axis=1) % 2 > 1, columns=list("abcdefy"))
    res = cf.ceg("y ~ a > b > c > d > e > f", data, max_parents=2).fit()
    graph = res.conditional._ordinal(0.05)
    for i, position in enumerate(graph.positions[1:], start=1):
        assert sum(edge.count for edge in graph.edges if edge.target == i) == position.n


def test_zooming_into_nothing_is_refused(mersey_fit):
    with pytest.raises(cf.CEGError, match="No row has"):
        mersey_fit.plot(given={"miss(mental)": "missing", "mental": "severe"})


def test_an_early_positions_risk_agrees_with_its_rows():
    data = cf.datasets.load("nhefs")
    res = cf.ceg("death ~ cut(age, [40, 60]) > income > hbp > quit", data).fit()
    young = res.positions.query("description == 'age <= 40'").iloc[0]
    assert young.risk == approx(
        32 / 685,
    )
    assert (young.ci_lower, young.ci_upper) == approx(proportion_confint(32, 685, method="beta"))


def test_early_positions_cover_the_truth_under_max_parents():
    rng = np.random.default_rng(0)
    hits = [hit for _ in range(25) for _, hit in covered(rng, "logistic", 500, -1, max_parents=1)]
    assert np.mean(hits) >= 0.9


def test_an_outcome_that_is_summed_over_is_standardised():
    rows = [("p", 1, 9), ("p", 0, 1), ("p", None, 90), ("q", 1, 10), ("q", 0, 90)]
    data = pd.DataFrame(rows, columns=["a", "y", "count"])
    res = cf.ceg("y ~ a", data, freq_weights="count", missing="mar").fit()
    everyone = res.positions.iloc[0]
    assert (everyone.n, everyone["count"]) == (110, 19)
    assert everyone.risk == approx((0.9 + 0.1) / 2, abs=0.005)
    # The variance of the two risks, of 10 and of 100 rows, and of their shares in 200.
    n = 0.25 / ((0.09 / 10 + 0.09 / 100) / 4 + 0.16 / 200)
    limits = proportion_confint(n / 2, n, method="beta")
    assert (everyone.ci_lower, everyone.ci_upper) == approx(limits, abs=0.03)


def test_a_when_condition_is_part_of_a_description():
    formula = 'preterm ~ group > prev_pregnancy > when(prev_preterm, prev_pregnancy == "yes")'
    positions = cf.ceg(formula, cf.datasets.load("opt")).fit().positions
    assert (
        positions.query("node == 'prev_preterm'").description.str.contains("pregnancy = yes").all()
    )
