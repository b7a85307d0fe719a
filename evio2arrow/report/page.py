"""The report of one run: what its page holds, and its pictures."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evio2arrow.analysis.check import Row, Verdict, check_source, without
from evio2arrow.analysis.choice import WHOLE_RUN, choose
from evio2arrow.analysis.stats import Summary
from evio2arrow.errors import DatasetError
from evio2arrow.report import charts, entry, overview
from evio2arrow.report.figures import HEADINGS, HISTOGRAMS, STYLE, draw_pngs, page_spec
from evio2arrow.report.numbers import Numbers
from evio2arrow.source.source import Source
from evio2arrow.store.location import PathLike


class RunReport:
    """The verdict is on all inputs, and the numbers are of those that can be read."""

    def __init__(self, source: Source, rate_bins: int, tick_ns: float) -> None:
        self._source, self._verdict = source, check_source(source, read_hits=False, tick_ns=tick_ns)
        self._left_out = _unreadable(source, self._verdict)
        rest = without(source, self._left_out)
        self._numbers = Numbers(Summary(rest, rate_bins, tick_ns)) if rest.inputs else None
        self.name, self.ok = f"run{source.runs[0]}", self._verdict.ok
        self.headline = f"Run {source.runs[0]}: {self._verdict.headline}"

    def page(self) -> dict[str, Any]:
        verdict, numbers = self._verdict, self._numbers
        channels = numbers.channels.to_pylist() if numbers else []
        return {
            **{"template": "run.html", "subject": f"Run {self._source.runs[0]}"},
            "state": entry.state(verdict.ok, verdict.headline),
            "scope": list(entry.scope(self._source, self._left_out)),
            "kinds": entry.kinds(verdict),
            "crates": entry.worst_crates(verdict, channels),
            "fadc_rocs": {row["roc"] for row in channels},
            **(_tables(numbers, channels) | {"data": _data(numbers)} if numbers else {"tiles": {}, "data": {}}),
        }

    def pictures(self, folder: PathLike, *address: int | None) -> dict[Path, bytes]:
        if not self._numbers:
            raise DatasetError(f"{self._source.name} has no input that can be read. Run `evio2arrow check`.")
        drawn = draw_pngs(self._numbers, choose(self._numbers.summary, *address))
        return {Path(folder, name): picture for name, picture in drawn.items()}


def _unreadable(source: Source, verdict: Verdict) -> frozenset[tuple[int, str]]:
    """An input needs its hits only where a selection or a copy cuts through its counts."""
    harmed = {(row["run"], row["file"]) for row in verdict.findings if row["name"] in ("missing_file", "altered_file")}
    parts = without(source, verdict.damaged).parts() if harmed else ()
    return verdict.damaged | (harmed & {(part.held.run, part.held.name) for part in parts if not part.is_whole})


def _tables(numbers: Numbers, channels: list[Row]) -> dict[str, Any]:
    summary = numbers.summary
    summary.fetch(["live_time", "per_roc", "totals", "checks", "module_words", "time_bins"])
    flagged = {status: [row for row in channels if row["status"] == status] for status in ("hot", "dead")}
    return {
        "tiles": dict(_tiles(summary.row("live_time"), flagged)),
        "figures": [figure for figure in overview.key_figures(summary) if figure[0] != "Wall time"],
        "per_roc": overview.per_roc(summary),
        "flagged": [*flagged["hot"], *flagged["dead"]],
        "n_quiet": sum(row["status"] == "quiet" for row in channels),
        "silent": [row for row in channels if row["status"] == "silent board" and row["channel"] == 0],
        "map_key": charts.MAP_KEY,
    }


def _tiles(live: Row, flagged: dict[str, list[Row]]) -> Iterator[tuple[str, str]]:
    yield "fADC250 hits", f"{live['n_hits']:,}"
    yield "Frames", f"{live['n_frames']:,}"
    yield "Hit rate", overview.scaled(live["rate_hz"] if live["live_time_s"] else None, "Hz")
    yield "Live time", overview.duration(live["live_time_s"])
    yield from ((f"{status.title()} channels", f"{len(rows):,}") for status, rows in flagged.items())


def _data(numbers: Numbers) -> dict[str, Any]:
    """Each chart with the run's numbers, and for the histograms the values of every choice."""
    series = {name: numbers.series(name) for name in HISTOGRAMS}
    drawn = {
        **{name: draw(numbers.histogram(name, WHOLE_RUN)) for name, draw in HISTOGRAMS.items()},
        "hits_per_frame": charts.hits_per_frame(numbers.hits_per_frame(WHOLE_RUN)),
        "ports": charts.port_map(numbers.port_map()),
        "channels": charts.channel_map(numbers.channel_map(WHOLE_RUN)),
    }
    headings = HEADINGS | {"ports": "Hits by ROC and port", "channels": "Hits by port and channel"}
    specs = {name: page_spec(chart, headings[name]) for name, chart in drawn.items()}
    return {"specs": specs, "style": STYLE, "series": series}
