"""A dataset's frames as dumps."""

from pathlib import Path
from typing import TYPE_CHECKING

from evio2arrow.api.tables import Tables
from evio2arrow.source.door import open_dataset

if TYPE_CHECKING:
    from evio2arrow.dumps import Format


class Dumping(Tables):
    def dump(
        self,
        base_dir: str | Path,
        format: "Format",
        *,
        run: int | None = None,
        file_name: str | None = None,
        prefix_hostname: bool = True,
        first_frame: int | None = None,
        last_frame: int | None = None,
        max_frames: int = -1,
        skip_writing: bool = False,
        level: int = 9,
        overwrite: bool = False,
        workers: int | None = None,
    ) -> list[Path]:
        """Writes each frame of one run as an ASDF file or a Zarr store, in frame order, and returns their paths."""
        from evio2arrow.dumps import DumpWriter
        from evio2arrow.export.dump_series import DumpSeries, default_file_name

        source = open_dataset(self._root, self._run if run is None else run, one_run=True, workers=workers)
        writer = DumpWriter(
            base_dir,
            default_file_name(source) if file_name is None else file_name,
            format,
            prefix_hostname=prefix_hostname,
            max_frames=max_frames,
            skip_writing=skip_writing,
            level=level,
            overwrite=overwrite,
        )
        return DumpSeries(source, [], writer, first_frame, last_frame).write()
