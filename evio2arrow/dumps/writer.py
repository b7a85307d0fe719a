"""Put frames on disk under their names: one at a time, or as a counted series."""

import errno
import itertools
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from operator import call
from pathlib import Path

from evio2arrow.drafts import draft_in
from evio2arrow.dumps.frames import Frame, N2Frame
from evio2arrow.dumps.names import MAX_COUNTER, DumpName, Format
from evio2arrow.errors import DatasetError, UsageError
from evio2arrow.parallel.workers import executor_for, map_in_order


@dataclass(frozen=True)
class DumpTarget:
    """Where and how dumps are written. It has no state, so threads and processes can share it."""

    base_dir: str | Path
    file_name: str
    format: Format
    _: KW_ONLY
    prefix_hostname: bool = True
    level: int = 9  # of zlib or of Blosc zstd
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.format not in ("asdf", "zarr"):
            raise UsageError(f"The format is {self.format!r}. Choose asdf or zarr.")
        if type(self.level) is not int or not 0 <= self.level <= 9:
            raise UsageError(f"The compression level is {self.level!r}. Choose an integer from 0 to 9.")
        if self.file_name[:2] in ("", "._") or not self.file_name.isprintable() or {"/", "\\"} & set(self.file_name):
            raise UsageError(f"file_name is {self.file_name!r}. Give a plain name; the folder is base_dir.")

    def path(self, counter: int) -> Path:
        if not 0 <= counter <= MAX_COUNTER:
            raise UsageError(f"The dump counter is {counter}. It must be from 0 to {MAX_COUNTER:,}.")
        prefix = f"{socket.gethostname()}_{self.file_name}" if self.prefix_hostname else self.file_name
        return Path(self.base_dir, str(DumpName(prefix, counter, self.format)))

    def write(self, frame: Frame, counter: int) -> Path:
        """Write one frame under this counter. The dump appears whole or not at all."""
        path = self.path(counter)
        if not self.overwrite and os.path.lexists(path):
            raise DatasetError(f"{path} exists and was not changed. Write elsewhere, or ask to overwrite.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft_in(path.parent) as new:
                self._encode(new, frame, counter)
                self._publish(new, path)
        except OSError as error:
            raise DatasetError(f"Cannot write {path}: {error.strerror}.") from error
        return path

    def _encode(self, path: Path, frame: Frame, counter: int) -> None:
        # Imported here so that importing the package stays cheap, and needs no extra.
        if self.format == "asdf":
            from evio2arrow.dumps.asdf_write import write_asdf

            write_asdf(path, frame, counter, self.level)
        elif isinstance(frame, N2Frame):
            raise UsageError("A Zarr dump holds CHORD frames only. Write N2 frames as ASDF.")
        else:
            from evio2arrow.dumps.zarr_write import write_zarr

            write_zarr(path, frame, self.level)

    def _publish(self, new: Path, path: Path) -> None:
        if self.format == "asdf" and not self.overwrite:
            _add_file(new, path)
        elif self.format == "zarr" and self.overwrite and os.path.lexists(path):
            _replace_store(new, path)
        else:
            new.replace(path)  # never replaces a folder that holds anything


def _add_file(new: Path, path: Path) -> None:
    try:
        path.hardlink_to(new)  # unlike a rename, fails if another writer got there first
    except OSError:
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, "it exists and was not changed") from None
        new.rename(path)  # FAT, SMB and many FUSE mounts have no hard links


def _replace_store(new: Path, path: Path) -> None:
    with draft_in(path.parent) as old:
        try:
            path.rename(old)
            new.rename(path)
        finally:
            if not os.path.lexists(path):
                old.rename(path)


class DumpWriter:
    """Numbers frames from 0 and writes them, as kotekan's asdfFileWrite and gdalFileWrite stages do."""

    def __init__(
        self,
        base_dir: str | Path,
        file_name: str,
        format: Format,
        *,
        prefix_hostname: bool = True,
        max_frames: int = -1,
        skip_writing: bool = False,
        level: int = 9,
        overwrite: bool = False,
    ) -> None:
        self.target = DumpTarget(
            base_dir, file_name, format, prefix_hostname=prefix_hostname, level=level, overwrite=overwrite
        )
        self.max_frames = max_frames  # negative for no limit
        self.skip_writing = skip_writing
        self.n_frames = 0  # consumed so far

    @property
    def done(self) -> bool:
        return 0 <= self.max_frames <= self.n_frames

    def write(self, frame: Frame) -> Path | None:
        """Consume one frame and return its dump, or None with `skip_writing`."""
        if self.done:
            raise UsageError(f"This writer has taken its max_frames of {self.max_frames}. Stop when it is done.")
        path = self._write(frame, self.n_frames)
        self.n_frames += 1
        return path

    def write_all(self, frames: Iterable[Frame], workers: int = 1) -> Iterator[Path | None]:
        """Consume frames until they end or `max_frames` is reached, compressing on `workers` threads.

        Yields what `write` would return, in order; nothing happens unless it is iterated.
        """
        if workers < 1:
            raise UsageError(f"workers is {workers}. It must be at least 1.")
        n_wanted = None if self.max_frames < 0 else max(0, self.max_frames - self.n_frames)

        def jobs() -> Iterator[Callable[[], Path | None]]:
            for frame in itertools.islice(frames, n_wanted):
                self.n_frames += 1
                yield partial(self._write, frame, self.n_frames - 1)

        with executor_for(None, workers) as pool:
            yield from map_in_order(pool, call, jobs(), 2 * workers)

    def _write(self, frame: Frame, counter: int) -> Path | None:
        return None if self.skip_writing else self.target.write(frame, counter)
