"""Some of a part's frames, read back as rows of `frames` and `ports`, and as payload banks with their hit words."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, distinct, offsets_of, run_starts, spread, to_numpy
from evio2arrow.decode.fadc250 import pack_hits
from evio2arrow.errors import DatasetError
from evio2arrow.source.chosen import Events, Rocs
from evio2arrow.source.held import Held
from evio2arrow.source.hit_events import with_events

Columns = dict[str, Array]

ADDRESS = ("roc", "stream", "port")
HIT_COLUMNS = ["roc", "channel", "t_ns", "charge"]  # the banks say all else
BATCH_ROWS = 1 << 16
COUNTS = ("non_fadc_words", "n_flag_words")


class Frames(NamedTuple):
    columns: Columns  # those of `frames` that are numbers
    owner: Array  # for each live stream of a chosen ROC, its row
    codes: Array


class Banks(NamedTuple):
    columns: Columns  # `part_event`, `n_hits`, the ADDRESS and the COUNTS. Those of a stream are in the file's order.
    words: Array  # the hits of one bank after the other


def _in_rocs(roc: Array, rocs: Rocs) -> Array:
    return np.ones(len(roc), bool) if rocs is None else np.isin(roc, list(rocs))


def read_frames(held: Held, part: int, events: Events, rocs: Rocs) -> Frames:
    pieces = [_frames_among(rows, events) for rows in _small_rows(held, "frames", part)]
    columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    owner, codes = np.arange(len(columns["frame"])).repeat(columns.pop("n_streams")), columns.pop("live_streams")
    is_chosen = _in_rocs(codes // schema.STREAMS_PER_ROC, rocs)
    return Frames(columns, owner[is_chosen], codes[is_chosen])


def _frames_among(rows: pa.RecordBatch, events: Events) -> Columns:
    """The live streams of all stand end to end."""
    taken, offsets = np.flatnonzero(events.has(to_numpy(rows["event_index"]))), to_numpy(rows["live_streams"].offsets)
    sizes = np.diff(offsets)[taken]
    columns = {name: to_numpy(rows[name])[taken] for name in rows.schema.names if name != "live_streams"}
    codes = to_numpy(rows["live_streams"].values)[spread(offsets[taken], sizes)[1]]
    return columns | {"n_streams": sizes, "live_streams": codes}


def read_ports(held: Held, part: int, rocs: Rocs) -> list[dict[str, Any]]:
    rows = (row for batch in _small_rows(held, "ports", part) for row in batch.to_pylist())
    return [row for row in rows if rocs is None or row["roc"] in rocs]


def _small_rows(held: Held, table: str, part: int) -> Iterator[pa.RecordBatch]:
    """The table has the rows of one part after the other."""
    start, stop = offsets_of(np.array([each.n_rows[table] for each in held.manifest.parts]))[part : part + 2]
    with held.small_file(table) as file:
        edges = offsets_of(np.array([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]))
        groups = range(edges.searchsorted(start, "right") - 1, edges.searchsorted(stop))
        at = edges[groups.start]
        for batch in file.iter_batches(BATCH_ROWS, list(groups), use_threads=False) if start < stop else ():
            if at < stop and at + len(batch) > start:
                yield batch[max(start - at, 0) : stop - at]
            at += len(batch)


def read_banks(held: Held, part: int, events: Events, rocs: Rocs) -> Iterator[Banks]:
    return (_counted_banks if "scalers" in held.tables else _uncounted_banks)(held, part, events, rocs)


class _Crate:
    """A ROC's hits stand in the order of its banks, so the banks' sizes say which to take."""

    def __init__(self, taken: Columns, sizes: Array, is_taken: Array) -> None:
        n_needed = np.flatnonzero(is_taken)[-1] + 1
        self._takes = is_taken[:n_needed].repeat(sizes[:n_needed])
        self._banks, self._words = taken, [np.zeros(0, np.uint32)]

    @property
    def is_complete(self) -> bool:
        return not len(self._takes)

    def add(self, fields: list[Array]) -> None:
        takes, self._takes = np.split(self._takes, [len(fields[0])])
        if takes.any():
            self._words.append(pack_hits(*(field[: len(takes)] for field in fields))[takes])

    def banks(self) -> Banks:
        return Banks(self._banks, np.concatenate(self._words))


def _counted_banks(held: Held, part: int, events: Events, rocs: Rocs) -> Iterator[Banks]:
    """Each ROC's as soon as they are complete. What follows the last is not read."""
    crates, batches = _crates(held, part, events, rocs), held.read("hits", part, HIT_COLUMNS)
    while True:
        yield from (crates.pop(roc).banks() for roc in list(crates) if crates[roc].is_complete)
        if not crates:
            return
        if (batch := next(batches, None)) is None:
            raise DatasetError(f"{held.name} has fewer hits than it counts. `evio2arrow check` says more.")
        roc, *fields = (to_numpy(batch[name]) for name in HIT_COLUMNS)
        present = distinct(roc[run_starts(roc)]).tolist()
        for number in crates.keys() & present:
            crates[number].add(fields if len(present) == 1 else [field[roc == number] for field in fields])


