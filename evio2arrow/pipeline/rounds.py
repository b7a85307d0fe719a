"""`convert`, run again and again in the background on growing files, as if each ended at its last counted record.

So the dataset is always that of a plain conversion, and a round redoes only what follows a file's last full part.
"""

import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from evio2arrow.errors import Evio2ArrowError
from evio2arrow.parallel.pools import Threads
from evio2arrow.pipeline.convert import Conversion, convert_inputs
from evio2arrow.pipeline.growing import GrowingFile, Stop
from evio2arrow.pipeline.inputs import Inputs
from evio2arrow.store import kept, layout
from evio2arrow.store.destination import writing_to
from evio2arrow.store.location import Location
from evio2arrow.store.manifest import read_manifest

# From the start of one round to that of the next: ten times what it took, within these limits. Full parts go at once.
FIRST_SECONDS, LEAST_SECONDS, MOST_SECONDS = 1.0, 5.0, 10.0
LEFT_SECONDS = 8.0  # records that are no older may be left for the next round
RETRY_SECONDS = 30.0


class Round(NamedTuple):
    stops: dict[GrowingFile, Stop]
    began_at: float | None  # if it is for all files
    work: Future[Conversion]


class Rounds:
    def __init__(self, root: Location, dcrb: bool | None, workers: int) -> None:
        self.root, self._dcrb, self._workers = root, dcrb, workers
        self._waiting: dict[GrowingFile, float] = {}  # since when each has had records that the dataset lacks
        self._failed: dict[GrowingFile, tuple[float, list[str]]] = {}  # when, and what its round said
        self._kept: dict[layout.InputKey, float] = {}  # when each was last in a round
        self._round: Round | None = None
        self._next_at: float | None = None
        self.remarks: list[str] = []
        self.n_ended = 0

    @contextmanager
    def running(self) -> Iterator["Rounds"]:
        with ExitStack() as stack:
            stack.enter_context(writing_to(self.root))
            stack.callback(self._let_go, 0)
            # In this order, the parts are stopped before the round that waits for them.
            self._rounds, self._parts = (stack.enter_context(Threads(n)) for n in (1, self._workers))
            yield self

    @property
    def age_s(self) -> float:
        """For how long the oldest record that the dataset lacks has been known."""
        now = time.monotonic()
        return now - min(self._waiting.values(), default=now)

    @property
    def problems(self) -> list[str]:
        return [problem for _, problems in self._failed.values() for problem in problems]

    def add(self, file: GrowingFile) -> None:
        if file not in self._failed:
            self._waiting.setdefault(file, time.monotonic())
        self._next_at = self._next_at or time.monotonic() + FIRST_SECONDS

    def go_on(self, is_urgent: bool) -> None:
        if self._round and self._round.work.done():
            self._end()
        if self._round:
            return
        if is_urgent or time.monotonic() >= (self._next_at or 0):
            self._begin(self._due(RETRY_SECONDS), 0 if is_urgent else LEFT_SECONDS)
        else:
            self._begin([file for file in self._waiting if file.has_full_part and file.is_due], LEFT_SECONDS, False)

    def finish(self) -> None:
        self._end()
        for retry_s in (0, RETRY_SECONDS):  # again, if the first was for files with a new header
            self._begin(self._due(retry_s), 0)
            self._end()

    def _due(self, retry_s: float) -> list[GrowingFile]:
        self._waiting = {file: at for file, at in self._waiting.items() if file.is_due or file.has_news}
        retried = [file for file, (at, _) in self._failed.items() if time.monotonic() - at >= retry_s]
        return [file for file in (*self._waiting, *retried) if file.is_due]

    def _begin(self, due: list[GrowingFile], most_left_s: float, is_for_all: bool = True) -> None:
        now, overwrite = time.monotonic(), any(file.has_new_header for file in due)
        stops = {file: file.stop_for(most_left_s) for file in due if file.has_new_header == overwrite}
        if stops := {file: stop for file, stop in stops.items() if overwrite or stop.size > file.converted}:
            self._kept |= {(file.run, file.name): now for file in stops}
            inputs = Inputs([file.as_input(stop.size) for file, stop in stops.items()])
            work = self._rounds.submit(self._convert, inputs, list(stops), overwrite)
            self._round = Round(stops, now if is_for_all else None, work)

    def _convert(self, inputs: Inputs, files: list[GrowingFile], overwrite: bool) -> Conversion:
        for key in ((file.run, file.name) for file in files):
            kept.keep(self.root, key, read_manifest(layout.manifest_file(self.root, *key)))
        known = [file.held for file in files if file.held]
        conversion = convert_inputs(
            inputs,
            self.root,
            dcrb=self._dcrb,
            overwrite=overwrite,
            workers=self._workers,
            executor=self._parts,
            known=known,
        )
        growing = {(file.run, file.name) for file in files if not file.is_closed}
        for manifest in (outcome.manifest for outcome in conversion.outcomes):
            if manifest.key in growing:
                kept.keep(self.root, manifest.key, manifest)
        return conversion

    def _end(self) -> None:
        if self._round is None:
            return
        try:
            conversion = self._round.work.result()
        except Evio2ArrowError as error:
            conversion = Conversion(self.root, [str(error)], [])
        (stops, began_at, _), self._round = self._round, None
        self._note(conversion, stops)
        self._let_go(kept.KEPT_SECONDS)
        if began_at is not None:
            self._next_at = began_at + min(max(10 * (time.monotonic() - began_at), LEAST_SECONDS), MOST_SECONDS)
        self.n_ended += 1

    def _note(self, conversion: Conversion, stops: dict[GrowingFile, Stop]) -> None:
        manifests = {outcome.manifest.key: outcome.manifest for outcome in conversion.outcomes}
        self.remarks += conversion.passed_over
        for file, (size, left_at) in stops.items():
            self._waiting.pop(file, None)
            self._failed.pop(file, None)
            if (manifest := manifests.get((file.run, file.name))) or not conversion.problems:
                file.note_converted(size, manifest)
                self._waiting |= {file: left_at} if size < file.counted else {}
            else:
                self._failed[file] = time.monotonic(), conversion.problems

    def _let_go(self, older_s: float) -> None:
        """An input that was converted only once has replaced nothing, so nobody needs its mark for long."""
        for key, at in list(self._kept.items()):
            if time.monotonic() - at >= older_s or not kept.folder_of(self.root, key).names():
                kept.let_go(self.root, key)
                del self._kept[key]
