"""What the channels record: noise at uneven rates, planted events, and the faults of rates."""

from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array, run_starts
from evio2arrow.decode.fadc250 import CHANNEL, CHARGE, SAMPLE_NS, TIME
from evio2arrow.errors import UsageError
from evio2arrow.schema import FADC250, N_CHANNELS
from evio2arrow.simulate import drift, faults, rates
from evio2arrow.simulate.scenario import RUN_791_HITS, Fault, Scenario
from evio2arrow.simulate.showers import Showers

COINCIDENCE_HITS, COINCIDENCE_SAMPLES = 8, 4
THRESHOLD = 30  # counts

Factors = list[tuple[float, Array, Array]]  # per fault: its factor, and the frames and channels that it strikes


class Recorded(NamedTuple):
    """For some frames. Hits are in the order of the file: by frame, bank and time."""

    sizes: Array  # words, by frame and bank
    bank: Array  # per hit: its place in `sizes`, flattened
    hit_words: Array
    dcrb_words: Array


def hit_keys(cell: Array, sample: Array) -> Array:
    """A hit's word with no charge, below its bank. A cell numbers frame, bank and channel together."""
    keys: Array = cell // N_CHANNELS << 32 | TIME.pack(sample) | CHANNEL.pack(cell & CHANNEL.max)
    return keys


