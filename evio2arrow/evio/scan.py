"""From record to record and event to event, noting where the frames are.

A record's length and event count are checked but never followed: events are, and an event counts
only where its length leads to the start of something. So a wrong header costs nothing, and
after damage the scan resumes at the next header, frame or ROC bank, at any alignment.
"""

import struct
from collections.abc import Container
from copy import copy

from evio2arrow.evio import words as w
from evio2arrow.evio.compression import MAX_UNPACKED_BYTES, UnpackError, unpack, unpack_start
from evio2arrow.evio.found import Found
from evio2arrow.evio.headers import HEADER_WORDS, MAX_HEADER_BYTES, MIN_HEADER_BYTES, Header
from evio2arrow.evio.salvage import MAX_FRAME_BYTES, Salvage
from evio2arrow.evio.window import Window
from evio2arrow.findings import Finding

OVERRUN_BYTES = 16 << 20  # how far past its end a part looks for a header to stop at
WINDOW_BYTES = 24 << 20  # held at once; memory that is reused is several times as fast as fresh


def guess_start(window: Window, begin: int) -> int:
    """Where the scan of the part that ends at `begin` will stop, unless there is damage nearby."""
    limit = min(begin + OVERRUN_BYTES, window.size)
    frames = (at for at in window.landmarks(limit, limit + OVERRUN_BYTES) if window.frame_at(at))
    return window.next_header(begin, limit) or next(frames, limit)


