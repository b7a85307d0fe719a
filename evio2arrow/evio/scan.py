"""From record to record.

A record's length and event count are checked but never followed: its events are. So a wrong header
costs nothing.
"""

from collections.abc import Container
from copy import copy

from evio2arrow.evio import blocks
from evio2arrow.evio.compression import MAX_UNPACKED_BYTES
from evio2arrow.evio.events import Events, Record
from evio2arrow.evio.found import Found
from evio2arrow.evio.headers import FRAMING_BYTES, Header
from evio2arrow.evio.packed import PackedRecord, is_plain_frame
from evio2arrow.evio.window import Window
from evio2arrow.findings import Finding

OVERRUN_BYTES = 16 << 20  # how far past its end a part looks for a header to stop at
WINDOW_BYTES = 12 << 20  # held at once; more would take 60 crates past 600 MB
FRAME_SEARCH_BYTES = 2 << 20
MAX_HEADERS_TRIED = 8


def guess_start(window: Window, begin: int) -> int | None:
    """Where the scan of the part that ends at `begin` will stop, unless there is damage nearby."""
    limit = min(begin + OVERRUN_BYTES, window.size)
    frames = (mark.at for mark in window.landmarks(limit, limit + FRAME_SEARCH_BYTES) if mark.kind == "frame")
    return window.next_header(begin, limit) or next(frames, limit if limit == window.size else None)