class Detector:
    """`roc`, `stream`, `port` and `is_fadc` have an item per bank; `delays_ns` and `gains` one per channel."""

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
        self.n_channels = N_CHANNELS * len(banks)
        # Runs of one detector have the same rates, delays and gains, whatever their seeds.
        random = np.random.default_rng(0)
        is_cabled = self.is_fadc & (is_cabled > 0)
        self._rates = self._channel_rates(random, is_cabled, scenario.hits_per_frame)
        self._energies = _energies(random, scenario.real_rates or scenario.real_charges)
        self._dcrb_pool = np.zeros(2, np.uint32) if self.is_fadc.all() else drift.make_pool(random, scenario.real_rates)
        self.delays_ns = np.random.default_rng(1).random(self.n_channels) * scenario.max_delay_ns
        self.gains = np.random.default_rng(2).lognormal(0, scenario.gain_spread, self.n_channels)
        self._faults = [(fault, self._channels_of(fault)) for fault in scenario.faults if fault.kind in faults.OF_RATES]
        self.showers = None
        if scenario.showers_per_frame:
            is_live = self._channel_rates(random, is_cabled, total=1) > 0  # also where there is no noise
            self.showers = Showers(scenario, self.roc.repeat(N_CHANNELS), is_live, self.delays_ns)

    def _channel_rates(self, random: np.random.Generator, is_cabled: Array, total: float) -> Array:
        by_bank = rates.even_rates(random, is_cabled, total)
        if self.scenario.real_rates:
            by_bank = rates.real_rates(self.roc, self.port, is_cabled) * total / RUN_791_HITS
        average = total / max(N_CHANNELS * int(is_cabled.sum()), 1)
        for (roc, port, channel), factor in self.scenario.planted_rates.items():
            bank = self.is_fadc & (self.roc == roc) & (self.port == port)
            if not bank.any() or not 0 <= channel < N_CHANNELS:
                raise UsageError(f"The simulated detector has no ROC {roc}, port {port}, channel {channel}.")
            by_bank[bank, channel] = factor * average
        return by_bank.ravel()

    def _channels_of(self, fault: Fault) -> Array:
        channel = np.where(self.is_fadc[:, None], np.arange(N_CHANNELS), -1).ravel()
        return faults.is_at(fault, roc=self.roc.repeat(N_CHANNELS), port=self.port.repeat(N_CHANNELS), channel=channel)

    def record(self, elapsed: Array) -> Recorded:
        """These frames, which count from the run's first. The first of them decides the seed."""
        random = np.random.default_rng([self.scenario.seed, self.scenario.first_frame + elapsed[0]])
        factors = self._rate_factors(elapsed)
        keys = np.sort(self._hits(random, elapsed, factors))
        if self.scenario.has_dead_time:
            keys = keys[run_starts(keys >> CHANNEL.low)]
        bank = keys >> 32
        sizes = np.diff(np.searchsorted(bank, np.arange(len(elapsed) * len(self.roc) + 1))).reshape(len(elapsed), -1)
        n_pairs, dcrb_words = self._dcrb(random, len(elapsed), factors)
        sizes[:, ~self.is_fadc] = 2 * n_pairs
        return Recorded(sizes, bank, keys.astype(np.uint32), dcrb_words)

    def _rate_factors(self, elapsed: Array) -> Factors:
        return [
            (faults.rate_factor(fault), frames, channels)
            for fault, channels in self._faults
            if (frames := faults.is_during(fault, elapsed, self.scenario.n_frames)).any()
        ]

    def _hits(self, random: np.random.Generator, elapsed: Array, factors: Factors) -> Array:
        drawn = [self._noise(random, np.arange(len(elapsed)), self._rates), self._coincidences(random, len(elapsed))]
        for factor, frames, channels in factors:
            drawn.append(self._noise(random, np.flatnonzero(frames), self._rates * channels * max(factor - 1, 0)))
        cell, sample = map(np.concatenate, zip(*drawn, strict=True))
        energy = self._energies[random.integers(len(self._energies), size=len(cell), dtype=np.uint16)]
        if self.showers:
            hits = self.showers.hits_in(elapsed)
            cell = np.append(cell, hits.position * self.n_channels + hits.channel)
            sample, energy = np.append(sample, hits.sample), np.append(energy, hits.energy.round())
        keys: Array = hit_keys(cell, sample) | self._charges(cell, energy)
        is_kept = np.ones(len(keys), bool)
        for factor, frames, channels in factors:
            is_kept &= ~np.outer(frames, channels).ravel()[cell] | (random.random(len(keys)) < factor)
        return keys[is_kept] if factors else keys

    def _charges(self, cell: Array, energy: Array) -> Array:
        if self.scenario.gain_spread:
            energy = np.rint(energy / self.gains[cell % self.n_channels])
        charges: Array = np.minimum(energy, CHARGE.max).astype(np.int64, copy=False)
        return charges

    def _noise(self, random: np.random.Generator, positions: Array, per_frame: Array) -> tuple[Array, Array]:
        """Each hit's cell and sample. A delay would not change them, as they are uniform."""
        channel = np.repeat(np.arange(self.n_channels), random.poisson(per_frame * len(positions)))
        cell = (positions * self.n_channels)[random.integers(len(positions), size=len(channel))] + channel
        return cell, random.integers(TIME.max + 1, size=len(cell))

    def _coincidences(self, random: np.random.Generator, n_frames: int) -> tuple[Array, Array]:
        """Unlike showers, they start early enough to stay in their frame."""
        live = np.flatnonzero(self._rates)
        crate = self.roc[live // N_CHANNELS]
        live = live[crate == crate[:1]] if len(live) else live
        n_events = random.poisson(self.scenario.coincidences_per_frame * n_frames) if len(live) else 0
        shape = n_events, COINCIDENCE_HITS
        position, channel = random.integers(n_frames, size=(n_events, 1)), random.choice(live, shape)
        delays = np.rint(self.delays_ns / SAMPLE_NS).astype(np.int64)
        start = random.integers(TIME.max + 1 - COINCIDENCE_SAMPLES - delays.max(), size=(n_events, 1))
        sample = start + random.integers(COINCIDENCE_SAMPLES, size=shape) + delays[channel]
        return (position * self.n_channels + channel).ravel(), sample.ravel()

    def _dcrb(self, random: np.random.Generator, n_frames: int, factors: Factors) -> tuple[Array, Array]:
        """The pairs by frame and DCRB bank, and their words."""
        roc = self.roc[~self.is_fadc]
        means = np.full((n_frames, len(roc)), self.scenario.dcrb_words_per_frame / 2)
        means = means * rates.real_dcrb_shares(roc) if self.scenario.real_rates else means / max(len(roc), 1)
        for factor, frames, channels in factors:
            means[np.ix_(frames, channels[::N_CHANNELS][~self.is_fadc])] *= factor
        draw = drift.ordered_pairs if self.scenario.has_dead_time else drift.pairs
        return draw(random, self._dcrb_pool, means)


def _energies(random: np.random.Generator, is_real: bool) -> Array:
    """To draw from, in counts at a gain of 1. The real ones hold 5.8 bits, as measured on one crate."""
    energies = THRESHOLD + random.lognormal(2.6, 1.0, 1 << 16) if is_real else random.lognormal(4.7, 1.0, 1 << 16)
    energies[:32] = 4 * CHARGE.max
    return energies.astype(np.int64)
