"""From event to event, inside a record or where there is none.

An event counts only where its length leads to the start of something. After damage the search
resumes at the next header, frame or ROC bank, at any alignment.
"""

import struct
from collections.abc import Container
from typing import NamedTuple

from evio2arrow.evio import words as w
from evio2arrow.evio.found import Found
from evio2arrow.evio.headers import HEADER_WORDS, Header
from evio2arrow.evio.salvage import MAX_FRAME_BYTES, Salvage
from evio2arrow.evio.window import Window
from evio2arrow.findings import Finding


class Record(NamedTuple):
    """What the last header declared. None of it is followed."""

    header: Header
    start: int
    end: int
    n_events_before: int


class Events:
    """Notes in `found` what it meets. Frames at the `distrusted` offsets are rebuilt, however sound they look."""

    def __init__(
        self, window: Window, found: Found, distrusted: Container[int], record: Record | None, is_bare: bool
    ) -> None:
        self._window, self._found, self._distrusted, self._record = window, found, distrusted, record
        self._record_end = record.end if record else 0
        self._adds_up: bool | None = None
        self.met_damage = False
        self.is_bare = is_bare  # whether a ROC bank is an event here, and not what is left of a frame

    def read(self, at: int, limit: int) -> int:
        """Takes at least one step, and says where the next begins."""
        if self._window.frame_at(at):
            self.is_bare = False
        elif not self.met_damage and self._window.roc_at(at):
            self.is_bare = True
        return self._take_frames(at, limit) or self._salvage(at) or self._take_event(at) or self._skip(at, limit)

    def _take_frames(self, at: int, limit: int) -> int | None:
        """The usual case: frames or bare banks end to end, the last one followed by the start of something."""
        window, starts = self._window, []
        if at < self._record_end:
            limit = min(limit, self._record_end)
        window.reach(at + 16)
        data, base, last = window.data, window.start, min(limit - 1, window.end - 16, window.size - 16)
        read_bank, is_bare, distrusted = (
            struct.Struct(window.order + "2I4xI").unpack_from,
            self.is_bare,
            self._distrusted,
        )
        while at <= last:
            length, header, info = read_bank(data, at - base)
            if not w.is_streamed(header, info, is_bare) or at in distrusted:
                break
            starts.append(at)
            at += 4 * length + 4
        # Payload banks look like user events, so one of those vouches for a frame only in a record that adds up.
        if starts and not (
            self._ends_event(starts[-1], at)
            and (window.event_starts_at(at, is_bare) or self._record_adds_up(at, len(starts)))
        ):
            at = starts.pop()
        if not starts:
            return None
        self._found.add_frames(window, starts, at)
        return at

    def _ends_event(self, start: int, end: int) -> bool:
        is_too_long = end - start > MAX_FRAME_BYTES or start < self._record_end < end
        return not is_too_long and (self._window.event_starts_at(end, self.is_bare) or self._could_be_event(end))

    def _could_be_event(self, at: int) -> bool:
        end, header = self._window.bank(at)
        limit = self._record_end if self._record else at + MAX_FRAME_BYTES
        is_inside = at + 8 <= end <= min(limit, self._window.size)
        return is_inside and w.has_known_type(header) and not self._window.roc_at(at)

    def _take_event(self, at: int) -> int | None:
        """An event that is no frame: a control, user or triggered event. It must not hide frames."""
        window = self._window
        end, header = window.bank(at)
        is_control = end == at + 20 <= window.size and w.TAG.read(header) in w.CONTROL_TAGS
        if not (is_control or (self._could_be_event(at) and (end == self._record_end or self._ends_event(at, end)))):
            return None
        if self.is_bare and not is_control and (w.is_roc(header) or w.is_roc_info(window.bank(at + 8)[1])):
            return None
        inside = window.next_landmark(at + 1, end)
        if inside and (inside.kind == "roc" or not (self._record_adds_up(end, 1) and self._ends_event(at, end))):
            return None
        self._found.add_event(w.TAG.read(header), window.unpack(at + 8, 3))
        return end

    def _record_adds_up(self, at: int, n_uncounted: int) -> bool:
        """Whether the events up to here and from here on fill the record with the declared count."""
        if self._record is None or self._adds_up is not None:
            return bool(self._adds_up)
        n_events = self._n_events() + n_uncounted
        while at < min(self._record_end, self._window.size) and (end := self._window.bank(at)[0]) >= at + 8:
            at, n_events = end, n_events + 1
        self._adds_up = (at, n_events) == (self._record_end, self._record.header.n_events)
        return self._adds_up

    def _n_events(self) -> int:
        return self._found.n_events - (self._record.n_events_before if self._record else 0)

    def _salvage(self, at: int) -> int | None:
        window = self._window
        if not (window.frame_at(at) or window.roc_at(at)):
            return None
        frame = Salvage(window, at, self.is_bare)
        if frame.declared_end is None and not self.is_bare:
            frame.faults.append(Finding("bad_frame_header", "warning", "ROC banks without their frame", at, 0))
        elif cut := self._cut_inside(frame.end, window.bank(at)[0]):
            return self.cut(at, cut)
        if frame.frame is None:
            return self.skipped(at, frame.end, "a frame has no readable number")
        self.met_damage |= bool(frame.faults)
        faults = [fault._replace(frame=frame.frame) for fault in frame.faults]
        self._found.add_rebuilt(frame.rebuilt(), at, faults)
        return frame.end

    def _cut_inside(self, at: int, declared_end: int) -> int | None:
        """Where the data stops, if it stops before both the event and its record do."""
        if (self._record and at <= self._record_end < declared_end) or self._window.frame_at(at):
            return None
        limit = min(declared_end, at + MAX_FRAME_BYTES, self._window.size)
        cut = landmark.at if (landmark := self._window.next_landmark(at, limit)) else limit
        return cut if cut < declared_end and self._window.is_boundary(cut) else None

    def _skip(self, at: int, limit: int) -> int:
        window = self._window
        landmark = window.next_landmark(at + 1, limit)
        end = landmark.at if landmark else limit
        is_cut = window.is_boundary(end) and self._is_unfinished(at, end)
        window.order = landmark.order if landmark else window.order
        return self.cut(at, end) if is_cut else self.skipped(at, end, "no record, frame or bank could be read")

    def _is_unfinished(self, at: int, end: int) -> bool:
        """Whether these bytes are the start of an event, or between records, of a header."""
        length, header, header_words = self._window.unpack(at, 3)
        if at < self._record_end:
            is_event = end - at < 8 or (w.has_known_type(header) and end < at + 4 * length + 4 <= self._record_end)
            return is_event and end < self._record_end
        if end - at < 12:
            return at > 0 and end == self._window.size
        return header_words in HEADER_WORDS.values() and end - at < 4 * header_words

    def cut(self, start: int, end: int) -> int:
        """Writing stopped here. At the end of a file that is routine."""
        what = "an unfinished header"
        if self._record and end < self._record_end:
            what = f"a record with {self._n_events():,} of its {self._record.header.n_events:,} events complete"
        if end == self._window.file_size:
            finding = Finding("truncated_tail", "info", f"the file ends in {what}")
        else:
            finding = Finding("cut_record", "error" if end > start else "warning", f"other data follows {what}")
        return self._report(finding, start, end)

    def skipped(self, start: int, end: int, why: str) -> int:
        return self._report(Finding("skipped_bytes", "error", why), start, end)

    def _report(self, finding: Finding, start: int, end: int) -> int:
        self.met_damage = True
        self._found.report(finding._replace(byte_offset=start, n_bytes=end - start))
        return end
