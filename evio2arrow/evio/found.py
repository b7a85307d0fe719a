"""What a scan has found: its frames, gathered into one array of words, its counts and its findings."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from evio2arrow.arrays import Array, empty, offsets_of
from evio2arrow.evio import words as w
from evio2arrow.evio.headers import Header
from evio2arrow.evio.rebuild import Rebuilt
from evio2arrow.evio.window import Window
from evio2arrow.findings import Finding, Findings

MAX_COUNTED_TAGS = 64


@dataclass
class Frames:
    """Frames and bare ROC banks in file order. All arrays but `words` have an item for each."""

    words: Array
    start: Array  # in `words`
    byte_offset: Array
    event_index: Array
    errors: Array
    warnings: Array
    is_packed: Array  # it stands in a compressed record
    origins: dict[int, list[tuple[int, int]]]  # of a rebuilt one's payload banks: word in it, and byte in the file

    def file_offset(self, frame: int, word: int) -> int | None:
        """Where the file has this one of `words`, which is in a payload bank. None in a compressed record."""
        word -= int(self.start[frame])
        origins = self.origins.get(frame) or [(0, int(self.byte_offset[frame]))]
        first_word, offset = origins[bisect_left(origins, (word + 1, 0)) - 1]
        return None if self.is_packed[frame] else offset + 4 * (word - first_word)


@dataclass
class _Stretch:
    """Frames that one view of a window, or one rebuilt array, can serve."""

    source: Window | Array
    order: str = ""
    end: int = 0
    starts: list[int] = field(default_factory=list)  # in bytes

    def words(self) -> Array:
        if isinstance(self.source, Window):
            return self.source.words(self.starts[0], self.end, self.order)
        return self.source


class Found:
    def __init__(self, n_events_before: int = 0) -> None:
        self.findings = Findings()
        self.counts: Counter[str] = Counter()
        self.n_events = n_events_before
        self.records_end = self.unpacked_bytes = 0
        self.run_number: int | None = None
        self._stretches: list[_Stretch] = []
        self._byte_offsets: list[int] = []
        self._event_indices: list[int] = []
        self._faults: dict[int, tuple[int, int]] = {}
        self._origins: dict[int, list[tuple[int, int]]] = {}
        self._is_packed: list[bool] = []
        self._record_offset: int | None = None
        self._record_is_cut = False

    @property
    def has_frames(self) -> bool:
        return bool(self._byte_offsets)

    def note_header(self, header: Header, times: int = 1) -> None:
        self.counts[{"file": "file_headers", "record": "records", "trailer": "trailers"}[header.kind]] += times
        self.counts[f"version {header.version}"] += times
        self.counts["little-endian" if header.order == "<" else "big-endian"] += times
        if header.compression != "none":
            self.counts[f"compression {header.compression}"] += times

    @contextmanager
    def inside_record(self, byte_offset: int, n_bytes: int, is_cut: bool) -> Iterator[None]:
        """In a compressed record, all that is found stands at the record's offset."""
        self._record_offset, self._record_is_cut = byte_offset, is_cut
        self.unpacked_bytes += n_bytes
        yield
        self._record_offset = None

    def report(self, finding: Finding) -> None:
        if self._record_offset is not None:
            if finding.name == "truncated_tail":
                if self._record_is_cut:
                    return  # the record as a whole reports it
                finding = finding._replace(name="skipped_bytes", severity="error", message="an event is unfinished")
            lost = f" ({finding.n_bytes:,} unpacked bytes)" if finding.n_bytes else ""
            finding = finding._replace(message=finding.message + lost, byte_offset=self._record_offset, n_bytes=None)
        self.findings.add(finding)

    def add_event(self, tag: int, contents: tuple[int, ...]) -> None:
        self.n_events += 1
        self.counts["events"] += 1
        self.counts["control_events"] += tag in w.CONTROL_TAGS
        self.count_tag(tag, 1)
        if tag == w.PRESTART and self.run_number is None and not self.has_frames:
            self.run_number = contents[1]

    def count_tag(self, tag: int, n_events: int) -> None:
        key = f"tag 0x{tag:04X}"
        is_listed = key in self.counts or len(self.counts) < MAX_COUNTED_TAGS or tag >= w.FIRST_RESERVED_TAG
        self.counts[key if is_listed else "tag other"] += n_events

    def add_frames(self, window: Window, starts: list[int], end: int) -> None:
        last = self._stretches[-1] if self._stretches else None
        if not last or last.source is not window or last.order != window.order or (end - last.end) % 4:
            self._stretches.append(last := _Stretch(window, window.order))
        last.starts += starts
        last.end = end
        self._number(starts)

    def add_rebuilt(self, event: Rebuilt, byte_offset: int, faults: list[Finding]) -> None:
        self._origins[len(self._byte_offsets)] = event.origins
        n_errors = sum(fault.severity == "error" for fault in faults)
        self._faults[len(self._byte_offsets)] = n_errors, len(faults) - n_errors
        self._stretches.append(_Stretch(event.words, starts=[0]))
        self._number([byte_offset])
        for fault in faults:
            self.report(fault)

    def _number(self, starts: list[int]) -> None:
        self._byte_offsets += starts if self._record_offset is None else [self._record_offset] * len(starts)
        self._is_packed += [self._record_offset is not None] * len(starts)
        self._event_indices += range(self.n_events, self.n_events + len(starts))
        self.n_events += len(starts)
        self.counts["events"] += len(starts)

    def frames(self) -> Frames:
        views = [stretch.words() for stretch in self._stretches]
        if len(views) == 1 and views[0].flags.aligned:
            words = views[0]
        else:
            words = np.concatenate([np.empty(0, np.uint32), *views], out=empty(sum(map(len, views)), np.uint32))
        firsts = offsets_of(np.array([len(view) for view in views], np.int64))
        starts = [
            (np.array(s.starts) - s.starts[0]) // 4 + first for s, first in zip(self._stretches, firsts, strict=False)
        ]
        faults = np.zeros((len(self._byte_offsets), 2), np.int64)
        for index, counts in self._faults.items():
            faults[index] = counts
        return Frames(
            words,
            np.concatenate([np.empty(0, np.int64), *starts]),
            np.array(self._byte_offsets, np.int64),
            np.array(self._event_indices, np.int64),
            errors=faults[:, 0],
            warnings=faults[:, 1],
            is_packed=np.array(self._is_packed, bool),
            origins=self._origins,
        )
