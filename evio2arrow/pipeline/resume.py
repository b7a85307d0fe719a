"""What earlier conversions left of an input, and whether it still holds. An input is known by its content."""

from collections.abc import Iterator
from concurrent.futures import Executor

from evio2arrow import schema
from evio2arrow.errors import DatasetError
from evio2arrow.pipeline.part import Input, Part, shift_events
from evio2arrow.store import parquet
from evio2arrow.store.manifest import Manifest, Receipt, StoredFile, new_digest
from evio2arrow.store.staging import SmallTables, Staging, is_whole


class Earlier:
    def __init__(self, source: Input, staging: Staging) -> None:
        self.input, self.staging = source, staging
        self._digests: dict[tuple[int, int], str] = {}

    def refuse_if_different(self, earlier: Manifest, executor: Executor) -> None:
        source = self.input
        if source.extent < earlier.extent and source.n_bytes >= earlier.source_bytes:
            held = source.describe(0, earlier.extent)
            difference = f"{source.name} up to {held}, and this conversion would stop sooner (--records)"
        else:
            difference = f"another {source.name}: that one had {earlier.source_bytes:,} bytes, and {source.location} "
            if source.extent < earlier.extent:
                difference += f"has only {source.n_bytes:,}"
            elif changed := self._changed(earlier.parts, executor):
                difference += f"differs in {source.describe(changed[0].begin, changed[0].end)}"
            else:
                return
        raise DatasetError(
            f"{self.staging.root} already holds {difference}. Nothing was changed. "
            "Convert into another dataset, or replace it with --overwrite."
        )

    def _changed(self, receipts: list[Receipt], executor: Executor) -> list[Receipt]:
        """Those whose stretch of the input is no longer what they read. A copied or touched file is read to know."""
        doubted = [receipt for receipt in receipts if not self._is_untouched(receipt)]
        unknown = {(receipt.begin, receipt.end) for receipt in doubted} - set(self._digests)
        futures = {bounds: executor.submit(self.input.digest, *bounds) for bounds in unknown}
        self._digests |= {bounds: future.result() for bounds, future in futures.items()}
        return [receipt for receipt in doubted if self._digests[receipt.begin, receipt.end] != receipt.digest]

    def kept_parts(self, parts: list[Part], manifest: Manifest | None, executor: Executor) -> dict[int, Receipt]:
        """Those that need not be converted again: the waiting ones, and those of the commit that is to be updated."""
        kept = {receipt.index: receipt for receipt in self._staged_parts(executor) if self._fits(receipt, parts)}
        for receipt, tables in self._published_parts(manifest) if manifest else ():
            if receipt.index not in kept and self._fits(receipt, parts):
                for file in receipt.files:
                    self.staging.adopt(file)
                self.staging.save_notes(receipt, tables)
                kept[receipt.index] = receipt
        return kept

    def are_published(self, files: list[StoredFile]) -> bool:
        return all(self.staging.root.each(lambda file: is_whole(self.staging.published(file.table), file), files))

    def _staged_parts(self, executor: Executor) -> list[Receipt]:
        """Those that would be read the same again. A part's last record reaches into the stretch of the next."""
        staged = [receipt for receipt in self.staging.finished_parts() if receipt.end <= self.input.extent]
        changed, same_until = {receipt.index for receipt in self._changed(staged, executor)}, 0
        for receipt in staged:
            if receipt.begin == same_until and receipt.index not in changed:
                same_until = receipt.end
        return [receipt for receipt in staged if self._is_untouched(receipt) or receipt.stop <= same_until]

    def _is_untouched(self, receipt: Receipt) -> bool:
        return bool(receipt.stamp) and receipt.stamp == self.input.stamp

    def _fits(self, receipt: Receipt, parts: list[Part]) -> bool:
        if receipt.index >= len(parts):
            return False
        part = parts[receipt.index]
        saw_other_end = receipt.stop > self.input.extent or (receipt.saw_end and receipt.stop != self.input.extent)
        is_same = (receipt.begin, receipt.end, receipt.options) == (part.begin, part.end, part.options)
        return is_same and not saw_other_end

    def _published_parts(self, manifest: Manifest) -> Iterator[tuple[Receipt, SmallTables]]:
        """The parts of the last commit that are still whole, with their rows of the small tables."""
        rest, n_events = self._published_small_tables(manifest), 0
        for receipt in manifest.parts if rest else ():
            tables = {name: rest[name].slice(0, n_rows) for name, n_rows in receipt.n_rows.items()}
            rest = {name: rest[name].slice(n_rows) for name, n_rows in receipt.n_rows.items()}
            if self.are_published(receipt.files):
                yield receipt, tables | {"frames": shift_events(tables["frames"], -n_events)}
            n_events += receipt.counts.get("events", 0)

    def _published_small_tables(self, manifest: Manifest) -> SmallTables:
        """None of them, if one is not as it was written: its rows would pass for good ones in the next commit."""
        tables = SmallTables()
        for file in manifest.own_files:
            if file.table in schema.SMALL_TABLES:
                place = self.staging.published(file.table) / file.name
                if place.entry() is None or new_digest(data := place.read()).hexdigest() != file.digest:
                    return {}
                tables[file.table] = parquet.decode(data)
        return tables
