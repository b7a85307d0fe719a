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
MIN_HITS = 4  # in the peak; fewer do not show their scatter


class Fit(NamedTuple):
    shift_ns: Array  # to add to the offsets
    uncertainty_ns: Array
    n_pairs: Array


def fit_group(time_ns: Array, member: Array, n_members: int) -> Fit:
    """Newton's method, from times that are in order and roughly aligned. The shifts add up to 0."""
    shift_ns = np.zeros(n_members)
    for _ in range(MAX_STEPS):
        pulls, n_partners, curvature = _weigh_pairs(time_ns, shift_ns[member], member, n_members)
        own = curvature.sum(axis=1)
        # The sum does not change if all channels move alike. Adding 1 everywhere pins their mean.
        inverse = np.linalg.inv(np.diag(own + 1e-6) - curvature + 1) - 1 / n_members**2
        step_ns = (inverse @ np.bincount(member, pulls, n_members)).clip(-MAX_STEP_NS, MAX_STEP_NS)
        shift_ns += step_ns - step_ns.mean()
        if abs(step_ns).max() < SETTLED_NS:
            break
    # A hit's own jitter is in all of its pairs, so the scatter is that of hits, and not of pairs.
    scatter = np.bincount(member, pulls**2, n_members)
    n_hits = np.bincount(member[n_partners > 0], minlength=n_members)
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = np.maximum(abs(inverse.diagonal()) * scatter / own, LEAST_JITTER_NS**2 / n_hits)
        uncertainty_ns = np.where((own > 0) & (n_hits >= MIN_HITS), np.sqrt(variance * n_hits / (n_hits - 1)), np.inf)
    return Fit(shift_ns, uncertainty_ns, sum_by(member, n_partners, n_members))


def _weigh_pairs(time_ns: Array, shift_ns: Array, member: Array, size: int) -> tuple[Array, Array, Array]:
    """For each hit, the sum's slope and its partners in the peak. For each two channels, the sum's curvature."""
    pulls, n_partners, curvature = np.zeros(len(time_ns)), np.zeros(len(time_ns), np.int32), np.zeros(size * size)
    for early, late in _pairs(time_ns, member):
        gap_ns = (time_ns[late] - time_ns[early]) - (shift_ns[late] - shift_ns[early])
        square = (gap_ns / BELL_NS) ** 2
        bell = np.exp(-square / 2)
        for side, sign in ((late, 1), (early, -1)):
            pulls[side] += sign * gap_ns * bell
            n_partners[side] += abs(gap_ns) < PEAK_NS
        np.add.at(curvature, member[early] * size + member[late], (1 - square) * bell)
    matrix = curvature.reshape(size, size)
    return pulls, n_partners, matrix + matrix.T


def _pairs(time_ns: Array, member: Array) -> Iterator[tuple[Array, Array]]:
    """Close hits of different channels: neighbours, then those with one hit between them, and so on."""
    early, distance = np.flatnonzero(np.diff(time_ns) < PAIR_NS), 1
    while len(early):
        taken = early[member[early] != member[early + distance]]
        yield taken, taken + distance
        distance += 1
        early = early[: early.searchsorted(len(time_ns) - distance)]
        early = early[time_ns[early + distance] - time_ns[early] < PAIR_NS]
