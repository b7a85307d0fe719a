"""Where a compressed record really ends, and what it holds."""

from collections.abc import Callable

from evio2arrow.evio import compression
from evio2arrow.evio.events import Events, Record
from evio2arrow.evio.window import Window


def is_plain_frame(window: Window, at: int) -> bool:
    return window.frame_at(at) and window.event_starts_at(window.bank(at)[0])


class PackedRecord:
    """`use` is given the unpacked bytes, and whether they are only the start of the record's."""

    def __init__(self, window: Window, record: Record, use: Callable[[Record, bytes, bool], None]) -> None:
        self._window, self._record, self._use = window, record, use
        self._body = record.start + record.header.header_bytes

    def read(self, events: Events) -> int:
        """By its own length, else up to the next header, else as far as it goes. Says where it has ended."""
        window, body, declared = self._window, self._body, self._record.end
        most = min(window.size, body + compression.MAX_UNPACKED_BYTES)
        if body < declared <= most and window.is_boundary(declared) and not self._unpack(declared):
            return declared
        end = window.next_header(body, most) or most
        if body < declared < end and not self._unpack(declared):
            return declared
        if not (why := self._unpack(end)):
            return end
        # A damaged header may only claim to be compressed.
        if plain := next((mark.at for mark in window.landmarks(body, end) if is_plain_frame(window, mark.at)), None):
            return events.skipped(body, plain, "a record's header is damaged")
        if end < declared:
            return events.cut(body if self._unpack(end, is_cut=True) else end, end)
        return events.skipped(body, end, f"a record was skipped: {why}")

    def _unpack(self, stop: int, is_cut: bool = False) -> str | None:
        """Says why, if it does not unpack."""
        header, unpack = self._record.header, compression.unpack_start if is_cut else compression.unpack
        packed = self._window.view(self._body, stop if is_cut else max(self._body, stop - header.pad_bytes))
        try:
            unpacked = unpack(header.compression, packed, header.unpacked_bytes)
        except compression.UnpackError as error:
            return str(error)
        if not is_cut and stop < self._record.end and len(unpacked) < header.unpacked_bytes:
            return "it is cut"  # by chance where an LZ4 block may end
        self._use(self._record, unpacked, is_cut)
        return None
