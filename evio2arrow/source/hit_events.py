"""The event of each hit. A file that restarts or repeats itself has several with one frame number and timestamp.

A stream's hits stand in the order of its events, so they are dealt out by the number that each event has.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, distinct, offsets_of, run_starts, to_numpy
from evio2arrow.source.held import Held

Deal = dict[int, tuple[Array, Array]]  # by stream: its events, and the rows that it has before each


def with_events(held: Held, table: str, part: int) -> Iterator[tuple[pa.RecordBatch, Array]]:
    is_counted = table == "hits" and "scalers" in held.tables
    deal = _by_scalers(held, part) if is_counted else _by_order(held, table, part)
    n_dealt: dict[int, int] = defaultdict(int)
    for batch in held.read(table, part):
        codes = stream_codes(batch)
        events = np.empty(len(codes), np.int64)
        for code in distinct(codes[run_starts(codes)]).tolist():
            rows, (its_events, offsets) = np.flatnonzero(codes == code), deal[code]
            events[rows] = its_events[offsets.searchsorted(np.arange(len(rows)) + n_dealt[code], "right") - 1]
            n_dealt[code] += len(rows)
        yield batch, events


def stream_codes(rows: pa.RecordBatch) -> Array:
    codes: Array = to_numpy(rows["roc"]) * schema.STREAMS_PER_ROC + to_numpy(rows["stream"])
    return codes


def _by_scalers(held: Held, part: int) -> Deal:
    columns = [np.zeros((3, 0), np.int64)]
    for banks in held.read("scalers", part):
        sizes = sum(to_numpy(banks[name]) for name in schema.CHANNEL_COUNTS)
        columns.append(np.array([stream_codes(banks), to_numpy(banks["part_event"]) + held.part_events[part], sizes]))
    return _deal(*np.concatenate(columns, axis=1))


def _deal(codes: Array, events: Array, sizes: Array) -> Deal:
    return {code: (events[codes == code], offsets_of(sizes[codes == code])) for code in distinct(codes).tolist()}


def _by_order(held: Held, table: str, part: int) -> Deal:
    """Without counts, a frame's nth run of rows goes to its nth event. Events that follow one another share it."""
    events: dict[tuple[int, int, int], list[int]] = defaultdict(list)
    with held.small_file("frames") as file:
        for batch in file.iter_batches(columns=["event_index", "frame", "timestamp", "live_streams"]):
            for row in batch.slice(
                *_inside(to_numpy(batch["event_index"]), held.part_events[part : part + 2])
            ).to_pylist():
                for code in row["live_streams"]:
                    events[code, row["frame"], row["timestamp"]].append(row["event_index"])
    dealt: list[tuple[int, int, int]] = []
    last: dict[int, int] = defaultdict(lambda: -1)
    for key, size in _runs(held, table, part):
        later = [event for event in events[key] if event > last[key[0]]] or events[key][-1:]
        sharing = [event for place, event in enumerate(later) if event == later[0] + place]
        dealt += [(key[0], event, (size + place) // len(sharing)) for place, event in enumerate(sharing)]
        last[key[0]] = sharing[-1]
    return _deal(*np.array(dealt, np.int64).reshape(-1, 3).T)


def _inside(events: Array, bounds: Array) -> tuple[int, int]:
    first, stop = events.searchsorted(bounds).tolist()
    return first, stop - first


def _runs(held: Held, table: str, part: int) -> Iterator[tuple[tuple[int, int, int], int]]:
    """For each stream in turn, its rows that have one frame number and timestamp."""
    runs: dict[int, list[list[int]]] = defaultdict(list)
    for batch in held.read(table, part):
        keys = np.array([stream_codes(batch), to_numpy(batch["frame"]), to_numpy(batch["timestamp"])])
        starts = distinct(np.concatenate([run_starts(key) for key in keys]))
        for (code, *clock), size in zip(keys[:, starts].T.tolist(), np.diff(starts, append=len(batch)), strict=True):
            if not runs[code] or runs[code][-1][:2] != clock:
                runs[code].append([*clock, 0])
            runs[code][-1][2] += int(size)
    return (((code, frame, tick), size) for code, its_runs in runs.items() for frame, tick, size in its_runs)
