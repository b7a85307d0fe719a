"""Frames to records and files, and the hits that those files truly hold."""

import gzip
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lz4.block
import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, to_batch
from evio2arrow.decode.fadc250 import unpack_hits
from evio2arrow.errors import UsageError
from evio2arrow.evio import headers
from evio2arrow.parallel.workers import map_in_order
from evio2arrow.simulate.frames import FrameBuilder
from evio2arrow.simulate.hits import Detector, Recorded
from evio2arrow.simulate.scenario import Scenario
from evio2arrow.store.location import PathLike

CHUNK_WORDS = 1 << 19
THREADS = 4


class _Stripe:
    """Made in chunks of whole records, each from its own seed."""

    def __init__(self, detector: Detector, stripe: int) -> None:
        self._detector, self._stripe = detector, stripe
        self._scenario = scenario = detector.scenario
        self._builder = FrameBuilder(detector)
        self.complete = scenario.frames_of(stripe)
        is_last = 0 < stripe == scenario.n_stripes - 1
        self._is_cut = scenario.cut_tails and scenario.container == "sro" and not is_last
        frames = range(self.complete.start, self.complete.stop + self._is_cut * self.complete.step, self.complete.step)
        frames = frames[: len(self.complete) + self._is_cut]
        frame_words = scenario.hits_per_frame + scenario.dcrb_words_per_frame + 4 * len(detector.roc) + 20
        size = scenario.frames_per_record * max(1, int(CHUNK_WORDS / frame_words / scenario.frames_per_record))
        self.chunks = [frames[start : start + size] for start in range(0, len(frames), size)]

    def record(self, chunk: range) -> Recorded:
        return self._detector.record(np.random.default_rng([self._scenario.seed, chunk.start]), len(chunk))

    def encode(self, chunk: range) -> bytes:
        words, starts = self._builder.build(np.array(chunk), self.record(chunk))
        size, records = self._scenario.frames_per_record, []
        for first in range(0, len(chunk), size):
            number = (chunk[first] - self.complete.start) // self.complete.step // size + 1
            bounds = starts[first : first + size + 1]
            records.append(self._pack(number, words[bounds[0] : bounds[-1]], np.diff(bounds)))
        data = b"".join(records)
        is_cut = self._is_cut and chunk is self.chunks[-1]
        return data[: -4 * ((starts[-1] - starts[-2]) // 2)] if is_cut else data

    def _pack(self, number: int, events: Array, sizes: Array) -> bytes:
        container = self._scenario.container
        if container == "sro":
            header = [8 + len(events), number, 8, len(sizes), 0, 4, 0, headers.MAGIC]
            return self._bytes(header) + self._bytes(events)
        body, method = self._bytes(4 * sizes) + self._bytes(events), 0
        if container != "v6":
            method = headers.COMPRESSIONS.index(container)
            body = lz4.block.compress(body, store_size=False) if container == "lz4" else gzip.compress(body, 1, mtime=0)
        pad = -len(body) % 4
        n_words, bits = (len(body) + pad) // 4, headers.COMPRESSED_PAD.pack(pad) | 6
        packing = headers.COMPRESSION.pack(method) | n_words if method else 0
        header = [
            14 + n_words,
            number,
            14,
            len(sizes),
            4 * len(sizes),
            bits,
            0,
            headers.MAGIC,
            events.nbytes,
            packing,
        ]
        return self._bytes([*header, 0, 0, 0, 0]) + body + bytes(pad)

    def _bytes(self, words: Array | list[int]) -> bytes:
        return np.asarray(words, self._scenario.byte_order + "u4").tobytes()

    def write(self, path: Path, pool: ThreadPoolExecutor) -> None:
        with path.open("wb") as file:
            if self._scenario.container != "sro":
                bits = headers.HEADER_TYPE.pack(1) | 6
                file.write(self._bytes([headers.EVIO_ID, self._stripe, 14, 0, 0, bits, 0, headers.MAGIC, *[0] * 6]))
            file.writelines(map_in_order(pool, self.encode, self.chunks, THREADS))


def write_run(folder: PathLike, scenario: Scenario, stripes: list[int] | None = None) -> list[Path]:
    """Writes the run's files, or those of some stripes. It never replaces a file: that might be real data."""
    stripes = list(range(scenario.n_stripes)) if stripes is None else stripes
    paths = [Path(folder) / scenario.file_name(stripe) for stripe in stripes]
    if taken := [path for path in paths if path.exists()]:
        raise UsageError(f"{taken[0]} exists. Nothing was changed. Simulate into another folder.")
    detector = Detector(scenario)
    Path(folder).mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(THREADS) as pool:
        for stripe, path in zip(stripes, paths, strict=True):
            _Stripe(detector, stripe).write(path, pool)
    return paths


def true_hits(scenario: Scenario) -> pa.Table:
    """The fADC250 hits of the run's complete frames, stripe by stripe in the order of the files."""
    return pa.Table.from_batches(_true_batches(Detector(scenario)), schema.HITS)


def _true_batches(detector: Detector) -> Iterator[pa.RecordBatch]:
    for index in range(detector.scenario.n_stripes):
        stripe = _Stripe(detector, index)
        for chunk in stripe.chunks:
            recorded = stripe.record(chunk)
            position, bank = np.divmod(recorded.bank, len(detector.roc))
            frame = np.array(chunk)[position]
            columns = {name: getattr(detector, name)[bank] for name in ("roc", "stream", "port")}
            columns |= {"frame": frame, "timestamp": frame * detector.scenario.frame_ticks}
            batch = to_batch(schema.HITS, columns | unpack_hits(recorded.hit_words))
            yield batch.slice(0, np.searchsorted(frame, stripe.complete.stop))
