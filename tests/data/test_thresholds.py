import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cegformula as cf
from cegformula.data.cut_points import PROPORTIONS, candidates


def cohort(seed, rows=5000, effect=0.2):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"age": rng.uniform(20, 80, rows), "bmi": rng.normal(27, 4, rows)})
    data["y"] = rng.random(rows) < 0.1 + effect * (data.age > 50)
    return data.assign(bmi=data.bmi.mask(rng.random(rows) < 0.1))


@given(st.integers(0, 100), st.floats(1e-6, 1e9), st.booleans())
def test_there_is_a_candidate_near_each_sixteenth(seed, scale, right):
    values = np.random.default_rng(seed).normal(size=2000) * scale
    points = candidates(np.quantile(values, PROPORTIONS).tolist(), right)
    shares = np.array([(values <= point).mean() for point in points])
    np.testing.assert_allclose(shares, np.arange(1, 16) / 16, atol=1 / 32 + 1e-3)


def test_the_true_threshold_is_found_and_written_into_the_formula():
    data = cohort(0)
    res = cf.ceg("y ~ cut(age) > cut(bmi, right=False)", data).fit()
    assert res.formula == "y ~ cut(age, [50]) > miss(bmi) > cut(bmi, [27], right=False)"
    assert set(res.stages.query("node == 'y'").description) == {"age <= 50", "age > 50"}
    assert any("No cut point of bmi" in note for note in res.notes)
    assert cf.ceg(res.formula, data).fit().groups().equals(res.groups())


def test_the_choice_of_a_cut_point_is_paid_for(tmp_path):
    data = cohort(0)
    chosen, given = (
        cf.ceg(f, data).fit(staging="splits") for f in ("y ~ cut(age)", "y ~ cut(age, [50])")
    )
    chosen.save(tmp_path / "fit.json")
    for res in (chosen, cf.load(tmp_path / "fit.json").model.fit()):
        paid = given.bayes_factors.adjusted_log_bf - res.bayes_factors.adjusted_log_bf
        assert paid["outcome"] == pytest.approx(np.log(15))


def test_noise_gets_no_threshold():
    fits = (cf.ceg("y ~ cut(age) > cut(bmi)", cohort(s, 500, 0)).fit() for s in range(20))
    assert sum(res.search.loc["y", "stages"] == 1 for res in fits) >= 19


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("cut(age) ~ y", "what counts as the event"),
        ("y ~ cut(age, labels=['a', 'b'])", "takes only right="),
        ("y ~ cut(same)", "nowhere to cut"),
        ("y ~ cut(day)", "dates"),
    ],
)
def test_what_cannot_be_searched_is_refused(formula, message):
    data = cohort(0, 100).assign(same=1.5, day=pd.date_range("2020-01-01", periods=100))
    with pytest.raises(cf.CEGError, match=message):
        cf.ceg(formula, data)


def test_a_contrast_across_a_chosen_cut_point_allows_for_the_choice():
    data = cohort(0, 3000, 0.2)
    found = cf.ceg("y ~ cut(age)", data).fit()
    low, high = ({"age": level} for level in found.model.levels["age"][:2])
    chosen = found.contrast(high, low)
    tried = int(re.search(r"cut points from (\d+)", str(chosen))[1])
    given = cf.ceg(found.formula, data).fit().contrast(high, low, alpha=0.05 / tried)
    assert tried > 10
    assert (chosen.ci_lower, chosen.ci_upper) == pytest.approx((given.ci_lower, given.ci_upper))
