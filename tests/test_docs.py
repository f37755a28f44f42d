"""Every Python example in the README, the manual, the docstrings and the vignettes runs."""

import doctest
import importlib
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
# The R page and the rpy2 vignette need R, and run with the R tests.
PAGES = [
    page
    for page in sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])
    if page.name != "r.md" and BLOCK.search(page.read_text(encoding="utf-8"))
]
VIGNETTES = [path for path in sorted(ROOT.glob("vignettes/*.py")) if "rpy2" not in path.name]
# The first two are the papers' (3.45 in the second). The rest are counts of people.
KNOWN_FIGURES = {
    "cerebral_palsy": "97.9 (97.0, 98.7)",
    "ignorability": "3.449",
    "nhefs": "n = 1,629",
    "health_survey": "n = 4,332",
    "trial_dropout": "800 people",
}
DOCUMENTED = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("cegformula/**/*.py"))
    if ">>> " in path.read_text(encoding="utf-8") and "rbridge" not in path.parts
]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run(page):
    names = {"__name__": "__main__"}
    for block in BLOCK.findall(page.read_text(encoding="utf-8")):
        exec(compile(block, page.name, "exec"), names)
    assert "cf" in names


@pytest.mark.parametrize("vignette", VIGNETTES, ids=lambda path: path.name)
def test_a_vignette_runs(vignette, capsys):
    runpy.run_path(str(vignette), run_name="__main__")
    assert KNOWN_FIGURES[vignette.stem] in capsys.readouterr().out


@pytest.mark.parametrize("module", DOCUMENTED)
def test_docstring_examples_give_what_they_show(module):
    outcome = doctest.testmod(importlib.import_module(module))
    assert outcome.attempted and not outcome.failed


def test_the_manual_shows_the_real_summary(mersey_fit):
    page = (ROOT / "docs" / "summary.md").read_text(encoding="utf-8")
    assert mersey_fit.summary().as_text() in page


def test_the_readme_quotes_the_real_summary(mersey_fit):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    quoted = re.search(r"^```text\n(.*?)\n```", readme, re.MULTILINE | re.DOTALL)[1]
    summary = mersey_fit.summary().as_text()
    for table in quoted.split("\n\n"):
        assert table in summary
