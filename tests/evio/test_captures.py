"""A ROC's own blocks, made from literal words: whole, cut, slipped and damaged. Exactly this survives."""

import random
import struct

import pytest

from evio2arrow.errors import InputError
from tests import build
from tests.build import Stream, hit
from tests.reading import read

N_BLOCKS = 8
PRESTART = [13, 0xFFFFFFFF, 8, 1, 7, 0x1604, 0, 0xC0DA0100, 4, 0xFFD10100, 1200, 501, 0]


class Capture:
    def __init__(self, order="<", framing=None):
        generator, self.order = random.Random(1), order
        self.streams = [
            Stream(
                7, {port: [hit(c, 4 * generator.randrange(16384), 50 + c) for c in range(3, 9)] for port in (1, 3, 5)}
            )
            for _ in range(N_BLOCKS)
        ]
        self.banks = [build.roc_bank(stream, n, n * 65536) for n, stream in enumerate(self.streams)]
        self.data, self.starts, self.ends = bytearray(), [], []
        for bank in self.banks:
            block = build.block([bank], order)
            self.data += build.to_bytes([1, len(block)] if framing is None else framing, order) if self.data else b""
            self.starts.append(len(self.data))
            self.data += block
            self.ends.append(len(self.data))

    def hits(self, numbers=range(N_BLOCKS), without=None):
        rows = (row for n in numbers for row in build.true_rows(n, [self.streams[n]]))
        return sorted(row for row in rows if (row[0], row[4]) != without)

    def payload(self, block, index):
        """Where the bank starts. Each has 8 words."""
        return self.ends[block] - 32 * (3 - index)


@pytest.fixture(params="<>")
def capture(request):
    return Capture(request.param)


@pytest.mark.parametrize("framing", [None, [], [0, 0], [1, 4], [0xDEADBEEF, 77]], ids=str)
@pytest.mark.parametrize("order", "<>")
def test_a_bare_bank_is_one_event_with_one_live_stream(order, framing):
    capture = Capture(order, framing)
    result = read(capture.data)
    assert (result.hits, result.findings) == (capture.hits(), [])
    assert [(row["frame"], row["event_index"], row["byte_offset"], row["live_streams"]) for row in result.frames] == [
        (n, n, start + 32, [7 * 16 + 1]) for n, start in enumerate(capture.starts)
    ]
    assert result.counts["records"] == N_BLOCKS


def test_many_banks_to_a_block_with_control_events_and_a_second_connection(capture):
    events = [PRESTART[8:], *capture.banks]
    result = read(build.sro_bytes(events, 4, capture.order) + build.sro_bytes(events[:3], 4, capture.order))
    assert (result.hits, result.findings) == (capture.hits([*range(N_BLOCKS), 0, 1]), [])


def test_control_blocks_may_be_framed_and_slip_too(capture):
    control = build.to_bytes(PRESTART, capture.order)
    result = read(control + bytes(8) + control + bytes(10) + capture.data + bytes(8) + control)
    assert (result.hits, result.kinds) == (capture.hits(), {("capture_slip", "warning")})


def test_triggered_events_after_a_builders_control_block_are_no_damaged_banks():
    control, event = [*PRESTART[:10], 1_700_000_000, 501, 0], build.bank(1, 0x10, 0, build.bank(7, 1, 0, [5]))
    with pytest.raises(InputError, match="3 events and no streaming frames"):
        read(build.to_bytes(control) + build.block([event, event]))


def test_a_capture_may_start_at_any_byte(capture):
    for start in range(1, capture.starts[1] + 1):
        result = read(capture.data[start:])
        assert result.hits == capture.hits(range(start > 32, N_BLOCKS)), start
        n_lost = 32 - start if start <= 32 else capture.starts[1] - start
        assert (result.kinds, result.n_lost_bytes) == (
            ({("truncated_head", "info")}, n_lost) if n_lost and capture.ends[0] != start else (set(), 0)
        ), start


