"""A folder whose files grow and appear, into a dataset.

New records are counted at once, for those who watch. Every few seconds `convert` is run on the files as if they
ended at their last whole record. So the dataset is always a plain conversion's, and each round redoes only its ends.
"""

import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from itertools import islice

from evio2arrow.errors import Evio2ArrowError, InputError
from evio2arrow.parallel.pools import Threads
from evio2arrow.parallel.workers import count_workers
from evio2arrow.pipeline.arrivals import BUSY_SECONDS, Arrivals, Turns
from evio2arrow.pipeline.convert import Conversion, convert_inputs
from evio2arrow.pipeline.evio_input import EvioInput
from evio2arrow.pipeline.growing import MIN_PIECE_BYTES, GrowingFile, Piece
from evio2arrow.pipeline.inputs import Inputs
from evio2arrow.pipeline.spool import Spool
from evio2arrow.store import layout
from evio2arrow.store.destination import writing_to
from evio2arrow.store.location import Local, Location
from evio2arrow.store.manifest import read_manifest

# From the start of one round to that of the next: ten times what the last took, within these limits.
FIRST_ROUND_SECONDS, LEAST_ROUND_SECONDS, MOST_ROUND_SECONDS = 1.0, 5.0, 15.0
MOST_SIDE_BY_SIDE = 128  # files; 60 crates have 120 streams
MOST_BANKS = 1 << 18  # whose scalers wait in memory
Round = dict[GrowingFile, int]  # how far each is converted


@contextmanager
def following(
    folder: Local, root: Location, run: int | None, dcrb: bool | None, workers: int | None
) -> Iterator["Follower"]:
    with ExitStack() as stack:
        stack.enter_context(writing_to(root))
        stack.callback((spool := Spool()).close)
        # In this order, the parts are stopped before the round that waits for them.
        rounds, parts = (stack.enter_context(Threads(n)) for n in (1, count_workers(workers)))
        yield Follower(Arrivals(folder, run), root, dcrb, spool, rounds, parts, count_workers(workers))


