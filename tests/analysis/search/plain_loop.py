"""The search as its manual words it, one hit at a time."""

import math
from collections import defaultdict
from typing import NamedTuple

from tests.build import COLUMNS

FRAME_NS = 65536
SUMS = ["duration_ns", "n_hits", "charge", "n_channels", "epoch", "frame", "last_frame"]


class Hit(NamedTuple):
    """The true place of its frame, as an epoch, a count of frames and a tick; then its row of `hits`."""

    epoch: int
    place: int
    tick: int
    frame: int
    timestamp: int
    roc: int
    stream: int
    port: int
    channel: int
    t_ns: int
    charge: int

    @property
    def address(self):
        return self.roc, self.port, self.channel


def plain_loop(hits, offsets, gains, excluded, window_ns=32, min_hits=6, min_channels=1, fixed_bins=False, **cuts):
    """Each event as a list of (time, hit)."""
    groups = defaultdict(list)
    for one in hits:
        if (
            one.charge >= cuts.get("min_charge", 0)
            and one.charge * gains.get(one.address, 1) >= (cuts.get("min_energy") or 0)
            and one.roc in (cuts.get("rocs") or [one.roc])
            and not (cuts.get("exclude") and one.address in excluded)
        ):
            t_ns = one.t_ns - math.floor(offsets.get(one.address, 0) + 0.5)
            its_bin = (one.place + t_ns // FRAME_NS, t_ns % FRAME_NS // window_ns) if fixed_bins else ()
            groups[one.epoch, its_bin].append((one.tick * cuts.get("tick_ns", 1) + t_ns, one))
    events = [sorted(groups[key]) for key in sorted(groups)]
    if not fixed_bins:
        events = [event for timed in events for event in _sliding(timed, window_ns, min_hits)]
    return [e for e in events if len(e) >= min_hits and len({one.address for _, one in e}) >= min_channels]


def _sliding(timed, window_ns, min_hits):
    bounds = []
    for first in range(len(timed) - min_hits + 1):
        last = first + min_hits - 1
        if timed[last][0] - timed[first][0] < window_ns:
            if bounds and first <= bounds[-1][1]:
                bounds[-1][1] = last
            else:
                bounds.append([first, last])
    return [timed[first : last + 1] for first, last in bounds]


def assert_as_plain_loop(data, hits, offsets=None, gains=None, excluded=(), **settings):
    expected, found = plain_loop(hits, offsets or {}, gains or {}, excluded, **settings), data.coincidences(**settings)
    members, listed = data.coincidences(**settings, hits=True), [[] for _ in range(found.height)]
    for number, *row in members.select("event", "time_ns", *COLUMNS).rows():
        listed[number].append(tuple(row))
    assert found.select("event", "time_ns").rows() == [(number, event[0][0]) for number, event in enumerate(expected)]
    # Hits at one time have no order, and so events of one hit have none.
    assert sorted(zip(found.select(SUMS).rows(), map(sorted, listed), strict=True)) == sorted(
        (_sums(event), sorted((time, *one[3:]) for time, one in event)) for event in expected
    )
    if gains:
        energies = [sum(one.charge * gains.get(one.address, 1) for _, one in event) for event in expected]
        assert found["energy"].to_list() == energies
        assert members["energy"].sum() == sum(energies)
    return expected


def _sums(event):
    times, hits = zip(*event, strict=True)
    sums = times[-1] - times[0], len(hits), sum(one.charge for one in hits), len({one.address for one in hits})
    return *sums, hits[0].epoch, min(hits).frame, max(hits).frame
