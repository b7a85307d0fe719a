"""The charts of a run's statistics, as methods. Altair is imported only when one is drawn."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from evio2arrow.analysis.choice import choose
from evio2arrow.analysis.stats import Summary
from evio2arrow.store.location import PathLike

if TYPE_CHECKING:
    from altair import LayerChart as Chart

Number: TypeAlias = int | None


class Plots:
    """Each `plot_` method gives an Altair chart of the run, a ROC, a board by its port or slot, or a channel."""

    summary: Summary

    def _figure(self, name: str, *address: Number, bin_width: Number = None) -> "Chart":
        from evio2arrow.report.figures import figure
        from evio2arrow.report.numbers import Numbers

        return figure(Numbers(self.summary), name, choose(self.summary, *address), bin_width)

    def plot_rate(
        self, roc: Number = None, port: Number = None, channel: Number = None, *, slot: Number = None
    ) -> "Chart":
        """Hits per second of live time, against time."""
        return self._figure("rate", roc, port, channel, slot)

    def plot_hits_per_frame(
        self, roc: Number = None, port: Number = None, channel: Number = None, *, slot: Number = None
    ) -> "Chart":
        """How many frames have how many hits."""
        return self._figure("hits_per_frame", roc, port, channel, slot)

    def plot_occupancy(
        self, roc: Number = None, port: Number = None, channel: Number = None, *, slot: Number = None
    ) -> "Chart":
        """Hits by ROC and port, or within a ROC by port and channel."""
        return self._figure("occupancy", roc, port, channel, slot)

    def plot_charge(
        self,
        roc: Number = None,
        port: Number = None,
        channel: Number = None,
        *,
        slot: Number = None,
        bin_width: Number = None,
    ) -> "Chart":
        """The charge spectrum, on a log scale. `bin_width` is in ADC counts."""
        return self._figure("charge", roc, port, channel, slot, bin_width=bin_width)

    def plot_time(
        self,
        roc: Number = None,
        port: Number = None,
        channel: Number = None,
        *,
        slot: Number = None,
        bin_width: Number = None,
    ) -> "Chart":
        """Time in the frame. `bin_width` is in ns."""
        return self._figure("time", roc, port, channel, slot, bin_width=bin_width)

    def plot_frame(
        self, frame: int, roc: Number = None, port: Number = None, channel: Number = None, *, slot: Number = None
    ) -> "Chart":
        """One frame's hits: time against channel, coloured by charge."""
        from evio2arrow.report.figures import frame_figure

        return frame_figure(self.summary, frame, choose(self.summary, roc, port, channel, slot))

    def report(self, path: PathLike | None = None) -> Path:
        """Writes the page of `evio2arrow report`, by default to runN.html."""
        from evio2arrow.report.writing import write_report

        summary = self.summary
        return write_report(lambda: summary.source, path, rate_bins=summary.rate_bins, tick_ns=summary.tick_ns).paths[0]

    def _repr_html_(self) -> str:
        from evio2arrow.report.notebook import statistics_html

        return statistics_html(self.summary)
