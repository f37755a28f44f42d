import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.proportion import proportion_confint

import cegformula as cf
from benchmarks import coverage_queries
from cegformula.rbridge.columns import with_terms

QUIT = {"quit": "yes"}, {"quit": "no"}


def by_hand(rows, strata, exposure="quit", levels=("yes", "no")):
    rows = rows.assign(died=rows["death"] == "yes", band=pd.cut(rows["age"], [0, 40, 60, 200]))
    rows = rows.astype(dict.fromkeys(strata, str)).fillna(dict.fromkeys(strata, "nan"))
    share = rows.groupby(strata).size() / len(rows)
    risks = [rows[rows[exposure] == level].groupby(strata)["died"].mean() for level in levels]
    assert all(len(risk) == len(share) for risk in risks)
    return [(risk * share).sum() for risk in risks]


@pytest.mark.parametrize("scale", coverage_queries.SCALES)
@pytest.mark.parametrize(
    "formula", ["death ~ band > sex > quit > race", "death ~ quit + band + sex"]
)
def test_it_equals_standardisation_by_hand(nhefs, formula, scale):
    data = nhefs.assign(band=pd.cut(nhefs["age"], [0, 40, 60, 200]))
    estimate = cf.ceg(formula, data, max_parents=1).fit().contrast(*QUIT, scale=scale)
    expected = coverage_queries.SCALES[scale](*by_hand(nhefs, ["band", "sex"]))
    assert estimate.mean == pytest.approx(expected, abs=1e-12)
    assert "Uses all 1,629 rows" in repr(estimate)
    assert "band, sex" in repr(estimate) or "sex, band" in repr(estimate)


def test_a_measurement_is_adjusted_for_within_its_bins(nhefs):
    estimate = cf.ceg("death ~ cut(age, [40, 60]) > sex > quit", nhefs).fit().contrast(*QUIT)
    rows = nhefs.assign(died=1 * (nhefs["death"] == "yes"))
    model = smf.logit("died ~ bs(age, 5) + sex + quit", rows).fit(disp=False)
    expected = (
        model.predict(rows.assign(quit="yes")) - model.predict(rows.assign(quit="no"))
    ).mean()
    assert estimate.mean == pytest.approx(expected, abs=0.004)
    assert f"alone give {np.subtract(*by_hand(nhefs, ['band', 'sex'])):.4f}" in estimate.notes[-1]


@pytest.mark.parametrize("scale", ["difference", "conditional_odds_ratio"])
@pytest.mark.parametrize(
    ("term", "binned"),
    [
        ("I(age > 50)", "cut(age, [50])"),
        ("I(50 > age)", "cut(age, [50], right=False)"),
        ("I(age > median(age))", "qcut(age, 2)"),
        ("np.where(age <= 50, 'young', 'old')", "cut(age, [50])"),
        ("np.digitize(age, [40, 60])", "cut(age, [40, 60], right=False)"),
        ("I(age.between(0, 50))", "cut(age, [50])"),
    ],
)
def test_a_threshold_is_adjusted_for_as_its_bins_are(nhefs, term, binned, scale):
    ours, expected = (
        cf.ceg(f"death ~ {each} > quit", nhefs).fit().contrast(*QUIT, scale=scale)
        for each in (term, binned)
    )
    assert (ours.mean, ours.se) == pytest.approx((expected.mean, expected.se))
    assert "within the bins of age" in ours.notes[-1]


def test_age_in_wide_bins_does_not_confound_a_null_exposure():
    covered, bias = coverage_queries.within_bins(10_000, 100, np.random.default_rng(0))
    assert covered[0] >= 0.9 and abs(bias[0]) < 0.003
    assert covered[1] < 0.6


