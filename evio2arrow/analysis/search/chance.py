"""How many events chance gives: those that remain when each channel's hits are moved around within their frames.

That keeps each channel's rate and dead time and each frame's hits, and breaks every true coincidence.
"""

import math
from typing import NamedTuple

import numpy as np

from evio2arrow.analysis.search.channel_map import ChannelMap
from evio2arrow.analysis.search.clock import FRAME_NS, Clock
from evio2arrow.analysis.search.events import count_channels, in_events
from evio2arrow.analysis.search.time_order import SPAN_HITS, Hits, sort_times
from evio2arrow.analysis.search.trigger import Trigger
from evio2arrow.arrays import Array, distinct
from evio2arrow.decode.fadc250 import SAMPLE_NS
from evio2arrow.store.catalog import list_briefly

WANTED_EVENTS = 1000  # over the run, for an error of 3%
LEAST_SHARE, MOST_TRIALS, SPARE_HITS = 1 / 32, 16, 8 * SPAN_HITS
# Multiples of the first, taken modulo 1, lie evenly for neighbouring channels. The second differs from trial to trial.
GOLDEN, STEP = (5**0.5 - 1) / 2, 2**0.5 - 1
CLEAR_SIGMAS = 5
HOT_SHARE, HOT_FACTOR = 0.1, 10


class Trial(NamedTuple):
    """Moved hits in the order of time, and the bounds of their events."""

    clock: Array
    channel_index: Array
    first: Array
    stop: Array


class Chance:
    def __init__(self, trigger: Trigger, clock: Clock, channels: ChannelMap) -> None:
        self._trigger, self._clock, self._channels = trigger, clock, channels
        self._n_samples = max(min(clock.period_ns, FRAME_NS) // SAMPLE_NS, 1)

    def estimate(self, hits: Hits, n_hits: int, n_events: int, n_members: int) -> tuple[float, Trial]:
        """For a span that has so many of these hits, and so many events of so many hits."""
        n_frames = len(hits.frames["start"])
        run_share = n_frames / self._clock.n_rows
        most = min(max(SPARE_HITS * run_share / len(hits.row), 1), MOST_TRIALS)
        share = min(max(WANTED_EVENTS * run_share / max(n_events, 1), LEAST_SHARE), most)  # more, if events are rare
        chosen = np.flatnonzero(hits.row < math.ceil(share * n_frames))
        trial, scale = self._moved(hits, chosen, 0), n_hits / len(chosen)
        if (noise_share := self._noise_share(trial, 1 - n_members / n_hits)) < 1:
            chosen = chosen[np.random.default_rng(0).random(len(chosen)) < noise_share]
            trial = self._moved(hits, chosen, 0) if len(chosen) else trial
        others = [self._moved(hits, chosen, number) for number in range(1, round(share))]
        return sum(map(self._count, [trial, *others])) * scale / (1 + len(others)) if len(chosen) else 0, trial

    def _noise_share(self, trial: Trial, lone_share: float) -> float:
        """The hits of true events would pass for noise once moved. Then fewer hits are in no event than should be."""
        n_lone = len(trial.clock) - int((trial.stop - trial.first).sum())
        n_truly_lone = lone_share * len(trial.clock)
        is_clear = n_lone - n_truly_lone > CLEAR_SIGMAS * math.sqrt(self._trigger.min_hits * n_lone)
        return n_truly_lone / n_lone if is_clear else 1

    def _moved(self, hits: Hits, chosen: Array, number: int) -> Trial:
        index, t_ns, channels = hits.columns["index"][chosen], hits.columns["t_ns"][chosen], self._channels
        places = np.arange(channels.size)
        moves = ((places * GOLDEN + places * places * number * STEP) % 1 * self._n_samples).astype(np.int32) * SAMPLE_NS
        move, length = moves.take(index), self._n_samples * SAMPLE_NS
        move -= (t_ns + move >= length) * np.int32(length)
        clock, order = sort_times(hits.clock[chosen] + move)
        return Trial(clock, index.take(order), *self._trigger.bounds(clock, self._clock.frame_ns))

    def _count(self, trial: Trial) -> int:
        if self._trigger.min_channels == 1:
            return len(trial.first)
        index = in_events(trial.channel_index, trial.first, trial.stop)
        n_channels = count_channels(index, trial.stop - trial.first, self._channels.size)
        return int((n_channels >= self._trigger.min_channels).sum())

    def advice(self, trial: Trial) -> str:
        """The crates that have most of the hits, and options that would leave few events of chance."""
        counts = np.bincount(trial.channel_index)
        fired = np.flatnonzero(counts)
        rocs = self._channels.addresses(fired)["roc"]
        shares = np.bincount(rocs, counts[fired]) / len(trial.channel_index)
        busy, others = np.flatnonzero(shares >= shares.max() / 3), distinct(rocs[shares[rocs] < shares.max() / 3])
        choices = [f"--rocs {','.join(map(str, others))}"] * bool(len(others))
        crates = (counts[fired[rocs == roc]] for roc in busy)
        if sum(each[each > HOT_FACTOR * np.median(each)].sum() for each in crates) > HOT_SHARE * len(
            trial.channel_index
        ):
            choices += ["--exclude hot"] * (self._trigger.exclude != "hot")
        most = (trial.clock.searchsorted(trial.clock + self._trigger.window_ns) - np.arange(len(trial.clock))).max()
        choices += [f"--min-hits {max(most, self._trigger.min_hits) + 2}", "a shorter --window-ns"]
        cause = f"{shares[busy].sum():.0%} of the hits are from ROC {list_briefly(busy.tolist())}"
        return f"{cause}. Try {', '.join(choices[:-1])} or {choices[-1]}."
