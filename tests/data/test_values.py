"""Columns as they come."""

import datetime
import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from cegformula.errors import CEGWarning, DataError, LimitError
from tests.data.helpers import counts, levels, make, noted, row_paths

pytestmark = pytest.mark.filterwarnings(
    "error::cegformula.errors.CEGWarning", "ignore:Took .* blank in every column"
)


def column(values, dtype=object):
    if "pyarrow" in str(dtype):
        pytest.importorskip("pyarrow")
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})


@pytest.mark.parametrize("dtype", [object, "string", "string[pyarrow]", "category"])
def test_text_has_one_kind_of_missing_and_one_spelling(dtype):
    values = ["yes", "yes ", "\u00a0yes\u200b", "\u00e9", "e\u0301", None, np.nan, pd.NA, "", " \t"]
    fitted = make("x", column(values, dtype))
    assert counts(fitted) == {("observed", "yes"): 3, ("observed", "é"): 2, ("missing",): 5}
    assert noted(fitted, "trimmed or accents unified in x: 3 rows")


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        *[([2, 1, None], kind, [1, 2]) for kind in (object, float, "Int8", "int64[pyarrow]")],
        *[([True, False, None], kind, [False, True]) for kind in (object, "boolean", "category")],
        *[([0.1, 1, None], kind, [0.1, 1.0]) for kind in ("float32", "Float32", "double[pyarrow]")],
        ([1, 1.0, "1", np.int8(10), Decimal(2), pd.NaT], object, [1, 2, 10]),
        ([10, "no", 9, b"yes", None], object, [9, 10, "no", "yes"]),
    ],
)
def test_levels_keep_their_types(values, dtype, expected):
    assert repr(levels(make("x", column(values, dtype)))["x"]) == repr(expected)


def test_order_and_unused_levels():
    frame = column(["low", "high"], pd.CategoricalDtype(["low", "mid", "high"]))
    assert levels(make("x", frame)) == {"x": ["low", "high"]}
    assert levels(make("C(x, levels=['high', 'mid', 'low'])", frame))["x"] == ["high", "mid", "low"]
    with pytest.raises(DataError, match="holds 'low' in 1 row"):
        make("C(x, levels=['high'])", frame)
    binned = pd.DataFrame({"x": pd.cut([1, 3], [0, 2, 4])})
    assert levels(make("x", binned))["x"] == [pd.Interval(0, 2), pd.Interval(2, 4)]


def test_case_is_ambiguous():
    frame = column(["Yes", "yes", "yes", "no"])
    with pytest.raises(DataError, match="ignore_case=True.*levels="):
        make("x", frame)
    assert counts(make("C(x, ignore_case=True)", frame)) == {("no",): 1, ("yes",): 3}
    assert len(counts(make("C(x, levels=['Yes', 'yes', 'no'])", frame))) == 3
    assert counts(make("C(x, levels=['NO', 'YES'], ignore_case=True)", frame))[("YES",)] == 3


def test_a_comparison_refuses_other_spellings_and_codes():
    frame = column(["yes", "Yes", "no", "."])
    with pytest.raises(DataError, match=r"also holds '\.', 'Yes'"):
        make("I(x == 'yes')", frame)
    assert counts(make("miss(x, codes=['.']) > I(lower(x) == 'yes')", frame))["observed", True] == 2
    assert counts(make("C(I(x == 'yes'))", frame))[(True,)] == 1
    with pytest.warns(CEGWarning, match="also holds 'Aa', 'aa'"):
        make("I(x == 'AA')", column(["AA", "Aa", "aa"]))


def test_words_for_missing_are_ordinary_levels():
    words = ["NA", "None", "nan", "missing", "observed"]
    paths = row_paths(make("x", column([*words, None])))
    assert paths == [*(("observed", word) for word in words), ("missing",)]


