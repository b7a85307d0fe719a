"""Bytes through the converter's own parts, without the cost of writing a dataset."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from evio2arrow.pipeline.evio_input import EvioInput
from evio2arrow.pipeline.part import join_parts, manifest_of
from evio2arrow.pipeline.raw import read_parts
from evio2arrow.store.location import Local
from evio2arrow.store.parquet import decode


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
        parts = list(read_parts([source], frozenset(["hits"]), pool, 1))
    tables = [decode(rows).to_pydict() for part in parts for rows in part.large.values()]
    hits = [row for columns in tables for row in zip(*columns.values(), strict=True)]
    receipts, tables = [part.receipt for part in parts], defaultdict(list)
    for name, rows in join_parts([(part.receipt, part.small) for part in parts], source.conclude(receipts)):
        tables[name] += rows.to_pylist()
    findings = [row for row in tables["checks"] if row["name"] not in ("no_trailer", "repeated_ais_entry")]
    return Result(sorted(hits), tables["frames"], tables["ports"], findings, manifest_of(source, receipts).counts)
