import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

import evio2arrow
from evio2arrow.cli import app
from tests.build import DATA, SHARED

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


NO_SAMPLES = "the shared samples are not here"


def pytest_terminal_summary(terminalreporter):
    if n_tests := sum(NO_SAMPLES in str(report.longrepr) for report in terminalreporter.stats.get("skipped", [])):
        terminalreporter.write_line(f"{n_tests} tests were skipped for lack of the shared samples in {SHARED}.")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """`report` keeps Vega's script in the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture(scope="session")
def run791(tmp_path_factory):
    """The simulated sample run, converted. Tests leave it as it is."""
    return evio2arrow.convert(DATA / "run791", tmp_path_factory.mktemp("sample") / "run791.parquet")


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip(NO_SAMPLES)
    return SHARED
