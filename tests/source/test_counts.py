"""The counts answer without the hits, as the hits would, and cannot change unseen."""

import random
import shutil

import duckdb
import numpy as np
import polars as pl
import pyarrow.dataset
import pytest
from pyevio.stream_stats import StreamStats, compute_stream_stats

import evio2arrow
from evio2arrow import schema
from evio2arrow.simulate import Fault
from tests import runs
from tests.build import DATA, sro_bytes, write
from tests.datasets import small_parts as small_parts
from tests.export.test_stream_stats import assert_same

pytestmark = [pytest.mark.usefixtures("small_parts"), pytest.mark.filterwarnings("ignore::UserWarning")]

BOTH_FORMS = [
    "SELECT * EXCLUDE n_flag_words FROM scalers WHERE non_fadc_words = 0",
    "SELECT file, roc, stream, port, channel, sum(n_hits), sum(charge_sum), sum(n_overflows) FROM spectra GROUP BY ALL",
    *("FROM charge_hist()", "FROM time_hist(bin_width_ns := 2048)", "FROM occupancy(source := 'dcrb_hits')"),
]


def answers(data):
    return [sorted(data.sql(query).rows()) for query in BOTH_FORMS]


@pytest.mark.parametrize("seed", range(6))
def test_the_converters_counts_equal_those_from_the_hits(tmp_path, seed):
    dice = random.Random(seed)
    faults = dice.choice([(), (Fault("restart", 9),), (Fault("stop", 20, 50, roc=9), Fault("stuck_clock", 70, 80))])
    layout = dice.choice(["stripes", "stripes", "split_frames", "capture"])
    scenario = runs.scenario(seed=seed, hits_per_frame=dice.choice([60, 400]), layout=layout, faults=faults)
    data, hits, _ = runs.simulated(tmp_path, scenario, dcrb=True)
    counted = answers(data)
    assert sum(row[-3] for row in counted[1]) == hits.height
    assert answers(runs.as_format_1(tmp_path / "out", "*1*1*")) == counted
    assert answers(runs.as_format_1(tmp_path / "out")) == counted


@pytest.mark.parametrize("bins", [1, 7, 256])
def test_the_npz_of_format_1_is_pyevios(cli, bins):
    name = "sro_000791.evio.00000"
    assert cli("stats", DATA / "format_1", "--file", name, "--rate-bins", bins, "-o", "s.npz").exit_code == 0
    assert_same(StreamStats.load("s.npz"), compute_stream_stats(str(DATA / "run791" / name), workers=1, rate_bins=bins))


def test_statistics_never_open_the_hits(cli, tmp_path):
    data, hits, _ = runs.simulated(tmp_path, runs.scenario(), dcrb=True)
    n_dcrb_hits = data.dcrb_hits.collect().height
    for file in tmp_path.glob("out/*hits/*/*/*"):
        file.write_bytes(bytes(file.stat().st_size))
    for words in (["stats", "-o", "s.npz"], ["channels"], ["export", "-o", "h.root"], ["report"]):
        assert cli(words[0], "out", *words[1:]).exit_code == 0
    for macro in ("occupancy()", "charge_hist()", "time_hist()", "channels()", "rate_hist()", "rate_bins()"):
        assert data.sql(f"SELECT sum(n_hits) FROM {macro}").item() == hits.height
    assert data.sql("SELECT sum(n_hits) FROM occupancy(source := 'dcrb_hits')").item() == n_dcrb_hits
    assert data.hist("charge").sum() == hits.height


@pytest.mark.parametrize("table", ["frames", "ports", "checks", "scalers", "spectra"])
def test_a_flipped_bit_in_a_small_table_changes_no_figure_in_silence(cli, tmp_path, table):
    data, _, _ = runs.simulated(tmp_path, runs.scenario(n_frames=20))
    file = min(tmp_path.glob(f"out/{table}/*/*/*"))
    damaged = bytearray(file.read_bytes())
    damaged[len(damaged) // 4] ^= 1
    file.write_bytes(damaged)
    for ask in (data.stats, data.connect, lambda: data.sql(f"FROM {table}"), lambda: data.table(table).collect()):
        with pytest.raises(evio2arrow.Evio2ArrowError, match=f"{file.name} has changed"):
            ask()
    assert cli("check", "out").exit_code == 1


def test_a_held_connection_sees_one_state_or_fails(tmp_path):
    data = runs.convert_files(tmp_path, runs.frames(range(9)))
    connection, lazy = data.connect(), data.hits
    shutil.rmtree(tmp_path / "raw")
    write(tmp_path / "raw/sro_000005.evio.00000", sro_bytes(runs.frames(range(9), "other")))
    evio2arrow.convert(tmp_path / "raw", tmp_path / "out", overwrite=True)
    with pytest.raises(duckdb.IOException):
        connection.sql("SELECT sum(charge) FROM hits").fetchall()
    with pytest.raises(FileNotFoundError):
        lazy.collect()


@pytest.mark.parametrize("table", ["scalers", "spectra"])
def test_the_counts_open_without_us(run791, table):
    folder, columns = f"{run791.path}/{table}/", schema.CHANNEL_COUNTS if table == "scalers" else ["n_hits"]
    tables = [
        pl.scan_parquet(folder).collect(),
        duckdb.sql(f"FROM '{folder}**/*.parquet'").pl(),
        pl.DataFrame(pyarrow.dataset.dataset(folder, partitioning="hive").to_table()),
        run791.table(table).collect(),
    ]
    assert [np.sum(each.select(columns).to_numpy()) for each in tables] == [28871] * 4
