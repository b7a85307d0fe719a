"""How often each channel fires: evenly spread over a decade, or as in run 791."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.schema import N_CHANNELS

RATE_SPREAD = 10  # between the quietest channel and the busiest
LISTED_ABOVE = 0.5  # hits a frame


class Profile(NamedTuple):
    """A crate in jana4ml4fpga's list of the channels of run 791 with over 0.5 hits a frame."""

    n_cabled: int
    n_listed: int
    total: float  # hits a frame, of the listed channels
    quantiles: tuple[float, float, float, float]  # 10%, 50%, 90% and the most
    spare_ports: tuple[int, ...] = ()
    short_ports: tuple[int, ...] = ()  # their channels 12 to 15 are spare


PROFILES = {
    7: Profile(216, 163, 216, (0.6, 1.1, 2.3, 3.7), (14, 16), (3, 12)),
    25: Profile(216, 145, 170, (0.6, 0.9, 2.1, 4.6), (14, 16), (3, 12)),
    9: Profile(192, 155, 178, (0.6, 1.0, 1.8, 4.7), (10, 12, 14, 16)),
    27: Profile(192, 156, 182, (0.6, 1.0, 1.9, 3.1), (10, 12, 14, 16)),
    29: Profile(192, 177, 4111, (8.8, 18, 37, 122)),
    84: Profile(192, 173, 3862, (8.3, 18, 38, 92)),
}
OTHER_CRATE = PROFILES[7]._replace(spare_ports=(), short_ports=())
DCRB_HITS, OTHER_DCRB_HITS = {44: 9500, 53: 9500}, 2100  # a frame


def even_rates(random: np.random.Generator, is_cabled: Array, total: float) -> Array:
    """By bank and channel."""
    rates: Array = RATE_SPREAD ** random.random((len(is_cabled), N_CHANNELS)) * is_cabled[:, None]
    rates *= total / max(rates.sum(), 1)
    return rates


def real_rates(roc: Array, port: Array, is_cabled: Array) -> Array:
    """By bank and channel. The list's figures are kept; which channel has which rate is made up."""
    rates = np.zeros((len(roc), N_CHANNELS))
    for crate in set(roc[is_cabled].tolist()):
        profile = PROFILES.get(crate, OTHER_CRATE)
        is_used = np.outer(is_cabled & (roc == crate) & ~np.isin(port, profile.spare_ports), np.ones(N_CHANNELS, bool))
        is_used[np.isin(port, profile.short_ports), 12:] = False
        rates[is_used] = np.resize(np.random.default_rng(crate).permutation(_channels_of(profile)), is_used.sum())
    return rates


def _channels_of(profile: Profile) -> Array:
    """Log-normal from each quantile to the next."""
    sigmas = np.array([NormalDist().inv_cdf((rank + 0.5) / profile.n_listed) for rank in range(profile.n_listed)])
    low, median, *_ = profile.quantiles
    knots = [max(low * low / median, 1.04 * LISTED_ABOVE), *profile.quantiles]
    listed = np.exp(np.interp(sigmas, [sigmas[0], -1.28, 0, 1.28, sigmas[-1]], np.log(knots)))
    others = np.linspace(0.3, 0.9, profile.n_cabled - profile.n_listed) * LISTED_ABOVE
    return np.concatenate([listed * profile.total / listed.sum(), others])


def real_dcrb_shares(roc: Array) -> Array:
    """Of each DCRB bank, in the words of all."""
    hits = np.array([DCRB_HITS.get(crate, OTHER_DCRB_HITS) for crate in roc.tolist()])
    shares: Array = hits / max(hits.sum(), 1)
    return shares
