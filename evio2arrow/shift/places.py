"""Crates, boards and channels as the items of one array, and the test of `channels --against` on such arrays."""

from functools import cache

import numpy as np
import pyarrow as pa

from evio2arrow.analysis.channels import Thresholds
from evio2arrow.arrays import Array, distinct, to_arrow, to_numpy
from evio2arrow.engine.connection import Engine
from evio2arrow.shift.boards import COLUMNS, WORDS, Boards

CRATE, BOARD, CHANNEL = range(3)
LEVELS = ("crate", "board", "channel")
# By level. The test is made again and again, so it asks for more than `channels` does; and one shower gives a board
# or a crate many hits.
MIN_SIGMA = (20, 14, 7)
Address = tuple[int, ...]  # as much of roc, port and channel as applies


class Places:
    def __init__(self, boards: Boards) -> None:
        self.rocs, self.n_boards = distinct(boards.rocs), len(boards)
        crate_of_board = self.rocs.searchsorted(boards.rocs)
        self._is_in_crate = crate_of_board[:, None] == np.arange(len(self.rocs))
        ports = list(zip(boards.rocs.tolist(), boards.ports.tolist(), strict=True))
        channels = [(*port, channel) for port in ports for channel in range(len(COLUMNS))]
        self.addresses: list[Address] = [*((roc,) for roc in self.rocs.tolist()), *ports, *channels]
        self.level = np.array([len(address) - 1 for address in self.addresses], np.int64)
        board_of_channel = len(self.rocs) + np.arange(len(boards)).repeat(len(COLUMNS))
        self.parent = np.concatenate(
            [np.arange(len(self.rocs)), crate_of_board, board_of_channel]
        )  # a crate is its own
        self.crate = self.parent[self.parent]
        is_words = [address[CHANNEL:] == (WORDS,) for address in self.addresses]  # only their board is named
        self.min_sigma = np.where(is_words, np.inf, np.take(MIN_SIGMA, self.level))

    def carried(self, values: Array, earlier: "Places") -> Array:
        """From before some boards had come."""
        known = dict(zip(earlier.addresses, values.tolist(), strict=True))
        return np.array([known.get(address, 0) for address in self.addresses], values.dtype)

    def sums(self, by_channel: Array) -> Array:
        """From an array whose last axes are board and column."""
        by_board = by_channel.sum(axis=-1)
        return np.concatenate(
            [by_board @ self._is_in_crate, by_board, by_channel.reshape(*by_board.shape[:-1], -1)], axis=-1
        )

    def crate_sums(self, values: Array) -> Array:
        """For each bin and place, the sum over the boards of its crate."""
        sums: Array = (values[:, self.level == BOARD] @ (1.0 * self._is_in_crate))[:, self.crate]
        return sums

    def is_under(self, is_chosen: Array) -> Array:
        """Whether a place's board or crate is among the chosen."""
        is_under: Array = (is_chosen[self.parent] | is_chosen[self.crate]) & (self.level > CRATE)
        return is_under

    def topmost(self, is_chosen: Array) -> Array:
        is_topmost: Array = is_chosen & ~self.is_under(is_chosen)
        return is_topmost

    def channels_of(self, is_chosen: Array) -> Array:
        return self.by_channel(is_chosen | self.is_under(is_chosen))

    def by_channel(self, values: Array) -> Array:
        return np.reshape(values[len(self.rocs) + self.n_boards :], (self.n_boards, len(COLUMNS)))

    def parts(self, place: int) -> Array:
        return np.flatnonzero((self.parent == place) & (self.level > CRATE))


@cache
def _engine() -> Engine:
    return Engine(threads=1, is_lean=True)


def sigmas(n_hits: Array, n_expected: Array, n_before: Array, min_ratio: float = Thresholds.min_ratio) -> Array:
    """How far each count is from what a reference of `n_before` hits lets one expect. 0 within `min_ratio`."""
    for name, counts, exposure in (("own", n_hits, n_expected), ("past", np.floor(n_before), n_before)):
        zeros, rates = np.zeros(len(counts), np.int64), counts / np.where(exposure > 0, exposure, 1)
        columns = {"run": zeros, "roc": zeros, "port": zeros, "channel": np.arange(len(counts))}
        columns |= {"n_hits": counts, "live_time_s": exposure, "rate_hz": rates}
        _engine().register(name, pa.table({column: to_arrow(values) for column, values in columns.items()}))
    found = _engine().table(
        f"SELECT channel, sigma FROM channel_changes('own', 'past', min_ratio := {min_ratio}, min_sigma := 0)"
    )
    return np.bincount(to_numpy(found["channel"]), to_numpy(found["sigma"]), len(n_hits))
