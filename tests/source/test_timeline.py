"""Restarts, copies, gaps and odd frames: each is counted once, under its own name, and no rate is the worse for it."""

import random

import numpy as np
import polars as pl
import pytest

import evio2arrow
from evio2arrow.simulate import Fault
from evio2arrow.source.timeline import rows, run
from tests import runs
from tests.build import SHARED, Stream, bank, frame, hit
from tests.datasets import small_parts as small_parts
from tests.runs import PERIOD, PERIOD_S, concerns, convert_files, frames, streams

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NO_FAULTS = dict.fromkeys(["missing_frames", "duplicate_frames", "out_of_order", "dts_outliers", "odd_frames"], 0)
WRAP = 2**32
RATE_HZ = 6 / PERIOD_S


def checks_of(data):
    return data.sql("FROM frame_checks()").row(0, named=True)


def assert_lasts(data, n_live, n_spanned=None):
    """Every frame of `frames` has 3 hits in each of two crates."""
    live = data.sql("FROM live_time()").row(0, named=True)
    expected = (6 * n_live, n_live * PERIOD_S, (n_spanned or n_live) * PERIOD_S, RATE_HZ)
    assert (live["n_hits"], live["live_time_s"], live["duration_s"], live["rate_hz"]) == pytest.approx(expected)
    stats = data.stats(rate_bins=5)
    assert stats.rate_edges_ns[-1] == pytest.approx(((n_spanned or n_live) - 1) * PERIOD)
    assert stats.rate_hz() == pytest.approx([RATE_HZ] * 5)
    assert stats.occupancy.sum() == stats.rate_counts.sum() == stats.n_hits == 6 * n_live
    assert data.channels().filter(pl.col("n_hits") > 0)["rate_hz"].to_list() == pytest.approx([1 / PERIOD_S] * 6)


@pytest.mark.parametrize(
    ("files", "faults"),
    [
        pytest.param([[1, 5, 9, 13]], {}, id="one stripe of four has no gaps"),
        pytest.param([[0, 4, 12, 16]], {"missing_frames": 1}, id="dropped"),
        pytest.param([[0, 4, 4, 8]], {"duplicate_frames": 1}, id="repeated"),
        pytest.param([[0, 4, 8, 16, 12, 20, 24]], {"out_of_order": 1}, id="swapped"),
        pytest.param([[0, 4, 8, 9, 12, 16]], {}, id="a stray frame is not minus one missing"),
        pytest.param([[0, 4, 8, 9, 16, 20]], {"missing_frames": 1}, id="a stray frame hides no lost one"),
        pytest.param([[3, 4, 8, 12, 16]], {}, id="a stray first frame"),
        pytest.param([range(WRAP - 8, WRAP + 12, 4)], {}, id="the counter wraps"),
        pytest.param([[WRAP - 8, WRAP - 4, WRAP + 4, WRAP + 8]], {"missing_frames": 1}, id="lost at the wrap"),
        pytest.param([range(WRAP - 5, WRAP), range(WRAP, WRAP + 5)], {}, id="it wraps between splits"),
        pytest.param([range(0, 400, 4), range(1, 400, 4)], {}, id="two stripes of four"),
        pytest.param([range(0, 400, 2), range(1, 380, 2)], {}, id="stripes end a few frames apart"),
        pytest.param([range(0, 400, 2), range(1, 200, 2)], {"missing_frames": 99}, id="a stripe ends halfway"),
        pytest.param([range(0, 400, 2), range(201, 400, 2)], {"missing_frames": 100}, id="a stripe starts halfway"),
        pytest.param([range(10), range(20, 30)], {"missing_frames": 10}, id="a split is absent"),
        pytest.param([range(20, 30), range(10, 20)], {}, id="splits are named out of order"),
        pytest.param([range(10), range(8, 20)], {"duplicate_frames": 2}, id="splits overlap"),
        pytest.param([[0], [4], [8], [16]], {"missing_frames": 1}, id="a frame to a file"),
        pytest.param([[*range(9), *range(15, 40)], [*range(9, 15), *range(40, 50)]], {}, id="a burst of late frames"),
        pytest.param([[*range(9), *range(15, 90), *range(9, 15), 90]], {"out_of_order": 1}, id="late in its file"),
        pytest.param([[*range(9), *range(5000, 5009)]], {"missing_frames": 4991}, id="a long gap"),
    ],
)
def test_each_fault_is_counted_once_under_its_own_name(tmp_path, files, faults):
    checks = checks_of(convert_files(tmp_path, *map(frames, files)))
    assert {name: checks[name] for name in [*NO_FAULTS, "n_epochs"]} == NO_FAULTS | {"n_epochs": 1} | faults


