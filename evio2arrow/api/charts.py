"""The chart methods that a dataset and its statistics share."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from evio2arrow.analysis.check import check_source
from evio2arrow.analysis.stats import Summary
from evio2arrow.report.choice import Choice
from evio2arrow.source.tables import Source
from evio2arrow.store.location import PathLike

if TYPE_CHECKING:
    from altair import LayerChart


class Charts(ABC):
    """Each `plot_` method gives an Altair chart of the run, or of a ROC, a port of that or a channel of that."""

    @abstractmethod
    def _run_source(self) -> Source: ...

    @abstractmethod
    def _summary(self) -> Summary: ...

    def _figure(self, name: str, choice: Choice) -> "LayerChart":
        from evio2arrow.report.figures import figure
        from evio2arrow.report.numbers import Numbers

        return figure(Numbers(self._summary()), name, choice)

    def plot_rate(self, roc: int | None = None, port: int | None = None, channel: int | None = None) -> "LayerChart":
        """Hits per second of live time, against time."""
        return self._figure("rate", Choice(roc, port, channel))

    def plot_hits_per_frame(
        self, roc: int | None = None, port: int | None = None, channel: int | None = None
    ) -> "LayerChart":
        """How many frames have how many hits."""
        return self._figure("hits_per_frame", Choice(roc, port, channel))

    def plot_occupancy(
        self, roc: int | None = None, port: int | None = None, channel: int | None = None
    ) -> "LayerChart":
        """Hits by ROC and port, or within a ROC by port and channel."""
        return self._figure("occupancy", Choice(roc, port, channel))

    def plot_charge(self, roc: int | None = None, port: int | None = None, channel: int | None = None) -> "LayerChart":
        """The charge spectrum, on a log scale."""
        return self._figure("charge", Choice(roc, port, channel))

    def plot_time(self, roc: int | None = None, port: int | None = None, channel: int | None = None) -> "LayerChart":
        """Time in the frame."""
        return self._figure("time", Choice(roc, port, channel))

    def plot_frame(
        self, frame: int, roc: int | None = None, port: int | None = None, channel: int | None = None
    ) -> "LayerChart":
        """One frame's hits: time against channel, coloured by charge."""
        from evio2arrow.report.figures import frame_figure

        return frame_figure(self._run_source(), frame, Choice(roc, port, channel))

    def report(self, path: PathLike | None = None) -> Path:
        """Writes the page of `evio2arrow report`, by default to runN.html."""
        from evio2arrow.report.numbers import Numbers
        from evio2arrow.report.page import write_page
        from evio2arrow.report.vega import bundling

        with bundling() as vega:
            summary = self._summary()
            return write_page(path, Numbers(summary), check_source(summary.source, read_files=False), vega)
