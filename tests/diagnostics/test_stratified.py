from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import integrate, stats
from statsmodels.stats.contingency_tables import StratifiedTable

from cegformula.core.design import Counts
from cegformula.diagnostics import stratified
from cegformula.diagnostics.score import Score


def score_of(tables):
    return Score.of_strata(Counts(tables[tables > 0]), *np.nonzero(tables), tables.shape[2])


MERSEY = np.array([[[19, 205], [13, 7]], [[51, 376], [5, 5]], [[174, 993], [25, 10]]], dtype=float)


def pvalue(tables):
    return stratified.pvalue(np.asarray(tables, dtype=float), np.random.default_rng(0))


@given(st.lists(st.integers(0, 2), min_size=2, max_size=9), st.integers(1, 8))
def test_pearson_moments_equal_those_of_every_relabelling(responses, n_missing):
    assume(n_missing < len(responses) and len(set(responses)) > 1)
    n, totals = len(responses), np.bincount(responses, minlength=3)
    values = []
    for chosen in combinations(responses, n_missing):
        missing = np.bincount(chosen, minlength=3)
        table = np.array([totals - missing, missing])[:, totals > 0]
        values.append(stats.chi2_contingency(table, correction=False).statistic * (n - 1) / n)
    moments = stratified.pearson_moments(table[None].astype(float))
    assert moments == pytest.approx((np.mean(values), np.var(values)), abs=1e-9)


def test_a_common_effect_gets_statsmodels_pvalue_over_its_share_of_the_level():
    tables = np.array([[[300, 200], [50, 45]], [[200, 300], [35, 65]], [[250, 250], [44, 56]]])
    cmh = StratifiedTable(list(tables)).test_null_odds().pvalue
    assert pvalue(tables) == pytest.approx(1 - (1 - cmh) * (1 - cmh / 4))
    assert score_of(tables.astype(float)).pooled().varying_pvalue() == pytest.approx(cmh)


def test_opposite_effects_are_found_where_they_cancel():
    tables = np.array([[[2000, 2000], [170, 230]], [[2000, 2000], [230, 170]]])
    assert StratifiedTable(list(tables)).test_null_odds().pvalue > 0.9
    each = stats.chi2_contingency(tables[0], correction=False).statistic
    assert pvalue(tables) == pytest.approx(stats.chi2.sf(2 * each, 2) / 0.2, rel=0.05)


def test_one_small_table_gets_the_exact_mid_pvalue():
    exact = stats.hypergeom(46, 10, 6)
    assert pvalue([[[33, 7], [3, 3]]]) == pytest.approx(exact.sf(3) + exact.pmf(3) / 2, abs=0.01)


def test_the_pvalue_goes_below_the_resolution_of_the_draws():
    common = stats.chi2.sf(StratifiedTable(list(MERSEY)).test_null_odds().statistic, 1)
    assert pvalue(MERSEY) == pytest.approx(common / 0.8, rel=1e-6, abs=0)


def test_the_order_of_strata_and_responses_changes_nothing():
    tables = np.array([[[20, 5], [3, 3]], [[11, 9], [1, 4]], [[30, 2], [4, 1]]])
    assert pvalue(tables) == pvalue(tables[::-1, :, ::-1])


@pytest.mark.parametrize("table", [[[5, 5], [0, 0]], [[0, 0], [5, 5]], [[5, 0], [5, 0]]])
def test_a_table_with_an_empty_margin_has_no_pvalue(table):
    assert np.isnan(pvalue([table]))


@pytest.mark.parametrize("tables", [MERSEY, np.array([[[80, 40], [21, 9]], [[30, 50], [9, 14.0]]])])
def test_the_bayes_factor_is_near_that_of_the_exact_conditional_likelihood(tables):
    def evidence(stack):
        def integrand(shift):
            ratio = 1
            for table in stack.astype(int):
                margins = table.sum(), table[:, 1].sum(), table[1].sum()
                ratio *= stats.nchypergeom_fisher.pmf(table[1, 1], *margins, np.exp(shift))
                ratio /= stats.hypergeom.pmf(table[1, 1], *margins)
            return ratio * stats.norm.pdf(shift)

        grid = np.linspace(-5, 5, 101)
        return integrate.trapezoid(integrand(grid), grid)

    exact = -np.log((evidence(tables) + np.prod([evidence(t[None]) for t in tables])) / 2)
    assert score_of(tables).log_bayes_factor() == pytest.approx(exact, rel=0.03, abs=0.03)


@pytest.mark.parametrize("missing", [[5, 1], [70, 0]])
def test_rare_events_do_not_fool_the_large_sample_test(missing):
    table = np.array([[9750, 250], missing], dtype=float)
    each = [stats.chi2_contingency(table, False, kind).pvalue for kind in (None, "log-likelihood")]
    assert score_of(table[None]).common_pvalue() == pytest.approx(max(each), rel=0.05)
