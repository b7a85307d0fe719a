"""The counts made at conversion, against hits counted one by one."""

import random
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pytest

from evio2arrow import schema
from evio2arrow.decode.counts import HitCounts
from evio2arrow.pipeline.evio_input import EvioInput
from evio2arrow.pipeline.part import new_receipt
from tests import build
from tests.build import Stream, hit
from tests.reading import InMemory

BOARD = ("roc", "stream", "port")


def decode(data, tables=("scalers", "spectra")):
    source = EvioInput(InMemory(data), "memory.evio", len(data), "")
    rows = defaultdict(list)
    for part in source.plan(frozenset(tables)):
        for name, batch in source.read(part, new_receipt(part)):
            rows[name] += pa.table(batch).to_pylist()
    return rows


def bytes_of(frames):
    return build.sro_bytes([build.frame(number, streams) for number, streams in enumerate(frames, 1)])


def test_a_bank_with_words_is_a_row_of_scalers_and_a_channel_that_fired_one_of_spectra():
    words = [hit(2, 1020, 63), hit(2, 1024, 64), hit(15, 65532, 8191), 1 << 31 | hit(2, 0, 0)]
    rows = decode(bytes_of([[], [Stream(44, {3: [1, 2]}, 2, module=1), Stream(7, {1: words, 2: []})]]))
    assert [tuple(row.values()) for row in rows["scalers"]] == [
        (0, 1, 2, 131072, 7, 1, 1, 0, 1, 0, 0, 3, *[0] * 12, 1),
        (0, 1, 2, 131072, 44, 2, 3, 2, 0, *[0] * 16),
    ]
    assert [tuple(row.values()) for row in rows["spectra"]] == [
        (0, 7, 1, 1, 2, 3, 127, 0, [2, 1], [2, 1]),
        (0, 7, 1, 1, 15, 1, 8191, 1, [0] * 127 + [1], [0] * 63 + [1]),
    ]
    assert "hits" not in rows


@pytest.mark.parametrize("tables", [(), ("scalers",), ("spectra",), ("hits",), ("dcrb_hits",), ("dcrb_occupancy",)])
def test_only_the_large_tables_that_are_asked_for_are_given(tables):
    assert set(decode(bytes_of([build.random_streams(random.Random(0))]), tables)) == {*tables, *schema.SMALL_TABLES}


def test_a_channel_with_more_hits_than_a_tally_holds_is_counted_exactly():
    words, counts = np.full(1 << 20, hit(3, 0, 8191), np.uint32), HitCounts(0, ["spectra"])
    for _ in range(33):
        assert not list(counts.add(dict.fromkeys(BOARD, np.ones(1, int)), np.array([len(words)]), words))
    ((_, spectra),) = counts.finish()
    assert [spectra[name].to_pylist() for name in ("time_hist", "charge_sum")] == [[[33 << 20]], [8191 * 33 << 20]]


def test_counts_agree_with_the_words_across_parts_windows_and_chunks(monkeypatch):
    monkeypatch.setattr("evio2arrow.pipeline.evio_input.MIN_PART_BYTES", 1 << 14)
    monkeypatch.setattr("evio2arrow.evio.reader.WINDOW_BYTES", 3000)
    monkeypatch.setattr("evio2arrow.decode.counts.CHUNK_ITEMS", 37)
    monkeypatch.setattr("evio2arrow.decode.counts.GROUP_ROWS", 50)
    monkeypatch.setattr("evio2arrow.decode.counts.BLOCK_BANKS", 7)
    generator = random.Random(1)
    frames = [build.random_streams(generator, 30)[max(4 - number // 5, 0) :] for number in range(60)]
    hits = [row for number, streams in enumerate(frames, 1) for row in build.true_rows(number, streams)]
    rows = decode(bytes_of(frames), [*schema.COUNT_TABLES, *schema.DCRB_TABLES])

    scalers, sums = Counter(), Counter()
    for row in rows["scalers"]:
        scalers.update({(row["frame"], *map(row.get, BOARD), ch): row[f"ch{ch}"] for ch in range(16)})
    assert +scalers == Counter((row[0], *row[2:6]) for row in hits)
    for row in rows["spectra"]:
        for name in ("charge_hist", "time_hist"):
            sums.update({(*map(row.get, BOARD), row["channel"], name, bin): n for bin, n in enumerate(row[name])})
        sums[*map(row.get, BOARD), row["channel"]] += row["charge_sum"]
    truth = Counter()
    for _, _, *address, t_ns, charge in hits:
        truth.update([(*address, "charge_hist", charge // 64), (*address, "time_hist", t_ns // 1024)])
        truth[*address] += charge
    assert +sums == truth

    first_frames = {(row["part"], row["frame"] - row["part_event"]) for row in rows["scalers"]}
    assert len(first_frames) == len(dict(first_frames)) == len({row["part"] for row in rows["ports"]}) > 2
    occupancy = Counter()
    for row in rows["dcrb_occupancy"]:
        occupancy[*map(row.get, BOARD), row["channel"]] += row["n_hits"]
    assert occupancy == Counter((*map(row.get, BOARD), row["channel"]) for row in rows["dcrb_hits"]) != Counter()
