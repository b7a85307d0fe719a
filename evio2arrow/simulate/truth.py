"""What the files truly hold. Frame numbers and timestamps are those of the built frames, where there are any."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, to_arrow, to_batch
from evio2arrow.decode.fadc250 import CHANNEL, CHARGE, SAMPLE_NS, TIME
from evio2arrow.schema import N_CHANNELS, QUANTITY, column
from evio2arrow.simulate.faults import Timeline
from evio2arrow.simulate.files import layout_of, writing_in
from evio2arrow.simulate.hits import Detector, hit_keys
from evio2arrow.simulate.layouts import Layout
from evio2arrow.simulate.scenario import Scenario
from evio2arrow.store.outputs import replacing

MOMENT = [
    column("epoch", QUANTITY, "restarts before the frame"),
    column("elapsed_frames", QUANTITY, "frames since the run's first, whatever counters and clock say"),
]
TIMED_HITS = pa.schema([*schema.HITS, *MOMENT])
SLICES = pa.schema([schema.FRAME, schema.TIMESTAMP, schema.ROC, schema.STREAM, *MOMENT])
SHOWER_HITS = pa.schema(
    [
        column("shower_ns", pa.float64(), "the shower's time since the start of the run", "ns"),
        column("shower_energy", pa.float64(), "of the whole shower; a hit has its charge times its gain"),
        *TIMED_HITS,
    ]
)
CALIBRATION = pa.schema(
    [
        *(schema.HITS.field(name) for name in ("roc", "port", "channel")),
        column("t_offset_ns", pa.float64(), "the channel's delay", "ns"),
        column("gain", pa.float64(), "energy per count"),
    ]
)


def true_hits(scenario: Scenario, *, epochs: bool = False) -> pa.Table:
    """The fADC250 hits of the live slices, stripe by stripe. `epochs` adds `epoch` and `elapsed_frames`."""
    fields = TIMED_HITS if epochs else schema.HITS
    return pa.Table.from_batches(_hits(layout_of(scenario), fields), fields)


def true_showers(scenario: Scenario) -> pa.Table:
    """A row for each true hit that a shower made, in order of `shower`, which numbers them in time."""
    layout = layout_of(scenario)
    batches = [batch for timeline in _timelines(layout) for batch in _shower_hits(layout, timeline)]
    hits = pa.Table.from_batches(batches, SHOWER_HITS).sort_by("shower_ns")
    return hits.add_column(0, "shower", to_arrow(np.unique(hits["shower_ns"].to_numpy(), return_inverse=True)[1]))


def true_slices(scenario: Scenario) -> pa.Table:
    """A row for each frame in which a stream is live."""
    return pa.Table.from_batches(_slices(layout_of(scenario)), SLICES)


def true_calibration(scenario: Scenario) -> pa.Table:
    """The delay and gain of each fADC250 channel."""
    detector = Detector(scenario)
    cell = np.flatnonzero(detector.is_fadc.repeat(N_CHANNELS))
    bank, channel = np.divmod(cell, N_CHANNELS)
    address = {"roc": detector.roc[bank], "port": detector.port[bank], "channel": channel}
    return pa.table(
        to_batch(CALIBRATION, address | {"t_offset_ns": detector.delays_ns[cell], "gain": detector.gains[cell]})
    )


def save_truth(folder: Path, scenario: Scenario) -> None:
    """The hits and slices stream, as they may not fit in memory."""
    import pyarrow.parquet as pq

    layout = layout_of(scenario)
    tables = {
        "hits": (TIMED_HITS, _hits(layout, TIMED_HITS)),
        "slices": (SLICES, _slices(layout)),
        "showers": ((showers := true_showers(scenario)).schema, showers.to_batches()),
        "calibration": (CALIBRATION, true_calibration(scenario).to_batches()),
    }
    with writing_in(folder):
        for name, (fields, batches) in tables.items():
            with replacing(folder / f"{name}.parquet") as draft, pq.ParquetWriter(draft, fields) as writer:
                for batch in batches:
                    writer.write_batch(batch)


def _hits(layout: Layout, fields: pa.Schema) -> Iterator[pa.RecordBatch]:
    for timeline in _timelines(layout):
        recorded = layout.detector.record(timeline.elapsed)
        yield _live_hits(layout, timeline, recorded.bank, recorded.hit_words, fields, {})


def _slices(layout: Layout) -> Iterator[pa.RecordBatch]:
    for timeline in _timelines(layout):
        position, stream = np.nonzero(timeline.is_live)
        address = {"roc": layout.builder.roc[stream], "stream": layout.builder.stream[stream]}
        yield to_batch(SLICES, _moments(layout, timeline, position) | address)


def _timelines(layout: Layout) -> Iterator[Timeline]:
    return map(layout.timeline, sorted(layout.chunks(), key=lambda chunk: chunk.start % chunk.step))


def _moments(layout: Layout, timeline: Timeline, position: Array) -> dict[str, Array]:
    moments = {"frame": timeline.frame, "timestamp": layout.timestamps(timeline)}
    moments |= {"epoch": timeline.epoch, "elapsed_frames": timeline.elapsed}
    return {name: values[position] for name, values in moments.items()}


def _live_hits(
    layout: Layout, timeline: Timeline, place: Array, words: Array, fields: pa.Schema, more: Mapping[str, Array]
) -> pa.RecordBatch:
    """`place` numbers frame and bank together."""
    live = np.flatnonzero(timeline.is_live[:, layout.builder.stream_of_bank].ravel()[place])
    (position, bank), words = np.divmod(place[live], len(layout.detector.roc)), words[live]
    columns = {name: getattr(layout.detector, name)[bank] for name in ("roc", "stream", "port")}
    columns |= {"channel": CHANNEL.read(words), "t_ns": TIME.read(words) * SAMPLE_NS, "charge": CHARGE.read(words)}
    columns |= {name: values[live] for name, values in more.items()}
    return to_batch(fields, columns | _moments(layout, timeline, position))


def _shower_hits(layout: Layout, timeline: Timeline) -> Iterator[pa.RecordBatch]:
    """Looked up among the recorded hits, as a fault may have taken them."""
    detector = layout.detector
    if detector.showers:
        recorded, made = detector.record(timeline.elapsed), detector.showers.hits_in(timeline.elapsed)
        keys = (recorded.bank << 32 | recorded.hit_words) & ~CHARGE.max
        wanted = hit_keys(made.position * detector.n_channels + made.channel, made.sample)
        is_found = np.isin(wanted, keys)
        found = np.searchsorted(keys, wanted[is_found])
        more = {"shower_ns": made.shower_ns[is_found], "shower_energy": made.shower_energy[is_found]}
        yield _live_hits(layout, timeline, recorded.bank[found], recorded.hit_words[found], SHOWER_HITS, more)
