"""A run's charts by name, with their numbers and titles, and as PNG files."""

from typing import Any

from evio2arrow.analysis.choice import Choice
from evio2arrow.analysis.stats import Summary
from evio2arrow.report import charts
from evio2arrow.report.numbers import Numbers, frame_hits
from evio2arrow.report.vega import as_pngs

HEADINGS = {
    "rate": "Hit rate",
    "hits_per_frame": "Hits per frame",
    "occupancy": "Occupancy",
    "charge": "Charge",
    "time": "Time in frame",
}
HISTOGRAMS = {"rate": charts.rate, "charge": charts.charge, "time": charts.time_in_frame}
# For the page and the PNGs. A notebook's charts have none, as Altair cannot combine charts that do.
STYLE = {
    "view": {"stroke": None},
    "axis": {
        **{"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal", "titlePadding": 8},
        **{"labelColor": "#3d4754", "titleColor": charts.INK, "gridColor": "#eceef1"},
    },
    "legend": {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal"},
}


def figure(numbers: Numbers, name: str, choice: Choice, bin_width: int | None = None) -> charts.Chart:
    subject = _subject(numbers.summary, choice) + f".  {charts.MAP_KEY}" * (name == "occupancy")
    return _untitled(numbers, name, choice, bin_width).properties(title=_title(HEADINGS[name], subject))


def _untitled(numbers: Numbers, name: str, choice: Choice, bin_width: int | None) -> charts.Chart:
    if name in HISTOGRAMS:
        return HISTOGRAMS[name](numbers.histogram(name, choice, bin_width))
    if name == "hits_per_frame":
        return charts.hits_per_frame(numbers.hits_per_frame(choice))
    if choice.roc is None:
        return charts.port_map(numbers.port_map())
    channels = numbers.channel_map(choice._replace(channel=None))
    return charts.channel_map(channels) if choice.port is None else charts.board(channels, choice.channel)


def frame_figure(summary: Summary, frame: int, choice: Choice) -> charts.Chart:
    level = ("roc", "port", "channel", "channel")[len(choice.parts)]
    chart = charts.frame(frame_hits(summary.source, frame, choice), level)
    return chart.properties(title=_title(f"Frame {frame}", choice.title(summary.run)))


def page_spec(chart: charts.Chart, heading: str) -> dict[str, Any]:
    """The page sets `subject` to what is chosen."""
    titled = {"title": _title(heading, {"expr": "subject"}), "params": [{"name": "subject", "value": ""}]}
    return chart.to_dict(validate=False) | titled


def _subject(summary: Summary, choice: Choice) -> str:
    selection = summary.source.selection
    return choice.title(summary.run) + f", only {selection}" * bool(selection)


def _title(heading: str, subject: object) -> dict[str, Any]:
    sizes = {"fontSize": 15, "subtitleFontSize": 12, "offset": 10}
    return {"text": heading, "subtitle": subject, "anchor": "start", "subtitleColor": "#5b6675"} | sizes


def draw_pngs(numbers: Numbers, choice: Choice) -> dict[str, bytes]:
    """By names like run791_roc7_rate.png."""
    stem = "_".join([f"run{numbers.summary.run}", *(f"{part}{value}" for part, value in choice.parts.items())])
    specs = [figure(numbers, name, choice).to_dict(validate=False) for name in HEADINGS]
    pictures = as_pngs([spec | {"padding": 14, "config": STYLE} for spec in specs])
    return {f"{stem}_{name}.png": picture for name, picture in zip(HEADINGS, pictures, strict=True)}
