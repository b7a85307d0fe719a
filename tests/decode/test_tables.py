"""What banks mean, on literal words."""

import random
import struct

import pytest

from tests import build
from tests.build import Stream, hit
from tests.reading import read


def read_frames(*frames):
    return read(build.sro_bytes([build.frame(number, streams) for number, streams in enumerate(frames, 1)]))


def places(result, name):
    return [(row["frame"], row["roc"], row["port"], row["count"]) for row in result.findings if row["name"] == name]


@pytest.mark.parametrize(
    ("word", "fields"),
    [(0x4D1E0B51, (0, 39484, 2897)), (0x7FFFFFFF, (15, 65532, 8191)), (0x00022001, (1, 4, 1)), (0x80022001, (1, 4, 1))],
)
def test_a_hit_word_is_channel_time_and_charge(word, fields):
    data = build.block([build.frame(2**32 - 1, [Stream(60000, {999: [word]}, 3, mapped=[1])], 2**62 + 5)])
    assert read(data).hits == [(2**32 - 1, 2**62 + 5, 60000, 3, 999, *fields)]


def test_ports_and_frames_count_what_each_sent():
    fadc, dcrb = (
        Stream(7, {1: [5, 6, 1 << 31 | 200], 3: []}, mapped=[1, 3, 5]),
        Stream(44, {3: [1, 2, 3, 4]}, 2, module=1),
    )
    result = read_frames([fadc, dcrb], [fadc])
    assert [tuple(row.values())[1:] for row in result.ports] == [
        # roc, stream, port, module, banks, empty, unmapped, words, flag words, live frames
        (7, 1, 1, 0, 2, 0, 0, 6, 2, 2),
        (7, 1, 3, 0, 2, 2, 0, 0, 0, 2),
        (7, 1, 5, 0, 0, 0, 0, 0, 0, 2),
        (44, 2, 3, 1, 1, 0, 0, 4, 0, 1),
    ]
    columns = ("n_hits", "non_fadc_words", "n_ais_entries", "n_ais_distinct", "live_streams", "byte_offset")
    assert [result.frames[0][name] for name in columns] == [3, 4, 2, 1, [7 * 16 + 1, 44 * 16 + 2], 32]
    assert places(result, "flag_words") == [(1, 7, 1, 1), (2, 7, 1, 1)]
    assert places(result, "missing_bank") == [(1, 7, 5, 1), (2, 7, 5, 1)]


def test_an_unmapped_bank_is_an_fadc250s_unless_its_crate_shows_only_other_modules():
    unmapped = [
        Stream(roc, {9: [hit(1, 8, 50), 3]}, module=module, mapped=[0]) for roc, module in ((7, 0), (44, 0), (5, 0))
    ]
    result = read_frames(unmapped, [Stream(7, {1: []}), Stream(44, {3: []}, module=1)])
    assert {row[2] for row in result.hits} == {5, 7}
    assert result.frames[0]["non_fadc_words"] == 2
    assert places(result, "unmapped_bank") == [(1, 7, 9, 1), (1, 44, 9, 1), (1, 5, 9, 1)]


def test_the_first_frames_tell_later_parts_which_crates_hold_dcrbs(monkeypatch):
    monkeypatch.setattr("evio2arrow.pipeline.evio_input.MIN_PART_BYTES", 1024)
    result = read_frames([Stream(44, {3: [1, 2]}, module=1)], *[[Stream(44, {3: [1, 2]}, mapped=[0])]] * 100)
    assert len({row["part"] for row in result.ports}) > 3
    assert (result.hits, result.counts["non_fadc_words"]) == ([], 202)


def test_a_roc_bank_with_no_stream_info_is_read_as_fadc250():
    frame = build.frame(3, [])
    frame += build.bank(7, 0x10, 0x21, build.bank(2, 0x0F, 0, [hit(1, 8, 50)]))
    frame[0] = len(frame) - 1
    assert read(build.block([frame])).hits == [(3, 3 * 65536, 7, 1, 2, 1, 8, 50)]


def test_one_rocs_clock_is_named_and_its_hits_keep_the_frames_time():
    streams = [Stream(7, {1: [5]}), Stream(8, {1: [6]}, clock=(9, 9)), Stream(9, {1: [7]})]
    result = read_frames(streams)
    assert result.hits == build.true_rows(1, streams)
    assert places(result, "roc_clock_mismatch") == [(1, 8, None, 1)]


def test_an_averaged_timestamp_is_not_overruled_by_rocs_that_disagree():
    streams = [Stream(roc, {1: [5]}, clock=(1, 65530 + roc)) for roc in (1, 2, 9, 12)]
    assert read_frames(streams).frames[0]["timestamp"] == 65536


@pytest.mark.parametrize(
    ("index", "bits", "name", "port"),
    [
        (12, 0x80, "roc_error_flag", None),
        (-2, 0x80, "payload_error_flag", 4),
        (-2, 0x02, "data_discarded", 4),
        (-4, 1 << 15, "payload_error_flag", 4),
        (-4, 1 << 13, "data_discarded", 4),
    ],
)
def test_error_and_discard_bits_are_named_and_cost_no_hit(index, bits, name, port):
    streams = [Stream(7, {4: [5]})]
    frame = build.frame(1, streams)
    frame[index] |= bits
    result = read(build.block([frame]))
    assert (result.hits, result.kinds) == (build.true_rows(1, streams), {(name, "warning")})
    assert places(result, name) == [(1, 7, port, 1)]


def test_a_filler_is_not_live():
    result = read_frames([Stream(7, {1: [5]})], [Stream(7, {})], [Stream(7, {1: []})])
    assert [row["live_streams"] for row in result.frames] == [[113], [], [113]]
    assert places(result, "filler_stream") == [(2, 7, None, 1)]
    assert {row["n_live_frames"] for row in result.ports} == {2}


def test_hit_words_in_the_other_byte_order_are_put_right_frame_by_frame():
    def swapped(stream):
        ports = {port: list(struct.unpack(f">{len(w)}I", build.to_bytes(w))) for port, w in stream.ports.items()}
        return stream._replace(ports=ports)

    frames = [build.random_streams(random.Random(seed), 30) for seed in range(4)]
    result = read_frames(frames[0], [swapped(s) for s in frames[1]], frames[2], [swapped(s) for s in frames[3]])
    assert result.hits == sorted(row for n, streams in enumerate(frames, 1) for row in build.true_rows(n, streams))
    assert result.counts["frames_with_swapped_hits"] == 2
    assert result.kinds == {("swapped_hit_words", "info")}


def test_flag_words_do_not_pass_for_the_other_byte_order():
    streams = [Stream(7, {1: [(index % 4 == 0) << 31 | hit(3, 400 * index, 20 + index) for index in range(100)]})]
    assert read_frames(streams).hits == sorted(build.true_rows(1, streams))


def test_banks_of_every_size_survive_the_cut_into_row_groups(monkeypatch):
    monkeypatch.setattr("evio2arrow.decode.payloads.plan_row_groups.__defaults__", (37,))
    monkeypatch.setattr("evio2arrow.evio.reader.WINDOW_BYTES", 2000)
    generator = random.Random(0)
    frames = [
        [Stream(roc, {1: [generator.getrandbits(31) for _ in range(size)]}) for roc in (9, 2)] for size in range(100)
    ]
    truth = sorted(row for n, streams in enumerate(frames, 1) for row in build.true_rows(n, streams))
    assert read_frames(*frames).hits == truth
