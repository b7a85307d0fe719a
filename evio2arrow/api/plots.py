"""A dataset's charts, report and display in a notebook."""

from evio2arrow.analysis.stats import Summary, summarize
from evio2arrow.api.charts import Charts
from evio2arrow.api.tables import Tables
from evio2arrow.source.tables import Source


class Plots(Tables, Charts):
    def _run_source(self) -> Source:
        return self._source(one_run=True)

    def _summary(self) -> Summary:
        return summarize(self._run_source())

    def _repr_html_(self) -> str:
        from evio2arrow.report.notebook import dataset_html

        return dataset_html(self._source())
