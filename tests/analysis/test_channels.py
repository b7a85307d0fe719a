from dataclasses import replace

import polars as pl
import pytest

import evio2arrow
from evio2arrow.simulate import Scenario, write_run
from tests.build import Stream, frame, hit, sro_bytes, write

ADDRESS = ["roc", "port", "channel"]
DEAD, HOT = {(7, 1, 0), (84, 15, 15)}, {(9, 5, 2), (25, 13, 7)}
HEALTHY = Scenario(n_frames=40, dcrb_words_per_frame=100)
FAULTY = replace(HEALTHY, seed=1, n_frames=24, planted_rates=dict.fromkeys(DEAD, 0) | dict.fromkeys(HOT, 30))


def simulated(folder, scenario):
    return evio2arrow.convert(write_run(folder / "raw", scenario), folder / "out")


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("healthy"), HEALTHY)


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("faulty"), FAULTY)


def addresses(table, **equal):
    return set(table.filter(True, **equal).select(ADDRESS).rows())


def counted(folder, counts):
    """Ten frames of one board, whose channels have so many hits in each."""
    board = [Stream(7, {1: [hit(channel, 0, 1) for channel, n in enumerate(counts) for _ in range(n)]})]
    raw = write(folder / "sro_000001.evio.00000", sro_bytes([frame(number, board) for number in range(10)]))
    return evio2arrow.convert(raw, folder / "out")


def test_exactly_the_planted_channels_are_found(healthy, faulty):
    table = faulty.channels()
    assert table.height == 88 * 16
    assert (addresses(table, status="dead"), addresses(table, status="hot")) == (DEAD, HOT)
    silent = {(roc, port, channel) for roc in (7, 25) for port in (14, 16) for channel in range(16)}
    assert addresses(table, status="silent board") == silent
    assert set(healthy.channels()["status"]) == {"ok", "silent board"}
    assert not addresses(faulty.channels(hot_factor=100), status="hot")


def test_exactly_the_changed_channels_are_found(healthy, faulty):
    assert addresses(faulty.channels(against=healthy)) == DEAD | HOT
    assert addresses(healthy.channels(against=faulty.path), ratio=float("inf")) == DEAD


def test_a_change_must_be_both_large_and_significant(tmp_path):
    before = counted(tmp_path / "before", [500, 1, 100, 100, *[50] * 12])
    after = counted(tmp_path / "after", [750, 3, 300, 20, *[50] * 12])
    assert after.channels(against=before)["channel"].to_list() == [2, 3]
    assert after.channels(against=before)["ratio"].to_list() == pytest.approx([3, 0.2])
    assert after.channels(against=before, min_ratio=1.2)["channel"].to_list() == [0, 2, 3]
    assert after.channels(against=before, min_sigma=3)["channel"].to_list() == [1, 2, 3]


def test_channels_that_only_one_run_has_are_pointed_out(tmp_path, healthy):
    with pytest.warns(UserWarning, match="1,392 channels .* not compared"):
        healthy.channels(against=counted(tmp_path, [5] * 16))


def test_a_rate_is_over_the_live_time_of_its_own_stream(tmp_path):
    always, half = Stream(7, {1: [hit(3, 0, 101), hit(3, 4, 8191)]}), Stream(7, {2: [hit(5, 0, 40)]}, stream=2)
    frames = [frame(number, [always, half] if number < 5 else [always]) for number in range(10)]
    data = evio2arrow.convert(write(tmp_path / "sro_000001.evio.00000", sro_bytes(frames)), tmp_path / "out")
    fired = data.channels(tick_ns=4).filter(pl.col("n_hits") > 0)
    assert fired.select("slot", "channel", "n_hits", "mean_charge", "overflow_share").rows() == [
        (10, 3, 20, 4146, 0.5),
        (13, 5, 5, 40, 0),
    ]
    assert fired["rate_hz"].to_list() == pytest.approx([2 / 262144e-9, 1 / 262144e-9])


def test_a_cabling_table_marks_what_it_lacks_in_the_crates_that_it_names(tmp_path, faulty):
    ports = [port for port in range(1, 16) if port != 14]
    wired = {(25, port, channel) for port in ports for channel in range(16)} - {(25, 2, 9), (25, 13, 7)}
    lines = [f"{roc} {port} {channel} {100 * port + channel}\n" for roc, port, channel in sorted(wired)]
    table = faulty.channels(cabling=write(tmp_path / "t.txt", f"roc port channel component\n{''.join(lines)}".encode()))
    boards = {(25, port, channel) for port in (14, 16) for channel in range(16)}
    assert addresses(table, status="uncabled") == boards | {(25, 2, 9)}
    assert (addresses(table, status="dead"), addresses(table, status="hot")) == (DEAD, HOT)
    assert addresses(table, component=305) == {(25, 3, 5)}
    assert table.height == 88 * 16
