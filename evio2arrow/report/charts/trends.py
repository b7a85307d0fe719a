"""A quantity from run to run."""

import altair as alt

from evio2arrow.report.charts.parts import Chart, layered, rows_of
from evio2arrow.report.numbers import Columns

# For the sixteen channels of a board.
COLOURS = [
    *("#2f5fa3", "#e8821a", "#2c8a4b", "#d1342f", "#8a5bb5", "#8c564b", "#e06fb8", "#5b6675", "#b3ad1b", "#17aec4"),
    *("#9dbde6", "#f7bd7f", "#93d394", "#f59b98", "#c5b0d5", "#1c2430"),
]
MOST_MARKED_RUNS = 200  # more points would hide the lines


def trend(columns: Columns, title: str, from_zero: bool) -> Chart:
    """Each name in `line` has a list in `values`, with an item for each `run`. A null breaks the line."""
    runs = alt.Axis(labelAngle=0, labelOverlap="greedy", labelSeparation=14, ticks=False, labelPadding=6)
    x = alt.X("run:O", title="Run", axis=runs)
    scale = alt.Scale(zero=from_zero)
    y = alt.Y("value:Q", title=title, scale=scale, axis=alt.Axis(labelExpr="format(datum.value, '~s')", tickCount=5))
    legend = alt.Legend(
        title=None, orient="bottom", columns=alt.expr("floor(containerSize()[0] / 135)"), symbolOpacity=1
    )
    colour = alt.Color("line:N", sort=None, legend=legend, scale=alt.Scale(range=COLOURS))
    points = (
        rows_of("line", "values")
        .transform_calculate(n_runs="length(datum.run)")
        .transform_flatten(["run", "values"], as_=["run", "value"])
        .encode(x=x, y=y, color=colour)
    )
    tooltip = [
        alt.Tooltip("line:N", title="Of"),
        alt.Tooltip("run:O", title="Run"),
        alt.Tooltip("value:Q", title=title, format=",.4~r"),
    ]
    marks = points.transform_filter(f"datum.n_runs <= {MOST_MARKED_RUNS}").mark_circle(size=26, opacity=1, aria=False)
    return layered(columns, [points.mark_line(strokeWidth=1.4, aria=False), marks.encode(tooltip=tooltip)])
