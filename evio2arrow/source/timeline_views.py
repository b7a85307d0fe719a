"""A source's timelines as small tables, on which the macros place frames and hits in time."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from evio2arrow.engine.connection import View
from evio2arrow.engine.text import constant_rows
from evio2arrow.source.timeline.run import APART, COPY, COUNTER_MASK

if TYPE_CHECKING:
    from evio2arrow.source.source import Source

BUCKET_BITS = 8  # a stretch has a row for each 256 events, which makes the join on it one of equal keys


def _columns(integers: str, **others: str) -> dict[str, str]:
    """By SQL type, the names of the columns."""
    return {name: kind for kind, names in ({"BIGINT": integers} | others).items() for name in names.split()}


STRETCHES = _columns(
    "run first_event last_event epoch frame0 timestamp0 event0 number0 tick0 stride first_tick last_tick",
    VARCHAR="file",
    DOUBLE="ticks_per_frame frame_period_ticks",
    BOOLEAN="trusts_counter trusts_clock is_apart is_copy is_split is_excerpt",
)
TIMELINES = _columns(
    """run first_frame last_frame first_timestamp last_timestamp first_tick last_tick stride missing_frames
    duplicate_frames out_of_order dts_outliers edge_frames odd_frames n_epochs n_stripes n_stripes_present""",
    DOUBLE="frame_period_ticks",
    VARCHAR="file",
)
GAPS = _columns("run first_frame last_frame n_frames first_tick last_tick")
FINDINGS = _columns(
    "run byte_offset frame last_frame count n_findings tick", INTEGER="roc", VARCHAR="file name severity message"
)


def views(source: "Source") -> dict[str, View]:
    def table(columns: dict[str, str], rows: Any) -> str:
        return constant_rows(columns, [tuple(map(row.get, columns)) for row in rows(source)])

    buckets = f"unnest(range(first_event >> {BUCKET_BITS}, (last_event >> {BUCKET_BITS}) + 1)) AS bucket"
    return {
        "frame_stretches": View(lambda: f"SELECT *, {buckets} FROM ({table(STRETCHES, _stretches)})", is_kept=True),
        "run_timelines": View(partial(table, TIMELINES, _timelines), is_kept=True),
        "file_timelines": View(partial(table, TIMELINES, _file_timelines)),
        "frame_gaps": View(partial(table, GAPS, _gaps)),
        "sequence_checks": View(partial(table, FINDINGS, _findings)),
    }


def _stretches(source: "Source") -> Iterator[dict[str, Any]]:
    for run in source.runs:
        timeline, figures = source.timeline(run), source.tally(run).figures or {}
        of_run = {name: figures.get(name) for name in ("first_tick", "last_tick", "frame_period_ticks")}
        of_run |= {"run": run, "stride": max(timeline.pace.stride, 1), "ticks_per_frame": timeline.pace.ticks}
        of_run["is_excerpt"] = timeline.is_skim or timeline.selection.cuts_frames
        for held, stretches in zip(timeline.inputs, timeline.stretches, strict=True):
            for stretch in (stretch for stretch in stretches if stretch.is_chosen):
                piece, epoch = stretch.piece, timeline.epochs[stretch.epoch]
                yield of_run | {
                    **{"file": held.name, "first_event": stretch.first_event, "last_event": stretch.last_event},
                    **{"trusts_counter": piece.trusts_counter, "trusts_clock": piece.trusts_clock},
                    **{"frame0": piece.reading.frame, "timestamp0": piece.reading.timestamp},
                    **{"event0": piece.event_index, "number0": piece.meaning.frame, "epoch": stretch.epoch},
                    "tick0": piece.meaning.timestamp - epoch.low.timestamp + epoch.first_tick,
                    **{"is_apart": stretch.state == APART, "is_copy": stretch.state == COPY},
                    "is_split": timeline.has_split_frames and stretch.state != APART,
                }


def _timelines(source: "Source") -> Iterator[dict[str, Any]]:
    return (figures | {"run": run} for run in source.runs if (figures := source.tally(run).figures))


def _file_timelines(source: "Source") -> Iterator[dict[str, Any]]:
    return (row | {"file": held.name} for held in source.inputs for row in _timelines(source.of([held])))


def _gaps(source: "Source") -> Iterator[dict[str, Any]]:
    for run in source.runs:
        timeline = source.timeline(run)
        for number, n_frames, tick in timeline.gaps[~timeline.gaps["is_routine"]][
            ["number", "n_frames", "tick"]
        ].tolist():
            n_after = (n_frames - 1) * timeline.n_stripes
            frames = {"first_frame": number & COUNTER_MASK, "last_frame": (number + n_after) & COUNTER_MASK}
            ticks = {"first_tick": tick, "last_tick": tick + round(n_after * timeline.pace.ticks)}
            yield {"run": run, "n_frames": n_frames, **frames, **ticks}


def _findings(source: "Source") -> Iterator[dict[str, Any]]:
    return (row | {"run": run} for run in source.runs for row in source.tally(run).findings)
