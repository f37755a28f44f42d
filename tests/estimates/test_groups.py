"""Every group's risk is that of its own rows, under each of its names."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from statsmodels.stats.proportion import proportion_confint

import cegformula as cf
from tests.trees import cohorts


def table(rows, columns):
    """A frame of counts, from rows that end with their events and n."""
    split = [(*r[:-2], y, n) for r in rows for y, n in ((1, r[-2]), (0, r[-1] - r[-2]))]
    return pd.DataFrame(split, columns=[*columns, "y", "rows"])


def assert_own(events, n, count, mean, lower=0, upper=1):
    """Some figures against a group's own events, and Clopper and Pearson's limits."""
    assert (n, count) == (len(events), events.sum())
    if n:
        low, high = proportion_confint(events.sum(), n, method="beta")
        assert mean == approx(events.mean())
        assert lower <= low + 1e-9 and upper >= high - 1e-9


def in_tree(res, data):
    """Each row's edge at each node, or None."""
    columns = {name: data[name] for name in res.model.nodes if name in data}
    for name in set(res.model.nodes) - set(columns):
        variable = name.removeprefix("miss(").removesuffix(")")
        asked = (
            data.x0 == "p"
            if f"when({variable}" in res.formula or "when(" + name in res.formula
            else True
        )
        edge = data[variable].isna().map({True: "missing", False: "observed"})
        columns[name] = edge.where(pd.Series(asked, data.index))
    return pd.DataFrame(columns)[list(res.model.nodes)]


@given(cohorts(4), st.sampled_from([None, "saturated", "independent"]), st.booleans())
def test_every_group_agrees_with_a_cross_tabulation(cohort, staging, outcome_has_gaps):
    formula, data = cohort
    if outcome_has_gaps:
        data = data.assign(y=data.y.mask((data.index > 2) & (data.index % 4 == 0)))
    res = cf.ceg(formula, data).fit(staging=staging)
    rows, fit, cell = in_tree(res, data), res._fit, res.model._data.rows.cell
    event = (data.y == "yes")[data.y.notna()]
    for stage in res.stages.itertuples():
        staged = fit.nodes[fit.tree.index(stage.node)]
        inside = np.append(staged.stage, -1)[staged.situations.of_cell[cell]] == stage.stage
        taken = rows[stage.node][inside] == stage.edge
        assert_own(taken, stage.n, stage.count, stage.mean, stage.ci_lower, stage.ci_upper)
    listed = res.positions.set_index("position")
    for position in res._positions(0.05):
        layer, own = res._graph.layers[position.node], listed.loc[position.name]
        inside = np.append(layer.position, -1)[layer.table.of_cell[cell]] == position.identity
        figures = own[["n", "count", "risk", "ci_lower", "ci_upper"]]
        assert_own(event[inside[event.index]], *figures)
    situation, paths = fit.nodes[-1].situations.of_cell[cell][event.index], paths_of(res)
    for rule in res.reduce().rules.itertuples():
        inside = np.isin(situation, [paths.index(path) for path in rule.paths])
        assert_own(event[inside], rule.n, rule.count, rule.observed)
        assert rule.risk == listed.risk[rule.position]
    for name in res.model.nodes[:-1]:
        for level, own in event.groupby(rows[name]):
            found = res.probability({"y": "yes"}, {name: level})
            assert found.mean == approx(own.mean())
            limits = proportion_confint(own.sum(), len(own), method="beta")
            assert (found.ci_lower, found.ci_upper) == approx(limits)


def paths_of(res):
    from cegformula.search import fixed

    return fixed.paths(res._fit.tree, res._fit.nodes[-1].situations)


def test_very_low_birth_weight_has_one_risk(mersey_fit):
    position = mersey_fit.positions.set_index("description").loc["birthweight = very low"]
    asked = mersey_fit.probability({"survival": "survived"}, {"birthweight": "very low"})
    assert (position["count"], position.n) == (212, 244)
    assert [position.risk, position.ci_lower] == approx([212 / 244, asked.ci_lower])
    assert asked.mean == position.risk and "212 of 244 rows" in repr(asked)
    assert "83.6" not in str(mersey_fit.summary())


def test_a_stage_with_no_deaths_ranks_below_one_with_many():
    data = table([("a", 0, 30), ("b", 35, 160), ("c", 90, 150), ("d", 60, 110)], ["x"])
    res = cf.ceg("y ~ x", data, freq_weights="rows").fit(method="exact")
    last = res.positions.query("node == 'y'")
    assert last.risk.tolist() == approx([150 / 260, 35 / 160, 0])
    assert res.positions.risk[0] == approx(last["count"].sum() / last.n.sum())


