"""A dataset as the release of format 2 wrote it. Every later release passes this file unchanged.

`format_2` is the first two stripes of the simulated sample run, converted with `--dcrb`.
"""

import shutil

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest

import evio2arrow
from tests.build import DATA, rows_of

pytestmark = pytest.mark.filterwarnings("ignore:.*converted without --dcrb")

ADDRESS = ["roc", "port", "channel"]


@pytest.fixture
def truth():
    return pl.read_parquet(DATA / "run791_truth.parquet").filter(pl.col("frame") % 4 < 2)


def test_it_opens_whole(tmp_path, truth):
    data = evio2arrow.open(shutil.copytree(DATA / "format_2", tmp_path / "old"))
    assert data.runs == [791]
    assert rows_of(data.hits) == rows_of(data.sql("FROM hits")) == rows_of(truth)
    assert data.frames.collect()["frame"].sort().to_list() == [n for n in range(96) if n % 4 < 2]
    assert data.checks.filter(name="truncated_tail").collect().height == 2
    assert data.dcrb_hits.collect()["roc"].unique().sort().to_list() == [44, 45, 46, 53, 54, 55]
    occupancy = data.sql("SELECT roc, port, channel, n_hits FROM occupancy() ORDER BY ALL")
    assert occupancy.rows() == truth.group_by(ADDRESS).len().sort(ADDRESS).rows()
    assert data.stats().rate_counts.sum() == truth.height
    assert data.check().ok


def test_it_takes_further_files(tmp_path):
    data = evio2arrow.convert(DATA / "run791", shutil.copytree(DATA / "format_2", tmp_path / "old"))
    assert rows_of(data.hits) == rows_of(pl.read_parquet(DATA / "run791_truth.parquet"))


@pytest.mark.parametrize(
    "read",
    [
        lambda folder: duckdb.read_parquet(f"{folder}/**/*.parquet").pl(),
        lambda folder: pl.read_parquet(folder),
        lambda folder: pl.DataFrame(pq.read_table(folder)),
    ],
    ids=["duckdb", "polars", "pyarrow"],
)
def test_its_counts_open_without_evio2arrow(read, truth):
    spectra, scalers = (read(DATA / "format_2" / table) for table in ("spectra", "scalers"))
    assert (spectra["n_hits"].sum(), spectra["charge_sum"].sum()) == (truth.height, truth["charge"].sum())
    assert scalers["ch5"].sum() == truth.filter(channel=5).height
