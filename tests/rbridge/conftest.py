"""R runs in processes of its own: rpy2 and reticulate abort a process that has both."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def _run(command, **env):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | env, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _need_r():
    if shutil.which("Rscript") is None:
        pytest.skip("R is not installed")


@pytest.fixture(scope="session")
def r_library(tmp_path_factory):
    """A library that holds the R package."""
    _need_r()
    absent = 'cat(setdiff(c("generics", "reticulate"), .packages(all.available = TRUE)))'
    if packages := _run(["Rscript", "-e", absent]):
        pytest.skip(f"R lacks the packages: {packages}")
    library = tmp_path_factory.mktemp("library")
    quick = ["--no-docs", "--no-byte-compile", "--no-test-load"]
    _run(["R", "CMD", "INSTALL", *quick, f"--library={library}", "r"])
    return library


@pytest.fixture(scope="session")
def rscript(r_library, tmp_path_factory):
    """Runs R code in a plain session that has the package, and gives what it prints."""

    def run(code, **env):
        script = tmp_path_factory.mktemp("script") / "script.R"
        script.write_text(f"library(cegformula)\n{code}\n", encoding="utf-8")
        usual = {"R_LIBS": str(r_library), "RETICULATE_PYTHON": sys.executable}
        return _run(["Rscript", script], **usual | env)

    return run


@pytest.fixture(scope="session")
def with_rpy2():
    """Runs Python code that has `ro`, `cf` and `attach`, and gives what it prints."""
    _need_r()
    if importlib.util.find_spec("rpy2") is None:
        pytest.skip("rpy2 is not installed")
    start = "import rpy2.robjects as ro, cegformula as cf\nfrom cegformula.rbridge import attach\n"
    return lambda code, **env: _run([sys.executable, "-c", start + code], **env)
