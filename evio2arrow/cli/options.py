"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evio2arrow.errors import UsageError

Sources = Annotated[list[str], Argument(metavar="SOURCE...", help="A dataset, or raw EVIO files or folders.")]
DatasetPath = Annotated[str, Argument(metavar="DATASET", help="A converted dataset.")]
Run = Annotated[int | None, Option(min=0, metavar="N", help="The run, where there are several.")]
Workers = Annotated[int | None, Option(min=1, metavar="N", help="Default: the CPUs that this process may use.")]
Records = Annotated[int | None, Option(min=1, metavar="N", help="Read only the first N records of each raw file.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run the parts on this Dask cluster.")]
TickNs = Annotated[float, Option(metavar="NS", help="The length of a timestamp tick.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
ResultFile = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Save as .parquet, .csv or .json.")]
Cabling = Annotated[Path | None, Option(metavar="FILE", help="A translation table with crate, slot and channel.")]


def refuse_overwriting(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise UsageError(f"{path} is named twice, and would be overwritten. Save under another name.")
        taken.add(path.resolve())
