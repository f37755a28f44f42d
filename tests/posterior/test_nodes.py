import math
import pickle
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cegformula.core.rules import Constraints
from cegformula.posterior import given as posterior
from cegformula.posterior.averaging import average_node, nodes, sampled
from cegformula.posterior.averaging.moves import Moves, renumber
from tests.posterior.nodes import brute_force, node


def average(staged, table=False, seed=0, n_draws=2000):
    return average_node(staged, table, np.random.default_rng(seed), n_draws)


def limits(block=(0,) * 7, unit=range(7), odds=None):
    marks = np.zeros((7, 0 if odds is None else 2))
    if odds is not None:
        marks[[0, 3], 0] = marks[[1, 4, 5], 1] = 1
    log_odds = [] if odds is None else [math.log(odds) if odds else -math.inf]
    return Constraints(np.array(block), np.array(unit), marks, np.array(log_odds))


COUNTS = np.array([[3, 9], [4, 12], [10, 5], [0, 7], [2, 30], [14, 13], [1, 0]])
THREE = np.column_stack([COUNTS, [0, 2, 9, 0, 1, 4, 0]])
TABLE = np.arange(1, 15).reshape(7, 2) / 5
CASES = {
    "plain": (node(COUNTS), False),
    "large counts": (node(COUNTS * 40 + 300), False),
    "rare": (node(COUNTS * [0.25, 20]), False),
    "very rare": (node(COUNTS * [0.25, 200]), False),
    "three edges": (node(THREE), False),
    "table": (node(COUNTS, TABLE), True),
    "apart": (node(COUNTS, constraints=limits(odds=0)), False),
    "apart at odds": (node(COUNTS, constraints=limits(odds=0.2)), False),
    "within": (node(COUNTS, constraints=limits([0, 0, 1, 0, 1, 1, 1], odds=0)), False),
    "everything": (
        node(
            COUNTS,
            TABLE,
            [0, 1, 0, 2, 3, 3, 4],
            constraints=limits(unit=[0, 1, 0, 2, 3, 3, 4], odds=0),
        ),
        True,
    ),
    "absent edges": (node(THREE, THREE > 0, constraints=limits([0, 1, 1, 2, 1, 1, 3])), False),
}


@cache
def listed(case):
    return brute_force(*CASES[case])


@pytest.mark.parametrize("case", CASES)
def test_the_exact_sum_equals_brute_force(case):
    mean, variance, shared = listed(case)
    found = average(*CASES[case], n_draws=20_000)
    np.testing.assert_allclose(found.mean, mean, atol=1e-10)
    np.testing.assert_allclose(found.coclustering(), shared, atol=1e-10)
    assert (abs(found.draws.mean(axis=0) - mean) <= 4.5 * np.sqrt(variance / 20_000) + 1e-12).all()
    np.testing.assert_allclose(found.draws.var(axis=0), variance, rtol=0.15, atol=1e-12)
    same = (found.draws[:, :, None] == found.draws[:, None]).all(axis=-1).mean(axis=0)
    np.testing.assert_allclose(same, shared, atol=4.5 * 0.5 / math.sqrt(20_000))


@pytest.mark.parametrize("case", CASES)
def test_the_sampler_agrees_with_brute_force_within_its_own_error(case, monkeypatch):
    monkeypatch.setattr(nodes, "MOST_UNITS", 1)
    mean, _, shared = listed(case)
    runs = [average(*CASES[case], seed=seed) for seed in range(20)]
    for truth, found in (mean, [r.mean for r in runs]), (shared, [r.coclustering() for r in runs]):
        error = stats.sem(found, axis=0)
        assert error.max() < 0.015
        assert (abs(np.mean(found, axis=0) - truth) <= 5 * error + 3e-4).all()
    assert all((run.coclustering()[shared == 0] == 0).all() for run in runs)


def test_several_splits_and_merges_at_once_keep_the_exact_distribution():
    rng = np.random.default_rng(0)
    exact = average(node(THREE * 3)).blocks[0].average
    moves, start = Moves(exact.target, rng), exact.stagings(rng, 4000)
    state = start
    for _ in range(200):
        state = renumber(moves.split_or_merge(state, pairs=2))
    assert (state.max(axis=1) != start.max(axis=1)).mean() > 0.3
    shared = (state[:, :, None] == state[:, None]).mean(axis=0)
    np.testing.assert_allclose(shared, exact.coclustering(), atol=4 * 0.5 / math.sqrt(4000))


