"""Records of one event each, as a ROC and the coda-fb frame builder write them.

A ROC's block holds a bare ROC bank, with no frame around it. Over TCP two framing words stand before
each block. A capture of that stream keeps them, may start anywhere, and may slip by two bytes.
"""

import struct
from collections.abc import Container

from evio2arrow.evio import words as w
from evio2arrow.evio.headers import FRAMING_BYTES, Header
from evio2arrow.evio.window import Landmark, Window

ROC_CONTROL = (0xFFFFFFFF, 1200)  # the number of its block, and its time
MAX_GAP_BYTES = 14  # the framing words and a packet's padding; too few to hold a hit and its time
MAX_HEAD_BYTES = 1 << 20


def is_roc_block(window: Window, at: int, header: Header) -> bool:
    """The window must be in the header's byte order."""
    _, number, *_, time = window.unpack(at, 11)
    return header.version == 4 and ((number, time) == ROC_CONTROL or window.roc_at(at + header.header_bytes))


def header_after_gap(window: Window, at: int) -> int | None:
    gaps = (FRAMING_BYTES, *range(2, MAX_GAP_BYTES + 1, 2))
    return next((at + gap for gap in gaps if window.header_at(at + gap)), None)


def first_whole_thing(window: Window) -> Landmark | None:
    """The first header or bank of a ROC's stream that starts inside a block. Zeros are no part of a block."""
    at = window.next_header(0, MAX_HEAD_BYTES)
    if at is None or not (header := window.header_at(at)) or (at > MAX_GAP_BYTES and not any(window.peek(0, at))):
        return None
    window.order = header.order
    return window.next_landmark(0, at + 1) if is_roc_block(window, at, header) else None


def like_records(
    window: Window, at: int, header: Header, limit: int, distrusted: Container[int]
) -> tuple[list[int], int]:
    """Where the events stand of the records from here on that are like this one, and where the next record does.

    Each is filled by one frame, or each by one ROC bank, and a header follows it. A capture has a record per
    stream and frame, so this loop is all the Python that one may cost.
    """
    body, end = header.header_bytes + header.preamble_bytes, at + header.n_bytes
    is_bare, data, base = window.roc_at(at + body), window.data, window.start
    gap = FRAMING_BYTES if is_bare and not window.header_at(end) else 0
    layout = struct.Struct(f"{header.order}I4xQ4xQI{body - 32}xII4xI")  # of the header, all but number and source
    last, read, starts = min(limit - 1, window.end - layout.size), layout.unpack_from, []
    fixed_words = read(data, at - base)[1:4] if at <= last else None
    while at <= last:
        n_words, counts, bits, magic, length, bank, info = read(data, at - base)
        is_like = (counts, bits, magic) == fixed_words and 4 * (n_words - length - 1) == body
        if not (is_like and w.is_streamed(bank, info, is_bare)) or at + body in distrusted:
            break
        starts.append(at + body)
        at += 4 * n_words + gap
    if starts and not (at <= window.end and window.header_at(at)):
        at = starts.pop() - body
    return starts, at
