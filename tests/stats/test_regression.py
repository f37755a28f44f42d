import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from cegformula import LimitError
from cegformula.stats import regression


def rows(edges, n=4000):
    rng = np.random.default_rng(edges)
    design = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    logits = design @ rng.normal(0, 0.5, (3, edges)) + rng.gumbel(size=(n, edges))
    return design, logits.argmax(axis=1)


def test_two_edges_match_statsmodels_logit():
    design, edge = rows(2)
    ours = regression.fit(design, np.eye(2)[edge], penalty=1e-8)
    theirs = sm.Logit(edge, design).fit(disp=False)
    np.testing.assert_allclose(ours.coefficients[:, 0], theirs.params, atol=1e-4)
    np.testing.assert_allclose(np.linalg.inv(ours.information), theirs.cov_params(), atol=1e-7)


def test_four_edges_match_statsmodels_multinomial():
    design, edge = rows(4)
    ours = regression.fit(design, np.eye(4)[edge], penalty=1e-8)
    theirs = sm.MNLogit(edge, design).fit(disp=False)
    np.testing.assert_allclose(ours.probabilities(design), theirs.predict(), atol=1e-4)
    basis = regression.edge_basis(4)
    to_reference = np.kron(basis[1:] - basis[0], np.eye(3))
    covariance = to_reference @ np.linalg.inv(ours.information) @ to_reference.T
    np.testing.assert_allclose(covariance, theirs.cov_params(), atol=1e-6)


@given(st.integers(0, 10_000), st.integers(1, 4), st.sampled_from([1e-3, 1, 1e7]))
def test_the_fit_ignores_the_order_of_levels_and_edges(seed, edges, scale):
    rng = np.random.default_rng(seed)
    codes = rng.integers(-1, 2, (12, 3))
    counts = rng.poisson(0.7, (12, edges)) * scale
    fitted = [
        regression.fit(design, taken).probabilities(design)
        for design, taken in [
            (regression.MainEffects.of(codes).design(codes), counts),
            (regression.MainEffects.of(-codes).design(-codes), counts[:, ::-1]),
        ]
    ]
    np.testing.assert_allclose(fitted[0], fitted[1][:, ::-1], atol=1e-5)


def test_a_code_that_never_occurred_has_no_effect():
    effects = regression.MainEffects.of(np.array([[0], [2]]))
    assert effects.design(np.array([[1], [2]])).tolist() == [[1, 0, 0], [1, 0, 1]]


def test_too_many_coefficients_are_refused():
    with pytest.raises(LimitError, match="Merge the levels"):
        regression.fit(np.ones((2, 100)), np.ones((2, 100)))


def test_pseudo_observations_outside_0_and_1_still_reach_the_mode():
    # A negative count makes the log-likelihood positive, and only the prior bounds it.
    design, counts = np.array([[1.0, 0], [1, 1]]), np.array([[500.0, 500], [-30, 80]])
    model = regression.fit(design, counts, penalty=0.1, tolerance=1e-20)
    residual = counts[:, 1] - counts.sum(axis=1) * model.probabilities(design)[:, 1]
    assert residual[1] == pytest.approx(0.1 * model.coefficients[1, 0])
