"""Fits under a design, against R's survey package 4.1 with survey.lonely.psu = "adjust"."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import cegformula as cf

DATA = cf.datasets.load("survey_synthetic").assign(area=lambda d: 2 * d.stratum + d.psu)
ADULT = DATA.age >= 20
DESIGN = {"weights": "weight", "strata": "stratum", "cluster": "area"}


def figures(estimate):
    return [estimate.mean, estimate.se, estimate.ci_lower, estimate.ci_upper]


def among_women(data, subset, **design):
    res = cf.ceg("diabetes ~ sex", data, subset, **design).fit(staging="saturated")
    return figures(res.probability({"diabetes": "yes"}, given={"sex": "female"}))


# svymean and svyciprop(method = "beta")
@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ("weights", [0.1100907419, 0.0076047555, 0.0955757354, 0.1259715233]),
        ("strata", [0.1302107728, 0.0072778926, 0.1162266357, 0.1452169072]),
        ("weights strata", [0.1100907419, 0.0076000144, 0.0955844772, 0.1259610696]),
        ("cluster", [0.1302107728, 0.0090166909, 0.1122545634, 0.1498827551]),
        ("weights cluster", [0.1100907419, 0.0084416625, 0.0933620891, 0.1286565162]),
        ("strata cluster", [0.1302107728, 0.0088550969, 0.1118450751, 0.1503747870]),
        ("weights strata cluster", [0.1100907419, 0.0076415247, 0.0942797326, 0.1275342612]),
    ],
)
def test_each_part_of_a_design(parts, expected):
    design = {part: DESIGN[part] for part in parts.split()}
    assert among_women(DATA, ADULT, **design) == pytest.approx(expected, abs=1e-9)


def test_a_domain_that_misses_some_clusters():
    expected = [0.3279739390, 0.1201396726, 0.0862726776, 0.6660609773]
    found = among_women(DATA, (DATA.age >= 78) & (DATA.bmi > 33), **DESIGN)
    assert found == pytest.approx(expected, abs=1e-9)


def test_strata_with_one_cluster():
    data = DATA.assign(stratum=DATA.stratum.mask(DATA.area == 203, 1))
    expected = [0.1100907419, 0.0074686830, 0.0945326885, 0.1272272121]
    assert among_women(data, ADULT, **DESIGN) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("youngest", "given", "design", "expected"),
    [
        (20, None, True, [0.10369602, 0.00477690, 0.093764, 0.114299]),
        (20, {"race": "Black"}, True, [0.14648327, 0.01080536, 0.123968, 0.171350]),
        (60, {"sex": "female"}, True, [0.21703728, 0.01199694, 0.191994, 0.243739]),
        (20, None, False, [0.10369602, 0.00447379, 0.095071, 0.112823]),
    ],
)
def test_nhanes(shared, youngest, given, design, expected):
    data = pd.read_csv(shared / "data" / "nhanes_survey.csv")
    units = {"strata": "stratum", "cluster": "psu"} if design else {}
    res = cf.ceg(
        "diabetes ~ sex > race", data, data.age >= youngest, weights="weight", **units
    ).fit()
    found = figures(res.probability({"diabetes": "yes"}, given=given))
    np.testing.assert_allclose(found[:2], expected[:2], atol=5e-9, rtol=0)
    np.testing.assert_allclose(found[2:], expected[2:], atol=5e-7, rtol=0)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("diabetes ~ sex", [0.0126394487, 0.0127150999]),  # svyglm(y ~ sex)
        ("diabetes ~ old > sex", [0.0147815727, 0.0124866534]),  # svycontrast
    ],
)
def test_contrasts(formula, expected):
    res = cf.ceg(formula, DATA.assign(old=DATA.age > 44), ADULT, **DESIGN).fit()
    found = res.contrast({"sex": "male"}, {"sex": "female"})
    assert figures(found)[:2] == pytest.approx(expected, abs=1e-9)


def test_a_contrast_leaning_on_few_clusters_has_few_degrees_of_freedom():
    """With two areas exposed of 30, the interval is that of t on far fewer than 29."""
    res = cf.ceg("diabetes ~ I(stratum == 101)", DATA, cluster="area").fit()
    (name,) = res.model.nodes[:-1]
    found = res.contrast({name: True}, {name: False})
    data = DATA.assign(ill=(DATA.diabetes == "yes") * 1, exposed=(DATA.stratum == 101) * 1)
    robust = {"groups": data.area, "use_correction": False}
    line = smf.ols("ill ~ exposed", data).fit(cov_type="cluster", cov_kwds=robust)
    assert found.mean == pytest.approx(line.params.exposed)
    assert found.se == pytest.approx(line.bse.exposed * np.sqrt(30 / 29))
    assert found.ci_upper - found.ci_lower > 2 * 4 * found.se


def test_imputed_outcomes_are_as_alike_as_their_clusters():
    """Imputed with no regard to the cluster, half of the outcomes take a fifth off the error."""
    rng, school = np.random.default_rng(0), np.arange(6000) // 60
    rows = pd.DataFrame({"school": school, "x": school % 2})
    rows["y"] = (rng.random(6000) < rng.beta(2, 2, 100)[school]) * 1.0

    def error(rows):
        return cf.ceg("y ~ x", rows, cluster="school").fit().contrast({"x": 1}, {"x": 0}).se

    assert 0.93 < error(rows.assign(y=rows.y.mask(rng.random(6000) < 0.5))) / error(rows) < 1.15


def test_imputation_with_the_cluster_in_the_formula():
    rng, centre = np.random.default_rng(0), np.arange(3000) // 150
    y = (rng.random(3000) < rng.beta(2, 18, 20)[centre]) * 1.0
    rows = pd.DataFrame({"centre": centre, "y": np.where(rng.random(3000) < 0.5, np.nan, y)})
    res = cf.ceg("y ~ centre", rows, cluster="centre", missing="mar").fit()
    assert res.probability({"y": 1}).mean == pytest.approx(rows.y.mean(), abs=0.005)


def test_a_plain_effect_is_very_strong_evidence():
    formula = "diabetes ~ cut(age, [39, 59]) > sex > income > cut(bmi, [25, 30])"
    res = cf.ceg(formula, DATA, ADULT, **DESIGN).fit()
    assert res.bayes_factors.evidence["outcome"] == "very strong (approximate)"


def test_a_plain_effect_is_very_strong_evidence_among_many_splits(shared):
    data = pd.read_csv(shared / "data" / "nhanes_survey.csv")
    formula = "diabetes ~ cut(age, [39, 59]) > sex > race > cut(poverty, [1.3, 3.5])"
    formula += " > cut(bmi, [25, 30])"
    res = cf.ceg(formula, data, data.age >= 20, **DESIGN | {"cluster": "psu"}).fit()
    assert res.bayes_factors.evidence["outcome"] == "very strong (approximate)"
