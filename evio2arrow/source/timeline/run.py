"""The timeline of one run. Epochs and copies are those of the whole; a selection then chooses among its rows."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array, distinct, run_starts
from evio2arrow.source.held import Held
from evio2arrow.source.selection import Selection
from evio2arrow.source.timeline.epochs import AreCopies, Epoch, Epochs
from evio2arrow.source.timeline.gaps import GapFinder, Gaps, Present, clipped
from evio2arrow.source.timeline.pace import Pace, find_pace
from evio2arrow.source.timeline.pieces import Piece
from evio2arrow.source.timeline.recorded import RecordedEpochs, recorded_gaps, shared_record
from evio2arrow.source.timeline.repeats import find_repeats
from evio2arrow.source.timeline.rows import COUNTER_BITS, NOT_LIVE, FrameRows, Rows, joined

WINDOW_ROWS, SAMPLE_ROWS = 1 << 17, 1 << 12
COUNTER_MASK = (1 << COUNTER_BITS) - 1
ONCE, APART, COPY = range(3)


class Stretch(NamedTuple):
    """Rows of one piece that are alike in all of this."""

    piece: Piece
    span: slice  # in the piece's chunk
    first_event: int
    last_event: int
    epoch: int
    state: int  # ONCE, APART or COPY
    is_chosen: bool
    original_file: int  # of a slice that is repeated


class Timeline:
    def __init__(self, inputs: list[Held], selection: Selection, are_copies: AreCopies) -> None:
        self.inputs, self.selection, self._are_copies = inputs, selection, are_copies
        self.frames = FrameRows(inputs)
        record = shared_record(inputs)
        self.pace = Pace(*record["pace"]) if record else find_pace(self.frames)
        notes = inputs[0].manifest.notes if inputs else {}
        # A skim or a series of dumps cannot show how its run was striped, so its manifest says.
        self.pace = self.pace._replace(period=self.pace.period or notes.get("frame_period_ticks", 0.0))
        self.n_stripes: int = notes.get("n_stripes") or max(self.pace.stride, 1)
        self.is_skim = any(held.manifest.skim for held in inputs)
        self.lacks_record = self.is_skim and not record
        found = RecordedEpochs(self.frames, record) if record else Epochs(self.frames, self.pace, are_copies)
        self.epochs, self.off_clock = found.all, found.off_clock
        self.stripes = record["stripes"] if record else [self._stripes(e, "n_stripes" in notes) for e in self.epochs]
        self.has_split_frames: bool = notes.get("has_split_frames", False)
        self._repeats: dict[int, list[Array]] = defaultdict(list)  # by file: event, state and the original's file
        gaps = [each for index, epoch in enumerate(self.epochs) if epoch.members for each in self._take_census(index)]
        gaps = [recorded_gaps(inputs)] if record else [] if self.lacks_record else gaps
        self.gaps = self._chosen_gaps(np.concatenate([np.zeros(0, Gaps), *gaps]))
        self.stretches: list[list[Stretch]] = [[] for _ in inputs]  # of each file, in its order
        self._cut_stretches()

    def place(self, piece: Piece, epoch: int, rows: Rows) -> tuple[Array, Array]:
        """Frame numbers that never wrap, and ticks since the run's first frame."""
        numbers, timestamps = piece.place(rows, self.pace)
        return numbers, timestamps - self.epochs[epoch].low.timestamp + self.epochs[epoch].first_tick

    def rows_of(self, stretch: Stretch) -> Rows:
        return self.frames[stretch.piece.chunk].at(stretch.span)

    def _stripes(self, epoch: Epoch, are_mixed: bool) -> list[int]:
        """Each file's, going by its longest piece."""
        if are_mixed:
            numbers = (member.piece.place(member.piece.rows(self.frames), self.pace)[0] for member in epoch.members)
            return sorted({stripe for each in numbers for stripe in distinct(each % self.n_stripes).tolist()})
        members = sorted(epoch.members, key=lambda member: len(member.piece))
        return sorted(set({member.piece.chunk.file: member.stripe for member in members}.values()))

    def _take_census(self, index: int) -> Iterator[Array]:
        """Notes the repeated slices of an epoch, and yields its gaps."""
        epoch, stripes = self.epochs[index], self.stripes[index]
        is_merged = len(self.inputs) > 1 or len(stripes) > 1
        finder = GapFinder(epoch, index, self.n_stripes, self.pace.ticks, stripes, is_merged)
        for rows, numbers, ticks, is_odd in self.windows(index):
            repeats = find_repeats(self.frames, rows, numbers, is_odd, self._are_copies)
            self.has_split_frames |= repeats.has_split_frames
            noted = np.array([rows.event_index[repeats.row], APART + repeats.is_copy, rows.file[repeats.original]])
            for file in distinct(rows.file[repeats.row]).tolist():
                self._repeats[file].append(noted[:, rows.file[repeats.row] == file])
            live = np.flatnonzero(rows.streams != NOT_LIVE)
            yield finder.add(Present(numbers[live], ticks[live], rows.file[live], rows.byte_offset[live]))
        at_end = finder.finish()
        if index == len(self.epochs) - 1 and any(held.grows for held in self.inputs):
            at_end["is_routine"] = True  # a stripe that lags is no loss
        yield at_end

    def windows(self, index: int) -> Iterator[tuple[Rows, Array, Array, Array]]:
        """The epoch's rows in the order of their numbers, with these, their ticks, and whether they are odd."""
        members = self.epochs[index].members
        for low, high in pairwise(_window_edges(self.epochs[index])):
            found = []
            for piece in (member.piece for member in members if member.low < high and member.high >= low):
                numbers, ticks = self.place(piece, index, rows := piece.rows(self.frames))
                at = np.flatnonzero((numbers >= low) & (numbers < high))
                found.append((rows.at(at), numbers[at], ticks[at], np.full(len(at), piece.is_odd)))
            if found:
                rows, *columns = zip(*found, strict=True)
                numbers, ticks, is_odd = map(np.concatenate, columns)
                if len(order := np.argsort(numbers, kind="stable")):
                    yield joined(list(rows)).at(order), numbers[order], ticks[order], is_odd[order]

    def _chosen_gaps(self, gaps: Array) -> Array:
        stride, period = self.n_stripes, self.pace.ticks
        if self.selection.frames is not None:
            starts = gaps["number"] & COUNTER_MASK
            inside = [clipped(gaps, starts, stride, a, b + 1, stride, period) for a, b in self.selection.frames]
            gaps = np.concatenate([gaps[:0], *inside])
        if self.selection.time is not None:
            gaps = clipped(gaps, gaps["tick"], stride * period, *self.selection.ticks, stride, period)
        return gaps

    def _cut_stretches(self) -> None:
        repeats = {file: np.concatenate(noted, axis=1) for file, noted in self._repeats.items()}
        repeats = {file: noted[:, np.argsort(noted[0])] for file, noted in repeats.items()}
        pieces = [(member.piece, index) for index, epoch in enumerate(self.epochs) for member in epoch.members]
        for piece, index in sorted(pieces, key=lambda pair: (pair[0].chunk, pair[0].span.start)):
            rows, file = piece.rows(self.frames), piece.chunk.file
            traits = np.zeros((3, len(piece)), np.int32)
            if file in repeats:
                noted = repeats[file][:, slice(*repeats[file][0].searchsorted(rows.event_index[[0, -1]] + [0, 1]))]
                traits[::2, rows.event_index.searchsorted(noted[0])] = noted[1:]
            traits[1] = self.selection.takes(rows.frame, self.place(piece, index, rows)[1])
            starts = distinct(np.concatenate([run_starts(trait) for trait in traits])).tolist()
            for start, stop in pairwise([*starts, len(piece)]):
                span = slice(piece.span.start + start, piece.span.start + stop)
                first, last = int(rows.event_index[start]), int(rows.event_index[stop - 1])
                state, is_chosen, original = traits[:, start].tolist()
                self.stretches[file].append(Stretch(piece, span, first, last, index, state, bool(is_chosen), original))


def _window_edges(epoch: Epoch) -> list[int]:
    """Frame numbers between which there are about WINDOW_ROWS rows, if each piece has its rows evenly."""
    samples = [np.linspace(m.low, m.high, len(m.piece) // SAMPLE_ROWS + 1, False) for m in epoch.members]
    weights = [len(member.piece) / len(each) for member, each in zip(epoch.members, samples, strict=True)]
    numbers = np.concatenate(samples).astype(np.int64)
    order = np.argsort(numbers)
    n_before = np.repeat(weights, [len(each) for each in samples])[order].cumsum()
    return [*distinct(numbers[order][run_starts(n_before // WINDOW_ROWS)]).tolist(), epoch.high.frame + 1]
