"""The rule: `min_hits` consecutive hits within a window, joined into events where they share a hit."""

import re
from dataclasses import dataclass

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.errors import UsageError, is_number
from evio2arrow.source.selection import RocList, check_tick
from evio2arrow.store.location import PathLike

LONGEST_NS = 10**9  # of a window, so that the times of a span fit a sort key
LIMITS = {
    "window_ns": (1, LONGEST_NS),
    "min_hits": (1, 10**9),
    "min_channels": (1, 10**9),
    "min_charge": (0, 10**9),
}


@dataclass(frozen=True)
class Trigger:
    window_ns: int = 32
    min_hits: int = 6
    min_channels: int = 1
    fixed_bins: bool = False
    rocs: RocList | None = None
    min_charge: int = 0
    min_energy: float | None = None
    exclude: PathLike | None = None  # or the word hot
    calibration: PathLike | None = None
    cabling: PathLike | None = None
    dcrb_window: str | tuple[int, int] | None = None
    tick_ns: float = 1.0

    def __post_init__(self) -> None:
        check_tick(self.tick_ns)
        for name, (least, most) in LIMITS.items():
            if not is_number(value := getattr(self, name), least, most, whole=True):
                raise UsageError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
        if self.min_energy is not None and not is_number(self.min_energy, 0):
            raise UsageError(f"min_energy must be a number of at least 0, not {self.min_energy!r}.")

    @property
    def dcrb_ns(self) -> tuple[int, int] | None:
        """From an event's first hit; the end is left out."""
        if (window := self.dcrb_window) is None:
            return None
        text = ":".join(map(str, window)) if isinstance(window, tuple | list) else str(window)
        match = re.fullmatch(r" *([-+]?[0-9]{1,9}) *: *([-+]?[0-9]{1,9}) *", text)
        if not match or int(match[1]) >= int(match[2]):
            raise UsageError(f"The DCRB window is FROM:TO in whole ns, such as -50:500; not {window!r}.")
        return int(match[1]), int(match[2])

    def bounds(self, clock: Array, frame_ns: int) -> tuple[Array, Array]:
        """Of times in order: each event's first hit, and the one after its last."""
        size, place, limit = self.min_hits, clock, self.window_ns
        if self.fixed_bins:  # a bin goes by its start, and each frame begins a new one
            place, limit = clock - _remainder(_remainder(clock, frame_ns), self.window_ns), 1
        groups = np.flatnonzero(place[size - 1 :] - place[: max(len(place) - size + 1, 0)] < limit)
        if not len(groups):
            return groups, groups
        lasts = np.flatnonzero(np.diff(place[groups]) != 0 if self.fixed_bins else np.diff(groups) >= size)
        return groups[np.append(0, lasts + 1)], groups[np.append(lasts, -1)] + size


def _remainder(values: Array, divisor: int) -> Array:
    """numpy divides by a constant several times as fast as it finds the remainder."""
    return np.asarray(values - values // divisor * divisor)
