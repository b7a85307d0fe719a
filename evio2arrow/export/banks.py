"""Some of a part's frames, read back as rows of `frames` and `ports`, and as payload banks with their hit words."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, distinct, offsets_of, run_starts, spread, to_numpy
from evio2arrow.decode.fadc250 import pack_hits
from evio2arrow.errors import DatasetError
from evio2arrow.export.chosen import Events, Rocs
from evio2arrow.source.held import Held
from evio2arrow.source.hit_events import with_events

Columns = dict[str, Array]

ADDRESS = ("roc", "stream", "port")
HIT_COLUMNS = ["roc", "channel", "t_ns", "charge"]  # the banks say all else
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
    rows = _small_rows(held, "frames", part)
    taken = np.flatnonzero(events.has(to_numpy(rows["event_index"])))
    streams = pa.concat_arrays(rows["live_streams"].chunks)
    offsets = to_numpy(streams.offsets)
    owner, at = spread(offsets[taken], np.diff(offsets)[taken])
    codes = to_numpy(streams.values)[at]
    is_chosen = _in_rocs(codes // schema.STREAMS_PER_ROC, rocs)
    columns = {name: to_numpy(rows[name])[taken] for name in rows.column_names if name != "live_streams"}
    return Frames(columns, owner[is_chosen], codes[is_chosen])


def read_ports(held: Held, part: int, rocs: Rocs) -> list[dict[str, Any]]:
    rows = _small_rows(held, "ports", part).to_pylist() if held.manifest.parts[part].n_rows["ports"] else []
    return [row for row in rows if rocs is None or row["roc"] in rocs]


def _small_rows(held: Held, table: str, part: int) -> pa.Table:
    start, stop = offsets_of(np.array([each.n_rows[table] for each in held.manifest.parts]))[part : part + 2]
    with held.small_file(table) as file:
        edges = offsets_of(np.array([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]))
        groups = range(edges.searchsorted(start, "right") - 1, edges.searchsorted(stop))
        return file.read_row_groups(groups, use_threads=False).slice(start - edges[groups.start], stop - start)


def read_banks(held: Held, part: int, events: Events, rocs: Rocs) -> Iterator[Banks]:
    return (_counted_banks if "scalers" in held.tables else _uncounted_banks)(held, part, events, rocs)


class _Crate:
    """A ROC's hits stand in the order of its banks, so the banks' sizes say which to take."""

    def __init__(self, banks: Columns, is_taken: Array) -> None:
        self._banks = {name: values[is_taken] for name, values in banks.items()}
        n_needed = np.flatnonzero(is_taken)[-1] + 1
        self._takes, self._words = is_taken[:n_needed].repeat(banks["n_hits"][:n_needed]), [np.zeros(0, np.uint32)]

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
    names, found = ("part_event", *ADDRESS, *COUNTS), [np.zeros((7, 0), np.int32)]
    for batch in held.read("scalers", part):
        n_hits = sum(to_numpy(batch[name]) for name in schema.CHANNEL_COUNTS)
        found.append(np.array([*(to_numpy(batch[name]) for name in names), n_hits], np.int32))
    banks = dict(zip([*names, "n_hits"], np.concatenate(found, axis=1), strict=True))
    is_taken = events.has(banks["part_event"] + held.part_events[part]) & _in_rocs(banks["roc"], rocs)
    crates = {}
    for roc in distinct(banks["roc"][is_taken]).tolist():
        own = np.flatnonzero(banks["roc"] == roc)
        crates[roc] = _Crate({name: values[own] for name, values in banks.items()}, is_taken[own])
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
