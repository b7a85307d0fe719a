"""Bytes through the converter's own parts, without the cost of writing a dataset."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pyarrow as pa

from evio2arrow.pipeline.evio_input import EvioInput
from evio2arrow.pipeline.raw import RawPass
from evio2arrow.store.location import Local


class InMemory(Local):
    def __init__(self, data):
        super().__init__("memory.evio")
        self.data = memoryview(bytes(data))

    def read(self, start=0, stop=None):
        return self.data[start:stop]


class Result(NamedTuple):
    hits: list  # sorted tuples
    frames: list
    ports: list
    findings: list  # all but the routine ones about the whole file
    counts: dict

    @property
    def kinds(self):
        return {(row["name"], row["severity"]) for row in self.findings}

    @property
    def n_lost_bytes(self):
        return sum(row["n_bytes"] or 0 for row in self.findings)


def read(data):
    source = EvioInput(InMemory(data), "memory.evio", len(data), "")
    with ThreadPoolExecutor(1) as pool:
        reading = RawPass([source], lambda _, hits: pa.table(hits), pool, 1)
        hits = sorted(row for table in reading for row in zip(*table.to_pydict().values(), strict=True))
    ((manifest, tables),) = reading.read
    findings = [row for row in tables["checks"].to_pylist() if row["name"] not in ("no_trailer", "repeated_ais_entry")]
    return Result(hits, tables["frames"].to_pylist(), tables["ports"].to_pylist(), findings, manifest.counts)
