"""A stretch of a file in memory, addressed by file offset, and what starts where in it."""

import struct
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array, empty
from evio2arrow.evio import words as w
from evio2arrow.evio.headers import FRAMING_BYTES, MAGIC, MAGIC_OFFSET, MAX_HEADER_BYTES, Header, parse_header

ReadRange = Callable[[int, int], memoryview]

SEARCH_BYTES = 1 << 16
PEEK_BYTES = 1 << 12
GROWTH_BYTES = 1 << 19


def _needles() -> dict[int, tuple[int, str]]:
    """A fixed word of each thing that is searched for, read as little-endian: how far in, and in which byte order."""
    clocks = [w.segment_header(tag, w.UINT32, w.CLOCK_WORDS) for tag in (w.FRAME_CLOCK, w.ROC_CLOCK)]
    depths = {MAGIC: MAGIC_OFFSET, **dict.fromkeys(clocks, 16)}
    return {
        int.from_bytes(struct.pack(order + "I", word), "little"): (depth, order)
        for word, depth in depths.items()
        for order in "<>"
    }


NEEDLES = _needles()


def _find_needles(data: memoryview) -> Iterator[tuple[int, str]]:
    """Where such things start. Each needle has a 1 in its second or third byte, and looking for that is quick."""
    words = np.ndarray(max(len(data) - 3, 0), "<u4", data, strides=1)
    ones = np.flatnonzero(np.frombuffer(data, np.uint8) == 1)
    at = np.concatenate([ones - 1, ones - 2])
    at = at[(at >= 0) & (at < len(words))]
    at = at[(words[at] == np.array([*NEEDLES], np.uint32)[:, None]).any(axis=0)]
    for position, word in zip(at.tolist(), words[at].tolist(), strict=True):
        depth, order = NEEDLES[word]
        yield position - depth, order


class Landmark(NamedTuple):
    at: int
    order: str
    kind: str  # "header", "frame" or "roc"


