import pandas as pd
import pytest
from scipy.stats import chisquare

import cegformula as cf


def test_a_saturated_fit_reproduces_the_table_with_its_gaps(mersey):
    model = cf.ceg("survival ~ birthweight > mental", mersey, prior_size=1e-9)
    rows = model.fit(staging="saturated").sample(50_000)
    drawn, seen = (
        frame[list(rows)].astype(object).fillna("gap").value_counts().sort_index()
        for frame in (rows, mersey)
    )
    assert chisquare(drawn, seen * len(rows) / len(mersey)).pvalue > 0.001
    assert rows[:200]["birthweight"].nunique() == 3


def test_sampled_rows_can_be_predicted(nhefs):
    formula = "death ~ cut(age, [40, 60]) > I(weight_change > 0) > sex > income > hbp > quit"
    res = cf.ceg(formula, nhefs).fit()
    rows = res.sample(20_000)
    assert rows.index.equals(pd.RangeIndex(20_000))
    assert res.predict(rows).mean() == pytest.approx((rows["death"] == "yes").mean(), abs=0.01)
    assert rows["hbp"].isna().mean() == pytest.approx(nhefs["hbp"].isna().mean(), abs=0.015)


def test_observed_paths_are_the_only_ones_sampled(nhefs):
    rows = nhefs[["sex", "race", "education", "exercise", "death"]][:60]
    res = cf.ceg("death ~ sex > race > education > exercise", rows, paths="observed").fit()
    assert set(res.sample(3000).itertuples(False)) == set(rows.itertuples(False))


def test_the_seed_fixes_the_rows(mersey_fit):
    assert mersey_fit.sample(50, rng=1).equals(mersey_fit.sample(50, rng=1))
    assert not mersey_fit.sample(50, rng=1).equals(mersey_fit.sample(50, rng=2))
    assert mersey_fit.sample(0).shape == (0, 3)


@pytest.mark.parametrize("n", [-1, 2.5, "3", True, 10**12])
def test_a_bad_size_is_refused(mersey_fit, n):
    with pytest.raises(cf.CEGError, match="rows"):
        mersey_fit.sample(n)


@pytest.mark.parametrize("term", ["cut(2 * age, [100])", "np.where(age > 50, 'old', 'young')"])
def test_simulated_rows_are_fitted_by_their_levels_alone(nhefs, term):
    formula, arms = f"death ~ {term} > quit", ({"quit": "yes"}, {"quit": "no"})
    rows = cf.ceg(formula, nhefs).fit().sample(500)
    expected = cf.ceg("death ~ age > quit", rows).fit().contrast(*arms)
    assert cf.ceg(formula, rows).fit().contrast(*arms).mean == pytest.approx(expected.mean)
