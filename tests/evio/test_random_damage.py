"""Whatever is done to a file, every untouched frame comes back exactly.

`python -m tests.evio.test_random_damage SECONDS` goes on with further seeds for that long.
"""

import random
import struct
import sys
import time
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress
from unittest import mock

import pytest

from evio2arrow.errors import InputError
from tests import build
from tests.reading import read

TELLING_WORDS = [
    *(0, 4, 6, 8, 14, 0xC0DA0100, 0x0001DAC0, 0x4556494F, 0x104, 0x30000006, 0x10000010, 0x30000010, 2**31, 2**32 - 1),
    *(0xFF601000, 0xFF681000, 0xFF312000, 0xFF302021, 0xFFD10100, 0x32010003, 0x31010003, 0x41050000, 0x4201FFFF),
]


def make_file(generator):
    """The bytes, and each frame's true hits and the bytes that it depends on."""
    order, container = generator.choice("<>"), generator.choice(["sro", "sro", "v6", "lz4", "gzip"])
    compression = container if container in ("lz4", "gzip") else None
    data, frames, number = bytearray(b"" if container == "sro" else build.file_header(order)), [], 0
    for _ in range(generator.randint(1, 6)):
        events, truths = [], []
        for _ in range(generator.randint(1, 4)):
            number += 4
            streams = build.random_streams(generator, generator.choice([2, 6, 30]))
            events.append(build.frame(number, streams))
            truths.append((number, sorted(build.true_rows(number, streams))))
            if generator.random() < 0.1:
                events.append(generator.choice([build.bank(0xFFD0, 1, 0, [1, 2, 3]), build.bank(5, 1, 0, [7] * 9)]))
                truths.append(None)
        start = len(data)
        data += build.block(events, order) if container == "sro" else build.record(events, order, compression)
        at = len(data) - 4 * sum(map(len, events))
        for event, truth in zip(events, truths, strict=True):
            if truth:
                frames.append((*truth, (start, len(data)) if compression else (at, at + 4 * len(event))))
            at += 4 * len(event)
    return data, frames, order


def make_capture(generator):
    """Likewise for a ROC's own blocks: with framing words, without them, or with many banks to a block."""
    order, layout = generator.choice("<>"), generator.choice(["framed", "bare", "many"])
    data, slices, number = bytearray(), [], 0
    for _ in range(generator.randint(3, 14)):
        banks, truths = [], []
        for _ in range(generator.randint(1, 4) if layout == "many" else 1):
            number += 1
            stream = generator.choice(build.random_streams(generator, generator.choice([2, 6, 30])))
            banks.append(build.roc_bank(stream, number, number * 65536))
            truths.append((number, sorted(build.true_rows(number, [stream]))))
        block = build.block(banks, order)
        data += (build.to_bytes([1, len(block)], order) if data and layout == "framed" else b"") + block
        at = len(data) - len(block) + 32
        for bank, truth in zip(banks, truths, strict=True):
            slices.append((*truth, (at, at := at + 4 * len(bank))))
    return data, slices, order


def damage(generator, data, order):
    """Changes the data, and gives the stretches of the original that were touched."""
    touched = []
    for start in sorted((generator.randrange(len(data)) for _ in range(generator.randint(1, 4))), reverse=True):
        size = generator.choice([1, 2, 4, 8, 31, 32, 100, 700, 2000])
        kind = generator.choice(["zeros", "random", "ones", "insert", "delete", "word", "bit", "cut"])
        if kind == "word":
            start, size = start & ~3, 4
            value = generator.choice([0, 1, generator.randrange(300), generator.randrange(3000), 2**31, 2**32 - 1])
            new = struct.pack(order + "I", value)
        elif kind == "bit":
            size, new = 1, bytes([data[min(start, len(data) - 1)] ^ 1 << generator.randrange(8)])
        else:
            new = {"zeros": bytes(size), "ones": b"\xff" * size, "delete": b"", "cut": b""}.get(
                kind, generator.randbytes(size)
            )
            size = {"insert": 0, "cut": 10**9}.get(kind, size)
        if start and not (touched and start + size > touched[-1][0]):
            data[start : start + size] = new
            # A header that has lost some of its first 8 bytes cannot be told from a cut in what is before it.
            touched.append((start - 8 * (kind == "delete"), start + size))
    return touched


@contextmanager
def tiny_parts(generator):
    """So that small files cross the edges of parts and windows as large ones do."""
    with (
        mock.patch("evio2arrow.pipeline.evio_input.MIN_PART_BYTES", generator.choice([700, 2048])),
        mock.patch("evio2arrow.evio.reader.WINDOW_BYTES", generator.choice([500, 1500, 10**6])),
        mock.patch("evio2arrow.evio.reader.GROWTH_BYTES", 64),
        mock.patch("evio2arrow.evio.window.GROWTH_BYTES", 64),
        mock.patch("evio2arrow.evio.window.SEARCH_BYTES", 256),
    ):
        yield


