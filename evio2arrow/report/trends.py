"""The report of several runs: a row for each, and rates and mean charges from run to run."""

from collections import Counter, defaultdict
from typing import Any

from evio2arrow.analysis.check import Row
from evio2arrow.analysis.choice import Choice
from evio2arrow.analysis.runs import COLUMNS, compared
from evio2arrow.engine.text import literal
from evio2arrow.report import charts, entry
from evio2arrow.report.figures import STYLE, page_spec
from evio2arrow.report.numbers import Columns, four_digits
from evio2arrow.report.overview import duration, plural
from evio2arrow.source.source import Source

MOST_CHANNEL_RUNS = 200  # the latest; this bounds the page's size
QUANTITIES = {"rate_hz": ("Hit rate", "Hit rate (Hz)"), "mean_charge": ("Mean charge", "Mean charge (ADC counts)")}
CRATES = "SELECT run, roc, NULL AS port, NULL AS channel, rate_hz, mean_charge FROM roc_trends({tick})"
BOARDS_AND_CHANNELS = """
    SELECT run, roc, port, channel, sum(rate_hz) AS rate_hz, weighted_avg(mean_charge, n_hits) AS mean_charge
    FROM channel_trends({tick}) WHERE run >= {first} GROUP BY run, roc, port, ROLLUP (channel)"""


class TrendReport:
    def __init__(self, source: Source, tick_ns: float) -> None:
        self._source, self._tick = source, f"tick_ns := {literal(tick_ns)}"
        self._latest = source.runs[-MOST_CHANNEL_RUNS:]
        self._values = {name: defaultdict[Choice, dict[int, float]](dict) for name in QUANTITIES}  # by run
        by_run: dict[int, Row] = {}
        for rows, readable in compared(source, tick_ns):
            by_run |= {row["run"]: dict.fromkeys(COLUMNS) | row for row in rows}
            self._add_trends(readable)
        self._rows = [row | {"state": entry.state(row["ok"], row["verdict"])} for _, row in sorted(by_run.items())]
        self._state = _overall(Counter(row["state"].style for row in self._rows))
        first, last = min(by_run), max(by_run)
        self.name, self._subject = f"runs{first}-{last}", f"Runs {first} to {last}"
        self.ok, self.headline = self._state.style != "error", f"{self._subject}: {self._state.words}"

    def _add_trends(self, source: Source) -> None:
        is_late = source.inputs and source.runs[-1] >= self._latest[0]
        rounded = ", ".join(f"list({four_digits(name)})" for name in QUANTITIES)
        for query in [CRATES, BOARDS_AND_CHANNELS] if is_late else [CRATES]:
            rows = query.format(tick=self._tick, first=self._latest[0])
            for roc, port, channel, runs, *lists in source.engine.rows(
                f"SELECT roc, port, channel, list(run), {rounded} FROM ({rows}) GROUP BY ALL"
            ):
                for values, found in zip(self._values.values(), lists, strict=True):
                    values[Choice(roc, port, channel)].update(zip(runs, found, strict=True))

    def page(self) -> dict[str, Any]:
        return {
            **{"template": "trends.html", "subject": self._subject, "state": self._state, "runs": self._rows},
            "scope": list(entry.scope(self._source)),
            "tiles": {
                "Runs": f"{len(self._rows):,}",
                "fADC250 hits": f"{self._total('n_hits'):,}",
                "Frames": f"{self._total('n_frames'):,}",
                "Live time": duration(self._total("live_time_s")),
            },
            "data": self._data(),
        }

    def _total(self, name: str) -> Any:
        return sum(row[name] or 0 for row in self._rows)

    def _data(self) -> dict[str, Any]:
        choices = sorted(self._values["rate_hz"], key=lambda choice: list(choice.parts.values()))
        channels = [choice for choice in choices if choice.channel is not None]
        addresses = {name: [getattr(choice, name) for choice in channels] for name in (*Choice._fields, "slot")}
        crates = [choice for choice in choices if choice.port is None]
        specs = {
            name: page_spec(charts.trend(self._crate_lines(name, crates), title, from_zero=name == "rate_hz"), heading)
            for name, (heading, title) in QUANTITIES.items()
        }
        series = {
            name: {choice.key: list(map(values[choice].get, self._latest)) for choice in choices}
            for name, values in self._values.items()
        }
        return {"specs": specs, "style": STYLE, "channels": addresses, "runs": self._latest, "series": series}

    def _crate_lines(self, name: str, crates: list[Choice]) -> Columns:
        runs = self._source.runs
        values = [list(map(self._values[name][crate].get, runs)) for crate in crates]
        return {"run": runs, "line": [f"ROC {crate.roc}" for crate in crates], "values": values}


def _overall(counts: Counter[str]) -> entry.State:
    """That of the worst run."""
    runs = plural(counts.total(), "run")
    if counts["error"]:
        return entry.State("error", f"FAILED: {counts['error']:,} of {runs}")
    if counts["warning"]:
        return entry.State("warning", f"OK, with warnings in {counts['warning']:,} of {runs}")
    return entry.State("ok", "OK")
