"""The frames of one run in frame order, over all its files, each with its hits.

`frames` says which part holds each frame. A window of frames is filled from those parts and then handed
out, so memory depends neither on the length of the run nor on the number of stripes.
"""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from evio2arrow.arrays import Array, offsets_of, run_starts, spread, to_numpy
from evio2arrow.decode.dumps.hits import FIELDS
from evio2arrow.engine.text import literal
from evio2arrow.errors import DatasetError
from evio2arrow.source.held import Held
from evio2arrow.source.source import Source

WINDOW_HITS, WINDOW_FRAMES = 4 << 20, 1 << 14  # 100 MB of hits
BATCH_FRAMES = 1024

Row = dict[str, Any]


class _Key(NamedTuple):
    """All that a row of `hits` says of its frame. Frames that share it are copies."""

    file: str
    frame: int
    timestamp: int


def frames_in_order(source: Source, first: int | None, last: int | None) -> pa.Table:
    """The rows of `frames` with numbers from `first` to `last`. Copies stand together."""
    limits = [f"frame {sign} {literal(limit)}" for sign, limit in ((">=", first), ("<=", last)) if limit is not None]
    return source.engine.table(f"""
        FROM placed('frames')
        WHERE {" AND ".join(limits) or "true"}
        ORDER BY epoch, number, timestamp, file, event_index""")


def with_hits(source: Source, frames: pa.Table, n_wanted: int) -> Iterator[tuple[Row, Array]]:
    """At least the first `n_wanted` frames, each with an int32 array that has a column for each of FIELDS."""
    inputs = {held.name: held for held in source.inputs}
    with ThreadPoolExecutor(source.workers) as pool:
        for window in _windows(frames, n_wanted):
            pieces: dict[_Key, list[Array]] = defaultdict(list)
            for found in pool.map(_collect, _requests(window, inputs)):
                for key, hits in found:
                    pieces[key].append(hits)
                found.clear()  # so that each frame's memory is free once it is written
            for key, copies in window.items():
                yield from zip(copies, _deal(source.name, copies, pieces.pop(key, [])), strict=True)


def _windows(frames: pa.Table, n_wanted: int) -> Iterator[dict[_Key, list[Row]]]:
    rows = (row for batch in frames.to_batches(BATCH_FRAMES) for row in batch.to_pylist())
    window: dict[_Key, list[Row]] = {}
    n_hits = 0
    for key, copies in groupby(rows, lambda row: _Key(row["file"], row["frame"], row["timestamp"])):
        if n_wanted <= 0:
            break
        if n_hits >= WINDOW_HITS or len(window) >= WINDOW_FRAMES:
            yield window
            window, n_hits = {}, 0
        window[key] = list(copies)
        n_hits += sum(row["n_hits"] for row in window[key])
        n_wanted -= len(window[key])
    yield window


class _Request(NamedTuple):
    held: Held
    part: int
    keys: set[_Key]


def _requests(window: dict[_Key, list[Row]], inputs: dict[str, Held]) -> list[_Request]:
    keys: dict[tuple[str, int], set[_Key]] = defaultdict(set)
    for key, copies in window.items():
        for row in (row for row in copies if row["n_hits"]):
            keys[key.file, int(inputs[key.file].part_events.searchsorted(row["event_index"], "right") - 1)].add(key)
    return [_Request(inputs[file], part, keys[file, part]) for file, part in sorted(keys)]


def _collect(request: _Request) -> list[tuple[_Key, Array]]:
    """Each run of a part's rows that belongs to a wanted frame."""
    numbers = range(min(request.keys).frame, max(request.keys).frame + 1)
    found = []
    for batch in request.held.read("hits", request.part, numbers):
        frame, timestamp, *fields = (to_numpy(batch[name]) for name in ("frame", "timestamp", *FIELDS))
        edges = np.union1d(run_starts(frame), np.append(run_starts(timestamp), len(frame)))
        wanted = np.flatnonzero((frame[edges[:-1]] >= numbers.start) & (frame[edges[:-1]] < numbers.stop))
        for start, stop in zip(edges[wanted].tolist(), edges[wanted + 1].tolist(), strict=True):
            if (key := _Key(request.held.name, int(frame[start]), int(timestamp[start]))) in request.keys:
                found.append((key, np.stack([field[start:stop] for field in fields], axis=1, dtype=np.int32)))
    return found


def _deal(name: str, copies: list[Row], pieces: list[Array]) -> list[Array]:
    """Gives each copy of a frame as many hits as it had."""
    hits = np.concatenate([np.empty((0, len(FIELDS)), np.int32), *pieces])
    offsets = offsets_of(np.array([row["n_hits"] for row in copies]))
    if len(hits) != offsets[-1]:
        raise DatasetError(
            f"{name}: frame {copies[0]['frame']} of {copies[0]['file']} should have {offsets[-1]:,} hits, and "
            f"{len(hits):,} were found. The data has changed; `evio2arrow check` says more."
        )
    return [hits] if len(copies) == 1 else np.split(_by_copy(hits, offsets), offsets[1:-1])


def _by_copy(hits: Array, offsets: Array) -> Array:
    """A ROC's hits are in file order, so each copy takes its share of them in turn. Exact if the copies are alike."""
    hits = hits[np.argsort(hits[:, 0], kind="stable")]
    sizes = np.diff(run_starts(hits[:, 0]), append=len(hits))
    roc, place = spread(np.zeros_like(sizes), sizes)
    copy = offsets.searchsorted(place * len(hits) // sizes[roc], "right")
    ordered: Array = hits[np.argsort(copy, kind="stable")]
    return ordered