def test_a_small_group_with_no_events_is_not_called_safe():
    data = table([*((f"g{i}", 10, 1000) for i in range(8)), ("small", 0, 20)], ["x"])
    res = cf.ceg("y ~ x", data, freq_weights="rows").fit()
    found = res.probability({"y": 1}, {"x": "small"})
    assert (found.mean, found.ci_lower, found.ci_upper) == approx((0, 0, 1 - 0.025 ** (1 / 20)))


def test_a_rule_shows_its_own_rows(mersey_fit):
    reduced = mersey_fit.reduce()
    rule = reduced.rules.set_index("rule").loc["mental missing, birthweight = low"]
    assert (rule["count"], rule.n, rule.observed, rule.risk) == approx((5, 10, 0.5, 428 / 653))
    assert "mental missing, birthweight = low 5/10 50.0" in " ".join(repr(reduced).split())


@pytest.mark.parametrize("missing", ["node", "mar"])
def test_n_leaves_out_the_rows_with_no_outcome(missing):
    data = table([("a", 300, 1200), ("b", 600, 1200)], ["x"])
    gaps = pd.DataFrame({"x": ["a", "b"], "y": np.nan, "rows": 800})
    res = cf.ceg("y ~ x", pd.concat([data, gaps]), freq_weights="rows", missing=missing).fit()
    assert (res.positions["count"][0], res.positions.n[0]) == approx((900, 2400))
    assert "900/2,400" in str(res.summary())


def test_a_group_that_no_row_reached_gets_the_prediction():
    data = table([(0, 0, 5, 50), (0, 1, 20, 50), (1, 1, 30, 50)], ["a", "b"])
    res = cf.ceg("y ~ a > b", data, freq_weights="rows").fit()
    found = res.probability({"y": 1}, {"a": 1, "b": 0})
    assert found.mean == approx(res.predict(pd.DataFrame({"a": [1], "b": [0]})).iloc[0])
    assert "prediction" in repr(found)


def test_a_free_stage_holds_the_averaged_interval(mersey_fit):
    own, averaged = (
        r.stages.query("node == 'survival'") for r in (mersey_fit, mersey_fit.averaged)
    )
    assert (own.ci_lower <= averaged.ci_lower).all() and (own.ci_upper >= averaged.ci_upper).all()
    assert own.ci_upper.iloc[-1] == averaged.ci_upper.iloc[-1]
    assert not np.allclose(own["mean"], averaged["mean"])


def test_each_kind_of_result_is_saved_as_itself(mersey_fit, tmp_path):
    for res in mersey_fit, mersey_fit.averaged, mersey_fit.conditional:
        res.save(tmp_path / "fit.json")
        pd.testing.assert_frame_equal(cf.load(tmp_path / "fit.json").stages, res.stages)


def test_the_prior_moves_a_risk_only_by_moving_rows_to_another_stage(mersey_fit):
    found = mersey_fit.prior_sensitivity([1, 3, 90])
    assert found.max_risk_change.tolist()[:2] == [0, 0]
    other = cf.ceg(mersey_fit.formula, cf.datasets.load("mersey"), event="survived", prior_size=90)
    before, after = (
        {
            path: risk
            for stage, risk in zip(
                r.staging["survival"], r.params["survival", :, "survived"], strict=True
            )
            for path in stage
        }
        for r in (mersey_fit, other.fit())
    )
    assert found.max_risk_change[90] == approx(max(abs(after[p] - before[p]) for p in before))
    assert found.max_risk_change[90] > 0.1


def test_the_widening_of_the_extreme_stages_goes_to_their_inner_limits():
    data = table([("a", 10, 200), ("b", 100, 200)], ["x"])
    stages = cf.ceg("y ~ x", data, freq_weights="rows").fit(staging="splits").stages
    low, high = stages.query("node == 'y' and edge == 1").sort_values("mean").itertuples()
    (least, low_top), (high_floor, most) = (
        proportion_confint(events, 200, method="beta") for events in (10, 100)
    )
    assert (low.ci_lower, high.ci_upper) == approx((least, most))
    assert low.ci_upper > low_top + 0.01 and high.ci_lower < high_floor - 0.01


def test_a_dear_split_of_many_clinics_leaves_a_low_risk_its_own_upper_limit():
    data = table([(f"c{i}", 12 if i % 2 else i % 8 == 0, 30) for i in range(200)], ["clinic"])
    stages = cf.ceg("y ~ clinic", data, freq_weights="rows").fit().stages
    low = stages.query("node == 'y' and edge == 1").sort_values("mean").iloc[0]
    assert (low["count"], low["n"]) == (25, 3000)
    assert low.ci_upper < 1.5 * proportion_confint(25, 3000, method="beta")[1]
