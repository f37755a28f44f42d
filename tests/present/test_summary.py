import csv
import io
import re

import numpy as np
import pandas as pd
import pytest

import cegformula as cf
from cegformula.core.phrasing import percent, percent_interval
from cegformula.present.tables import Summary, Table, Text
from tests import cohorts


def test_the_example_reads_in_words(mersey_fit):
    text = mersey_fit.summary().as_text()
    for part in (
        "n = 1,883",
        "survival = survived",
        "mental = not severe, any birthweight",
        "97.9 (97.0, 98.7)",
        "evidence against MAR",
        "1,151/1,175  98.0 (97.0, 98.7)",
    ):
        assert part in text
    parts = ["Groups by their risk", "Missing data", "Stages", "Positions", "Bayes factor"]
    assert sorted(parts, key=text.index) == parts
    assert "Made no difference" not in text


@pytest.mark.parametrize("name", cohorts.FORMULAS)
def test_every_cohort_keeps_its_rows_and_fits_the_page(shared, name):
    data = cohorts.read(shared, name)
    res = cf.ceg(cohorts.FORMULAS[name], data).fit()
    lines = res.summary().as_text().splitlines()
    assert res.nobs == len(data)
    assert max(map(len, lines)) <= 100
    assert not re.search(r"\bnan\b", "\n".join(lines))


@pytest.mark.parametrize("name", cohorts.WIDE_FORMULAS)
def test_a_cohort_with_many_predictors_fits_one_page(shared, name):
    res = cf.ceg(cohorts.WIDE_FORMULAS[name], cohorts.read(shared, name)).fit()
    text = res.summary().as_text()
    assert len(text.splitlines()) <= 80 and "more path" not in text
    groups = res.summary().tables[1]
    outcome = res.stages[(res.stages.node == res.model.nodes[-1]) & (res.stages.edge == res.event)]
    for stage in outcome.itertuples():
        row = (str(stage.stage), stage.description, f"{stage.count:,.0f}/{stage.n:,.0f}")
        assert row in [cells[:3] for cells in groups.rows]


@pytest.mark.parametrize("columns", ["abc", "abcdef"])
def test_predictors_that_made_no_difference_are_named(columns):
    grid = pd.MultiIndex.from_product([[0, 1]] * (len(columns) + 1), names=[*columns, "y"])
    data = grid.to_frame(index=False)
    data["rows"] = np.where(data.y == data.b, 80, 20)
    res = cf.ceg(f"y ~ {' > '.join(columns)}", data, freq_weights="rows").fit()
    text = " ".join(res.summary().as_text().split())
    assert f"Made no difference to the groups: {', '.join(columns.replace('b', ''))}." in text
    assert ("Conditional" in text) == (columns == "abc")


def test_a_long_rule_breaks_between_its_conditions():
    rule = ", ".join(f"variable{i} = low or middle" for i in range(9))
    lines = (
        Table("", ["", ""], [[f"{rule}; or a = b", "1"]], "lr", has_rules=True)
        .as_text()
        .splitlines()
    )
    assert all(re.match(r" *(variable\d|or a) = ", line) for line in lines) and len(lines) > 2


def test_nhefs_uses_every_row_and_says_where_the_rest_is():
    res = cf.ceg(
        "death ~ cut(age, [40, 60]) > income > hbp > quit", cf.datasets.load("nhefs")
    ).fit()
    text = res.summary().as_text()
    assert "n = 1,629" in text and "miss(income)" in text and "res.positions" in text


def test_a_deep_tree_has_a_short_summary_that_names_its_search():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((3000, 16)) < 0.5).add_prefix("x")
    text = cf.ceg("x15 ~ " + " > ".join(data.columns[:-1]), data).fit().summary().as_text()
    assert "splits" in text
    assert len(text.splitlines()) < 100


def test_expected_risks_are_not_tabled_when_hardly_a_row_has_a_match():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(2, size=(2000, 20))).add_prefix("x")
    data = data.mask(rng.random(data.shape) < 0.1).assign(y=rng.integers(2, size=2000))
    res = cf.ceg("y ~ " + " > ".join(data.columns[:-1]), data).fit().conditional
    assert "a complete row agrees with so few" in " ".join(res.summary().as_text().split())


