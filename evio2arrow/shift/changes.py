"""Crates, boards and channels that fall silent or turn hot. Where one cause explains several, only it is named."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evio2arrow.analysis.channels import Thresholds
from evio2arrow.arrays import Array
from evio2arrow.shift.boards import Boards, Step, ratio
from evio2arrow.shift.places import CHANNEL, CRATE, LEVELS, MIN_SIGMA, Places, sigmas
from evio2arrow.shift.reference import Reference
from evio2arrow.shift.silence import LOW, Silence
from evio2arrow.shift.update import Alarm

MIN_RATIO = Thresholds.min_ratio
STANDING_RATIO, STANDING_SIGMA = 1.5, 2  # are enough for an alarm that stands, so that it does not flicker
SURE_HITS = 400  # in a crate, to tell that the beam has risen
FEW = 3  # so many of its parts do not make a whole board or crate hot


class Counts(NamedTuple):
    """By place."""

    recent: Array
    usual: Array  # for the same live time
    before: Array  # in the reference


class Changes:
    def __init__(self, boards: Boards, reference: Reference) -> None:
        self._boards, self._reference, self._places = boards, reference, Places(boards)
        self._silence = Silence(self._places)
        self._is_hot = self._is_low = np.zeros(len(self._places.level), bool)
        self._is_tripped = False
        self.alarms: list[Alarm] = []

    def add(self, step: Step) -> None:
        self._reference.add(step)
        self._take_new_boards()
        places, recent, rates_hz = self._places, self._reference.recent, self._reference.rates_hz
        by_channel = recent[..., 0] * (rates_hz > 0), recent[..., 1] * rates_hz, self._reference.n_hits
        counts, earlier = Counts(*map(places.sums, by_channel)), self._faults
        self._silence.add(places.sums(step.counts), places.sums(step.live_s[..., None] * rates_hz), counts.before)
        is_heard = ~(self._silence.is_silent | earlier[0])
        beam = _beam(counts, is_heard & (places.level == CRATE))
        self._judge_trip(counts, beam, is_heard & (places.level == CRATE))
        self._judge_rates(counts, beam, is_heard)
        self._set_aside(*(self._faults | earlier))
        trip = Alarm("beam_trip", f"most crates have fallen, to {beam:.0%} of their usual rates")
        self.alarms = [*[trip] * self._is_tripped, *self._named(counts)]

    @property
    def _faults(self) -> Array:
        return np.array([self._silence.is_silent, self._is_low, self._is_hot])

    def _take_new_boards(self) -> None:
        if self._places.n_boards != len(self._boards):
            earlier, self._places = self._places, Places(self._boards)
            self._silence = Silence(self._places, self._silence)
            self._is_hot, self._is_low = (self._places.carried(each, earlier) for each in (self._is_hot, self._is_low))

    def _judge_trip(self, counts: Counts, beam: float, is_used: Array) -> None:
        stood, self._is_tripped = self._is_tripped, False
        if beam <= 1 / (STANDING_RATIO if stood else MIN_RATIO):
            _, usual, before = (each[is_used].sum(keepdims=True) for each in counts)
            self._is_tripped = stood or bool(sigmas(beam * usual, usual, before)[0] >= MIN_SIGMA[CRATE])
        if stood or self._is_tripped:
            self._reference.leave_out(np.array(True))
            self._silence.pause()

    def _judge_rates(self, counts: Counts, beam: float, is_heard: Array) -> None:
        places, expected = self._places, counts.usual * max(beam, 1)
        sigma, factor = sigmas(counts.recent, expected, counts.before, STANDING_RATIO), ratio(counts.recent, expected)
        is_hot = (sigma >= places.min_sigma) & (factor >= MIN_RATIO)
        is_low = ((sigma >= places.min_sigma) | self._is_low) & (factor < LOW * min(beam, 1)) & (places.level == CRATE)
        for place in np.flatnonzero((is_hot | is_low) & (places.level < CHANNEL)).tolist():
            rest = _factor_without_few(counts.recent[parts := places.parts(place)], expected[parts])
            is_hot[place] &= rest - 1 > max(factor[place] - 1, MIN_RATIO) / 4
            is_low[place] &= rest < LOW
        is_hot |= self._is_hot & (sigma >= STANDING_SIGMA) & (factor > 1)
        self._is_hot = places.topmost(is_hot & ~self._start_anew(counts, beam, is_hot))
        self._is_low = is_low & is_heard & (expected > 0) & (not self._is_tripped)

    def _start_anew(self, counts: Counts, beam: float, is_hot: Array) -> Array:
        """What comes to life, as all does with the beam, is not hot; unless it is a channel far above its crate's."""
        places, is_channel = self._places, self._places.level == CHANNEL
        n_fired = np.bincount(places.crate, is_channel & (counts.recent > 0))[places.crate]
        others = ratio(counts.recent[places.crate] - counts.recent, n_fired - 1)
        has_risen = is_hot & (counts.before < 1) & ~(is_channel & (counts.recent > Thresholds.hot_factor * others))
        has_risen |= beam >= MIN_RATIO and counts.recent.max() >= SURE_HITS
        is_anew = self._reference.start_anew(places.channels_of(has_risen))
        is_mostly: Array = 2 * places.sums(places.by_channel(counts.recent) * is_anew) >= counts.recent
        return is_mostly

    def _set_aside(self, is_silent: Array, is_low: Array, is_hot: Array) -> None:
        """A fault, even one that ended in this step, must pass neither for the usual nor for one of its parts."""
        self._silence.excuse(self._places.is_under(is_silent | is_low))
        self._reference.leave_out(self._places.channels_of(is_silent | is_low | is_hot))
        self._reference.forget_recent(self._places.channels_of(is_silent))

    def _named(self, counts: Counts) -> Iterator[Alarm]:
        factors = np.where(counts.before >= 1, ratio(counts.recent, counts.usual), np.inf)
        for place, fault in np.argwhere(self._faults.T).tolist():
            kind, address, factor = ("silent", "low", "hot")[fault], self._places.addresses[place], factors[place]
            where = " ".join(map("{} {}".format, ("ROC", "port", "channel"), address))
            what = f"has {factor:,.{2 * (factor < 10)}f} times its usual rate" if factor < np.inf else "has turned hot"
            what = "has fallen silent" if kind == "silent" else what
            yield Alarm(f"{kind}_{LEVELS[len(address) - 1]}", f"{where} {what}", *address)


def _beam(counts: Counts, is_crate: Array) -> float:
    """The factor by which most of these crates have changed, at least. One alone cannot show that it has risen."""
    factors = sorted(ratio(counts.recent, counts.usual)[is_crate & (counts.usual >= 1)].tolist()) or [1.0]
    lower, upper = factors[(len(factors) - 1) // 2], factors[len(factors) // 2]
    return float(upper if upper < 1 else max(lower, 1) if len(factors) > 1 else 1)


def _factor_without_few(counts: Array, expected: Array) -> float:
    """Of the parts of a board or crate, without those that have changed most."""
    used = np.flatnonzero(counts + expected > 1e-3)
    rest = used[np.argsort(abs(counts - expected)[used])][: len(used) - min(FEW, len(used) // 2)]
    return float(ratio(counts[rest].sum(), expected[rest].sum()))
