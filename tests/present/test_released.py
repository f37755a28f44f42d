"""With min_count, no small count can be read or worked out."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cegformula as cf
from cegformula.present.report import released

CELLS = [(arm, x, y) for arm in "ab" for x in ("p", "q", None) for y in ("no", "yes")]
COUNT = re.compile(r"(?<![\d.<])(\d[\d,]*)(?= \(\d+\.\d+%\)|/|$)|(?<=/)(\d[\d,]*)")


def fitted(counts):
    data = pd.DataFrame(CELLS, columns=["arm", "x", "y"]).assign(n=counts)
    return cf.ceg("y ~ arm > x", data, freq_weights="n").fit(staging="saturated")


def source(res, path):
    res.report(path, exposure="arm", min_count=8)
    return path.read_text(encoding="utf-8")


@settings(max_examples=12)
@given(st.lists(st.integers(1, 7) | st.integers(8, 80), min_size=12, max_size=12))
def test_every_count_is_round_and_every_percentage_is_of_round_counts(tmp_path_factory, counts):
    res = fitted(counts)
    page = source(res, tmp_path_factory.mktemp("report") / "report.html")
    cells = [html.unescape(cell) for cell in re.findall(r"<td[^>]*>(.*?)</td>", page)]
    table = res.summary(min_count=8).tables[1]
    shown = [int("".join(found).replace(",", "")) for c in cells for found in COUNT.findall(c)]
    groups = len(table.rows)
    assert len(shown) > groups
    assert sorted(n for n in shown if n < 8) == list(range(groups))  # the groups' own numbers
    assert all(n % 5 == 0 for n in shown if n >= 8)
    for _, _, events, risk in table.rows:
        if "<" in events:
            assert risk == "-"
        else:
            some, n = map(int, events.split("/"))
            assert float(risk.split()[0]) == pytest.approx(100 * some / n, abs=0.051)
    assert "aria-label=" not in page


@settings(max_examples=8)
@given(st.lists(st.integers(2, 12), min_size=12, max_size=12), st.sampled_from([0, 2, 4]))
def test_a_hidden_count_can_change_without_a_trace(tmp_path_factory, fives, cell):
    """Every margin of the two tables rounds alike. The small count is 4 in one, 6 in the other."""
    path, pages = tmp_path_factory.mktemp("report") / "report.html", []
    for change in (-1, 1):
        counts = 5 * np.array(fives)
        counts[cell + 1] = 5 + change
        page = source(fitted(counts), path)
        # An effect is an estimate, rounded to what five people are worth. A verdict is a word.
        page = re.sub(r'<section id="effect">.*?</section>', "", page, flags=re.S)
        pages.append(re.sub(r"(no )?evidence against MC?AR|\(too few to tell\)| ", "", page))
    assert pages[0] == pages[1]


def test_an_effect_is_coarse_and_is_hidden_with_few_events(tmp_path):
    data = pd.DataFrame({"arm": list("aabb"), "y": ["no", "yes"] * 2, "n": [31, 12, 20, 23]})
    page = source(cf.ceg("y ~ arm", data, freq_weights="n").fit(), tmp_path / "a.html")
    assert "+20 (0 to 60)" in page  # 25.6 points, where five of 45 people are worth 11
    data["n"] = [31, 2, 20, 23]
    page = source(cf.ceg("y ~ arm", data, freq_weights="n").fit(), tmp_path / "b.html")
    assert "too few people" in page and "percentage points" not in page


@pytest.mark.parametrize(
    "formula, options",
    [
        ("y ~ x", {"weights": "w"}),
        ("y ~ x", {"cluster": "id"}),
        ("y ~ x", {"missing": "drop"}),
        ("y ~ x", {"subset": np.arange(1234) > 2}),
        ("Surv(t, y) ~ x", {"horizon": 1}),
        ("y ~ x > lag(y)", {"id": "id", "wave": "visit"}),
    ],
)
def test_no_kind_of_study_lets_an_exact_count_out(tmp_path, formula, options):
    rng, i = np.random.default_rng(0), np.arange(1234)
    data = pd.DataFrame({"id": i // 2, "visit": i % 2, "x": np.where(i < 4, np.nan, i // 2 % 2)})
    data = data.assign(y=rng.random(1234) < 0.4, t=rng.exponential(size=1234), w=1 + i // 2 % 3)
    res = cf.ceg(formula, data, **options).fit()
    document = released.document(res, "x", "difference", released.Disclosure(8))
    blocks = [block for section in document.sections for block in section.blocks]
    text = " ".join(
        b.as_text() for b in [*blocks, res.summary(min_count=8)] if hasattr(b, "as_text")
    )
    # Without decimals, the years of sources and the labels, only counts and small numbers are left.
    numbers = {int(n.replace(",", "")) for n in re.findall(r"(?<![\d.])\d[\d,]*\d(?![\d.])", text)}
    assert {n for n in numbers - {2014} if n > 100 and n % 5} == set()
    assert not re.search(r"\b[1-7] rows?\b", text)


def median_row(x, by=None):
    data = pd.DataFrame({"x": x, "arm": np.arange(len(x)) % 2, "y": np.arange(len(x)) // 2 % 2})
    return cf.ceg("y ~ cut(x, [0.5]) > arm", data).table_one(by, min_count=8).tables[0].rows[1]


@pytest.mark.parametrize("n", range(38, 43))
def test_a_quartile_does_not_give_a_count_back(n):
    """Between two values, a quartile tells n modulo 4. With n rounded to 5, that is n itself."""
    quartiles = re.findall(r"\d+\.\d", median_row(4.0 * np.arange(n))[1])
    assert [float(value) % 4 for value in quartiles] == [0, 0, 0]


def test_whether_a_median_is_shown_does_not_give_a_count_back():
    assert {median_row(np.arange(n))[1] for n in range(28, 33)} == {"-"}


def test_a_difference_of_means_does_not_count_the_few_who_differ():
    rows = [median_row(1.0 * np.isin(np.arange(500), 2 * np.arange(few)), "arm") for few in (1, 2)]
    assert rows[0] == rows[1]


def test_an_effect_among_a_few_complete_cases_is_hidden(tmp_path):
    rows = [("a", "p", "yes", 2), ("a", "p", "no", 1), ("b", "p", "no", 3)]
    rows += [(arm, None, y, 200) for arm in "ab" for y in ("no", "yes")]
    data = pd.DataFrame(rows, columns=["arm", "x", "y", "n"])
    page = source(cf.ceg("y ~ x > arm", data, freq_weights="n").fit(), tmp_path / "a.html")
    assert "All rows" in page and "Complete cases" not in page


def test_the_waves_of_a_few_people_are_hidden(tmp_path):
    """Three people give 30 person-waves, of which 15 have the event and 15 lack x."""
    child, visit = np.divmod(np.arange(1000), 10)
    data = pd.DataFrame({"child": child, "visit": visit, "arm": child < 3, "y": visit % 2})
    data["x"] = np.where((child < 3) & (visit < 5), np.nan, (child + visit // 2) % 2)
    res = cf.ceg("y ~ arm > x", data, id="child", wave="visit").fit(staging="saturated")
    _, groups, missing = res.summary(min_count=8).tables
    assert {tuple(row[2:]) for row in groups.rows if "arm = True" in row[1]} == {("<10/<10", "-")}
    assert missing.rows[0][1] == "<10/990"  # one child is left out
    assert "too few people" in source(res, tmp_path / "a.html")


def test_the_rows_of_a_few_clusters_are_hidden(tmp_path):
    """Three patients give the 30 rows of one arm."""
    patient, visit = np.divmod(np.arange(1000), 10)
    data = pd.DataFrame({"patient": patient, "arm": patient < 3, "y": visit % 2})
    res = cf.ceg("y ~ arm", data, cluster="patient").fit(staging="saturated")
    summary = res.summary(min_count=8)
    assert [row[2] for row in summary.tables[1].rows] == ["485/970", "<10/<10"]
    assert "fewer than 10 different values of patient" in " ".join(str(summary).split())
    assert res.model.table_one("arm", min_count=8).tables[0].rows[0][1:4] == ["1,000", "970", "<10"]
    assert "too few people" in source(res, tmp_path / "a.html")


@pytest.mark.parametrize("term", ["qcut(age, 3)", "cut(age)", "I(age > median(age))"])
def test_no_point_that_was_learnt_is_printed_as_a_person_s_value(tmp_path, term):
    person = np.arange(600) // 50
    age = 40.1234 + 3.0071 * person
    data = pd.DataFrame({"age": age, "arm": np.arange(600) % 2, "y": np.arange(600) % 13 < person})
    res = cf.ceg(f"y ~ arm > {term}", data).fit(staging="saturated")
    res.report(path := tmp_path / "a.html", exposure="age", min_count=8)
    page = re.sub(r"<(svg|style).*?</\1>", "", path.read_text(encoding="utf-8"), flags=re.S)
    text = page + str(res.summary(min_count=8)) + str(res.model.table_one("age", 8))
    assert not re.search(r"\d\d\.\d{3}", text)
    assert ("age = bin 3" in text) == term.startswith("qcut")


def test_an_odds_ratio_is_coarse_too(tmp_path):
    data = pd.DataFrame({"arm": list("aabb"), "y": ["no", "yes"] * 2, "n": [310, 120, 200, 230]})
    res = cf.ceg("y ~ arm", data, freq_weights="n").fit()
    res.report(path := tmp_path / "a.html", "arm", 8, scale="conditional_odds_ratio")
    # The log of 2.97 (2.24 to 3.94), to 0.05: five of 120 people are worth 0.042.
    assert "3.00 (2.23 to 4.06)" in path.read_text(encoding="utf-8")


def test_released_groups_of_a_real_cohort_stay_near_the_true_ones():
    res = cf.ceg("death ~ qcut(age, 3) > sex > income > hbp", cf.datasets.load("nhefs")).fit()
    rows, true = res.summary(min_count=8).tables[1].rows, res._groups.outcome_stages(0.05)
    assert len(rows) > 2
    for stage, _, counts, risk in rows:
        own = true[int(stage)]
        assert [*map(int, counts.split("/"))] == pytest.approx([own.count, own.n], abs=3)
        limits = [float(number) / 100 for number in re.findall(r"[\d.]+", risk)]
        assert limits == pytest.approx(own.interval, abs=4 / own.n)
