"""Charge and time histograms in bins of any width. Multiples of the usual width come from the counts."""

import math
from typing import NamedTuple

import numpy as np

from evio2arrow import schema
from evio2arrow.analysis.choice import WHOLE_RUN, Choice
from evio2arrow.arrays import Array, to_numpy
from evio2arrow.engine.connection import Engine
from evio2arrow.errors import UsageError, is_number

LEVEL_BITS = {"roc": 32, "port": 8, "channel": 0}  # where each lies in the key of an address


class Quantity(NamedTuple):
    macro: str
    unit: str
    resolution: int
    usual_width: int
    end: int

    def label(self, width: int) -> str:
        return f"Hits per {width:,} {self.unit}" if width > 1 else f"Hits per {self.unit.removesuffix('s')}"


QUANTITIES = {
    "charge": Quantity("charge_hist(bin_width := {})", "ADC counts", 1, schema.CHARGE_BIN_WIDTH, 1 << 13),
    "time": Quantity("time_hist(bin_width_ns := {})", "ns", 4, schema.TIME_BIN_NS, 1 << 16),
}


class Spectra:
    """The "charge" or "time" histograms of what is `within` a choice, down to `depth` levels below the run."""

    def __init__(
        self, engine: Engine, kind: str, bin_width: int | None = None, within: Choice = WHOLE_RUN, depth: int = 3
    ) -> None:
        quantity = QUANTITIES[kind]
        self.width = _checked(kind, quantity.usual_width if bin_width is None else bin_width)
        self.edges = np.arange(math.ceil(quantity.end / self.width) + 1) * self.width
        self.label = quantity.label(self.width)
        levels = [f"({level}::BIGINT << {bits})" for level, bits in LEVEL_BITS.items()]
        key = " + ".join(["0::BIGINT", *levels[:depth]])
        rows = engine.table(f"""
            SELECT {key} AS key, bin::INTEGER AS bin, sum(n_hits)::BIGINT AS n FROM {quantity.macro.format(self.width)}
            WHERE {within.condition} GROUP BY ALL ORDER BY key""")
        self._keys, self._bins, self._counts = map(to_numpy, rows.columns)

    def __getitem__(self, choice: Choice) -> Array:
        first = sum(value << LEVEL_BITS[level] for level, value in choice.parts.items())
        n_keys = 1 << min((LEVEL_BITS[level] for level in choice.parts), default=62)
        rows = slice(*self._keys.searchsorted([first, first + n_keys]))
        return np.bincount(self._bins[rows], self._counts[rows], len(self.edges) - 1).astype(np.int64)


def _checked(kind: str, width: int) -> int:
    """Bins that hold unequal numbers of possible values would show a comb that is not in the data."""
    _, unit, step, _, end = QUANTITIES[kind]
    if not is_number(width, step, end, whole=True) or width % step:
        steps = f", in steps of {step}" * (step > 1)
        raise UsageError(f"A {kind} bin is a whole number from {step} to {end:,} {unit}{steps}; not {width!r}.")
    return int(width)