def test_the_slices_are_of_the_rows_as_they_were_fitted(nhefs, tmp_path):
    formula, data = "death ~ cut(age, [40, 60]) > quit", nhefs.astype({"age": float})
    expected = cf.ceg(formula, data).fit().contrast(*QUIT)
    fits = [cf.ceg(formula, data).fit() for _ in range(3)]
    data.loc[:, "age"] = 50.0
    fits[1].save(tmp_path / "fit.json")
    for res in (fits[0], cf.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fits[2]))):
        assert res.contrast(*QUIT) == expected


@pytest.mark.parametrize("more", ["", "> cut(years_smoked, [20])", "> I(9 < years_smoked <= 30)"])
def test_an_engine_adjusts_within_the_same_slices(nhefs, more):
    polars = pytest.importorskip("polars")
    data = nhefs.assign(years_smoked=nhefs["age"] * (1 + np.arange(len(nhefs)) % 7) / 9)
    formula = f"death ~ cut(age, [40, 60]) {more} > quit"
    ours, theirs = (cf.ceg(formula, rows).fit() for rows in (data, polars.from_pandas(data).lazy()))
    assert theirs.contrast(*QUIT).mean == pytest.approx(ours.contrast(*QUIT).mean, abs=1e-9)


def test_adjust_takes_the_place_of_the_formulas_order(nhefs):
    res = cf.ceg("death ~ race > quit > sex > hbp", nhefs).fit()
    later = res.contrast(*QUIT, adjust=["sex"])
    assert later.mean == pytest.approx(np.subtract(*by_hand(nhefs, ["sex"])))
    assert "puts sex after the exposure" in repr(later)
    assert res.contrast(*QUIT, adjust="race") == res.contrast(*QUIT)
    assert "adjust= names no node" in repr(res.contrast(*QUIT, adjust=[]))
    stratum = res.contrast(*QUIT, adjust=["hbp"], missing="node")
    assert stratum.mean == pytest.approx(np.subtract(*by_hand(nhefs, ["hbp"])))


@pytest.mark.parametrize(
    ("adjust", "message"),
    [(["quit"], "the exposure"), (["death"], "the outcome"), (["sx"], "sex"), (3, "a list")],
)
def test_a_bad_adjustment_is_explained(nhefs, adjust, message):
    with pytest.raises(cf.CEGError, match=message):
        cf.ceg("death ~ sex > quit", nhefs).fit().contrast(*QUIT, adjust=adjust)


@pytest.mark.parametrize("model_missing", ["node", "mar"])
def test_missing_confounders_are_left_out_or_a_stratum(nhefs, model_missing):
    res = cf.ceg("death ~ sex > hbp > quit", nhefs, missing=model_missing).fit()
    recorded, stratum = (res.contrast(*QUIT, missing=way) for way in ("recorded", "node"))
    complete = nhefs.dropna(subset="hbp")
    assert recorded.mean == pytest.approx(np.subtract(*by_hand(complete, ["sex", "hbp"])))
    assert stratum.mean == pytest.approx(np.subtract(*by_hand(nhefs, ["sex", "hbp"])))
    assert recorded.figures in res.contrast(*QUIT).notes[-1]
    assert "838 of the 1,629 rows" in repr(recorded)
    assert "stratum of its own for hbp (791)" in repr(stratum)


def test_given_and_a_third_level_set_the_population(nhefs):
    res = cf.ceg("death ~ sex > race > exercise", nhefs).fit()
    arms = {"exercise": "much"}, {"exercise": "little"}
    men = nhefs.query("sex == 'male'")
    expected = np.subtract(*by_hand(men, ["race"], "exercise", ("much", "little")))
    assert res.contrast(*arms, given={"sex": "male"}).mean == pytest.approx(expected)
    assert res.contrast(*({"sex": "male"} | arm for arm in arms)).mean == pytest.approx(expected)


def test_a_value_can_be_compared_with_its_missing_edge(nhefs):
    estimate = (
        cf.ceg("death ~ sex > hbp", nhefs).fit().contrast({"miss(hbp)": "missing"}, {"hbp": "no"})
    )
    rows = nhefs.assign(hbp=nhefs["hbp"].astype(object).fillna("missing"))
    expected = np.subtract(*by_hand(rows, ["sex"], "hbp", ("missing", "no")))
    assert estimate.mean == pytest.approx(expected)


