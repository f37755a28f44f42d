import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy.stats import binomtest

import cegformula as cf
from tests.trees import cohorts


@given(cohorts())
def test_shuffling_renaming_and_counting_rows_change_no_score(cohort):
    formula, data = cohort
    score = cf.ceg(formula, data).fit().log_marginal_likelihood
    renamed = data.replace({"q": "b", "r": "a", "no": "well"})
    counted = data.groupby(list(data), dropna=False).size().rename("count").reset_index()
    for model in (
        cf.ceg(formula, data.sample(frac=1, random_state=0)),
        cf.ceg(formula, renamed),
        cf.ceg(formula, counted, freq_weights="count"),
    ):
        assert model.fit().log_marginal_likelihood == approx(score, abs=1e-9)


@settings(max_examples=10)
@given(cohorts())
def test_fitting_again_gives_the_same_and_changes_nothing(cohort):
    formula, data = cohort
    before, model = data.copy(), cf.ceg(formula, data)
    state = model.prior_table(), model.situations("y")
    first = model.fit()
    text = first.summary().as_text()
    assert model.fit().summary().as_text() == text
    assert cf.ceg(formula, data[::-1]).fit().summary().as_text() == text
    assert_frame_equal(data, before)
    assert_frame_equal(model.prior_table(), state[0])
    assert_frame_equal(model.situations("y"), state[1])


@given(cohorts())
def test_a_fits_own_staging_gives_its_conditional_results(cohort):
    model = cf.ceg(*cohort)
    res = model.fit()
    again, own = (r.conditional.stages for r in (model.fit(staging=res.staging), res))
    # Paths say nothing of those that no row took, so their words may differ from the rules.
    assert_frame_equal(again.drop(columns="description"), own.drop(columns="description"))


def test_editing_what_was_returned_changes_no_result(mersey_fit):
    res = mersey_fit.model.fit()
    before = res.summary().as_text()
    for frame in (res.stages, res.positions, res.coclustering("survival"), res.bayes_factors):
        for column in frame.select_dtypes(float):
            frame[column] *= 0
    res.notes.append("x")
    res.staging["survival"].clear()
    assert res.summary().as_text() == before


def test_estimates_line_up(mersey_fit):
    stages = mersey_fit.stages.set_index(["node", "stage", "edge"])
    assert mersey_fit.params.index.tolist() == stages.index.tolist()
    assert mersey_fit.params.tolist() == stages["mean"].tolist()
    assert mersey_fit.conf_int().values.tolist() == stages[["ci_lower", "ci_upper"]].values.tolist()
    assert (mersey_fit.conf_int(0.5)[0] > mersey_fit.conf_int()[0]).all()
    low_weight = mersey_fit.conf_int(0.5).loc["birthweight", 0, "low"]
    assert low_weight.tolist() == approx(binomtest(437, 1883).proportion_ci(0.5))
    assert mersey_fit.params.groupby(["node", "stage"]).sum().tolist() == approx([1] * 8)


def test_labels_keep_their_types():
    data = pd.DataFrame({"a": [True, False] * 4, "b": [1, 1, 0, 0] * 2, "y": list("ynnyyynn")})
    res = cf.ceg("y ~ a > b", data).fit()
    assert [type(edge) for edge in res.stages.edge[:4]] == [bool, bool, int, int]
    assert res.model.situations("y").columns.is_unique


def test_names_in_a_formula_are_the_callers():
    breaks = [40, 60]
    model = cf.CEG.from_formula("death ~ cut(age, breaks)", cf.datasets.load("nhefs"))
    assert len(model.levels["age"]) == len(breaks) + 1


def test_results_pickle(mersey_fit):
    again = pickle.loads(pickle.dumps(mersey_fit))
    assert again.summary().as_text() == mersey_fit.summary().as_text()
    assert again.predict().equals(mersey_fit.predict())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: cf.ceg("survival ~ mental", d, event="survive"), "Did you mean 'survived'"),
        (lambda d: cf.ceg("birthweight > mental", d, event="severe"), "needs an outcome"),
        (lambda d: cf.ceg("survival ~ mental", d, max_parents=-1), "max_parents"),
        (lambda d: cf.ceg("survival ~ mental", d, eval_env="x"), "eval_env"),
        (lambda d: cf.ceg("survival ~ mental", d).fit("AHC"), "Did you mean 'ahc'"),
        (lambda d: cf.ceg("survival ~ mental", d).fit(rng=np.pi), "rng"),
        (lambda d: cf.ceg("survival ~ mental", d).fit().summary(alpha=95), "alpha"),
        (lambda d: cf.ceg("survival ~ mental", d).situations("mentl"), "Did you mean 'mental'"),
        (lambda d: cf.datasets.load("Mersey"), "Did you mean 'mersey'"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(cf.CEGError, match=message):
        call(cf.datasets.load("mersey"))


def test_the_example_loads_no_slow_library():
    code = (
        "import sys, cegformula as cf\n"
        "cf.ceg('survival ~ birthweight > mental', cf.datasets.load('mersey')).fit().summary()\n"
        "print(*{'matplotlib', 'scipy.stats', 'narwhals', 'jinja2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
