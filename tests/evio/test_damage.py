"""Write a good file, damage it, and state exactly what survives."""

import random
import struct
import zlib
from contextlib import suppress

import pytest

from tests import build
from tests.build import Stream, hit
from tests.reading import read

N_FRAMES = 9


class Sample:
    """Nine frames in three blocks, and the byte offset of every bank."""

    def __init__(self, order="<", seed=0):
        generator = random.Random(seed)
        self.order = order
        self.streams = {4 * n + 4: build.random_streams(generator) for n in range(N_FRAMES)}
        self.events = [build.frame(number, streams) for number, streams in self.streams.items()]
        self.data = bytearray(build.sro_bytes(self.events, order=order))
        self.hits = self.hits_of(self.streams)
        self.frames, at = [], 0
        for index, event in enumerate(self.events):
            at += 32 * (index % 3 == 0)
            self.frames.append(at)
            at += 4 * len(event)

    def hits_of(self, numbers):
        return sorted(row for number in numbers for row in build.true_rows(number, self.streams[number]))

    def word(self, at):
        return struct.unpack_from(self.order + "I", self.data, at)[0]

    def set_word(self, at, value):
        struct.pack_into(self.order + "I", self.data, at, value % 2**32)

    def end(self, bank):
        return bank + 4 * self.word(bank) + 4

    def children(self, bank):
        at, found = bank + 8, []
        while at < self.end(bank):
            found.append(at)
            at = self.end(at)
        return found


@pytest.fixture(params="<>")
def sample(request):
    return Sample(request.param)


def garbage(kind, n_bytes):
    return bytes(n_bytes) if kind == "zeros" else random.Random(n_bytes).randbytes(n_bytes)


@pytest.mark.parametrize("kind", ["zeros", "random"])
@pytest.mark.parametrize("n_bytes", [1, 3, 4, 33, 1001, 70_000])
@pytest.mark.parametrize("place", ["start", "between blocks", "between frames"])
def test_inserted_bytes_are_skipped_exactly(sample, kind, n_bytes, place):
    at = {"start": 0, "between blocks": sample.frames[3] - 32, "between frames": sample.frames[4]}[place]
    sample.data[at:at] = garbage(kind, n_bytes)
    result = read(sample.data)
    assert result.hits == sample.hits
    assert [(row["severity"], row["byte_offset"], row["n_bytes"]) for row in result.findings] == [
        ("error", at, n_bytes)
    ]


@pytest.mark.parametrize("kind", ["zeros", "random"])
def test_garbage_after_the_last_block_is_an_error_and_no_cut_tail(sample, kind):
    result = read(sample.data + garbage(kind, 501))
    assert (result.hits, result.kinds, result.n_lost_bytes) == (sample.hits, {("skipped_bytes", "error")}, 501)


@pytest.mark.parametrize("kind", ["zeros", "random"])
@pytest.mark.parametrize("block", [0, 1, 2])
def test_an_overwritten_header_costs_no_frame(sample, kind, block):
    at = sample.frames[3 * block] - 32
    sample.data[at : at + 32] = garbage(kind, 32)
    result = read(sample.data)
    assert (result.hits, result.kinds, result.n_lost_bytes) == (sample.hits, {("skipped_bytes", "error")}, 32)


@pytest.mark.parametrize("kind", ["zeros", "random"])
def test_overwritten_frames_are_lost_and_no_others(sample, kind):
    start, stop = sample.frames[2], sample.frames[5]
    sample.data[start:stop] = garbage(kind, stop - start)
    result = read(sample.data)
    assert result.hits == sample.hits_of([4, 8, 24, 28, 32, 36])
    assert result.n_lost_bytes == stop - start


