"""A folder whose files grow and appear. New records are counted at once, in the order of time, and converted soon."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice

from evio2arrow.errors import InputError
from evio2arrow.pipeline.arrivals import Arrivals, Turns
from evio2arrow.pipeline.evio_input import EvioInput
from evio2arrow.pipeline.growing import MIN_PIECE_BYTES, GrowingFile, Piece
from evio2arrow.pipeline.inputs import Inputs
from evio2arrow.pipeline.rounds import Rounds
from evio2arrow.pipeline.spool import Spool
from evio2arrow.store import layout
from evio2arrow.store.location import Local
from evio2arrow.store.manifest import read_manifest

# A file that has not grown for so long has ended, if need be in a cut record; sooner once another run has begun.
ENDED_SECONDS, SUPERSEDED_SECONDS = 45.0, 5.0
MOST_SIDE_BY_SIDE = 128  # files; 60 crates have 120 streams
MOST_BANKS = 1 << 18  # whose scalers wait in memory
URGENT_FULLNESS = 0.7  # of the spool


@contextmanager
def following(folder: Local, run: int | None, rounds: Rounds) -> Iterator["Follower"]:
    with closing(Spool()) as spool, rounds.running():
        yield Follower(Arrivals(folder, run), rounds, spool)


class Follower:
    def __init__(self, arrivals: Arrivals, rounds: Rounds, spool: Spool) -> None:
        self._arrivals, self.rounds, self._spool = arrivals, rounds, spool
        self._files: dict[str, GrowingFile] = {}
        self._turns = Turns()
        self._unread: dict[GrowingFile, None] = {}  # in the order of their arrival
        self._run_order: dict[int, int] = {}
        self._pace: dict[int, tuple[int, int]] = {}  # of each run's last piece: its file's restarts and piece size
        self._changed_at, self._has_polled_last = time.monotonic(), False
        self._resumed_runs: list[int] = []
        self.n_read = 0  # bytes
        self.problems: dict[str, None] = {}  # with files that are given up

    @property
    def idle_s(self) -> float:
        return time.monotonic() - max(self._changed_at, self._arrivals.changed_at)

    @property
    def has_unread(self) -> bool:
        return bool(self._unread or self._arrivals.waiting_bytes)

    @property
    def unread_bytes(self) -> int:
        return sum(file.size - file.counted for file in self._unread) + self._arrivals.waiting_bytes

    def poll(self, is_last: bool = False) -> None:
        """Looks for news. The last time, what the files end in is all that they will have."""
        self._has_polled_last = is_last
        self._add(self._arrivals.poll(MOST_SIDE_BY_SIDE - len(self._unread), is_last))
        for file in [self._files[address] for address in self._turns.due(is_last)]:
            with self._giving_up(file):
                if file.refresh():
                    self._changed_at = time.monotonic()
                    self._turns.wake(file.place.address)
                    self._note_news(file)
                if not file.is_closed and (is_last or self._has_ended(file)):
                    file.is_closed = True
                    self._note_news(file)
        if not is_last:
            self.rounds.go_on(is_urgent=self._spool.fullness > URGENT_FULLNESS)

    def take_resumed_runs(self) -> list[int]:
        """Those found since the last call of which the dataset held something already."""
        runs, self._resumed_runs = self._resumed_runs, []
        return runs

    def next_piece(self) -> Piece | None:
        """The earliest of those that wait, so that a backlog passes by in the order in which it was taken."""
        ready: list[GrowingFile] = []
        while self._unread and not ready:
            firsts = {file.session or file: file for file in reversed([*islice(self._unread, MOST_SIDE_BY_SIDE)])}
            for file in (file for file in firsts.values() if file.ahead is None):
                with self._giving_up(file):
                    self._read_ahead(file, len(firsts))
            ready = [file for file in firsts.values() if file.ahead]
        return self._take(min(ready, key=lambda file: (self._run_order[file.run], file.clock))) if ready else None

    def finish(self) -> None:
        """Converts all that the files hold, counted or not."""
        if not self._has_polled_last:
            self.poll(is_last=True)
        while self._unread:
            file = self._unread.popitem()[0]
            file.counted = file.size
            self.rounds.add(file)
        self.rounds.finish()

    def _has_ended(self, file: GrowingFile) -> bool:
        is_superseded = self._run_order[file.run] < len(self._run_order) - 1
        return time.monotonic() - file.changed_at > (SUPERSEDED_SECONDS if is_superseded else ENDED_SECONDS)

    def _add(self, found: Inputs) -> None:
        root = self.rounds.root
        self.problems |= dict.fromkeys(found.problems)
        self.rounds.remarks += found.remarks
        for source in (each for each in found.usable if isinstance(each, EvioInput)):
            if source.run not in self._run_order and layout.list_names(root, source.run):
                self._resumed_runs.append(source.run)
            self._run_order.setdefault(source.run, len(self._run_order))
            held = read_manifest(layout.manifest_file(root, source.run, source.name))
            file = self._files[source.location.address] = GrowingFile(source, self._spool, held)
            self._changed_at = time.monotonic()
            (self._turns.rest if file.is_closed else self._turns.wake)(file.place.address)
            self._note_news(file)

    def _note_news(self, file: GrowingFile) -> None:
        if file.has_news:
            self._unread[file] = None
        if file.has_news or file.is_due:
            self.rounds.add(file)
        elif file.is_closed and file.converted == file.size:
            file.place.drop()

    @contextmanager
    def _giving_up(self, file: GrowingFile) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems[str(error)] = None
            self._turns.remove(file.place.address)
            self._unread.pop(file, None)
            file.give_up()

    def _read_ahead(self, file: GrowingFile, n_files: int) -> None:
        if file.clock == (0, 0):
            n_restarts, piece_bytes = self._pace.get(file.run, (0, MIN_PIECE_BYTES))
            file.clock, file.piece_bytes = (n_restarts, 0), piece_bytes if file.session else MIN_PIECE_BYTES
        file.read_ahead(MOST_BANKS // n_files)
        if file.ahead is None:
            del self._unread[file]
        else:
            self.n_read += file.ahead.n_bytes
            self.rounds.add(file)

    def _take(self, file: GrowingFile) -> Piece | None:
        piece, file.ahead, self._pace[file.run] = file.ahead, None, (file.clock[0], file.piece_bytes)
        if not file.has_news:
            del self._unread[file]
        return piece
