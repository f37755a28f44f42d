"""Stored results of R's packages, on tables that every clone has.

They come from survival 3.5.3, survey 4.1.1, geepack 1.3.9, mice 3.15.0 and partykit 1.2.16. The
tables made here use RandomState, whose numbers numpy has promised never to change.
"""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import chi2

import cegformula as cf
from tests.diagnostics.simulate import diagnostics
from tests.present.test_table_one import cells

SURVEY = cf.datasets.load("survey_synthetic")
# design <- subset(svydesign(~psu, strata = ~stratum, weights = ~weight, nest = TRUE), age >= 20)
ADULTS = {"subset": SURVEY.age >= 20, "weights": "weight", "strata": "stratum", "cluster": "psu"}


def followed():
    """2,000 people with tied times, a competing event, and gaps that depend on frailty."""
    rng, n = np.random.RandomState(0), 2000
    age, sex, frail = rng.randint(3, size=n), rng.randint(2, size=n), rng.rand(n) < 0.3
    rates = [np.exp(0.7 * age + 0.3 * sex + frail) / 40, np.full(n, 0.03), np.full(n, 0.06)]
    years = rng.exponential(1 / np.array(rates))
    return pd.DataFrame(
        {
            "age": age,
            "sex": sex,
            "test": np.where(rng.rand(n) < 0.15 + 0.1 * frail, np.nan, frail),
            "months": np.ceil(12 * years.min(axis=0)),
            "status": np.array(["dead", "transplant", "censored"])[years.argmin(axis=0)],
            "dead": years.argmin(axis=0) == 0,
            "weight": rng.randint(1, 10, size=n),
        }
    )


def visits():
    """300 people at four visits. Some are often ill, and a missed visit has no row."""
    rng, person = np.random.RandomState(0), np.repeat(np.arange(300), 4)
    risk = rng.beta(1, 2, 300)[person] * np.where(person % 2, 0.6, 1)
    data = pd.DataFrame({"person": person, "arm": person % 2, "visit": [1, 2, 3, 4] * 300})
    return data.assign(ill=(rng.rand(1200) < risk) * 1)[rng.rand(1200) < 0.85]


@pytest.mark.parametrize(
    ("status", "options", "risks", "errors"),
    [
        # summary(survfit(Surv(months, dead) ~ sex), times = 120)
        ("dead", {}, [0.4956002451, 0.5913192463], [0.02030153432, 0.01982387418]),
        # The same with Surv(months, factor(status)).
        (
            "status, censored='censored'",
            {"event": "dead"},
            [0.4483017767, 0.5260491804],
            [0.01851038568, 0.01804913067],
        ),
        (
            "status, censored='censored'",
            {"event": "transplant"},
            [0.1620031504, 0.1732065887],
            [0.01362912882, 0.01351874448],
        ),
    ],
)
def test_survfits_risks_and_their_difference(status, options, risks, errors):
    res = cf.ceg(f"Surv(months, {status}) ~ sex", followed(), horizon=120, **options).fit()
    found = [res.probability({res.model.nodes[-1]: res.event}, {"sex": sex}) for sex in (0, 1)]
    assert [risk.mean for risk in found] == pytest.approx(risks, abs=1e-9)
    assert [risk.se for risk in found] == pytest.approx(errors, abs=1e-9)
    difference = res.contrast({"sex": 1}, {"sex": 0})
    assert difference.mean == pytest.approx(risks[1] - risks[0], abs=1e-9)
    assert difference.se == pytest.approx(np.hypot(*errors), rel=0.01)


def test_survfits_weighted_risk():
    # summary(survfit(Surv(months, dead) ~ sex, weights = weight, robust = TRUE), times = 120)
    res = cf.ceg("Surv(months, dead) ~ sex", followed(), horizon=120, weights="weight").fit()
    found = res.probability({"dead": True}, {"sex": 1})
    assert found.mean == pytest.approx(0.5996886382, abs=1e-9)
    assert found.se == pytest.approx(0.02209965427 * np.sqrt(2000 / 1999), abs=1e-9)


def test_survdiffs_statistic_and_the_risk_of_the_missing_rows():
    found = diagnostics("Surv(months, dead) ~ age > sex > miss(test)", followed(), horizon=120)
    # survdiff(Surv(pmin(months, 120), dead & months <= 120) ~ is.na(test) + strata(age, sex))
    assert chi2.isf(found.tests["mar_pvalue"].iloc[0], 1) == pytest.approx(2.195724011)
    # summary(survfit(Surv(months, dead) ~ 1, subset = is.na(test)), times = 120)
    assert found.pooled["risk"].tolist() == pytest.approx([0.5959092515])


# geeglm(ill ~ arm, family, id = person), with the gaussian, poisson and binomial families
@pytest.mark.parametrize(
    ("scale", "slope", "error"),
    [
        ("difference", -0.1297019952, 0.0345210672),
        ("ratio", -0.455492763, 0.1191865387),
        ("odds_ratio", -0.6385933117, 0.1681660217),
    ],
)
def test_geepacks_effect_over_waves(scale, slope, error):
    res = cf.ceg("ill ~ arm", visits(), id="person", wave="visit").fit()
    found = res.contrast({"arm": 1}, {"arm": 0}, scale=scale, missing="recorded")
    mean, unit = (slope, 1) if scale == "difference" else (np.exp(slope), np.exp(slope))
    assert found.mean == pytest.approx(mean)
    assert found.se == pytest.approx(unit * error * np.sqrt(300 / 299))