@pytest.mark.parametrize(
    ("term", "values", "codes"),
    [
        ("x", ["a", "b", ".", "?", "Unknown"], "['.', '?', 'Unknown']"),
        ("x", [1, 2, 3, -9, 999], "[-9, 999]"),
        ("x", [0, 1, 9], "[9]"),
        ("x", ["1", "2", "-9"], "['-9']"),
        ("cut(x, [40])", [20.5, 35, 80, 998, 999, -1], "[-1, 998, 999]"),
        ("cut(x, [40])", ["20.5", "35", "80", "999"], "[999]"),
        ("I(x > 40)", [20, 35, 80, 999], "[999]"),
        ("I(x > 0)", [0, 1, 7, -9], "[-9]"),
        ("qcut(x, 2)", [20, 35, 999, 999], "[999]"),
    ],
)
def test_sure_codes_are_refused_with_cures_that_work(term, values, codes):
    with pytest.raises(DataError) as caught:
        make(term, {"x": values})
    assert f"miss(x, codes={codes})" in str(caught.value) and f"C({term})" in str(caught.value)
    assert noted(make(f"miss(x, codes={codes}) > {term}", {"x": values}), "counted as missing")
    assert not noted(make(f"C({term})", {"x": values}), "codes=")


@pytest.mark.parametrize(
    ("term", "values", "codes"),
    [
        ("x", ["a", "b", "Unknown"], "['Unknown']"),
        ("x", [0, 1, 2, 9], "[9]"),
        ("x", [1, 1, 999], "[999]"),
        ("cut(x, [93])", [92, 95, 99], "[99]"),
        ("cut(x, [40])", [20, 35, np.inf], "[inf]"),
        ("cut(x, [40])", [0, 350, -2], "[-2]"),
        ("cut(x, [40, 900])", [20, 35, 80, 999], "[999]"),
        ("cut(x, [0, 3], right=False)", [0, 1, 7, -9], "[-9]"),
        ("cut(ifelse(x == 999, NA, x), [40])", [20, 35, 80, 999], "[999]"),
    ],
)
def test_likely_codes_are_kept_with_a_warning_that_works(term, values, codes):
    with pytest.warns(CEGWarning) as caught:
        make(term, {"x": values})
    assert f"miss(x, codes={codes})" in str(caught[0].message)
    assert caught[0].filename.endswith("helpers.py")
    assert noted(make(f"miss(x, codes={codes}) > {term}", {"x": values}), "counted as missing")


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("x", range(11)),
        ("x", range(-9, 10)),
        ("x", [-2, -1, 1, 2]),
        ("x", [-1, 1]),
        ("cut(x, [40])", [18, 90, 98, 99]),
        ("cut(x, [0])", [-9, -3.5, 2, 30]),
        ("cut(x, [0])", [-9, -2, -1, 0, 3, 30]),
        ("C(x)", [1, 2, 999]),
    ],
)
def test_real_values_are_not_suspected(term, values):
    assert not noted(make(term, {"x": list(values)}), "codes=")


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (np.linspace(0, 1, 15), "measurements"),
        (np.arange(20, 80), "measurements"),
        ([f"{i},5" for i in range(30)], "measurements"),
        ([f"P{i}" for i in range(30)], "identifiers"),
        (pd.date_range("2020", periods=3), "dates"),
        ([datetime.date(2020, 1, 1)], "dates"),
        ([f"{day}/01/2020" for day in range(1, 30)] * 3, "dates"),
    ],
)
def test_what_is_not_levels_is_refused_until_declared(values, words):
    with pytest.raises(DataError, match=rf"{words}.*cut\(.*qcut\(x, 3\).*C\(x\)"):
        make("x", {"x": values})
    assert len(levels(make("C(x)", {"x": values}))["x"]) == len(set(values))


def test_too_many_levels():
    for size in (1_001, 50_000):
        with pytest.raises(LimitError, match=f"x has {size:,} distinct values"):
            make("C(x)", {"x": range(size)})
    assert levels(make("x", column([1, 2], pd.CategoricalDtype(range(50_000))))) == {"x": [1, 2]}


@pytest.mark.parametrize("term", ["x", "miss(x)", "cut(x, [1])", "qcut(x, 2)", "I(x > mean(x))"])
@pytest.mark.parametrize("dtype", [object, float])
def test_an_empty_column(term, dtype):
    with pytest.raises(DataError, match="x is missing in every row"):
        make(term, column([None, None], dtype))


def test_nested_values():
    with pytest.raises(DataError, match="x holds lists"):
        make("x", column([[1], [2]]))


