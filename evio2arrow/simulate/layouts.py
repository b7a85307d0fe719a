"""How the frames are dealt to files: stripes, bare banks, a frame builder's file.

A run is made in chunks of frames, each from its own seed. All layouts have the hits of one uncut stripe.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array, run_starts
from evio2arrow.evio import words as w
from evio2arrow.simulate import records
from evio2arrow.simulate.faults import Schedule, Timeline
from evio2arrow.simulate.frames import BankBuilder, built_frames
from evio2arrow.simulate.hits import Detector
from evio2arrow.simulate.ragged import Rows, to_bytes
from evio2arrow.simulate.scenario import Scenario

CHUNK_WORDS = 1 << 19
LAG_FRAMES = 5
LATE_SHARE = 0.3  # of the banks of split frames
BUILDER_OFFSET, CRATE_OFFSET = 668_876, 2_203  # frames


class Piece(NamedTuple):
    """Bytes to append to a file. Pieces that end at the same frame are written side by side."""

    until: int  # frames since the run's first
    name: str
    data: bytes
    new_name: str | None = None  # that the file then gets


class Layout(ABC):
    """Frames count from the run's first here, whatever their numbers."""

    byte_order = ""  # if the layout has only one

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.detector = scenario, Detector(scenario)
        self.byte_order = self.byte_order or scenario.byte_order
        self.builder = BankBuilder(self.detector, self.byte_order)
        self._schedule = Schedule(scenario, self.builder.roc, self.builder.stream)
        self._counter_offsets = np.zeros(len(self.builder.roc), np.int64)  # by stream
        frame_words = scenario.hits_per_frame + scenario.dcrb_words_per_frame + 4 * len(self.detector.roc) + 20
        n_records = max(1, int(CHUNK_WORDS / frame_words / scenario.frames_per_record))
        self._chunk_frames = n_records * scenario.frames_per_record

    @abstractmethod
    def names(self) -> list[str]:
        """Of the files that hold data."""

    @abstractmethod
    def encode(self, chunk: range) -> list[Piece]:
        """Runs on several threads."""

    def pieces(self, encoded: Iterable[Piece]) -> Iterable[Piece]:
        """With what only their order decides."""
        return encoded

    def chunks(self) -> list[range]:
        return self._cut(range(self.scenario.n_frames))

    def timeline(self, chunk: range) -> Timeline:
        return self._schedule.timeline(np.arange(chunk.start, chunk.stop, chunk.step))

    def timestamps(self, timeline: Timeline) -> Array:
        """As a built frame has them: the mean of its banks'."""
        offsets = timeline.is_written @ (self._counter_offsets * self.scenario.frame_ticks)
        means: Array = timeline.timestamp + offsets // np.maximum(timeline.is_written.sum(axis=1), 1)
        return means

    def _cut(self, frames: range) -> list[range]:
        return [frames[start : start + self._chunk_frames] for start in range(0, len(frames), self._chunk_frames)]

    def _banks(self, timeline: Timeline, position: Array, stream: Array) -> Rows:
        """The ROC banks of these slices, in this order."""
        frame = timeline.frame[:, None] + self._counter_offsets
        timestamp = timeline.timestamp[:, None] + self._counter_offsets * self.scenario.frame_ticks
        banks = self.builder.build(self.detector.record(timeline.elapsed), frame, timestamp)
        return banks.take(position * len(self.builder.roc) + stream)

    def _blocks(self, timeline: Timeline, position: Array, stream: Array) -> Rows:
        """The same, as their ROCs send them."""
        banks = self._banks(timeline, position, stream).zeroed(timeline.is_damaged[position])
        return records.roc_blocks(banks, timeline.frame[position] + 1, self.builder.roc[stream])

    def _events(self, timeline: Timeline, position: Array, holds: Array) -> Rows:
        """Built frames, for these frames with these streams."""
        event, stream = np.nonzero(holds)
        banks = self._banks(timeline, position[event], stream).joined(holds.sum(axis=1))
        entries, num = self._aggregation(holds)
        events = built_frames(banks, entries, timeline.frame[position], self.timestamps(timeline)[position], num)
        return events.zeroed(timeline.is_damaged[position])

    def _whole_frames(self, timeline: Timeline) -> tuple[Array, Array]:
        position = np.flatnonzero(timeline.is_written.any(axis=1) | timeline.is_missing)
        return position, timeline.is_written[position]

    def _aggregation(self, holds: Array) -> tuple[Rows, Array | int]:
        """Each event's entries and `num`, as coda-fb gives them. A missing frame names every stream."""
        named = holds | ~holds.any(axis=1, keepdims=True)
        entries = Rows.of(w.TAG.pack(self.builder.roc[np.nonzero(named)[1]]))
        return entries.joined(named.sum(axis=1)), np.minimum(holds.sum(axis=1), 0x7F)