# Pearson's statistic over deff(svymean(~score, design, deff = "replace")), on F(1, degf(design)).
# Our factors of (n - 1) / n make the small difference.
@pytest.mark.parametrize(("variable", "theirs"), [("income", 0.018587734), ("bmi", 0.10104015)])
def test_surveys_design_effect_in_the_test_of_mar(variable, theirs):
    tests = diagnostics(f"diabetes ~ miss({variable})", SURVEY, **ADULTS).tests
    assert tests["mar_pvalue"].tolist() == pytest.approx([theirs], rel=0.002)


def test_surveys_quartiles_and_shares_in_table_one():
    # svyquantile, svymean and svyvar of subset(design, diabetes == level)
    found = cells(cf.ceg("diabetes ~ sex > cut(bmi, [30])", SURVEY, **ADULTS).table_one("diabetes"))
    _, without, diabetic, smd = found["bmi", "median (Q1, Q3)"]
    assert (without, diabetic) == ("27.6 (24.4, 31.3)", "30.8 (26.5, 33.9)")
    assert smd == f"{(30.49604 - 28.10973) / np.sqrt((28.62474 + 33.38095) / 2):.2f}"
    women = SURVEY.query("age >= 20 and sex == 'female'")["diabetes"].value_counts()
    assert found["sex", "female"][1:3] == [f"{women['no']:,} (49.5%)", f"{women['yes']} (46.4%)"]


def test_mices_regression_where_half_lack_a_predictor():
    # pool(with(mice(data, m = 100), glm(death ~ age + sex + income + hbp, binomial)))
    theirs = pd.DataFrame(
        {
            "C(age)[T.1]": [1.6814, 0.2048],
            "C(age)[T.2]": [3.4591, 0.2525],
            "sex[T.male]": [0.7242, 0.1487],
            "income[T.middle]": [-0.6765, 0.1668],
            "income[T.high]": [-1.0002, 0.2082],
            "hbp[T.yes]": [0.6440, 0.2312],
        },
        index=["mean", "se"],
    ).T
    data = cf.datasets.load("nhefs")
    data = data.assign(age=np.digitize(data.age, [41, 61]), death=(data.death == "yes") * 1)
    copies = cf.ceg("death ~ age > sex > income > hbp", data).fit().impute(data, m=20)
    fits = [smf.logit("death ~ C(age) + sex + income + hbp", d).fit(disp=False) for d in copies]
    ours = cf.pool(fits).loc[theirs.index]
    # With half of the information missing, 20 imputations leave an error of 0.16 se in a mean,
    # and of 8% in its se. Three times those are allowed.
    np.testing.assert_allclose(ours["mean"] / theirs.se, theirs["mean"] / theirs.se, atol=0.5)
    np.testing.assert_allclose(ours.se, theirs.se, rtol=0.25)


def test_mices_effect_in_a_trial_with_missing_outcomes():
    # pool(with(mice(data, m = 100), lm(I(preterm == "yes") ~ group)))
    res = cf.ceg("preterm ~ cut(bmi, [25, 30]) > tobacco > group", cf.datasets.load("opt")).fit()
    found = res.contrast({"group": "treatment"}, {"group": "control"}, adjust=[])
    assert found.mean == pytest.approx(-0.00758, abs=0.1 * 0.02334)
    assert found.se == pytest.approx(0.02334, rel=0.05)


def test_ctrees_leaves_in_the_papers_cohort():
    # ctree(survival ~ birthweight + mental), with missing as a level
    model = cf.ceg("survival ~ birthweight > mental", cf.datasets.load("mersey"))
    assert sorted(model.fit(staging="splits").groups().value_counts()) == [65, 643, 1175]


# ctree(outcome ~ ., rows outside the fold), with missing as a level, scored as below
@pytest.mark.parametrize(
    ("name", "formula", "theirs"),
    [
        (
            "nhefs",
            "death ~ cut(age, [40, 60]) > sex > race > education > income > hbp > quit",
            0.40237,
        ),
        ("opt", "preterm ~ clinic > hypertension > cut(bmi, [25, 30]) > tobacco > group", 0.37341),
    ],
)
def test_groups_predict_new_rows_as_well_as_ctrees_leaves(name, formula, theirs):
    outcome = formula.split()[0]
    data = cf.datasets.load(name).dropna(subset=outcome).reset_index(drop=True)
    event, losses = data[outcome] == "yes", []
    for held in (data.index % 5 == fold for fold in range(5)):
        group = cf.ceg(formula, data[~held]).fit().groups(data)
        seen = event[~held].groupby(group[~held])
        risk = group[held].map((seen.sum() + 0.5) / (seen.size() + 1)).astype(float)
        losses.extend(-np.log(risk.where(event[held], 1 - risk)))
    assert np.mean(losses) < 1.02 * theirs
