"""Places that have had no hit for longer than chance explains: a busy one is found at once, a quiet one in the end."""

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.shift.boards import ratio
from evio2arrow.shift.places import BOARD, CRATE, Places, sigmas

LOW = 0.2  # below this share of the usual rates, a channel that sees only the beam is silent for good reason
LONE_BEAM = 0.05  # with no other crate to tell, a silence must outlast what a beam trip would explain


class Silence:
    def __init__(self, places: Places, earlier: "Silence | None" = None) -> None:
        self._places = places
        self._n_missed = np.zeros(len(places.level))  # the hits that each should have had since its last
        self.is_silent = np.zeros(len(places.level), bool)
        if earlier:
            self._n_missed, self.is_silent = (
                places.carried(values, earlier._places) for values in (earlier._n_missed, earlier.is_silent)
            )

    def add(self, counts: Array, usual: Array, n_before: Array) -> None:
        """`counts` and `usual` go by bin and place."""
        places, is_since_last = self._places, counts[::-1].cumsum(axis=0)[::-1] == 0
        has_none, expected = is_since_last[0], usual * self._beam(counts, usual)
        self._n_missed = missed = self._n_missed * has_none + (expected * is_since_last).sum(axis=0)
        is_sure = sigmas(0 * missed, missed, n_before) >= places.min_sigma
        # A part waits while its whole has been silent for as long, as that may be the one to name.
        is_alone = (places.level == CRATE) | (np.maximum(missed[places.parent], missed[places.crate]) < 0.999 * missed)
        self.is_silent = places.topmost(is_sure & is_alone | self.is_silent & (has_none | is_sure))

    def excuse(self, is_excused: Array) -> None:
        self._n_missed[is_excused], self.is_silent = 0, self.is_silent & ~is_excused

    def pause(self) -> None:
        """Without beam, no board or channel is overdue."""
        self._n_missed[(self._places.level > CRATE) & ~self.is_silent] = 0

    def _beam(self, counts: Array, usual: Array) -> Array:
        """How much of it each place had. As in `check`, the other crates tell; and for a part, its own crate too."""
        places, shares, is_known = self._places, np.minimum(ratio(counts, usual), 1), usual >= 1e-3
        is_crate, is_board = (is_known & (places.level == level) for level in (CRATE, BOARD))
        their_shares, n_others = (
            each.sum(axis=1, keepdims=True) - each[:, places.crate] for each in (shares * is_crate, 1 * is_crate)
        )
        of_boards = ratio(places.crate_sums(shares * is_board), places.crate_sums(is_board))
        own = np.maximum(shares[:, places.crate], of_boards)  # the first alone would fall with a board that dominates
        of_others = ratio(their_shares, n_others)
        beam = np.minimum(np.where(n_others > 0, of_others, 1), own)
        of_crates = np.where(n_others > 0, of_others, LONE_BEAM)
        return np.where(places.level == CRATE, of_crates, beam * (beam >= LOW))
