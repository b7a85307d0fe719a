"""The charts of a run's statistics, as methods. Altair is imported only when one is drawn."""

from pathlib import Path
from typing import TYPE_CHECKING

from evio2arrow.analysis.stats import Summary
from evio2arrow.report.choice import Choice
from evio2arrow.store.location import PathLike

if TYPE_CHECKING:
    from altair import LayerChart


class Plots:
    """Each `plot_` method gives an Altair chart of the run, a ROC, a port or a channel."""

    summary: Summary

    def _figure(self, name: str, *address: int | None) -> "LayerChart":
        from evio2arrow.report.figures import figure
        from evio2arrow.report.numbers import Numbers

        return figure(Numbers(self.summary), name, Choice(*address))

    def plot_rate(self, roc: int | None = None, port: int | None = None, channel: int | None = None) -> "LayerChart":
        """Hits per second of live time, against time."""
        return self._figure("rate", roc, port, channel)

    def plot_hits_per_frame(
        self, roc: int | None = None, port: int | None = None, channel: int | None = None
    ) -> "LayerChart":
        """How many frames have how many hits."""
        return self._figure("hits_per_frame", roc, port, channel)

    def plot_occupancy(
        self, roc: int | None = None, port: int | None = None, channel: int | None = None
    ) -> "LayerChart":
        """Hits by ROC and port, or within a ROC by port and channel."""
        return self._figure("occupancy", roc, port, channel)

    def plot_charge(self, roc: int | None = None, port: int | None = None, channel: int | None = None) -> "LayerChart":
        """The charge spectrum, on a log scale."""
        return self._figure("charge", roc, port, channel)

    def plot_time(self, roc: int | None = None, port: int | None = None, channel: int | None = None) -> "LayerChart":
        """Time in the frame."""
        return self._figure("time", roc, port, channel)

    def plot_frame(
        self, frame: int, roc: int | None = None, port: int | None = None, channel: int | None = None
    ) -> "LayerChart":
        """One frame's hits: time against channel, coloured by charge."""
        from evio2arrow.report.figures import frame_figure

        return frame_figure(self.summary, frame, Choice(roc, port, channel))

    def report(self, path: PathLike | None = None) -> Path:
        """Writes the page of `evio2arrow report`, by default to runN.html."""
        from evio2arrow.report.writing import write_report

        summary = self.summary
        return write_report(lambda: summary.source, path, rate_bins=summary.rate_bins, tick_ns=summary.tick_ns).paths[0]

    def _repr_html_(self) -> str:
        from evio2arrow.report.notebook import statistics_html

        return statistics_html(self.summary)
