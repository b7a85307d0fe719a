"""A run's statistics, with their charts and their display in a notebook."""

from evio2arrow.analysis.stats import Summary
from evio2arrow.api.charts import Charts
from evio2arrow.export.stream_stats import StreamStats
from evio2arrow.source.tables import Source


class Stats(StreamStats, Charts):
    """The charts keep to the file, rate bins and tick length that the statistics were taken with."""

    def _run_source(self) -> Source:
        return self.summary.source

    def _summary(self) -> Summary:
        return self.summary

    def _repr_html_(self) -> str:
        from evio2arrow.report.notebook import statistics_html

        return statistics_html(self.summary)
