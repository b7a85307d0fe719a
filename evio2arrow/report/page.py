"""The report: one HTML file that holds its numbers, its script and Vega, and asks the network for nothing."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from evio2arrow.analysis.check import Verdict
from evio2arrow.errors import UsageError, needs_extra
from evio2arrow.report import charts, overview
from evio2arrow.report.choice import WHOLE_RUN
from evio2arrow.report.figures import HEADINGS, HISTOGRAMS, STYLE
from evio2arrow.report.numbers import Numbers
from evio2arrow.report.overview import describe_place, key_figures, scaled
from evio2arrow.store.location import PathLike
from evio2arrow.store.outputs import replacing

with needs_extra("report"):
    import jinja2

FINDINGS_PER_KIND = 50


def check_name(path: PathLike) -> Path:
    """So that a slip cannot put the page in the place of a data file."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{path}: the name of the page must end in .html.")
    return Path(path)


def write_page(path: PathLike | None, numbers: Numbers, verdict: Verdict, vega: Callable[[], str]) -> Path:
    target = check_name(f"run{numbers.run}.html" if path is None else path)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("assets")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}  # `tojson` escapes <
    templates.filters["scaled"] = scaled
    page = templates.get_template("page.html").render(
        **_words(numbers, verdict), data=_data(numbers), headings=HEADINGS, map_key=charts.MAP_KEY, vega=vega()
    )
    with replacing(target) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")
    return target


def _words(numbers: Numbers, verdict: Verdict) -> dict[str, Any]:
    summary, channels = numbers.summary, numbers.channels.to_pylist()
    live = summary.row("live_time")
    flagged = {status: [row for row in channels if row["status"] == status] for status in ("hot", "dead")}
    tiles = {
        "fADC250 hits": f"{live['n_hits']:,}",
        "Frames": f"{live['n_frames']:,}",
        "Hit rate": scaled(live["rate_hz"] if live["live_time_s"] else None, "Hz"),
        "Live time": overview.duration(live["live_time_s"]),
        "Dead channels": f"{len(flagged['dead']):,}",
        "Hot channels": f"{len(flagged['hot']):,}",
    }
    return {
        "version": version("evio2arrow"),
        "run": numbers.run,
        "source": summary.source.name,
        "verdict": verdict,
        "tiles": tiles,
        "figures": [figure for figure in key_figures(summary) if figure[0] != "Wall time"],
        "findings": _findings(verdict),
        "per_roc": overview.per_roc(summary),
        "fadc_rocs": sorted({str(row["roc"]) for row in channels}, key=int),
        "flagged": [*flagged["hot"], *flagged["dead"]],
        "silent": [row for row in channels if row["status"] == "silent board" and row["channel"] == 0],
    }


def _findings(verdict: Verdict) -> list[dict[str, Any]]:
    """For each kind, how many rows it has and the first of them."""
    kinds: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row in verdict.findings:
        kinds.setdefault((row["severity"], row["name"]), []).append(row)
    return [
        {
            "severity": severity,
            "name": name,
            "n_rows": len(rows),
            "rows": [(", ".join(describe_place(row)), row["message"]) for row in rows[:FINDINGS_PER_KIND]],
        }
        for (severity, name), rows in kinds.items()
    ]


def _data(numbers: Numbers) -> dict[str, Any]:
    """Each chart with the run's numbers, and for the histograms the values of every choice."""
    series = {name: numbers.series(name) for name in HISTOGRAMS}
    drawn = {
        **{name: draw(numbers.axis(name) | {"value": series[name].get("", [])}) for name, draw in HISTOGRAMS.items()},
        "hits_per_frame": charts.hits_per_frame(numbers.hits_per_frame(WHOLE_RUN)),
        "ports": charts.port_map(numbers.port_map()),
        "channels": charts.channel_map(numbers.channel_map(WHOLE_RUN)),
    }
    specs = {name: chart.to_dict(validate=False) for name, chart in drawn.items()}
    return {"specs": specs, "style": STYLE, "series": series}