def test_unadjusted_standard_errors_match_statsmodels(nhefs):
    res = cf.ceg("death ~ quit", nhefs).fit()
    table = Table2x2(
        pd.crosstab(nhefs["quit"], nhefs["death"]).loc[["yes", "no"], ["yes", "no"]].values
    )
    for scale, log_se in [
        ("ratio", table.log_riskratio_se),
        ("odds_ratio", table.log_oddsratio_se),
    ]:
        estimate = res.contrast(*QUIT, scale=scale)
        assert estimate.se / estimate.mean == pytest.approx(log_se)


@pytest.mark.parametrize("counts", [(990, 10, 1, 1), (80, 20, 100, 0), (274, 14, 8, 4)])
def test_an_unadjusted_difference_combines_the_arms_exact_limits(counts):
    data = pd.DataFrame({"a": [0, 0, 1, 1], "y": [0, 1, 0, 1]})
    estimate = cf.ceg("y ~ a", data, freq_weights=list(counts)).fit().contrast({"a": 1}, {"a": 0})
    events, n = np.array(counts[3::-2]), np.array([sum(counts[2:]), sum(counts[:2])])
    down, up = abs(proportion_confint(events, n, method="beta") - events / n)
    limits = estimate.mean - np.hypot(down[0], up[1]), estimate.mean + np.hypot(up[0], down[1])
    assert (estimate.ci_lower, estimate.ci_upper) == pytest.approx(limits, abs=1e-3)


def of_table(rows):
    """From rows of (c, x, events, n)."""
    cells = [(c, x, y, events if y else n - events) for c, x, events, n in rows for y in (0, 1)]
    data = pd.DataFrame(cells, columns=["c", "x", "y", "n"])
    res = cf.ceg("y ~ c > x", data, freq_weights="n").fit()
    return lambda scale: res.contrast({"x": 1}, {"x": 0}, scale=scale)


def test_an_arm_with_no_events_and_an_empty_cell_gets_the_limits_of_its_rows():
    contrast = of_table([("a", 1, 300, 1000), ("a", 0, 0, 1000), ("b", 1, 3, 10)])
    ratio, difference = contrast("ratio"), contrast("difference")
    # 0 of 1,000 allows a risk of 0.37%, and 303 of 1,010 runs from 27.2% to 32.9%.
    assert ratio.mean == ratio.ci_upper == np.inf
    assert ratio.ci_lower == pytest.approx(0.3 / 0.00368, rel=0.02)
    assert (difference.ci_lower, difference.ci_upper) == pytest.approx((0.272, 0.329), abs=0.002)


def test_all_against_none_is_a_huge_effect():
    most = 1 - 0.025 ** (1 / 4520)
    contrast = of_table([("a", 1, 4523, 4523), ("a", 0, 0, 4520)])
    assert contrast("ratio").ci_lower == pytest.approx(1 / most, rel=0.001)
    assert contrast("difference").ci_lower == pytest.approx(1 - np.sqrt(2) * most, abs=1e-5)
    # Three of the exposed now have no match, whose risk could be anything.
    contrast = of_table([("a", 1, 4520, 4520), ("a", 0, 0, 4520), ("b", 1, 3, 3)])
    assert 0.5 / most < contrast("ratio").ci_lower < 1 / most
    assert 0.998 < contrast("difference").ci_lower < 0.999


def test_a_heavy_cell_with_few_rows_and_no_events_widens_the_interval():
    cells = [("a", 1, 100, 10_000), ("a", 0, 1, 100), ("b", 1, 0, 30), ("b", 0, 100, 10_000)]
    # Half of the population rests on 0 of 30, which allows 11.6%.
    found = of_table(cells)("difference")
    assert found.mean == pytest.approx(0.01 * 10_100 / 20_130 - 0.01)
    assert 0.03 < found.ci_upper < 0.06