def test_every_level_of_a_wider_outcome_is_shown():
    res = cf.ceg("exercise ~ sex", cf.datasets.load("nhefs")).fit()
    shown = {column for table in res.summary().tables for column in table.columns}
    assert set(res.model.levels["exercise"]) <= shown


def test_users_text_stays_text():
    nasty = '=1+1,"<script>&\\input{x}$%_'
    summary = Summary(
        nasty, [Table(nasty, [nasty], [[nasty]], "l", nasty, [nasty]), Text(nasty, nasty)]
    )
    assert "<script>" not in summary.as_html()
    assert summary.as_html().count("&lt;script&gt;") == 8
    assert "\\input" not in summary.as_latex()
    cells = [cell for row in csv.reader(io.StringIO(summary.as_csv())) for cell in row if cell]
    assert len(cells) == 7 and all(cell.startswith("'" + nasty) for cell in cells)


def test_negative_numbers_stay_numbers_in_csv():
    assert Table("", ["a"], [["-1.25"], ["-"]]).as_csv() == "a\n-1.25\n-\n"


def test_long_and_wide_labels_wrap_inside_the_page():
    table = Table("t", ["who", "n"], [["漢字" * 90, "1"], ["word " * 60, "2"]], "lr")
    widths = [len(line) + line.count("漢") + line.count("字") for line in str(table).splitlines()]
    assert max(widths) <= 100
    assert str(table).count("漢") == 90


def test_a_small_chance_is_not_rounded_to_none():
    shown = [percent(p) for p in (0, 0.0001, 0.5, 0.9999, 1)]
    assert shown == ["0.0", "0.010", "50.0", "99.990", "100.0"]
    assert percent_interval(1.04e-4, 5e-5, 1.7e-4) == "0.010 (0.005, 0.017)"
    assert percent_interval(0.5, 0.4999, 0.5001) == "50.000 (49.990, 50.010)"


@pytest.mark.parametrize("missing", ["node", "mar"])
def test_the_overall_risk_is_given_as_recorded_and_under_mar(missing):
    rows = [(old, x, y) for old in (0, 1) for x in (0, 1) for y in (1, 0, None)]
    people = [100, 900, 0] * 2 + [70, 130, 800, 130, 70, 800]
    data = pd.DataFrame(rows, columns=["old", "x", "y"])
    summary = cf.ceg("y ~ old > x", data, freq_weights=people, missing=missing).fit().summary()
    words = " ".join(summary.as_text().split())
    assert "all rows that record the outcome 400/2,400 16.7 (" in words
    assert "all 4,000 rows, under MAR 30.0 (" in words


@pytest.mark.parametrize(("missing", "group"), [("node", "all rows that"), ("mar", "all 60 rows")])
def test_a_single_group_is_not_listed_again_as_a_total(missing, group):
    data = pd.DataFrame({"x": [0, 1] * 30, "y": [0, 0, 1, 1, None, None] * 10})
    text = str(cf.ceg("y ~ x", data, missing=missing).fit().summary())
    rows = text.split("Groups by")[1].split("In brackets")[0].splitlines()[3:]
    assert len(rows) == 2
    assert sum(row.startswith(f"0      {group}") for row in rows) == 1


def test_a_long_tree_shows_the_rivals_that_need_no_search():
    data = pd.DataFrame(np.random.default_rng(0).integers(2, size=(200, 30))).add_prefix("x")
    res = cf.ceg("y ~ " + " > ".join(data), data.assign(y=data.x3)).fit()
    rows = str(res.summary()).split("Evidence for these")[1].split("A log of 3")[0].splitlines()[3:]
    expected = res.bayes_factors.adjusted_log_bf[["outcome", "independent"]]
    assert [f" {log_bf:.1f} " in row for log_bf, row in zip(expected, rows, strict=True)] == [1, 1]
