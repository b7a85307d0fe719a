"""The Python interface. Every command is a call of it.

What only some calls need is imported in them, as start-up is most of a small job's time.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from evio2arrow import schema
from evio2arrow.analysis.channels import Channels, Thresholds, parse_statuses
from evio2arrow.analysis.check import Verdict, check_source
from evio2arrow.analysis.stats import Summary
from evio2arrow.engine.connection import Engine
from evio2arrow.engine.result import Result, check_format
from evio2arrow.errors import DataWarning, InputError, UsageError, warn
from evio2arrow.export.stream_stats import StreamStats
from evio2arrow.parallel.workers import Progress
from evio2arrow.report.plots import Plots
from evio2arrow.source.door import Places, Request, locate_all, open_file, open_source, raw_inputs
from evio2arrow.source.lacks import describe_lacks
from evio2arrow.source.selection import FrameList, RocList, TimeRange
from evio2arrow.source.source import Source
from evio2arrow.store import catalog
from evio2arrow.store.location import Local, PathLike, locate
from evio2arrow.store.outputs import refuse_output

if TYPE_CHECKING:
    import duckdb
    import hist
    import polars as pl

    from evio2arrow.analysis.calibration import Offsets
    from evio2arrow.analysis.coincidences import Tally
    from evio2arrow.analysis.info import Info
    from evio2arrow.dumps import Format
    from evio2arrow.export.dump_series import DumpSeries
    from evio2arrow.export.skim import Skim
    from evio2arrow.pipeline.convert import Conversion
    from evio2arrow.pipeline.job import Outcome
    from evio2arrow.report.writing import Written
    from evio2arrow.shift import Update
    from evio2arrow.simulate import Simulated

__all__ = ["Conversion", "Dataset", "Progress", "Result", "Stats", "Update"]  # the types that callers name

Cluster = Executor | str | None  # any executor, a Dask client, or the address of a Dask scheduler


def open(path: Places, run: int | None = None, *, workers: int | None = None) -> "Dataset":
    """Opens a dataset, several as one, or one run of them."""
    return Dataset(Request(locate_all(path), run=run, workers=workers)).opened()


def scan(
    source: Places,
    run: int | None = None,
    *,
    file: str | None = None,
    records: int | None = None,
    workers: int | None = None,
    executor: Cluster = None,
    progress: Progress | None = None,
) -> "Dataset":
    """Raw files or folders, or datasets, to ask questions of. Nothing is read until the first, and nothing is kept."""
    request = Request(locate_all(source), True, run, file, records)
    return Dataset(replace(request, workers=workers, executor=executor, progress=progress))


def convert(inputs: Places, output: PathLike | None = None, **options: Any) -> "Dataset":
    """Converts files or folders, skipping what is done. If an input fails, this raises after the others are in.

    Options: run, records, dcrb, overwrite, long_frames, workers, executor, progress.
    """
    conversion = convert_all(inputs, output, **options)
    for remark in conversion.remarks:
        warn(remark)
    if conversion.problems:
        raise InputError("\n".join(conversion.problems))
    return Dataset(Request((conversion.root,))).opened()


def convert_all(
    inputs: Places,
    output: PathLike | None = None,
    *,
    run: int | None = None,
    records: int | None = None,
    dcrb: bool | None = None,
    overwrite: bool = False,
    long_frames: bool = False,
    workers: int | None = None,
    executor: Cluster = None,
    progress: Progress | None = None,
) -> "Conversion":
    """Like `convert`, but it returns what became of each input, and raises for none of them."""
    from evio2arrow.parallel.cluster import connect
    from evio2arrow.pipeline.convert import convert_inputs, default_output
    from evio2arrow.pipeline.inputs import find_inputs

    places = list(locate_all(inputs))
    found = find_inputs(places, run, records, long_frames)
    root = default_output(places, found) if output is None else locate(output)
    with connect(executor) as pool:
        how = {"workers": workers, "executor": pool, "progress": progress}
        return convert_inputs(found, root, dcrb=dcrb, overwrite=overwrite, **how)  # type: ignore[arg-type]


def stats(source: Places, run: int | None = None, *, rate_bins: int = 256, tick_ns: float = 1.0, **how: Any) -> "Stats":
    """The statistics of raw files or folders, or of a dataset.

    Options: file, records, workers, executor, progress.
    """
    return scan(source, run, **how).stats(rate_bins=rate_bins, tick_ns=tick_ns)


def info(
    file: PathLike, *, records: int | None = None, workers: int | None = None, progress: Progress | None = None
) -> "Info":
    """What an EVIO file is, even one of triggered data."""
    from evio2arrow.analysis.info import describe_file

    return describe_file(open_file(Request(locate_all(file), n_records=records, workers=workers, progress=progress)))


def read_batches(inputs: Places, *, records: int | None = None) -> pa.RecordBatchReader:
    """The hits of raw files or folders as a stream, file by file. Nothing is written."""
    from evio2arrow.pipeline.raw import stream_hits

    batches = chain.from_iterable(map(stream_hits, raw_inputs(locate_all(inputs), records)))
    return pa.RecordBatchReader.from_batches(schema.HITS, batches)


def watch(folder: PathLike, output: PathLike | None = None, **options: Any) -> "Iterator[Update]":
    """Converts a folder's files as they grow and appear, and yields updates until the event `stop` is set.

    Options: last, against, against_run, report, stop_after_idle, stop, run, dcrb, tick_ns, workers.
    """
    from evio2arrow.shift import watch_folder

    return watch_folder(folder, output, **options)


def merge(datasets: Places, output: PathLike) -> "list[Outcome]":
    """Joins datasets without decoding them. Says what became of each input."""
    from evio2arrow.pipeline.merge import merge_datasets

    return merge_datasets(list(locate_all(datasets)), locate(output))


def remove(
    dataset: PathLike, run: int, file: str | None = None, *, confirm: Callable[[list[str]], bool] | None = None
) -> list[str]:
    """Takes a run, or one input of it, out of a dataset, unless `confirm` says no to their names. Returns these."""
    from evio2arrow.pipeline.remove import inputs_to_remove, remove_inputs

    names = [name for _, name in inputs_to_remove(dataset, run, file)]
    if confirm and not confirm(names):
        return []
    remove_inputs(dataset, run, file)
    return names


def simulate(folder: PathLike, **options: Any) -> "Simulated":
    """Writes a simulated run. The options are those of the command."""
    from evio2arrow.simulate import simulate_run

    return simulate_run(folder, **options)


def check_outputs(
    outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = (), are_tables: bool = False
) -> None:
    """Raises, before any long work, if one of these files cannot be written or would destroy data."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if Path(path).resolve() in taken:
            raise UsageError(f"{path} is named twice, and would be overwritten. Save under another name.")
        taken.add(Path(path).resolve())
        refuse_output(path)
        if are_tables:
            check_format(path)


