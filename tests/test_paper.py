"""Section 5 of Barclay, Hutton and Smith (2014), to the digits printed."""

import pytest
from pytest import approx

STAGES = {
    "birthweight": [[()]],
    "miss(mental)": [[("very low",)], [("low",), ("normal",)]],
    "mental": [[("very low", "observed"), ("low", "observed")], [("normal", "observed")]],
    "survival": [
        [(weight, "observed", "not severe") for weight in ("very low", "low", "normal")],
        [(weight, "observed", "severe") for weight in ("very low", "low", "normal")]
        + [("low", "missing")],
        [("very low", "missing"), ("normal", "missing")],
    ],
}


def as_sets(staging):
    return {node: {frozenset(stage) for stage in stages} for node, stages in staging.items()}


def test_the_tree(mersey_fit):
    model = mersey_fit.model
    assert mersey_fit.nobs == 1883
    leaves = model.prior_table().query("node == 'survival'")
    assert leaves.weight.tolist() == approx([3 / 18] * 18)


@pytest.mark.parametrize("method", ["auto", "exact", "ahc"])
def test_every_search_finds_figure_10(mersey_fit, method):
    res = mersey_fit.model.fit(method)
    assert as_sets(res.staging) == as_sets(STAGES)
    scores = [-1683.4636059, -281.6581119, -1180.7297651, -581.2385774]
    assert res.search.score.tolist() == approx(scores, abs=5e-8)
    assert res.log_marginal_likelihood == approx(-3727.0900602, abs=5e-8)


def test_the_rival_models(mersey_fit):
    model, log_bf = mersey_fit.model, mersey_fit.bayes_factors.log_bf
    assert model.score("saturated") == approx(-3747.8208344, abs=5e-8)
    assert model.score("independent") == approx(-3962.5247346, abs=5e-8)
    assert log_bf["saturated"] == approx(3747.8208344 - 3727.0900602, abs=1e-7)
    assert log_bf["independent"] == approx(3962.5247346 - 3727.0900602, abs=1e-7)


def test_the_posterior_probability_of_each_staging(mersey_fit):
    best = {node: mersey_fit.alternatives(node).probability.tolist() for node in STAGES}
    assert best["birthweight"] == approx([1])
    assert best["miss(mental)"][0] == approx(0.897, abs=5e-4)
    assert best["mental"][0] == approx(0.804, abs=5e-4)
    assert best["survival"][:2] == approx([0.2794, 0.2449], abs=5e-5)


def test_positions_and_survival(mersey_fit):
    positions = mersey_fit.conditional.positions
    assert positions.position.tolist() == [f"w{i}" for i in range(1, 10)]
    assert positions.node.value_counts(sort=False).tolist() == [1, 3, 2, 3]
    assert positions.description[1] == "birthweight = low"
    assert (100 * positions[["risk", "ci_lower", "ci_upper"]][6:]).round(1).values.tolist() == [
        [97.9, 97.0, 98.7],
        [65.5, 61.8, 69.1],
        [31.1, 19.8, 43.8],
    ]


def test_survival_expected_under_mar(mersey_fit):
    table = mersey_fit.conditional.mar_diagnostics().table
    expected = dict(zip(table.path, (100 * table.expected).round(1), strict=True))
    assert expected == {
        ("very low", "missing"): 89.5,
        ("low", "missing"): 87.7,
        ("normal", "missing"): 85.4,
    }
