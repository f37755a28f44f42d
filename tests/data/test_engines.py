"""Each engine must give the tree, counts and notes that pandas gives."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from patsy import EvalEnvironment

import cegformula as cf
from cegformula.data import finer, prepare
from cegformula.data.engines import ranks, source
from cegformula.errors import CEGWarning, DataError, LimitError
from cegformula.formula import limits

pa = pytest.importorskip("pyarrow")


@pytest.fixture(scope="module")
def people():
    rng, n = np.random.default_rng(1), 400
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 80, n).astype(float),
            "Solar.R": rng.lognormal(size=n),
            "creat": (rng.integers(8, 16, n) / 10).astype("float32"),
            "visits": rng.choice([-9, 0, 1, 2, 3], n),
            "smoke status": rng.choice(["yes", "yes ", "no", "", None], n),
            "why": rng.choice(["declined", "away", None], n),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 90, n), "D"),
            "n": rng.integers(0, 4, n),
            "y": rng.random(n) < 0.3,
        }
    )
    frame.loc[rng.random(n) < 0.1, "age"] = np.nan
    return frame


def assert_same_records(found, expected):
    np.testing.assert_array_equal(found.cell, expected.cell)
    np.testing.assert_array_equal(found.design.people, expected.design.people)
    if not expected.design.is_simple:
        for part in ("mass", "squares", "stratum", "drawn"):
            np.testing.assert_allclose(getattr(found.design, part), getattr(expected.design, part))
        np.testing.assert_array_equal(found.design.cluster, expected.design.cluster)


def assert_same(found, expected):
    assert found.tree == expected.tree
    assert found.notes == expected.notes
    np.testing.assert_array_equal(found.cells.codes, expected.cells.codes)
    np.testing.assert_allclose(found.cells.weights, expected.cells.weights, rtol=1e-12)
    assert_same_records(found.cells.records, expected.cells.records)
    assert (found.finer is None) == (expected.finer is None)
    if expected.finer is not None:
        np.testing.assert_array_equal(found.finer.slices, expected.finer.slices)
        assert_same_records(found.finer.records, expected.finer.records)
        for ours, theirs in zip(found.finer.centres, expected.finer.centres, strict=True):
            np.testing.assert_allclose(ours, theirs)


def compare(convert, formula, frame, **options):
    options["env"] = EvalEnvironment([{"decade": lambda age: age // 10}])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CEGWarning)
        found = prepare(formula, convert(frame), **options)
        assert_same(found, prepare(formula, frame, **options))
    return found


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ cut(age, [40, 60]) > `smoke status`", {"freq_weights": "n"}),
        (
            "y ~ qcut(Solar.R, 3) > cut(creat, [1.2]) > C(I(age / visits > 20)) > `smoke status`",
            {"missing": "drop"},
        ),
    ],
)
def test_missing_values_weights_and_bins(any_engine, people, formula, options):
    assert compare(any_engine, formula, people, **options).rows is None


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ miss(visits, codes={-9: 'refused'}) > cut(visits, [1], right=False)",
        "y ~ miss(visits, codes=[-9]) > I(visits in [1, 2] & !(age > 50))",
        "y ~ miss(age, reason=why) > qcut(Solar.R, 4)",
        "y ~ miss(`smoke status`, reason=why, nodes=2) > `smoke status`",
        "y ~ I(creat > 1.2) > cut(Solar.R / age ** 2, [0.001])",
        "y ~ C(cut(visits, [1]))",
        "y ~ decade(age) > cut(log(Solar.R), [0])",
        "y ~ I(age > mean(age) + sd(age)) > I(Solar.R > median(Solar.R))",
        "y ~ qcut(seen, 2) > I(why == 'away')",
        "miss(age) ~ cut(seen, ['2020-02-01'])",
    ],
)
def test_every_kind_of_term(light_engine, people, formula):
    compare(light_engine, formula, people, freq_weights="n")


def test_measurements_that_repeat_are_counted_in_one_pass(light_engine, people, monkeypatch):
    queries = []
    monkeypatch.setattr(ranks, "collect", queries.append)
    many = pd.concat([people] * 10, ignore_index=True)
    compare(light_engine, "y ~ qcut(age, 3) > cut(creat, [1.2]) > C(I(visits > 0))", many)
    assert not queries


def measured(x):
    rng = np.random.default_rng(3)
    lacking = rng.random(len(x)) < 0.05
    return pd.DataFrame({"x": pd.Series(x).mask(lacking), "z": rng.choice([1, 2, np.nan], len(x))})


_NORMAL = np.random.default_rng(4).normal(size=3000)
MEASUREMENTS = {
    "cut(x, [1990, 2000])": 1995 + 3 * _NORMAL,
    "cut(x, [2500], right=False)": np.round(3400 + 500 * _NORMAL).astype(int),
    "cut(x, [3e-9])": 1e-9 * np.exp(1.5 * _NORMAL),
    "cut(x, [0, 100])": np.append(37 + _NORMAL / 2, [-1e12, 1e308]),
    "cut(x, [1.2])": np.append(1.2 + _NORMAL, [1.2] * 9).astype("float32"),
    "miss(x, codes=[-9]) > cut(x, [0])": np.append(_NORMAL, [-9] * 99),
}


@pytest.mark.parametrize("term", MEASUREMENTS)
def test_slices_need_no_pass_for_quantiles(light_engine, term, monkeypatch):
    monkeypatch.setattr(source, "engine_quantiles", None)
    found = compare(light_engine, f"{term} > miss(z) > z", measured(MEASUREMENTS[term]))
    known = found.finer.slices[:, 0] >= 0
    sizes = np.bincount(found.finer.slices[known, 0], found.finer.records.design.mass[known])
    assert sizes.max() <= 1.5 * sizes.sum() / 32


def two_measurements():
    return pd.DataFrame({"a": _NORMAL, "b": np.roll(_NORMAL, 7) ** 2, "y": _NORMAL % 0.1 < 0.03})


def test_a_large_frame_s_binned_variables_are_sliced_only_when_asked(light_engine, monkeypatch):
    formula, rows = "y ~ cut(a, [0]) > cut(b, [1])", two_measurements()
    with monkeypatch.context() as patch:
        patch.setattr(finer, "_MOST_ROWS_AT_ONCE", 0)
        patch.setattr(source, "engine_quantiles", None)
        found = prepare(formula, light_engine(rows))
    assert_same(found, prepare(formula, rows))
    monkeypatch.setattr(finer, "_MOST_GROUPS", 200)
    assert len(compare(light_engine, formula, rows).finer.records.cell) < 250


def fitted_in_duckdb():
    connection, rows = pytest.importorskip("duckdb").connect(), two_measurements()
    rows["x"] = np.roll(_NORMAL, 3) + rows.a > 0
    connection.from_df(rows).create("cohort")
    formula = "y ~ I(a > 0) > cut(b, [1]) > x"
    return cf.ceg(formula, connection.table("cohort")).fit(), connection, rows


def test_a_fit_outlives_its_connection():
    res, connection, rows = fitted_in_duckdb()
    connection.close()
    expected = cf.ceg(res.formula, rows).fit().contrast({"x": True}, {"x": False})
    assert res.contrast({"x": True}, {"x": False}).mean == pytest.approx(expected.mean)


@pytest.mark.parametrize(
    ("query", "why"), [("update cohort set y = not y", "changed"), ("drop table cohort", "unread")]
)
@pytest.mark.parametrize("first", ["save", "pickle", "contrast", "impute", "table"])
def test_a_large_fit_whose_frame_has_gone_keeps_its_bins(query, why, first, monkeypatch, tmp_path):
    monkeypatch.setattr(finer, "_MOST_ROWS_AT_ONCE", 0)
    res, connection, rows = fitted_in_duckdb()
    connection.execute(query)
    arms, path = ({"x": True}, {"x": False}), tmp_path / "fit.json"
    calls = {
        "save": lambda: res.save(path),
        "pickle": lambda: pickle.dumps(res),
        "contrast": lambda: res.contrast(*arms),
        "impute": lambda: res.impute(rows.assign(x=rows.x.mask(rows.index < 3)), m=2),
        "table": lambda: str(res.model.table_one()),
    }
    with pytest.warns(CEGWarning, match=f"{why}.*only the bins of a, b"):
        calls[first]()
    res.save(path)
    by_bins = cf.ceg("y ~ a > b > x", rows.assign(a=rows.a > 0, b=rows.b > 1)).fit().contrast(*arms)
    for kept in (res, cf.load(path), pickle.loads(pickle.dumps(res))):
        assert kept.contrast(*arms).mean == pytest.approx(by_bins.mean)
        assert "bins of a, b alone" in " ".join(kept.contrast(*arms).notes)


def test_slices_of_a_count_table_are_those_of_its_shuffled_rows(any_engine, monkeypatch):
    monkeypatch.setattr(source, "engine_quantiles", None)
    counts = measured(np.append(_NORMAL, 1e30)).assign(n=np.arange(3001) % 3 + 1)
    rows = counts.loc[counts.index.repeat(counts.n)].sample(frac=1, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CEGWarning)
        found = prepare("cut(x, [0.1]) > z", any_engine(counts), freq_weights="n")
        assert_same(found, prepare("cut(x, [0.1]) > z", rows))


@pytest.mark.parametrize(
    "rest", [_NORMAL / 1000, _NORMAL * 1000, np.zeros(3000), [1e308, np.inf] * 9]
)
def test_slices_do_not_depend_on_the_first_rows(light_engine, rest, monkeypatch):
    monkeypatch.setattr(source, "_FIRST_ROWS", 500)
    frame = measured(np.append(_NORMAL[:500], rest))
    compare(light_engine, "cut(x, [0]) > miss(z) > z", frame)


def test_misleading_first_rows(light_engine, monkeypatch):
    monkeypatch.setattr(source, "_FIRST_ROWS", 100)
    monkeypatch.setattr(limits, "ENGINE_GROUPS", 50)
    compare(light_engine, "cut(x, [60])", pd.DataFrame({"x": [0] * 100 + list(range(100))}))


def test_fractional_weights(light_engine, people):
    halves = people.assign(n=people.n / 2)
    with pytest.raises(DataError, match="write weights='n'"):
        prepare("y ~ qcut(age, 3)", light_engine(halves), freq_weights="n")
    compare(light_engine, "y ~ qcut(age, 3)", people.assign(n=people.n * 1.0), freq_weights="n")


@pytest.fixture(scope="module")
def survey(people):
    rng = np.random.default_rng(2)
    weight = rng.lognormal(8, 1, len(people)) * (rng.random(len(people)) < 0.9)
    psu = rng.choice(list("abcdef"), len(people))
    return people.assign(w=weight, h=rng.integers(0, 3, len(people)), psu=psu)


def test_a_design(any_engine, survey):
    found = compare(any_engine, "y ~ qcut(age, 3)", survey, weights="w", strata="h", cluster="psu")
    assert found.cells.records.design.drawn.tolist() == [6, 6, 6]


def test_weighted_moments(light_engine, survey):
    compare(light_engine, "I(age > mean(age) + sd(age))", survey[survey.w > 0], weights="w")


@pytest.mark.parametrize(
    "design",
    [{"weights": "w"}, {"strata": "h"}, {"cluster": "seen"}, {"weights": "w", "freq_weights": "n"}],
)
def test_parts_of_a_design(light_engine, survey, design):
    frame = survey.reindex(range(len(survey) + ("weights" in design))).astype({"y": "boolean"})
    compare(light_engine, "y ~ cut(age, [50]) > why", frame, **design)


@pytest.mark.parametrize(
    ("column", "bad", "words"),
    [
        ("w", -1.0, "finite numbers"),
        ("w", np.nan, r"weights \(w\) is missing in 1 row"),
        ("psu", " ", r"cluster \(psu\) is missing in 1 row"),
    ],
)
def test_a_bad_design(light_engine, survey, column, bad, words):
    frame = survey.copy()
    frame.loc[frame.w.idxmax(), column] = bad
    with pytest.raises(DataError, match=words):
        prepare("y", light_engine(frame), weights="w", strata="h", cluster="psu")


def test_an_undeclared_design(light_engine, survey):
    visits = survey.assign(patient=np.arange(len(survey)) // 2, w=survey.w.round())
    assert "cluster='patient'" in compare(light_engine, "y", visits).notes[0]
    found = compare(light_engine, "y", visits, freq_weights="w")
    assert "weights='w'" in found.notes[0]


def test_nan_is_missing_like_null(light_engine):
    table = pa.table(
        {"x": [1.0, 3.0, np.nan, None], "z": [1.0, 2.0, np.nan, None], "y": [0, 1] * 2}
    )
    found = prepare("y ~ cut(x, [2]) > z", light_engine(table))
    assert_same(found, prepare("y ~ cut(x, [2]) > z", table.to_pandas()))


@pytest.mark.parametrize("extra", [{}, {"id": [1, 2, 3, None]}, {"n": [2, 1, 1, None]}])
def test_blank_rows(light_engine, extra):
    frame = pd.DataFrame({"x": [1.0, 5.0, None, None], "y": ["a", "b", "a", " "], **extra})
    weights = "n" if "n" in extra else None
    found = compare(light_engine, "y ~ cut(x, [2])", frame, freq_weights=weights)
    assert "blank in every column" in found.notes[0]


@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf])
def test_a_bad_weight_is_not_hidden_in_a_sum(light_engine, bad):
    frame = pd.DataFrame({"x": ["a", "a", "b"], "n": [5.0, bad, 1.0]})
    with pytest.raises(DataError, match="finite counts"):
        prepare("x", light_engine(frame), freq_weights="n")


def test_refusals(light_engine, people, monkeypatch):
    with pytest.raises(DataError, match="no rows"):
        prepare("y ~ qcut(age, 2)", light_engine(people.head(0)))
    with pytest.raises(LimitError, match="id has 20,000 distinct values"):
        prepare("id", light_engine(pd.DataFrame({"id": range(20_000)})))
    monkeypatch.setattr(limits, "ENGINE_GROUPS", 100)
    with pytest.raises(LimitError, match="distinct rows"):
        prepare("y ~ cut(log(Solar.R), [0])", light_engine(people))


def test_quantiles_stay_exact_when_an_outlier_crowds_the_histogram(light_engine, monkeypatch):
    monkeypatch.setattr(ranks, "_MOST_FETCHED", 10)
    x = np.append(np.random.default_rng(2).normal(size=500), 1e12)
    found = (
        prepare("qcut(x, 4)", light_engine(pa.table({"x": x}))).encoder.variables["x"].bins.breaks
    )
    np.testing.assert_allclose(found, np.quantile(x, [0.25, 0.5, 0.75]), rtol=1e-12)


def test_long_codes_stay_apart(light_engine):
    frame = light_engine(pa.table({"x": [2**60, 2**60 + 1, None], "y": [1, 2, 2]}))
    assert prepare("x", frame).tree.nodes[1].labels == (2**60, 2**60 + 1)
    assert prepare("miss(x)", frame).cells.weights.tolist() == [2, 1]


def test_declared_orders_are_kept():
    polars = pytest.importorskip("polars")
    values, order = ["low", "high", "low"], ["low", "mid", "high"]
    enum = polars.DataFrame({"x": values}, schema={"x": polars.Enum(order)})
    dictionary = pa.table(pd.DataFrame({"x": pd.Categorical(values, order)}))
    for frame in (enum, dictionary):
        assert prepare("x", frame).tree.nodes[0].labels == ("low", "high")
    unordered = enum.cast({"x": polars.String}).cast({"x": polars.Categorical})
    assert prepare("x", unordered).tree.nodes[0].labels == ("high", "low")


def test_masks_need_an_eager_frame(people):
    polars = pytest.importorskip("polars")
    frame = polars.from_pandas(people)
    found = prepare("y ~ why", frame, frame["age"] > 50, frame["n"])
    assert_same(found, prepare("y ~ why", people, people.age > 50, people.n))
    with pytest.raises(DataError, match="Filter it"):
        prepare("y ~ why", frame.lazy(), frame["age"] > 50)


def test_new_rows_can_come_from_an_engine(light_engine, people):
    fitted = prepare("y ~ cut(age, [50]) > `smoke status`", people)
    names = fitted.tree.names
    codes, _ = fitted.encoder.encode(light_engine(people), names)
    np.testing.assert_array_equal(codes, fitted.cells.codes[fitted.rows.cell])
    with pytest.raises(DataError, match="no column 'age'"):
        fitted.encoder.encode(light_engine(people.drop(columns="age")), names)


@pytest.mark.parametrize("formula", ["cut(day, ['2020-01-01'])", "day.dt.year"])
def test_polars_times_keep_their_own_clock(formula):
    polars = pytest.importorskip("polars")
    times = ["2019-12-31 23:30", "2020-01-01 00:30", "2020-01-01 12:00"]
    frame = pd.DataFrame({"day": pd.to_datetime(times).tz_localize("America/New_York")})
    found = compare(polars.from_pandas, formula, frame)
    assert found.cells.weights.tolist() == [1, 2]
    assert found.encoder.encode(polars.from_pandas(frame), ["day"])[0][:, 0].tolist() == [0, 1, 1]


@pytest.mark.parametrize("most_exact", [20, 20_000])
def test_times_of_follow_up(any_engine, people, monkeypatch, most_exact):
    monkeypatch.setattr("cegformula.data.times.MOST_EXACT", most_exact)
    rows = people.assign(
        t=people["Solar.R"].mask(people.n == 3, people.n / 2).mask(people.age > 77)
    )
    formula = "Surv(t, y) ~ cut(age, [50])"
    ours, theirs = (prepare(formula, data, horizon=1.5) for data in (rows, any_engine(rows)))
    assert ours.notes == theirs.notes
    assert any("rounded" in note for note in ours.notes) == (most_exact == 20)
    first, second = ours.cells.records, theirs.cells.records
    assert np.array_equal(first.cell, second.cell)
    assert np.array_equal(first.design.people, second.design.people)
    assert np.array_equal(*(r.outcome.times[r.outcome.step] for r in (first, second)))


def test_follow_up_between_dates(light_engine, people):
    rows = people.assign(left=people.seen + pd.to_timedelta(people.age, "D")).dropna(subset="left")
    formula = "Surv(left - seen, y) ~ 1"
    found = prepare(formula, light_engine(rows), horizon=50).cells.records.outcome
    expected = prepare("Surv(age, y) ~ 1", rows, horizon=50).cells.records.outcome
    assert np.array_equal(found.times[found.step], expected.times[expected.step])
