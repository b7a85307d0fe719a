"""Charts of where the hits are: by ROC, port and channel."""

from typing import Any

import altair as alt

from evio2arrow.report.charts.parts import (
    BLUE,
    FRAME_US,
    GREY,
    HEIGHT,
    INK,
    PALE_BLUE,
    RED,
    WHOLE_LABEL,
    Chart,
    count_axis,
    layered,
    note,
    rows_of,
    x_axis,
)
from evio2arrow.report.numbers import Columns

ROW_HEIGHT = 20
PORT_TITLE = "Port, with its VME slot below"
MAP_KEY = "▲ hot, × dead"  # noqa: RUF001
CHANNEL_MARK = "datum.status == 'hot' ? '▲' : datum.status == 'dead' ? '×' : ''"  # noqa: RUF001
ADDRESS = [alt.Tooltip("roc:O", title="ROC"), alt.Tooltip("port:O", title="Port"), alt.Tooltip("slot:O", title="Slot")]
CHANNEL = alt.Tooltip("channel:O", title="Channel")
AMOUNTS = [
    alt.Tooltip("n_hits:Q", title="Hits", format=","),
    alt.Tooltip("rate_hz:Q", title="Rate (Hz)", format=".4~s"),
]
CHANNEL_TOOLTIP = [*ADDRESS, CHANNEL, *AMOUNTS, alt.Tooltip("status:N", title="Status")]


def port_map(columns: Columns) -> Chart:
    tooltip = [*ADDRESS, *AMOUNTS, alt.Tooltip("n_dead:Q", title="Dead"), alt.Tooltip("n_hot:Q", title="Hot")]
    mark = "(datum.n_hot ? '▲' : '') + (datum.n_dead ? '×' : '')"  # noqa: RUF001
    height = max(HEIGHT, ROW_HEIGHT * len(set(columns["roc"])))
    return _map(columns, alt.Y("roc:O", title="ROC"), tooltip, mark, height)


def channel_map(columns: Columns) -> Chart:
    return _map(columns, alt.Y("channel:O", title="Channel"), CHANNEL_TOOLTIP, CHANNEL_MARK, HEIGHT)


def board(columns: Columns, channel: int | None) -> Chart:
    """The channels of one port. If one is chosen, the others are pale."""
    bars = (
        rows_of(*columns)
        .transform_calculate(mark=CHANNEL_MARK)
        .encode(
            x=alt.X("channel:O", title="Channel", axis=alt.Axis(labelAngle=0)),
            y=count_axis("Hits", "n_hits"),
            tooltip=CHANNEL_TOOLTIP,
        )
    )
    is_chosen = "true" if channel is None else f"datum.channel == {int(channel)}"
    layers = [
        bars.mark_bar(color=PALE_BLUE),
        bars.transform_filter(is_chosen).mark_bar(color=BLUE),
        bars.mark_text(color=RED, fontSize=14, fontWeight="bold", dy=-8).encode(text="mark:N"),
    ]
    return layered(columns, [*layers, note("n_hits", "No hits")])


def frame(columns: Columns, level: str) -> Chart:
    """Time against channel, in a band for each value of `level`: "roc", "port" or "channel"."""
    bands = {
        "roc": alt.Y("roc:O", title="ROC, by port and channel"),
        "port": alt.Y("board:O", title="Port (slot), by channel", sort=alt.EncodingSortField("port", "min")),
        "channel": alt.Y("channel:O", title="Channel"),
    }
    places = {"roc": "16 * datum.port + datum.channel", "port": "datum.channel", "channel": "0"}
    dots = (
        rows_of(*columns)
        .transform_calculate(
            t_us="datum.t_ns / 1000",
            shade="max(datum.charge, 1)",
            place=places[level],
            board="datum.port + (isValid(datum.slot) ? ' (' + datum.slot + ')' : '')",
        )
        .mark_circle(size=max(10, 60 - len(columns["charge"]) // 20), opacity=0.9, aria=False)
        .encode(
            x=x_axis("Time in frame (µs)", FRAME_US, "t_us"),
            y=bands[level].axis(grid=True, tickBand="extent").scale(type="band", paddingInner=0.15, paddingOuter=0.075),
            yOffset=alt.YOffset("place:Q", scale=alt.Scale(zero=False, nice=False, padding=3)),
            color=_shade("charge", ["Charge", "(ADC counts)"], columns),
            tooltip=[
                *ADDRESS,
                CHANNEL,
                alt.Tooltip("t_ns:Q", title="Time (ns)"),
                alt.Tooltip("charge:Q", title="Charge"),
            ],
        )
    )
    return layered(columns, [dots, note("charge", "No hits")], height=3 * HEIGHT // 2)


def _shade(field: str, title: str | list[str], columns: Columns) -> Any:
    legend = alt.Legend(
        labelExpr=WHOLE_LABEL,
        tickCount=10,
        labelOverlap="greedy",
        labelSeparation=8,
        gradientLength=190,
        gradientThickness=10,
        offset=8,
    )
    scale = alt.Scale(type="log", scheme="viridis")
    return alt.Color("shade:Q", title=title, scale=scale, legend=legend if any(columns[field]) else None)


def _map(columns: Columns, y: Any, tooltip: list[Any], mark: str, height: int) -> Chart:
    """Cells with no hit stay grey. The page outlines those whose place in the lists is in `chosen`."""
    x = alt.X(
        "board:O",
        title=PORT_TITLE,
        sort=alt.EncodingSortField("port", "min"),
        axis=alt.Axis(labelExpr="split(datum.value, ' ')", labelAngle=0, domain=False, ticks=False, labelPadding=4),
    )
    cells = (
        alt.Chart()
        .transform_calculate(index="sequence(length(datum.port))")
        .transform_flatten([*columns, "index"])
        .transform_calculate(
            board="datum.port + ' ' + (isValid(datum.slot) ? datum.slot : '-')", mark=mark, shade="datum.n_hits"
        )
        .encode(x=x, y=y.axis(domain=False, ticks=False, labelPadding=4), tooltip=tooltip)
    )
    tile: dict[str, Any] = {"stroke": "white", "strokeWidth": 1, "aria": False}
    marks = cells.transform_filter("datum.mark").encode(text="mark:N")
    shade = _shade("n_hits", "Hits", columns)
    # The colours span a factor of two at least, so a map that is even or empty has a scale too.
    ends = "[max(extent(datum.n_hits)[1] || 0, 2) / 2, max(extent(datum.n_hits)[1] || 0, 2)]"
    room = alt.Chart().transform_calculate(shade=ends).transform_flatten(["shade"])
    layers = [
        cells.mark_rect(color=GREY, **tile),
        cells.transform_filter("datum.n_hits > 0").mark_rect(**tile).encode(color=shade),
        room.mark_circle(size=0, opacity=1, aria=False).encode(color=shade),
        cells.transform_filter("indexof(datum.chosen || [], datum.index) >= 0").mark_rect(
            filled=False, stroke=INK, strokeWidth=2.5
        ),
        marks.mark_text(stroke="white", strokeWidth=3, strokeJoin="round", fontSize=14, fontWeight="bold", aria=False),
        marks.mark_text(color=RED, fontSize=14, fontWeight="bold", aria=False),
        note("port", "No fADC250 boards"),
    ]
    return layered(columns, layers, height)
