"""How much of a file that is still being written is whole."""

from evio2arrow.evio.window import SEARCH_BYTES, Landmark, ReadRange, Window


def whole_end(read: ReadRange, start: int, size: int) -> int:
    """The end of the last whole record from `start` on, or of the last whole bank where there are no records."""
    begin, last = size, None
    while begin > start and last is None:
        begin = max(start, begin - max(SEARCH_BYTES, size - begin))
        window = Window(read, size, begin, size)
        last = _last_header(window, begin) or _last_bank(window, begin, is_all=begin == start)
    if last is None:
        return start
    window.order, header = last.order, window.header_at(last.at)
    end = last.at + max(header.n_bytes, header.header_bytes) if header else window.bank(last.at)[0]
    return end if end <= size else last.at


def _last_header(window: Window, begin: int) -> Landmark | None:
    last = None
    while (at := window.next_header(begin, window.size)) is not None and (header := window.header_at(at)):
        last, following = Landmark(at, header.order, "header"), at + max(header.n_bytes, header.header_bytes)
        begin = following if following <= window.size else at + 1  # a length that leads outside may be damaged
    return last


def _last_bank(window: Window, begin: int, is_all: bool) -> Landmark | None:
    """Only once it is certain that no header stands before it."""
    marks = list(window.landmarks(begin, window.size)) if is_all else []
    return ([mark for mark in marks if mark.kind == "frame"] or marks or [None])[-1]
