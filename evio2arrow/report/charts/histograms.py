"""Charts of the columns `low`, `high` and `value`."""

from typing import Any

import altair as alt

from evio2arrow.report.charts.parts import (
    BLUE,
    INK,
    PALE_BLUE,
    RED,
    SI_LABEL,
    Chart,
    count_axis,
    layered,
    note,
    rows_of,
    x_axis,
)
from evio2arrow.report.numbers import Columns

LOG_FLOOR = 0.5  # a bin with one hit still has a height
TIME_UNITS = {"s": 1e9, "ms": 1e6, "µs": 1e3}


def rate(columns: Columns) -> Chart:
    span_ns = max(columns["high"], default=0)
    unit = next((unit for unit, size in TIME_UNITS.items() if span_ns >= size), "µs")
    size = TIME_UNITS[unit]
    keys = ["red: missing frames"] * bool(columns["gap_low"]) + ["dashed: restart"] * bool(columns["restart"])
    start = min(columns["low"], default=0)
    x = x_axis("; ".join([f"Time in run ({unit})", *keys]), max(span_ns, start + 1e3) / size, low=start / size)
    y = alt.Y("value:Q", title="Hit rate (Hz)", axis=alt.Axis(labelExpr=SI_LABEL, tickCount=5))
    gaps = (
        rows_of("gap_low", "gap_high")
        .transform_calculate(low=f"datum.gap_low / {size}", high=f"datum.gap_high / {size}")
        .mark_rect(color=RED, fillOpacity=0.08, stroke=RED, strokeWidth=0.7, aria=False)
        .encode(x=x, x2="high:Q")
    )
    restarts = (
        rows_of("restart")
        .transform_calculate(low=f"datum.restart / {size}")
        .mark_rule(color=INK, strokeDash=[5, 3], strokeWidth=1.5, aria=False)
        .encode(x=x)
    )
    words = "No hits" if columns["period_ns"][0] else "No rate: the frame period is unknown"
    return layered(columns, [*_steps(x, y, size), gaps, restarts, note("value", words)])


def hits_per_frame(columns: Columns) -> Chart:
    most = max(columns["high"], default=0)
    end = max(1.04 * most, 6)
    x = x_axis("Hits per frame", end)
    empty_bin = {"low": most, "high": end, "value": 0}  # brings the outline down
    columns = {name: [*values, empty_bin[name]] for name, values in columns.items()}
    return layered(columns, [*_steps(x, count_axis("Frames")), note("value", "No frames")])


def time_in_frame(columns: Columns) -> Chart:
    x = x_axis("Time in frame (µs)", columns["high"][-1] / TIME_UNITS["µs"])
    steps = _steps(x, count_axis(columns["label"][0]), TIME_UNITS["µs"])
    return layered(columns, [*steps, note("value", "No hits")])


def charge(columns: Columns) -> Chart:
    """The last bin holds the hits whose ADC overflowed."""
    end = columns["high"][-1]
    axis = alt.Axis(labelExpr=SI_LABEL, values=[10**power for power in range(13)])
    y = alt.Y("value:Q", title=columns["label"][0], scale=alt.Scale(type="log", nice=False), axis=axis)
    fill, *others = _steps(x_axis("Charge (ADC counts)", end), y, floor=LOG_FLOOR)
    is_overflow = f"datum.high == {end} && datum.count > 0"
    overflow = fill.transform_filter(is_overflow).mark_rect(color=RED, stroke=RED, strokeWidth=2, aria=False)
    corner: dict[str, Any] = {"x": alt.expr("width - 10"), "y": 4, "align": "right", "baseline": "top"}
    label = alt.Chart().transform_filter("peek(datum.value) > 0").mark_text(text="overflow bin", color=RED, **corner)
    return layered(columns, [fill, *others, overflow, label, note("value", "No hits")])


def _steps(x: Any, y: Any, per_unit: float = 1, floor: float = 0) -> list[Any]:
    """A filled histogram and its outline, with room above. A null value leaves its bin blank."""
    bins = rows_of("low", "high", "value").transform_calculate(
        low=f"datum.low / {per_unit}",
        high=f"datum.high / {per_unit}",
        count="datum.value",
        value=f"isValid(datum.value) ? max(datum.value, {floor}) : null",
    )
    tooltip = [
        alt.Tooltip("low:Q", title="From", format=",.6~r"),
        alt.Tooltip("high:Q", title="Below", format=",.6~r"),
        alt.Tooltip("count:Q", title=y.to_dict()["title"], format=","),
    ]
    # The stroke closes the seams between neighbours.
    fill = bins.mark_rect(color=PALE_BLUE, stroke=PALE_BLUE, strokeWidth=0.6, aria=False)
    outline = (
        bins.transform_fold(["low", "high"], as_=["side", "low"])
        .mark_line(color=BLUE, strokeWidth=1.3, strokeJoin="round", order=False, aria=False)
        .encode(x=x, y=y)
    )
    top = f"max(extent(datum.value || [])[1] || 0, 1) * {2 if floor else 1.08}"
    room = alt.Chart().transform_calculate(value=top).mark_point(opacity=0, aria=False).encode(y=y)
    return [fill.encode(x=x, x2="high:Q", y=y, y2=alt.Y2Datum(floor), tooltip=tooltip), outline, room]
