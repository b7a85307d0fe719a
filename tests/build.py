"""EVIO files made from literal words, by the format's description and with none of the package's code."""

import gzip
import struct
from pathlib import Path
from typing import NamedTuple

import lz4.block
import polars as pl

DATA = Path(__file__).parent / "data"
SHARED = Path(__file__).parents[2] / "shared" / "samples"
COLUMNS = ["frame", "timestamp", "roc", "stream", "port", "channel", "t_ns", "charge"]


def hit(channel, t_ns, charge):
    return t_ns // 4 << 17 | channel << 13 | charge


def bank(tag, kind, num, contents):
    return [len(contents) + 1, tag << 16 | kind << 8 | num, *contents]


class Stream(NamedTuple):
    """One ROC bank. `ports` has each port's words; `mapped` overrides the ports that its map lists."""

    roc: int
    ports: dict
    stream: int = 1
    module: int = 0
    mapped: list | None = None
    clock: tuple | None = None


def clock_words(tag, number, timestamp):
    return [tag << 24 | 0x010003, number, timestamp & 0xFFFFFFFF, timestamp >> 32]


def roc_bank(stream, number, timestamp):
    entries = [stream.module << 8 | port for port in (stream.ports if stream.mapped is None else stream.mapped)]
    pad = len(entries) % 2
    packed = [low | high << 16 for low, high in zip(entries[::2], [*entries[1::2], 0], strict=False)]
    segments = [
        *clock_words(0x31, *(stream.clock or (number, timestamp))),
        0x41050000 | pad << 23 | len(packed),
        *packed,
    ]
    payloads = [word for port, words in stream.ports.items() for word in bank(port, 0, int(not words), words)]
    return bank(stream.roc, 0x10, 0x20 | stream.stream, bank(0xFF30, 0x20, 0x20 | stream.stream, segments) + payloads)


def frame(number, streams, timestamp=None):
    timestamp = number * 65536 if timestamp is None else timestamp
    info = bank(0xFF31, 0x20, 0, [*clock_words(0x32, number, timestamp), 0x42010002, 0x00070021, 0x00070021])
    return bank(0xFF60, 0x10, 0, info + [word for stream in streams for word in roc_bank(stream, number, timestamp)])


def true_rows(number, streams, timestamp=None):
    timestamp = number * 65536 if timestamp is None else timestamp
    return [
        (number, timestamp, stream.roc, stream.stream, port, word >> 13 & 15, (word >> 17 & 0x3FFF) * 4, word & 0x1FFF)
        for stream in streams
        if stream.module == 0
        for port, words in stream.ports.items()
        for word in words
    ]


def random_streams(random, most_hits=6):
    """Two fADC250 crates of two streams, and a DCRB crate."""

    def hits():
        charges = [min(1 + int(random.expovariate(1 / 250)), 8191) for _ in range(random.randint(0, most_hits))]
        return [hit(random.randrange(16), 4 * random.randrange(16384), charge) for charge in charges]

    def masks():
        pairs = [(1 << random.randrange(30), random.randrange(2048) << 19) for _ in range(random.randint(0, 3))]
        return [word for pair in pairs for word in pair]

    fadcs = [Stream(roc, {port: hits() for port in range(s, 7, 2)}, s) for roc in (7, 300) for s in (1, 2)]
    return [*fadcs[:2], Stream(44, {port: masks() for port in (3, 4)}, module=1), *fadcs[2:]]


def to_bytes(words, order="<"):
    return struct.pack(f"{order}{len(words)}I", *words)


def block(events, order="<"):
    """As the SRO hardware writes it."""
    words = [word for event in events for word in event]
    return to_bytes([8 + len(words), 1, 8, len(events), 0, 4, 0, 0xC0DA0100, *words], order)


def file_header(order="<"):
    return to_bytes([0x4556494F, 0, 14, 0, 0, 0x10000006, 0, 0xC0DA0100, 0, 0, 0, 0, 0, 0], order)


def record(events, order="<", compression=None):
    """Of version 6."""
    words = [word for event in events for word in event]
    body = to_bytes([*(4 * len(event) for event in events), *words], order)
    if compression:
        body = gzip.compress(body, mtime=0) if compression == "gzip" else lz4.block.compress(body, store_size=False)
    pad = -len(body) % 4
    n_words = (len(body) + pad) // 4
    packing = {"lz4": 1, "gzip": 3}[compression] << 28 | n_words if compression else 0
    header = [14 + n_words, 1, 14, len(events), 4 * len(events), pad << 24 | 6, 0, 0xC0DA0100, 4 * len(words), packing]
    return to_bytes([*header, 0, 0, 0, 0], order) + body + bytes(pad)


def sro_bytes(events, per_block=3, order="<"):
    return b"".join(block(events[start : start + per_block], order) for start in range(0, len(events), per_block))


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def rows_of(hits):
    """Sorted tuples, from a Polars frame or an Arrow table."""
    table = hits if isinstance(hits, pl.LazyFrame) else pl.DataFrame(hits).lazy()
    return sorted(table.select(COLUMNS).collect().rows())
