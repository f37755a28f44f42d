import itertools

import numpy as np
import pandas as pd
import pytest

import cegformula as cf
from tests.search import reference
from tests.search.reference import random_rows


def two_causes(variables, rows, missing=0.0):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(2, size=(rows, variables))).add_prefix("x")
    y = rng.random(rows) < 0.1 + 0.35 * data["x1"] + 0.45 * data["x4"]
    return data.mask(rng.random(data.shape) < missing).assign(y=y)


def ceg(data, **model):
    return cf.ceg("y ~ " + " > ".join(data.columns[:-1]), data, **model)


@pytest.mark.parametrize(("variables", "most"), [(6, 2), (6, 4), (14, "auto"), (14, 3)])
def test_the_true_parents_are_found_with_their_miss_nodes(variables, most):
    res = ceg(two_causes(variables, 3000, missing=0.1), max_parents=most).fit()
    assert res.search.loc["y", "parents"] == ("miss(x1)", "x1", "miss(x4)", "x4")
    missing = (("miss(x1)", "missing"), ("x1", None), ("miss(x4)", "missing"), ("x4", None))
    assert any(missing in stage for stage in res.staging["y"])


@pytest.mark.parametrize("seed", range(4))
def test_parents_are_the_best_of_all_small_sets(seed):
    data = random_rows(seed, (2, 2, 3, 2, 2), rows=4000)

    def score(parents):
        counts = pd.crosstab([data[p] for p in parents] or np.zeros(len(data)), data["y"])
        weight = 3 / counts.size
        return sum(reference.stage_score(row, [weight] * 2) for row in counts.to_numpy())

    subsets = [s for size in range(3) for s in itertools.combinations("abcd", size)]
    assert ceg(data, max_parents=2).fit().search.loc["y", "parents"] == max(subsets, key=score)


def test_a_limit_that_does_not_bind_changes_nothing():
    data = two_causes(5, 300, missing=0.1)
    assert ceg(data, max_parents=5).fit().staging == ceg(data, max_parents=None).fit().staging


def test_thirty_incomplete_variables():
    res = ceg(two_causes(30, 4000, missing=0.05)).fit()
    assert res.search.loc["y", "parents"] == ("miss(x1)", "x1", "miss(x4)", "x4")
    assert res.search["situations"].max() <= 400
    assert np.isfinite(res.bayes_factors["log_bf"]).all()
