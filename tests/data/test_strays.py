"""Totals and repeated headers are refused in every engine, and people who look like them kept."""

import io

import numpy as np
import pandas as pd
import pytest

from cegformula.data import prepare
from cegformula.data.engines import source
from cegformula.errors import DataError

HEADER = "id,sex,age,died"
PEOPLE = [f"P{i},{'fm'[i % 2]},{20 + i},{int(i % 3 == 0)}" for i in range(30)]
FORMULA = "died ~ sex > cut(age, [30])"


def read(*lines):
    return pd.read_csv(io.StringIO("\n".join(lines)))


CASES = {
    "sums": ([*PEOPLE, "Total,,1035,10"], "id is 'Total'.*its age is their sum"),
    "sorted": (["All,,1035,10", *PEOPLE], "id is 'All'"),
    "bare": ([*PEOPLE[:9], "TOTAL:,,,"], "blank where they have words"),
    "counts": ([*PEOPLE, "Total,30,,"], "it comes last"),
    "means": ([*(line[1:] for line in PEOPLE), "Mean,,34.5,0.33"], "all have a number"),
    "unlabelled": ([*PEOPLE, ",,1035,10"], "last row is a total"),
    "header": ([*PEOPLE, HEADER, *PEOPLE], "header, repeated"),
}


@pytest.mark.parametrize(("lines", "message"), CASES.values(), ids=CASES)
def test_a_row_that_is_no_person_is_refused(light_engine, lines, message):
    for data in (frame := read(HEADER, *lines), light_engine(frame)):
        with pytest.raises(DataError, match=message):
            prepare(FORMULA, data)


def test_the_cure_gives_the_clean_counts():
    data, clean = read(HEADER, *CASES["sums"][0]), prepare(FORMULA, read(HEADER, *PEOPLE))
    with pytest.raises(DataError, match=r"data\[data\['id'\] != 'Total'\]"):
        prepare(FORMULA, data, id="id", wave="age")
    for cured in (
        prepare(FORMULA, data[data["id"] != "Total"]),
        prepare(FORMULA, data, data.age < 99),
    ):
        np.testing.assert_array_equal(cured.cells.weights, clean.cells.weights)


def test_a_rare_total_gastrectomy_with_no_remark_is_a_person():
    data = pd.DataFrame({"surgery": ["Distal"] * 29 + ["Total"], "died": [0, 1] * 15})
    data["remark"] = ["transferred"] + [None] * 29
    assert prepare("died ~ surgery", data).cells.total == 30


def test_a_total_in_the_index_is_refused():
    data = read(HEADER, *PEOPLE).set_index("id")
    data.loc["Total"] = data.sum(numeric_only=True)
    with pytest.raises(DataError, match=r"data.drop\(index='Total'\)"):
        prepare(FORMULA, data)


@pytest.mark.parametrize("formula", ["died ~ sex", "cut(age, [30])"])
def test_a_header_past_an_engine_s_first_rows_is_refused(light_engine, formula, monkeypatch):
    monkeypatch.setattr(source, "_FIRST_ROWS", 10)
    with pytest.raises(DataError, match="header, repeated"):
        prepare(formula, light_engine(read(HEADER, *CASES["header"][0])))


def test_a_count_table_with_margins_is_refused(light_engine):
    data = read(HEADER, *PEOPLE)
    table = pd.crosstab(data.age // 10, data.sex, margins=True).drop("All").stack()
    table = table.rename("n").reset_index().astype({"age": int})
    with pytest.raises(DataError, match=r"sex = 'All' has as many people.*C\(sex\)"):
        prepare("age > sex", light_engine(table.loc[table.index.repeat(2)]), freq_weights="n")


@pytest.mark.parametrize(
    "data",
    [
        {"x": ["total", "partial"] * 9, "y": [0, 1] * 9},
        {"x": ["None", "Partial", "Total"], "y": [0, 1, 1], "n": [40, 25, 9]},
        {"firm": ["Total", *map("firm {}".format, range(29))], "x": [0, 1] * 15, "y": [1] * 30},
        {"x": ["x", "x", "single"] * 3, "y": ["y", "never", "y"] * 3},
    ],
)
def test_people_who_look_like_such_rows_are_kept(data):
    assert prepare("x > y", data).cells.total == len(data["x"])


def test_a_few_empty_lines_among_full_records_are_refused(light_engine):
    frame = read(HEADER, *PEOPLE * 4, ",,,").drop(columns="id")
    for data in frame, light_engine(frame):
        with pytest.raises(DataError, match="1 row blank in every column.*empty lines"):
            prepare(FORMULA, data)
    assert prepare(FORMULA, frame.reset_index()).cells.total == 121
