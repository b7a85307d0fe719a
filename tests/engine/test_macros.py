import re

import numpy as np
import polars as pl
import pytest

import evio2arrow
from evio2arrow.engine.macros import all_macros
from tests import build
from tests.build import DATA, Stream

TRUTH = pl.read_parquet(DATA / "run791_truth.parquet")
ADDRESS = ["roc", "port", "channel"]


@pytest.mark.parametrize("name", all_macros())
def test_each_file_holds_its_macro_and_an_example_that_runs(run791, name):
    macro = all_macros()[name]
    assert re.findall(r"CREATE OR REPLACE MACRO (\w+)", macro.text) == [name]
    example = " ".join(re.findall(r"^--     (.*)", macro.text, re.MULTILINE))
    assert name in example
    assert run791.sql(example).width


@pytest.mark.parametrize(
    ("call", "column", "width"),
    [
        ("charge_hist()", "charge", 64),
        ("charge_hist(bin_width := 7)", "charge", 7),
        ("time_hist(bin_width_ns := 1000)", "t_ns", 1000),
    ],
)
def test_histograms_count_the_true_hits(run791, call, column, width):
    expected = TRUTH.group_by(*ADDRESS, pl.col(column) // width * width).len()
    assert sorted(run791.sql(f"SELECT roc, port, channel, {column}, n_hits FROM {call}").rows()) == sorted(
        expected.rows()
    )


def test_a_macro_takes_a_filtered_table_of_duckdb_or_polars(run791):
    expected = sorted(TRUTH.filter(pl.col("charge") > 1000).group_by(ADDRESS).len().rows())
    query = "SELECT * EXCLUDE run FROM occupancy(source := 'big')"
    assert sorted(run791.sql(f"WITH big AS (FROM hits WHERE charge > 1000) {query}").rows()) == expected
    big = run791.hits.filter(pl.col("charge") > 1000)
    assert sorted(run791.sql(query, big=big).rows()) == expected
    assert sorted(run791.connect().sql(query).fetchall()) == expected


def test_hits_per_frame_are_binned_as_numpy_does(run791):
    per_frame = TRUTH.group_by("frame").len()["len"].to_numpy()
    expected, _ = np.histogram(per_frame, 8, (0, per_frame.max()))
    assert run791.sql("FROM hits_per_frame_hist(bins := 8)")["n_frames"].to_list() == expected.tolist()


def test_rates_use_each_rocs_own_live_time_and_are_null_without_any(tmp_path):
    always, sometimes = Stream(7, {1: [5]}), Stream(9, {1: [5, 6]})
    events = [build.frame(n, [always, sometimes] if n < 2 else [always], n * 1000) for n in (0, 1, 2, 3, 10, 11, 12)]
    data = evio2arrow.convert(build.write(tmp_path / "a.evio", build.block(events)), tmp_path / "out")
    rates = data.sql("SELECT rate_hz FROM rate_hist(bins := 3, tick_ns := 2)")["rate_hz"].to_list()
    assert rates == pytest.approx([5e5, None, 5e5, 1e6, None, None])
    assert data.sql("FROM rate_bins(bins := 3)")["rate_hz"].to_list() == pytest.approx([3e6, None, 1e6])
    live = data.sql("SELECT live_time_s, rate_hz FROM per_roc()").to_numpy()
    np.testing.assert_allclose(live, [[7e-6, 1e6], [2e-6, 2e6]])


def test_runs_are_never_mixed(cli, tmp_path):
    for run, numbers in ((1, [0, 1, 2]), (2, [1, 3])):
        events = [build.frame(number, [Stream(7, {1: [5] * run})]) for number in numbers]
        cli("convert", build.write(tmp_path / f"a_{run}.evio", build.block(events)), "-o", "out")
    data = evio2arrow.open("out")
    assert data.sql("SELECT run, n_hits FROM totals()").rows() == [(1, 3), (2, 4)]
    assert data.sql("SELECT run, stride, duplicate_frames FROM frame_checks()").rows() == [(1, 1, 0), (2, 2, 0)]
    assert data.stats(2).n_hits == evio2arrow.open("out", run=2).hits.collect().height == 4
    refusal = cli("stats", "out")
    assert (refusal.exit_code, refusal.stderr) == (2, "error: out holds 2 runs: 1, 2. Choose one with --run.\n")
    assert "It has: 1, 2" in cli("stats", "out", "--run", 3).stderr
