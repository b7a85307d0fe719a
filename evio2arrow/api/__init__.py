"""The Python interface.

tables       a dataset's tables, queries, statistics and checks
analyses     its channels, coincidences and exports
dumping      its frames as dumps
plots        its display in a notebook, and with `statistics` the methods of `charts`
"""

import warnings
from concurrent.futures import Executor
from itertools import chain

import pyarrow as pa

from evio2arrow import schema
from evio2arrow.analysis.stats import summarize
from evio2arrow.api.analyses import Analyses
from evio2arrow.api.dumping import Dumping
from evio2arrow.api.plots import Plots
from evio2arrow.api.statistics import Stats
from evio2arrow.errors import InputError
from evio2arrow.source.door import Places, locate_all, open_source, raw_inputs
from evio2arrow.store.location import PathLike, locate


class Dataset(Analyses, Dumping, Plots):
    """A converted dataset, or one run of it. Each call sees the inputs that are finished at that time."""


def open(path: PathLike, run: int | None = None) -> Dataset:
    """Opens a dataset, or one run of it."""
    return Dataset(path, run)


def convert(
    inputs: Places,
    output: PathLike | None = None,
    *,
    run: int | None = None,
    records: int | None = None,
    dcrb: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Dataset:
    """Converts files or folders, skipping what is done. If an input fails, this raises after the others are in."""
    from evio2arrow.pipeline.convert import convert_inputs, default_output
    from evio2arrow.pipeline.inputs import find_inputs

    places = locate_all(inputs)
    found = find_inputs(places, run, records)
    root = default_output(places, found) if output is None else locate(output)
    conversion = convert_inputs(found, root, dcrb=dcrb, overwrite=overwrite, workers=workers, executor=executor)
    for remark in conversion.remarks:
        warnings.warn(remark, stacklevel=2)
    if conversion.problems:
        raise InputError("\n".join(conversion.problems))
    return Dataset(root)


def stats(
    source: Places,
    run: int | None = None,
    *,
    file: str | None = None,
    records: int | None = None,
    rate_bins: int = 256,
    tick_ns: float = 1.0,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Stats:
    """The statistics of raw files or folders, with nothing written, or of a dataset."""
    opened = open_source(source, run, one_run=True, file=file, n_records=records, workers=workers, executor=executor)
    return Stats(summarize(opened, rate_bins, tick_ns))


def read_batches(inputs: Places, *, records: int | None = None) -> pa.RecordBatchReader:
    """The hits of raw files or folders as a stream, file by file. Nothing is written."""
    from evio2arrow.pipeline.raw import stream_hits

    batches = chain.from_iterable(map(stream_hits, raw_inputs(locate_all(inputs), records)))
    return pa.RecordBatchReader.from_batches(schema.HITS, batches)
