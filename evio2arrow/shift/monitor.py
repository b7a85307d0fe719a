"""One run: from the pieces of each step to the figures and alarms of an update."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import to_numpy
from evio2arrow.pipeline.growing import Piece
from evio2arrow.shift.boards import Boards
from evio2arrow.shift.changes import Changes
from evio2arrow.shift.rates import Rates
from evio2arrow.shift.reference import Reference, channels_of
from evio2arrow.shift.sequence import LATE_SECONDS, Seen, Sequence
from evio2arrow.shift.update import Alarm
from evio2arrow.source.source import Source
from evio2arrow.source.timeline.run import Timeline

MOST_LOST_SHARE = 0.001  # the lab's own alert
STALLED_SECONDS = 10.0  # a live writer gives a file every 5 s
STEP_SHARE, LEAST_EVENTS, MOST_EVENTS, MOST_BANKS = 0.25, 16, 1 << 16, 1 << 18
ROUTINE_FRAMES = 64  # by so many, streams end apart


class Event(NamedTuple):
    tick: int  # the newest when it became known
    amount: int
    text: str = ""


class Monitor:
    def __init__(self, last_s: float, tick_ns: float, good: pa.Table | None, past: Source | None) -> None:
        """`good` has the channels of a run to compare with. `past` is what the dataset held of this one."""
        self._tick_s, self._last_ticks = tick_ns * 1e-9, last_s * 1e9 / tick_ns
        self._sequence, self._boards = Sequence(tick_ns), Boards()
        self._rates = Rates(self._boards, self._last_ticks)
        channels = channels_of(past, tick_ns) if past and good is None else good
        self._changes = Changes(self._boards, Reference(self._boards, channels, is_fixed=good is not None))
        self._awaited = self._boards.streams.tolist()
        self._losses, self._damage = deque[Event](), deque[Event]()
        self._n_events = self.n_frames = self.n_hits = self.n_lost_frames = 0
        if past and (totals := past.engine.rows("SELECT n_frames, n_hits FROM live_time()")):
            (self.n_frames, self.n_hits), self.n_lost_frames = totals[0], _n_lost(past.timeline(past.runs[0]))

    def is_enough(self, pieces: list[Piece]) -> bool:
        """For a step. It is a small share of the run so far, so that a fault shows even in a backlog."""
        n_events, n_banks = sum(len(piece.frames) for piece in pieces), sum(piece.n_banks for piece in pieces)
        return n_events >= min(max(STEP_SHARE * self._n_events, LEAST_EVENTS), MOST_EVENTS) or n_banks >= MOST_BANKS

    def add(self, pieces: list[Piece]) -> None:
        sequence, n_frames = self._sequence, self._sequence.n_frames
        if filled := [piece for piece in pieces if len(piece.frames)]:
            placed = sequence.add(filled)
            self.n_hits += sum(int(to_numpy(piece.frames["n_hits"]).sum()) for piece in filled)
            self._n_events += sum(len(piece.frames) for piece in filled)
            self.n_frames += sequence.n_frames - n_frames
            if any(len(rows.tick) for rows in placed):
                step = self._boards.count(filled, placed, sequence.stream_sets, sequence.period * self._tick_s)
                self._rates.add(step)
                if len(self._boards):
                    self._changes.add(step)
        self._note_damage(pieces)
        self.settle(takes_all=False)

    def _note_damage(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            errors = [row for row in piece.checks.to_pylist() if row["severity"] == "error"]
            if errors:
                text = f"{piece.name}: {errors[-1]['message']}"
                self._damage.append(Event(self._sequence.newest, sum(row["count"] for row in errors), text))

    def settle(self, takes_all: bool) -> None:
        if n_lost := self._sequence.settle(takes_all):
            self.n_lost_frames += n_lost
            self._losses.append(Event(self._sequence.newest, n_lost))
            if self._damage and self._damage[-1].amount:  # the frames that it cost become lost only now
                self._damage.append(self._damage[-1]._replace(tick=self._sequence.newest, amount=0))
        for events in (self._losses, self._damage):
            while events and events[0].tick < self._sequence.newest - self._last_ticks:
                events.popleft()

    def figures(self) -> dict[str, Any]:
        """As the fields of an update."""
        counts = {"n_frames": self.n_frames, "n_hits": self.n_hits, "n_lost_frames": self.n_lost_frames}
        last = {"last_s": self._span_ticks * self._tick_s, "lost_share": self._lost_share}
        return counts | last | self._rates.figures()

    @property
    def _span_ticks(self) -> float:
        return min(self._sequence.newest + self._sequence.period, self._last_ticks)

    @property
    def _lost_share(self) -> float:
        n_lost = sum(event.amount for event in self._losses)
        return n_lost and min(n_lost / self._sequence.n_due(self._span_ticks), 1.0)

    def alarms(self) -> Iterator[Alarm]:
        sequence, n_lost = self._sequence, sum(event.amount for event in self._losses)
        if self._damage:  # it is the cause of the frames that it costs
            n_places = sum(event.amount for event in self._damage)
            yield Alarm("damage", f"data is damaged in {n_places:,} place(s); {self._damage[-1].text}")
        elif self._lost_share > MOST_LOST_SHARE:
            yield Alarm("frame_loss", f"{n_lost:,} frame(s) were lost, which is {self._lost_share:.2%}")
        if sequence.restart_tick is not None and sequence.newest - sequence.restart_tick <= self._last_ticks:
            yield Alarm("restart", "the frame counter or the clock has started again")
        stopped = list(self._stopped_streams())
        yield from stopped
        yield from self._stopped_stripes()
        gone = {alarm.roc for alarm in stopped if alarm.name == "stopped_crate"}
        yield from (alarm for alarm in self._changes.alarms if alarm.roc not in gone)

    def _stopped_streams(self) -> Iterator[Alarm]:
        streams, by_roc = dict.fromkeys(self._awaited, self._sequence.start) | self._sequence.streams, defaultdict(list)
        newest = max(self._sequence.streams.values(), default=None)
        for code, seen in sorted(streams.items()):
            by_roc[code // schema.STREAMS_PER_ROC].append(code if newest and self._has_stopped(seen, newest) else None)
        for roc, codes in by_roc.items():
            if None not in codes:
                yield Alarm("stopped_crate", f"ROC {roc} sends no data", roc)
            else:
                stopped = (code % schema.STREAMS_PER_ROC for code in codes if code is not None)
                yield from (Alarm("stopped_stream", f"ROC {roc} stream {each} sends no data", roc) for each in stopped)

    def _has_stopped(self, seen: Seen, newest: Seen) -> bool:
        """A frame builder waits for all streams. Where there is none, one may well lag behind the others."""
        n_ticks = newest.tick - seen.tick
        may_lag = self._sequence.has_split_frames or not seen.name
        is_late = max(n_ticks * self._tick_s, newest.at - seen.at) > LATE_SECONDS
        return n_ticks > ROUTINE_FRAMES * self._sequence.period and (is_late or not may_lag)

    def _stopped_stripes(self) -> Iterator[Alarm]:
        stripes = self._sequence.stripes.values()
        for seen in stripes:
            n_ticks = max(stripes).tick - seen.tick
            is_late = max(max(stripes).at - seen.at, n_ticks * self._tick_s) > STALLED_SECONDS
            if is_late and self._sequence.n_due(n_ticks) > ROUTINE_FRAMES * len(stripes):
                yield Alarm("stopped_stripe", f"{seen.name} has stopped; the other stripes go on")


def _n_lost(timeline: Timeline) -> int:
    """Without the frames by which a stripe lagged when the dataset was last renewed."""
    gaps = timeline.gaps[~timeline.gaps["is_routine"]]
    is_at_end = gaps["number"] + gaps["n_frames"] * timeline.n_stripes > timeline.epochs[-1].high.frame
    return int(gaps["n_frames"][~(is_at_end & (gaps["epoch"] == len(timeline.epochs) - 1))].sum())
