"""What the drift chambers record. Their pairs of words are taken from a pool, which is faster than drawing them."""

import numpy as np

from evio2arrow.arrays import Array, distinct
from evio2arrow.decode import dcrb

POOL_PAIRS = 1 << 18
MOMENTS = dcrb.N_GROUPS * (dcrb.TIME.max + 1)  # the pairs that a real bank can hold


def make_pool(random: np.random.Generator, is_real: bool) -> Array:
    """Masks of neighbouring wires: 1.4 on average, or 1.57 as in run 791."""
    width = np.minimum(random.geometric(0.635 if is_real else 0.7, POOL_PAIRS), 8)
    mask = ((1 << width) - 1) << random.integers(dcrb.GROUP_CHANNELS + 1 - width)
    first = dcrb.GROUP.pack(random.integers(dcrb.N_GROUPS, size=POOL_PAIRS)) | dcrb.LOW_CHANNELS.read(mask)
    second = dcrb.TIME.pack(random.integers(dcrb.TIME.max + 1, size=POOL_PAIRS)) | mask >> dcrb.N_LOW_CHANNELS
    return np.stack([first, second], axis=1).astype(np.uint32).ravel()


def pairs(random: np.random.Generator, pool: Array, means: Array) -> tuple[Array, Array]:
    """How many pairs each bank has, and their words."""
    counts = random.poisson(means)
    return counts, _take(random, pool, counts.sum())


def ordered_pairs(random: np.random.Generator, pool: Array, means: Array) -> tuple[Array, Array]:
    """The same in order of time, with one pair per time and group. More are drawn, as some coincide."""
    drawn = random.poisson(-MOMENTS * np.log1p(-np.minimum(means / MOMENTS, 0.99))).ravel()
    end = len(drawn) * MOMENTS
    edges = np.arange(0, end + 1, MOMENTS, dtype=np.min_scalar_type(end))  # narrow keys sort faster
    keys = distinct(edges[:-1].repeat(drawn) + random.integers(MOMENTS, size=drawn.sum(), dtype=np.uint16))
    words, moment = _take(random, pool, len(keys)), keys.astype(np.uint32) % MOMENTS
    words[::2] = dcrb.LOW_CHANNELS.read(words[::2]) | dcrb.GROUP.pack(moment % dcrb.N_GROUPS)
    words[1::2] = dcrb.HIGH_CHANNELS.read(words[1::2]) | dcrb.TIME.pack(moment // dcrb.N_GROUPS)
    return np.diff(np.searchsorted(keys, edges)).reshape(means.shape), words


def _take(random: np.random.Generator, pool: Array, n_pairs: int) -> Array:
    return np.resize(np.roll(pool, 2 * int(random.integers(POOL_PAIRS))), 2 * n_pairs)
