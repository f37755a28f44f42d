import gc
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

# Each core has a worker, so threads inside numpy would only compete.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
SHIPPED = (ROOT / "cegformula" / "datasets", ROOT / "tests" / "files")
NO_SHARED = "the reference data folder ../shared is absent"


@dataclass(frozen=True)
class Reference:
    """A folder of reference data. A test skips only when it asks for a file that isn't shipped."""

    path: Path

    def __truediv__(self, name):
        path = self.path / name
        if not path.suffix:
            return Reference(path)
        for folder in SHIPPED:
            if (folder / path.name).exists():
                return folder / path.name
        return Path(Reference(path))

    def __fspath__(self):
        if not SHARED.is_dir():
            pytest.skip(NO_SHARED)
        return str(self.path)


@pytest.fixture(scope="session")
def shared():
    return Reference(SHARED)


def pytest_xdist_auto_num_workers(config):
    """The whole suite uses the cores. Tests that are named start sooner in this process."""
    return None if config.args_source is config.ArgsSource.TESTPATHS else 0


def pytest_collection_finish():
    """statsmodels asks for full collections, which would each walk every library and test."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))


def _fail_a_skip_in_ci(report):
    """Only the data that the project may not ship can be absent, as it is in an outside clone."""
    is_excused = NO_SHARED in str(report.longrepr) and not SHARED.is_dir()
    if report.skipped and not is_excused and os.environ.get("CEGFORMULA_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def mersey_fit():
    """The paper's example."""
    import cegformula as cf

    formula = "survival ~ birthweight > miss(mental) > mental"
    return cf.ceg(formula, cf.datasets.load("mersey"), event="survived").fit()
