import html
import re
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.contingency_tables import StratifiedTable

import cegformula as cf
from tests.pictures import MARKUP, mersey, program, relabelled

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    path = program("chromium")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*OFFLINE, "--disable-quic"])


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens a report, and fails the test on any error, dialog or request for another file."""
    page, path, problems = browser.new_page(), tmp_path / "report.html", []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda problem: problems.append(problem))
    page.on("request", lambda r: r.url.startswith(("data:", path.as_uri())) or problems.append(r))

    def opened(res):
        res.report(path)
        page.goto(path.as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield opened
    page.close()
    assert problems == []


def test_hovering_or_focusing_a_position_shows_its_paths_and_interval(open_report):
    page = open_report(mersey().conditional)
    tip, positions = page.locator("#tip"), page.locator("svg").first.locator(".position")
    assert positions.count() == 9
    assert tip.is_hidden()
    page.keyboard.press("Tab")
    assert tip.inner_text().startswith("w1 (n = 1,883)")
    page.keyboard.press("Escape")
    assert tip.is_hidden()
    positions.nth(6).hover()
    assert tip.is_visible()
    assert "mental = not severe" in tip.inner_text()
    assert "97.9% (97.0, 98.7); 1,151/1,175" in tip.inner_text()
    findings = page.locator("#findings").inner_text()
    assert "highest, 97.9% (95% interval 97.0% to 98.7%)" in findings
    assert "lowest, 31.1%" in findings
    assert "given the selected staging" in page.locator("#methods").inner_text()


def test_labels_stay_text_and_fit_a_printed_page(open_report):
    page = open_report(relabelled(MARKUP))
    assert page.locator("script").count() == 1
    text = page.locator("main").inner_text()
    assert [word for word in MARKUP if word not in text] == []
    page.locator(".position").nth(6).focus()
    assert MARKUP[3] in page.locator("#tip").inner_text()
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 672, "height": 1000})  # A4 less its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 672
    assert page.pdf().startswith(b"%PDF")


def test_the_report_is_the_same_each_time_and_leaves_no_figure_open(tmp_path):
    before = plt.get_fignums()
    for name in "ab":
        mersey().report(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert f"cegformula {cf.__version__}" in (tmp_path / "a").read_text(encoding="utf-8")
    assert plt.get_fignums() == before


def test_reports_from_four_threads_equal_a_serial_one_and_change_no_setting(tmp_path):
    def written(name):
        data = cf.datasets.load("mersey")
        res = cf.ceg("survival ~ mental", data, event="survived").fit()
        res.report(path := tmp_path / f"{name}.docx")
        return path.read_bytes()

    serial, settings = written("serial"), dict(plt.rcParams)
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(written, "abcd")) == {serial}
    assert dict(plt.rcParams) == settings


def test_a_trials_report_states_the_effect_that_contrast_gives(tmp_path):
    res = cf.ceg("preterm ~ group > education", cf.datasets.load("opt")).fit()
    res.report(tmp_path / "report.html", exposure="group")
    page = html.unescape((tmp_path / "report.html").read_text(encoding="utf-8"))
    for missing in ("mar", "recorded"):
        own = res.contrast({"group": "treatment"}, {"group": "control"}, missing=missing)
        assert (
            f"{100 * own.mean:+.1f} ({100 * own.ci_lower:.1f} to {100 * own.ci_upper:.1f})" in page
        )
    order = ["The flow of rows", "SMD", "Complete cases", "Tipping point", "Groups by their risk"]
    assert sorted(order, key=page.index) == order


def test_a_case_control_report_has_odds_ratios_and_no_risks(tmp_path):
    """In both strata the odds ratio is 5."""
    data = pd.DataFrame(np.indices((2, 2, 2)).reshape(3, -1).T, columns=["c", "x", "y"])
    data["n"] = [400, 40, 100, 50, 100, 200, 30, 300]
    res = cf.ceg("y ~ c > x", data, freq_weights="n").fit(staging="saturated")
    res.report(path := tmp_path / "report.html", "x", scale="conditional_odds_ratio")
    page = html.unescape(path.read_text(encoding="utf-8"))
    tables = StratifiedTable(data["n"].to_numpy().reshape(2, 2, 2).transpose(1, 2, 0))
    assert "5.00 ({:.2f} to {:.2f})".format(*tables.oddsratio_pooled_confint()) in page
    assert "590 cases (y = 1) and 630 controls" in page and "x = 1: 350/130" in page
    assert "between those two groups is 100.00" in page  # 300 / 30 against 40 / 400
    assert re.findall(r"\w+ [Rr]isks?\b|Risk", page) == ["a risk", "no risks"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("report.html", {"scale": "odds"}, "scale"),
        ("report.pdf", {}, "HTML or Word"),
        ("report.html", {"exposure": "mentl"}, "Did you mean 'mental'"),
        ("report.html", {"exposure": "survival"}, "is the outcome"),
        ("report.html", {"min_count": 0}, "min_count=0"),
    ],
)
def test_a_report_that_is_refused_leaves_no_file(tmp_path, name, options, message):
    with pytest.raises(cf.CEGError, match=message):
        mersey().report(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "missing", "finding"),
    [
        ("birthweight > survival", "node", "No outcome was named"),
        ("mental ~ birthweight", "node", "rows that record the outcome"),
        ("birthweight ~ survival", "node", "Of 1,883 rows"),
        ("survival ~ birthweight > mental", "mar", "unknown values were multiply imputed"),
    ],
)
def test_other_kinds_of_model(tmp_path, formula, missing, finding):
    res = cf.ceg(formula, cf.datasets.load("mersey"), missing=missing).fit()
    res.report(tmp_path / "report.html")
    assert finding in html.unescape((tmp_path / "report.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "formula, horizon, expected",
    [
        ("y ~ arm > cut(age, [50])", None, []),
        ("y ~ cut(age, [50]) > arm", None, ["logistic regression", "age within the bins"]),
        ("Surv(t, y) ~ arm", 5, ["pseudo-observations"]),
    ],
)
def test_the_methods_name_what_an_effect_rests_on(tmp_path, formula, horizon, expected):
    i, path = np.arange(120), tmp_path / "report.html"
    data = pd.DataFrame({"age": 20 + i % 61, "arm": i % 2, "y": i % 3 == 0, "t": 1 + i % 7})
    cf.ceg(formula, data, horizon=horizon).fit().report(path, exposure="arm", min_count=8)
    methods = path.read_text(encoding="utf-8").partition('<section id="methods">')[2]
    phrases = ["logistic regression", "age within the bins", "pseudo-observations"]
    assert [phrase for phrase in phrases if phrase in methods] == expected