def test_files_can_be_checked_one_by_one(tmp_path):
    data = convert_files(tmp_path, frames([0, 2, 6, 8]), frames([1, 3, 5]))
    assert data.sql("SELECT n_frames, stride, missing_frames FROM frame_checks(by_file := true)").rows() == [
        (4, 2, 1),
        (3, 2, 0),
    ]


def test_frames_lost_at_a_stripes_end_are_counted(cli, run791):
    assert checks_of(run791)["edge_frames"] == 3
    assert "3 missing (3 at the stripes' ends)" in cli("stats", run791.path).stdout
    assert "3 frame(s) missing at the stripes' ends" in cli("check", run791.path).stdout


@pytest.mark.parametrize(
    "files",
    [
        pytest.param([range(250), range(150, 400)], id="two files"),
        pytest.param([[*range(250), *range(150, 400)]], id="one file"),
        pytest.param([sorted([*range(400), *range(150, 250)])], id="each at once"),
    ],
)
@pytest.mark.parametrize("is_old", [False, True], ids=["format 2", "format 1"])
def test_frames_that_occur_twice_are_taken_once(tmp_path, files, is_old):
    data = convert_files(tmp_path, *map(frames, files))
    data = runs.as_format_1(tmp_path / "out") if is_old else data
    assert_lasts(data, 400)
    assert data.hits.collect().height == 6 * 500
    (overlap,) = (row for row in data.check().findings if row["severity"] == "error")
    assert [overlap[name] for name in ("name", "frame", "last_frame", "count")] == ["duplicate_frames", 150, 249, 100]
    assert overlap["time_s"] == pytest.approx(150 * PERIOD_S)


def test_a_repeated_number_with_other_hits_loses_none(tmp_path):
    data = convert_files(tmp_path, [*frames(range(20)), *frames([7], "other"), *frames(range(20, 40))])
    assert_lasts(data, 41, 40)
    assert ("duplicate_frames", 1) in concerns(data)


def late(number):
    return (number - 100) * PERIOD


RESTARTS = {
    "in a file": [frames(range(100)) + frames(range(60), "new")],
    "with a new file": [frames(range(100)), frames(range(60), "new")],
    "and goes on in the next file": [frames(range(100)) + frames(range(20), "new"), frames(range(20, 60), "new")],
    "and runs for longer": [frames(range(40)) + frames(range(120), "new")],
    "from below where it began": [frames(range(5000, 5100)) + frames(range(60), "new")],
    "in stripes": [frames(range(s, 100, 4)) + frames(range(s, 60, 4), "new") for s in range(4)],
    "in stripes that change places": [frames(range(s, 100, 2)) + frames(range(1 - s, 60, 2), "new") for s in range(2)],
    "of the clock alone": [frames(range(100)) + frames(range(100, 160), stamp=late)],
    "of the clock, in stripes": [frames(range(s, 100, 2)) + frames(range(100 + s, 160, 2), stamp=late) for s in (0, 1)],
    "of the counter alone": [frames(range(100)) + frames(range(60), "new", lambda n: (n + 100) * PERIOD)],
    "far ahead": [frames(range(100)) + frames(range(2_000_000, 2_000_060))],
}


@pytest.mark.parametrize("case", RESTARTS)
@pytest.mark.parametrize("is_old", [False, True], ids=["format 2", "format 1"])
def test_a_restart_begins_an_epoch_and_times_add_up(tmp_path, case, is_old):
    data = convert_files(tmp_path, *RESTARTS[case])
    data = runs.as_format_1(tmp_path / "out") if is_old else data
    assert concerns(data) == [("restart", 1)]
    assert_lasts(data, 160)


def odd(place, number=None, timestamp=None):
    events = frames(range(100))
    events[place] = frame(place if number is None else number, streams(0), timestamp)
    return events


ODD = {
    "numbered 1.9 billion": odd(50, 1_900_000_000, 50 * PERIOD),
    "numbered and stamped so": odd(50, 1_900_000_000),
    "numbered a little too high": odd(50, 53, 50 * PERIOD),
    "far too early": odd(50, 5000),
    "stamped 2**50": odd(50, timestamp=2**50),
    "stamped 0": odd(50, timestamp=0),
    "the first": odd(0, timestamp=2**50),
    "the second": odd(1, timestamp=2**50),
    "the last": odd(99, 1_900_000_000),
}


@pytest.mark.parametrize("case", ODD)
def test_an_odd_frame_keeps_its_hits_and_changes_no_count(tmp_path, case):
    data = convert_files(tmp_path, ODD[case])
    assert concerns(data) == [("odd_frames", 1)]
    assert (checks_of(data)["first_frame"], checks_of(data)["last_frame"]) == (0, 99)
    assert_lasts(data, 100)


