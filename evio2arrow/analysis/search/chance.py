"""How many events chance gives: those that remain when each channel's hits are moved around within their frames.

That keeps each channel's rate and dead time and each frame's hits, and breaks every true coincidence.
"""

from typing import NamedTuple

import numpy as np

from evio2arrow.analysis.search.channel_map import ChannelMap
from evio2arrow.analysis.search.clock import FRAME_NS, Clock
from evio2arrow.analysis.search.events import count_channels
from evio2arrow.analysis.search.time_order import SPAN_HITS, Hits, sort_times
from evio2arrow.analysis.search.trigger import Trigger
from evio2arrow.arrays import Array, distinct, run_starts, spread
from evio2arrow.store.catalog import list_briefly

SAMPLE_NS = 4  # times stay on the fADC250's grid
WANTED_EVENTS = 1000  # over the run, for an error of 3%
LEAST_SHARE, MOST_TRIALS, SPARE_HITS = 1 / 32, 16, 16 * SPAN_HITS
# Multiples of the first, taken modulo 1, lie evenly for neighbouring channels. The second differs from trial to trial.
GOLDEN, STEP = (5**0.5 - 1) / 2, 2**0.5 - 1
HOT_SHARE, HOT_FACTOR = 0.1, 10


class Trial(NamedTuple):
    """Moved hits in the order of time."""

    clock: Array
    index: Array


class Chance:
    def __init__(self, trigger: Trigger, clock: Clock, channels: ChannelMap) -> None:
        self._trigger, self._clock, self._channels = trigger, clock, channels
        self._n_samples = max(min(clock.period_ns, FRAME_NS) // SAMPLE_NS, 1)

    def estimate(self, hits: Hits, n_hits: int, n_events: int) -> tuple[float, Trial]:
        """For a span that has so many of these hits, and so many events. The rarer events are, the more is tried."""
        start = hits.frames["start"]
        firsts = run_starts(start)
        run_share = len(firsts) / self._clock.n_rows
        most = min(max(SPARE_HITS * run_share / len(hits.row), 1), MOST_TRIALS)
        share = min(max(WANTED_EVENTS * run_share / max(n_events, 1), LEAST_SHARE), most)
        n_rows = np.append(firsts, len(start))[int(np.ceil(min(share, 1) * len(firsts)))]
        chosen = np.flatnonzero(hits.row < n_rows)
        trials = [self._moved(hits, chosen, number) for number in range(max(round(share), 1))]
        return sum(map(self._count, trials)) * n_hits / (len(trials) * len(chosen)), trials[0]

    def _moved(self, hits: Hits, chosen: Array, number: int) -> Trial:
        index, t_ns, channels = hits.columns["index"][chosen], hits.columns["t_ns"][chosen], self._channels
        places = np.arange(channels.size)
        moves = ((places * GOLDEN + places * places * number * STEP) % 1 * self._n_samples).astype(np.int32) * SAMPLE_NS
        move, length = moves.take(index), self._n_samples * SAMPLE_NS
        move -= (t_ns + move >= length) * np.int32(length)
        clock, order = sort_times(hits.clock[chosen] + move)
        return Trial(clock, index.take(order))

    def _count(self, trial: Trial) -> int:
        first, stop = self._trigger.bounds(trial.clock, self._clock.frame_ns)
        if self._trigger.min_channels == 1:
            return len(first)
        event, members = spread(first, stop - first)
        n_channels = count_channels(event, trial.index[members], stop - first, self._channels.size)
        return int((n_channels >= self._trigger.min_channels).sum())

    def advice(self, trial: Trial) -> str:
        """The crates that have most of the hits, and options that would leave few events of chance."""
        counts = np.bincount(trial.index)
        fired = np.flatnonzero(counts)
        rocs = self._channels.addresses(fired)["roc"]
        shares = np.bincount(rocs, counts[fired]) / len(trial.index)
        busy, others = np.flatnonzero(shares >= shares.max() / 3), distinct(rocs[shares[rocs] < shares.max() / 3])
        choices = [f"--rocs {','.join(map(str, others))}"] * bool(len(others))
        if counts[counts > HOT_FACTOR * np.median(counts[fired])].sum() > HOT_SHARE * len(trial.index):
            choices += ["--exclude hot"] * (self._trigger.exclude != "hot")
        most = (trial.clock.searchsorted(trial.clock + self._trigger.window_ns) - np.arange(len(trial.clock))).max()
        choices += [f"--min-hits {max(most, self._trigger.min_hits) + 2}", "a shorter --window-ns"]
        cause = f"{shares[busy].sum():.0%} of the hits are from ROC {list_briefly(busy.tolist())}"
        return f"{cause}. Try {', '.join(choices[:-1])} or {choices[-1]}."
