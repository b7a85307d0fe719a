"""Fill and garbage inside a payload: what is left out, and what must stay."""

import random
from collections import Counter

import pytest

from tests import build
from tests.build import Stream, hit
from tests.decode.test_counts import decode
from tests.reading import read

N_HITS = 2000
FILLS = {"zeros": b"\0", "ones": b"\xff", "spaces": b" ", "marker": b"\xde\xad\xbe\xef", "pattern": b"\x12\x34\x56\x78"}


def good_hits(generator, n_hits=N_HITS):
    times = generator.sample(range(16384), n_hits)
    return [hit(generator.randrange(16), 4 * time, 1 + int(generator.expovariate(1 / 250))) for time in times]


def damaged_file(seed, kind, start, size, order="<"):
    """Its bytes, its true hits, and where the damage begins. `start` is a byte of the payload in the middle."""
    generator = random.Random(seed)
    streams = [Stream(7, {port: good_hits(generator, n) for port, n in ((1, 40), (2, N_HITS), (3, 40))})]
    data = build.block([build.frame(1, streams)])
    at = data.index(build.to_bytes(streams[0].ports[2])) + start
    for words in streams[0].ports.values():
        data = data.replace(build.to_bytes(words), build.to_bytes(words, order))
    damage = generator.randbytes(size) if kind == "random" else (FILLS[kind] * size)[:size]
    return data[:at] + damage + data[at + size :], Counter(build.true_rows(1, streams)), at


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("start", [0, 1000, 1001, 1003, 4 * N_HITS - 4096])
@pytest.mark.parametrize("kind", [*FILLS, "random"])
def test_a_page_of_damage_is_skipped_at_the_cost_of_a_few_words(kind, start, order):
    data, truth, at = damaged_file(start, kind, start, 4096, order)
    result, margin = read(data), 3 + 6 * 4 * (kind == "random")  # the rest of a word, and six more
    (finding,) = [row for row in result.findings if row["name"] != "swapped_hit_words"]
    place = [finding[name] for name in ("name", "severity", "frame", "roc", "stream", "port", "count")]
    assert place == ["skipped_bytes", "error", 1, 7, 1, 2, 1]
    assert 0 <= at - finding["byte_offset"] <= margin
    assert 0 <= finding["byte_offset"] + finding["n_bytes"] - (at + 4096) <= margin
    assert not Counter(result.hits) - truth
    n_kept = truth.total() - finding["n_bytes"] // 4
    assert (len(result.hits), result.frames[0]["n_hits"], result.frames[0]["errors"]) == (n_kept, n_kept, 1)
    assert [row["n_words"] for row in result.ports] == [40, n_kept - 80, 40]
    assert sum(row[f"ch{channel}"] for row in decode(data)["scalers"] for channel in range(16)) == n_kept


@pytest.mark.parametrize(("kind", "size"), [("zeros", 8), ("ones", 8), ("marker", 16), ("random", 64)])
def test_short_stretches_are_skipped_too(kind, size):
    for seed in range(10):
        data, truth, _ = damaged_file(seed, kind, 400, size)
        result = read(data)
        assert not Counter(result.hits) - truth
        assert size <= result.n_lost_bytes <= size + 48


def test_a_bank_that_is_all_fill_takes_nothing_from_its_neighbours():
    streams = [Stream(7, {1: [5, 0], 2: [0] * 50, 3: [0, 6]})]
    result = read(build.sro_bytes([build.frame(number, streams) for number in range(100)]))
    kept = [streams[0]._replace(ports={1: [5, 0], 3: [0, 6]})]
    assert result.hits == sorted(row for number in range(100) for row in build.true_rows(number, kept))
    assert (result.n_lost_bytes, sum(row["count"] for row in result.findings)) == (100 * 200, 100)


def test_the_place_is_right_in_a_frame_that_was_rebuilt():
    data, _, at = damaged_file(0, "zeros", 1000, 400)
    first_bank = data.index(build.to_bytes([41, 1 << 16]))
    result = read(data[:first_bank] + build.to_bytes([20]) + data[first_bank + 4 :])
    skipped = [(row["byte_offset"], row["n_bytes"]) for row in result.findings if row["name"] == "skipped_bytes"]
    assert skipped == [(first_bank, 168), (at, 400)]
    assert (result.frames[0]["errors"], result.frames[0]["n_hits"]) == (2, N_HITS - 100 + 40)


def test_in_a_compressed_record_the_place_is_the_records():
    frame = build.frame(1, [Stream(7, {1: [0x01020304, *[0] * 100, 0x01020305]})])
    result = read(build.file_header() + build.record([frame], compression="lz4"))
    (finding,) = result.findings
    assert (finding["byte_offset"], finding["n_bytes"], len(result.hits)) == (56, None, 2)
    assert "400 unpacked bytes" in finding["message"]


def flagged_at_random(share, most_charge):
    generator = random.Random(0)
    words = [hit(3, 4 * time, generator.randrange(most_charge)) for time in range(5000)]
    return [word | (generator.random() < share) << 31 for word in words]


@pytest.mark.parametrize(
    "words",
    [
        pytest.param([hit(0, 0, 1)] * 1000, id="one hit many times"),
        pytest.param([5, 0, 6, 0], id="lone zeros"),
        pytest.param([5, 0xFFFFFFFF, 6], id="a lone flagged word"),
        pytest.param(flagged_at_random(0.05, 8192), id="flags here and there"),
        pytest.param(flagged_at_random(1, 128), id="flags on all, with the charges of hits"),
    ],
)
def test_what_could_be_data_is_kept(words):
    streams = [Stream(7, {1: words})]
    result = read(build.block([build.frame(1, streams)]))
    assert (result.hits, result.n_lost_bytes) == (sorted(build.true_rows(1, streams)), 0)


def test_other_modules_words_are_not_judged():
    result = read(build.block([build.frame(1, [Stream(44, {1: [0] * 2000}, module=1)])]))
    assert (result.frames[0]["non_fadc_words"], result.n_lost_bytes) == (2000, 0)
