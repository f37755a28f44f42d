"""Aalen and Johansen's risks, against R's survival package and against the definition."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

from cegformula.core.censoring import Censored
from cegformula.core.counts import Cells
from cegformula.core.design import Counts
from cegformula.core.records import Records
from cegformula.stats.risks import own_risks
from cegformula.stats.shares import outcome_shares

TIME = np.array([0, 0, 1, 1, 1, 2, 2, 3, 3, 3, 4, 5, 5, 6, 7, 7, 8, 9, 9, 12])
STATUS = np.array([1, 0, 1, 2, 0, 0, 1, 1, 1, 2, 0, 2, 0, 1, 0, 1, 0, 2, 0, 1])
PEOPLE = np.array([1, 2, 1, 3, 1, 2, 1, 1, 2, 1, 4, 1, 1, 2, 1, 1, 3, 1, 2, 2.0])
# summary(survfit(Surv(time, factor(status)) ~ 1)) in survival 3.5: pstate and std.err.
SURVFIT = {
    3: (
        [0.660099173554, 0.206258953168, 0.133641873278],
        [0.08817415790, 0.07547446801, 0.06239899130],
    ),
    7: (
        [0.459711924439, 0.359496261314, 0.180791814246],
        [0.10393468988, 0.09945591282, 0.07463952002],
    ),
    9: (
        [0.367769539551, 0.359496261314, 0.272734199134],
        [0.11694558717, 0.09945591282, 0.10709564243],
    ),
}


def followed(time, status, people, horizon, *predictors):
    times, step = np.unique(np.append(np.minimum(time, horizon), horizon), return_inverse=True)
    codes = np.column_stack([*predictors, np.where(time <= horizon, status, 0)]).astype(np.int16)
    records = Records(np.arange(len(time)), Counts(people), Censored(step[:-1], times))
    return Cells.of_records(codes, records)


def risks(cells, kind, by=None):
    group = np.zeros(len(cells.codes), dtype=int) if by is None else cells.codes[:, by].astype(int)
    last = cells.codes.shape[1] - 1
    return own_risks(cells, last, cells.codes[:, last] == kind, group, group.max() + 1)


def by_definition(time, status, people, horizon):
    free, risk = 1.0, 0.0
    for t in np.unique(time[time <= horizon]):
        at_risk = people[time >= t].sum()
        risk += free * people[(time == t) & (status == 1)].sum() / at_risk
        free *= 1 - people[(time == t) & (status > 0)].sum() / at_risk
    return risk


@pytest.mark.parametrize("horizon", SURVFIT)
@pytest.mark.parametrize("kind", [0, 1, 2])
def test_ties_and_competing_events_give_survfits_figures(horizon, kind):
    found = risks(followed(TIME, STATUS, PEOPLE, horizon), kind)
    assert found.mean[0] == pytest.approx(SURVFIT[horizon][0][kind], abs=1e-10)
    assert found.variance[0] ** 0.5 == pytest.approx(SURVFIT[horizon][1][kind], abs=1e-10)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*(st.integers(0, top) for top in (6, 2, 2))), min_size=1, max_size=25))
def test_each_group_has_the_risk_and_the_derivatives_of_the_definition(rows):
    time, status, group = np.array(rows).T
    people = 1.0 + np.arange(len(rows)) % 3
    cells = followed(time, status, people, 5, group)
    found = risks(cells, 1, by=0)
    for g in np.unique(group):
        t, s, w = time[group == g], status[group == g], people[group == g]
        if t.max() < 5 and (s[t == t.max()] == 0).any():
            assert np.isnan(found.mean[g])
            continue
        slopes = [by_definition(t, s, w + 1e-20j * e, 5).imag * 1e20 for e in np.eye(len(w))]
        assert found.mean[g] == pytest.approx(by_definition(t, s, w, 5), abs=1e-12)
        assert found.variance[g] == pytest.approx(w @ np.square(slopes), abs=1e-12)


def test_without_censoring_a_risk_is_the_plain_proportion():
    seen = STATUS > 0
    found = risks(followed(TIME[seen], STATUS[seen], PEOPLE[seen], 7), 1)
    assert (found.n[0], found.count[0], found.size[0]) == pytest.approx((17, 9, 17))
    assert found.mean[0] == pytest.approx(9 / 17)
    assert found.variance[0] == pytest.approx(9 * 8 / 17**3)


def test_a_risk_of_one_that_rests_on_a_last_event_is_not_certain():
    found = risks(followed(np.array([1, 2, 3]), np.array([1, 0, 1]), np.array([30.0, 29, 1]), 5), 1)
    assert found.mean[0] == pytest.approx(1)
    assert found.interval(0.05)[0][0] < 0.5


def test_intervals_cover_where_few_are_left_at_the_horizon():
    rng, groups = np.random.default_rng(2), 600
    event, lost = rng.exponential([[10], [1 / 3]], (2, 200 * groups))
    group = np.arange(len(event)) % groups
    time = np.minimum(event, lost).round(3)
    lower, upper = risks(followed(time, event < lost, np.ones(len(time)), 1, group), 1, 0).interval(
        0.05
    )
    assert np.mean(upper < 1 - np.exp(-0.1)) < 0.025
    assert np.mean(lower > 1 - np.exp(-0.1)) < 0.025


def test_shares_average_to_each_large_situations_own_risks():
    rng = np.random.default_rng(0)
    a, b = rng.integers(3, size=(2, 3000))
    event, lost = rng.exponential(1 + a), rng.exponential(1 + 2 * b)
    status = np.where(event < lost, rng.integers(1, 3, 3000), 0)
    cells = followed(np.minimum(event, lost), status, np.ones(3000), 1, 3 * a + b, a, b)
    shares, situation = outcome_shares(cells, 3), cells.codes[cells.records.cell, 0]
    for kind in range(3):
        mean = np.bincount(situation, shares[:, kind]) / np.bincount(situation)
        assert mean == pytest.approx(risks(cells, kind, by=0).mean)


def test_shares_allow_for_censoring_that_one_of_many_variables_drives():
    rng = np.random.default_rng(1)
    x = rng.integers(2, size=(16, 20000))
    event, lost = rng.exponential(2 - 1.5 * x[9]), rng.exponential(20 - 19.4 * x[9])
    cells = followed(np.minimum(event, lost), event < lost, np.ones(20000), 1, *x)
    driven = cells.codes[cells.records.cell, 9] == 1
    assert outcome_shares(cells, 2)[driven, 1].mean() == pytest.approx(1 - np.exp(-2), abs=0.025)


def test_those_who_are_lost_fastest_keep_their_own_curve_though_few_reach_the_horizon():
    time = np.concatenate([np.linspace(0.01, 0.9, 60), [2, 2], np.linspace(0.5, 9, 100)])
    status = np.concatenate([np.arange(60) % 4 == 0, [0, 0], np.ones(100)]).astype(int)
    fast = np.arange(162) < 62
    cells = followed(time, status, np.ones(162), 1, fast * 1)
    own = cells.codes[cells.records.cell, 0] == 1
    assert outcome_shares(cells, 2)[own, 1].mean() == pytest.approx(risks(cells, 1, by=0).mean[1])


def test_the_cumulative_hazards_are_nelson_and_aalens():
    outcome = Censored(np.array([0, 1, 1, 2, 2]), np.array([1.0, 2.0, 3.0]))
    hazards = outcome.hazards(np.array([1, 2, 0, 1, -1]), np.ones(5))
    expected = [[1 / 4, 0], [1 / 4, 1 / 3], [1 / 4, 1 / 3], [5 / 4, 1 / 3], [0, 0]]
    assert hazards == pytest.approx(np.array(expected))


def test_the_sums_are_the_log_rank_tests_and_the_score_their_integral():
    outcome = Censored(np.array([0, 1, 1, 2, 2]), np.array([1.0, 2.0, 3.0]))
    sums = outcome.sums(np.array([1, 1, 0, 1, 0]), 2, np.ones(5), np.array([0, 0, 1, 1, 1]), 2)
    expected = 2 / 5 + 1 / 4
    assert sums.reshape(2, 2, -1).sum(axis=2) == pytest.approx(
        np.array([[2, expected], [1, 3 - expected]])
    )

    def integral(seen, due):
        return quad(lambda r: r**seen * np.exp((1 - r) * due - r), 0, np.inf)[0]

    sums = np.array([2, 5, 0, 0, 1.5, 3, 0, 0])
    mixture = (integral(2, 1.5) * integral(5, 3) + integral(7, 4.5)) / 2
    assert outcome.score(sums, sums) == pytest.approx(np.log(mixture))
    assert outcome.score(0 * sums, sums) == outcome.score(0 * sums, sums, cost=1.0) == 0
