"""Words in an fADC250 payload that cannot be hits: fill, and random bytes.

A channel cannot fire twice at one time, and real words never have the flag set. What could still be data is kept.
"""

import numpy as np

from evio2arrow.arrays import Array, offsets_of, spread, sum_runs
from evio2arrow.decode.fadc250 import CHARGE, has_flag

# A word is fill if it stands so often in a row. A page that starts inside a word holds 1023 whole ones.
MIN_BYTE_FILL, MIN_FLAGGED_FILL, MIN_OTHER_FILL = 2, 4, 1023

# Half of all random words have the flag set, and their mean charge is 4096.
MAX_FLAG_DISTANCE = 16
MIN_FLAG_SHARE, MIN_MEAN_CHARGE = 0.25, 1500
MIN_FLAGS, MIN_FLAGS_IF_COMMON = 3, 16  # where lone flags are common, a few meet by chance
COMMON_FLAG_SHARE, MIN_COMMON_FLAGS = 0.002, 8
MARGIN_WORDS = 6  # random bytes reach further past their last flag once in 128 times

Stretches = tuple[Array, Array]  # their starts and their stops


def find_false_hits(words: Array, offsets: Array, flagged: Array) -> Stretches:
    """In order, apart, and each inside one of the banks that `offsets` bound. `flagged` are places in `words`."""
    starts, stops = np.concatenate([_fill(words, offsets), _random_bytes(words, offsets, flagged)], axis=1)
    order = np.argsort(starts)
    starts, stops = starts[order], np.maximum.accumulate(stops[order])
    first, last = _groups(starts[1:] > stops[:-1], starts, offsets)
    return starts[first], stops[last]


def _fill(words: Array, offsets: Array) -> Stretches:
    repeats = np.flatnonzero(words[1:] == words[:-1]) + 1
    repeats = repeats[offsets[offsets.searchsorted(repeats)] != repeats]
    first, last = _groups(np.diff(repeats) > 1, repeats, offsets)
    starts, stops = repeats[first] - 1, repeats[last] + 1
    word = words[starts]
    is_one_byte = word == (word & 0xFF) * 0x01010101
    least = np.select([is_one_byte, has_flag(word)], [MIN_BYTE_FILL, MIN_FLAGGED_FILL], MIN_OTHER_FILL)
    is_fill = stops - starts >= least
    starts, stops, word = starts[is_fill], stops[is_fill], word[is_fill]
    before, after = (_is_partly(words.take(at, mode="clip"), word) for at in (starts - 1, stops))
    return _widen(starts, stops, before, after, offsets)


def _is_partly(words: Array, fill: Array) -> Array:
    """Fill need not start or end with a word."""
    shares_an_end: Array = ((words ^ fill) & 0xFF == 0) | ((words ^ fill) >> 24 == 0)
    return shares_an_end


def _random_bytes(words: Array, offsets: Array, flagged: Array) -> Stretches:
    flagged = flagged[(words[flagged] != words[flagged - 1]) | (flagged == 0)]
    first, last = _groups(np.diff(flagged) > MAX_FLAG_DISTANCE, flagged, offsets)
    starts, sizes, n_flags = flagged[first], flagged[last] + 1 - flagged[first], last + 1 - first
    charge = sum_runs(CHARGE.read(words[spread(starts, sizes)[1]]), offsets_of(sizes))
    is_random = (n_flags >= MIN_FLAGS) & (n_flags > MIN_FLAG_SHARE * sizes) & (charge >= MIN_MEAN_CHARGE * sizes)
    if n_flags[~is_random].sum() >= max(COMMON_FLAG_SHARE * len(words), MIN_COMMON_FLAGS):
        is_random &= n_flags >= MIN_FLAGS_IF_COMMON
    starts, stops = starts[is_random], (starts + sizes)[is_random]
    before, after = (_margin(words.take(at, mode="clip")) for at in (starts - MARGIN_WORDS - 1, stops + MARGIN_WORDS))
    return _widen(starts, stops, before, after, offsets)


def _margin(beyond: Array) -> Array:
    """Twice the usual, where the word beyond that has a high charge too."""
    return np.where(CHARGE.read(beyond) >= MIN_MEAN_CHARGE, 2 * MARGIN_WORDS, MARGIN_WORDS)


def _groups(is_apart: Array, places: Array, offsets: Array) -> tuple[Array, Array]:
    """The first and the last of each group of places. A group ends where the next is apart, or in another bank."""
    is_edge = np.ones(len(places) + 1, bool)
    is_edge[1:-1] = is_apart | (np.diff(offsets.searchsorted(places, "right")) > 0)
    edges = np.flatnonzero(is_edge)
    return edges[:-1], edges[1:] - 1


def _widen(starts: Array, stops: Array, before: Array, after: Array, offsets: Array) -> Stretches:
    bank = offsets.searchsorted(starts, "right") - 1
    return np.maximum(starts - before, offsets[bank]), np.minimum(stops + after, offsets[bank + 1])
