"""The files that appear in a folder, or in its runs' folders. A poll costs little, however many there are."""

import time
from collections import defaultdict
from contextlib import suppress

from evio2arrow.errors import InputError
from evio2arrow.evio import names
from evio2arrow.evio.window import Window
from evio2arrow.pipeline.evio_input import SAMPLE_BYTES, EvioInput
from evio2arrow.pipeline.inputs import Inputs, find_among
from evio2arrow.store.catalog import is_dataset
from evio2arrow.store.location import Local, describe

# A folder's stamp may be cached or coarse, so an unchanged one is listed all the same after so long.
RELIST_SECONDS = 5.0
BUSY_SECONDS = 60.0  # what has changed since is looked at in every poll, and the rest in turns
IDLE_PER_POLL = 16


class Turns:
    """Addresses to look at: the busy ones always, and a few of the others each time."""

    def __init__(self) -> None:
        self._busy: dict[str, float] = {}
        self._idle: dict[str, None] = {}

    def wake(self, address: str) -> None:
        self.remove(address)
        self._busy[address] = time.monotonic()

    def rest(self, address: str) -> None:
        self.remove(address)
        self._idle[address] = None

    def remove(self, address: str) -> None:
        self._busy.pop(address, None)
        self._idle.pop(address, None)

    def due(self, takes_all: bool = False) -> list[str]:
        turn = [address for address, _ in zip(self._idle, range(IDLE_PER_POLL), strict=False)]
        due, tired = [*self._busy, *(self._idle if takes_all else turn)], time.monotonic() - BUSY_SECONDS
        for address in [*turn, *(address for address, at in self._busy.items() if at < tired)]:
            self.rest(address)
        return due


class Arrivals:
    def __init__(self, folder: Local, run: int | None) -> None:
        self._top, self._run = folder, run
        self._places = {folder.address: folder}  # folders, and files that are not taken yet
        self._stamps: dict[str, tuple[str, float]] = {}
        self._listed: dict[str, set[str]] = defaultdict(set)
        self._turns, self._queue = Turns(), dict[str, int]()  # the sizes of those to open
        self._runs: dict[tuple[str, str], int] = {}  # by folder and family
        self.changed_at = time.monotonic()
        self.waiting_bytes = 0

    def poll(self, most: int, is_last: bool) -> Inputs:
        """A file is taken once it has a frame: until then it has no run, and looks like a copy of any other."""
        found = Inputs()
        for address in [self._top.address, *self._turns.due(is_last)]:
            try:
                self._look_at(self._places[address], is_last)
            except OSError as error:
                found.problems.append(f"{self._places[address]} cannot be read: {describe(error)}.")
        while self._queue and (is_last or len(found.usable) < most):
            self.waiting_bytes -= self._queue.pop(address := next(iter(self._queue)))
            self._take(self._places[address], found, is_last)
        return found

    def _look_at(self, place: Local, is_last: bool) -> None:
        if (entry := place.entry()) is None:
            return self._turns.remove(place.address)
        stamp, seen_at = self._stamps.get(place.address, ("", 0.0))
        if entry.stamp != stamp and place is not self._top and not names.session_of(place.name):
            self._turns.wake(place.address)
        is_stale = entry.is_folder and time.monotonic() - seen_at > RELIST_SECONDS
        if entry.stamp != stamp or is_stale or is_last:
            self._stamps[place.address] = entry.stamp, time.monotonic()
            if not entry.is_folder:
                self.waiting_bytes += entry.size - self._queue.get(place.address, 0)
                self._queue[place.address] = entry.size
            elif place is self._top or (place.parent.address == self._top.address and not is_dataset(place)):
                self._list(place, is_last)
        return None

    def _list(self, folder: Local, is_last: bool) -> None:
        listed = set(folder.names())
        new, self._listed[folder.address] = listed - self._listed[folder.address], listed
        for name in sorted((name for name in new if not name.startswith(".")), key=names.natural_order):
            self.changed_at = time.monotonic()
            if not names.is_side_file(name) and not names.is_unfinished(name):
                place = self._places[(folder / name).address] = folder / name
                with suppress(OSError):  # a pipe, say; its next turn tells
                    self._look_at(place, is_last)

    def _take(self, place: Local, found: Inputs, is_last: bool) -> None:
        family = place.parent.address, names.family(place.name)
        inputs = find_among([place], self._runs.get(family, self._run))
        source = next((each for each in inputs.usable if isinstance(each, EvioInput)), None)
        found.problems += inputs.problems
        if source and (is_last or _has_begun(source)):
            self._runs[family] = source.run
            found.usable.append(source)
            found.remarks += inputs.remarks
            self._turns.remove(place.address)
            del self._places[place.address], self._stamps[place.address]


def _has_begun(source: EvioInput) -> bool:
    with suppress(InputError):  # whoever reads it next says why
        if source.n_bytes < SAMPLE_BYTES and not names.session_of(source.name):
            window = Window(source.read_bytes, source.n_bytes, 0, len(source.head))
            headers = ((mark, window.header_at(mark.at)) for mark in window.landmarks(0, source.n_bytes))
            return any(header is None or header.compression != "none" for _, header in headers)
    return True