def test_not_asked_is_told_apart_from_missing():
    data = pd.DataFrame({"b": [0, 1, 1, 1], "x": [None, None, "p", "q"], "y": [0, 1, 0, 1]})
    res = cf.ceg("y ~ b > when(x, b == 1)", data, freq_weights=[60, 10, 15, 15]).fit()
    arms = {"x": "p"}, {"x": "q"}
    assert (
        "x (10), x where it was not asked (60)" in res.contrast(*arms, missing="recorded").notes[2]
    )
    assert "no value of x where it was not asked (60)" in res.contrast(*arms).notes[2]
    assert (
        "missing in 25.0% of the 40 rows where it applies" in res.probability({"x": "p"}).notes[1]
    )


def test_it_says_how_much_rests_on_empty_strata():
    cells = [
        (0, 0, 0, 30),
        (0, 0, 1, 10),
        (0, 1, 0, 10),
        (0, 1, 1, 10),
        (1, 0, 0, 20),
        (1, 0, 1, 20),
    ]
    data = pd.DataFrame(cells, columns=["c", "a", "y", "n"])
    estimate = cf.ceg("y ~ c > a", data, freq_weights="n").fit().contrast({"a": 1}, {"a": 0})
    assert "40.0% are in strata with no row of a = 1" in repr(estimate)
    # The odds ratio of 3 in the first stratum takes the second one's risk from 1/2 to 3/4.
    assert estimate.mean == pytest.approx(0.25, abs=0.01)


def test_an_exposure_that_the_confounder_fixes_gets_a_wide_interval():
    data = pd.DataFrame({"c": [0, 0, 1, 1], "a": [0, 0, 1, 1], "y": [0, 1, 0, 1]})
    res = cf.ceg("y ~ c > a", data, freq_weights=[7000, 3000, 5000, 5000]).fit()
    estimate = res.contrast({"a": 1}, {"a": 0})
    assert estimate.ci_lower < 0 and estimate.ci_upper > 0.2


def test_a_rare_outcomes_figures_are_written_out():
    estimate = of_table([("a", 1, 341, 1e7), ("a", 0, 100, 1e7)])("difference")
    assert estimate.figures == "0.000024 (0.000020 to 0.000028)"


def test_a_group_with_no_events_still_has_an_interval():
    data = pd.DataFrame({"a": [0, 0, 1], "y": [0, 1, 0]})
    res = cf.ceg("y ~ a", data, freq_weights=[97, 3, 100]).fit()
    ratio = res.contrast({"a": 1}, {"a": 0}, scale="ratio")
    assert ratio.mean == ratio.ci_lower == 0
    # Donner and Zou's limit, from Clopper and Pearson's for 0 and for 3 of 100.
    most, least = 1 - 0.025 ** (1 / 100), proportion_confint(3, 100, method="beta")[0]
    assert ratio.ci_upper == pytest.approx(most / np.sqrt(least * (2 * 0.03 - least)), rel=1e-4)
    inverse = res.contrast({"a": 0}, {"a": 1}, scale="ratio")
    assert inverse.mean == inverse.ci_upper == np.inf
    assert inverse.ci_lower == pytest.approx(1 / ratio.ci_upper)


