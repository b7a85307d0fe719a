"""The numbers of the charts, from the macros and a summary's histograms. Each chart gets columns, as lists."""

import math
from functools import cache, cached_property, partial
from typing import Any

import pyarrow as pa

from evio2arrow import schema
from evio2arrow.analysis.choice import WHOLE_RUN, Choice
from evio2arrow.analysis.spectra import Spectra
from evio2arrow.analysis.stats import Summary
from evio2arrow.engine.connection import Engine
from evio2arrow.engine.text import literal
from evio2arrow.errors import NotInDataError
from evio2arrow.source.source import Source

Columns = dict[str, list[Any]]

MOST_RATE_BINS = 256
MOST_SINGLE_COUNTS, FRAME_SIZE_BINS = 500, 100


class Numbers:
    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self._spectra = cache(partial(Spectra, summary.source.engine))
        self._rates = cache(self._find_rates)
        self._period_ns: float = max(summary.row("live_time")["frame_period_ns"], 0.0)

    @property
    def _engine(self) -> Engine:
        return self.summary.source.engine

    @cached_property
    def channels(self) -> pa.Table:
        return self._engine.table(f"FROM channels(tick_ns := {literal(self.summary.tick_ns)})")

    def channel_map(self, choice: Choice) -> Columns:
        self._engine.register("statuses", self.channels)
        query = f"SELECT roc, port, slot, channel, n_hits, rate_hz, status FROM statuses WHERE {choice.condition}"
        return columns_of(self._engine, f"{query} ORDER BY ALL")

    def port_map(self) -> Columns:
        self._engine.register("statuses", self.channels)
        query = """
            SELECT roc, port, slot, sum(n_hits)::BIGINT AS n_hits, sum(rate_hz) AS rate_hz,
                count(*) FILTER (status = 'dead') AS n_dead, count(*) FILTER (status = 'hot') AS n_hot
            FROM statuses GROUP BY ALL ORDER BY ALL"""
        return columns_of(self._engine, query)

    def series(self, kind: str) -> Columns:
        """The "rate", "charge" or "time" values of the run and of every ROC, port and channel, by the key of each."""
        if kind == "rate":
            return self._rates("true")
        spectra = self._spectra(kind, None, WHOLE_RUN)
        channels = zip(*(self.channels[level].to_pylist() for level in Choice._fields), strict=True)
        choices = {Choice(*address[:depth]) for address in channels for depth in range(4)}
        return {choice.key: spectra[choice].tolist() for choice in choices}

    def histogram(self, kind: str, choice: Choice, bin_width: int | None = None) -> Columns:
        """The edges are in ns or ADC counts. The rate comes with the times of missing frames and restarts."""
        if kind == "rate":
            values = self._rates(choice._replace(channel=None).condition).get(choice.key, [])
            return self._rate_axis | {"value": values}
        spectra = self._spectra(kind, bin_width, choice)
        edges = spectra.edges.tolist()
        return {"low": edges[:-1], "high": edges[1:], "value": spectra[choice].tolist(), "label": [spectra.label]}

    def _find_rates(self, condition: str) -> Columns:
        columns = f"roc, port, channel, list_transform(rate_hz, lambda rate: {four_digits('rate')})"
        rows = self.summary.rates(condition, self._merge, columns).to_pydict().values()
        return {Choice(*address).key: series for *address, series in zip(*rows, strict=True)}

    @cached_property
    def _merge(self) -> int:
        """A short run has more rate bins than frames. They are merged until an empty one is a true gap."""
        checks, n_bins = self.summary.row("checks"), self.summary.rate_bins
        step = (checks["n_stripes"] - checks["n_stripes_present"] + 1) * checks["frame_period_ticks"]
        span = max((self.summary.row("live_time")["duration_s"] * 1e9 - self._period_ns) / self.summary.tick_ns, 1)
        return min(n_bins, max(math.ceil(n_bins / MOST_RATE_BINS), math.ceil(round(n_bins * step / span, 6))))

    @cached_property
    def _rate_axis(self) -> Columns:
        """Since the run began, as are the times of findings, even if a selection starts later."""
        source, run, tick_ns = self.summary.source, self.summary.run, self.summary.tick_ns
        figures = source.tally(run).figures or {"first_tick": 0, "last_tick": 0}
        first, last = figures["first_tick"], figures["last_tick"]
        self._engine.register("time_bins", self.summary["time_bins"])
        query = f"SELECT min(start_ns) AS low, max(end_ns) AS high FROM time_bins GROUP BY bin // {self._merge}"
        times = columns_of(self._engine, f"{query} ORDER BY low") | self._gaps(max(last - first, 1) * tick_ns)
        starts = (epoch.first_tick for epoch in source.timeline(run).epochs)
        return {name: [first * tick_ns + time for time in each] for name, each in times.items()} | {
            "restart": [tick * tick_ns for tick in starts if first < tick <= last][:MOST_RATE_BINS],
            "period_ns": [self._period_ns],
        }

    def _gaps(self, span_ns: float) -> Columns:
        if not self.summary.row("checks")["missing_frames"]:
            return {"gap_low": [], "gap_high": []}
        end = literal(span_ns)
        query = f"""
            SELECT greatest(min(start_ns), 0) AS gap_low, least(max(end_ns), {end}) AS gap_high
            FROM missing_times(tick_ns := {literal(self.summary.tick_ns)}) WHERE start_ns <= {end} AND end_ns > 0
            GROUP BY floor(start_ns / {end} * {MOST_RATE_BINS}) ORDER BY ALL"""
        return columns_of(self._engine, query)

    def hits_per_frame(self, choice: Choice) -> Columns:
        """The edges are whole numbers."""
        sizes = "FROM frames" if choice == WHOLE_RUN else self._frame_sizes(choice)
        most = self._engine.rows(
            f"WITH frame_sizes AS ({sizes}) SELECT coalesce(max(n_hits), 0) FROM run_frames(source := 'frame_sizes')"
        )[0][0]
        n_bins = most + 1 if most <= MOST_SINGLE_COUNTS else FRAME_SIZE_BINS
        query = f"""
            WITH frame_sizes AS ({sizes})
            SELECT ceil(h.low) AS low, if(bin = {n_bins - 1}, {most + 1}, ceil(h.high)) AS high, n_frames AS value
            FROM hits_per_frame_hist(source := 'frame_sizes', bins := {n_bins}) AS h ORDER BY bin"""
        return columns_of(self._engine, query)

    def _frame_sizes(self, choice: Choice) -> str:
        counted = " + ".join(
            schema.CHANNEL_COUNTS if choice.channel is None else [schema.CHANNEL_COUNTS[choice.channel]]
        )
        return f"""
            SELECT frames.* REPLACE (coalesce(n, 0)::BIGINT AS n_hits) FROM frames LEFT JOIN (
                SELECT run, file, event_index, sum({counted}) AS n
                FROM scalers WHERE {choice._replace(channel=None).condition} GROUP BY ALL
            ) USING (run, file, event_index)"""


def frame_hits(source: Source, frame: int, choice: Choice) -> Columns:
    """The largest charges come last, so that they are drawn on top."""
    chosen = f"frame = {literal(int(frame))}"
    first, last, is_there = source.engine.rows(f"SELECT min(frame), max(frame), bool_or({chosen}) FROM frames")[0]
    if not is_there:
        held = "It has no frames." if first is None else f"Its frames are between {first} and {last}."
        raise NotInDataError(f"{source.name} has no frame {frame}. {held}")
    one_frame = source.of(source.inputs, source.selection.narrowed([frame], None, None))
    query = f"SELECT roc, port, slot(port) AS slot, channel, t_ns, charge FROM hits_once WHERE {choice.condition}"
    return columns_of(one_frame.engine, f"{query} ORDER BY charge")


def four_digits(value: str) -> str:
    """As SQL. It halves the size of a page."""
    return f"round({value}, 3 - floor(log10(if({value} > 0, {value}, 1)))::INTEGER)"


def columns_of(engine: Engine, query: str) -> Columns:
    return dict(engine.table(query).to_pydict())