@pytest.mark.parametrize("n_stripes", [1, 4])
@pytest.mark.parametrize("stuck", [range(30, 100), range(30, 60), range(70)], ids=str)
def test_frames_go_by_their_numbers_while_the_clock_is_stuck(tmp_path, stuck, n_stripes):
    def stamp(number):
        return (stuck.start if number in stuck else number) * PERIOD

    data = convert_files(tmp_path, *(frames(range(s, 100, n_stripes), stamp=stamp) for s in range(n_stripes)))
    assert {name for name, _ in concerns(data)} == {"odd_frames"}
    assert_lasts(data, 100)


def test_a_clock_that_jumps_ahead_stays_in_its_epoch(tmp_path):
    data = convert_files(tmp_path, frames(range(100), stamp=lambda n: (n + 10 * (n >= 50)) * PERIOD))
    assert concerns(data) == [("timestamp_outlier", 1)]
    assert_lasts(data, 100, 110)


def test_frames_marked_missing_are_lost_and_not_live(tmp_path):
    def marked(number):
        return bank(0xFF68, 0x10, 0, frame(number, [])[2:])

    data = convert_files(tmp_path, [marked(n) if n % 2 else frames([n])[0] for n in range(101)])
    assert (checks_of(data)["missing_frames"], data.check().ok) == (50, False)
    assert_lasts(data, 51, 101)


@pytest.mark.parametrize("is_live", [lambda n: n < 25, lambda n: n % 4 == 0], ids=["at first", "now and then"])
def test_a_crate_that_is_live_in_a_quarter_has_its_own_live_time_everywhere(tmp_path, is_live):
    data = convert_files(tmp_path, [frame(n, streams(n, (7, 9) if is_live(n) else (7,))) for n in range(100)])
    rates = [
        data.stats(rate_bins=1).rate_hz(9)[0],
        data.hist("rate", 9, rate_bins=1).values()[0],
        data.sql("SELECT rate_hz FROM per_roc() WHERE roc = 9").item(),
        data.sql("SELECT rate_hz FROM rate_hist(bins := 1) WHERE roc = 9").item(),
        data.sql("SELECT rate_hz / 2 FROM live_time()").item(),
    ]
    assert rates == pytest.approx([3 / PERIOD_S] * 5)
    assert data.hist("rate", 9, rate_bins=1).variances()[0] == pytest.approx(75 / (25 * PERIOD_S) ** 2)


def test_a_frame_is_all_its_slices_and_only_a_repeated_slice_is_a_duplicate(tmp_path):
    first, second = ([frame(n, [streams(n)[crate]]) for n in range(50)] for crate in (0, 1))
    lagging = [event for pair in zip(first[5:], second, strict=False) for event in pair]
    data = convert_files(tmp_path / "whole", [*first[:5], *lagging, *second[-5:]])
    assert concerns(data) == []
    assert_lasts(data, 50)
    assert data.stats().hits_per_frame_edges[-1] == 6
    data = convert_files(tmp_path / "again", [*frames(range(30)), second[28], *frames(range(30, 50))])
    assert ("duplicate_frames", 1) in concerns(data)
    assert_lasts(data, 50)


@pytest.mark.parametrize("ahead", [(0, 7), (3000, 0)], ids=["its clock", "its counter"])
def test_a_stream_on_another_clock_is_no_restart(tmp_path, ahead):
    own = [frame(n, streams(n, [7])) for n in range(50)]
    other = [frame(n + ahead[0], streams(n, [9]), (n + ahead[1]) * PERIOD) for n in range(50)]
    data = convert_files(tmp_path, own, other)
    assert concerns(data) == [("roc_clock_offset", 1)]
    assert_lasts(data, 50)


def test_rows_of_hits_that_cannot_be_placed_are_refused(tmp_path):
    data = convert_files(tmp_path, *RESTARTS["in a file"])
    with pytest.raises(evio2arrow.Evio2ArrowError, match="twice"):
        data.sql("FROM rate_hist(source := 'hits')")
    assert (
        data.select(time=(100 * PERIOD_S, None)).sql("SELECT sum(n_hits) FROM rate_hist(source := 'hits')").item()
        == 360
    )


def random_faults(dice, n_frames):
    moments = dice.sample(range(20, n_frames - 30, 25), 3)
    kinds = ["restart", "clock_restart", "stop", "lost", "missing", "odd_frame", "odd_timestamp", "stuck_clock", "trip"]
    faults = []
    for start, kind in zip(moments, dice.sample(kinds, 3), strict=True):
        stop = start + dice.randrange(3, 14) if kind in ("stop", "lost", "missing", "stuck_clock", "trip") else None
        faults.append(Fault(kind, start, stop, roc=dice.choice([7, 9]) if kind == "stop" else None))
    return tuple(faults)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("seed", range(16))