def check_seed(seed, make=make_file):
    generator = random.Random(seed)
    data, frames, order = make(generator)
    touched = damage(generator, data, order)
    untouched = [
        frame for frame in frames if all(stop <= frame[2][0] or start >= frame[2][1] for start, stop in touched)
    ]
    try:
        result = read(data)
        with tiny_parts(generator):
            in_parts = read(data)
    except InputError:
        assert not untouched
        return
    for reading in (result, in_parts):
        hits, frames = Counter(reading.hits), {(row["frame"], row["n_hits"]) for row in reading.frames}
        for number, truth, _ in untouched:  # one changed byte in an LZ4 record can give another frame this number
            assert (Counter(truth) - hits, (number, len(truth)) in frames) == ({}, True), number
        assert sum(row["n_hits"] for row in reading.frames) == len(reading.hits)
        assert reading.n_lost_bytes <= len(data)
    assert [row["byte_offset"] for row in in_parts.frames] == [row["byte_offset"] for row in result.frames]


def check_mangled(seed, make=make_file):
    """Header words and pieces of the file, strewn about. All that can be asked is an orderly end."""
    generator = random.Random(seed)
    data, _, order = make(generator)
    for _ in range(generator.choice([1, 3, 10, 50])):
        source, target = (generator.randrange(len(data)) & ~generator.choice([0, 3, 3, 3]) for _ in range(2))
        word = struct.pack(order + "I", generator.choice([*TELLING_WORDS, generator.randrange(64)]))
        piece = generator.choice([word, data[source : source + generator.choice([4, 8, 20, 56, 300])]])
        target = generator.choice([target, 4 * generator.randrange(30)])
        data[target : target + generator.choice([0, len(piece), len(piece)])] = piece
    with suppress(InputError), tiny_parts(generator) if seed % 2 else nullcontext():
        result = read(data)
        assert sum(row["n_hits"] for row in result.frames) == len(result.hits)
        assert result.n_lost_bytes <= len(data)


def payloads_of(streams):
    """For each payload bank of these frames in blocks of 3: where its ROC bank starts, its own bytes, and its hits."""
    at = 0
    for index, (number, crates) in enumerate(streams.items()):
        at += 32 * (index % 3 == 0) + 4 * len(build.frame(number, []))
        for stream in crates:
            roc_start, at = at, at + 4 * len(build.roc_bank(stream, number, 0))
            start = at - sum(8 + 4 * len(words) for words in stream.ports.values())
            for port, words in stream.ports.items():
                rows = build.true_rows(number, [stream._replace(ports={port: words})])
                yield roc_start, at, start, (start := start + 8 + 4 * len(words)), rows


@pytest.mark.parametrize("fill", [0, 0xFF])
def test_a_hole_costs_the_banks_that_it_touches_and_the_rest_of_a_roc_bank_that_lost_its_head(fill):
    for seed in range(150):
        generator = random.Random(seed)
        streams = {number: build.random_streams(generator, 20) for number in range(1, 8)}
        data = bytearray(build.sro_bytes([build.frame(*pair) for pair in streams.items()]))
        start = 4 * generator.randrange(len(data) // 8)
        stop = start + 4 * generator.randrange(100, 250)
        data[start:stop] = bytes([fill]) * (stop - start)
        # A bank is sure if the next two words are whole, or it ends its ROC bank. A ROC bank may lose its length.
        kept = [
            row
            for roc_start, roc_end, _, end, rows in payloads_of(streams)
            for row in rows
            if roc_start + 4 >= stop or end + 8 * (end < roc_end) <= start
        ]
        assert read(data).hits == sorted(kept), seed


@pytest.mark.parametrize("kind", ["zeros", "random"])
def test_a_hole_invents_no_hit(kind):
    for seed in range(150):
        generator = random.Random(seed)
        streams = {number: build.random_streams(generator, 20) for number in range(1, 8)}
        data = bytearray(build.sro_bytes([build.frame(*pair) for pair in streams.items()]))
        start, size = 4 * generator.randrange(len(data) // 8), generator.randrange(200, 1000)
        data[start : start + size] = bytes(size) if kind == "zeros" else generator.randbytes(size)
        result, truth = read(data), {row for pair in streams.items() for row in build.true_rows(*pair)}
        # Garbage over only the last words of a ROC bank may pass for hits, as half of it has no flag.
        assert len(set(result.hits) - truth) <= (0 if kind == "zeros" else 3), seed
        assert result.n_lost_bytes >= size - 12, seed


@pytest.mark.parametrize("seed", [621410196, 647738456, 208330623])
def test_rare_cases_that_fuzzing_has_found(seed):
    check_seed(seed)


@pytest.mark.parametrize("make", [make_file, make_capture])
def test_mangled_files_end_in_an_orderly_way(make):
    for seed in range(150):
        check_mangled(seed, make)


def test_untouched_bare_banks_come_back_exactly():
    for seed in [*range(150), 2776]:  # in the last, a shortened bank with no header passes for a user's event
        check_seed(seed, make_capture)


@pytest.mark.parametrize("first_seed", range(0, 300, 50))
def test_untouched_frames_come_back_exactly(first_seed):
    for seed in range(first_seed, first_seed + 50):
        check_seed(seed)


if __name__ == "__main__":
    first = seed = random.randrange(10**9)
    deadline = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < deadline:
        started = time.monotonic()
        try:
            for make in (make_file, make_capture):
                check_seed(seed, make)
                check_mangled(seed, make)
        except Exception as error:
            print(f"seed {seed}: {type(error).__name__}: {str(error)[:100]}", flush=True)
        if time.monotonic() - started > 5:
            print(f"seed {seed}: slow", flush=True)
        seed += 1
    print(f"{4 * (seed - first):,} files from seed {first}")
