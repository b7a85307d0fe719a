"""What the channels record: uneven rates, uniform times and a falling charge spectrum."""

from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.decode import dcrb
from evio2arrow.decode.fadc250 import CHANNEL, CHARGE, TIME
from evio2arrow.errors import UsageError
from evio2arrow.schema import FADC250, N_CHANNELS
from evio2arrow.simulate.scenario import Scenario

RATE_SPREAD = 10  # between the quietest channel and the busiest
COINCIDENCE_HITS, COINCIDENCE_SAMPLES = 8, 4
DCRB_POOL_PAIRS = 1 << 18


class Recorded(NamedTuple):
    """For some frames. Hits are in the order of the file."""

    sizes: Array  # words, by frame and bank
    bank: Array  # per hit: its place in `sizes`, flattened
    hit_words: Array
    dcrb_words: Array


class Detector:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        banks = [
            (crate.roc, 1 << index, port, crate.module, port not in crate.uncabled)
            for crate in scenario.crates
            for index, ports in enumerate(crate.streams)
            for port in ports
        ]
        self.roc, self.stream, self.port, module, is_cabled = np.array(banks).T
        self.is_fadc = module == FADC250
        # Runs of one detector have the same rates, whatever their seeds.
        random = np.random.default_rng(0)
        self._rates = self._channel_rates(random, self.is_fadc & (is_cabled > 0))
        self._charges = np.minimum(random.lognormal(4.7, 1.0, 1 << 16), CHARGE.max).astype(np.int64)
        self._charges[:32] = CHARGE.max
        self._dcrb_pool = _dcrb_words(random, DCRB_POOL_PAIRS) if not self.is_fadc.all() else np.zeros(2, np.uint32)

    def _channel_rates(self, random: np.random.Generator, records: Array) -> Array:
        rates: Array = RATE_SPREAD ** random.random((len(records), N_CHANNELS)) * records[:, None]
        rates *= self.scenario.hits_per_frame / max(rates.sum(), 1)
        average = self.scenario.hits_per_frame / max(N_CHANNELS * int(records.sum()), 1)
        for (roc, port, channel), factor in self.scenario.planted_rates.items():
            bank = self.is_fadc & (self.roc == roc) & (self.port == port)
            if not bank.any() or not 0 <= channel < N_CHANNELS:
                raise UsageError(f"The simulated detector has no ROC {roc}, port {port}, channel {channel}.")
            rates[bank, channel] = factor * average
        return rates.ravel()

    def record(self, random: np.random.Generator, n_frames: int) -> Recorded:
        cell, time = (
            np.concatenate(both)
            for both in zip(self._noise(random, n_frames), self._coincidences(random, n_frames), strict=True)
        )
        charge = self._charges[random.integers(len(self._charges), size=len(cell), dtype=np.uint16)]
        words = TIME.pack(time) | CHANNEL.pack(cell & CHANNEL.max) | charge
        ordered = np.sort(cell // N_CHANNELS << 32 | words)
        bank = ordered >> 32
        sizes = np.diff(np.searchsorted(bank, np.arange(n_frames * len(self.roc) + 1))).reshape(n_frames, -1)
        n_others = int(np.count_nonzero(~self.is_fadc))
        n_pairs = random.poisson(self.scenario.dcrb_words_per_frame / 2 / max(n_others, 1), (n_frames, n_others))
        sizes[:, ~self.is_fadc] = 2 * n_pairs
        pool = np.roll(self._dcrb_pool, 2 * int(random.integers(DCRB_POOL_PAIRS)))
        return Recorded(sizes, bank, ordered.astype(np.uint32), np.resize(pool, 2 * n_pairs.sum()))

    def _noise(self, random: np.random.Generator, n_frames: int) -> tuple[Array, Array]:
        """Each hit's cell, which numbers frame, bank and channel together, and its time."""
        channel = np.repeat(np.arange(len(self._rates)), random.poisson(self._rates * n_frames))
        cell = random.integers(n_frames, size=len(channel)) * len(self._rates) + channel
        return cell, random.integers(TIME.max + 1, size=len(cell))

    def _coincidences(self, random: np.random.Generator, n_frames: int) -> tuple[Array, Array]:
        live = np.flatnonzero(self._rates)
        crate = self.roc[live // N_CHANNELS]
        live = live[crate == crate[:1]] if len(live) else live
        n_events = random.poisson(self.scenario.coincidences_per_frame * n_frames) if len(live) else 0
        shape = n_events, COINCIDENCE_HITS
        cell = random.integers(n_frames, size=(n_events, 1)) * len(self._rates) + random.choice(live, shape)
        start = random.integers(TIME.max + 1 - COINCIDENCE_SAMPLES, size=(n_events, 1))
        return cell.ravel(), (start + random.integers(COINCIDENCE_SAMPLES, size=shape)).ravel()


def _dcrb_words(random: np.random.Generator, n_pairs: int) -> Array:
    """Masks with 1.4 neighbouring wires on average, as in real frames."""
    width = np.minimum(random.geometric(0.7, n_pairs), 8)
    mask = ((1 << width) - 1) << random.integers(dcrb.GROUP_CHANNELS + 1 - width)
    first = dcrb.GROUP.pack(random.integers(dcrb.N_GROUPS, size=n_pairs)) | dcrb.LOW_CHANNELS.read(mask)
    second = dcrb.TIME.pack(random.integers(dcrb.TIME.max + 1, size=n_pairs)) | mask >> dcrb.N_LOW_CHANNELS
    return np.stack([first, second], axis=1).astype(np.uint32).ravel()
