"""Every public call either honours a design, or refuses and says why.

Two designs have a known answer. Four copies of each row, as one cluster, tell no more than the
rows do. Whole weights give the estimates of a table with those counts.
"""

import re
from functools import cache
from operator import attrgetter, methodcaller

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import cegformula as cf
from cegformula.errors import CEGError, CEGWarning

pytestmark = pytest.mark.filterwarnings("ignore:freq_weights .* looks like survey weights")

FORMULA = "y ~ a > z > x"
YES, NO, ILL = {"x": 1}, {"x": 0}, {"y": 1}
NEW = pd.DataFrame({"a": [0, 1, 1], "z": [0, 1, np.nan], "x": [1, 0, 1]})


def _rows(n=1500):
    rng = np.random.default_rng(0)
    a, z, x = rng.integers(0, 2, (3, n))
    y = (rng.random(n) < 0.15 + 0.25 * a + 0.1 * z + 0.15 * x).astype(int)
    lacks = rng.random(n) < 0.15 + 0.15 * a
    weight = rng.integers(2, 4, n) * (3 - 2 * y) * (1 + a) * (1 + (z == 1))
    frame = pd.DataFrame({"a": a, "z": np.where(lacks, np.nan, z), "x": x, "y": y, "w": weight})
    return frame.assign(row=range(n), area=np.arange(n) % 50)


ROWS = _rows()
SAMPLES = {
    "plain": (ROWS, {}),
    "copies": (ROWS.loc[ROWS.index.repeat(4)].reset_index(drop=True), {"cluster": "row"}),
    "counts": (ROWS, {"freq_weights": "w"}),
    "survey": (ROWS, {"weights": "w", "cluster": "area"}),
    "rescaled": (ROWS.assign(w=ROWS.w * 1000.0)[::-1], {"weights": "w", "cluster": "area"}),
}


@cache
def fit(sample, missing="node", searched=False):
    rows, design = SAMPLES[sample]
    model = cf.ceg(FORMULA, rows, missing=missing, **design)
    return model.fit(staging=None if searched else "saturated")


def limits(found, mean="mean"):
    """Estimates and their limits, in three columns."""
    if not isinstance(found, pd.DataFrame):
        return np.array([[found.mean, found.ci_lower, found.ci_upper]])
    return found[[mean, "ci_lower", "ci_upper"]].to_numpy(float)


ESTIMATES = {
    "stages": lambda res: limits(res.stages),
    "conf_int": lambda res: np.column_stack([res.params, res.conf_int()]),
    "bse": lambda res: np.column_stack([res.params, res.params - res.bse, res.params + res.bse]),
    "positions": lambda res: limits(res.positions.sort_values("description"), "risk"),
    "probability": lambda res: limits(res.probability({"z": 1}, given=ILL)),
    "get_prediction": lambda res: (
        res.get_prediction(NEW).summary_frame().iloc[:, [0, 2, 3]].to_numpy()
    ),
    "contrast": lambda res: limits(res.contrast(YES, NO)),
    "effects": lambda res: limits(res.effects().dropna()),
    "tipping_point": lambda res: limits(res.tipping_point(YES, NO, {"z": 1}, [3])),
    "sensitivity": lambda res: limits(res.sensitivity({"z": 1}, odds_ratios=[1, 3])),
}
POINTS = {
    "predict": lambda res: res.predict(NEW),
    "bounds": lambda res: res.bounds({"z": 1}),
    "sample": lambda res: res.sample(20_000)[["a", "y"]].astype(int).mean(),
    "missing_patterns": lambda res: res.model.missing_patterns()["share"],
}
REFUSED = {
    **{name: attrgetter(name) for name in ("aic", "bic", "averaged", "conditional")},
    **{
        name: methodcaller(name, "y")
        for name in ("alternatives", "coclustering", "plot_coclustering")
    },
    "compare": lambda res: fit("plain").compare(res),
    "compare_ignorability": lambda res: res.model.compare_ignorability(),
    "reduce": lambda res: res.reduce(max_bayes_factor=3),
    "fit": lambda res: res.model.fit(ignorability="partial"),
}
APPROXIMATE = {
    **{name: attrgetter(name) for name in ("llf", "log_marginal_likelihood")},
    "score": lambda res: res.model.score("saturated"),
}
# These have tests of their own below, or in test_surveys.py, test_waves.py and storage/.
TESTED = """bayes_factors mar_diagnostics impute curves orders nobs situations missing_table
plot_missing plot_tree plot to_dot summary report save params prior_sensitivity trajectory
table_one"""
# These only show the figures of the calls above, or have no figure that a design could change.
DERIVED = """plot_waves
plot_curves plot_effects plot_risks plot_sensitivity plot_tipping_point to_tikz
df_model event formula from_formula groups levels nodes notes prior_table search staging"""


def test_every_public_call_is_accounted_for():
    """A new call belongs in one of the lists above, once it is known to honour a design."""
    public = {name for kind in (cf.CEG, cf.CEGResults) for name in dir(kind) if name[0] != "_"}
    listed = {*ESTIMATES, *POINTS, *REFUSED, *APPROXIMATE, *TESTED.split(), *DERIVED.split()}
    assert public - listed == set()


@pytest.mark.parametrize("missing", ["node", "mar"])
@pytest.mark.parametrize("name", ESTIMATES)
def test_copies_in_a_cluster_add_nothing(name, missing):
    found, expected = (ESTIMATES[name](fit(sample, missing)) for sample in ("copies", "plain"))
    np.testing.assert_allclose(found[:, 0], expected[:, 0], atol=0.02)
    width = (found[:, 2] - found[:, 1]) / (expected[:, 2] - expected[:, 1])
    np.testing.assert_allclose(width, 1, atol=0.2)  # as independent rows they would give 0.5


