import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cegformula as cf
from benchmarks import search_quality
from cegformula.search import cuts, exact, local
from cegformula.search.blocks import blocks
from tests.search import reference
from tests.search.reference import node_arrays, random_rows

SEEDS = st.integers(0, 10**6)
SCORES = st.sampled_from(["bayes", "bic", "aic"])


def fit(data, joined=" > ", max_parents=None, **options):
    formula = "y ~ " + joined.join(data.columns[:-1])
    return cf.ceg(formula, data, max_parents=max_parents).fit(**options)


@given(SEEDS, SCORES, st.sampled_from([(2, 3, 2), (3, 2, 3), (7, 4), (2, 2, 2)]))
def test_exact_search_equals_brute_force(seed, score, levels):
    data = random_rows(seed, levels, missing=0.2 * (levels == (2, 2, 2)))
    res = fit(data, score=score)
    for node in res.model.nodes:
        paths, counts, prior = node_arrays(res.model, node)
        best = max(
            reference.staging_score(stages, counts, prior, score, len(data))
            for stages in reference.partitions(list(range(len(paths))))
        )
        found = [[paths.index(path) for path in stage] for stage in res.staging[node]]
        assert reference.staging_score(found, counts, prior, score, len(data)) == pytest.approx(
            best, abs=1e-8
        )
        assert res.search.loc[node, "score"] == pytest.approx(best, abs=1e-8)
    assert res.search["exact"].all()


@pytest.mark.parametrize("size", [12, 13])
def test_the_blocked_subset_table_equals_a_plain_one(size):
    counts, prior = search_quality.random_node(np.random.default_rng(size), size, 3)
    (block,) = blocks(counts, prior, None, "bayes", 1)
    found = exact.Partitions(block.items, block.objective)
    scores, best, total = found.scores.tolist(), [0.0], [0.0]
    for mask in range(1, 2**size):
        stage, options = mask, []
        while stage:
            options += [stage] * bool(stage & mask & -mask)
            stage = stage - 1 & mask
        best.append(max(scores[s] + best[mask ^ s] for s in options))
        total.append(np.logaddexp.reduce([scores[s] + total[mask ^ s] for s in options]))
    assert next(found.ranked(1))[0] == pytest.approx(best[-1], abs=1e-9)
    assert found.log_total() == pytest.approx(total[-1], abs=1e-9)


@given(SEEDS, SCORES, st.sampled_from([(3, 3, 2), (2, 4, 3), (10, 4)]))
def test_fast_ahc_equals_a_naive_one(seed, score, levels):
    data = random_rows(seed, levels)
    # Large counts leave no ties, which the two searches may break differently.
    weights = np.random.default_rng(seed).integers(1, 10_000, len(data))
    model = cf.ceg(" > ".join(data), data, freq_weights=weights, max_parents=None)
    _, counts, prior = node_arrays(model, "y")
    naive = reference.naive_ahc(counts, prior, score, weights.sum())
    searched = model.fit("ahc", score=score).search.loc["y"]
    assert searched["score"] == pytest.approx(naive, abs=1e-8)
    assert not searched["exact"]