class Scan:
    """Goes on from window to window. Between them it holds only the state of the record that it is in."""

    _window: Window
    _found: Found
    _distrusted: Container[int]

    def __init__(self) -> None:
        self._record: Header | None = None
        self._record_start = self._record_end = self._events_before = 0
        self._record_is_damaged = False
        self.is_finished = False

    def through(self, window: Window, found: Found, distrusted: Container[int]) -> "Scan":
        """A copy that reads this window and rebuilds the frames at the `distrusted` offsets."""
        scan = copy(self)
        scan._window, scan._found, scan._distrusted = window, found, distrusted
        return scan

    def run(self, at: int, pause: int, stop: int, max_records: int | None = None) -> int:
        """Scan until `pause`, or finish at the first header at or after `stop`. Says where it has got to."""
        window, limit = self._window, min(stop + OVERRUN_BYTES, self._window.size)
        while at < min(limit, pause) and self._found.unpacked_bytes < WINDOW_BYTES:
            if header := window.header_at(at):
                self._close_record(at)
                if at >= stop or (self._found.counts["records"] == max_records and header.kind == "record"):
                    limit = at
                else:
                    at = self._open_record(at, header)
            else:
                at = self._read_events(at, min(limit, pause))
        if at >= window.size:
            self._close_record(window.size)
        self.is_finished = at >= limit
        del self._window, self._found
        return at

    def _read_events(self, at: int, limit: int) -> int:
        return self._take_frames(at, limit) or self._salvage(at) or self._take_event(at) or self._skip(at, limit)

    def _open_record(self, at: int, header: Header) -> int:
        window, found = self._window, self._found
        window.order = header.order
        found.note_header(header)
        end, body = at + header.n_bytes, at + header.header_bytes
        events = body + header.preamble_bytes
        if header.kind != "record":
            return self._pass_over(at, end, body, header)
        self._record, self._record_start, self._record_end = header, at, end
        self._events_before, self._record_is_damaged = found.n_events, False
        found.records_end = min(end, window.size)
        if header.compression != "none":
            return self._read_compressed(body, end, header)
        if header.has_dictionary and not window.frame_at(body):
            events = window.bank(body)[0]
        if events == body or (events <= end and window.frame_at(events) and not window.frame_at(body)):
            return events
        first = next(window.landmarks(body, min(events, body + OVERRUN_BYTES)), None)
        window.order = header.order
        if first is None and events > window.size:
            return self._cut(body, window.size)
        return events if first is None and events <= body + OVERRUN_BYTES else body

    def _pass_over(self, at: int, end: int, body: int, header: Header) -> int:
        """A file header or a trailer. Neither holds events, though the first may hold a record."""
        window = self._window
        is_whole = body <= end <= min(window.size, at + OVERRUN_BYTES)
        if header.kind == "trailer":
            is_whole = is_whole and end <= body + header.preamble_bytes and header.n_events == 0
        return (
            end if is_whole and (end == body or self._is_boundary(end) or not self._holds_frames(body, end)) else body
        )

    def _is_boundary(self, at: int) -> bool:
        return at == self._window.size or self._window.header_at(at) is not None

    def _holds_frames(self, start: int, stop: int) -> bool:
        order = self._window.order
        has_frames = any(not self._window.header_at(at) for at in self._window.landmarks(start, stop))
        self._window.order = order
        return has_frames

    def _close_record(self, at: int) -> None:
        header, self._record = self._record, None
        if header is None or self._record_is_damaged:
            return
        n_events, n_bytes = self._found.n_events - self._events_before, at - self._record_start
        if n_bytes < header.n_bytes and n_events < header.n_events:
            self._record = header
            self._cut(at, at)
        elif n_bytes != header.n_bytes:
            self._warn("bad_record_length", f"a record declares {header.n_bytes:,} bytes and has {n_bytes:,}")
        elif n_events != header.n_events:
            self._warn("bad_event_count", f"a record declares {header.n_events:,} events and has {n_events:,}")

    def _read_compressed(self, body: int, end: int, header: Header) -> int:
        window = self._window
        is_sure = body < end <= body + MAX_UNPACKED_BYTES and self._is_boundary(end)
        if not is_sure:
            following = window.next_header(body, body + MAX_UNPACKED_BYTES)
            end = following or min(window.size, body + MAX_UNPACKED_BYTES)
        is_cut = end < self._record_end
        ends = [end] if end <= self._record_end else [self._record_end, end]
        expected = header.preamble_bytes + header.event_bytes
        attempts = [(unpack, stop, stop - header.pad_bytes) for stop in ends if stop > body]
        why = "it is empty"
        for method, stop, packed_end in [*attempts, (unpack_start, end, end)][: len(attempts) + is_cut]:
            try:
                unpacked = method(header.compression, window.view(body, packed_end), expected)
            except UnpackError as error:
                why = str(error)
                continue
            self._read_unpacked(unpacked, header, is_cut)
            if is_cut and self._found.n_events - self._events_before < header.n_events:
                return self._cut(end, end)
            return stop
        if is_cut:
            return self._cut(body, end)
        self._damage(Finding("skipped_bytes", "error", f"a record was skipped: {why}", body, end - body))
        return end

    def _read_unpacked(self, unpacked: bytes, header: Header, is_cut: bool) -> None:
        window = Window.of(unpacked, header.order)
        distrusted = range(window.size if self._record_start in self._distrusted else 0)
        inner = Scan().through(window, self._found, distrusted)
        inner._record, inner._record_end = header, window.size + is_cut
        with self._found.inside_record(self._record_start, window.size):
            at = header.preamble_bytes if header.preamble_bytes <= window.size or is_cut else 0
            while at < window.size:
                at = inner._read_events(at, window.size)
        self._record_is_damaged = inner._record_is_damaged and not is_cut

    def _take_frames(self, at: int, limit: int) -> int | None:
        """The usual case: frames end to end, the last one followed by the start of something."""
        window, starts = self._window, []
        if at < self._record_end:
            limit = min(limit, self._record_end)
        window.reach(at + 8)
        data, base, last = window.data, window.start, min(limit - 1, window.end - 8)
        read_bank, frame_header = struct.Struct(window.order + "2I").unpack_from, None
        while at <= last:
            length, header = read_bank(data, at - base)
            if (header != frame_header and not w.is_frame(header)) or at in self._distrusted:
                break
            frame_header = header
            starts.append(at)
            at += 4 * length + 4
        if starts and not self._ends_event(starts[-1], at):
            at = starts.pop()
        if not starts:
            return None
        self._found.add_frames(window, starts, at)
        return at

    def _ends_event(self, start: int, end: int) -> bool:
        is_too_long = end - start > MAX_FRAME_BYTES or start < self._record_end < end
        return not is_too_long and (self._window.event_starts_at(end) or self._could_be_event(end))

    def _could_be_event(self, at: int) -> bool:
        end, header = self._window.bank(at)
        limit = self._record_end if self._record else at + MAX_FRAME_BYTES
        is_inside = at + 8 <= end <= min(limit, self._window.size)
        return is_inside and w.has_known_type(header) and not self._window.roc_at(at)

    def _take_event(self, at: int) -> int | None:
        """An event that is no frame: a control, user or triggered event."""
        window = self._window
        end, header = window.bank(at)
        is_control = end == at + 20 <= window.size and w.TAG.read(header) in w.CONTROL_TAGS
        if not is_control:
            is_last = end == self._record_end
            if not (self._could_be_event(at) and (is_last or self._ends_event(at, end))):
                return None
            order = window.order
            first = next(window.landmarks(at, end), None)
            is_headless_frame = first is not None and window.roc_at(first)
            window.order = order
            if is_headless_frame or (first is not None and not self._record_adds_up(end)):
                return None
        self._found.add_event(w.TAG.read(header), window.unpack(at + 8, 3))
        return end

    def _record_adds_up(self, at: int) -> bool:
        """Whether the events from here, this one's successor, fill the record with the declared count."""
        n_events = self._found.n_events - self._events_before + 1
        while at < min(self._record_end, self._window.size) and (end := self._window.bank(at)[0]) >= at + 8:
            at, n_events = end, n_events + 1
        return self._record is not None and (at, n_events) == (self._record_end, self._record.n_events)

    def _salvage(self, at: int) -> int | None:
        window = self._window
        if not (window.frame_at(at) or window.roc_at(at)):
            return None
        frame = Salvage(window, at)
        if frame.declared_end is None:
            frame.faults.append(Finding("bad_frame_header", "warning", "ROC banks without their frame", at, 0))
        elif not window.event_starts_at(frame.declared_end) or frame.declared_end > frame.end:
            cut = self._cut_inside(frame.end, frame.declared_end)
            if cut is not None:
                return self._cut(at, cut)
        if frame.frame is None:
            self._damage(Finding("skipped_bytes", "error", "a frame with no frame number", at, frame.end - at))
        else:
            self._record_is_damaged |= bool(frame.faults)
            self._found.add_rebuilt(frame.words(), at, [f._replace(frame=frame.frame) for f in frame.faults])
        return frame.end

    def _cut_inside(self, at: int, declared_end: int) -> int | None:
        """Where the data stops, if it stops before both the event and its record do."""
        window, order = self._window, self._window.order
        limit = min(declared_end, at + MAX_FRAME_BYTES)
        cut = next(window.landmarks(at, limit), min(limit, window.size))
        window.order = order
        is_short = cut < declared_end and (self._record is None or declared_end <= self._record_end)
        return cut if is_short and self._is_boundary(cut) else None

    def _skip(self, at: int, limit: int) -> int:
        window, order = self._window, self._window.order
        declared_end, header = window.bank(at)
        end = next(window.landmarks(at + 1, limit), limit)
        found_order, window.order = window.order, order
        if at < self._record_end:
            is_event = end - at < 8 or (w.has_known_type(header) and end < declared_end <= self._record_end)
            is_cut = is_event and end < self._record_end
        else:
            is_cut = end - at < MAX_HEADER_BYTES and self._could_start_header(at, end)
        window.order = found_order
        if is_cut and self._is_boundary(end):
            return self._cut(at, end)
        self._damage(Finding("skipped_bytes", "error", "no record, frame or bank could be read", at, end - at))
        return end

    def _could_start_header(self, at: int, end: int) -> bool:
        header_words = self._window.unpack(at, 3)[2]
        return end - at < 12 or (
            header_words in HEADER_WORDS.values() and end - at < max(4 * header_words, MIN_HEADER_BYTES)
        )

    def _cut(self, start: int, end: int) -> int:
        """Writing stopped here. At the end of a file that is routine."""
        message = "an unfinished header"
        if self._record and start <= self._record_end and end < self._record_end:
            n_events = self._found.n_events - self._events_before
            message = f"a record with {n_events:,} of its {self._record.n_events:,} events complete"
        if end == self._window.size:
            self._damage(Finding("truncated_tail", "info", f"the file ends in {message}", start, end - start))
        else:
            message = f"{message} is followed by other data"
            self._damage(Finding("cut_record", "error" if end > start else "warning", message, start, end - start))
        return end

    def _damage(self, finding: Finding) -> None:
        self._record_is_damaged = True
        self._found.report(finding)

    def _warn(self, name: str, message: str) -> None:
        self._found.report(Finding(name, "warning", message, self._record_start, 0))
