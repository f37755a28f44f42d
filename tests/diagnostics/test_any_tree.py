"""Whatever the tree and however few the rows, the diagnostics are whole and in range."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import cegformula as cf

FORMULAS = [
    "y ~ a > b > c",
    "a > b > c",
    "y ~ a + b",
    "y ~ miss(a) > miss(b) > a > b",
    "y ~ miss(a) > b",
    "miss(a) ~ b > c",
    "y ~ miss(y) > cut(t, [0]) > a",
    "y ~ a > qcut(t, 2) > b",
    "y ~ a > when(g, a == 1) > b",
    "y ~ miss(a, reason=why) > b > a",
    "y ~ miss(a, reason=why, nodes=2) > a > b",
    'y ~ miss(a) > when(why, miss(a) == "missing") > a',
]


def cohort(rng):
    n, share = rng.choice([4, 12, 60, 400]), rng.choice([0.02, 0.3, 0.8])
    data = pd.DataFrame({name: rng.integers(rng.integers(1, 4), size=n) for name in "abcg"})
    data = data.assign(t=rng.normal(size=n), y=rng.integers(rng.integers(2, 4), size=n))
    data = data.mask(rng.random(data.shape) < share * (rng.random(6) < 0.7))
    data["g"] = data["g"].where(data["a"] == 1)
    data["why"] = pd.Series(rng.choice(["ill", "lost"], n)).where(data["a"].isna())
    data["w"] = rng.choice([np.ones(n), rng.integers(3, size=n), rng.integers(1, 10**9, n)])
    return data


@pytest.fixture(scope="module", autouse=True)
def _few_imputations():
    """As many as a large table gets. What is checked here holds for any number of them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cegformula.incomplete.sampler._MOST", 20)
        yield


@settings(max_examples=100)
@given(
    st.integers(0, 10**6),
    st.sampled_from(FORMULAS),
    st.sampled_from([{}, {"max_parents": 1}, {"paths": "observed"}, {"missing": "mar"}]),
)
def test_the_diagnostics_are_in_range(seed, formula, options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cf.CEGWarning)
        try:
            model = cf.ceg(
                formula, cohort(np.random.default_rng(seed)), freq_weights="w", **options
            )
        except cf.CEGError:
            reject()
        res = model.fit().conditional
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        result = res.mar_diagnostics(alpha=0.3)
        assert (
            "nan" not in str(result).replace("%", " ").split() + str(model.missing_table()).split()
        )
        tests, table = result.tests, result.table.dropna(subset="expected")
        assert tests[["mcar_pvalue", "mar_pvalue"]].stack().dropna().between(0, 1).all()
        assert ((tests["mar_adjusted"] < 0.3) == (tests["verdict"] == "evidence against MAR")).all()
        assert np.isfinite(tests["mar_log_bf"].astype(float)).eq(tests["mar_pvalue"].notna()).all()
        assert table["expected"].between(0, 1 + 1e-9).all()
        assert (table["ci_lower"] <= table["ci_upper"]).all()
        assert np.isclose(model.missing_patterns()["share"].sum(), 1)
        for node in model.nodes[-2:]:
            event = {node: model.levels[node][0]}
            lower, upper = res.bounds(event)
            frame = res.sensitivity(event, odds_ratios=[0.1, 1, np.inf])
            assert frame["mean"].between(lower - 1e-9, upper + 1e-9).all()
            assert frame["mean"].between(frame["ci_lower"] - 1e-9, frame["ci_upper"] + 1e-9).all()