@pytest.mark.parametrize("scale", ["ratio", "odds_ratio"])
@pytest.mark.parametrize(("a", "b"), [(1, 0), (0, 1), (1, 2)])
def test_a_ratio_with_no_standard_error_says_why_and_prints_no_nan(a, b, scale):
    data = pd.DataFrame({"a": [0, 0, 1, 2], "y": [0, 1, 0, 0]})
    res = cf.ceg("y ~ a", data, freq_weights=[97, 3, 100, 100]).fit()
    ratio = res.contrast({"a": a}, {"a": b}, scale=scale)
    assert "nan" not in repr(ratio) and "no standard error" in ratio.notes[-1]
    assert ("undefined" in repr(ratio)) == (b == 2)
    assert "; se 0.0" in repr(res.contrast({"a": a}, {"a": b}))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"quit": "yes"}, {"sex": "male"}), "same variables"),
        (({}, {}), "same variables"),
        (({"quit": "yes"}, {"quit": ["yes", "no"]}), "both exposed"),
        (({"miss(hbp)": "observed"}, {"hbp": "no"}), "both exposed"),
        (({"death": "yes"}, {"death": "no"}), "is the outcome"),
        ((*QUIT, {"death": "yes"}), "is the outcome"),
        ((*QUIT, {"quit": "yes"}), "None of the rows has quit = no"),
        (({"sex": "male", "quit": "yes"}, {"sex": "female", "quit": "no"}), "comes between"),
    ],
)
def test_bad_contrasts_are_explained(nhefs, arguments, message):
    with pytest.raises(cf.CEGError, match=message):
        cf.ceg("death ~ sex > hbp > quit", nhefs).fit().contrast(*arguments)


@pytest.mark.parametrize(("effect", "lacking"), [(0, False), (0.5, True)])
def test_intervals_cover_a_confounded_effect_on_a_sparse_tree(effect, lacking):
    rng = np.random.default_rng(0)
    shares = coverage_queries.contrast_coverage(
        "logistic", "81", 0.3, 500, effect, lacking, 80, rng
    )
    assert shares.min() >= 0.9


@pytest.mark.parametrize(
    ("scale", "mean", "se"),
    [
        ("difference", 0.0143022215, 0.0106825343),
        ("ratio", 1.1585562105, 0.1263069225),
        ("conditional_odds_ratio", 1.1850223121, 0.1487790759),
    ],
)
def test_under_a_design_it_equals_svycontrast(scale, mean, se):
    """The figures are from R's survey 4.1: svycontrast() of the svytotal() of the eight cells."""
    data = cf.datasets.load("survey_synthetic").eval("old = age > 50")
    design = {"weights": "weight", "strata": "stratum", "cluster": "psu"}
    res = cf.ceg("diabetes ~ old > sex", data, **design).fit()
    estimate = res.contrast({"sex": "male"}, {"sex": "female"}, scale=scale)
    # The odds ratio's variance has a factor n / (n - 1) in each stratum.
    assert estimate.mean == pytest.approx(mean, abs=1e-9)
    assert estimate.se == pytest.approx(se, rel=3e-4 if "odds" in scale else 1e-7)


def test_a_threshold_that_r_works_out_is_adjusted_for_as_its_bins_are(nhefs):
    worked = ["ifelse(age > 50, 1, 0)", "{ifelse(age > 50, 1, 0)}", ["age"], [[">", 50]]]
    formula, terms = with_terms("death ~ .ceg_term_1 > quit", [worked])
    sent = nhefs.assign(**dict.fromkeys(terms, 1 * (nhefs["age"] > 50)))
    ours = cf.ceg(formula, sent, eval_env=terms).fit().contrast(*QUIT)
    expected = cf.ceg("death ~ cut(age, [50]) > quit", nhefs).fit().contrast(*QUIT)
    assert (ours.mean, ours.se) == pytest.approx((expected.mean, expected.se))


def test_an_exposure_that_an_interaction_fixes_gets_a_wide_interval():
    """The outcome shows the interaction too faintly for its own search to keep it."""
    data = pd.DataFrame(np.ndindex(2, 2, 2), columns=["b", "c", "y"]).eval("a = (b + c) % 2")
    events = 75 + 10 * data.a
    res = cf.ceg("y ~ b > c > a", data, freq_weights=events.where(data.y == 1, 250 - events)).fit()
    estimate = res.contrast({"a": 1}, {"a": 0})
    # No stratum has both arms, so the data leave a range of width 1.
    assert estimate.ci_upper - estimate.ci_lower > 1