class Window:
    """Grows only as far as data is really used; a look at a far offset is a small read of its own."""

    def __init__(self, read: ReadRange, size: int, start: int, stop: int) -> None:
        self._read, self.file_size, self.start = read, size, start
        self.size = size  # where the data seems to end; a scan may set it lower for a while
        self.data = read(start, min(stop, size))
        self.order = "<"
        self.end = self._planned_end = start + len(self.data)
        self._peeked = (0, b"")
        self._searched: tuple[int, list[tuple[int, str]]] = (-1, [])

    @classmethod
    def of(cls, data: bytes, order: str) -> "Window":
        view = memoryview(data)
        window = cls(lambda start, stop: view[start:stop], len(data), 0, len(data))
        window.order = order
        return window

    def reach(self, stop: int) -> None:
        if min(stop, self.file_size) > self.end:
            ahead = max(GROWTH_BYTES, self.end - self._planned_end)  # doubling keeps the copies linear
            end = min(max(stop, self.end + ahead), self.file_size)
            if end - self.end > len(self.data):
                self.data = self._read(self.start, end)
            else:
                joined = empty(end - self.start, np.uint8).data
                joined[: len(self.data)], joined[len(self.data) :] = self.data, self._read(self.end, end)
                self.data = joined
            self.end = end

    def view(self, start: int, stop: int) -> memoryview:
        self.reach(stop)
        return self.data[start - self.start : stop - self.start]

    def words(self, start: int, stop: int, order: str = "") -> Array:
        return np.frombuffer(self.view(start, stop), (order or self.order) + "u4")

    def peek(self, at: int, n_bytes: int) -> bytes:
        stop = min(at + n_bytes, self.size)
        if at >= stop:
            return b""
        if stop <= self.end:
            return bytes(self.data[at - self.start : stop - self.start])
        start, data = self._peeked
        if not start <= at <= stop <= start + len(data):
            start, data = self._peeked = at, bytes(self._read(at, min(stop + PEEK_BYTES, self.file_size)))
        return data[at - start : stop - start]

    def unpack(self, at: int, n_words: int) -> tuple[int, ...]:
        """Words past the end of the file read as zeros."""
        if at + 4 * n_words <= min(self.size, self.end):
            return struct.unpack_from(f"{self.order}{n_words}I", self.data, at - self.start)
        return struct.unpack(f"{self.order}{n_words}I", self.peek(at, 4 * n_words).ljust(4 * n_words, b"\0"))

    def bank(self, at: int) -> tuple[int, int]:
        """The declared end and the header word of the bank at this offset."""
        length, header = self.unpack(at, 2)
        return at + 4 * length + 4, header

    def header_at(self, at: int) -> Header | None:
        return parse_header(self.peek(at, MAX_HEADER_BYTES))

    def frame_at(self, at: int) -> bool:
        """Its own header word, or else its stream info bank, marks a frame."""
        _, header, _, info, clock = self.unpack(at, 5)
        return bool(w.is_frame(header) or (w.is_frame_info(info) and w.is_clock(clock, w.FRAME_CLOCK)))

    def roc_at(self, at: int) -> bool:
        _, header, _, info, clock = self.unpack(at, 5)
        return bool(w.is_roc(header) and w.is_roc_info(info) and w.is_clock(clock, w.ROC_CLOCK))

    def framing_at(self, at: int) -> bool:
        _, n_bytes, n_words = self.unpack(at, 3)
        return n_bytes == 4 * n_words and self.header_at(at + FRAMING_BYTES) is not None

    def event_starts_at(self, at: int, is_bare: bool = False) -> bool:
        """Whether what stands here can only follow a whole event, among frames or among bare ROC banks."""
        if at >= self.size:
            return at == self.size
        length, header = self.unpack(at, 2)
        is_control = length == 4 and w.TAG.read(header) in w.CONTROL_TAGS
        if is_control or self.frame_at(at) or self.header_at(at):
            return True
        return is_bare and (self.roc_at(at) or self.framing_at(at))

    def is_boundary(self, at: int) -> bool:
        return at == self.size or self.header_at(at) is not None

    def landmarks(self, start: int, stop: int) -> Iterator[Landmark]:
        """Each header, frame and ROC bank that starts in this range, at any alignment and in either byte order."""
        stop = min(stop, self.size)
        for chunk in range(start // SEARCH_BYTES, -(-stop // SEARCH_BYTES)):
            found = self._candidates(chunk)
            for index in range(bisect_left(found, (start, "")), bisect_left(found, (stop, ""))):
                before, (at, self.order) = self.order, found[index]
                kind = "header" if self.header_at(at) else "frame" if self.frame_at(at) else "roc" * self.roc_at(at)
                self.order = before
                if kind:
                    yield Landmark(at, found[index][1], kind)

    def next_landmark(self, start: int, stop: int) -> Landmark | None:
        return next(self.landmarks(start, stop), None)

    def next_header(self, start: int, stop: int) -> int | None:
        """Faster than `landmarks`. In either byte order, the magic word's outer bytes give C0 and its inner DB."""
        for first in range(start, min(stop, self.size), SEARCH_BYTES):
            data = np.frombuffer(self.view(first, first + SEARCH_BYTES + MAX_HEADER_BYTES), np.uint8)[MAGIC_OFFSET:]
            ends = np.flatnonzero(data[:-3] ^ data[3:] == 0xC0)
            for at in ends[data[ends + 1] ^ data[ends + 2] == 0xDB].tolist():
                if first + at < stop and self.header_at(first + at):
                    return int(first + at)
        return None

    def _candidates(self, chunk: int) -> list[tuple[int, str]]:
        if self._searched[0] != chunk:
            start, stop = max(chunk * SEARCH_BYTES, self.start), (chunk + 1) * SEARCH_BYTES
            found = _find_needles(self.view(start, stop + MAX_HEADER_BYTES))
            self._searched = chunk, sorted((start + at, order) for at, order in found if 0 <= at < stop - start)
        return self._searched[1]