@given(SEEDS, st.sampled_from(["bic", "aic"]), st.integers(2, 14))
def test_sorted_cuts_equal_the_exact_search(seed, score, size):
    searches = (search_quality.optimum, cuts.sorted_cuts)
    best, found = search_quality.scores(np.random.default_rng(seed), size, 2, searches, score)
    assert found == pytest.approx(best, abs=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_wide_sorted_cuts_equal_the_unpruned_recursion(seed):
    counts, prior = search_quality.random_node(np.random.default_rng(seed), 250, 2)
    score, nobs = ("bic", "aic")[seed % 2], counts.sum()
    (block,) = blocks(counts, prior, None, score, nobs)
    found = block.objective.total(block.items, cuts.sorted_cuts(block.items, block.objective))
    running = np.vstack([[0, 0], counts[np.argsort(counts[:, 0] / counts.sum(1))].cumsum(0)])
    best = [0.0]
    for end in running[1:]:
        runs = (end - running[: len(best)]).tolist()
        scores = [reference.stage_score(run, (1, 1), score, nobs) for run in runs]
        best.append(np.add(best, scores).max())
    assert found == pytest.approx(best[-1], abs=1e-7)


@pytest.mark.parametrize(("edges", "least"), [(2, 0.99), (3, 0.97), (4, 0.97)])
def test_the_heuristic_nearly_always_finds_the_optimum(edges, least):
    heuristic, greedy = search_quality.hit_rates(edges, 200)
    assert heuristic >= least > greedy


@pytest.mark.parametrize("edges", [2, 3, 5])
@pytest.mark.parametrize("situations", [60, local.AHC_ITEMS + 40])
def test_the_heuristic_is_not_below_ahc_on_wide_nodes(situations, edges):
    assert search_quality.leads(situations, edges, 3).min() > -1e-6


@pytest.mark.parametrize("options", [{}, {"method": "ahc"}, {"score": "bic"}])
@pytest.mark.parametrize("levels", [(2,) * 7, (3, 3, 4, 3)])
@pytest.mark.parametrize("seed", range(4))
def test_ties_do_not_depend_on_labels_or_row_order(seed, levels, options):
    data = random_rows(seed, levels, rows=120, missing=0.1)
    rng = np.random.default_rng(seed)
    renamed = data.sample(frac=1, random_state=seed)
    for name in data:
        labels = data[name].dropna().unique()
        renamed[name] = renamed[name].map(dict(zip(labels, rng.permutation(labels), strict=True)))
    first, second = (fit(rows, **options).search["score"] for rows in (data, renamed))
    np.testing.assert_allclose(first, second, rtol=0, atol=1e-8)


def test_the_search_table_says_which_nodes_are_optimal():
    data = random_rows(0, (2,) * 6 + (3,), rows=5000)
    assert list(fit(data).search["method"]) == ["exact"] * 5 + ["local"] * 2
    assert list(fit(data).search["exact"]) == [True] * 5 + [False] * 2
    assert list(fit(data, score="bic").search["exact"]) == [True] * 6 + [False]


def test_exact_goes_further_than_auto():
    data = random_rows(1, (17, 3), rows=3000)
    auto, sure = fit(data).search.loc["y"], fit(data, method="exact").search.loc["y"]
    assert (auto["exact"], sure["exact"]) == (False, True)
    assert sure["score"] >= auto["score"] - 1e-9


@pytest.mark.parametrize("joined", [" > ", " + "])
def test_exact_refuses_before_it_searches_anything(joined, monkeypatch):
    monkeypatch.delattr(exact, "Partitions")
    with pytest.raises(cf.LimitError, match="at most 20 situations together, but y has 32"):
        fit(random_rows(0, (2,) * 6, rows=5000), joined, method="exact")


def test_ahc_names_its_limit():
    data = pd.DataFrame({"a": np.arange(9000) // 90, "b": np.arange(9000) % 90, "y": [0, 1] * 4500})
    data = data.astype("category")
    with pytest.raises(cf.LimitError, match="8,192"):
        fit(data, method="ahc")


@pytest.mark.parametrize("score", ["bayes", "bic"])
@pytest.mark.parametrize("size", [1e-30, 1e6])
def test_extreme_priors_give_finite_scores(size, score):
    data = random_rows(2, (3, 3, 3, 3), rows=150, missing=0.2)
    model = cf.ceg("y ~ a > b > c", data, prior_size=size, max_parents=None)
    found, greedy = (model.fit(method, score=score) for method in ("auto", "ahc"))
    for node, staging in found.staging.items():
        paths, counts, prior = node_arrays(model, node)
        stages = [[paths.index(path) for path in stage] for stage in staging]
        expected = reference.staging_score(stages, counts, prior, score, len(data))
        assert found.search["score"][node] == pytest.approx(expected)
    assert (found.search["score"] >= greedy.search["score"] - 1e-6).all()


def test_a_wide_search_needs_no_compiler():
    code = (
        "import sys, cegformula as cf; from tests.search.reference import random_rows;"
        "cf.ceg('y ~ .', random_rows(0, (4, 4, 4, 2), 3000)).fit();"
        "assert 'tqdm' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
