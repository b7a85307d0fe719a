"""Rows of words of unequal length: banks, events or records."""

from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array, gather, offsets_of


class Rows(NamedTuple):
    words: Array
    offsets: Array

    @classmethod
    def of(cls, *columns: Array | int) -> "Rows":
        """Rows of equal length. A number stands for the same word in each."""
        table = np.stack(np.broadcast_arrays(*columns), axis=-1).astype(np.uint32)
        return cls(table.ravel(), np.arange(0, table.size + 1, len(columns)))

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    def take(self, rows: Array) -> "Rows":
        if np.array_equal(rows, np.arange(len(self.sizes))):
            return self
        return Rows(gather(self.words, self.offsets[rows], self.sizes[rows]), offsets_of(self.sizes[rows]))

    def joined(self, counts: Array) -> "Rows":
        """So many rows make each new one."""
        return Rows(self.words, self.offsets[offsets_of(counts)])

    def behind(self, heads: "Rows") -> "Rows":
        """Each row with its head in front."""
        starts = np.stack([heads.offsets[:-1] + len(self.words), self.offsets[:-1]], axis=1).ravel()
        sizes = np.stack([heads.sizes, self.sizes], axis=1).ravel()
        return Rows(gather(np.concatenate([self.words, heads.words]), starts, sizes), heads.offsets + self.offsets)

    def zeroed(self, is_zeroed: Array) -> "Rows":
        return self._replace(words=self.words * ~is_zeroed.repeat(self.sizes)) if is_zeroed.any() else self


def to_bytes(words: Array | list[int], byte_order: str) -> bytes:
    return np.asarray(words, byte_order + "u4").tobytes()