class Scan:
    """Goes on from window to window. Between them it holds only the state of the record that it is in."""

    _window: Window
    _found: Found
    _distrusted: Container[int]
    _events: Events

    def __init__(self) -> None:
        self._record: Record | None = None
        self._record_is_damaged = self._is_bare = False
        self._wall: int | None = None  # another file starts here, inside the record's declared length
        self.is_finished = False

    def through(self, window: Window, found: Found, distrusted: Container[int]) -> "Scan":
        """A copy that reads this window, so that a window can be read again from the same state."""
        scan = copy(self)
        scan._window, scan._found, scan._distrusted = window, found, distrusted
        scan._events = Events(window, found, distrusted, None, self._is_bare)
        scan._enter(self._record, self._wall)
        scan._events.met_damage = self._record_is_damaged
        return scan

    def run(self, at: int, pause: int, stop: int, max_records: int | None = None) -> int:
        """Scan until `pause`, or finish at the first header at or after `stop`. Says where it has got to."""
        window, limit = self._window, min(stop + OVERRUN_BYTES, self._window.file_size)
        while at < min(limit, pause) and self._found.unpacked_bytes < WINDOW_BYTES:
            if at < window.size and not window.header_at(at):
                at = self._pass_head(at) or self._pass_gap(at) or self._events.read(at, min(limit, pause, window.size))
                continue
            self._close_record(at)
            if header := window.header_at(at):
                if at >= stop or (self._found.counts["records"] == max_records and header.kind == "record"):
                    limit = at
                else:
                    window.order = header.order
                    following = self._take_records(at, header, min(pause, stop)) if max_records is None else None
                    at = following or self._open_record(at, header)
        if at >= window.size or (at >= limit and window.header_at(at)):
            self._close_record(at)
        self.is_finished, self._record_is_damaged = at >= limit, self._events.met_damage
        self._is_bare = self._events.is_bare
        del self._window, self._found, self._events
        return at

    def _enter(self, record: Record | None, wall: int | None = None) -> None:
        self._record, self._wall = record, wall
        self._window.size = wall or self._window.file_size
        self._events = Events(self._window, self._found, self._distrusted, record, self._events.is_bare)

    def _pass_head(self, at: int) -> int | None:
        """A capture starts where it was switched on."""
        if at or self._window.framing_at(at) or not (first := blocks.first_whole_thing(self._window)):
            return None
        self._events.is_bare = True
        if first.at:
            self._found.report(Finding("truncated_head", "info", "the file starts inside a block", 0, first.at))
        return first.at

    def _pass_gap(self, at: int) -> int | None:
        """What stands between a ROC's blocks. Receivers ignore the values of framing words, and so do we."""
        window = self._window
        is_between = self._events.is_bare and not (self._record and at < self._record.end)
        if not (is_between or window.framing_at(at)):
            return None
        end = blocks.header_after_gap(window, at)
        is_last = window.file_size - at < blocks.MAX_GAP_BYTES + 32 and not window.roc_at(at)
        if end is None and not (is_last and self._record):
            return None
        self._close_record(at)
        if end is None:
            return window.size if window.size == at + FRAMING_BYTES else self._events.cut(at, window.size)
        if end != at + FRAMING_BYTES:
            self._warn("capture_slip", at, f"{end - at} bytes stand between two blocks")
        return end

    def _take_records(self, at: int, header: Header, limit: int) -> int | None:
        if (header.kind, header.n_events, header.compression) != ("record", 1, "none") or header.has_dictionary:
            return None
        window = self._window
        starts, following = blocks.like_records(window, at, header, limit, self._distrusted)
        if not starts:
            return None
        self._found.records_end = window.bank(starts[-1])[0]
        self._found.note_header(header, len(starts))
        self._found.add_frames(window, starts, self._found.records_end)
        self._events.is_bare = window.roc_at(starts[-1])
        return following

    def _open_record(self, at: int, header: Header) -> int:
        window, end, body = self._window, at + header.n_bytes, at + header.header_bytes
        self._found.note_header(header)
        self._events.is_bare |= blocks.is_roc_block(window, at, header)
        if header.kind != "record":
            return self._pass_over(end, body, header)
        self._found.records_end = end  # as declared, also where the file is cut, which is what pyevio reports
        record = Record(header, at, end, self._found.n_events)
        self._enter(record, self._find_wall(body, end))
        if header.compression != "none" and not is_plain_frame(window, body + header.preamble_bytes):
            return PackedRecord(window, record, self._read_unpacked).read(self._events)
        return self._first_event(body, record)

    def _find_wall(self, body: int, end: int) -> int | None:
        """Where a record's length leads nowhere: the first header from which lengths lead on, unlike a look-alike."""
        window, at = self._window, body - 1
        for _ in range(0 if window.is_boundary(end) else MAX_HEADERS_TRIED):
            if (found := window.next_header(at + 1, min(end, body + OVERRUN_BYTES))) is None:
                return None
            at = following = found
            for _ in range(MAX_HEADERS_TRIED):
                if following >= end or not (header := window.header_at(following)):
                    break
                following += max(header.n_bytes, header.header_bytes)
            # The appended file may be cut too. But a header that has lost its first bytes looks the same.
            if window.is_boundary(following) or (following > window.size and at < end - 8):
                return at
        return None

    def _first_event(self, body: int, record: Record) -> int:
        """After the index, user header or dictionary, unless their lengths would pass over a frame."""
        window, header = self._window, record.header
        events = body + header.preamble_bytes
        if header.has_dictionary and not window.frame_at(body):
            events = window.bank(body)[0]
        if events == body or (events == body + 4 * header.n_events and window.frame_at(events)):
            return events
        if first := window.next_landmark(body, min(events, body + OVERRUN_BYTES)):
            if first.kind == "frame" and first.at == body + 4 * header.n_events:
                self._warn("bad_record_length", record.start, "a record's index or user header has a wrong length")
                return first.at
            return body
        if events > window.size:
            return self._events.cut(body, window.size)
        return events if events <= body + OVERRUN_BYTES else body

    def _pass_over(self, end: int, body: int, header: Header) -> int:
        """A file header or a trailer. Neither holds events, though the first may hold a record."""
        window = self._window
        if header.kind == "trailer" and (end > body + header.preamble_bytes or header.n_events):
            return body
        if not body <= end <= min(window.size, body + OVERRUN_BYTES):
            is_cut = end > window.size and not window.next_landmark(body, window.size)
            return self._events.cut(body, window.size) if is_cut and window.size < body + OVERRUN_BYTES else body
        inside = window.next_landmark(body, end)
        nested = window.header_at(inside.at) if inside and header.has_dictionary else None
        return end if not inside or (nested and inside.at + nested.n_bytes + 3 >= end) else body

    def _close_record(self, at: int) -> None:
        if self._record and not self._events.met_damage:
            header, start, _, n_events_before = self._record
            n_events, n_bytes = self._found.n_events - n_events_before, at - start
            if n_bytes < header.n_bytes and n_events < header.n_events:
                self._events.cut(at, at)
            elif n_bytes != header.n_bytes:
                self._warn(
                    "bad_record_length", start, f"a record declares {header.n_bytes:,} bytes and has {n_bytes:,}"
                )
            elif n_events != header.n_events:
                self._warn(
                    "bad_event_count", start, f"a record declares {header.n_events:,} events and has {n_events:,}"
                )
        self._enter(None)

    def _read_unpacked(self, record: Record, unpacked: bytes, is_cut: bool) -> None:
        window, inner = Window.of(unpacked, record.header.order), Scan()
        distrusted = range(window.size if record.start in self._distrusted else 0)
        inner._record = record._replace(end=MAX_UNPACKED_BYTES if is_cut else window.size)
        inner = inner.through(window, self._found, distrusted)
        with self._found.inside_record(record.start, window.size, is_cut):
            at = inner._first_event(0, record)
            while at < window.size:
                at = inner._events.read(at, window.size)
        self._events.met_damage |= inner._events.met_damage

    def _warn(self, name: str, at: int, message: str) -> None:
        self._found.report(Finding(name, "warning", message, at, 0))
