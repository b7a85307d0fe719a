"""A run's charts by name, with their numbers and titles, and as PNG files."""

from pathlib import Path

from evio2arrow.analysis.stats import Summary
from evio2arrow.errors import UsageError, needs_extra
from evio2arrow.report import charts
from evio2arrow.report.choice import Choice
from evio2arrow.report.numbers import Numbers, describe, frame_hits
from evio2arrow.store.location import PathLike
from evio2arrow.store.location import describe as describe_error
from evio2arrow.store.outputs import replacing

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
PNG_SCALE = 2


def figure(numbers: Numbers, name: str, choice: Choice) -> charts.Chart:
    numbers.summary.require(*choice)
    return _titled(_untitled(numbers, name, choice), HEADINGS[name], numbers.title(choice), name == "occupancy")


def _untitled(numbers: Numbers, name: str, choice: Choice) -> charts.Chart:
    if name in HISTOGRAMS:
        return HISTOGRAMS[name](numbers.histogram(name, choice))
    if name == "hits_per_frame":
        return charts.hits_per_frame(numbers.hits_per_frame(choice))
    if choice.roc is None:
        return charts.port_map(numbers.port_map())
    channels = numbers.channel_map(choice._replace(channel=None))
    return charts.channel_map(channels) if choice.port is None else charts.board(channels, choice.channel)


def frame_figure(summary: Summary, frame: int, choice: Choice) -> charts.Chart:
    source = summary.source
    summary.require(*choice)
    level = ("roc", "port", "channel", "channel")[len(choice.parts)]
    chart = charts.frame(frame_hits(source, frame, choice), level)
    return _titled(chart, f"Frame {frame}", describe(source.engine, summary.run, choice))


def _titled(chart: charts.Chart, heading: str, subject: str, has_marks: bool = False) -> charts.Chart:
    subtitle = f"{subject}.  {charts.MAP_KEY}" if has_marks else subject
    title = {"text": heading, "subtitle": subtitle, "anchor": "start", "fontSize": 15, "subtitleFontSize": 12}
    return chart.properties(title=title | {"offset": 10, "subtitleColor": "#5b6675"})


def save_pngs(numbers: Numbers, folder: PathLike, choice: Choice) -> list[Path]:
    """Named like run791_roc7_rate.png. All are drawn before any is written."""
    with needs_extra("report"):
        import vl_convert

    stem = "_".join([f"run{numbers.run}", *(f"{part}{value}" for part, value in choice.parts.items())])
    specs = {name: figure(numbers, name, choice).to_dict(validate=False) | {"padding": 14} for name in HEADINGS}
    pictures = {
        Path(folder, f"{stem}_{name}.png"): vl_convert.vegalite_to_png(spec, scale=PNG_SCALE, config=STYLE)
        for name, spec in specs.items()
    }
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"{folder} cannot be made a folder: {describe_error(error)}.") from None
    for path, picture in pictures.items():
        with replacing(path) as draft:
            draft.write_bytes(picture)
    return list(pictures)
