from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from pytest import approx

import cegformula as cf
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
