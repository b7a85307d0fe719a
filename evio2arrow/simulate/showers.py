"""Hits of many channels at one moment.

A delay may move a hit into the next frame, which another stripe holds. So showers are drawn on the run's own
time axis, in stretches that each have a seed, and every frame takes the hits that fall into it.
"""

from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.decode.fadc250 import SAMPLE_NS
from evio2arrow.errors import UsageError
from evio2arrow.simulate.scenario import FRAME_NS, Scenario

JITTER_NS = 1.5
ENERGY, ENERGY_WIDTH = 6000, 300  # of a whole shower, in counts at a gain of 1
STRETCH_HITS, MAX_STRETCH_FRAMES = 4096, 1 << 20


class ShowerHits(NamedTuple):
    position: Array  # among the frames asked for
    channel: Array  # numbers bank and channel together
    sample: Array
    energy: Array
    shower_ns: Array  # since the start of the run
    shower_energy: Array


class Showers:
    def __init__(self, scenario: Scenario, roc: Array, is_live: Array, delays_ns: Array) -> None:
        """The arrays have an item per channel."""
        self._scenario, self._delays_ns = scenario, delays_ns
        rocs = scenario.shower_rocs or roc[is_live][:1].tolist()
        self._channels = np.flatnonzero(is_live & np.isin(roc, rocs))
        if unknown := set(rocs) - set(roc[is_live].tolist()):
            raise UsageError(f"The simulated detector has no fADC250 channels in ROC {min(unknown)} for showers.")
        if not 0 < scenario.shower_channels <= len(self._channels):
            size, n_channels = scenario.shower_channels, len(self._channels)
            raise UsageError(f"A shower cannot have {size} channels: its crates have {n_channels} fADC250 channels.")
        n_frames = STRETCH_HITS / scenario.showers_per_frame / scenario.shower_channels
        self._stretch_frames = int(np.clip(n_frames, 1, MAX_STRETCH_FRAMES))

    def hits_in(self, elapsed: Array) -> ShowerHits:
        """In these frames, which count from the run's first and rise."""
        reach = int(self._scenario.max_delay_ns // FRAME_NS) + 1
        first, last = max(elapsed[0] - reach, 0) // self._stretch_frames, (elapsed[-1] + 1) // self._stretch_frames
        time_ns, *columns = map(np.concatenate, zip(*map(self._stretch, range(first, last + 1)), strict=True))
        frame, sample = np.divmod((time_ns // SAMPLE_NS).astype(np.int64), FRAME_NS // SAMPLE_NS)
        inside = np.isin(frame, elapsed)
        channel, *rest = (column[inside] for column in columns)
        return ShowerHits(np.searchsorted(elapsed, frame[inside]), channel, sample[inside], *rest)

    def _stretch(self, number: int) -> list[Array]:
        random = np.random.default_rng([self._scenario.seed, number, 1])
        n_showers = random.poisson(self._scenario.showers_per_frame * self._stretch_frames)
        size = self._scenario.shower_channels
        start_ns = (number + random.random((n_showers, 1))) * self._stretch_frames * FRAME_NS
        channel = self._channels[random.random((n_showers, len(self._channels))).argpartition(size - 1)[:, :size]]
        time_ns = start_ns + self._delays_ns[channel] + random.normal(0, JITTER_NS, channel.shape)
        total = random.normal(ENERGY, ENERGY_WIDTH, (n_showers, 1))
        energy = total * random.dirichlet([3] * size, n_showers)
        return [column.ravel() for column in np.broadcast_arrays(time_ns, channel, energy, start_ns, total)]