class Stripes(Layout):
    """Built frames, dealt round-robin."""

    def names(self) -> list[str]:
        return list(map(self.scenario.file_name, range(self.scenario.n_stripes)))

    def chunks(self) -> list[range]:
        chunks = [chunk for stripe in range(self.scenario.n_stripes) for chunk in self._cut(self._frames_of(stripe))]
        return sorted(chunks, key=lambda chunk: chunk.start)

    def _frames_of(self, stripe: int) -> range:
        scenario = self.scenario
        is_cut = scenario.cut_tails and scenario.container == "sro" and not 0 < stripe == scenario.n_stripes - 1
        return range(stripe, scenario.n_frames + is_cut * scenario.n_stripes, scenario.n_stripes)

    def pieces(self, encoded: Iterable[Piece]) -> Iterator[Piece]:
        for stripe, name in enumerate(self.names()):
            yield Piece(
                0, name, b"" if self.scenario.container == "sro" else records.file_header(stripe, self.byte_order)
            )
        yield from encoded

    def encode(self, chunk: range) -> list[Piece]:
        scenario, timeline = self.scenario, self.timeline(chunk)
        position, holds = self._whole_frames(timeline)
        events = self._events(timeline, position, holds)
        numbers = timeline.elapsed[position] // scenario.n_stripes // scenario.frames_per_record + 1
        firsts = run_starts(numbers)
        data = b"".join(
            self._record(numbers[first], events.words, events.offsets[first : stop + 1])
            for first, stop in zip(firsts, [*firsts[1:], len(numbers)], strict=False)
        )
        if chunk[-1] >= scenario.n_frames:
            data = data[: -4 * (events.sizes[-1] // 2)]
        stripe = chunk.start % scenario.n_stripes
        until = min(chunk.start - stripe + self._chunk_frames * scenario.n_stripes, scenario.n_frames)
        return [Piece(until, scenario.file_name(stripe), data)]

    def _record(self, number: int, words: Array, bounds: Array) -> bytes:
        events = words[bounds[0] : bounds[-1]]
        return records.record(number, events, np.diff(bounds), self.scenario.container, self.byte_order)

    def _aggregation(self, holds: Array) -> tuple[Rows, int]:
        """The hardware repeats one entry."""
        entry = w.TAG.pack(self.builder.roc[0]) | self.builder.status[0]
        return Rows.of(np.full(holds.size, entry)).joined(np.full(len(holds), holds.shape[1])), 0


class BareBanks(Layout):
    """The blocks of all streams in order of arrival. The last crate lags, and catches up at each chunk's end."""

    def names(self) -> list[str]:
        return ["events.bin"]

    def encode(self, chunk: range) -> list[Piece]:
        timeline = self.timeline(chunk)
        position, stream = np.nonzero(timeline.is_written)
        order = np.argsort(position + LAG_FRAMES * (self.builder.roc[stream] == self.builder.roc[-1]), kind="stable")
        blocks = self._blocks(timeline, position[order], stream[order])
        return [Piece(chunk.stop, self.names()[0], to_bytes(blocks.words, self.byte_order))]


class BuilderFile(Layout):
    """coda-fb's built frames: split over events, or with ROCs that count otherwise than the builder."""

    byte_order = ">"

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        if scenario.layout == "builder_counter":
            self._counter_offsets += BUILDER_OFFSET
        if scenario.layout == "offset_counters":
            self._counter_offsets += CRATE_OFFSET * np.unique(self.builder.roc, return_inverse=True)[1]

    def names(self) -> list[str]:
        return ["frames_thread0_file0000.evio"]

    def pieces(self, encoded: Iterable[Piece]) -> Iterator[Piece]:
        yield Piece(0, self.names()[0], records.file_header(0, self.byte_order))
        yield from encoded

    def encode(self, chunk: range) -> list[Piece]:
        timeline = self.timeline(chunk)
        position, holds = self._whole_frames(timeline)
        if self.scenario.layout == "split_frames":
            position, holds = self._split(chunk, position, holds)
        packed = records.builder_records(self._events(timeline, position, holds), timeline.elapsed[position] + 1)
        return [Piece(chunk.stop, self.names()[0], to_bytes(packed.words, self.byte_order))]

    def _split(self, chunk: range, position: Array, holds: Array) -> tuple[Array, Array]:
        """The late banks of a frame make an event of their own, after the next frame's first."""
        is_late = np.random.default_rng([self.scenario.seed, chunk.start, 2]).random(holds.shape) < LATE_SHARE
        halves = np.concatenate([holds & ~is_late, holds & is_late])
        is_sent = halves.sum(axis=1) > 0
        is_sent[: len(holds)] |= ~holds.any(axis=1)
        order = np.argsort(np.concatenate([position, position + 1.5]))
        order = order[is_sent[order]]
        return np.tile(position, 2)[order], halves[order]
