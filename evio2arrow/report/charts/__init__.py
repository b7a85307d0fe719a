"""Each chart, once, for the page, the PNGs and notebooks.

    histograms   rate, hits per frame, charge, time in frame
    maps         occupancy, and one frame's hits
    trends       a quantity from run to run
    parts        colours, axes and layers

A chart's data is a single row of lists, which the page replaces to show another channel.
"""

from evio2arrow.errors import needs_extra

with needs_extra("report"):
    from evio2arrow.report.charts.histograms import charge, hits_per_frame, rate, time_in_frame
    from evio2arrow.report.charts.maps import MAP_KEY, board, channel_map, frame, port_map
    from evio2arrow.report.charts.parts import INK, Chart
    from evio2arrow.report.charts.trends import trend

__all__ = [
    "INK",
    "MAP_KEY",
    "Chart",
    "board",
    "channel_map",
    "charge",
    "frame",
    "hits_per_frame",
    "port_map",
    "rate",
    "time_in_frame",
    "trend",
]
