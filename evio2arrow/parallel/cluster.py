"""The Dask cluster that a command names."""

import logging
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from evio2arrow.errors import needs_extra
from evio2arrow.parallel.dask_executor import ClusterError, DaskExecutor

CONNECT_SECONDS = 10


@contextmanager
def connect(address: Executor | str | None) -> Iterator[Executor | None]:
    """Anything but an address is passed on as it is."""
    if not isinstance(address, str):
        yield address
        return
    with needs_extra("dask"):
        from distributed import Client

    with _without_logs():
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError) as error:
            raise ClusterError(f"No Dask scheduler answers at {address}: {error}.") from None
        with client:
            yield DaskExecutor(client)


@contextmanager
def _without_logs() -> Iterator[None]:
    """Dask logs a traceback for each broken connection, of which we say one line."""
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
