"""Hits to the words of ROC banks, and those to built frames."""

import numpy as np

from evio2arrow.arrays import Array, offsets_of
from evio2arrow.evio import words as w
from evio2arrow.simulate.hits import Detector, Recorded
from evio2arrow.simulate.ragged import Rows

FIXED, HITS, OTHER = range(3)
CLOCK_AT = 5  # in a ROC bank


class BankBuilder:
    """The ROC banks of every frame have the same skeleton of headers; only lengths, clocks and payloads differ.

    `roc`, `stream` and `status` have an item per stream.
    """

    def __init__(self, detector: Detector, byte_order: str) -> None:
        self._is_fadc, self._is_little = detector.is_fadc, byte_order == "<"
        self._skeleton: list[int] = []
        self._starts: list[int] = []  # places in the skeleton, as are the next two
        self._payloads: list[int] = []
        self._containers: list[tuple[int, int]] = []
        streams = [
            (crate, len(crate.streams) << 4 | 1 << index, ports)
            for crate in detector.scenario.crates
            for index, ports in enumerate(crate.streams)
        ]
        for crate, status, ports in streams:
            self._add_roc(crate.roc, status, ports, crate.module)
        self.roc, self.status = np.array([(crate.roc, status) for crate, status, _ in streams]).T
        self.stream = w.STREAM_MASK.read(self.status)
        self.stream_of_bank = np.repeat(np.arange(len(streams)), [len(ports) for _, _, ports in streams])

    def _add_roc(self, roc: int, status: int, ports: tuple[int, ...], module: int) -> None:
        start = len(self._skeleton)
        self._skeleton += [0, w.bank_header(roc, w.BANK_OF_BANKS, status)]
        entries = [w.MAP_MODULE.pack(module) | port for port in ports] + [0] * (len(ports) % 2)
        pairs = list(zip(entries[::2], entries[1::2], strict=True))
        packed = [first | second << 16 if self._is_little else first << 16 | second for first, second in pairs]
        segment = w.segment_header(w.PAYLOAD_MAP, w.UINT16, len(packed)) | w.SEGMENT_PAD.pack(len(ports) % 2 * 2)
        self._skeleton += [3 + w.CLOCK_WORDS + len(packed), w.bank_header(w.ROC_INFO, w.BANK_OF_SEGMENTS, status)]
        self._skeleton += [
            w.segment_header(w.ROC_CLOCK, w.UINT32, w.CLOCK_WORDS),
            *[0] * w.CLOCK_WORDS,
            segment,
            *packed,
        ]
        for port in ports:
            self._payloads.append(len(self._skeleton))
            self._containers.append((len(self._skeleton), len(self._skeleton) + 2))
            self._skeleton += [0, w.bank_header(port, 0)]
        self._starts.append(start)
        self._containers.append((start, len(self._skeleton)))

    def build(self, recorded: Recorded, frame: Array, timestamp: Array) -> Rows:
        """A ROC bank per frame and stream, by which the clocks are given too."""
        payloads, starts = np.array(self._payloads), np.array(self._starts)
        fixed = np.tile(np.array(self._skeleton, np.int64), (len(frame), 1))
        widths = np.ones_like(fixed)  # of each skeleton word together with the payload after it
        widths[:, payloads + 1] += recorded.sizes
        offsets = offsets_of(widths.ravel())
        first, last = np.array(self._containers).T
        rows = np.arange(len(frame))[:, None] * len(self._skeleton)
        fixed[:, first] = offsets[rows + last] - offsets[rows + first] - 1
        fixed[:, payloads + 1] |= recorded.sizes == 0  # an empty bank has num 1
        for index, values in enumerate((frame, timestamp, timestamp >> 32)):
            fixed[:, starts + CLOCK_AT + index] = values
        kinds = np.zeros(len(self._skeleton), np.uint8)
        kinds[payloads + 1] = np.where(self._is_fadc, HITS, OTHER)
        kind = np.repeat(np.tile(kinds, len(frame)), widths.ravel())
        kind[offsets[:-1]] = FIXED
        words = np.empty(offsets[-1], np.uint32)
        words[offsets[:-1]] = fixed.ravel()
        words[kind == HITS], words[kind == OTHER] = recorded.hit_words, recorded.dcrb_words
        return Rows(words, np.append(offsets[rows + starts], len(words)))


def built_frames(banks: Rows, entries: Rows, frame: Array, timestamp: Array, num: Array | int) -> Rows:
    """An event for each row of ROC banks and of aggregation entries. One with no banks is a missing frame."""
    info_size = 3 + w.CLOCK_WORDS + entries.sizes
    head = Rows.of(
        2 + info_size + banks.sizes,
        w.bank_header(np.where(banks.sizes, w.FRAME, w.MISSING_FRAME), w.BANK_OF_BANKS, num),
        info_size,
        w.bank_header(w.FRAME_INFO, w.BANK_OF_SEGMENTS, num),
        w.segment_header(w.FRAME_CLOCK, w.UINT32, w.CLOCK_WORDS),
        *(frame, timestamp, timestamp >> 32),
        w.segment_header(w.AGGREGATION_INFO, w.UINT32, 0) | entries.sizes,
    )
    return banks.behind(entries.behind(head))
