"""Surv() from the formula to the records: what it reads, and what it refuses."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cegformula as cf
from cegformula.errors import CEGError, DataError, FormulaError
from cegformula.stats.risks import own_risks

ROWS = pd.DataFrame(
    {
        "t": [0, 0, 1, 2, 2, 3, 4, 5, 5, 8],
        "s": [1, 0, 1, 0, 1, 0, 1, 1, 0, 1],
        "x": list("ababababab"),
    }
)
RISK = 1 - 9 / 10 * 7 / 8 * 6 / 7 * 3 / 4 * 2 / 3


def risk(formula, data, horizon=5, **options):
    """The whole cohort's risk and its standard error."""
    model = cf.ceg(formula, data, horizon=horizon, **options)
    cells = model._data.cells
    last, everyone = cells.codes.shape[1] - 1, np.zeros(len(cells.codes), dtype=int)
    found = own_risks(cells, last, cells.codes[:, last] == model._event.code, everyone, 1)
    return found.mean[0], found.variance[0] ** 0.5


@pytest.mark.parametrize(
    ("outcome", "columns"),
    [
        ("Surv(t, s)", {}),
        ("Surv(event=s, time=t)", {}),
        ("Surv(t, s)", {"s": ROWS.s == 1}),
        ("Surv(t, s)", {"s": ROWS.s + 1}),
        ("Surv(t, s)", {"s": ROWS.s.astype(str), "t": ROWS.t.astype(str)}),
        ("Surv(t, s == 'dead')", {"s": ROWS.s.map(["live", "dead"].__getitem__)}),
        ("Surv(t, s, censored='live')", {"s": ROWS.s.map(["live", "dead"].__getitem__)}),
        ("Surv(t, s, censored=c('a', 'b'))", {"s": ROWS.x.where(ROWS.s == 0, "dead")}),
        ("Surv(t, s, censored=1)", {"s": 1 - ROWS.s}),
        ("Surv(t / 12, s)", {"t": ROWS.t * 12}),
        ("Surv(t, s)", {"t": pd.to_timedelta(ROWS.t, "D")}),
        (
            "Surv(t - u, s)",
            {"t": pd.to_datetime(ROWS.t + 9, unit="D"), "u": pd.Timestamp(9, unit="D")},
        ),
    ],
)
def test_the_ways_to_write_it_give_one_risk(outcome, columns):
    assert risk(f"{outcome} ~ x", ROWS.assign(**columns))[0] == pytest.approx(RISK)


def test_a_horizon_may_be_a_duration():
    data = ROWS.assign(t=pd.to_timedelta(ROWS.t, "D"))
    assert risk("Surv(t, s) ~ x", data, pd.Timedelta(hours=120))[0] == pytest.approx(RISK)


def test_a_count_table_gives_what_its_rows_give():
    table = ROWS.assign(n=np.arange(10))
    rows = table.loc[table.index.repeat(table.n)][::-1]
    expected = risk("Surv(t, s) ~ x", rows)
    assert risk("Surv(t, s) ~ x", table, freq_weights="n") == pytest.approx(expected)


@pytest.mark.parametrize("missing", ["node", "drop", "mar"])
def test_a_missing_time_or_status_is_a_missing_outcome(missing):
    data = pd.concat(
        [
            ROWS,
            pd.DataFrame({"t": [None, 9], "s": [1, None], "x": "a"}).astype(
                {"t": float, "s": float}
            ),
        ]
    )
    assert risk("Surv(t, s) ~ x", data, missing=missing)[0] == pytest.approx(RISK)
    model = cf.ceg("Surv(t, s) ~ x", data, horizon=5)
    assert model.formula == "Surv(t, s) ~ x > miss(s)"
    assert model.situations("miss(s)")["missing"].sum() == 2


def test_the_dot_leaves_out_the_time():
    assert cf.ceg("Surv(t, s) ~ .", ROWS, horizon=5).nodes == ["x", "s"]