def test_a_capture_may_end_at_any_byte_and_its_cut_slice_is_not_kept(capture):
    for size in range(capture.ends[-2], capture.ends[-1]):
        result = read(capture.data[:size])
        assert (result.hits, len(result.frames)) == (capture.hits(range(N_BLOCKS - 1)), N_BLOCKS - 1), size
        is_whole = size in (capture.ends[-2], capture.starts[-1])
        assert result.kinds == (set() if is_whole else {("truncated_tail", "info")}), size


@pytest.mark.parametrize("into_framing", [0, 2, 4, 6, 8])
@pytest.mark.parametrize("block", [0, 3, N_BLOCKS - 2])
def test_a_slip_between_blocks_costs_nothing(capture, block, into_framing):
    at = capture.ends[block] + into_framing
    slipped = [capture.data[:at] + bytes(2) + capture.data[at:]]
    slipped += [capture.data[:at] + capture.data[at + 2 :]] if into_framing < 8 else []
    for data in slipped:
        result = read(data)
        assert (result.hits, result.kinds, result.n_lost_bytes) == (capture.hits(), {("capture_slip", "warning")}, 0)


@pytest.mark.parametrize("index", [0, 1, 2])
@pytest.mark.parametrize("gained", [True, False])
def test_a_slip_inside_a_payload_costs_that_bank(capture, index, gained):
    at = capture.payload(3, index) + 12
    capture.data[at : at + 2 * (not gained)] = bytes(2 * gained)
    result = read(capture.data)
    assert result.hits == capture.hits(without=(3, 2 * index + 1))
    assert [(row["frame"], row["port"]) for row in result.findings if row["severity"] == "error"] == [
        (3, 2 * index + 1)
    ]


@pytest.mark.parametrize("framing", [None, []], ids=["framed", "not framed"])
@pytest.mark.parametrize(("word", "name"), [(0, "bad_record_length"), (3, "bad_event_count"), (8, "bad_length")])
def test_a_wrong_length_or_count_costs_nothing(framing, word, name):
    good = Capture("<", framing)
    at = good.starts[3] + 4 * word
    (true,) = struct.unpack_from("<I", good.data, at)
    for value in {0, *range(max(true - 10, 0), true + 60), 10**6, 2**32 - 1} - {true}:
        result = read(good.data[:at] + struct.pack("<I", value) + good.data[at + 4 :])
        assert (result.hits, result.kinds) == (good.hits(), {(name, "warning")}), value


def test_an_overwritten_block_header_costs_no_hit(capture):
    capture.data[capture.starts[3] : capture.starts[3] + 32] = bytes(32)
    result = read(capture.data)
    assert (result.hits, result.kinds, result.n_lost_bytes) == (capture.hits(), {("skipped_bytes", "error")}, 8 + 32)


@pytest.mark.parametrize("word", [9, 11, 12], ids=["its header", "its stream info's", "its clock's"])
def test_a_bank_that_has_lost_its_name_or_time_is_an_error_and_no_user_event(capture, word):
    struct.pack_into("<I", capture.data, capture.starts[3] + 4 * word, 0)
    result = read(capture.data)
    assert result.hits == capture.hits(set(range(N_BLOCKS)) - {3})
    assert result.kinds == {("skipped_bytes", "error")}


def test_a_bank_that_has_lost_bytes_does_not_swallow_the_next_block(capture):
    for n_lost in range(12, 28, 4):
        result = read(capture.data[: capture.ends[3] - n_lost] + capture.data[capture.ends[3] :])
        assert result.hits == capture.hits(set(range(N_BLOCKS)) - {3}), n_lost
        assert result.kinds == {("cut_record", "error")}, n_lost


def test_zeros_before_the_first_block_are_damage(capture):
    result = read(bytes(4096) + capture.data)
    assert (result.hits, result.kinds, result.n_lost_bytes) == (capture.hits(), {("skipped_bytes", "error")}, 4096)