def _crates(held: Held, part: int, events: Events, rocs: Rocs) -> dict[int, _Crate]:
    names = "part_event", *ADDRESS, *COUNTS
    taken, every = [np.zeros((len(names) + 1, 0), np.int32)], [np.zeros((3, 0), np.int32)]
    for batch in held.read("scalers", part):
        roc, n_hits = to_numpy(batch["roc"]), sum(to_numpy(batch[name]) for name in schema.CHANNEL_COUNTS)
        is_taken = events.has(to_numpy(batch["part_event"]) + held.part_events[part]) & _in_rocs(roc, rocs)
        taken.append(np.array([*(to_numpy(batch[name]) for name in names), n_hits], np.int32)[:, is_taken])
        every.append(np.array([roc, n_hits, is_taken], np.int32))
    banks, (roc, n_hits, is_taken) = dict(zip([*names, "n_hits"], np.hstack(taken), strict=True)), np.hstack(every)
    crates = {}
    for number in distinct(banks["roc"]).tolist():
        own, is_own = np.flatnonzero(banks["roc"] == number), roc == number
        crates[number] = _Crate({name: each[own] for name, each in banks.items()}, n_hits[is_own], is_taken[is_own] > 0)
    return crates


def _uncounted_banks(held: Held, part: int, events: Events, rocs: Rocs) -> Iterator[Banks]:
    """Format 1 has only the hits. A run of one event's hits from one port was a bank."""
    found, words = [np.zeros((5, 0), np.int64)], [np.zeros(0, np.uint32)]
    for hits in read_hits(held, "hits", part, events, rocs):
        found.append(_runs(np.array([hits[name] for name in ("part_event", *ADDRESS)]), np.ones(len(hits["roc"]), int)))
        words.append(pack_hits(hits["channel"], hits["t_ns"], hits["charge"]))
    pieces = np.concatenate(found, axis=1)  # a batch may end inside a bank
    columns = dict(zip(["part_event", *ADDRESS, "n_hits"], _runs(pieces[:-1], pieces[-1]), strict=True))
    yield Banks(columns | dict.fromkeys(COUNTS, np.zeros_like(columns["roc"])), np.concatenate(words))


def _runs(keys: Array, sizes: Array) -> Array:
    """The keys of each run in which none changes, and below them the sum of its sizes."""
    starts = distinct(np.concatenate([run_starts(key) for key in keys]))
    return np.vstack([keys[:, starts], np.add.reduceat(sizes, starts)])


def read_hits(held: Held, table: str, part: int, events: Events, rocs: Rocs) -> Iterator[Columns]:
    """The chosen rows of a table of hits, with their `part_event`."""
    for batch, its_events in with_events(held, table, part):
        if len(taken := np.flatnonzero(events.has(its_events) & _in_rocs(to_numpy(batch["roc"]), rocs))):
            columns = {name: to_numpy(batch[name])[taken] for name in batch.schema.names}
            yield columns | {"part_event": its_events[taken] - held.part_events[part]}
