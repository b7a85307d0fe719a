"""A capture of the TCP streams, as pcap2evio writes it: a file per stream, with framing words between its blocks."""

from collections.abc import Iterable, Iterator

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.evio import words as w
from evio2arrow.simulate import records
from evio2arrow.simulate.faults import Timeline
from evio2arrow.simulate.layouts import Layout, Piece
from evio2arrow.simulate.ragged import Rows, to_bytes
from evio2arrow.simulate.scenario import Flaw, Scenario

FIRST_TCP_PORT = 7001
GO, END = 0xFFD2, 0xFFD4
CONTROL_TIME, CONTROL_NUMBER = 1200, 0xFFFFFFFF
FRAMING_BYTES = 8


class Capture(Layout):
    """A flaw strikes every other file, from the first."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        streams, is_uneven = np.arange(len(self.builder.roc)), "uneven" in scenario.flaws
        self._first = streams % 3 * is_uneven
        self._last = scenario.n_frames - 1 - streams % 4 * is_uneven

    def names(self) -> list[str]:
        return [f"port{FIRST_TCP_PORT + stream}.evio" for stream in range(len(self.builder.roc))]

    def _has(self, flaw: Flaw) -> Array:
        has_flaw: Array = (np.arange(len(self.builder.roc)) % 2 == 0) & (flaw in self.scenario.flaws)
        return has_flaw

    def timeline(self, chunk: range) -> Timeline:
        whole = super().timeline(chunk)
        elapsed = whole.elapsed[:, None]
        is_written = whole.is_written & (elapsed >= self._first) & (elapsed <= self._last)
        is_whole = (elapsed >= self._first + self._has("mid_block")) & (elapsed <= self._last - self._has("cut"))
        return whole._replace(is_written=is_written, is_live=whole.is_live & is_whole)

    def pieces(self, encoded: Iterable[Piece]) -> Iterator[Piece]:
        for stream, name in enumerate(self.names()):
            opening = (self._control(stream, w.PRESTART) + self._control(stream, GO))[FRAMING_BYTES:]
            yield Piece(0, name, b"" if self._has("mid_block")[stream] else opening)
        yield from encoded
        for stream, name in enumerate(self.names()):
            yield Piece(
                self.scenario.n_frames + 1, name, b"" if self._has("cut")[stream] else self._control(stream, END)
            )

    def encode(self, chunk: range) -> list[Piece]:
        timeline = self.timeline(chunk)
        stream, position = np.nonzero(timeline.is_written.T)
        blocks = _framed(self._blocks(timeline, position, stream))
        data, edges = to_bytes(blocks.words, self.byte_order), (4 * blocks.offsets).tolist()
        files: list[list[bytes]] = [[] for _ in self.builder.roc]
        for index, (file, elapsed) in enumerate(zip(stream.tolist(), timeline.elapsed[position].tolist(), strict=True)):
            files[file].append(self._flawed(data[edges[index] : edges[index + 1]], file, elapsed))
        return [Piece(chunk.stop, name, b"".join(file)) for name, file in zip(self.names(), files, strict=True)]

    def _flawed(self, block: bytes, stream: int, elapsed: int) -> bytes:
        half = len(block) // 8 * 4
        if elapsed == self._first[stream] and self._has("mid_block")[stream]:
            return block[half:]
        if elapsed == self._last[stream] and self._has("cut")[stream]:
            return block[:half]
        return bytes(2) + block if elapsed == self.scenario.n_frames // 2 and self._has("slip")[stream] else block

    def _control(self, stream: int, tag: int) -> bytes:
        run, n_frames = (0 if tag == GO else self.scenario.run), self.scenario.n_frames * (tag == END)
        event = Rows.of(4, w.bank_header(tag, w.UINT32), CONTROL_TIME, run, n_frames)
        block = records.roc_blocks(event, CONTROL_NUMBER, self.builder.roc[stream], records.CONTROL_BLOCK_BITS)
        return to_bytes(_framed(block, 3 if tag == END else 1).words, self.byte_order)


def _framed(blocks: Rows, kind: int = 1) -> Rows:
    return blocks.behind(Rows.of(kind, 4 * blocks.sizes))
