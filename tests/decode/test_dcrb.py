import random

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evio2arrow
from evio2arrow.decode import dcrb
from tests.build import Stream, frame, hit, random_streams, sro_bytes, write

pytestmark = pytest.mark.filterwarnings("ignore:.*gives no fADC250 hits")

COLUMNS = ["frame", "timestamp", "roc", "stream", "port", "channel", "t_ns"]


def bit_by_bit(words):
    """Channel and time of each hit, from the table of the format."""
    for first, second in zip(words[::2], words[1::2], strict=False):
        group, t_ns = first >> 29, (second >> 19 & 0x7FF) * 32
        for bit in range(48):
            is_set = first >> bit & 1 if bit < 29 else second >> (bit - 29) & 1
            if is_set and group in (0, 1):
                yield 48 * group + bit, t_ns


def true_rows(frames):
    return sorted(
        (number, number * 65536, stream.roc, stream.stream, port, *found)
        for number, streams in enumerate(frames)
        for stream in streams
        if stream.module == 1
        for port, words in stream.ports.items()
        for found in bit_by_bit(words)
    )


def converted(folder, frames, dcrb=True):
    raw = folder / "sro_000001.evio.00000"
    if not raw.exists():
        write(raw, sro_bytes([frame(number, streams) for number, streams in enumerate(frames)]))
    return evio2arrow.convert(raw, folder / "out", dcrb=dcrb, workers=1)


def rows(data):
    return sorted(data.dcrb_hits.select(COLUMNS).collect().rows())


def counted(data, name):
    return data.checks.filter(pl.col("name") == name).collect()["count"].sum()


def test_literal_words_give_the_edges_of_each_field(tmp_path):
    words = [0x10000001, 0x00080000, 0x20000000, 0x3FFC0001, 0x00000002, 0xC0000000]
    data = converted(tmp_path, [[Stream(44, {3: words}, module=1)]])
    assert [row[-2:] for row in rows(data)] == [(0, 32), (1, 0), (28, 32), (77, 65504), (95, 65504)]
    assert data.hits.collect().is_empty()


WORDS = st.lists(st.integers(0, 2**32 - 1) | st.integers(0, 2**30 - 1) | st.sampled_from([0, 0x3FFFFFFF]), max_size=9)


@settings(max_examples=20)
@given(st.lists(st.tuples(WORDS, WORDS, WORDS), min_size=1, max_size=5), st.sampled_from([1, 3, 1 << 18]))
def test_any_words_equal_a_bit_by_bit_decoding(tmp_path_factory, banks, group_pairs):
    frames = [
        [Stream(53, {3: a, 4: b}, module=1), Stream(7, {1: [hit(1, 8, 9)]}), Stream(44, {5: c}, 2, module=1)]
        for a, b, c in banks
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dcrb, "MAX_GROUP_PAIRS", group_pairs)
        data = converted(tmp_path_factory.mktemp("dcrb"), frames)
    every = [words for three in banks for words in three]
    assert rows(data) == true_rows(frames)
    assert counted(data, "dcrb_odd_word") == sum(len(words) % 2 for words in every)
    assert counted(data, "dcrb_invalid_group") == sum(word >> 29 > 1 for words in every for word in words[:-1:2])


def test_the_table_can_be_added_later_and_stays(tmp_path):
    frames = [random_streams(random.Random(seed)) for seed in range(20)]
    frames[4][2].ports[3] += [0xE0000001, 0, 5]
    hits = converted(tmp_path, frames, dcrb=False).hits.collect()
    with pytest.raises(evio2arrow.Evio2ArrowError, match="--dcrb"):
        rows(evio2arrow.open(tmp_path / "out"))
    for with_dcrb in (True, True, None):
        data = converted(tmp_path, frames, dcrb=with_dcrb)
        assert rows(data) == true_rows(frames) != []
        assert data.hits.collect().equals(hits)
        assert (counted(data, "dcrb_invalid_group"), counted(data, "dcrb_odd_word")) == (1, 1)
        assert data.check().ok


def test_a_run_with_no_drift_chamber_has_an_empty_table(tmp_path):
    data = converted(tmp_path, [[Stream(7, {1: [hit(1, 8, 9)]})]])
    assert rows(data) == []
    assert data.sql("SELECT count(*) FROM dcrb_hits").item() == 0


def test_a_big_endian_file_gives_the_same_hits(tmp_path):
    frames = [[Stream(44, {3: [0x20000005, 0x00180002], 4: [7, 0x100]}, module=1)]]
    write(tmp_path / "sro_000001.evio.00000", sro_bytes([frame(0, frames[0])], order=">"))
    assert rows(converted(tmp_path, frames)) == true_rows(frames)