class Stats(StreamStats, Plots):
    """A run's statistics, with their charts."""


class Dataset:
    """Converted datasets or raw files, or a selection of them. Each call sees the inputs that are finished by then.

    A method that answers for one run takes `run`, where there are several.
    """

    def __init__(self, request: Request, said: list[str] | None = None) -> None:
        self._request, self._said = request, [] if said is None else said

    def __repr__(self) -> str:
        request, places = self._request, [str(place) for place in self._request.places]
        run = "" if request.run is None else f", run={request.run}"
        opened = (
            f"evio2arrow.{'scan' if request.takes_raw else 'open'}({places[0] if len(places) == 1 else places!r}{run})"
        )
        return f"<{opened} with {request.selection}>" if request.selection else opened

    def _repr_html_(self) -> str:
        from evio2arrow.report.notebook import dataset_html

        return dataset_html(self._source())

    def _source(self, run: int | None = None, one_run: bool = False, quietly: bool = False, **changes: Any) -> Source:
        """Says what the source lacks, once for this dataset and those that are selected from it."""
        changes = {name: value for name, value in (changes | {"run": run}).items() if value is not None}
        source = open_source(replace(self._request, **changes), one_run)
        if not (quietly or self._said) and (lacks := describe_lacks(source, with_sequence=one_run)):
            self._said.append(lacks)
            warn(lacks, DataWarning)
        return source

    def opened(self) -> Self:
        """Raises now if it cannot be opened, and warns of what it lacks."""
        self._source()
        return self

    def select(
        self,
        run: int | None = None,
        *,
        frames: FrameList | None = None,
        time: TimeRange | None = None,
        rocs: RocList | None = None,
        tick_ns: float | None = None,
    ) -> "Dataset":
        """Restricts every table alike. `time` is in seconds from the run's first frame, at `tick_ns` a tick."""
        request = self._request
        selection = request.selection.narrowed(frames, time, rocs, tick_ns)
        chosen = Dataset(request.for_run(run, selection), self._said)
        return chosen if request.takes_raw or (run, frames, time, rocs) == (None,) * 4 else chosen.opened()

    @property
    def path(self) -> str:
        return self._request.places[0].address

    @property
    def runs(self) -> list[int]:
        return self._source().runs

    @property
    def tables(self) -> list[str]:
        return self._source().tables

    def table(self, name: str) -> "pl.LazyFrame":
        from evio2arrow.source.lazy import scan_table

        return scan_table(self._source(), name)

    hits = property(lambda self: self.table("hits"))
    frames = property(lambda self: self.table("frames"))
    ports = property(lambda self: self.table("ports"))
    checks = property(lambda self: self.table("checks"))
    scalers = property(lambda self: self.table("scalers"))
    spectra = property(lambda self: self.table("spectra"))
    dcrb_hits = property(lambda self: self.table("dcrb_hits"))

    def read_batches(self, n_rows: int = 1 << 18) -> pa.RecordBatchReader:
        """The rows of `hits` as a stream, in bounded memory."""
        if not isinstance(n_rows, int) or n_rows < 1:
            raise UsageError(f"A batch has at least 1 row, not {n_rows!r}.")
        return self._source().engine.batches("FROM hits", n_rows)

    def query(self, query: str, **tables: object) -> Result:
        """Like `sql`, but the rows can also be streamed to a file."""
        if not isinstance(query, str):
            raise UsageError(f"A query is text, not {query!r}.")
        engine = self._source().new_engine()
        for name, table in tables.items():
            engine.register(name, table)
        return Result(engine, query)

    def sql(self, query: str, **tables: object) -> "pl.DataFrame":
        """Runs a query on the tables and macros. Polars or Arrow tables given by keyword are tables too."""
        return self.query(query, **tables).to_polars()

    def connect(self) -> "duckdb.DuckDBPyConnection":
        """A DuckDB connection of your own, with the tables as views and all macros."""
        return self._source().new_engine().hand_over()

    def script(self) -> str:
        """Sets up the views and macros in any DuckDB shell."""
        return "\n\n".join(self._source().new_engine().all_definitions())

    def describe(self) -> tuple[dict[str, list[str]], dict[str, str]]:
        """Each table's columns, and each macro's signature with what it gives."""
        source = self._source()
        return source.engine.describe([*source.tables, "inputs"])

    def check(self, run: int | None = None) -> Verdict:
        """`.ok`, and `.findings` with the worst first."""
        return check_source(self._source(run, quietly=True))

    def stats(
        self,
        run: int | None = None,
        *,
        file: str | None = None,
        rate_bins: int = 256,
        tick_ns: float = 1.0,
        histograms: bool = True,
        workers: int | None = None,
        executor: Cluster = None,
    ) -> Stats:
        """The statistics of one run, or of one of its files. Without `histograms`, those wait until they are used."""
        source = self._source(run, one_run=True, file=file, workers=workers, executor=executor)
        return Stats(Summary(source, rate_bins, tick_ns), histograms)

    def cabling(self, path: PathLike) -> "pl.DataFrame":
        """A translation table or hot-channel list, ready to join on `roc`, `port` and `channel`."""
        return _polars(read_cabling(path))

    def calibration(self, path: PathLike, cabling: PathLike | None = None) -> "pl.DataFrame":
        """Time offsets and gains, for the macro `calibrated_hits`. A CCDB table needs the `cabling`."""
        return _polars(read_calibration(path, cabling))

    def judge_channels(
        self,
        run: int | None = None,
        *,
        cabling: PathLike | None = None,
        against: "Dataset | PathLike | None" = None,
        against_run: int | None = None,
        status: str | Iterable[str] | None = None,
        hot_factor: float = 10,
        hot_above: float | None = None,
        min_ratio: float = 2,
        min_sigma: float = 5,
        tick_ns: float = 1.0,
    ) -> Channels:
        """Like `channels`, but the result can also be saved, or saved as a list for `exclude`."""
        limits, statuses = Thresholds(hot_factor, min_ratio, min_sigma, hot_above), parse_statuses(status)
        source, reference = self._source(run, one_run=True), None
        if against is not None or against_run is not None:
            other = against if isinstance(against, Dataset) else Dataset(self._request.for_reference(against))
            reference = other._source(against_run, one_run=True, run_option="--against-run")
        return Channels(source, limits, tick_ns, cabling, reference, statuses)

    def channels(self, run: int | None = None, **options: Any) -> "pl.DataFrame":
        """Every fADC250 channel with its status, or those whose rate changed `against` a reference run.

        Options: cabling, against, against_run, status, hot_factor, hot_above, min_ratio, min_sigma, tick_ns.
        """
        return self.judge_channels(run, **options).rows().to_polars()

    def search(self, run: int | None = None, **options: Any) -> "Tally":
        """Like `coincidences`, but it streams the events to `output` and their hits to `hits`, and counts them."""
        from evio2arrow.analysis.coincidences import stream_events

        return stream_events(self._source(run, one_run=True), **options)

    def coincidences(self, run: int | None = None, *, hits: bool = False, **options: Any) -> "pl.DataFrame":
        """A row per event, or with `hits` a row per hit of an event.

        Options: window_ns, min_hits, min_channels, fixed_bins, rocs, min_charge, min_energy, exclude, calibration,
        cabling, dcrb_window, tick_ns.
        """
        from evio2arrow.analysis.coincidences import collect_events

        return _polars(collect_events(self._source(run, one_run=True), "hits" if hits else "events", **options))

    def events(self, run: int | None = None, **options: Any) -> pa.Table:
        """Like `coincidences`, with each event's hits in list columns. `awkward.from_arrow` takes it."""
        from evio2arrow.analysis.coincidences import collect_events

        return collect_events(self._source(run, one_run=True), "nested", **options)

    def find_offsets(self, run: int | None = None, *, rocs: RocList | None = None, **options: Any) -> "Offsets":
        """Like `calibrate`, but the result can also be saved, and says how much of the run was read."""
        from evio2arrow.analysis.calibration import find_offsets

        return find_offsets(self.select(rocs=rocs)._source(run, one_run=True), **options)

    def calibrate(self, run: int | None = None, **options: Any) -> "pl.DataFrame":
        """Each channel's time offset, found from the data alone.

        Options: rocs, exclude, min_charge, window_ns, precision_ns, progress.
        """
        return _polars(self.find_offsets(run, **options).table)

    def compare_runs(self, *, tick_ns: float = 1.0) -> Result:
        """Like `overview`, but the rows can also be saved."""
        from evio2arrow.analysis.runs import compare_runs

        return compare_runs(self._source(), tick_ns=tick_ns)

    def overview(self, *, tick_ns: float = 1.0) -> "pl.DataFrame":
        """A row per run, with its verdict, size, live time, rate, and hot and dead channels."""
        return self.compare_runs(tick_ns=tick_ns).to_polars()

    def write_skim(self, output: PathLike, **options: Any) -> "Skim":
        """Like `skim`, but it says how much was written."""
        from evio2arrow.export.skim import write_skim

        return write_skim(self._source(), output, **options)

    def skim(self, output: PathLike, **options: Any) -> "Dataset | Path":
        """Writes the selection as a dataset, or as FILE.evio. With `events`, only the frames that those touch.

        Options: events, raw, progress.
        """
        return Path(output) if self.write_skim(output, **options).is_evio else open(output)

    def hist(self, name: str, *address: int | None, run: int | None = None, **options: Any) -> "hist.Hist[Any]":
        """`charge`, `time`, `rate`, `occupancy` or `hits_per_frame`, for the run or a `roc`, `port` and `channel`.

        Options: roc, port, channel, slot, bin_width, rate_bins, tick_ns.
        """
        from evio2arrow.export.histograms import histogram

        binning = {name: options.pop(name) for name in ("rate_bins", "tick_ns") if name in options}
        return histogram(self.stats(run, histograms=False, **binning), name, *address, **options)

    def export(
        self, path: PathLike, run: int | None = None, *, rate_bins: int = 256, tick_ns: float = 1.0, **options: Any
    ) -> tuple[int, int]:
        """Writes a ROOT file: histograms `per` run, roc, port or channel, and the hits of `frames`. Counts both.

        Options: per, frames, charge_bin_width, time_bin_width.
        """
        from evio2arrow.export.root_file import export_root

        return export_root(Summary(self._source(run, one_run=True), rate_bins, tick_ns), path, **options)

    def plan_dumps(
        self, base_dir: PathLike, format: "Format", *, run: int | None = None, **options: Any
    ) -> "DumpSeries":
        """Like `dump`, but nothing is written until the result's `write`."""
        from evio2arrow.export.dump_series import DumpSeries

        source = self._source(run, one_run=True, workers=options.pop("workers", None))
        return DumpSeries(source, base_dir, format, **options)

    def dump(self, base_dir: PathLike, format: "Format", **options: Any) -> list[Path]:
        """Writes each frame of one run as an ASDF file or a Zarr store, in frame order, and returns their paths.

        Options: run, file_name, first_frame, last_frame, prefix_hostname, max_frames, skip_writing, level, overwrite,
        workers.
        """
        return list(self.plan_dumps(base_dir, format, **options).write())

    def _charts(self) -> Stats:
        return self.stats(histograms=False)

    plot_rate = property(lambda self: self._charts().plot_rate)
    plot_hits_per_frame = property(lambda self: self._charts().plot_hits_per_frame)
    plot_occupancy = property(lambda self: self._charts().plot_occupancy)
    plot_charge = property(lambda self: self._charts().plot_charge)
    plot_time = property(lambda self: self._charts().plot_time)
    plot_frame = property(lambda self: self._charts().plot_frame)

    def write_report(self, path: PathLike | None = None, *, run: int | None = None, **options: Any) -> "Written":
        """Like `report`, but it also gives the verdict.

        Options: png, roc, port, channel, slot, rate_bins, tick_ns, refresh_s.
        """
        from evio2arrow.report.writing import write_report

        return write_report(lambda: self._source(run), path, **options)

    def report(self, path: PathLike | None = None) -> Path:
        """Writes the page of `evio2arrow report`, by default to runN.html."""
        return self.write_report(path).paths[0]


def is_dataset(text: str) -> bool:
    """Whether a word of a command names one. It may as well be a query."""
    return text.startswith("s3://") or catalog.is_dataset(Local(text))


def read_cabling(path: PathLike) -> pa.Table:
    """A translation table or hot-channel list, ready to join on `roc`, `port` and `channel`."""
    from evio2arrow.analysis.channel_files import read_channel_file

    return read_channel_file(path, Engine(threads=1))


def read_calibration(path: PathLike, cabling: PathLike | None = None) -> pa.Table:
    """Time offsets and gains by `roc`, `port` and `channel`."""
    from evio2arrow.analysis import channel_files

    return channel_files.read_calibration(path, Engine(threads=1), None if cabling is None else read_cabling(cabling))


def _polars(table: pa.Table) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame(table)
