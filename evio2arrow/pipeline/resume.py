"""What earlier conversions left of an input, and whether it still holds. An input is known by its content."""

from collections.abc import Iterator
from concurrent.futures import Executor

import pyarrow as pa

from evio2arrow.errors import DatasetError
from evio2arrow.pipeline.part import Input, Part, shift_events
from evio2arrow.store import parquet
from evio2arrow.store.catalog import read_small_files
from evio2arrow.store.manifest import Manifest, Receipt, StoredFile
from evio2arrow.store.staging import SmallTables, Staging, is_intact, is_whole


class Stretches:
    """Compares an input with what parts once read. A copied or touched file is read to know, but only once."""

    def __init__(self, source: Input) -> None:
        self._input = source
        self.digests: dict[tuple[int, int], str] = {}

    def is_untouched(self, receipt: Receipt) -> bool:
        return bool(receipt.stamp) and receipt.stamp == self._input.stamp

    def changed(self, receipts: list[Receipt], executor: Executor) -> list[Receipt]:
        doubted = [receipt for receipt in receipts if not self.is_untouched(receipt)]
        unknown = {(receipt.begin, receipt.end) for receipt in doubted} - set(self.digests)
        futures = {bounds: executor.submit(self._input.digest, *bounds) for bounds in unknown}
        self.digests |= {bounds: future.result() for bounds, future in futures.items()}
        return [receipt for receipt in doubted if self.digests[receipt.begin, receipt.end] != receipt.digest]


class Earlier:
    def __init__(self, source: Input, staging: Staging) -> None:
        self.input, self.staging = source, staging
        self._stretches = Stretches(source)
        self._intact: set[StoredFile] = set()

    def trust(self, manifest: Manifest) -> None:
        """Neither its files nor the input's old bytes are read again, but for its first and last part."""
        self._stretches.digests |= {(receipt.begin, receipt.end): receipt.digest for receipt in manifest.parts[1:-1]}
        self._intact.update(manifest.files)

    def refuse_if_different(self, earlier: Manifest, executor: Executor) -> None:
        source = self.input
        if "timeline" in earlier.notes:
            difference = f"a skim of {earlier.name}, and not all of it"
        elif source.extent < earlier.extent and source.n_bytes >= earlier.source_bytes:
            held = source.describe(0, earlier.extent)
            difference = f"{source.name} up to {held}, and this conversion would stop sooner (--records)"
        else:
            difference = f"another {source.name}: that one had {earlier.source_bytes:,} bytes, and {source.location} "
            if source.extent < earlier.extent:
                difference += f"has only {source.n_bytes:,}"
            elif changed := self._stretches.changed(earlier.parts, executor):
                difference += f"differs in {source.describe(changed[0].begin, changed[0].end)}"
            else:
                return
        raise DatasetError(
            f"{self.staging.root} already holds {difference}. Nothing was changed. "
            "Convert into another dataset, or replace it with --overwrite."
        )

    def kept_parts(self, parts: list[Part], manifest: Manifest | None, executor: Executor) -> dict[int, Receipt]:
        """Those that need not be converted again: the waiting ones, and those of the commit that is to be updated."""
        kept = {receipt.index: receipt for receipt in self._staged_parts(executor) if self._fits(receipt, parts)}
        if manifest is None:
            return kept
        wanted = [receipt for receipt in manifest.parts if receipt.index not in kept and self._fits(receipt, parts)]
        intact = self.intact([receipt.files for receipt in wanted], executor)
        usable = {receipt.index for receipt, is_usable in zip(wanted, intact, strict=True) if is_usable}
        for receipt, tables in self._published_parts(manifest) if usable else ():
            if receipt.index in usable:
                for file in receipt.files:
                    self.staging.adopt(file)
                self.staging.save_notes(receipt, tables)
                kept[receipt.index] = receipt
        return kept

    def intact(self, groups: list[list[StoredFile]], executor: Executor) -> list[bool]:
        """Whether the published files of each group are as they were written. None is read twice."""
        unread = [files for files in groups if not self._intact.issuperset(files)]
        futures = [executor.submit(_intact_files, self.staging, files) for files in unread]
        self._intact.update(file for future in futures for file in future.result())
        return self.staging.root.each(lambda files: all(map(self._is_still_there, files)), groups)

    def _is_still_there(self, file: StoredFile) -> bool:
        return file in self._intact and is_whole(self.staging.published(file.table), file)

    def _staged_parts(self, executor: Executor) -> list[Receipt]:
        """Those that would be read the same again. A part's last record reaches into the stretch of the next."""
        staged = [receipt for receipt in self.staging.finished_parts() if receipt.end <= self.input.extent]
        changed, same_until = {receipt.index for receipt in self._stretches.changed(staged, executor)}, 0
        for receipt in staged:
            if receipt.begin == same_until and receipt.index not in changed:
                same_until = receipt.end
        return [receipt for receipt in staged if self._stretches.is_untouched(receipt) or receipt.stop <= same_until]

    def _fits(self, receipt: Receipt, parts: list[Part]) -> bool:
        if receipt.index >= len(parts):
            return False
        part = parts[receipt.index]
        saw_other_end = receipt.stop > self.input.extent or (receipt.saw_end and receipt.stop != self.input.extent)
        is_same = (receipt.begin, receipt.end, receipt.options) == (part.begin, part.end, part.options)
        return is_same and not saw_other_end

    def _published_parts(self, manifest: Manifest) -> Iterator[tuple[Receipt, SmallTables]]:
        """The parts of the last commit, with their rows of the small tables."""
        files, n_events = read_small_files(self.staging.root, manifest), 0
        slices = {name: _slices(data, [part.n_rows[name] for part in manifest.parts]) for name, data in files.items()}
        for receipt in manifest.parts if slices else ():
            tables = {name: next(rows) for name, rows in slices.items()}
            yield receipt, tables | {"frames": shift_events(tables["frames"], -n_events)}
            n_events += receipt.counts.get("events", 0)


def _slices(data: memoryview, sizes: list[int]) -> Iterator[pa.Table]:
    """Of a Parquet file, which is never unpacked as a whole: it may have millions of frames."""
    file = parquet.in_memory(data)
    rest, batches = pa.Table.from_batches([], file.schema_arrow), file.iter_batches(use_threads=False)
    for n_rows in sizes:
        while len(rest) < n_rows:
            rest = pa.Table.from_batches([*rest.to_batches(), next(batches)])
        yield rest.slice(0, n_rows)
        rest = rest.slice(n_rows)


def _intact_files(staging: Staging, files: list[StoredFile]) -> list[StoredFile]:
    return [file for file in files if is_intact(staging.published(file.table), file)]
