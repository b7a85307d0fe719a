"""One part of a file, as trees of banks.

A part owns the records that start in its range of bytes. Where the first of them stands is a guess
until the part before has been read, so `start` and `stop` are there to be compared.
"""

from collections import Counter
from collections.abc import Container, Iterator

import numpy as np

from evio2arrow.evio import words as w
from evio2arrow.evio.found import Found
from evio2arrow.evio.scan import WINDOW_BYTES, Scan, guess_start
from evio2arrow.evio.tree import Tree
from evio2arrow.evio.window import GROWTH_BYTES, PEEK_BYTES, ReadRange, Window
from evio2arrow.findings import Finding, Findings

USUAL_RECORD_BYTES = 2 << 20
MAX_EARLY_EVENTS = 64
NO_GUESS = -1  # inside a huge frame or hole; such a part reads nothing until it is told where to start
# Each window has a fixed cost, and its memory follows its banks. So where those are large, windows are wider.
LARGE_BANK_BYTES, WIDENING = 512, 2


class PartReader:
    def __init__(self, read: ReadRange, size: int, begin: int, end: int, start: int | None = None) -> None:
        self._read, self._size, self._end = read, size, end
        self._scan, self._widening = Scan(), 1
        self._open_window(begin if start is None else start)
        if start is None:
            start = guess_start(self._window, begin) if begin else 0
        self.start = self.stop = NO_GUESS if start is None else start
        if start and not self._window.header_at(start) and (first := self._window.next_landmark(start, start + 1)):
            self._window.order = first.order
        self.findings = Findings()
        self.counts: Counter[str] = Counter()
        self.records_end = 0

    def _open_window(self, start: int) -> None:
        self._pause = min(start + WINDOW_BYTES * self._widening, max(start, self._end) + USUAL_RECORD_BYTES)
        self._window = Window(self._read, self._size, start, self._pause + GROWTH_BYTES)

    def trees(self, max_records: int | None = None) -> Iterator[Tree]:
        """A tree for each window. The attributes are final after the last."""
        while self.start != NO_GUESS:
            yield self._read_tree(None if max_records is None else max_records - self.counts["records"])
            if self._scan.is_finished:
                del self._window  # the part's last rows can have its memory
                return
            if self.stop >= self._pause:
                order = self._window.order
                del self._window
                self._open_window(self.stop)
                self._window.order = order

    def _read_tree(self, max_records: int | None) -> Tree:
        """Trust every frame first; then rebuild those that did not add up; then, if that showed more, all."""
        distrusted: Container[int] = ()
        damaged: set[int] = set()
        order = self._window.order
        while True:
            found, self._window.order = Found(self.counts["events"]), order
            scan = self._scan.through(self._window, found, distrusted)
            stop = scan.run(self.stop, self._pause, self._end, max_records)
            tree = Tree(found.frames())
            news = [at for at in tree.frames.byte_offset[tree.is_damaged].tolist() if at not in distrusted]
            if not news:
                are_banks_large = stop - self.stop > LARGE_BANK_BYTES * (len(tree.bank_size) + len(tree.frame_header))
                self._scan, self.stop, self._widening = scan, stop, WIDENING if are_banks_large else 1
                self._take_notes(found, tree)
                return _split_swallowed_banks(tree, self.findings)
            distrusted = range(self._size) if damaged else damaged
            damaged.update(news)

    def _take_notes(self, found: Found, tree: Tree) -> None:
        for tag, n_frames in zip(*np.unique(w.TAG.read(tree.frame_header), return_counts=True), strict=True):
            found.count_tag(int(tag), int(n_frames))
        found.counts["bare_banks"] = int(tree.is_bare.sum())
        self.counts += found.counts
        self.findings.extend(found.findings)
        self.records_end = max(self.records_end, found.records_end)


def prestart_run(read: ReadRange, size: int) -> int | None:
    """The run number of a prestart event that comes before the first frame."""
    window, found, scan, at = Window(read, size, 0, PEEK_BYTES), Found(), Scan(), 0
    while found.run_number is None and not (scan.is_finished or found.has_frames or found.n_events > MAX_EARLY_EVENTS):
        scan = scan.through(window, found, ())
        if (at := scan.run(at, at + PEEK_BYTES, size)) > USUAL_RECORD_BYTES:
            break
    return found.run_number


def _split_swallowed_banks(tree: Tree, findings: Findings) -> Tree:
    swallowers = tree.swallowed_banks()
    if not swallowers:
        return tree
    frames = tree.frames
    frames.words = frames.words.copy()
    for bank, size in reversed(swallowers):
        frames.words[tree.bank_start[bank] - 2] = size + 1
        roc = int(tree.roc_header[tree.bank_roc[bank]])
        frame = tree.roc_frame[tree.bank_roc[bank]]
        frames.warnings[frame] += 1
        place = int(frames.byte_offset[frame]), 0, int(tree.frame_info.frame[frame])
        address = w.TAG.read(roc), w.STREAM_MASK.read(roc), int(tree.bank_port[bank])
        message = "a payload bank's length is wrong; the banks that it covered were found"
        findings.add(Finding("bad_length", "warning", message, *place, *address))
    return Tree(frames)
