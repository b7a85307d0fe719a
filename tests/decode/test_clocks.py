"""ROCs whose counters and clocks are not the builder's, and frames too long for an fADC250."""

import pytest

from evio2arrow.pipeline.convert import convert_inputs
from evio2arrow.pipeline.inputs import find_inputs
from evio2arrow.store.location import Local
from tests import build
from tests.build import DATA, Stream
from tests.reading import read

TICKS = 65536


def read_clocks(clocks_of, n_frames=40):
    """Frames from 1 whose timestamp is the mean of their ROCs'. Also says whether the hits have the builder's time."""
    events, truth = [], []
    for number in range(1, n_frames + 1):
        streams = [Stream(roc, {1: [5]}, clock=clock) for roc, clock in clocks_of(number).items()]
        mean = sum(stream.clock[1] for stream in streams) // len(streams)
        events.append(build.frame(number, streams, mean))
        truth += build.true_rows(number, streams, mean)
    result = read(build.sro_bytes(events, 1))
    assert result.hits == sorted(truth)
    return result.findings


def named(findings):
    return sorted((row["name"], row["roc"], row["frame"]) for row in findings)


@pytest.mark.parametrize("n_frames", [2, 40, 41, 42])
def test_an_offset_counter_is_one_finding_per_roc_however_many_parts(monkeypatch, n_frames):
    monkeypatch.setattr("evio2arrow.pipeline.evio_input.MIN_PART_BYTES", 1024)
    findings = read_clocks(lambda n: {7: (n + 668876, n * TICKS), 9: (n + 668876, n * TICKS)}, n_frames)
    assert named(findings) == [("roc_counter_offset", 7, None), ("roc_counter_offset", 9, None)]
    assert all("+668,876" in row["message"] and row["severity"] == "info" for row in findings)


def test_a_lone_frame_keeps_the_builders_counter():
    findings = read_clocks(lambda n: dict.fromkeys((7, 9), (n + 500, n * TICKS)), n_frames=1)
    assert named(findings) == [("roc_clock_mismatch", 7, 1), ("roc_clock_mismatch", 9, 1)]


def test_clocks_that_differ_are_named_also_when_crates_come_and_go():
    def clocks(n):
        return {roc: (n + shift, (n + shift) * TICKS) for roc, shift in ((7, 0), (8, 50), (9, 100)) if n % 11 != roc}

    findings = read_clocks(clocks)
    assert named(findings) == [
        ("roc_clock_offset", 7, None),
        ("roc_clock_offset", 9, None),
        ("roc_counter_offset", 8, None),
    ]
    assert [f"{sign}3,276,800 ticks" in row["message"] for sign, row in zip("-+", findings[::2], strict=True)] == [
        True
    ] * 2


def test_a_glitch_among_steady_offsets_is_a_mismatch_and_moves_no_frame():
    findings = read_clocks(lambda n: dict.fromkeys((7, 9), (n + 500 + (n == 20), n * TICKS)))
    assert named(findings) == [
        *[("roc_clock_mismatch", roc, 20) for roc in (7, 9)],
        *[("roc_counter_offset", roc, None) for roc in (7, 9)],
    ]


def test_a_short_lapse_is_no_offset():
    findings = read_clocks(lambda n: {7: (n, n * TICKS), 9: (n - (n in (20, 21, 22)), n * TICKS)})
    assert named(findings) == [("roc_clock_mismatch", 9, frame) for frame in (20, 21, 22)]


@pytest.mark.parametrize(
    ("times", "is_long"),
    [
        pytest.param([(n, n * 10**6) for n in range(3)], True, id="1 ms"),
        pytest.param([(n, n * 2 * TICKS + n % 3) for n in range(0, 80, 4)], True, id="a stripe of twice the span"),
        pytest.param([(n, n * 10**6 if n != 5 else 7) for n in range(20)], True, id="1 ms with a wild timestamp"),
        pytest.param([(n, n * TICKS) for n in range(0, 400, 20)], False, id="one stripe of twenty"),
        pytest.param([(n, n * TICKS) for n in (0, 1000, 5000, 4000)], False, id="gaps"),
        pytest.param([(n, n * TICKS + n * n) for n in range(20)], False, id="jitter"),
        pytest.param([(0, 0), (1, 2**50)], False, id="a wild timestamp of two"),
        pytest.param([(0, 0), (2, 2**50), (1, TICKS)], False, id="a wild timestamp out of order"),
        pytest.param([(0, 0), (1, 10**6), (2, 10**7), (3, 10**9)], False, id="no steady length"),
        pytest.param([(5, n * 10**6) for n in range(9)], False, id="a stuck counter"),
        pytest.param([(n, n * 100) for n in range(9)], False, id="short"),
    ],
)
def test_only_frames_that_are_steadily_too_long_give_no_hits(times, is_long):
    streams = [Stream(7, {1: [5]})]
    result = read(build.sro_bytes([build.frame(number, streams, timestamp) for number, timestamp in times]))
    truth = sorted(row for number, timestamp in times for row in build.true_rows(number, streams, timestamp))
    assert (result.hits, result.kinds) == (([], {("long_frames", "error")}) if is_long else (truth, set()))


def test_long_frames_cost_no_other_rocs_hits_and_reach_the_last_part(monkeypatch):
    monkeypatch.setattr("evio2arrow.pipeline.evio_input.MIN_PART_BYTES", 1024)
    fadc, board = Stream(7, {1: [5]}), Stream(2, {1: [6]})
    for n_frames in range(12, 20):
        banks = [
            build.roc_bank(s, n, n * ticks) for n in range(n_frames) for s, ticks in ((fadc, TICKS), (board, 10**6))
        ]
        result = read(build.sro_bytes(banks, 1))
        assert result.hits == [row for n in range(n_frames) for row in build.true_rows(n, [fadc])]


def test_the_user_may_take_the_words_of_long_frames_for_hits(tmp_path):
    inputs = find_inputs([Local(DATA / "streams" / "petiroc")], long_frames=True)
    conversion = convert_inputs(inputs, Local(tmp_path / "out"))
    assert (conversion.total("hits"), conversion.total("error_findings")) == (2828, 0)
