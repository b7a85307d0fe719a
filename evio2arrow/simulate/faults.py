"""What goes wrong, and the frames and clocks that follow from it."""

from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.errors import UsageError
from evio2arrow.simulate.scenario import Fault, Scenario

ODD_FRAME, ODD_TIMESTAMP = 1_900_000_000, 1 << 50
HOT_CHANNEL, HOT_BOARD, TRIP = 100, 10, 0.02  # factors on the rates
OF_RATES = ("silent", "hot", "trip")
OF_ONE_FRAME = ("lost", "missing", "damage", "odd_frame", "odd_timestamp")
ADDRESSES = {"silent": ("roc", "port", "channel"), "hot": ("roc", "port", "channel"), "stop": ("roc", "stream")}


class Timeline(NamedTuple):
    """Some frames of the run. `is_written` and `is_live` have a column per stream."""

    elapsed: Array  # frames since the run's first
    epoch: Array
    frame: Array
    timestamp: Array
    is_missing: Array  # the builder sends a frame with no banks in its place
    is_damaged: Array
    is_written: Array
    is_live: Array  # written whole and not damaged


def rate_factor(fault: Fault) -> float:
    usual = {"silent": 0, "trip": TRIP, "hot": HOT_BOARD if fault.channel is None else HOT_CHANNEL}
    return usual[fault.kind] if fault.factor is None else fault.factor


def is_during(fault: Fault, elapsed: Array, n_frames: int) -> Array:
    """No fault reaches past the run's last frame, into a cut tail."""
    usual_stop = fault.start + 1 if fault.kind in OF_ONE_FRAME else n_frames
    return (elapsed >= fault.start) & (elapsed < min(usual_stop if fault.stop is None else fault.stop, n_frames))


def is_at(fault: Fault, **addresses: Array) -> Array:
    """Which of these streams or channels the fault strikes."""
    named = {
        name: value for name in ("roc", "port", "channel", "stream") if (value := getattr(fault, name)) is not None
    }
    if unfit := set(named) - set(ADDRESSES.get(fault.kind, ())):
        raise UsageError(f"The fault {fault.kind} takes no {min(unfit)}.")
    if fault.kind in ADDRESSES and fault.roc is None:
        raise UsageError(f"The fault {fault.kind} needs a ROC, such as {fault.kind}:7.")
    is_struck = np.ones(len(addresses["roc"]), bool)
    for name, value in named.items():
        is_struck &= addresses[name] == value
    if not is_struck.any():
        address = ", ".join(f"{name} {value}" for name, value in named.items()).replace("roc", "ROC")
        raise UsageError(f"The simulated detector has no {address}.")
    return is_struck


class Schedule:
    """The faults of frames and clocks. Those of rates are the detector's."""

    def __init__(self, scenario: Scenario, roc: Array, stream: Array) -> None:
        self._scenario, self._n_streams = scenario, len(roc)
        faults = sorted(scenario.faults, key=lambda fault: fault.start)
        for fault in faults:
            _check_moment(fault, scenario.n_frames)
        self._faults = [(each, is_at(each, roc=roc, stream=stream)) for each in faults if each.kind not in OF_RATES]

    def timeline(self, elapsed: Array) -> Timeline:
        frame = self._count_since(elapsed, "restart")
        clock = self._count_since(elapsed, "restart", "clock_restart")
        for start, is_stuck in self._stretches(elapsed, "stuck_clock"):
            clock[is_stuck] = self._count_since(np.array([start]), "restart", "clock_restart")
        timestamp = clock * self._scenario.frame_ticks
        frame[self._struck(elapsed, "odd_frame")[:, 0]] = ODD_FRAME
        timestamp[self._struck(elapsed, "odd_timestamp")[:, 0]] = ODD_TIMESTAMP
        epoch = np.searchsorted(self._starts("restart", "clock_restart"), elapsed, "right")
        is_missing = (self._struck(elapsed, "missing") & ~self._struck(elapsed, "lost"))[:, 0]
        is_written, is_damaged = ~self._struck(elapsed, "stop", "lost", "missing"), self._struck(elapsed, "damage")
        is_live = is_written & ~is_damaged & (elapsed < self._scenario.n_frames)[:, None]
        return Timeline(elapsed, epoch, frame, timestamp, is_missing, is_damaged[:, 0], is_written, is_live)

    def _starts(self, *kinds: str) -> list[int]:
        return sorted({fault.start for fault, _ in self._faults if fault.kind in kinds})

    def _count_since(self, elapsed: Array, *restarts: str) -> Array:
        starts = self._starts(*restarts)
        zeros = np.array([-self._scenario.first_frame, *starts])
        count: Array = elapsed - zeros[np.searchsorted(starts, elapsed, "right")]
        return count

    def _stretches(self, elapsed: Array, kind: str) -> list[tuple[int, Array]]:
        faults = [fault for fault, _ in self._faults if fault.kind == kind]
        return [(fault.start, is_during(fault, elapsed, self._scenario.n_frames)) for fault in faults]

    def _struck(self, elapsed: Array, *kinds: str) -> Array:
        """By frame and stream."""
        is_struck = np.zeros((len(elapsed), self._n_streams), bool)
        for fault, streams in self._faults:
            if fault.kind in kinds:
                is_struck |= is_during(fault, elapsed, self._scenario.n_frames)[:, None] & streams
        return is_struck


def _check_moment(fault: Fault, n_frames: int) -> None:
    if fault.kind.endswith("restart") and (not fault.start or fault.stop is not None):
        raise UsageError(f"A restart has one moment, after the run's start, such as {fault.kind}@100f.")
    if not 0 <= fault.start < n_frames:
        raise UsageError(
            f"The fault {fault.kind} starts at frame {fault.start:,}, not within the run's {n_frames:,} frames. "
            "Move it, or make the run longer with --frames or --seconds."
        )
    if fault.stop is not None and fault.stop <= fault.start:
        raise UsageError(f"The fault {fault.kind} cannot last from frame {fault.start:,} to {fault.stop:,}.")