@pytest.mark.parametrize("kind", ["zeros", "random"])
def test_the_roc_banks_on_both_sides_of_a_hole_are_kept(sample, kind):
    start, stop = sample.children(sample.frames[1])[2], sample.children(sample.frames[2])[4]
    sample.data[start:stop] = garbage(kind, stop - start)
    kept = build.true_rows(8, sample.streams[8][:1]) + build.true_rows(12, sample.streams[12][3:])
    result = read(sample.data)
    assert result.hits == sorted(kept + sample.hits_of(set(sample.streams) - {8, 12}))
    assert result.n_lost_bytes == stop - start


def wrong_lengths(sample, bank):
    """Among them all that end where some later bank does, which are the hardest to see."""
    true = sample.word(bank)
    return {0, 1, 2**31, 2**32 - 1, 10**6, *range(max(true - 40, 0), true + 40), *range(true + 40, true + 400, 7)} - {
        true
    }


@pytest.mark.parametrize("block", [0, 2])
@pytest.mark.parametrize(("word", "name"), [(0, "bad_record_length"), (3, "bad_event_count")])
def test_a_wrong_block_length_or_event_count_costs_nothing(block, word, name):
    at = Sample().frames[3 * block] - 32 + 4 * word
    for value in (0, 1, 2, 9, 50, 100_000, 2**32 - 1):
        sample = Sample()
        sample.set_word(at, value)
        result = read(sample.data)
        assert (result.hits, result.kinds) == (sample.hits, {(name, "warning")}), value


