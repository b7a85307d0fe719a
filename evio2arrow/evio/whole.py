"""How much of a file that is still being written is whole."""

from evio2arrow.evio.window import PEEK_BYTES, SEARCH_BYTES, Landmark, ReadRange, Window

MOST_HOPS = 32  # more records than this are small, so a search finds the last one sooner


def whole_end(read: ReadRange, start: int, size: int) -> int:
    """The end of the last whole record from `start` on, or of the last whole bank where there are no records."""
    end = _by_lengths(Window(read, size, start, start + PEEK_BYTES))
    return end if end > start else _by_search(read, start, size)


def _by_lengths(window: Window) -> int:
    """Where they lead to the end, or to a record that goes beyond it. Else the window's start."""
    at = window.start
    for _ in range(MOST_HOPS):
        if not (header := window.header_at(at)):
            break
        if at + max(header.n_bytes, header.header_bytes) > window.size:
            return at
        at += max(header.n_bytes, header.header_bytes)
    return at if at == window.size else window.start


def _by_search(read: ReadRange, start: int, size: int) -> int:
    begin, last = size, None
    while begin > start and last is None:
        begin = max(start, begin - max(SEARCH_BYTES, size - begin))
        window = Window(read, size, begin, size)
        last = _last_header(window) or (_last_bank(window) if begin == start else None)
    if last is None:
        return start
    window.order, header = last.order, window.header_at(last.at)
    end = last.at + max(header.n_bytes, header.header_bytes) if header else window.bank(last.at)[0]
    return end if end <= size else last.at


def _last_header(window: Window) -> Landmark | None:
    begin, last = window.start, None
    while (at := window.next_header(begin, window.size)) is not None and (header := window.header_at(at)):
        last, following = Landmark(at, header.order, "header"), at + max(header.n_bytes, header.header_bytes)
        begin = following if following <= window.size else at + 1  # a length that leads outside may be damaged
    return last


def _last_bank(window: Window) -> Landmark | None:
    marks = list(window.landmarks(window.start, window.size))
    events = [mark for mark in marks if mark.kind == "frame"] or marks
    return events[-1] if events else None