@pytest.mark.parametrize("right", [True, False])
def test_bins_equal_pandas(right):
    x = np.random.default_rng(0).normal(size=500).round(1)
    fitted = make(f"cut(x, [-0.5, 0, 1], right={right})", {"x": x})
    expected = pd.cut(x, [-np.inf, -0.5, 0, 1, np.inf], right=right).codes
    np.testing.assert_array_equal(fitted.cells.codes[fitted.rows.cell, 0], expected)


def test_bin_labels_and_edges():
    fitted = make("cut(x, [1.5, 2.5])", {"x": [-1e300, 1.5, 1e300]})
    assert levels(fitted) == {"x": ["(-inf, 1.5]", "(1.5, 2.5]", "(2.5, inf]"]}
    assert noted(fitted, "No row falls in '(1.5, 2.5]'")
    assert row_paths(make("cut(x, [1.2])", column([1.2], "float32"))) == [("(-inf, 1.2]",)]


@pytest.mark.parametrize("bins", [2, 3, 7])
def test_qcut_of_a_count_table_equals_pandas_on_its_rows(bins):
    rng = np.random.default_rng(bins)
    table = pd.DataFrame({"x": rng.normal(size=60), "n": rng.integers(0, 5, 60)})
    rows = table.loc[table.index.repeat(table.n)]
    _, expected = pd.qcut(rows.x, bins, retbins=True)
    for fitted in (
        make(f"qcut(x, {bins})", rows),
        make(f"qcut(x, {bins})", table, freq_weights="n"),
    ):
        np.testing.assert_allclose(fitted.encoder.variables["x"].bins.breaks, expected[1:-1])


def test_qcut_with_ties():
    tied = {"x": [0] * 8 + [1, 2]}
    assert levels(make("qcut(x, 4)", tied)) == {"x": ["(-inf, 0]", "(0, inf]"]}
    with pytest.raises(DataError, match="Ties in x leave 2 of 4"):
        make("qcut(x, 4, labels=1:4)", tied)


@pytest.mark.parametrize("terms", ["", "> C(x)", "> cut(x, [CUT])", "> I(x > CUT)"])
@pytest.mark.parametrize(
    ("values", "code", "cut"),
    [
        (np.array([1, 3, 99.9], "float32"), "99.9", "2"),
        (pd.to_datetime(["2019", "2021", "1900"]), "'1900-01-01'", "'2020-01-01'"),
        (pd.to_datetime(["2019", "2021", "1900"]).date, "'1900-01-01'", "'2020-01-01'"),
    ],
)
def test_a_code_is_found_in_every_kind_of_term(values, code, cut, terms):
    fitted = make(f"miss(x, codes=[None, {code}]) {terms}".replace("CUT", cut), {"x": values})
    assert [path[0] for path in row_paths(fitted)] == ["observed", "observed", "missing"]
    assert len(counts(fitted)) == (3 if terms else 2)


def test_ignoring_case_holds_for_codes():
    fitted = make("miss(x, codes=['lost']) > C(x, ignore_case=True)", {"x": ["a", "LOST", "lost"]})
    assert counts(fitted) == {("observed", "a"): 1, ("missing",): 2}


def test_numbers_held_as_text():
    paths = row_paths(make("cut(x, [2], labels=[0, 1])", column([" \u22121.5", "1e1", 3, ""])))
    assert paths == [("observed", 0), ("observed", 1), ("observed", 1), ("missing",)]
    with pytest.raises(DataError, match="'1,5', '<5'.*decimal"):
        make("cut(x, [2])", column(["1,5", "<5", "3"]))
    with pytest.raises(DataError, match="holds dates"):
        make("cut(x, [2])", column(["2020-01-01"]))


@pytest.fixture(params=["written here", "tagged-na-int.dta", "tagged-na-double.dta"])
def stata_file(request, shared, tmp_path):
    """The column x holds 1 to 5, and then .a, .h and .z."""
    if request.param != "written here":
        return shared / "formats" / request.param
    pytest.importorskip("pyreadstat").write_dta(
        column([1, 2, 3, 4, 5, "a", "h", "z"]),
        file := tmp_path / "tagged.dta",
        missing_user_values={"x": ["a", "h", "z"]},
        variable_value_labels={"x": {"a": "apple", "z": ".zebra"}},
    )
    return file


