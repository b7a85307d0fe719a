"""Pieces to epochs. A piece goes where counter and clock fit, unless other data has its frame numbers there."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.source.timeline.pace import MAX_GAP_FRAMES, Pace
from evio2arrow.source.timeline.pieces import MIN_STEADY_ROWS, Mark, Piece, cut_file, mark_of
from evio2arrow.source.timeline.rows import NOT_LIVE, FrameRows, Rows

AreCopies = Callable[[Rows, Rows], Array]  # row by row

ROUTINE_STRIDES = 32  # by so many of their frames, stripes start and end apart
COMPARED_ROWS = 256
EPOCHS_TRIED = 64


class Member(NamedTuple):
    piece: Piece
    low: int
    high: int
    stripe: int  # the most common remainder of its frame numbers


@dataclass
class Epoch:
    low: Mark
    high: Mark
    members: list[Member] = field(default_factory=list)
    by_stripe: dict[int, list[Member]] = field(default_factory=lambda: defaultdict(list))
    streams: set[int] = field(default_factory=set)
    first_tick: int = 0  # on the run's time axis

    def distance(self, mark: Mark) -> int:
        """In frames; 0 inside."""
        return max(mark.until(self.low)[0], self.high.until(mark)[0], 0)


class Epochs:
    """Files are taken in their natural order, and none returns to an epoch that it has left."""

    def __init__(self, frames: FrameRows, pace: Pace, are_copies: AreCopies) -> None:
        self._frames, self._pace, self._are_copies = frames, pace, are_copies
        self._stride = max(pace.stride, 1)
        self.all: list[Epoch] = []
        self.off_clock: list[Piece] = []  # whose streams' clock is not that of the others
        for _, chunks in groupby(frames.chunks, lambda chunk: chunk.file):
            self._add_file(cut_file(frames, list(chunks), pace))
        self._line_up()

    def _line_up(self) -> None:
        period = round(self._pace.ticks)
        for before, epoch in zip(self.all, self.all[1:], strict=False):
            epoch.first_tick = before.first_tick + before.high.timestamp - before.low.timestamp + period

    def _add_file(self, pieces: list[Piece]) -> None:
        """Odd pieces go by the one before them, or at the file's start by the one after."""
        first = next((place for place, piece in enumerate(pieces) if not piece.is_odd), 0)
        index = self._add(pieces[first], 0, None)
        for piece, after in zip(pieces[:first][::-1], pieces[1 : first + 1][::-1], strict=True):
            self._attach(piece, after, 0, index)
        for before, piece in zip(pieces[first:], pieces[first + 1 :], strict=False):
            if piece.is_odd:
                self._attach(piece, before, -1, index)
            else:
                index = self._add(piece, index, before)

    def _attach(self, piece: Piece, neighbour: Piece, side: int, index: int) -> None:
        row = neighbour.rows(self._frames).at(np.array([side]))
        piece.reading, piece.event_index = mark_of(row, 0), int(row.event_index[0])
        piece.meaning = Mark(*(int(values[0]) for values in neighbour.place(row, self._pace)))
        if piece.trusts_counter and not neighbour.trusts_counter:
            piece.reading = piece.reading._replace(frame=piece.meaning.frame)
        if piece.trusts_clock and not neighbour.trusts_clock:
            piece.reading = piece.reading._replace(timestamp=piece.meaning.timestamp)
        self._enter(piece, self.all[index])

    def _add(self, piece: Piece, current: int, before: Piece | None) -> int:
        rows = piece.rows(self._frames)
        piece.event_index = int(rows.event_index[0])
        if before and self._restarts(piece, rows, before, self.all[current]):
            current += 1
        tried = range(current, min(len(self.all), current + EPOCHS_TRIED) if before else len(self.all))
        for index in sorted(tried, key=lambda index: self._preference(piece, index, before is not None)):
            if self._admit(piece, rows, self.all[index]) and not self._clashes(piece, rows, self.all[index]):
                break
        else:
            index = len(self.all)
            self.all.append(Epoch(piece.first, piece.first))
            piece.reading = piece.meaning = piece.first
        self._enter(piece, self.all[index])
        return index

    def _preference(self, piece: Piece, index: int, goes_on: bool) -> tuple[int, int]:
        """A stripe belongs beside the first epoch with its frames, and a later split after the last."""
        epoch, margin = self.all[index], ROUTINE_STRIDES * self._stride
        if goes_on:
            return 0, index
        if epoch.high.until(piece.first)[0] > 0:
            return epoch.distance(piece.first), -index
        return max(epoch.distance(piece.first) - margin, 0), index

    def _restarts(self, piece: Piece, rows: Rows, before: Piece, epoch: Epoch) -> bool:
        """Whether the counter goes back for good, to where late frames cannot belong."""
        if len(piece) < MIN_STEADY_ROWS or before.is_odd:
            return False
        settled = mark_of(rows, MIN_STEADY_ROWS - 1)
        is_before_all = settled.until(epoch.low)[0] > ROUTINE_STRIDES * self._stride
        is_other_stripe = (settled.frame - before.last.frame) % self._stride != 0 and len(before) >= MIN_STEADY_ROWS
        return before.last.until(settled)[0] < 0 and (is_before_all or is_other_stripe) and self._shares(rows, epoch)

    def _shares(self, rows: Rows, epoch: Epoch) -> bool:
        streams = self._frames.streams_of(rows.at(slice(COMPARED_ROWS)))
        return not streams or not epoch.streams.isdisjoint(streams)

    def _admit(self, piece: Piece, rows: Rows, epoch: Epoch) -> bool:
        """Anchors the piece in the epoch, if it can belong there."""
        piece.reading = piece.meaning = epoch.low
        n_frames, n_ticks = epoch.low.until(piece.first)
        is_near = epoch.distance(piece.first) <= MAX_GAP_FRAMES
        if piece.is_odd:
            return piece.trusts_clock or (piece.trusts_counter and is_near)
        if is_near and all(self._is_in_order(mark, piece.first) for mark in (epoch.low, epoch.high)):
            beyond = max(epoch.low.timestamp - piece.first.timestamp, piece.first.timestamp - epoch.high.timestamp)
            if beyond <= MAX_GAP_FRAMES * self._pace.ticks:
                return True
        own = [other for other in self.off_clock[-1:] if other.chunk.file == piece.chunk.file]
        if own and self._pace.keeps_step(*own[0].last.until(piece.first)):
            piece.trusts_counter, piece.trusts_clock = own[0].trusts_counter, own[0].trusts_clock
        elif self._shares(rows, epoch) or min(abs(n_frames), abs(n_ticks) / self._pace.ticks) > MAX_GAP_FRAMES:
            return False
        else:  # other streams, so nothing says that the run restarted
            piece.trusts_counter = abs(n_frames) * self._pace.ticks <= abs(n_ticks)
            piece.trusts_clock = not piece.trusts_counter
        self.off_clock.append(piece)
        return True

    def _is_in_order(self, one: Mark, other: Mark) -> bool:
        n_frames, n_ticks = one.until(other)
        return n_frames * n_ticks > 0 or bool(self._pace.keeps_step(n_frames, n_ticks))

    def _clashes(self, piece: Piece, rows: Rows, epoch: Epoch) -> bool:
        """Whether the epoch has the piece's first slices already, with other contents."""
        if len(piece) < MIN_STEADY_ROWS:
            return False
        numbers = piece.place(rows, self._pace)[0]
        low, high = int(numbers[MIN_STEADY_ROWS - 1]), int(numbers.max())
        if low > epoch.high.frame:
            return False
        for member in epoch.by_stripe[low % self._stride]:
            if member.low <= high and member.high >= low:
                ours, theirs = self._same_slices(rows, numbers, member)
                if len(ours.frame) >= MIN_STEADY_ROWS:
                    return bool(self._are_copies(theirs, ours).mean() < 0.5)
        return False

    def _same_slices(self, rows: Rows, numbers: Array, member: Member) -> tuple[Rows, Rows]:
        others = member.piece.rows(self._frames)
        inside = np.flatnonzero((numbers >= member.low) & (numbers <= member.high) & (rows.streams != NOT_LIVE))
        if self._frames.streams_of(rows).isdisjoint(self._frames.streams_of(others)):
            inside = inside[:0]
        keys, other_keys = numbers[inside], member.piece.place(others, self._pace)[0]
        _, ours, theirs = np.intersect1d(keys + rows.streams[inside], other_keys + others.streams, return_indices=True)
        if len(ours) < MIN_STEADY_ROWS:  # the crates have changed, so frames are paired where they share a stream
            _, ours, theirs = np.intersect1d(keys, other_keys, return_indices=True)
            sets, pairs = self._frames.stream_sets, zip(rows.streams[inside[ours]], others.streams[theirs], strict=True)
            is_shared = np.array([not sets[one].isdisjoint(sets[other]) for one, other in pairs], bool)
            ours, theirs = ours[is_shared], theirs[is_shared]
        sent = np.flatnonzero(rows.n_hits[inside[ours]] + others.n_hits[theirs])  # empty frames are all alike
        sent = (sent if len(sent) >= MIN_STEADY_ROWS else np.arange(len(ours)))[:COMPARED_ROWS]
        return rows.at(inside[ours[sent]]), others.at(theirs[sent])

    def _enter(self, piece: Piece, epoch: Epoch) -> None:
        for span in piece.strays:
            self._enter(replace(piece, span=span, strays=()), epoch)
        rows = piece.rows(self._frames)
        numbers, ticks = piece.place(rows, self._pace)
        stripes, counts = np.unique(numbers % self._stride, return_counts=True)
        member = Member(piece, int(numbers.min()), int(numbers.max()), int(stripes[counts.argmax()]))
        epoch.members.append(member)
        epoch.by_stripe[member.stripe] += [member] if len(piece) >= MIN_STEADY_ROWS else []
        epoch.streams |= self._frames.streams_of(rows)
        epoch.low = Mark(min(epoch.low.frame, member.low), min(epoch.low.timestamp, int(ticks.min())))
        epoch.high = Mark(max(epoch.high.frame, member.high), max(epoch.high.timestamp, int(ticks.max())))
