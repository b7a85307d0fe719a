"""A file's rows, cut where counter or clock does something unusual. A clean file is one piece per chunk."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.source.timeline.order import turning_points, untangled
from evio2arrow.source.timeline.pace import MAX_GAP_FRAMES, Pace, steps
from evio2arrow.source.timeline.rows import Chunk, FrameRows, Rows, counter_step

MIN_STEADY_ROWS = 3  # fewer do not make an epoch
FAR_STRIDES = 1000  # no frame comes earlier than this


class Mark(NamedTuple):
    """A reading of counter and clock."""

    frame: int
    timestamp: int

    def until(self, later: "Mark") -> tuple[int, int]:
        return int(counter_step(np.array(later.frame - self.frame))), later.timestamp - self.timestamp


@dataclass
class Piece:
    chunk: Chunk
    span: slice
    first: Mark
    last: Mark
    is_odd: bool  # its own counter and clock do not place it
    trusts_counter: bool = True
    trusts_clock: bool = True
    strays: tuple[slice, ...] = ()  # more of its rows, which stand among those of another epoch
    # Once it is placed: one of its readings, and the frame number and time that this stands for.
    reading: Mark = Mark(0, 0)  # noqa: RUF009 (immutable)
    event_index: int = 0
    meaning: Mark = Mark(0, 0)  # noqa: RUF009

    def __len__(self) -> int:
        return int(self.span.stop - self.span.start)

    def rows(self, frames: FrameRows) -> Rows:
        return frames[self.chunk].at(self.span)

    def place(self, rows: Rows, pace: Pace) -> tuple[Array, Array]:
        """Frame numbers that never wrap, and times in ticks. The macro `placed` does this for queries."""
        if self.trusts_counter:
            n_frames = counter_step(rows.frame - self.reading.frame)
        elif self.trusts_clock:
            n_frames = np.rint((rows.timestamp - self.reading.timestamp) / pace.ticks).astype(np.int64)
        else:
            n_frames = (rows.event_index - self.event_index) * max(pace.stride, 1)
        n_ticks = rows.timestamp - self.reading.timestamp if self.trusts_clock else np.rint(n_frames * pace.ticks)
        return self.meaning.frame + n_frames, self.meaning.timestamp + n_ticks.astype(np.int64)


def mark_of(rows: Rows, index: int) -> Mark:
    return Mark(int(rows.frame[index]), int(rows.timestamp[index]))


def cut_file(frames: FrameRows, chunks: list[Chunk], pace: Pace) -> list[Piece]:
    pieces = [piece for chunk in chunks for piece in _cut_chunk(chunk, frames[chunk], pace)]
    _mark_excursions([piece for piece in pieces if not piece.is_odd], pace)
    for piece in pieces:
        if piece.is_odd:
            around = frames[piece.chunk].at(slice(max(piece.span.start - 1, 0), piece.span.stop + 1))
            piece.trusts_counter, piece.trusts_clock = _what_to_trust(around, pace)
    return pieces


def _cut_chunk(chunk: Chunk, rows: Rows, pace: Pace) -> list[Piece]:
    if (order := untangled(rows, pace)) is None:
        return _cut_rows(chunk, rows, pace)
    pieces = _cut_rows(chunk, rows.at(order), pace)
    for piece in pieces:
        parts = np.split(order[piece.span], np.flatnonzero(np.diff(order[piece.span]) != 1) + 1)
        *strays, longest = (slice(int(part[0]), int(part[-1]) + 1) for part in sorted(parts, key=len))
        piece.span, piece.strays = longest, tuple(strays)
    return pieces


def _cut_rows(chunk: Chunk, rows: Rows, pace: Pace) -> list[Piece]:
    n_frames, n_ticks = steps(rows)
    in_step, is_alike = pace.keeps_step(n_frames, n_ticks), rows.streams[1:] == rows.streams[:-1]
    is_sound = in_step | pace.goes_forward(n_frames, n_ticks) & (n_ticks < 4 * n_frames * pace.ticks)
    is_sound &= in_step | (4 * n_ticks > n_frames * pace.ticks)
    is_odd: Array = ~(np.logical_or(*_beside(in_step, False)) | np.logical_and(*_beside(is_sound, True)))
    for edge, inner in ((0, 2), (-1, -3)) if len(is_odd) > 2 else ():  # an edge's only neighbour may be the odd one
        is_odd[edge] &= not pace.keeps_step(*mark_of(rows, edge).until(mark_of(rows, inner)))
    if 10 * np.count_nonzero(~in_step & ~is_alike) > max(len(in_step), 10 * MIN_STEADY_ROWS):
        is_odd[:] = True  # its streams have different clocks
    is_break = ~is_sound | turning_points(rows)[1:] | is_alike & (n_frames > FAR_STRIDES * max(pace.stride, 1))
    cuts = np.flatnonzero((is_odd[1:] != is_odd[:-1]) | is_break & ~is_odd[1:]) + 1
    return [
        Piece(chunk, slice(start, stop), mark_of(rows, start), mark_of(rows, stop - 1), bool(is_odd[start]))
        for start, stop in pairwise([0, *cuts.tolist(), len(is_odd)])
    ]


def _beside(of_steps: Array, at_edge: bool) -> tuple[Array, Array]:
    """For each row, the value of the step into it and of the step out."""
    return np.append(at_edge, of_steps), np.append(of_steps, at_edge)


def _mark_excursions(pieces: list[Piece], pace: Pace) -> None:
    """Pieces that keep step in themselves, and not with their file."""
    kept: list[Piece] = []
    for piece in pieces:
        if len(kept) > 1 and _is_excursion(kept[-2], kept[-1], piece, pace):
            kept.pop().is_odd = True
        kept.append(piece)
    if any(len(piece) >= MIN_STEADY_ROWS for piece in kept) and len(kept) > 1:
        for end, before, after in ((kept[0], *kept[:2]), (kept[-1], *kept[-2:])):
            step = before.last.until(after.first)
            end.is_odd |= len(end) < MIN_STEADY_ROWS and not (pace.keeps_step(*step) or pace.goes_forward(*step))


def _is_excursion(before: Piece, piece: Piece, after: Piece, pace: Pace) -> bool:
    over, into = before.last.until(after.first), before.last.until(piece.first)
    if over[0] <= 0 or not pace.keeps_step(*over):
        return False
    is_too_early = len(piece) < MIN_STEADY_ROWS and into[0] > over[0] + FAR_STRIDES * max(pace.stride, 1)
    is_detour = not pace.keeps_step(*into) and not pace.keeps_step(*piece.last.until(after.first))
    return bool(is_too_early or is_detour)


def _what_to_trust(rows: Rows, pace: Pace) -> tuple[bool, bool]:
    """Of counter and clock, the one that goes on in the smaller steps, if either goes on."""
    is_alike = rows.streams[1:] == rows.streams[:-1]
    n_frames, n_ticks = steps(rows)
    by_counter, by_clock = (
        np.inf if (sizes[is_alike] <= 0).any() else np.abs(sizes).max(initial=0)
        for sizes in (n_frames, n_ticks / pace.ticks)
    )
    return bool(by_counter <= min(by_clock, MAX_GAP_FRAMES)), bool(by_clock < min(by_counter, MAX_GAP_FRAMES))
