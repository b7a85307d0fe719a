"""Hits to the words of frames, as the SRO hardware lays them out."""

import numpy as np

from evio2arrow.arrays import Array, offsets_of
from evio2arrow.evio import words as w
from evio2arrow.simulate.hits import Detector, Recorded

FIXED, HITS, OTHER = range(3)


class FrameBuilder:
    """Every frame has the same skeleton of headers; only lengths, clocks and payloads differ."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._skeleton: list[int] = []
        self._clocks: list[int] = []  # places in the skeleton, as are the next two
        self._payloads: list[int] = []
        self._containers: list[tuple[int, int]] = []
        streams = [
            (crate, len(crate.streams) << 4 | 1 << index, ports)
            for crate in detector.scenario.crates
            for index, ports in enumerate(crate.streams)
        ]
        self._skeleton += [0, w.bank_header(w.FRAME, w.BANK_OF_BANKS)]
        entries = [w.TAG.pack(streams[0][0].roc) | streams[0][1]] * len(streams)  # the hardware repeats one
        aggregation = w.segment_header(w.AGGREGATION_INFO, w.UINT32, len(entries))
        self._add_info(w.FRAME_INFO, 0, w.FRAME_CLOCK, [aggregation, *entries])
        for crate, status, ports in streams:
            self._add_roc(crate.roc, status, ports, crate.module)
        self._containers.append((0, len(self._skeleton)))

    def _add_info(self, tag: int, num: int, clock_tag: int, rest: list[int]) -> None:
        self._skeleton += [2 + w.CLOCK_WORDS + len(rest), w.bank_header(tag, w.BANK_OF_SEGMENTS, num)]
        self._skeleton.append(w.segment_header(clock_tag, w.UINT32, w.CLOCK_WORDS))
        self._clocks.append(len(self._skeleton))
        self._skeleton += [0] * w.CLOCK_WORDS + rest

    def _add_roc(self, roc: int, status: int, ports: tuple[int, ...], module: int) -> None:
        start = len(self._skeleton)
        self._skeleton += [0, w.bank_header(roc, w.BANK_OF_BANKS, status)]
        entries = [w.MAP_MODULE.pack(module) | port for port in ports] + [0] * (len(ports) % 2)
        pairs = list(zip(entries[::2], entries[1::2], strict=True))
        is_little = self._detector.scenario.byte_order == "<"
        packed = [first | second << 16 if is_little else first << 16 | second for first, second in pairs]
        segment = w.segment_header(w.PAYLOAD_MAP, w.UINT16, len(packed)) | w.SEGMENT_PAD.pack(len(ports) % 2 * 2)
        self._add_info(w.ROC_INFO, status, w.ROC_CLOCK, [segment, *packed])
        for port in ports:
            self._payloads.append(len(self._skeleton))
            self._containers.append((len(self._skeleton), len(self._skeleton) + 2))
            self._skeleton += [0, w.bank_header(port, 0)]
        self._containers.append((start, len(self._skeleton)))

    def build(self, frames: Array, recorded: Recorded) -> tuple[Array, Array]:
        """The words of these frames, and where each starts."""
        payloads, clocks = np.array(self._payloads), np.array(self._clocks)
        fixed = np.tile(np.array(self._skeleton, np.int64), (len(frames), 1))
        widths = np.ones_like(fixed)  # of each skeleton word together with the payload after it
        widths[:, payloads + 1] += recorded.sizes
        offsets = offsets_of(widths.ravel())
        first, last = np.array(self._containers).T
        rows = np.arange(len(frames))[:, None] * len(self._skeleton)
        fixed[:, first] = offsets[rows + last] - offsets[rows + first] - 1
        fixed[:, payloads + 1] |= recorded.sizes == 0  # an empty bank has num 1
        timestamp = frames * self._detector.scenario.frame_ticks
        for index, values in enumerate((frames, timestamp, timestamp >> 32)):
            fixed[:, clocks + index] = values[:, None]
        kinds = np.zeros(len(self._skeleton), np.uint8)
        kinds[payloads + 1] = np.where(self._detector.is_fadc, HITS, OTHER)
        kind = np.repeat(np.tile(kinds, len(frames)), widths.ravel())
        kind[offsets[:-1]] = FIXED
        words = np.empty(offsets[-1], np.uint32)
        words[offsets[:-1]] = fixed.ravel()
        words[kind == HITS], words[kind == OTHER] = recorded.hit_words, recorded.dcrb_words
        return words, offsets[:: len(self._skeleton)]