@given(st.integers(1, 5), st.integers(1, 4), st.sampled_from([0.01, 1, 1e4]), st.randoms())
def test_any_small_node_equals_brute_force(situations, edges, scale, random):
    counts = [[random.randint(0, 20) * scale for _ in range(edges)] for _ in range(situations)]
    found = average(node(counts), n_draws=50)
    np.testing.assert_allclose(found.mean, brute_force(node(counts), False)[0], atol=1e-7)
    np.testing.assert_allclose(found.draws.sum(axis=-1), 1)


def test_a_stage_is_its_situations_weighted_by_their_counts():
    found = average(node(COUNTS * 4, stage=[0, 0, 1, 0, 2, 1, 1]))
    draws = np.average(found.draws[:, [2, 5, 6]], 1, [15, 27, 1])
    np.testing.assert_allclose(
        found.stage_mean[1], np.average(found.mean[[2, 5, 6]], 0, [15, 27, 1])
    )
    np.testing.assert_allclose(found.stage_sd[1], draws.std(axis=0))
    limits = np.array(found.stage_interval(0.2))[:, 1]
    lower, upper = np.quantile(draws, [0.1, 0.9], axis=0)
    assert (limits[0] <= lower + 1e-12).all() and (limits[1] >= upper - 1e-12).all()
    assert (limits[1] - limits[0] < 1.3 * (upper - lower)).all()


def test_a_fixed_node_keeps_its_staging_and_its_prior():
    found = average(node([[3, 9], [4, 12]], [[1, 2], [3, 4]], [0, 0], fixed=True))
    np.testing.assert_allclose(found.mean, [[11 / 38, 27 / 38]] * 2)


def test_a_small_group_at_high_risk_is_not_pulled_to_a_rare_pooled_risk():
    found = average(node([[20, 5]] + [[5, 995]] * 6))
    assert found.mean[0, 0] == pytest.approx(0.8, abs=0.03)


def test_a_small_group_without_events_is_not_called_safe():
    draws = average(node([[10, 100_000], [0, 300]])).draws
    assert np.quantile(draws[:, 1, 0], 0.975) > 20 * 1e-4


def test_a_rare_edge_does_not_flatten_the_other_edges():
    found = average(node([[0, 160, 40], [1, 100, 100], [0, 40, 160]]))
    np.testing.assert_allclose(found.mean[:, 1], [0.8, 0.5, 0.2], atol=0.02)


@pytest.mark.parametrize("counts", [[0, 250, 250], [0, 500], [2, 498], [1, 3, 90, 400], [30, 70]])
def test_a_lone_situation_has_about_the_interval_of_its_own_rows(counts):
    lower, upper = average(node([counts]), n_draws=30_000).stage_interval(0.05)
    own = stats.beta(np.add(counts, 0.5), sum(counts) + 0.5 - np.array(counts)).interval(0.95)
    np.testing.assert_allclose((upper - lower)[0], own[1] - own[0], rtol=0.15)


@pytest.mark.parametrize("centre", [[0.002, 0.3, 0.3, 0.4], [0.25] * 4, [0.1] * 10])
def test_many_edges_that_differ_a_little_are_covered(centre):
    rng, covered = np.random.default_rng(1), []
    for _ in range(60):
        truth = centre * np.exp(rng.normal(0, 0.2, (8, len(centre))))
        truth /= truth.sum(axis=1, keepdims=True)
        draws = average(node(rng.multinomial(200, truth)), n_draws=500).draws
        lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
        covered.append((lower <= truth) & (truth <= upper))
    assert np.mean(covered) >= 0.9


def test_chains_that_disagree_run_longer(monkeypatch):
    counts = np.random.default_rng(0).multinomial(30, [0.3, 0.7], 40)
    quick = average(node(counts)).blocks[0].average
    monkeypatch.setattr(sampled, "TOLERANCE", quick.disagreement * 0.9)
    slow = average(node(counts)).blocks[0].average
    assert slow.thinning > quick.thinning
    assert slow.converged


def test_draws_too_many_to_keep_are_the_same_each_time(monkeypatch):
    kept = average(node(COUNTS)).draws
    monkeypatch.setattr(posterior, "NUMBERS_IN_MEMORY", 100)
    found = average(node(COUNTS))
    np.testing.assert_array_equal(found.draws, kept)
    assert len(pickle.dumps(found)) < kept.nbytes / 4
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(found)).draws, kept)