@pytest.fixture(params=["written here", "sample_missing.sav"])
def spss_file(request, shared, tmp_path):
    if request.param != "written here":
        return shared / "formats" / request.param
    pytest.importorskip("pyreadstat").write_sav(
        pd.DataFrame({"dose": [1.5, 2.5, -1, 999], "smoker": [1, -1, 2, None]}),
        file := tmp_path / "ranges.sav",
        missing_ranges={"dose": [-1, {"lo": 900, "hi": 1000}], "smoker": [-1]},
        variable_value_labels={"smoker": {-1: "refused", 1: "no", 2: "yes"}},
    )
    return file


def test_stata_through_pandas(stata_file):
    data = pd.read_stata(stata_file, convert_missing=True, convert_categoricals=False)
    for term in ("x", "cut(x, [2])", "I(x > 2)"):
        assert counts(make(term, data))[("missing",)] == 3
        fitted = make(f"miss(x, codes={{'.a': 'apple', '.z': 'zebra'}}) > {term}", data)
        assert row_paths(fitted)[5:] == [("apple",), ("missing",), ("zebra",)]


def test_stata_through_pyreadstat(stata_file):
    pyreadstat = pytest.importorskip("pyreadstat")
    data, meta = pyreadstat.read_dta(stata_file, user_missing=True)
    labels = meta.variable_value_labels["x"]
    reasons = {code: labels.get(code, code) for code in meta.missing_user_values["x"]}
    fitted = make("miss(x, codes=reasons) > cut(x, [2])", data, {"reasons": reasons})
    assert row_paths(fitted)[5:] == [("apple",), ("h",), (".zebra",)]
    with pytest.warns(CEGWarning, match=r"codes=\['a', 'h', 'z'\]"):
        make("x", data)


def test_sas_through_pyreadstat(shared, tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    file = tmp_path / "missing.sas7bdat"
    file.write_bytes(gzip.decompress((shared / "formats/missing_test.sas7bdat.gz").read_bytes()))
    row, meta = pyreadstat.read_sas7bdat(file, user_missing=True)
    reasons = {code: f".{code}" for codes in meta.missing_user_values.values() for code in codes}
    fitted = make("miss(x, codes=reasons) > x", column(row.iloc[0].tolist()), {"reasons": reasons})
    assert [path[-1] for path in row_paths(fitted)] == [*(f".{c}" for c in "ABCXYZ_"), "missing", 1]


def test_spss_through_pyreadstat(spss_file):
    pyreadstat = pytest.importorskip("pyreadstat")
    data, meta = pyreadstat.read_sav(spss_file, user_missing=True)
    assert len(meta.missing_ranges) >= 2
    for name in meta.missing_ranges:
        labels = meta.variable_value_labels.get(name, {})
        reasons = {
            value: labels.get(value, str(value))
            for span in meta.missing_ranges[name]
            for value in data[name][data[name].between(span["lo"], span["hi"])]
        }
        fitted = make(f"miss({name}, codes=reasons) > {name}", data, {"reasons": reasons})
        paths = row_paths(fitted)
        lacking = pyreadstat.read_sav(spss_file)[0][name].isna()
        assert [path[0] != "observed" for path in paths] == lacking.tolist()
        assert set(reasons.values()) <= set(levels(fitted)[f"miss({name})"])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, "1", "1.0", 2], {(1,): 3, (2,): 1}),
        ([True, "TRUE", "False", False, "maybe"], {(True,): 2, (False,): 2, ("maybe",): 1}),
    ],
)
def test_text_among_numbers_or_booleans_joins_them_with_a_note(values, expected):
    fitted = make("x", column(values))
    assert counts(fitted) == expected and noted(fitted, "read as those in 2 rows")


def test_text_alone_stays_text():
    fitted = make("x", column(["true", "1", "1.0"]))
    assert levels(fitted) == {"x": ["1", "1.0", "true"]} and not fitted.notes


@pytest.mark.parametrize("twin", ["high  school", "high\u00a0school"])
def test_levels_that_differ_only_in_inner_spaces_are_refused(twin):
    frame = column(["high school", twin, "college"])
    with pytest.raises(DataError, match="differ only in their spaces"):
        make("x", frame)
    assert len(levels(make("C(x)", frame))["x"]) == 3
    assert len(levels(make("x", column(["A", "A*", "A-", "A+"])))["x"]) == 4
