"""Which channels fire together, and roughly how far apart.

Every channel starts as a group of its own. Two groups join when the differences of their times have a peak, and a
joined group then finds the channels that were too faint for any one of its members.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import pairwise

import numpy as np

from evio2arrow.analysis.calibration.peaks import PeakSearch, kinds_of
from evio2arrow.analysis.calibration.sample import Hits
from evio2arrow.arrays import Array, run_starts

LARGE_SHARE = 0.2


class Groups:
    """For each channel, `group` has the number of one of its members. A group's offsets add up to 0."""

    def __init__(self, n_channels: int, window_ns: float, pool: Executor) -> None:
        self._pool = pool
        self.group, self.offset_ns, self._window_ns = np.arange(n_channels), np.zeros(n_channels), window_ns

    def aligned(self, hits: Hits) -> Iterator[tuple[int, Array, Array]]:
        """Each group with its hits' corrected times, in order, and their channels."""
        group = self.group.astype(np.min_scalar_type(len(self.group)))[hits.channel]
        order = np.argsort(group, kind="stable")
        for first, stop in pairwise([*run_starts(group[order]), len(order)]):
            channel = hits.channel[order[first:stop]]
            time_ns = hits.time_ns[order[first:stop]] - self.offset_ns[channel]
            by_time = np.argsort(time_ns, kind="stable")
            yield int(group[order[first]]), time_ns[by_time], channel[by_time]

    def grow(self, hits: Hits) -> None:
        """The largest hits come first: among them, chance pairs are rare, and the search is quick."""
        for some in (hits.at(hits.rank >= np.quantile(hits.rank, 1 - LARGE_SHARE)), hits):
            while changed := self._join(some, set(self.group.tolist())):
                while changed:
                    changed = self._join(some, changed)

    def _join(self, hits: Hits, among: set[int]) -> set[int]:
        """Looks for the partners of these groups. Says which have grown."""
        kinds = [kind for group, time_ns, _ in self.aligned(hits) for kind in kinds_of(group, time_ns)]
        search, before = PeakSearch(kinds, self._window_ns), self.offset_ns.copy()
        for link in (links := search.links(among, self._pool)):
            one, other = search.group[link.kind], search.group[link.other]
            if self.group[one] != self.group[other]:
                members, moved = self.group == self.group[other], self.offset_ns - before
                self.offset_ns[members] += link.lag_ns + moved[one] - moved[other]
                self.group[members] = self.group[one]
        self.offset_ns -= np.bincount(self.group, self.offset_ns)[self.group] / np.bincount(self.group)[self.group]
        return {int(self.group[search.group[link.kind]]) for link in links}