class Follower:
    def __init__(
        self,
        arrivals: Arrivals,
        root: Location,
        dcrb: bool | None,
        spool: Spool,
        rounds: Threads,
        parts: Threads,
        workers: int,
    ) -> None:
        self._arrivals, self.root, self._dcrb, self._spool = arrivals, root, dcrb, spool
        self._rounds, self._parts, self._workers = rounds, parts, workers
        self._files: dict[str, GrowingFile] = {}
        self._turns = Turns()
        self._unread: dict[GrowingFile, None] = {}  # in the order of their arrival
        self._unconverted: dict[GrowingFile, float] = {}  # since when each has had records that the dataset lacks
        self._round: tuple[Round, float, Future[Conversion]] | None = None
        self._next_round_at: float | None = None
        self._run_order: dict[int, int] = {}
        self._pace: dict[int, tuple[int, int]] = {}  # of each run's last piece: its file's restarts and piece size
        self._changed_at = time.monotonic()
        self.problems: dict[str, None] = {}  # with files that are given up
        self.round_problems: list[str] = []
        self.remarks: list[str] = []
        self._resumed_runs: list[int] = []
        self.n_rounds, self._has_polled_last = 0, False

    @property
    def idle_s(self) -> float:
        return time.monotonic() - max(self._changed_at, self._arrivals.changed_at)

    @property
    def has_unread(self) -> bool:
        return bool(self._unread or self._arrivals.n_waiting)

    @property
    def unread_bytes(self) -> int:
        return sum(file.size - file.counted for file in self._unread)

    @property
    def dataset_age_s(self) -> float:
        """For how long the oldest record that the dataset lacks has been known."""
        now = time.monotonic()
        return now - min(self._unconverted.values(), default=now)

    def poll(self, is_last: bool = False) -> None:
        """Looks for news. The last time, what the files end in is all that they will have."""
        self._has_polled_last = is_last
        if is_last or len(self._unread) < MOST_SIDE_BY_SIDE:
            self._add(self._arrivals.poll(is_last))
        for file in [self._files[address] for address in self._turns.due(is_last)]:
            with self._giving_up(file):
                if file.refresh():
                    self._changed_at = time.monotonic()
                    self._turns.wake(file.place.address)
                    self._note_news(file)
                if not file.is_closed and (is_last or self._has_ended(file)):
                    file.is_closed = True
                    self._note_news(file)

    def take_resumed_runs(self) -> list[int]:
        """Those found since the last call of which the dataset held something already."""
        runs, self._resumed_runs = self._resumed_runs, []
        return runs

    def _has_ended(self, file: GrowingFile) -> bool:
        is_superseded = self._run_order[file.run] < len(self._run_order) - 1
        return time.monotonic() - file.changed_at > (LEAST_ROUND_SECONDS if is_superseded else BUSY_SECONDS / 2)

    def _add(self, found: Inputs) -> None:
        self.problems |= dict.fromkeys(found.problems)
        self.remarks += found.remarks
        for source in (each for each in found.usable if isinstance(each, EvioInput)):
            held = read_manifest(layout.manifest_file(self.root, source.run, source.name))
            if source.run not in self._run_order and layout.list_names(self.root, source.run):
                self._resumed_runs.append(source.run)
            self._run_order.setdefault(source.run, len(self._run_order))
            file = self._files[source.location.address] = GrowingFile(source, self._spool, held)
            self._changed_at = time.monotonic()
            (self._turns.rest if file.is_closed else self._turns.wake)(file.place.address)
            self._note_news(file)

    def _note_news(self, file: GrowingFile) -> None:
        if file.has_news:
            self._unread[file] = None
        if file.converted < file.size or file.has_new_header:
            self._unconverted.setdefault(file, time.monotonic())
        elif file.is_closed:
            file.place.drop()

    @contextmanager
    def _giving_up(self, file: GrowingFile) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems[str(error)] = None
            self._turns.remove(file.place.address)
            self._unread.pop(file, None)
            self._unconverted.pop(file, None)

    def next_piece(self) -> Piece | None:
        """The earliest of those that wait, so that a backlog passes by in the order in which it was taken."""
        firsts = {file.session or file: file for file in reversed([*islice(self._unread, MOST_SIDE_BY_SIDE)])}
        for file in (file for file in firsts.values() if file.ahead is None):
            with self._giving_up(file):
                self._read_ahead(file, len(firsts))
        if not (ready := [file for file in firsts.values() if file.ahead]):
            return self.next_piece() if self._unread else None
        file = min(ready, key=lambda file: (self._run_order[file.run], file.clock))
        piece, file.ahead, self._pace[file.run] = file.ahead, None, (file.clock[0], file.piece_bytes)
        if not file.has_news:
            del self._unread[file]
        return piece

    def _read_ahead(self, file: GrowingFile, n_files: int) -> None:
        if file.clock == (0, 0):
            n_restarts, piece_bytes = self._pace.get(file.run, (0, MIN_PIECE_BYTES))
            file.clock, file.piece_bytes = (n_restarts, 0), piece_bytes if file.session else MIN_PIECE_BYTES
        file.read_ahead(MOST_BANKS // n_files)
        if file.ahead is None:
            del self._unread[file]
        else:
            self._unconverted.setdefault(file, time.monotonic())

    def convert_when_due(self) -> None:
        """In the background, as counting goes first."""
        if self._round and self._round[2].done():
            self._end_round()
        if self._unconverted and self._next_round_at is None:
            self._next_round_at = time.monotonic() + FIRST_ROUND_SECONDS
        is_urgent = self._spool.fullness > 0.7 and not self.round_problems
        if not self._round and (is_urgent or time.monotonic() >= (self._next_round_at or 0)):
            self._begin_round()

    def finish(self, most_bytes: int) -> None:
        """Converts what has been counted, and the rest too unless there is more of it than this."""
        if not self._has_polled_last:
            self.poll(is_last=True)
        if self.unread_bytes < most_bytes:
            for file in self._unread:
                file.counted = file.size
            self._unread.clear()
        self._end_round()
        for _ in range(2):  # those with a new header, and the others
            self._begin_round()
            self._end_round()

    def _begin_round(self) -> None:
        overwrite = any(file.has_new_header for file in self._unconverted)
        chosen = (file for file in self._unconverted if file.has_new_header == overwrite)
        sizes = {file: file.counted for file in chosen}
        for file in [file for file, size in sizes.items() if not overwrite and not file.is_due(size)]:
            del sizes[file]
            if file not in self._unread:
                del self._unconverted[file]
        if sizes:
            inputs = Inputs([file.as_input(size) for file, size in sizes.items()])
            known = [file.held for file in sizes if file.held]
            how = {"dcrb": self._dcrb, "overwrite": overwrite, "workers": self._workers, "executor": self._parts}
            work = self._rounds.submit(convert_inputs, inputs, self.root, known=known, **how)  # type: ignore[arg-type]
            self._round = sizes, time.monotonic(), work

    def _end_round(self) -> None:
        if self._round is None:
            return
        wait([self._round[2]])
        (sizes, began_at, work), self._round = self._round, None
        try:
            conversion = work.result()
        except Evio2ArrowError as error:
            conversion = Conversion(self.root, [str(error)], [])
        manifests = {outcome.manifest.key: outcome.manifest for outcome in conversion.outcomes}
        self.round_problems, self.remarks = conversion.problems, self.remarks + conversion.passed_over
        for file, size in sizes.items():
            if (manifest := manifests.get((file.run, file.name))) or not conversion.problems:
                file.note_converted(size, manifest)
                if self._unconverted.pop(file, None) and size < file.size:
                    self._unconverted[file] = began_at
        pause = min(max(10 * (time.monotonic() - began_at), LEAST_ROUND_SECONDS), MOST_ROUND_SECONDS)
        self._next_round_at, self.n_rounds = began_at + pause, self.n_rounds + 1
