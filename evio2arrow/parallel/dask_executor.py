"""A Dask client as an executor. Dask retries a lost task; we end waits that are in vain, and say why in one line."""

import pickle
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from evio2arrow.parallel.dask_task import ClusterError as ClusterError
from evio2arrow.parallel.dask_task import Task, own_version

T = TypeVar("T")

POLL_SECONDS = 1.0
NO_WORKER_SECONDS = 60.0  # how long a cluster that has lost all its workers gets to replace one


class DaskExecutor(Executor):
    def __init__(self, client: Any, **options: Any) -> None:
        self._client, self._options = client, options
        self._address = getattr(client.scheduler, "address", "a closed client")
        self._n_threads, self._counted_at = 0, -POLL_SECONDS
        self._give_up_at = float("inf")  # the first worker may wait in a batch queue for hours
        if not self.count_threads():
            warnings.warn(f"The Dask cluster at {self._address} has no workers yet; waiting for one.", stacklevel=2)

    def count_threads(self) -> int:
        """Asked again and again, as the workers of a batch system come and go."""
        if (now := time.monotonic()) - self._counted_at >= POLL_SECONDS:
            with self._naming_failures():
                self._n_threads, self._counted_at = sum(self._client.nthreads().values()), now
            if self._n_threads:
                self._give_up_at = now + NO_WORKER_SECONDS
        return self._n_threads

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        task, key = pickle.dumps(Task(partial(fn, *args, **kwargs))), f"evio2arrow-{uuid.uuid4().hex}"
        with self._naming_failures():
            return _Result(self, self._client.submit(pickle.loads, task, key=key, **self._options))

    def fetch(self, task: Any) -> Any:
        while self.count_threads() or time.monotonic() < self._give_up_at:
            with self._naming_failures(), suppress(TimeoutError):
                task.exception(timeout=POLL_SECONDS)  # waits, without fetching the result
                return task.result(timeout=NO_WORKER_SECONDS)
        raise ClusterError(f"The Dask cluster at {self._address} has lost all its workers.")

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker as killed:
            last = killed.last_worker.address
            raise ClusterError(f"Dask workers keep dying on one task, last {last}. Its log says why.") from None
        except ImportError as error:
            raise ClusterError(
                f"A Dask worker cannot import {error.name}, and needs evio2arrow {own_version()}. {self._installed()}."
            ) from None
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise ClusterError(f"The connection to the Dask scheduler at {self._address} is lost.") from None

    def _installed(self) -> str:
        """Names one worker for each installation."""
        workers = self._client.get_versions(packages=["evio2arrow"])["workers"]
        kinds = {(has["packages"]["evio2arrow"], has["host"]["python"]): address for address, has in workers.items()}
        return "; ".join(
            f"{address} has {f'evio2arrow {ours}' if ours else 'no evio2arrow'} on Python {python.rsplit('.', 2)[0]}"
            for (ours, python), address in kinds.items()
        )


class _Result(Future[T]):
    """Is fetched when asked for, in the asking thread, where waiting can be interrupted and give up."""

    def __init__(self, executor: DaskExecutor, task: Any) -> None:
        super().__init__()
        self._fetch = partial(executor.fetch, task)
        self.add_done_callback(lambda _: task.release())

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if not self.done():
            answer = self._fetch()
            (self.set_exception if isinstance(answer, Exception) else self.set_result)(answer)
        return super().exception()

    def result(self, timeout: float | None = None) -> T:
        self.exception()
        return super().result()
