"""Chosen frames, copied from their raw files into one file of EVIO 6."""

from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.errors import UsageError
from evio2arrow.evio import headers
from evio2arrow.evio import words as w
from evio2arrow.evio.rebuild import frame_head
from evio2arrow.export.frame_order import windows
from evio2arrow.export.skim_raw import RawFile
from evio2arrow.parallel.workers import Progress
from evio2arrow.source.chosen import Share
from evio2arrow.source.timeline.rows import Rows
from evio2arrow.store.catalog import list_briefly
from evio2arrow.store.location import Local, Location, PathLike
from evio2arrow.store.outputs import replacing

WINDOW_WORDS, RECORD_WORDS = 32 << 20, 1 << 18
MOST_STREAMS = 0x7F  # that a frame's header can count
LAST_RECORD = 1 << 9
WORDS_PER_STREAM = 64  # a guess at its headers
VERSION, HEADER_WORDS, FILE_HEADER = 6, headers.HEADER_WORDS[6], 1


def write_evio(
    shares: list[Share], place: Location, raw: PathLike | None, progress: Progress | None
) -> tuple[int, int]:
    """Says how many frames and bytes it wrote."""
    if len(runs := sorted({share.held.run for share in shares})) > 1:
        raise UsageError(f"An EVIO file holds one run, and these are {list_briefly(runs)}. Choose one with --run.")
    if not isinstance(place, Local):
        raise UsageError(f"{place}: an EVIO file is written to a local folder only.")
    counts = shares[0].held.manifest.counts
    with replacing(place.as_given) as draft, draft.open("wb") as file:
        writer = _Writer(file, ">" if counts["big-endian"] > counts["little-endian"] else "<")
        n_frames = 0
        for events in filter(None, _frames(shares, raw, progress)):
            writer.add(events)
            n_frames += 1
        return n_frames, writer.finish()


def _frames(shares: list[Share], folder: PathLike | None, progress: Progress | None) -> Iterator[list[Array]]:
    """The events of each."""
    timeline, chosen = shares[0].timeline, {share.file: share.events for share in shares}
    files = {share.file: (RawFile(share.held.manifest, folder), share.rocs) for share in shares if share.events}
    n_done, total = 0, sum(window.n_frames for window in windows(timeline, chosen))

    def n_words(rows: Rows) -> Array:
        sizes: Array = rows.n_hits + rows.non_fadc_words + WORDS_PER_STREAM * timeline.frames.codes(rows.streams)[2]
        return sizes

    for window in (each for whole in windows(timeline, chosen) for each in whole.divided(n_words, WINDOW_WORDS)):
        events: dict[int, Array] = {}
        for file, _, rows in window.by_part(timeline):
            raw, rocs = files[file]
            found = raw.events(window.rows.event_index[rows], window.rows.byte_offset[rows], rocs)
            events.update(zip(rows.tolist(), found, strict=True))
        for start, stop in pairwise(window.edges.tolist()):
            own = [event for row in range(start, stop) if len(event := events.pop(row))]
            yield _built(own, int(window.rows.frame[start]), int(window.rows.timestamp[start]))
        if progress:
            progress(n_done := n_done + window.n_frames, total)


def _built(events: list[Array], number: int, timestamp: int) -> list[Array]:
    """Other programs read only built frames, so the bare ROC banks of a frame get a header."""
    built = [event for event in events if w.is_frame(int(event[1]))]
    if not (banks := [event for event in events if not w.is_frame(int(event[1]))]):
        return built
    high, low = divmod(timestamp % (1 << 64), 1 << 32)
    header = w.bank_header(w.FRAME, w.BANK_OF_BANKS, min(len(banks), MOST_STREAMS))
    frame = np.concatenate(
        [np.array(frame_head(header, (number, low, high), _aggregation_info(banks)), np.uint32), *banks]
    )
    frame[0] = len(frame) - 1
    return [*built, frame]


def _aggregation_info(banks: list[Array]) -> list[int]:
    """Each bank's ROC and stream status."""
    return [w.segment_header(w.AGGREGATION_INFO, w.UINT32, len(banks)), *(int(bank[1]) & 0xFFFF00FF for bank in banks)]


class _Writer:
    """A file header, records with an index of their events, and a trailer."""

    def __init__(self, file: BinaryIO, byte_order: str) -> None:
        self._file, self._word = file, np.dtype(f"{byte_order}u4")
        self._events: list[Array] = []
        self._n_words = self._n_records = 0
        self._write_file_header(0)

    def add(self, events: list[Array]) -> None:
        self._events += events
        self._n_words += sum(map(len, events))
        if self._n_words >= RECORD_WORDS:
            self._write_record(VERSION)

    def finish(self) -> int:
        if self._events:
            self._write_record(VERSION)
        n_records, trailer_at = self._n_records, self._file.tell()
        self._write_record(headers.HEADER_TYPE.pack(headers.TRAILER) | LAST_RECORD | VERSION)
        n_bytes, self._n_records = self._file.tell(), n_records
        self._file.seek(0)
        self._write_file_header(trailer_at)
        return n_bytes

    def _write_file_header(self, trailer_at: int) -> None:
        bits = headers.HEADER_TYPE.pack(FILE_HEADER) | VERSION
        self._write([headers.EVIO_ID, 1, HEADER_WORDS, self._n_records, 0, bits, 0, headers.MAGIC, 0, 0])
        self._file.write(np.array([trailer_at, 0], f"{self._word.byteorder}u8").data)

    def _write_record(self, bits: int) -> None:
        self._n_records += 1
        n_events, n_words = len(self._events), self._n_words
        header = [HEADER_WORDS + n_events + n_words, self._n_records, HEADER_WORDS, n_events, 4 * n_events, bits, 0]
        self._write([*header, headers.MAGIC, 4 * n_words, *[0] * 5, *(event.nbytes for event in self._events)])
        for event in self._events:
            self._write(event)
        self._events, self._n_words = [], 0

    def _write(self, words: Array | list[int]) -> None:
        self._file.write(np.asarray(words, self._word).data)
