"""The picture of the outcome's splits."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import cegformula as cf
from cegformula.graph.decisions import decisions
from cegformula.present.plots import ceg
from cegformula.present.plots.canvas import draw
from cegformula.present.plots.decisions import layout
from tests.pictures import faults
from tests.trees import cohorts


@pytest.fixture(scope="module")
def nhefs():
    data = cf.datasets.load("nhefs")
    return data, cf.ceg("death ~ cut(age, [40, 60]) > sex > income > hbp > quit", data).fit()


def words(ax):
    return [text.get_text() for text in ax.texts]


def test_every_edge_is_a_condition_and_every_end_a_risk(nhefs):
    data, res = nhefs
    ax = res.plot()
    assert {"age > 60", "40 < age <= 60", "age <= 40"} <= set(words(ax))
    for stage in res.stages.query("node == 'death' and edge == 'yes'").itertuples():
        assert f"{stage.count:.0f}/{stage.n:.0f}" in words(ax)
        assert any(text.startswith(f"{100 * stage.mean:.1f}% (") for text in words(ax))
    young = data.death[data.age <= 40] == "yes"
    assert f"{young.sum()}/{len(young)}" in words(ax)
    assert faults(ax) == []
    assert r"age \textgreater{} 60" in res.to_tikz()


def test_only_the_edges_that_take_missing_values_are_dashed():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(2, size=(4000, 5)), columns=list("abcde"))
    data["c"] = data.c.mask(rng.random(4000) < 0.3)
    data["y"] = rng.random(4000) < 0.1 + 0.4 * data.c.isna() + 0.3 * data.a
    res = cf.ceg("y ~ a > b > c > d > e", data).fit()
    scene = layout(res._groups, "level", None, "")
    missing = [line for line in scene.words if line.text == "c missing"]
    dashed = [curve.points[-1][1] for curve in scene.curves if curve.dash == "dashed"]
    assert missing and sorted(dashed) == pytest.approx(sorted(line.y for line in missing), abs=5)


def test_given_keeps_the_leaves_that_its_rows_reach(nhefs):
    shown = words(nhefs[1].plot(given={"age": "> 60"}, labels="count"))
    assert "age > 60: 167" in shown and not any("age <= 40" in text for text in shown)


def test_the_report_and_the_forest_plot_show_the_same_groups(nhefs, tmp_path):
    res = nhefs[1]
    res.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "more path" not in page and "32 of the 685 rows with age &lt;= 40" in page
    assert len(re.findall('class="position"', page)) == res.search.stages["death"]
    assert "32/685" in " ".join(
        t.get_text()
        for t in res.plot_risks().figure.findobj(match=lambda a: hasattr(a, "get_text"))
    )


@settings(max_examples=12)
@given(cohorts(4, rows=(200, 3000)))
def test_the_leaves_hold_every_row_once_and_nothing_overlaps(cohort):
    formula, data = cohort
    res = cf.ceg(formula, data).fit(staging="splits")
    leaves = decisions(res._groups).leaves
    assert sum(leaf.n for leaf in leaves) == len(data)
    assert sum(leaf.count for leaf in leaves) == (data.y == "yes").sum()
    assert faults(draw(layout(res._groups, "probability", None, ""))) == []


def test_a_small_graph_is_still_drawn_whole(mersey_fit):
    drawn = ceg.whole(mersey_fit.model.fit(staging="splits"))
    assert [position.n for position in drawn.positions[-3:]] == [1175, 643, 65]


def test_a_caption_says_why_a_risk_is_not_events_over_n(nhefs):
    data = nhefs[0].assign(weight=lambda d: d.age, death=lambda d: d.death.mask(d.index < 9))
    res = cf.ceg(nhefs[1].formula, data, weights="weight").fit()
    for text in " ".join(words(res.plot())), " ".join(str(res.summary()).split()):
        assert "Risks are weighted" in text and "all with an outcome" in text
    assert "weighted" not in " ".join(words(nhefs[1].plot()))
