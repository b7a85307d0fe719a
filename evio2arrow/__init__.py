"""Convert streaming fADC250 EVIO runs to Parquet once, then ask every question as a query.

A module imports only from the rows below its own:

    cli/                              a file per command
    api/                              convert, open, read_batches, Dataset
    sources.py, raw_source.py         a dataset or raw files, as tables to query
    report/  export/                  what people look at | npz, hist, ROOT, dumps
    pipeline/  query/  simulate/      plan, part, commit | the macros of sql/ | simulated runs
    decode/  store/                   banks to rows | the dataset at rest
    evio/  dumps/                     file formats, which know nothing of the dataset
    schema, findings, bits, arrays, workers
    dask_executor, errors
"""

import importlib
from typing import TYPE_CHECKING, Any

from evio2arrow.errors import Evio2ArrowError

if TYPE_CHECKING:
    from evio2arrow import dumps
    from evio2arrow.api import Dataset, convert, open, read_batches, stats

__version__ = "0.1.0"
__all__ = ["Dataset", "Evio2ArrowError", "convert", "dumps", "open", "read_batches", "stats"]


def __getattr__(name: str) -> Any:
    """Heavy libraries load on first use, so that the command line starts at once."""
    if name in ("dumps", "simulate"):
        return importlib.import_module(f"evio2arrow.{name}")
    if name in __all__:
        return getattr(importlib.import_module("evio2arrow.api"), name)
    raise AttributeError(f"module 'evio2arrow' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