@pytest.mark.parametrize("frame", [0, 2, 8])
@pytest.mark.parametrize("level", ["event", "stream info", "first ROC", "last ROC", "ROC's info"])
def test_a_wrong_length_above_the_payloads_costs_nothing(frame, level):
    good = Sample()
    event = good.frames[frame]
    info, first, *_, last = good.children(event)
    bank = {"event": event, "stream info": info, "first ROC": first, "last ROC": last, "ROC's info": first + 8}[level]
    swallowing = {(end - bank) // 4 - 1 for end in [*good.frames[frame + 2 :], *good.children(event)] if end > bank}
    for length in (wrong_lengths(good, bank) | swallowing) - {good.word(bank)}:
        sample = Sample()
        sample.set_word(bank, length)
        result = read(sample.data)
        assert (result.hits, result.kinds) == (sample.hits, {("bad_length", "warning")}), length
        assert [row["frame"] for row in result.findings] == [4 * frame + 4]


@pytest.mark.parametrize(("frame", "roc", "place"), [(0, 0, 0), (2, 1, 1), (4, 2, 0), (2, 4, 2), (8, 4, 2)])
def test_a_wrong_payload_length_loses_that_bank_unless_it_swallows_whole_ones(frame, roc, place):
    good, number = Sample(), 4 * frame + 4
    bank = good.children(good.children(good.frames[frame])[1 + roc])[1 + place]
    stream = good.streams[number][roc]
    port = list(stream.ports)[place]
    others = [row for row in good.hits if (row[0], *row[2:5]) != (number, stream.roc, stream.stream, port)]
    later_ends = [good.end(each) for each in good.children(good.children(good.frames[frame])[1 + roc])[2 + place :]]
    for length in wrong_lengths(good, bank):
        sample = Sample()
        sample.set_word(bank, length)
        result = read(sample.data)
        assert result.hits == (good.hits if bank + 4 * length + 4 in later_ends else others), length
        named = [row for row in result.findings if row["name"] in ("skipped_bytes", "bad_length")]
        assert [(row["frame"], row["roc"], row["port"]) for row in named] == [(number, stream.roc, port)], length
        assert (named[0]["severity"] == "error") == bool(named[0]["n_bytes"])


@pytest.mark.parametrize("n_kept", [1, 4, 10, 31, 32, 36, 42, 60, 77, 200, 401])
def test_a_cut_tail_is_routine_and_keeps_the_complete_frames(sample, n_kept):
    for start, numbers in ((sample.frames[6] - 32, range(4, 28, 4)), (sample.frames[7], range(4, 32, 4))):
        result = read(sample.data[: start + n_kept])
        assert (result.hits, result.kinds) == (sample.hits_of(numbers), {("truncated_tail", "info")})


def test_a_tail_cut_at_any_byte_gives_just_the_complete_frames():
    sample = Sample()
    for size in range(sample.frames[8], len(sample.data)):
        result = read(sample.data[:size])
        assert (result.hits, result.kinds) == (sample.hits_of(range(4, 36, 4)), {("truncated_tail", "info")}), size


@pytest.mark.parametrize("second", ["sro", "v6", "other byte order", "lz4"])
def test_a_file_appended_after_a_cut_tail_is_read(second):
    sample, streams = Sample(), build.random_streams(random.Random(1))
    events = [build.frame(100, streams)]
    appended = {
        "sro": build.block(events),
        "v6": build.file_header() + build.record(events),
        "other byte order": build.block(events, ">"),
        "lz4": build.file_header() + build.record(events, compression="lz4"),
    }[second]
    for size in range(sample.frames[7] + 1, sample.frames[8], 5):
        result = read(sample.data[:size] + appended)
        assert result.hits == sorted(sample.hits_of(range(4, 32, 4)) + build.true_rows(100, streams)), size
        assert (result.kinds, result.n_lost_bytes) == ({("cut_record", "error")}, size - sample.frames[7]), size


@pytest.mark.parametrize(
    ("words", "value"),
    [
        pytest.param([3], 0x12345678, id="its tag"),
        pytest.param([4], 0, id="its time slice segment"),
        pytest.param([5, 6, 7], 0, id="zeros for its clock"),
        pytest.param([5], 99, id="another frame number"),
        pytest.param([7], 5, id="another timestamp"),
        pytest.param(range(2, 11), 0, id="all of it"),
        pytest.param(range(11), 0xDEADBEEF, id="with the frame's header"),
        pytest.param([1], 0x12345678, id="only the frame's header"),
    ],
)
def test_the_roc_banks_give_the_time_that_the_stream_info_has_lost(sample, words, value):
    for word in words:
        sample.set_word(sample.frames[4] + 4 * word, value)
    result = read(sample.data)
    assert result.hits == sample.hits
    assert [(row["frame"], row["timestamp"]) for row in result.frames] == [(n, n * 65536) for n in sample.streams]
    assert 20 in {row["frame"] for row in result.findings}


def test_a_frame_with_no_readable_number_is_never_frame_zero():
    bare = build.bank(
        0xFF60, 0x10, 0, build.bank(0x1234, 0x20, 0, [0] * 4) + build.bank(7, 0x10, 0x21, build.bank(1, 0, 0, [5]))
    )
    result = read(build.block([build.frame(8, []), bare, build.frame(16, [])]))
    assert [row["frame"] for row in result.frames] == [8, 16]
    assert (result.hits, result.kinds, result.n_lost_bytes) == ([], {("skipped_bytes", "error")}, 4 * len(bare))


@pytest.mark.parametrize("damage", ["none", "garbage before", "event length", "ROC length", "block length"])
def test_payload_words_that_look_like_a_block_are_not_taken_for_one(damage):
    fake = build.block([build.frame(666, [Stream(9, {1: [hit(1, 4, 66)]})])])
    streams = [
        Stream(44, {3: list(struct.unpack(f"<{len(fake) // 4}I", fake))}, module=1),
        Stream(7, {1: [hit(2, 8, 7)]}),
    ]
    data = bytearray(build.sro_bytes([build.frame(number, streams) for number in (1, 2, 3, 4)]))
    if damage == "garbage before":
        data[:32] = garbage("random", 37)
    elif damage != "none":
        struct.pack_into("<I", data, {"block length": 0, "event length": 32, "ROC length": 76}[damage], 3)
    assert read(data).hits == [row for number in (1, 2, 3, 4) for row in build.true_rows(number, streams)]


@pytest.mark.parametrize("compression", ["lz4", "gzip"])
def test_a_compressed_record_that_does_not_unpack_is_skipped_alone(compression):
    sample = Sample()
    records = [build.record(sample.events[first : first + 3], compression=compression) for first in (0, 3, 6)]
    records[1] = records[1][:56] + b"\xff" * (len(records[1]) - 56)
    result = read(build.file_header() + b"".join(records))
    assert result.hits == sample.hits_of([4, 8, 12, 28, 32, 36])
    assert (result.kinds, result.n_lost_bytes) == ({("skipped_bytes", "error")}, len(records[1]) - 56)


@pytest.mark.parametrize("compression", [None, "lz4", "gzip"])
@pytest.mark.parametrize("word", [0, 3, 4, 6, 8])
def test_a_wrong_length_in_a_version_6_header_costs_no_frame(compression, word):
    sample = Sample()
    records = [build.record(sample.events[first : first + 3], compression=compression) for first in (0, 3, 6)]
    for value in (0, 20, 100, 700, 10**6, 2**32 - 1):
        for index in (1, 2):
            damaged = [bytearray(record) for record in records]
            struct.pack_into("<I", damaged[index], 4 * word, value)
            assert read(build.file_header() + b"".join(damaged)).hits == sample.hits, (value, index)


def n_bytes_unpacked(start, compression):
    """What the start of a record's body gives. Of LZ4, that is its whole sequences: literals, offset and match."""
    if compression != "lz4":
        return len(zlib.decompressobj(31).decompress(start) if compression else start)
    data, total = iter(start), 0

    def length(nibble):
        more = 255 if nibble == 15 else 0
        while more == 255:
            nibble += (more := next(data))
        return nibble

    with suppress(StopIteration):
        for token in data:
            n_literals = length(token >> 4)
            for _ in range(n_literals + 2):
                next(data)
            total += n_literals + length(token & 15) + 4
    return total


@pytest.mark.parametrize("compression", [None, "lz4", "gzip"])
def test_the_complete_frames_of_a_cut_record_are_kept(compression):
    sample = Sample()
    data = build.file_header() + build.record(sample.events, compression=compression)
    ends = [4 * N_FRAMES + 4 * sum(map(len, sample.events[: index + 1])) for index in range(N_FRAMES)]
    for size in range(116, len(data) - 40, 37):
        n_bytes, result = n_bytes_unpacked(data[112:size], compression), read(data[:size])
        assert result.hits == sample.hits_of(4 * index + 4 for index, end in enumerate(ends) if end <= n_bytes), size
        assert result.kinds - {("no_frames", "info")} == {("truncated_tail", "info")}, size


def test_a_record_that_unpacks_past_the_limit_is_skipped(monkeypatch):
    monkeypatch.setattr("evio2arrow.evio.compression.MAX_UNPACKED_BYTES", 1 << 20)
    huge, small = ([build.frame(n, [Stream(7, {1: [5] * size})])] for n, size in ((1, 300_000), (2, 1)))
    for compression in ("lz4", "gzip"):
        result = read(build.record(huge, compression=compression) + build.record(small))
        assert [row["frame"] for row in result.frames] == [2]
        assert "1 MiB" in result.findings[0]["message"]


def test_a_fault_in_every_frame_gives_few_rows_whose_counts_add_up():
    streams = [Stream(7, {port: [1 << 31 | 200] for port in range(1, 17)}, clock=(5, 5)), Stream(9, {1: []})]
    events = [build.frame(number, streams) for number in range(10, 510)]
    for event in events:
        event[2] += 1
    result = read(build.sro_bytes(events))
    assert len(result.hits) == 500 * 16
    assert len(result.findings) < 70
    totals = {name: sum(row["count"] for row in result.findings if row["name"] == name) for name, _ in result.kinds}
    assert totals == {"flag_words": 500 * 16, "roc_clock_mismatch": 500, "bad_length": 500}
