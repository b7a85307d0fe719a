"""Convert streaming fADC250 EVIO runs to Parquet once, then ask every question as a query.

A module imports only from the rows below its own:

    cli/                              a file per command: options in, one call of api, result out
    api.py                            convert, open, watch and the others; Dataset
    shift/                            watch: a run while it is taken
    report/  export/                  what people look at | npz, hist, ROOT, dumps, skims
    analysis/                         stats, check, channels, coincidences, calibration, runs
    source/                           the door: datasets or raw files, the selection, what they lack
    pipeline/  engine/  simulate/     plan, part, commit | DuckDB and the macros of sql/ | simulated runs
    decode/  store/                   banks to rows and counts | the dataset at rest
    evio/  dumps/                     file formats, which know nothing of the dataset
    parallel/                         threads, processes, Dask
    schema, findings, bits, arrays, drafts, memory
    errors
"""

import importlib
from typing import TYPE_CHECKING, Any

from evio2arrow.errors import DataWarning, Evio2ArrowError
from evio2arrow.memory import use_lean_memory

if TYPE_CHECKING:
    from evio2arrow import dumps
    from evio2arrow.api import Dataset, convert, info, merge, open, read_batches, remove, scan, stats, watch

__version__ = "0.2.0"
__all__ = ["DataWarning", "Dataset", "Evio2ArrowError", "dumps"]
__all__ += ["convert", "info", "merge", "open", "read_batches", "remove", "scan", "stats", "watch"]

use_lean_memory()  # before pyarrow loads


def __getattr__(name: str) -> Any:
    """Heavy libraries load on first use, so that the command line starts at once."""
    if name in ("dumps", "simulate"):
        return importlib.import_module(f"evio2arrow.{name}")
    if name in __all__:
        return getattr(importlib.import_module("evio2arrow.api"), name)
    raise AttributeError(f"module 'evio2arrow' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
