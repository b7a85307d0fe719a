"""What can be kept of a damaged frame or bare ROC bank, bank by bank.

Lengths are followed for as long as they lead to the start of something, so the words inside an
intact bank are never searched. A payload bank is kept only where both of its ends are sure.
"""

import numpy as np

from evio2arrow.evio import words as w
from evio2arrow.evio.rebuild import Payload, Rebuilt, Roc, frame_head, rebuild
from evio2arrow.evio.window import Window
from evio2arrow.findings import Finding

MAX_FRAME_BYTES = 1 << 30
MAX_INFO_BYTES = 1 << 18
SLIPS = (0, 2, -2)  # a capture may gain or lose two bytes anywhere
MAX_INNER_GAP_BYTES = 16 << 20  # how far past damage the rest of the same frame is looked for


class Salvage:
    """Reads the frame, the ROC banks of a headless one, or the one bare ROC bank at `start`.

    Afterwards `end` is where the scan goes on, and `faults` is what was wrong or skipped.
    """

    def __init__(self, window: Window, start: int, is_bare: bool) -> None:
        self._window, self._start, self._is_bare = window, start, is_bare
        self._limit = min(window.size, start + MAX_FRAME_BYTES)
        self._header = w.bank_header(w.FRAME, w.BANK_OF_BANKS)
        self._clock: tuple[int, ...] | None = None
        self._more_segments: list[int] = []
        self._rocs: list[Roc] = []
        self.faults: list[Finding] = []
        self.n_skipped = 0
        self.declared_end: int | None = None
        if is_bare:
            self.end = self._read_bare_roc()
        else:
            self.end = self._read_rocs(self._read_frame_info() if window.frame_at(start) else start)
        self._drop_payload_under_damage()
        if self.declared_end not in (None, self.end) and not self.n_skipped:
            self._warn("bad_length", start, "the frame's length is wrong; its banks were followed instead")

    @property
    def frame(self) -> int | None:
        return self._clock[0] if self._clock else None

    def rebuilt(self) -> Rebuilt:
        head = [] if self._is_bare else frame_head(self._header, self._clock or (), self._more_segments)
        return rebuild(self._window, head, self._rocs)

    def _read_bare_roc(self) -> int:
        end, declared = self._read_roc(self._start), min(self._window.bank(self._start)[0], self._limit)
        if end >= declared or self._follows_roc(end):
            return end
        landmark = self._window.next_landmark(end, declared)
        return self._skip(end, landmark.at if landmark else declared, "no payload bank could be read", self._rocs[0])

    def _read_frame_info(self) -> int:
        window, at = self._window, self._start + 8
        self.declared_end, header = window.bank(self._start)
        if w.is_frame(header):
            self._header = header
        else:
            self._warn("bad_frame_header", self._start, f"the frame's header word is 0x{header:08X}")
        if window.roc_at(at):
            self._warn("bad_sib", at, "no stream info bank; frame and timestamp come from the ROC banks")
            return at
        _, info, clock, *time = window.unpack(at, 3 + w.CLOCK_WORDS)
        is_readable = w.is_frame_info(info) and w.is_clock(clock, w.FRAME_CLOCK)
        end = self._info_end(at, w.FRAME_CLOCK, w.AGGREGATION_INFO)
        if end is None:
            return at  # the damage may have begun in its clock
        if is_readable and end >= at + 24:
            self._clock, self._more_segments = tuple(time), window.words(at + 24, end).tolist()
        else:
            self._warn("bad_sib", at, "unreadable stream info; frame and timestamp come from the ROC banks")
        return end

    def _info_end(self, at: int, clock_tag: int, other_tag: int, roc: Roc | None = None) -> int | None:
        """Where a stream info bank ends, by its segments or else by its length."""
        declared, _ = self._window.bank(at)
        end = at + 8
        for tag in (clock_tag, other_tag):
            (segment,) = self._window.unpack(end, 1)
            if w.SEGMENT_TAG.read(segment) == tag:
                end += 4 + 4 * w.SEGMENT_LENGTH.read(segment)
        follows = self._follows_payload if roc else self._follows_roc

        def is_sure(end: int) -> bool:
            is_near = at + 8 <= end <= min(self._limit, at + MAX_INFO_BYTES)
            return is_near and follows(end) and not self._window.next_landmark(at, end)

        if end >= at + 24 and is_sure(end):
            if end != declared:
                self._warn("bad_length", at, "a stream info bank's length is wrong", roc)
            return end
        return declared if is_sure(declared) else None

    def _read_rocs(self, at: int) -> int:
        window = self._window
        while at < self._limit and not window.event_starts_at(at):
            if self._is_own_roc(at) or self._is_plain_roc(at):
                at = self._read_roc(at)
                continue
            if at == self.declared_end or window.roc_at(at):
                break
            landmark = window.next_landmark(at + 1, self._sure_end(at) or min(at + MAX_INNER_GAP_BYTES, self._limit))
            found = landmark.at if landmark else None
            if found is None or not self._is_own_roc(found):
                # The rest of the frame is gone, unless only its length is wrong.
                if self.declared_end is not None and at < self.declared_end <= (found or self._limit):
                    return self._skip(at, self.declared_end, "no bank could be read to the frame's end")
                break
            at = self._skip(at, found, "no ROC bank could be read")
        return at

    def _is_own_roc(self, at: int) -> bool:
        """Inside the frame's length or right after its own, a ROC bank belongs to it whatever its clock."""
        if not self._window.roc_at(at):
            return False
        if self._clock in (None, self._window.unpack(at + 20, w.CLOCK_WORDS)):
            return True
        return self.declared_end not in (None, at) and (not self.n_skipped or self._sure_end(at) is not None)

    def _sure_end(self, after: int) -> int | None:
        """The frame's declared end, if it is still to come and something starts there."""
        end = self.declared_end
        return end if end is not None and after < end and self._window.event_starts_at(end) else None

    def _is_plain_roc(self, at: int) -> bool:
        """A ROC bank with no readable stream info bank, known only by its lengths."""
        end, header = self._window.bank(at)
        is_inside = self.declared_end is not None and at + 8 <= end <= min(self.declared_end, self._limit)
        return is_inside and w.is_roc(header) and not self._window.roc_at(at) and self._follows_roc(end, False)

    def _follows_roc(self, at: int, or_plain_roc: bool = True) -> bool:
        if at == self.declared_end or self._window.roc_at(at) or self._window.event_starts_at(at, self._is_bare):
            return True
        return self._is_plain_roc(at) if or_plain_roc else bool(w.is_roc(self._window.bank(at)[1]))

    def _follows_payload(self, at: int) -> bool:
        return bool(w.is_typical_payload(self._window.bank(at)[1])) or self._follows_roc(at)

    def _read_roc(self, start: int) -> int:
        declared, header = self._window.bank(start)
        roc = Roc(header)
        self._rocs.append(roc)
        at = self._read_roc_info(roc, start + 8, declared)
        if not self._take_whole(roc, at, declared):
            n_faults = len(self.faults)
            ends = (declared + slip for slip in SLIPS if at <= declared + slip <= self._limit)
            end = self._read_payloads(roc, at, next(filter(self._follows_roc, ends), None))
            if len(self.faults) == n_faults and end != declared and self._follows_roc(end):
                self._warn("bad_length", start, "a ROC bank's length is wrong; its banks were followed", roc)
            return end
        return declared

    def _read_roc_info(self, roc: Roc, at: int, roc_end: int) -> int:
        declared, header = self._window.bank(at)
        if not w.is_roc_info(header):
            return at
        end = self._info_end(at, w.ROC_CLOCK, w.PAYLOAD_MAP, roc)
        if end is None and at + 8 <= declared <= self._limit and self._take_whole(Roc(0), declared, roc_end):
            end = declared
        if end is None:
            return at
        segments = self._window.words(at + 8, end).tolist()
        roc.info = [len(segments) + 1, header, *segments]
        if len(segments) > w.CLOCK_WORDS and w.is_clock(segments[0], w.ROC_CLOCK):
            self._clock = self._clock or tuple(segments[1 : 1 + w.CLOCK_WORDS])
        entries = [half for word in segments[2 + w.CLOCK_WORDS :] for half in (word >> 16, word & 0xFFFF)]
        roc.modules = {w.MAP_PORT.read(entry): w.MAP_MODULE.read(entry) for entry in entries}
        roc.modules.pop(0, None)
        return end

    def _take_whole(self, roc: Roc, at: int, end: int) -> bool:
        """Keep the payload banks if they fill the ROC bank exactly, whatever their ports."""
        payloads = []
        while at < end <= self._limit:
            bank_end, header = self._window.bank(at)
            port = w.TAG.read(header)
            is_usual = w.is_payload(header) and (port > 0 or not roc.modules)
            if bank_end < at + 8 or not (is_usual or (port in roc.modules and not self._window.roc_at(at))):
                return False
            payloads.append(Payload(at, bank_end, port))
            at = bank_end
        if at != end or end > self._limit or self._is_next_payload(roc, end, payloads):
            return False
        if payloads and self._overshoots(payloads[0].start, end):
            return False
        roc.payloads = payloads
        return True

    def _overshoots(self, start: int, end: int) -> bool:
        """Where bytes are missing, true lengths reach into a later frame. A look-alike ends inside its payload."""
        window = self._window
        if self._is_bare:
            return not window.event_starts_at(end, True) and window.next_landmark(start, end) is not None
        if self._sure_end(end - 1):
            return False
        frames = (mark.at for mark in window.landmarks(start, end) if mark.kind == "frame")
        return any(window.bank(at)[0] > end and window.roc_at(window.bank(at + 8)[0]) for at in frames)

    def _is_next_payload(self, roc: Roc, at: int, seen: list[Payload]) -> bool:
        end, header = self._window.bank(at)
        port = w.TAG.read(header)
        is_mapped = w.is_typical_payload(header) and (port in roc.modules or not roc.modules)
        is_new = is_mapped and all(port != bank.port for bank in seen[-32:])
        return is_new and at + 8 <= end <= self._limit and self._follows_payload(end)

    def _read_payloads(self, roc: Roc, at: int, sure_end: int | None) -> int:
        while at != sure_end and not self._window.roc_at(at) and not self._window.event_starts_at(at, self._is_bare):
            end, header = self._window.bank(at)
            is_inside = at + 8 <= end <= (sure_end or self._limit)
            if sure_end and (sure_end - at) % 4:  # read two bytes off, a length can look like a header
                is_inside &= self._window.bank(end)[0] <= sure_end + 2
            if (
                w.is_typical_payload(header)
                and is_inside
                and self._follows_payload(end)
                and not self._overshoots(at, end)
            ):
                roc.payloads.append(Payload(at, end, w.TAG.read(header)))
                at = end
                continue
            if sure_end is None:
                break
            port = w.TAG.read(header) if w.is_typical_payload(header) else None
            found = self._next_payload(roc, at, sure_end)
            at = self._skip(at, found, "no payload bank could be read", roc, port)
        return at

    def _next_payload(self, roc: Roc, damaged: int, end: int) -> int:
        """The next payload bank of this ROC bank, or else where its payloads end."""
        end = landmark.at if (landmark := self._window.next_landmark(damaged + 1, end)) else end
        step = 1 << 16
        for start in range(damaged + ((end - damaged) % 4 or 4), end, step):
            headers = self._window.words(start, start + min(step + 4, (end - start) & ~3))[1:]
            for index in np.flatnonzero(w.is_typical_payload(headers)).tolist():
                at = start + 4 * index
                if self._window.bank(at)[0] <= end and self._is_next_payload(roc, at, roc.payloads):
                    return at
        return end

    def _drop_payload_under_damage(self) -> None:
        """Damage that follows a ROC bank may have begun inside its last payload.

        No length shows that. Zeros do, and so does garbage: half of its words have bit 31 set.
        """
        damaged = {fault.byte_offset for fault in self.faults if fault.n_bytes}
        if not self._window.event_starts_at(self.end, self._is_bare):
            damaged.add(self.end)
        for roc in self._rocs:
            if roc.payloads and (last := roc.payloads[-1]).end in damaged:
                words = self._window.words(last.start + 8, last.end)
                if len(words) and not roc.modules.get(last.port) and (not words[-1] or words.max() >> 31):
                    roc.payloads.pop()
                    self._skip(last.start, last.end, "the damage after this bank begins in it", roc, last.port)

    def _skip(self, start: int, end: int, why: str, roc: Roc | None = None, port: int | None = None) -> int:
        self.faults.append(Finding("skipped_bytes", "error", why, start, end - start, None, *_address(roc), port))
        self.n_skipped += end - start
        return end

    def _warn(self, name: str, at: int, message: str, roc: Roc | None = None) -> None:
        self.faults.append(Finding(name, "warning", message, at, 0, None, *_address(roc)))


def _address(roc: Roc | None) -> tuple[int | None, int | None]:
    return (w.TAG.read(roc.header), w.STREAM_MASK.read(roc.header)) if roc else (None, None)