def test_rates_of_random_unclean_runs_are_the_simulators(tmp_path, monkeypatch, seed):
    dice = random.Random(seed)
    monkeypatch.setattr(run, "WINDOW_ROWS", dice.choice([16, 1 << 17]))
    monkeypatch.setattr(run, "SAMPLE_ROWS", 4)
    monkeypatch.setattr(rows, "CACHED_ROWS", dice.choice([1, 1 << 20]))
    scenario = runs.scenario(n_frames=200, seed=seed, n_stripes=dice.choice([1, 2, 4]), faults=random_faults(dice, 200))
    data, hits, slices = runs.simulated(tmp_path, scenario)
    if seed % 2:  # the end of a stripe once more, under another name
        stripe = min((tmp_path / "raw").iterdir()).read_bytes()
        start = stripe.index(bytes.fromhex("0001dac0"), len(stripe) // 2) - 28
        (tmp_path / "raw" / scenario.file_name(9)).write_bytes(stripe[start:])
        evio2arrow.convert(tmp_path / "raw", tmp_path / "out")
    live = slices.group_by("roc", "stream").len("n_live")
    rates = (
        hits.group_by("roc", "stream", "port", "channel")
        .len()
        .join(live, ["roc", "stream"])
        .sort("roc", "port", "channel")
    )
    found = data.channels().filter(pl.col("n_hits") > 0)
    assert found["n_hits"].to_list() == rates["len"].to_list()
    assert found["rate_hz"].to_list() == pytest.approx((rates["len"] / rates["n_live"] / PERIOD_S).to_list())
    stats = data.stats(rate_bins=7)
    assert (stats.live_time_s, stats.duration_s) == pytest.approx(
        (slices["elapsed_frames"].n_unique() * PERIOD_S, 200 * PERIOD_S)
    )
    assert checks_of(data)["n_epochs"] == slices["epoch"].n_unique()
    expected = np.bincount(np.minimum(hits["elapsed_frames"] * 7 // 199, 6), minlength=7)
    assert stats.rate_counts.sum(axis=(0, 1, 2)).tolist() == expected.tolist()


@pytest.mark.parametrize("name", ["capture", "bare_banks", "split_frames", "builder_counter", "live_files"])
def test_the_labs_other_layouts_have_true_rates_and_no_false_finding(shared, name):
    truth, data = pl.read_parquet(SHARED / f"streams/{name}_truth.parquet"), evio2arrow.scan(shared / "streams" / name)
    seconds = truth["frame"].n_unique() * PERIOD_S
    assert concerns(data) == []
    assert data.sql("SELECT live_time_s, rate_hz FROM live_time()").row(0) == pytest.approx(
        (seconds, truth.height / seconds)
    )
    assert data.sql("SELECT DISTINCT live_time_s FROM per_roc()").item() == pytest.approx(seconds)


def test_one_frame_has_no_period_and_no_rate(tmp_path):
    data = convert_files(tmp_path, [frame(5, [Stream(7, {1: [hit(0, 0, 1)]})])])
    assert data.sql("SELECT n_hits, live_time_s, rate_hz FROM live_time()").row(0) == (1, 0, None)


def test_frames_whose_counter_and_clock_are_both_stuck_keep_their_own_hits(tmp_path):
    def stuck(number):
        alike = [Stream(7, {1: [hit(channel, 400, 100 + number) for channel in (0, 1)]})]
        return frame(min(number, 30), alike, min(number, 30) * PERIOD)

    data = convert_files(tmp_path, [stuck(number) for number in range(60)])
    events = data.coincidences(window_ns=20, min_hits=2)
    assert events["n_hits"].to_list() == [2] * 60


@pytest.mark.parametrize("layout", ["stripes", "capture", "bare_banks", "split_frames"])
@pytest.mark.parametrize(
    "faults",
    [
        (Fault("restart", 40), Fault("stop", 20, 50, roc=9)),
        (Fault("restart", 53), Fault("stop", 60, 75, roc=7)),
        (Fault("clock_restart", 75),),
    ],
)
def test_a_restart_is_found_though_crates_lag_or_drop_out_around_it(tmp_path, layout, faults):
    data, hits, _ = runs.simulated(tmp_path, runs.scenario(seed=24, layout=layout, faults=faults))
    assert [name for name, _ in concerns(data) if name != "stream_absent"] == ["restart"]
    assert data.sql("SELECT n_hits, live_time_s FROM live_time()").row(0) == pytest.approx((len(hits), 120 * PERIOD_S))
    assert data.stats().duration_s == pytest.approx(120 * PERIOD_S)
