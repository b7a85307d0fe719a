"""A run's recent frames on a timeline. What it lacks counts as lost only once it can no longer come late."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evio2arrow.arrays import Array, distinct
from evio2arrow.evio.names import natural_order
from evio2arrow.pipeline.growing import Piece
from evio2arrow.source.held import Held
from evio2arrow.source.selection import Selection
from evio2arrow.source.timeline.rows import COLUMNS, Rows
from evio2arrow.source.timeline.run import COPY, Timeline
from evio2arrow.store.location import Local
from evio2arrow.store.manifest import Manifest

LATE_SECONDS = 5.0  # of data or of the wall clock, as in the lab's monitor
GONE_SECONDS = 30.0  # of data; the timeline would take a stripe that is much further behind for a restart
MOST_FILES = 32  # of one stripe, so that tiny files do not make a step dear


class Placed(NamedTuple):
    """Rows of `frames`, without copies."""

    event_index: Array
    number: Array
    tick: Array
    streams: Array  # keys of `Sequence.stream_sets`


class Seen(NamedTuple):
    tick: int
    at: float  # by the wall clock
    name: str


@dataclass
class _Recent:
    name: str
    frames: pa.Table
    last_tick: int | None = None  # of its last row; None until it is placed
    high: int = 0
    stripe: int = 0


class _InMemory(Held):
    def __init__(self, name: str, pieces: list[_Recent]) -> None:
        super().__init__(Local(name), Manifest("evio", 0, name, name, 0, 0, []))
        self.pieces, sink = pieces, pa.BufferOutputStream()
        frames = pa.concat_tables(piece.frames for piece in pieces)
        pq.write_table(frames, sink, compression="none", use_dictionary=False, write_statistics=False)
        self._data = sink.getvalue()

    @contextmanager
    def small_file(self, table: str) -> Iterator[pq.ParquetFile]:
        yield pq.ParquetFile(pa.BufferReader(self._data))


def _have_same_counts(originals: Rows, repeats: Rows) -> Array:
    is_same: Array = (originals.n_hits == repeats.n_hits) & (originals.non_fadc_words == repeats.non_fadc_words)
    return is_same


class Sequence:
    """Ticks count from the first frame that was seen, and epochs add up."""

    def __init__(self, tick_ns: float) -> None:
        self._second = 1e9 / tick_ns
        self._recent: list[_Recent] = []
        self._gaps = np.zeros((3, 0), np.int64)  # stripe, first tick and frames
        self._settled: dict[int, int] = {}  # by stripe, the tick up to which its gaps are counted
        self._steps: deque[tuple[float, int]] = deque()  # when each newest tick was reached
        self._n_stripes = 0
        self.start = Seen(0, time.monotonic(), "")
        self.stripes: dict[int, Seen] = {}
        self.streams: dict[int, Seen] = {}
        self.stream_sets: dict[int, frozenset[int]] = {}
        self.n_frames = self.newest = 0
        self.period, self.has_split_frames = 0.0, False
        self.restart_tick: int | None = None

    def add(self, pieces: list[Piece]) -> list[Placed]:
        """The rows of each piece, all of which must have frames."""
        new = [_Recent(piece.name, piece.frames.select([*COLUMNS, "live_streams"])) for piece in pieces]
        old, self._recent = self._recent, self._recent + new
        timeline = self._timeline()
        placed = dict(self._place(timeline))
        shift = next((each.last_tick - placed[id(each)][1] for each in old[::-1] if each.last_tick is not None), 0)
        rows = {key: each._replace(tick=each.tick + shift) for key, (each, _) in placed.items()}
        self._note_timeline(timeline, shift)
        self.n_frames += _count_frames(list(rows.values())) - _count_frames([rows[id(each)] for each in old])
        for each in new:
            each.last_tick = placed[id(each)][1] + shift
            self._note_rows(each, rows[id(each)])
        self.start = self.start if old else Seen(0, time.monotonic(), "")
        self._steps.append((time.monotonic(), self.newest))
        return [rows[id(each)] for each in new]

    def _timeline(self) -> Timeline:
        by_file = defaultdict(list)
        for each in self._recent:
            by_file[each.name].append(each)
        inputs: list[Held] = [_InMemory(name, by_file[name]) for name in sorted(by_file, key=natural_order)]
        return Timeline(inputs, Selection(), _have_same_counts)

    @staticmethod
    def _place(timeline: Timeline) -> Iterator[tuple[int, tuple[Placed, int]]]:
        """By the identity of each piece: its rows, and the tick of its last."""
        for held, stretches in zip(timeline.inputs, timeline.stretches, strict=True):
            columns, start = [], 0
            for stretch in stretches:
                rows = timeline.rows_of(stretch)
                numbers, ticks = timeline.place(stretch.piece, stretch.epoch, rows)
                is_kept = np.full(len(ticks), stretch.state != COPY)
                columns.append(
                    (
                        rows.event_index,
                        numbers + (stretch.epoch << 40) * timeline.n_stripes,
                        ticks,
                        rows.streams,
                        is_kept,
                    )
                )
            *whole, is_kept = map(np.concatenate, zip(*columns, strict=True))
            for piece in held.pieces:  # type: ignore[attr-defined]
                span = slice(start, start := start + len(piece.frames))
                yield id(piece), (Placed(*(column[span][is_kept[span]] for column in whole)), int(whole[2][start - 1]))

    def _note_timeline(self, timeline: Timeline, shift: int) -> None:
        self.period, self.stream_sets = timeline.pace.ticks, timeline.frames.stream_sets
        self.has_split_frames |= timeline.has_split_frames
        gaps, began = timeline.gaps, timeline.epochs[-1].first_tick + shift
        self._gaps = np.array([gaps["number"] % timeline.n_stripes, gaps["tick"] + shift, gaps["n_frames"]])
        has_restarted = len(timeline.epochs) > 1 and began > (self.restart_tick or 0) + self._second
        if has_restarted or timeline.n_stripes != self._n_stripes:  # which stripes there are may have changed
            self.stripes = {}
        self.restart_tick = began if len(timeline.epochs) > 1 else self.restart_tick
        self._n_stripes = timeline.n_stripes

    def _note_rows(self, piece: _Recent, rows: Placed) -> None:
        piece.high = int(rows.tick.max(initial=piece.last_tick or 0))
        piece.stripe = int(np.bincount(rows.number % self._n_stripes, minlength=1).argmax())
        self.newest = max(self.newest, piece.high)
        self._settled.setdefault(piece.stripe, int(rows.tick.min(initial=piece.high)))
        if len(rows.tick):
            _note_seen(self.stripes, piece.stripe, piece.high, piece.name)
        for key in distinct(rows.streams).tolist():
            tick = int(rows.tick[rows.streams == key].max())
            for code in self.stream_sets[key]:
                _note_seen(self.streams, code, tick, piece.name)

    def settle(self, takes_all: bool) -> int:
        """Counts the frames that have become lost. A stripe has no gap beyond its own newest frame."""
        limit, n_lost = self.newest if takes_all else self._overdue_tick(), 0
        stripes, ticks, n_frames = self._gaps
        for stripe, seen in self.stripes.items():
            by_file = {each.name: each.high for each in self._recent if each.stripe == stripe}
            crowded_out = [] if self.has_split_frames else list(by_file.values())[:-MOST_FILES]
            until = min(max([limit, *crowded_out]), seen.tick)
            n_lost += int(n_frames[(stripes == stripe) & (ticks > self._settled[stripe]) & (ticks <= until)].sum())
            self._settled[stripe] = max(self._settled[stripe], until)
        self._recent = [each for each in self._recent[:-1] if self._is_needed(each)] + self._recent[-1:]
        return n_lost

    def n_due(self, n_ticks: float) -> float:
        """The frames that the stripes which are here have in so long."""
        return n_ticks / self.period * max(len(self.stripes), 1) / self._n_stripes

    def _overdue_tick(self) -> int:
        """A late frame comes with later data, so the newest step's gaps stay open however long that takes."""
        limit = self.newest - round(LATE_SECONDS * self._second)
        while len(self._steps) > 2 and self._steps[1][0] < time.monotonic() - LATE_SECONDS:
            self._steps.popleft()
        if len(self._steps) > 1 and self._steps[0][0] < time.monotonic() - LATE_SECONDS:
            limit = max(limit, self._steps[0][1])
        return min(limit, self._steps[-2][1]) if len(self._steps) > 1 else min(limit, -1)

    def _is_needed(self, piece: _Recent) -> bool:
        """While a gap beside it may still be counted."""
        seen = self.stripes.get(piece.stripe)
        is_gone = (seen.tick if seen else piece.high) < self.newest - GONE_SECONDS * self._second
        return not is_gone and piece.high >= self._settled[piece.stripe] - self._n_stripes * self.period


def _note_seen(seen: dict[int, Seen], key: int, tick: int, name: str) -> None:
    seen[key] = Seen(max(tick, seen[key].tick) if key in seen else tick, time.monotonic(), name)


def _count_frames(placed: list[Placed]) -> int:
    return len(distinct(np.concatenate([np.zeros(0, np.int64), *(rows.number for rows in placed)])))
