"""What the charts have in common."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import altair as alt

from evio2arrow.report.numbers import Columns

Chart: TypeAlias = alt.LayerChart

BLUE, PALE_BLUE, RED, GREY, INK = "#2f5fa3", "#cbdcf3", "#d1342f", "#e3e6ea", "#1c2430"
WIDTH, HEIGHT = 560, 240
FRAME_US = 65.536  # all that the time field of a hit can hold
SI_LABEL = "format(datum.value, datum.value < 1 ? '~g' : '.3~s')"
WHOLE_LABEL = f"datum.value % 1 ? '' : {SI_LABEL}"


def layered(columns: Columns, layers: Sequence[Any], height: int = HEIGHT) -> Chart:
    return alt.LayerChart(data={"values": [columns]}, layer=list(layers), width=WIDTH, height=height)


def rows_of(*names: str) -> Any:
    return alt.Chart().transform_flatten(list(names))


def x_axis(title: str, high: float, field: str = "low", low: float = 0) -> Any:
    scale = alt.Scale(domain=[low, high], nice=False, zero=False)
    return alt.X(f"{field}:Q", title=title, scale=scale, axis=alt.Axis(grid=False, tickCount=6, labelSeparation=4))


def count_axis(title: str, field: str = "value") -> Any:
    axis = alt.Axis(labelExpr=WHOLE_LABEL, tickCount=5, tickMinStep=1)
    return alt.Y(f"{field}:Q", title=title, axis=axis)


def note(column: str, words: str) -> Any:
    """Shown in place of the marks when the column has nothing above zero."""
    middle: dict[str, Any] = {"x": alt.expr("width / 2"), "y": alt.expr("height / 2")}
    is_empty = f"!(extent(datum.{column})[1] > 0)"
    return alt.Chart().transform_filter(is_empty).mark_text(text=words, color="#5b6675", fontSize=12, **middle)
