"""A group's offsets to a fraction of a sample, with their uncertainties.

They maximise the sum of a bell curve over the time differences of all pairs of hits. A flat background adds a
constant to that sum, so it pulls no channel anywhere, and only adds to the uncertainty.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array, sum_by

BELL_NS = 5  # the curve's standard deviation: about twice that of a pair's difference
PAIR_NS, PEAK_NS = 4 * BELL_NS, 2 * BELL_NS  # pairs closer than these are weighed, and counted
MAX_STEPS, MAX_STEP_NS, SETTLED_NS = 12, 3, 0.1
LEAST_JITTER_NS = 0.5  # a few hits may agree exactly, as times come in steps of 4 ns
LEAST_ALIKE = 0.1  # so that rare showers between two parts of a group still tie them
MIN_HITS = 4  # in the peak; fewer do not show their scatter


class Fit(NamedTuple):
    shift_ns: Array  # to add to the offsets
    uncertainty_ns: Array
    n_pairs: Array


class _Sums(NamedTuple):
    pulls: Array  # for each hit, the sum's slope
    n_partners: Array  # for each hit, in the peak
    curvature: Array  # for each two channels, whatever their weight


def fit_group(time_ns: Array, member: Array, size: int) -> Fit:
    """From times that are in order and roughly aligned. The shifts add up to 0."""
    curvature = _sum_pairs(time_ns, member, np.zeros(size), np.ones((size, size))).curvature
    weight = _closeness(curvature)
    has_peak = (curvature * weight).sum(axis=1) > 1
    shift_ns, sums, inverse = _maximise(time_ns, member, weight * np.outer(has_peak, has_peak))
    variance = (inverse @ _scatter(time_ns, member, sums.pulls, size) * inverse).sum(axis=1)
    n_hits = np.bincount(member[sums.n_partners > 0], minlength=size)
    variance = np.maximum(variance * n_hits, LEAST_JITTER_NS**2) / np.maximum(n_hits - 1, 1)
    has_peak &= (n_hits >= MIN_HITS) & ((sums.curvature * weight).sum(axis=1) > 0)
    return Fit(shift_ns, np.where(has_peak, np.sqrt(variance), np.inf), sum_by(member, sums.n_partners, size))


def _maximise(time_ns: Array, member: Array, weight: Array) -> tuple[Array, _Sums, Array]:
    """Newton's method. Gives the shifts, and the last sums with the inverse of their curvature."""
    shift_ns = np.zeros(len(weight))
    # The sum does not change if all channels move alike, or one with no weight. This holds them in place.
    anchor = (weight > 0) + 1e-9 * np.eye(len(weight))
    for _ in range(MAX_STEPS):
        sums = _sum_pairs(time_ns, member, shift_ns, weight)
        inverse = np.linalg.inv(_laplacian(sums.curvature * weight) + anchor)
        step_ns = inverse @ np.bincount(member, sums.pulls, len(weight))
        shift_ns += step_ns.clip(-MAX_STEP_NS, MAX_STEP_NS)
        if abs(step_ns).max() < SETTLED_NS:
            break
    return shift_ns - shift_ns.mean(), sums, inverse


def _closeness(curvature: Array) -> Array:
    """How far two channels have the same partners. Or one chance meeting of far ends would bend a long detector."""
    alike = curvature + np.diag(abs(curvature).max(axis=1) + 1e-9)
    for _ in range(2):  # after one round, a pair's own noise would still raise its weight
        alike /= np.linalg.norm(alike, axis=1, keepdims=True)
        alike = alike @ alike.T
    return np.asarray(np.maximum(alike, LEAST_ALIKE) ** 4)


def _sum_pairs(time_ns: Array, member: Array, shift_ns: Array, weight: Array) -> _Sums:
    pulls, n_partners, curvature = np.zeros(len(time_ns)), np.zeros(len(time_ns), np.int32), np.zeros(weight.shape)
    for early, late in _pairs(time_ns, member):
        one, other = member[early], member[late]
        gap_ns = (time_ns[late] - shift_ns[other]) - (time_ns[early] - shift_ns[one])
        square, cell = (gap_ns / BELL_NS) ** 2, one * len(weight) + other
        bell = np.exp(-square / 2)
        pull, is_in_peak = gap_ns * bell * weight.take(cell), abs(gap_ns) < PEAK_NS
        pulls[late] += pull
        pulls[early] -= pull
        n_partners[late] += is_in_peak
        n_partners[early] += is_in_peak
        np.add.at(curvature.ravel(), cell, (1 - square) * bell)
    return _Sums(pulls, n_partners, curvature + curvature.T)


def _scatter(time_ns: Array, member: Array, pulls: Array, size: int) -> Array:
    """The covariance of the channels' pulls. A hit's jitter is in all its pairs, so only bursts are independent."""
    burst, products = np.cumsum(np.diff(time_ns, prepend=0) >= PAIR_NS), np.zeros((size, size))
    for early, late in _pairs(burst * PAIR_NS, member):
        np.add.at(products.ravel(), member[early] * size + member[late], pulls[early] * pulls[late])
    return -_laplacian(products + products.T)  # a burst's pulls add up to 0


def _laplacian(couplings: Array) -> Array:
    return np.asarray(np.diag(couplings.sum(axis=1)) - couplings)


def _pairs(time_ns: Array, member: Array) -> Iterator[tuple[Array, Array]]:
    """Close hits of different channels: neighbours, then those with one hit between them, and so on."""
    early, distance = np.flatnonzero(np.diff(time_ns) < PAIR_NS), 1
    while len(early):
        taken = early[member[early] != member[early + distance]]
        yield taken, taken + distance
        distance += 1
        early = early[: early.searchsorted(len(time_ns) - distance)]
        early = early[time_ns[early + distance] - time_ns[early] < PAIR_NS]
