"""Subsets, weights, blank rows and the frame itself."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cegformula.data import prepare
from cegformula.errors import CEGError, CEGWarning, DataError
from tests import cohorts
from tests.data.helpers import counts, levels, make, noted

FRAME = pd.DataFrame({"x": ["a", "b", "b", "c"], "n": [2, 1, 3, 0]}, index=[10, 30, 20, 40])


def test_a_count_table_equals_its_rows(shared):
    table = pd.read_csv(shared / "data/mersey.csv")
    before = table.copy()
    formula = cohorts.FORMULAS["mersey"]
    expected = counts(make(formula, cohorts.read(shared, "mersey")))
    for weights in ("count", table["count"], table["count"].tolist(), table["count"][::-1]):
        assert counts(make(formula, table, freq_weights=weights)) == expected
    pd.testing.assert_frame_equal(table, before)


def test_zero_weights_make_no_level():
    fitted = make(".", FRAME, freq_weights="n")
    assert counts(fitted) == {("a",): 2, ("b",): 4} and levels(fitted) == {"x": ["a", "b"]}
    assert fitted.rows.cell.tolist() == [0, 1, 1, -1]


def test_fractional_counts_point_to_weights():
    frame = pd.DataFrame({"x": ["a", "b"], "w": [81528.77, 2.0], "n": [0.1 * 3 * 10, 2.0]})
    with pytest.raises(DataError, match=r"such as 81528\.77.*weights='w'"):
        make("x", frame, freq_weights="w")
    assert counts(make("x", frame, freq_weights="n")) == {("a",): 3, ("b",): 2}


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        *[([1, 1, 1, bad], "finite counts") for bad in (-1, np.nan, np.inf, None, "many")],
        ([0] * 4, "0 in every row"),
        ([1e308] * 4, "add up to"),
        ([1, 2], "each of the 4 rows"),
        (3, "each of the 4 rows"),
        ("m", "no column 'm'"),
        (pd.Series([1, 2, 3, 4]), "index of freq_weights"),
    ],
)
def test_bad_weights(weights, words):
    with pytest.raises(DataError, match=words):
        make("x", FRAME, freq_weights=weights)


@pytest.mark.parametrize(
    "subset",
    [
        FRAME.x == "b",
        (FRAME.x == "b")[::-1],
        [False, True, True, False],
        pd.array([None, True, True, False]),
        [30, 20],
        FRAME.index[1:3],
    ],
)
def test_subset(subset):
    fitted = make("x", FRAME, subset=subset, freq_weights=[2, 1, 3, 0])
    assert counts(fitted) == {("b",): 4} and fitted.rows.index.tolist() == [30, 20]
    assert noted(fitted, "keeps 2 of 4 rows")


@pytest.mark.parametrize(
    ("subset", "words"),
    [([True], "1 values"), ([11], "lacks: 11"), ("x > 1", "boolean mask"), ([], "no rows")],
)
def test_bad_subsets(subset, words):
    with pytest.raises(DataError, match=words):
        make("x", FRAME, subset=subset)


def test_a_mask_of_zeros_and_ones_is_not_taken_for_labels():
    with pytest.raises(DataError, match="subset == 1"):
        make("x", FRAME.reset_index(), subset=[0, 1, 1, 0])


@pytest.mark.parametrize("index", [[1, 1, 2, 2], pd.MultiIndex.from_product([[1, 2], ["a", "b"]])])
def test_any_index_is_kept(index):
    frame = FRAME.set_axis(index)
    fitted = make("x > I(n > 1)", frame, subset=frame.n >= 0)
    assert fitted.rows.index.equals(frame.index)
    assert fitted.encoder.encode(frame, ["n"])[1].equals(frame.index)


def test_later_changes_to_the_frame_change_nothing():
    frame = FRAME.astype({"x": "category"})
    fitted = make("x", frame)
    frame.iloc[0, 0] = "c"
    assert fitted.rows.cell.tolist() == [0, 1, 1, 2]


def test_blank_rows():
    frame = pd.DataFrame({"x": ["a", "b", " ", None], "z": [1, 2, None, None]})
    with pytest.warns(CEGWarning, match=r"Took 2 rows blank.*dropna"):
        assert make("x", frame).cells.total == 4
    identified = make("x", frame.assign(id=[7, 8, None, None]))
    assert identified.rows.index.tolist() == [0, 1] and noted(identified, "Left out 2 rows")
    weighted = make("x", frame.assign(n=[1, 1, 5, None]), freq_weights="n")
    assert counts(weighted)[("missing",)] == 5 and noted(weighted, "Left out 1 row")


def test_frames_that_cannot_be_used():
    with pytest.raises(DataError, match="no rows"):
        make("x", FRAME.head(0))
    with pytest.raises(DataError, match="several columns called 'x'"):
        make("x", FRAME.set_axis(["x", "x"], axis=1))
    for data in ("cohort.csv", None, np.ones((2, 2)), FRAME.x, {"x": [1], "y": [1, 2]}):
        with pytest.raises(DataError, match="data frame|dict of data"):
            prepare("x", data)


def test_names_need_not_be_text():
    assert make("`1` ~ .", pd.DataFrame([[1, 2], [3, 4]])).tree.formula() == "`1` ~ `0`"


def test_finer_slices_nest_in_the_cells():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=4000), "z": rng.choice([1, 2, np.nan], 4000)})
    assert make("cut(x, [0.1])", frame).finer.variables == ("x",)
    fitted = make("cut(x, [0.1]) > z", frame)
    finer = fitted.finer
    np.testing.assert_array_equal(
        np.bincount(finer.records.cell, finer.records.design.mass), fitted.cells.weights
    )
    centres = finer.centres[0][finer.slices[:, 0]]
    np.testing.assert_array_equal(centres > 0.1, fitted.cells.codes[finer.records.cell, 0] == 1)
    sizes = np.bincount(finer.slices[:, 0], finer.records.design.mass).astype(int)
    means = [part.mean() for part in np.split(np.sort(frame.x), sizes.cumsum()[:-1])]
    assert len(sizes) == 33 and sizes.max() <= 1.5 * 4000 / 32
    np.testing.assert_allclose(finer.centres[0], means, atol=0.05)


def test_slices_that_are_counted_late_are_those_of_the_rows_at_the_fit():
    frame = pd.DataFrame({"x": np.arange(64.0)})
    finer = make("cut(x, [9.5])", frame).finer
    frame["x"] = 0.0
    copy = replace(finer, variables=("z",))
    assert np.average(copy.centres[0][copy.slices[:, 0]], weights=copy.records.design.mass) == (
        pytest.approx(31.5, abs=0.6)
    )


@pytest.mark.parametrize(
    ("header", "advice"),
    [
        (["y.age.sex"], "wrong separator"),
        (["My.study", "X", "X.1"], "skiprows="),
        (["My study", "...2", "...3"], "skiprows="),
        (["Age"], "Did you mean 'Age'"),
    ],
)
def test_headers_as_r_misreads_them_and_a_lone_near_match(header, advice):
    with pytest.raises(CEGError, match=advice):
        make("age", dict.fromkeys(header, [1]))


def test_a_lone_header_that_r_respelt_is_a_near_match():
    with pytest.raises(CEGError, match="Did you mean 'my.var'"):
        make("`my var`", {"my.var": [1]})


def test_r_factor_labels_are_not_mistaken_for_levels():
    with pytest.raises(CEGError, match="Rename the levels in the data"):
        make("factor(x, labels = c('m', 'f'))", {"x": [1, 2]})