@pytest.mark.parametrize("missing", ["node", "mar"])
@pytest.mark.parametrize("name", [*ESTIMATES, *POINTS])
def test_weights_give_the_estimates_of_counts(name, missing):
    def estimate(sample):
        res = fit(sample, missing)
        return np.asarray(POINTS[name](res) if name in POINTS else ESTIMATES[name](res)[:, 0])

    plain, counts, survey = map(estimate, ("plain", "counts", "survey"))
    assert np.abs(survey - counts).max() < np.abs(plain - counts).max() / 3


@pytest.mark.parametrize("missing", ["node", "mar"])
def test_the_scale_of_the_weights_and_the_order_of_rows_change_nothing(missing):
    one, other = (fit(sample, missing, searched=True) for sample in ("survey", "rescaled"))
    assert one.summary().as_text() == other.summary().as_text()
    for name, call in (ESTIMATES | POINTS).items():
        np.testing.assert_allclose(call(one), call(other), rtol=1e-9, err_msg=name)


@pytest.mark.parametrize("name", REFUSED)
def test_what_rests_on_a_likelihood_refuses(name):
    with pytest.raises(CEGError, match="would ignore the design"):
        REFUSED[name](fit("survey"))


@pytest.mark.parametrize("name", APPROXIMATE)
def test_a_score_says_that_it_is_approximate(name):
    with pytest.warns(CEGWarning, match="only approximate"):
        APPROXIMATE[name](fit("survey"))


def test_orders_say_that_they_are_approximate():
    res = cf.ceg("y ~ a + x", ROWS, cluster="area").fit()
    assert any("(res.orders) are only approximate" in note for note in res.notes)


@pytest.mark.parametrize("searched", [False, True])
def test_copies_add_no_evidence(searched):
    found = fit("copies", "node", searched).bayes_factors
    assert found.evidence.str.endswith("(approximate)").all()
    plain = fit("plain", "node", True).bayes_factors.log_bf[found.index]
    np.testing.assert_allclose(found.log_bf, plain, rtol=0.3)  # as independent rows, 4 times


def test_copies_add_nothing_to_the_tests_of_missingness():
    found, plain = (fit(sample).mar_diagnostics() for sample in ("copies", "plain"))
    for column in ("mar_pvalue", "mcar_pvalue"):
        np.testing.assert_allclose(
            np.log(found.tests[column]), np.log(plain.tests[column]), rtol=0.1
        )
    np.testing.assert_allclose(*(limits(d.table, "difference") for d in (found, plain)), atol=0.005)
    assert found.table[["conditional_risk", "conditional_expected"]].isna().all(axis=None)


def test_copies_add_nothing_to_curves():
    def curves(sample):
        rows, design = SAMPLES[sample]
        model = cf.ceg("Surv(area, y) ~ a", rows, horizon=30, **design)
        return limits(model.fit(staging="saturated").curves([10, 30]), "risk")

    np.testing.assert_allclose(curves("copies"), curves("plain"), atol=0.002)


def test_imputations_are_those_of_the_population():
    def share(sample):
        filled = pd.concat(fit(sample).impute(ROWS))[np.tile(ROWS.z.isna(), 20)]
        return np.average(filled.z.astype(int), weights=filled.w)

    weighted = share("survey")
    lacking = ROWS[ROWS.z.isna()]
    z = lacking.w >= 4 * (3 - 2 * lacking.y) * (1 + lacking.a)  # the weight gives it away
    assert weighted == pytest.approx(np.average(z, weights=lacking.w), abs=0.02)
    assert weighted - share("plain") > 0.2


def test_counts_are_people():
    res, plain = fit("survey"), fit("plain")
    assert res.nobs == len(ROWS) and repr(res.model) == repr(plain.model)
    for table in (
        lambda res: res.model.situations("y"),
        lambda res: res.model.missing_patterns().n,
        lambda res: res.stages[["n", "count"]],
        lambda res: res.positions.sort_values("description")[["n", "count"]],
        lambda res: res.effects()[["n", "count"]],
        lambda res: res.mar_diagnostics().table.n,
    ):
        np.testing.assert_array_equal(table(res), table(plain))


@pytest.mark.parametrize("searched", [False, True])
def test_no_picture_or_text_shows_a_fraction_of_a_person(searched):
    res = fit("survey", "node", searched)
    axes = [res.plot(labels="count"), res.plot_tree(), res.plot_risks(), res.model.plot_missing()]
    shown = [text.get_text() for ax in axes for text in ax.figure.findobj(plt.Text)]
    plt.close("all")
    shown += [res.to_dot("count"), res.model.missing_table().as_text(), res.summary().as_text()]
    shown += [str(res.reduce()), str(res.contrast(YES, NO, missing="recorded"))]
    fraction = r"\d\.\d+(/| rows| of )|(/|: |n = )[\d,]+\.\d\b(?!%| \()|\([\d,]+\.\d\)"
    assert not re.findall(f".*(?:{fraction}).*", "\n".join(shown))


def test_the_report_states_the_design(tmp_path):
    fit("survey", "node", True).report(tmp_path / "report.html")
    text = " ".join((tmp_path / "report.html").read_text(encoding="utf-8").split())
    assert "survey weights (w), 50 clusters (area)" in text
    assert "Taylor linearisation" in text and "49 degrees of freedom" in text


def test_a_refit_keeps_the_design():
    sizes = fit("copies", "node", True).prior_sensitivity([1, 10])
    assert sizes.same_staging.all()
