import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy.stats import t

import cegformula as cf


@pytest.fixture(scope="module")
def frames():
    data = cf.datasets.load("nhefs")
    data["died"] = (data.death == "yes") * 1
    return cf.ceg("death ~ cut(age, [40, 60]) > sex > hbp", data).fit().impute(data, 5)


def test_regressions_are_pooled_by_rubins_rules(frames):
    fits = [smf.logit("died ~ age + hbp", frame).fit(disp=0) for frame in frames]
    means, errors = np.array([[fit.params, fit.bse] for fit in fits]).transpose(1, 0, 2)
    between = 1.2 * means.var(axis=0, ddof=1)
    total = (errors**2).mean(axis=0) + between
    pooled = cf.pool(fits)
    assert list(pooled) == ["mean", "se", "ci_lower", "ci_upper", "df", "fmi"]
    assert pooled.index.equals(fits[0].params.index)
    assert pooled["mean"].tolist() == pytest.approx(means.mean(axis=0))
    assert pooled.se.tolist() == pytest.approx(np.sqrt(total))
    # Barnard and Rubin's degrees of freedom, of 1,626 in complete data.
    lost = between / total
    df = 1 / (lost**2 / 4 + 1629 / (1627 * 1626 * (1 - lost)))
    assert pooled.df.tolist() == pytest.approx(df)
    assert pooled.ci_upper.tolist() == pytest.approx(t.ppf(0.975, df, pooled["mean"], pooled.se))


def test_a_multinomial_model_has_a_row_for_each_equation_and_term(frames):
    fits = [smf.mnlogit("I(died + (hbp == 'yes')) ~ age", frame).fit(disp=0) for frame in frames]
    assert cf.pool(fits)["mean"][1, "age"] == pytest.approx(
        np.mean([fit.params[1]["age"] for fit in fits])
    )


def test_a_ratio_is_pooled_on_the_log_scale():
    fits = [cf.Estimate(mean, mean / 2, 0, 9, "Risk ratio", is_ratio=True) for mean in (0.5, 2)]
    row = cf.pool(fits).loc["Risk ratio"]
    assert (row["mean"], row.ci_lower * row.ci_upper) == pytest.approx((1, 1))


def test_what_cannot_be_pooled_is_refused(frames):
    one, other = (smf.ols(f"died ~ {term}", frames[0]).fit() for term in ("age", "sex"))
    for fits, message in [
        (one, "two or more"),
        ([one, other], "not of one analysis"),
        (frames, "got a DataFrame"),
        ([cf.Estimate(0, np.nan, 0, 1, "Risk ratio")] * 2, "no standard error"),
    ]:
        with pytest.raises(cf.CEGError, match=message):
            cf.pool(fits)
