"""Crates, boards and channels that fall silent or turn hot. Where one cause explains several, only it is named.

Silence is judged over all the time since a place's last hit, so a busy place is named at once and a quiet one in
the end. All else is judged over the last second.
"""

from collections.abc import Iterator

import numpy as np

from evio2arrow.analysis.channels import Thresholds
from evio2arrow.arrays import Array
from evio2arrow.shift.boards import WORDS, Boards, Step, ratio
from evio2arrow.shift.places import BOARD, CHANNEL, CRATE, LEVELS, Address, Places, sigmas
from evio2arrow.shift.reference import Reference
from evio2arrow.shift.update import Alarm

# By level. The test is made again and again, so it asks for more than `channels` does; and one shower gives a board
# or a crate many hits.
MIN_SIGMA = np.array([20, 14, 7])
STANDING_RATIO, STANDING_SIGMA = 1.5, 2  # are enough for an alarm that stands, so that it does not flicker
LOW = 0.2  # below this share of the usual rates, a channel that sees only the beam is silent for good reason
LONE_BEAM = 0.05  # with no other crate to tell, a silence must outlast what a beam trip would explain
SURE_HITS = 400  # in a crate, to tell that the beam has risen
FEW = 3  # so many of its parts do not make a whole board or crate hot


class Changes:
    def __init__(self, boards: Boards, reference: Reference) -> None:
        self._boards, self._reference, self._places = boards, reference, Places(boards)
        self._quiet = np.zeros(len(self._places.level))  # the hits that each should have had since its last
        self._standing: dict[Address, str] = {}
        self.alarms: list[Alarm] = []

    def add(self, step: Step) -> None:
        self._reference.add(step)
        self._take_new_boards()
        places, recent, rates_hz = self._places, self._reference.recent, self._reference.rates_hz
        self._count_quiet(places.sums(step.counts), places.sums(step.live_s[..., None] * rates_hz))
        self._n_before = places.sums(self._reference.n_hits)
        self._n_hits, self._n_usual = (
            places.sums(recent[..., 0] * (rates_hz > 0)),
            places.sums(recent[..., 1] * rates_hz),
        )
        is_silent = self._find_silent()
        beam = self._find_beam(is_silent | self._stands("silent"))
        is_hot, is_low = self._find_hot_and_low(beam)
        is_tripped = self._is_tripped(beam, is_silent)
        is_low &= ~is_silent & ~self._stands("silent") & (not is_tripped)
        is_silent &= ~places.is_under(is_low)
        self._set_aside(is_silent | self._stands("silent"), is_low | self._stands("low"), is_hot | self._stands("hot"))
        self._reference.leave_out(np.array(is_tripped or () in self._standing))
        self._standing = {(): "trip"} if is_tripped else {}
        self.alarms = [Alarm("beam_trip", f"most crates have fallen, to {beam:.0%} of their usual rates")] * is_tripped
        self.alarms += [*self._name("silent", is_silent), *self._name("low", is_low), *self._name("hot", is_hot)]

    def _set_aside(self, is_silent: Array, is_low: Array, is_hot: Array) -> None:
        """A fault, even one that ended in this step, must pass neither for the usual nor for one of its parts."""
        places, is_faulty = self._places, is_silent | is_low | is_hot
        self._quiet[places.is_under(is_silent | is_low)] = 0
        self._reference.leave_out(places.by_channel(is_faulty | places.is_under(is_faulty)))
        self._reference.forget_recent(places.by_channel(is_silent | places.is_under(is_silent)))

    def _take_new_boards(self) -> None:
        if self._places.n_boards != len(self._boards):
            quiet, self._places = dict(zip(self._places.addresses, self._quiet, strict=True)), Places(self._boards)
            self._quiet = np.array([quiet.get(address, 0.0) for address in self._places.addresses])

    def _stands(self, *kinds: str) -> Array:
        return np.array([self._standing.get(address) in kinds for address in self._places.addresses], bool)

    def _count_quiet(self, counts: Array, usual: Array) -> None:
        """Both go by bin and place. As in `check`, the other crates tell how much beam there was."""
        places = self._places
        shares, is_known = np.minimum(ratio(counts, usual), 1), usual >= 1e-3
        is_crate, is_board = (is_known & (places.level == level) for level in (CRATE, BOARD))
        own = (shares * is_crate)[:, places.crate], is_crate[:, places.crate]
        others = (shares * is_crate).sum(axis=1, keepdims=True) - own[0], is_crate.sum(axis=1, keepdims=True) - own[1]
        alone = ratio((shares * is_board).sum(axis=1), is_board.sum(axis=1))[:, None]
        beam = np.where(others[1] > 0, ratio(*others), np.where(places.level == CRATE, LONE_BEAM, alone))
        is_since_last = counts[::-1].cumsum(axis=0)[::-1] == 0
        exposure = usual * beam * ((beam >= LOW) | (places.level == CRATE))
        self._has_fired = ~is_since_last[0]
        self._quiet = self._quiet * is_since_last[0] + (exposure * is_since_last).sum(axis=0)

    def _find_silent(self) -> Array:
        """A part waits while its whole has been quiet for as long, as that may be the one to name."""
        places, quiet, stands = self._places, self._quiet, self._stands("silent")
        is_silent = sigmas(0 * quiet, quiet, self._n_before, Thresholds.min_ratio) >= MIN_SIGMA[places.level]
        is_silent &= (places.level == CRATE) | (np.maximum(quiet[places.parent], quiet[places.crate]) < quiet * 0.999)
        is_silent = is_silent & self._is_place() | stands & (~self._has_fired | is_silent)
        return is_silent & ~places.is_under(is_silent)  # type: ignore[no-any-return]

    def _is_place(self) -> Array:
        return np.array([address[CHANNEL:] != (WORDS,) for address in self._places.addresses], bool)

    def _find_beam(self, is_silent: Array) -> float:
        """The factor by which most crates have changed, at least."""
        is_used = (self._places.level == CRATE) & ~is_silent & (self._n_usual >= 1)
        factors = np.sort(self._n_hits[is_used] / self._n_usual[is_used]).tolist() or [1.0]
        lower, upper = factors[(len(factors) - 1) // 2], factors[len(factors) // 2]
        return float(upper if upper < 1 else max(lower, 1) if len(factors) > 1 else 1)

    def _is_tripped(self, beam: float, is_silent: Array) -> bool:
        stands, is_used = () in self._standing, (self._places.level == CRATE) & ~is_silent
        if beam > 1 / (STANDING_RATIO if stands else Thresholds.min_ratio):
            return False
        usual, before = (counts[is_used].sum(keepdims=True) for counts in (self._n_usual, self._n_before))
        return stands or bool(sigmas(beam * usual, usual, before, Thresholds.min_ratio)[0] >= MIN_SIGMA[CRATE])

    def _find_hot_and_low(self, beam: float) -> tuple[Array, Array]:
        places, n_hits, expected = self._places, self._n_hits, self._n_usual * max(beam, 1)
        sigma, factor = sigmas(n_hits, expected, self._n_before, STANDING_RATIO), ratio(n_hits, expected)
        is_sure = (sigma >= MIN_SIGMA[places.level]) & self._is_place()
        is_hot = is_sure & (factor >= Thresholds.min_ratio)
        is_low = (
            (places.level == CRATE) & (is_sure | self._stands("low")) & (factor < LOW * min(beam, 1)) & (expected > 0)
        )
        for place in np.flatnonzero((is_hot | is_low) & (places.level < CHANNEL)).tolist():
            rest = self._factor_without_few(place, expected)
            is_hot[place] &= rest - 1 > max(factor[place] - 1, 2) / 4
            is_low[place] &= rest < LOW
        is_hot |= self._stands("hot") & (sigma >= STANDING_SIGMA) & (factor > 1)
        is_risen = is_hot & self._was_off() | (beam >= Thresholds.min_ratio and n_hits.max() >= SURE_HITS)
        is_anew = self._reference.start_anew(places.by_channel(is_risen | places.is_under(is_risen)))
        is_hot &= places.sums(places.by_channel(n_hits) * ~is_anew) > n_hits / 2
        return is_hot & ~places.is_under(is_hot), is_low

    def _factor_without_few(self, place: int, expected: Array) -> float:
        parts = self._places.parts(place)
        parts = parts[self._n_hits[parts] + expected[parts] > 1e-3]
        rest = parts[np.argsort(abs(self._n_hits[parts] - expected[parts]))][: len(parts) - min(FEW, len(parts) // 2)]
        return float(ratio(self._n_hits[rest].sum(), expected[rest].sum()))

    def _was_off(self) -> Array:
        """What comes to life is not hot, unless it is a channel far above the others of its crate."""
        places, is_channel = self._places, self._places.level == CHANNEL
        n_fired = np.bincount(places.crate, is_channel & (self._n_hits > 0))[places.crate]
        others = ratio(self._n_hits[places.crate] - self._n_hits, n_fired - 1)
        return (self._n_before < 1) & ~(is_channel & (self._n_hits > Thresholds.hot_factor * others))  # type: ignore[no-any-return]

    def _name(self, kind: str, is_chosen: Array) -> Iterator[Alarm]:
        for place in np.flatnonzero(is_chosen).tolist():
            address, factor = self._places.addresses[place], ratio(self._n_hits[place], self._n_usual[place])
            where = " ".join(
                f"{word} {number}" for word, number in zip(("ROC", "port", "channel"), address, strict=False)
            )
            self._standing[address], what = kind, "has fallen silent"
            if kind != "silent":
                what = (
                    f"has {factor:,.{2 * (factor < 10)}f} times its usual rate"
                    if self._n_before[place] >= 1
                    else "has turned hot"
                )
            yield Alarm(f"{kind}_{LEVELS[len(address) - 1]}", f"{where} {what}", *address)
