"""A run's histograms as `hist.Hist`, with labelled axes. The counts are those of `StreamStats`."""

from typing import Any

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.errors import NotInDataError, UsageError, needs_extra
from evio2arrow.export.stream_stats import StreamStats
from evio2arrow.schema import N_CHANNELS

with needs_extra("hep"):
    import hist

NAMES = ("charge", "time", "rate", "occupancy", "hits_per_frame")


def histogram(
    stats: StreamStats, name: str, roc: int | None = None, port: int | None = None, channel: int | None = None
) -> "hist.Hist[Any]":
    """Summed over all that is not chosen."""
    if name not in NAMES:
        raise UsageError(f"There is no histogram {name!r}. There are: {', '.join(NAMES)}.")
    stats.summary.require(roc, port, channel)
    if name == "hits_per_frame" and roc is not None:
        raise UsageError("hits_per_frame is for the whole run, so it takes no ROC, port or channel.")
    return chosen_histogram(stats, name, [value for value in (roc, port, channel) if value is not None])


def chosen_histogram(stats: StreamStats, name: str, address: list[int]) -> "hist.Hist[Any]":
    """`address` is a ROC, port and channel of the run, or the first of those."""
    place = ", ".join(
        f"{kind} {value}" for kind, value in zip(("run", "ROC", "port", "channel"), [stats.run, *address], strict=False)
    )
    if name == "hits_per_frame":
        axis = _axis(stats.hits_per_frame_edges, "n_hits", "Hits in the frame")
        return _filled([axis], stats.hits_per_frame_hist, name, f"Frames, {place}")
    cell = _cell(stats, address)
    if name == "occupancy":
        return _filled(_occupancy_axes(stats, address), np.atleast_1d(stats.occupancy[cell]), name, f"Hits, {place}")
    if name == "rate":
        return _rate(stats, address, f"Rate [Hz], {place}")
    if name == "charge":
        axis, counts = _axis(stats.charge_edges, "charge", "Charge [ADC counts]"), stats.charge_hist
    else:
        axis, counts = _axis(stats.time_edges_ns, "t_ns", "Time in the frame [ns]"), stats.time_hist
    return _filled([axis], _summed(counts[cell]), name, f"Hits, {place}")


def _cell(stats: StreamStats, address: list[int]) -> tuple[int, ...]:
    if len(address) > 1 and address[1] not in stats.ports:
        raise NotInDataError(f"Port {address[1]} of ROC {address[0]} is mapped, but sent no bank.")
    axes: list[Array] = [stats.rocs, stats.ports, np.arange(N_CHANNELS)]
    return tuple(int(axis.searchsorted(value)) for axis, value in zip(axes, address, strict=False))


def _summed(counts: Array) -> Array:
    return np.asarray(counts.reshape(-1, counts.shape[-1]).sum(axis=0))


def _axis(edges: Array, name: str, label: str) -> hist.axis.Regular:
    return hist.axis.Regular(len(edges) - 1, float(edges[0]), float(edges[-1]), name=name, label=label)


def _occupancy_axes(stats: StreamStats, address: list[int]) -> list[hist.axis.AxisProtocol]:
    first, stop = (address[2], address[2] + 1) if len(address) == 3 else (0, N_CHANNELS)
    axes: list[hist.axis.AxisProtocol] = [
        hist.axis.IntCategory(stats.rocs.tolist(), name="roc", label="ROC"),
        hist.axis.IntCategory(stats.ports.tolist(), name="port", label="Port"),
        hist.axis.Integer(first, stop, name="channel", label="Channel"),
    ]
    return axes[min(len(address), 2) :]


def _filled(axes: list[hist.axis.AxisProtocol], counts: Array, name: str, label: str) -> "hist.Hist[Any]":
    return hist.Hist(*axes, storage=hist.storage.Double(), data=counts, name=name, label=label)


def _rate(stats: StreamStats, address: list[int], label: str) -> "hist.Hist[Any]":
    axis = _axis(stats.rate_edges_ns * 1e-9, "time_s", "Time since the first frame [s]")
    data = np.stack(stats.rate_with_variance(*address), axis=-1)
    return hist.Hist(axis, storage=hist.storage.Weight(), data=data, name="rate", label=label)
