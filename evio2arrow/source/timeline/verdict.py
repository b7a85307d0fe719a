"""What a timeline adds up to: a row of figures, and findings about the sequence of frames."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from evio2arrow import schema
from evio2arrow.arrays import Array
from evio2arrow.source.timeline.pace import steps
from evio2arrow.source.timeline.rows import NOT_LIVE, Rows, joined
from evio2arrow.source.timeline.run import APART, COPY, COUNTER_MASK, ONCE, Stretch, Timeline

Row = dict[str, Any]

MOST_ROWS = 200  # of one kind; one more stands for the rest
OUTLIER_SHARE = 0.01
SEVERITIES = {
    **dict.fromkeys(["missing_frames", "duplicate_frames"], "error"),
    **dict.fromkeys(["restart", "odd_frames", "out_of_order", "timestamp_outlier"], "warning"),
    **dict.fromkeys(["absent_stripes", "roc_clock_offset"], "warning"),
    "stripes_end_apart": "info",
}


class Tally:
    """Of the chosen frames. `figures` is None if there are none."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self.counts, self._n_findings = Counter[str](), Counter[str]()
        self._rows: dict[str, list[Row]] = {name: [] for name in SEVERITIES}
        self._ends: list[tuple[int, int, int, int]] = []  # tick, epoch, number and timestamp
        for stretches in timeline.stretches:
            self._add_file([stretch for stretch in stretches if stretch.is_chosen])
        self._add_gaps()
        self._add_epochs()

    @property
    def findings(self) -> Iterator[Row]:
        for name, rows in self._rows.items():
            yield from rows
            if n_more := self.counts[name] - sum(row["count"] for row in rows):
                n_rows = self._n_findings[name] - len(rows)
                yield self._row(name, f"{n_rows:,} more of this kind", count=n_more, n_findings=n_rows)

    @property
    def figures(self) -> Row | None:
        if not self._ends:
            return None
        timeline, counts = self._timeline, self.counts
        numbers, timestamps = sorted(end[1:3] for end in self._ends), [end[3] for end in self._ends]
        n_present = max(map(len, timeline.stripes))
        return {
            "first_frame": numbers[0][1] & COUNTER_MASK,
            "last_frame": numbers[-1][1] & COUNTER_MASK,
            "first_timestamp": min(timestamps),
            "last_timestamp": max(timestamps),
            "first_tick": min(self._ends)[0],
            "last_tick": max(self._ends)[0],
            "stride": self._merged_stride(),
            "frame_period_ticks": timeline.pace.period,
            **{name: counts[name] for name in ("missing_frames", "duplicate_frames", "out_of_order", "odd_frames")},
            "dts_outliers": counts["timestamp_outlier"],
            "edge_frames": counts["stripes_end_apart"],
            "n_epochs": len({end[1] for end in self._ends}),
            "n_stripes": timeline.n_stripes,
            "n_stripes_present": n_present,
        }

    def _merged_stride(self) -> int:
        stripes, n_stripes = max(self._timeline.stripes, key=len), self._timeline.n_stripes
        sizes = Counter(np.diff([*stripes, stripes[0] + n_stripes]).tolist())
        return int(min(sizes, key=lambda size: (-sizes[size], size))) if self._timeline.pace.stride else 0

    def _row(self, name: str, message: str, file: int | None = None, **columns: Any) -> Row:
        is_routine = name == "out_of_order" and self._timeline.has_split_frames  # that is how such frames come about
        known = {
            "name": name,
            "severity": "info" if is_routine else SEVERITIES[name],
            "message": message,
            "count": 1,
            "n_findings": 1,
        }
        return known | {"file": None if file is None else self._timeline.inputs[file].name} | columns

    def _note(self, name: str, message: str, file: int | None = None, **columns: Any) -> None:
        self.counts[name] += columns.get("count", 1)
        self._n_findings[name] += 1
        if len(self._rows[name]) < MOST_ROWS:
            self._rows[name].append(self._row(name, message, file, **columns))

    def _note_at(self, name: str, message: str, rows: Rows, ticks: Array, index: int = 0, **columns: Any) -> None:
        place = {
            "frame": int(rows.frame[index]),
            "byte_offset": int(rows.byte_offset[index]),
            "tick": int(ticks[index]),
        }
        self._note(name, message, int(rows.file[index]), **place, **columns)

    def _add_file(self, stretches: list[Stretch]) -> None:
        before: tuple[Stretch, Rows] | None = None
        repeated: dict[tuple[int, int], Row] = {}
        for stretch in stretches:
            rows = self._timeline.rows_of(stretch)
            numbers, ticks = self._timeline.place(stretch.piece, stretch.epoch, rows)
            if stretch.state != COPY:
                self._note_ends(stretch.epoch, numbers, ticks)
            if stretch.state == COPY or (stretch.state == APART and not stretch.piece.is_odd):
                self._note_repeats(stretch, rows, ticks, repeated)
            if stretch.piece.is_odd:
                self._note_odd(stretch, rows, ticks)
                continue
            if before and before[0].epoch == stretch.epoch and before[0].last_event + 1 >= stretch.first_event:
                self._note_steps(joined([before[1], rows]), np.append(0, ticks))
            else:
                self._note_steps(rows, ticks)
            before = stretch, rows.at(slice(-1, None))

    def _note_ends(self, index: int, numbers: Array, ticks: Array) -> None:
        epoch = self._timeline.epochs[index]
        for number, tick in ((int(numbers.min()), int(ticks.min())), (int(numbers.max()), int(ticks.max()))):
            self._ends.append((tick, index, number, tick - epoch.first_tick + epoch.low.timestamp))

    def _note_repeats(self, stretch: Stretch, rows: Rows, ticks: Array, repeated: dict[tuple[int, int], Row]) -> None:
        """One row for all that a file shares with another."""
        key, n_rows = (stretch.original_file, stretch.state), len(ticks)
        if key in repeated:
            self.counts["duplicate_frames"] += n_rows
            repeated[key]["count"] += n_rows
        else:
            self._note_at("duplicate_frames", "", rows, ticks, count=n_rows)
            if len(self._rows["duplicate_frames"]) == MOST_ROWS:
                self._rows["duplicate_frames"].pop()
                return
            repeated[key] = self._rows["duplicate_frames"][-1]
        is_own = stretch.original_file == stretch.piece.chunk.file
        where = "earlier in this file" if is_own else f"in {self._timeline.inputs[stretch.original_file].name}"
        fate = "they count once" if stretch.state == COPY else "their hits differ, so both count"
        message = f"{repeated[key]['count']:,} frame(s) are also {where}; {fate}"
        repeated[key] |= {"message": message, "last_frame": int(rows.frame[-1])}

    def _note_odd(self, stretch: Stretch, rows: Rows, ticks: Array) -> None:
        piece = stretch.piece
        fault, by = "number and timestamp do", "place in the file"
        if piece.trusts_counter or piece.trusts_clock:
            fault, by = ("timestamp does", "number") if piece.trusts_counter else ("number does", "timestamp")
        message = f"{len(ticks):,} frame(s) whose {fault} not fit the run are kept, and timed by their {by}"
        if stretch.state in (ONCE, APART):
            self._note_at("odd_frames", message, rows, ticks, count=len(ticks), last_frame=int(rows.frame[-1]))

    def _note_steps(self, rows: Rows, ticks: Array) -> None:
        n_frames, n_ticks = steps(rows)
        period, is_alike = self._timeline.pace.period, rows.streams[1:] == rows.streams[:-1]
        is_alike &= rows.streams[1:] != NOT_LIVE  # a skim of some crates keeps the others' rows, emptied
        is_outlier = (n_frames > 0) & (np.abs(n_ticks - n_frames * period) > OUTLIER_SHARE * period * n_frames)
        faults = {"out_of_order": (n_frames < 0) & is_alike, "timestamp_outlier": is_outlier & is_alike & (period > 0)}
        for name, is_faulty in faults.items():
            faulty = np.flatnonzero(is_faulty)
            for at in faulty[:MOST_ROWS].tolist():
                message = f"frame {rows.frame[at + 1]} follows frame {rows.frame[at]}"
                if name == "timestamp_outlier":
                    step = f"{n_ticks[at]:,.0f} ticks over {n_frames[at]:,} frame(s)"
                    message = f"the timestamp steps by {step}; the period is {period:,.0f}"
                self._note_at(name, message, rows, ticks, at + 1)
            self.counts[name] += len(faulty[MOST_ROWS:])
            self._n_findings[name] += len(faulty[MOST_ROWS:])

    def _add_gaps(self) -> None:
        stride, gaps = self._timeline.n_stripes, self._timeline.gaps
        for name, kind in (
            ("missing_frames", gaps[~gaps["is_routine"]]),
            ("stripes_end_apart", gaps[gaps["is_routine"]]),
        ):
            listed = np.argsort(kind["tick"], kind="stable")[:MOST_ROWS]
            for number, n_frames, tick, file, byte_offset, _, is_routine in kind[listed].tolist():
                first, last = number & COUNTER_MASK, (number + (n_frames - 1) * stride) & COUNTER_MASK
                message = f"{n_frames:,} frames are missing, from {first} to {last} in steps of {stride}"
                if is_routine:
                    message = f"this stripe has {n_frames:,} frame(s) fewer at the edge of the run"
                elif n_frames == 1:
                    message = f"frame {first} is missing"
                place = {"frame": first, "last_frame": last, "byte_offset": byte_offset, "tick": tick}
                self._note(name, message, file, count=n_frames, **place)
            self.counts[name], self._n_findings[name] = int(kind["n_frames"].sum()), len(kind)

    def _add_epochs(self) -> None:
        timeline, chosen = self._timeline, sorted({end[1] for end in self._ends})
        for before, epoch in ((timeline.epochs[index - 1], timeline.epochs[index]) for index in chosen[1:]):
            piece, low, high = epoch.members[0].piece, epoch.low, before.high
            message = (
                f"frame {low.frame & COUNTER_MASK} at timestamp {low.timestamp} follows frame "
                f"{high.frame & COUNTER_MASK} at {high.timestamp}; it begins a new epoch"
            )
            self._note_at("restart", message, piece.rows(timeline.frames), np.array([epoch.first_tick]))
        stripes = max(timeline.stripes, key=len, default=[])
        if chosen and (n_absent := timeline.n_stripes - len(stripes)) and not timeline.lacks_record:
            held = f"those with frames {', '.join(map(str, stripes))} modulo {timeline.n_stripes}"
            message = f"only {len(stripes)} of {timeline.n_stripes} stripes are here: {held}"
            self._note("absent_stripes", message, count=n_absent)
        for piece in {piece.chunk.file: piece for piece in reversed(timeline.off_clock)}.values():
            roc = min(timeline.frames.streams_of(piece.rows(timeline.frames))) // schema.STREAMS_PER_ROC
            by = "number" if piece.trusts_counter else "timestamp"
            message = f"its counter and clock do not fit those of the other streams; its frames go by their {by}"
            self._note("roc_clock_offset", message, piece.chunk.file, roc=roc)