@pytest.mark.parametrize(
    ("formula", "columns", "options", "error", "words"),
    [
        (
            "Surv(t, s) ~ x",
            {},
            {"horizon": None},
            CEGError,
            "median of t is 2.5, and the longest 8",
        ),
        ("Surv(t, s) ~ x", {}, {"horizon": 9}, CEGError, "past the end of everyone's follow-up"),
        ("Surv(t, s) ~ x", {}, {"horizon": 0}, CEGError, "one positive number"),
        ("Surv(t, s) ~ x", {}, {"horizon": [1, 2]}, CEGError, "one positive number"),
        ("Surv(t, s) ~ x", {}, {"horizon": pd.Timedelta(days=1)}, CEGError, "in its units"),
        ("s ~ x", {}, {}, CEGError, "horizon= needs a time"),
        ("Surv(t, s) ~ x", {"t": ROWS.t - 1}, {}, DataError, "negative in 2 rows"),
        ("Surv(t, s) ~ x", {"t": pd.to_datetime(ROWS.t, unit="D")}, {}, DataError, "holds dates"),
        ("Surv(t, x) ~ s", {}, {}, DataError, "not plain which means censored"),
        ("Surv(t, s) ~ x", {"s": ROWS.index % 3 + 1}, {}, DataError, "not plain which"),
        ("Surv(t, s) ~ x", {"s": ROWS.s + 1}, {"event": 1}, DataError, "means censored"),
        ("Surv(t, x, censored='A') ~ s", {}, {}, DataError, "Did you mean 'a'"),
        ("Surv(t, t + 1, s) ~ x", {}, {}, FormulaError, "Delayed entry"),
        ("Surv(t, s, type='interval2') ~ x", {}, {}, FormulaError, "interval censoring"),
        ("Surv(t, s) ~ x", {"t": np.nan}, {}, DataError, "t is missing in every row"),
        ("Surv(t) ~ x", {}, {}, FormulaError, "needs a time and a status"),
        ("x ~ Surv(t, s)", {}, {}, FormulaError, "is an outcome"),
    ],
)
def test_refusals(formula, columns, options, error, words):
    with pytest.raises(error, match=words):
        cf.ceg(formula, ROWS.assign(**columns), **{"horizon": 5} | options)


def test_a_time_in_the_place_of_the_status_is_named():
    with pytest.raises(DataError, match="The time comes first"):
        cf.ceg("Surv(s, t) ~ 1", {"s": [0, 1] * 20, "t": range(40)}, horizon=1)


def test_a_status_called_censored_is_queried():
    rows = ROWS.assign(censored=ROWS.s)
    with pytest.raises(DataError, match="suggests the opposite"):
        cf.ceg("Surv(t, censored) ~ x", rows, horizon=5)
    assert cf.ceg("Surv(t, censored, censored=0) ~ x", rows, horizon=5).levels["censored"][0] == 0


@pytest.mark.parametrize(
    ("name", "outcome", "options", "expected"),
    [
        ("flchain", "days, death", {}, (0.23495349, 0.00491480)),
        ("pbc", "days, status, censored='censored'", {}, (0.52695378, 0.03647177)),
        (
            "pbc",
            "days, status, censored='censored'",
            {"event": "transplant"},
            (0.08382977, 0.01730237),
        ),
    ],
)
def test_the_cohorts_give_survfits_figures(shared, name, outcome, options, expected):
    data = pd.read_csv(shared / "data" / f"{name}_followup.csv")
    found = risk(f"Surv({outcome}) ~ cut(age, [60])", data, 3650, **options)
    assert found == pytest.approx(expected, abs=1e-8)


def test_continuous_times_are_rounded_without_moving_the_risk(monkeypatch):
    event, lost = np.random.default_rng(0).weibull([[0.7], [1.5]], (2, 40_000))
    data = pd.DataFrame({"t": np.minimum(event, lost), "s": event < lost})
    model = cf.ceg("Surv(t, s) ~ 1", data, horizon=1.5)
    assert len(model._data.cells.records.cell) < 400
    rounded = risk("Surv(t, s) ~ 1", data, 1.5)
    monkeypatch.setattr("cegformula.data.times.MOST_EXACT", 10**6)
    exact = risk("Surv(t, s) ~ 1", data, 1.5)
    assert rounded != exact
    assert rounded == pytest.approx(exact, abs=exact[1] / 50)


def test_slices_of_rounded_times_stay_few_and_give_the_same_contrast(monkeypatch):
    rng = np.random.default_rng(0)
    age, x = rng.normal(size=40_000), rng.integers(2, size=40_000)
    event, lost = rng.exponential([np.exp(-age / 2 - x / 2), np.exp(age / 3)])
    data = pd.DataFrame({"t": np.minimum(event, lost), "s": event < lost, "age": age, "x": x})

    def fit():
        return cf.ceg("Surv(t, s) ~ cut(age, [0]) > x", data, horizon=1).fit()

    rounded = fit()
    assert len(rounded._fit.finer.records.cell) < 4_500
    monkeypatch.setattr("cegformula.data.times.MOST_EXACT", 10**6)
    exact, found = (res.contrast({"x": 1}, {"x": 0}) for res in (fit(), rounded))
    assert found.mean == pytest.approx(exact.mean, abs=exact.se / 10)


def test_an_engine_gives_the_same_risk():
    assert risk("Surv(t, s) ~ x", pl.from_pandas(ROWS))[0] == pytest.approx(RISK)
