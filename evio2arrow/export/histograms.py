"""A run's histograms as `hist.Hist`, with titles and labelled axes."""

from typing import Any

import numpy as np

from evio2arrow.analysis.choice import WHOLE_RUN, Choice, choose
from evio2arrow.analysis.spectra import QUANTITIES, Spectra
from evio2arrow.arrays import Array
from evio2arrow.errors import NotInDataError, UsageError, needs_extra
from evio2arrow.export.stream_stats import StreamStats
from evio2arrow.schema import N_CHANNELS

with needs_extra("hep"):
    import hist

TITLES = {
    "charge": "Charge",
    "time": "Time in frame",
    "rate": "Hit rate",
    "occupancy": "Occupancy",
    "hits_per_frame": "Hits per frame",
}
SPECTRUM_AXES = {"charge": ("charge", "Charge [ADC counts]"), "time": ("t_ns", "Time in the frame [ns]")}


def histogram(
    stats: StreamStats,
    name: str,
    roc: int | None = None,
    port: int | None = None,
    channel: int | None = None,
    *,
    slot: int | None = None,
    bin_width: int | None = None,
) -> "hist.Hist[Any]":
    """Summed over all that is not chosen."""
    if name not in TITLES:
        raise UsageError(f"There is no histogram {name!r}. There are: {', '.join(TITLES)}.")
    choice = choose(stats.summary, roc, port, channel, slot)
    if name == "hits_per_frame" and choice != WHOLE_RUN:
        raise UsageError("hits_per_frame is for the whole run, so it takes no ROC, port or channel.")
    if name not in QUANTITIES and bin_width is not None:
        raise UsageError(f"bin_width is for charge and time, and not for {name}.")
    engine, depth = stats.summary.source.engine, len(choice.parts)
    spectra = {name: Spectra(engine, name, bin_width, choice, depth)} if name in QUANTITIES else {}
    return chosen_histogram(stats, spectra, name, choice)


def chosen_histogram(stats: StreamStats, spectra: dict[str, Spectra], name: str, choice: Choice) -> "hist.Hist[Any]":
    """Its `label` says what the values are, and its `title` what they are of."""
    if name in spectra:
        made = _filled([_axis(spectra[name].edges, *SPECTRUM_AXES[name])], spectra[name][choice], spectra[name].label)
    elif name == "hits_per_frame":
        axis = _axis(stats.hits_per_frame_edges, "n_hits", "Hits in the frame")
        made = _filled([axis], stats.hits_per_frame_hist, "Frames")
    else:
        made = _rate(stats, choice) if name == "rate" else _occupancy(stats, list(choice.parts.values()))
    vars(made).update(name=name, title=f"{TITLES[name]}: {choice.title(stats.run)}")
    return made


def _axis(edges: Array, name: str, label: str) -> hist.axis.Regular:
    return hist.axis.Regular(len(edges) - 1, float(edges[0]), float(edges[-1]), name=name, label=label)


def _filled(axes: list[hist.axis.AxisProtocol], counts: Array, label: str) -> "hist.Hist[Any]":
    return hist.Hist(*axes, storage=hist.storage.Double(), data=counts, label=label)


def _occupancy(stats: StreamStats, address: list[int]) -> "hist.Hist[Any]":
    if len(address) > 1 and address[1] not in stats.ports:
        raise NotInDataError(f"Port {address[1]} of ROC {address[0]} is mapped, but sent no bank.")
    held: list[Array] = [stats.rocs, stats.ports, np.arange(N_CHANNELS)]
    cell = tuple(int(values.searchsorted(value)) for values, value in zip(held, address, strict=False))
    first, stop = (address[2], address[2] + 1) if len(address) == 3 else (0, N_CHANNELS)
    axes: list[hist.axis.AxisProtocol] = [
        hist.axis.IntCategory(stats.rocs.tolist(), name="roc", label="ROC"),
        hist.axis.IntCategory(stats.ports.tolist(), name="port", label="Port"),
        hist.axis.Integer(first, stop, name="channel", label="Channel"),
    ]
    return _filled(axes[min(len(address), 2) :], np.atleast_1d(stats.occupancy[cell]), "Hits")


def _rate(stats: StreamStats, choice: Choice) -> "hist.Hist[Any]":
    axis = _axis(stats.rate_edges_ns * 1e-9, "time_s", "Time since the first frame [s]")
    data = np.stack(stats.rate_with_variance(*choice), axis=-1)
    return hist.Hist(axis, storage=hist.storage.Weight(), data=data, label="Hit rate [Hz]")
