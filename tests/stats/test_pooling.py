import numpy as np
import pytest

from cegformula.stats.pooling import pool, pool_risks
from cegformula.stats.risks import Risks

MEANS, VARIANCES = [0.31, 0.36, 0.28, 0.40, 0.33], [0.0021, 0.0023, 0.0020, 0.0024, 0.0022]


def risks(n, mean, variance):
    return Risks(*(np.array([value]) for value in (n, n * mean, mean, variance, n, 97.0, 0.0)))


def test_the_rules_agree_with_mice():
    # mice 3.15: pool.scalar(MEANS, VARIANCES, n = 100, k = 3)
    pooled = pool(np.c_[MEANS], np.reshape(VARIANCES, (5, 1, 1)), 97)
    found = [pooled.mean[0], pooled.covariance[0, 0], pooled.df[0], pooled.fmi[0]]
    assert found == pytest.approx([0.336, 0.004756, 10.53204, 0.6057936], rel=1e-6)
    same = pool_risks([risks(100, *each) for each in zip(MEANS, VARIANCES, strict=True)])
    assert [same.mean[0], same.variance[0], same.df[0]] == pytest.approx(found[:3])


def test_imputations_that_agree_keep_the_complete_datas_degrees_of_freedom():
    for m in (1, 4):
        pooled = pool([[0.2, 0.5]] * m, [np.eye(2)] * m, 30)
        assert (pooled.df.tolist(), pooled.fmi.tolist()) == ([30, 30], [0, 0])
        assert (pooled.covariance == np.eye(2)).all()


def test_a_pooled_risk_is_its_events_over_its_rows():
    each = [risks(10, 0.5, 0.025), risks(30, 0.1, 0.003), risks(0, np.nan, 0.0)]
    each[2].count[0] = 0
    pooled = pool_risks(each)
    assert pooled.mean == pytest.approx(pooled.count / pooled.n)
    assert pooled.mean == pytest.approx(8 / 40)
