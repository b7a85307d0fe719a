"""An EVIO frame as a CHORD dump, and the rows that such dumps give back."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from evio2arrow import schema
from evio2arrow.arrays import Array, distinct, empty, repeat, rows_to_batch, run_starts, to_batch
from evio2arrow.decode import fadc250
from evio2arrow.decode.counts import Counted, HitCounts
from evio2arrow.decode.dumps.metadata import INTEGERS, is_of_type, table_of
from evio2arrow.decode.dumps.origin import origin_of
from evio2arrow.dumps import ChordFrame, Dump
from evio2arrow.errors import InputError

KEY = "hits"
SOURCE_NAME = "evio2arrow fADC250"  # stands where kotekan names its telescope, and marks these dumps
GROUP_ROWS = 1 << 19

# The columns of the array, each with the most that an EVIO file can give it.
FIELDS = {
    "roc": 0xFFFF,
    "stream": schema.STREAMS_PER_ROC - 1,
    "port": 0xFFFF,
    "channel": fadc250.CHANNEL.max,
    "t_ns": fadc250.TIME.max * fadc250.SAMPLE_NS,
    "charge": fadc250.CHARGE.max,
}
_MOST = np.array(list(FIELDS.values()), np.uint32)
_N_STREAM_CODES = (FIELDS["roc"] + 1) * schema.STREAMS_PER_ROC

# The columns of `frames` that a dump carries. The others describe the EVIO file, or words that are not dumped.
CARRIED = ("frame", "timestamp", "errors", "warnings", "n_ais_entries", "n_ais_distinct", "live_streams")
_ENTRY_TYPES = dict.fromkeys(["run", *CARRIED], schema.QUANTITY) | {"live_streams": INTEGERS}


def to_chord(frame: Mapping[str, Any], hits: Array, **more: str) -> ChordFrame:
    """From a row of `frames`, with its `run` and `file`, and an int32 array with a column for each of FIELDS."""
    origin = {"run": frame["run"], "source_file": frame["file"], "field_names": list(FIELDS)}
    return ChordFrame(
        data=hits,
        name=KEY,
        dim_names=["hit", "field"],
        telescope_name=SOURCE_NAME,
        seq_length_nsec=fadc250.SAMPLE_NS,
        gps_time_enabled=False,
        extra=origin | {name: frame[name] for name in CARRIED} | more,
    )


def holds_hits(dump: Dump) -> bool:
    return dump.metadata.get("telescope_name") == SOURCE_NAME


def check_hits(dump: Dump) -> None:
    """Metadata has no checksum, and queries rely on the ranges of the fields."""
    metadata, hits = dump.metadata, dump.arrays.get(KEY)
    for name, kind in _ENTRY_TYPES.items():
        if not is_of_type(metadata.get(name), kind):
            raise InputError(f"{dump.path}: its entry '{name}' is missing or is not of type {kind}")
    if metadata["run"] < 0 or not all(0 <= code < _N_STREAM_CODES for code in metadata["live_streams"]):
        raise InputError(f"{dump.path}: its entry 'run' or 'live_streams' is out of range")
    origin_of(dump)
    is_table = hits is not None and hits.dtype == np.int32 and hits.shape[1:] == (len(FIELDS),)
    if hits is None or not is_table or metadata.get("field_names") != list(FIELDS):
        raise InputError(f"{dump.path}: it should have an int32 array '{KEY}' with the fields {', '.join(FIELDS)}")
    if (hits.view(np.uint32) > _MOST).any():
        raise InputError(f"{dump.path}: array '{KEY}' has values that no fADC250 hit can have")


class HitDumps:
    """Gives `hits`, their counts, `frames` and `ports`, which has those with hits and the `known_ports`."""

    def __init__(self, part: int, known_ports: Iterable[int]) -> None:
        self._part, self._counts = part, HitCounts(part, schema.COUNT_TABLES)
        self._frames: list[dict[str, Any]] = []
        self._waiting: list[Array] = []
        self._n_waiting = 0
        self._n_banks, self._n_live = Counter[int](), Counter[int]()
        self._n_words = Counter(dict.fromkeys(known_ports, 0))

    def add(self, dump: Dump, event_index: int) -> Counted:
        hits, carried = dump.arrays[KEY], {name: dump.metadata[name] for name in CARRIED}
        own = {"event_index": event_index, "byte_offset": 0, "n_hits": len(hits), "non_fadc_words": 0}
        self._frames.append(carried | own)
        self._n_live.update(carried["live_streams"])
        self._waiting.append(hits)
        self._n_waiting += len(hits)
        if self._n_waiting >= GROUP_ROWS:
            yield from self._release_hits()

    def finish(self) -> Counted:
        if self._n_waiting:
            yield from self._release_hits()
        yield from self._counts.finish()
        if self._frames:
            yield from (("frames", batch) for batch in table_of(schema.FRAMES, self._frames).to_batches())
            yield "ports", rows_to_batch(schema.PORTS, [row | {"part": self._part} for row in self._port_rows()])

    def _release_hits(self) -> Counted:
        frames, sizes = self._frames[-len(self._waiting) :], np.array([len(hits) for hits in self._waiting])
        clock = {name: np.array([frame[name] for frame in frames], np.int64) for name in ("frame", "timestamp")}
        columns = repeat(clock, sizes)
        for index, name in enumerate(FIELDS):
            columns[name] = empty(self._n_waiting, f"i{schema.HITS.field(name).type.byte_width}")
            np.concatenate([hits[:, index] for hits in self._waiting], out=columns[name])
        self._waiting, self._n_waiting = [], 0
        yield "hits", to_batch(schema.HITS, columns)
        yield from self._count(columns, sizes, np.array([frame["event_index"] for frame in frames]))

    def _count(self, hits: dict[str, Array], sizes: Array, events: Array) -> Counted:
        """A run of one frame's hits from one port was a bank."""
        keys = (hits["roc"].astype(np.int64) * schema.STREAMS_PER_ROC + hits["stream"]) << 16 | hits["port"]
        edges = distinct(np.concatenate([run_starts(keys), np.cumsum(sizes)]))
        ports, port_of = np.unique(keys[edges[:-1]], return_inverse=True)
        for counter, weights in ((self._n_banks, None), (self._n_words, np.diff(edges))):
            counter.update(dict(zip(ports.tolist(), map(int, np.bincount(port_of, weights)), strict=True)))
        banks = {name: hits[name][edges[:-1]] for name in ("frame", "timestamp", "roc", "stream", "port")}
        banks["part_event"] = events[np.cumsum(sizes).searchsorted(edges[:-1], "right")]
        banks["non_fadc_words"] = banks["n_flag_words"] = np.zeros(len(edges) - 1, np.int64)
        return self._counts.add(banks, np.diff(edges), fadc250.pack_hits(hits["channel"], hits["t_ns"], hits["charge"]))

    def _port_rows(self) -> Iterator[dict[str, Any]]:
        for key in sorted(self._n_words):
            counts = {"n_banks": self._n_banks[key], "n_words": self._n_words[key]}
            yield self._stream_row(key >> 16) | counts | {"port": key & 0xFFFF, "module_id": schema.FADC250}
        yield from map(self._stream_row, sorted(set(self._n_live) - {key >> 16 for key in self._n_words}))

    def _stream_row(self, code: int) -> dict[str, Any]:
        roc, stream = divmod(code, schema.STREAMS_PER_ROC)
        known = {"roc": roc, "stream": stream, "port": None, "module_id": None, "n_live_frames": self._n_live[code]}
        return dict.fromkeys(schema.PORTS.names, 0) | known
