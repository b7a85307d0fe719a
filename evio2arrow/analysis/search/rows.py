"""Events and their hits as Arrow: a table of each, or one in which an event has its hits in lists."""

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.analysis.search.events import Events
from evio2arrow.arrays import Array, offsets_of, to_arrow, to_batch
from evio2arrow.schema import ADDRESS, QUANTITY, column

RUN = column("run", QUANTITY, "run number")
EVENT = column("event", QUANTITY, "the event's row among the events, from 0")
EVENTS = [
    RUN,
    column("frame", QUANTITY, "the first frame that has a hit of it"),
    column("time_ns", QUANTITY, "absolute time of the first hit", "ns"),
    column("duration_ns", QUANTITY, "from the first hit to the last", "ns"),
    column("n_hits", QUANTITY, "hits in the event"),
    column("charge", QUANTITY, "sum of the hits' charges", "ADC count"),
    EVENT,
    column("n_channels", QUANTITY, "distinct channels among the hits"),
    column("epoch", QUANTITY, "restarts of the run before it"),
    column("last_frame", QUANTITY, "the last frame that has a hit of it"),
]
ENERGY = column("energy", pa.float64(), "charge times gain")
N_DCRB_HITS = column("n_dcrb_hits", QUANTITY, "drift-chamber hits in the window around it")
TIME = column("time_ns", QUANTITY, "absolute time of the hit, less its channel's offset", "ns")
MODULE = column("module_id", ADDRESS, "0 is fADC250, 1 is DCRB")
PREFIXES = {"n_hits": "hit_", "n_dcrb_hits": "dcrb_"}


class Layout:
    def __init__(self, has_energy: bool, has_dcrb: bool) -> None:
        own = [TIME, *schema.HITS, *[ENERGY] * has_energy]
        self._fields = {"n_hits": own} | ({"n_dcrb_hits": [TIME, *schema.DCRB_HITS]} if has_dcrb else {})
        self.events = pa.schema([*EVENTS, *[ENERGY] * has_energy, *[N_DCRB_HITS] * has_dcrb])
        flat = [field.with_nullable(has_dcrb and field.name in ("charge", "energy")) for field in own]
        self.hits = pa.schema([RUN, EVENT, *flat, *[MODULE] * has_dcrb])
        lists = [
            field.with_name(PREFIXES[count] + field.name).with_type(pa.large_list(field.with_name("item")))
            for count, fields in self._fields.items()
            for field in fields
        ]
        self.nested = pa.schema([*self.events, *lists])

    def event_rows(self, events: Events) -> pa.RecordBatch:
        return to_batch(self.events, events.columns)

    def nested_rows(self, events: Events) -> pa.RecordBatch:
        lists = {}
        for count, fields in self._fields.items():
            offsets = to_arrow(offsets_of(events.columns[count]))
            for field in fields:
                name, values = PREFIXES[count] + field.name, to_arrow(events.hits[count][field.name], field.type)
                lists[name] = pa.LargeListArray.from_arrays(offsets, values, self.nested.field(name).type)
        return to_batch(self.nested, events.columns | lists)

    def hit_rows(self, events: Events) -> pa.RecordBatch:
        """An event's drift-chamber hits follow its own, and have no charge."""
        own = _with_event(events, "n_hits", schema.FADC250)
        if "n_dcrb_hits" not in events.hits:
            return to_batch(self.hits, own)
        dcrb = _with_event(events, "n_dcrb_hits", schema.DCRB)
        order = np.argsort(np.append(own["event"], dcrb["event"]), kind="stable")
        columns = {}
        for field in self.hits:
            values = np.append(own[field.name], dcrb.get(field.name, dcrb["event"]))[order]
            columns[field.name] = to_arrow(values, field.type, order < len(own["event"]) if field.nullable else None)
        return to_batch(self.hits, columns)


def _with_event(events: Events, count: str, module: int) -> dict[str, Array]:
    sizes = events.columns[count]
    of_event = {name: events.columns[name].repeat(sizes) for name in ("run", "event")}
    return events.hits[count] | of_event | {"module_id": np.full(sizes.sum(), module)}
