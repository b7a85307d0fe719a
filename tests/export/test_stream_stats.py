"""pyevio is the oracle."""

import dataclasses
import json
import random

import numpy as np
import polars as pl
import pytest
from pyevio.stream_stats import StreamStats, compute_stream_stats

import evio2arrow
from evio2arrow.errors import NotInDataError
from tests import build
from tests.build import DATA, Stream

STRIPE = DATA / "run791" / "sro_000791.evio.00000"
NOT_COMPARED = ("path", "workers", "wall_seconds", "error_messages", "warning_messages")


def assert_same(ours, theirs):
    for field in dataclasses.fields(StreamStats):
        mine, expected = getattr(ours, field.name), getattr(theirs, field.name)
        if isinstance(expected, np.ndarray):
            np.testing.assert_array_equal(mine, expected, err_msg=field.name, strict=True)
        elif field.name == "checks":
            assert dataclasses.asdict(mine) == dataclasses.asdict(expected)
        elif field.name not in NOT_COMPARED:
            assert (mine, type(mine)) == (expected, type(expected)), field.name


def file_of(tmp_path, numbers):
    generator = random.Random(0)
    events = [build.frame(number, build.random_streams(generator), number * 65536 + number % 3) for number in numbers]
    return build.write(tmp_path / "a_1.evio", build.sro_bytes(events))


FILES = {
    "cut": lambda _: STRIPE,
    "whole": lambda _: DATA / "run791" / "sro_000791.evio.00003",
    "gzip with control events": lambda _: DATA / "evio" / "v6_le_gzip_control.evio",
    "gaps and duplicates": lambda folder: file_of(folder, [3, 7, 11, 11, 23, 19, 27, 31, 3, 99]),
    "one frame": lambda folder: file_of(folder, [5]),
    "no hits": lambda folder: build.write(
        folder / "b.evio", build.sro_bytes([build.frame(n, [Stream(2, {3: []})]) for n in (1, 2)])
    ),
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize(("bins", "tick"), [(256, 1), (7, 4), (1, 0.3)])
def test_the_npz_of_raw_and_converted_files_is_pyevios(cli, tmp_path, kind, bins, tick):
    path = FILES[kind](tmp_path)
    expected = compute_stream_stats(str(path), workers=1, rate_bins=bins, tick_ns=tick)
    cli("convert", path, "-o", "out")
    for source in (path, "out"):
        assert cli("stats", source, "--out", "s.npz", "--rate-bins", bins, "--tick-ns", tick).exit_code == 0
        assert_same(StreamStats.load("s.npz"), expected)


@pytest.mark.parametrize("path", [STRIPE, DATA / "evio" / "v6_be_lz4.evio"], ids=["sro", "v6"])
@pytest.mark.parametrize("n_records", [1, 2, 3, 5, 99])
def test_a_record_limit_gives_what_pyevios_does(path, n_records):
    expected = compute_stream_stats(str(path), workers=1, max_records=n_records)
    assert_same(evio2arrow.stats(path, records=n_records), expected)


def test_fields_and_methods_are_pyevios(run791):
    ours, theirs = run791.stats(file=STRIPE.name, tick_ns=4), compute_stream_stats(str(STRIPE), workers=1, tick_ns=4)
    assert_same(ours, theirs)
    for name in ("duration_s", "live_time_s", "frame_period_ns"):
        assert getattr(ours, name) == getattr(theirs, name)
    for address in [(), (9,), (9, 3), (9, 3, 15), (44,)]:
        np.testing.assert_array_equal(ours.rate_hz(*address), theirs.rate_hz(*address))
    np.testing.assert_array_equal(ours.per_roc(ours.time_hist), theirs.per_roc(theirs.time_hist))
    assert (ours.hits_per_roc(), ours.roc_index(25)) == (theirs.hits_per_roc(), theirs.roc_index(25))


@pytest.mark.parametrize("address", [(8,), (7, 0), (7, 17), (29, 10), (7, 1, 16), (7, 1, -1)])
def test_an_address_that_does_not_exist_raises(run791, address):
    with pytest.raises(NotInDataError, match=f"no .* {address[-1]}. It has"):
        run791.stats().rate_hz(*address)


def test_a_run_has_one_time_axis_over_all_stripes(run791):
    truth = pl.read_parquet(DATA / "run791_truth.parquet")
    expected = np.bincount(np.minimum(truth["timestamp"] * 10 // truth["timestamp"].max(), 9))
    for stats in (run791.stats(rate_bins=10), evio2arrow.stats(DATA / "run791", rate_bins=10)):
        np.testing.assert_array_equal(stats.rate_counts.sum(axis=(0, 1, 2)), expected)
        assert (stats.n_frames, stats.checks.stride, stats.checks.missing_frames) == (97, 1, 0)


def test_times_that_are_out_of_order_at_both_ends(tmp_path):
    path = file_of(tmp_path, [5, 6, 7, 8, 1, 30, 9, 10, 11, 12, 13, 14])
    assert_same(evio2arrow.stats(path), compute_stream_stats(str(path), workers=1))


def test_a_wild_timestamp_overflows_nothing(tmp_path):
    events = [build.frame(n, [Stream(7, {1: [5]})], tick) for n, tick in enumerate([0, 2**62, 2**63 + 5, 2**63 - 1])]
    stats = evio2arrow.stats(build.write(tmp_path / "a.evio", build.block(events)), rate_bins=4)
    assert stats.rate_counts.sum() == stats.frames_per_rate_bin.sum() == 4


def test_hundreds_of_rocs_and_ports_stay_sparse(cli, tmp_path):
    streams = [Stream(roc, {roc + 1: [5]}, mapped=[1]) for roc in range(600)]
    cli("convert", build.write(tmp_path / "a.evio", build.block([build.frame(1, streams)])), "-o", "out")
    assert json.loads(cli("stats", "out", "--json").stdout)["n_hits"] == 600
    refusal = cli("stats", "out", "--out", "dense.npz")
    assert (refusal.exit_code, "the limit is 1 GiB" in refusal.stderr) == (2, True)
    assert not (tmp_path / "dense.npz").exists()
