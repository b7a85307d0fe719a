"""The page of `report`, written again when the dataset has changed. A process of its own does it, at low priority."""

import os
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import contextmanager
from pathlib import Path

from evio2arrow.errors import Evio2ArrowError, UsageError
from evio2arrow.parallel import pools
from evio2arrow.source.door import Request, open_source
from evio2arrow.store.location import Local, Location, PathLike
from evio2arrow.store.outputs import refuse_output

RELOAD_SECONDS = 10
REST_FACTOR = 3  # a long run's page takes long, so it is written less often
MOST_FAILURES = 2  # in a row; one may come of a commit while it was read


class LivePage:
    def __init__(self, root: Location, path: PathLike, tick_ns: float) -> None:
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"{path}: the name of the page must end in .html.")
        refuse_output(path)
        self._root, self._path, self._tick_ns = root, Local(path).path, tick_ns
        self._work: Future[float] | None = None
        self._n_rounds, self._next_at, self._failures = 0, 0.0, list[str]()

    @contextmanager
    def running(self) -> Iterator["LivePage"]:
        with pools.processes(1) as self._pool:
            self._pool.submit(os.nice, 10)
            yield self

    @property
    def problems(self) -> list[str]:
        return self._failures[-1:] if len(self._failures) >= MOST_FAILURES else []

    def keep_current(self, run: int, n_rounds: int) -> None:
        if self._work and self._work.done():
            self._collect(self._work)
        if not self._work and n_rounds > self._n_rounds and time.monotonic() >= self._next_at:
            self._n_rounds = n_rounds
            self._begin(run)

    def finish(self, run: int) -> None:
        for _ in range(MOST_FAILURES):
            if work := self._begin(run):
                wait([work])
                self._collect(work)
            if not self._failures:
                return

    def _begin(self, run: int) -> Future[float] | None:
        try:
            self._work = self._pool.submit(_write, self._root, run, self._path, self._tick_ns)
        except BrokenExecutor as error:
            self._failures.append(f"{self._path} is no longer kept current: {error}")
        return self._work

    def _collect(self, work: Future[float]) -> None:
        self._work = None
        try:
            self._next_at, self._failures = time.monotonic() + REST_FACTOR * work.result(), []
        except (Evio2ArrowError, OSError, MemoryError, BrokenExecutor) as error:
            self._failures = [*self._failures[-1:], f"{self._path} could not be written: {error}"]
            self._n_rounds, self._next_at = 0, time.monotonic() + 1


def _write(root: Location, run: int, path: Path, tick_ns: float) -> float:
    """Says how much CPU time it took. What the dataset lacks stands on the page."""
    from evio2arrow.report.writing import write_report

    began, request = time.process_time(), Request((root,), run=run, workers=1)
    with warnings.catch_warnings(action="ignore"):
        write_report(lambda: open_source(request), path, tick_ns=tick_ns, refresh_s=RELOAD_SECONDS)
    return time.process_time() - began
