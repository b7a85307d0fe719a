import shutil

import numpy as np
import polars as pl
import pytest

import evio2arrow
from evio2arrow.analysis import runs
from evio2arrow.report.run_list import run_list
from evio2arrow.simulate import Fault, Scenario, true_hits, true_slices, write_run
from evio2arrow.simulate.scenario import RUN_791_CRATES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FRAME_S = 65536e-9
USUAL = {"n_frames": 48, "hits_per_frame": 1500, "crates": RUN_791_CRATES[:2], "n_stripes": 2}
SCENARIOS = [
    Scenario(run=1, planted_rates={(7, 3, 5): 100, (9, 1, 0): 0, (9, 1, 1): 0}, **USUAL),
    Scenario(run=2, seed=1, faults=(Fault("stop", 12, roc=9), Fault("restart", 24)), **USUAL),
    Scenario(run=3, seed=2, faults=(Fault("lost", 10, 14),), **USUAL),
]


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lake")
    for scenario in SCENARIOS:
        write_run(folder / "raw", scenario)
    return evio2arrow.convert(folder / "raw", folder / "lake")


def true_trend(scenario, *address):
    live = pl.DataFrame(true_slices(scenario)).group_by("roc", "stream").agg(live_time_s=pl.len() * FRAME_S)
    hits = pl.DataFrame(true_hits(scenario)).join(live, on=["roc", "stream"])
    figures = pl.len(), pl.max("live_time_s"), (1 / pl.col("live_time_s")).sum().alias("rate"), pl.mean("charge")
    return hits.group_by(address).agg(*figures).sort(address).to_numpy()


@pytest.mark.parametrize(
    ("macro", "address"), [("roc_trends()", ["roc"]), ("channel_trends()", ["roc", "port", "channel"])]
)
def test_trends_are_those_of_the_true_hits_and_live_times(lake, macro, address):
    trends = lake.sql(f"FROM {macro} WHERE n_hits > 0")
    for scenario in SCENARIOS:
        own = trends.filter(run=scenario.run).select(*address, "n_hits", "live_time_s", "rate_hz", "mean_charge")
        np.testing.assert_allclose(own.to_numpy(), true_trend(scenario, *address))


@pytest.mark.parametrize("batch_parts", [2, 250])
def test_each_run_has_its_figures_and_the_verdict_of_check(lake, monkeypatch, batch_parts):
    monkeypatch.setattr(runs, "BATCH_PARTS", batch_parts)
    rows = lake.overview()
    assert rows.select("run", "ok", "n_files", "n_frames", "n_hot", "n_dead").rows() == [
        (1, True, 2, 48, 1, 2),
        (2, True, 2, 48, 0, 0),
        (3, False, 2, 44, 0, 0),
    ]
    assert rows["verdict"].to_list() == [lake.check(run).headline for run in (1, 2, 3)]
    assert rows["n_hits"].to_list() == [len(true_hits(scenario)) for scenario in SCENARIOS]
    np.testing.assert_allclose(rows["live_time_s"], np.array([48, 48, 44]) * FRAME_S)
    np.testing.assert_allclose(rows["rate_hz"], [true_trend(each, "roc")[:, 3].sum() for each in SCENARIOS])


def test_hits_are_not_opened_and_harmed_or_lost_runs_keep_their_rows(lake, cli, tmp_path):
    copy = shutil.copytree(lake.path, tmp_path / "copy")
    for file in copy.glob("hits/run=1/*/*.parquet"):
        file.write_bytes(bytes(file.stat().st_size))
    next(copy.glob("frames/run=2/*00001/*.parquet")).write_bytes(b"harmed")
    shutil.rmtree(copy / "_manifests/run=3")
    assert cli("runs", copy, "-o", "runs.csv").exit_code == 0
    rows = pl.read_csv("runs.csv")
    assert rows.select("run", "ok", "n_files", "n_frames").rows() == [
        (1, True, 2, 48),
        (2, False, 2, 24),
        (3, False, 0, 0),
    ]
    assert "altered" in rows["verdict"][1]
    assert [str(line)[:13] for line in run_list(rows.to_arrow()).renderables[2:]] == ["Run 2: FAILED", "Run 3: FAILED"]
