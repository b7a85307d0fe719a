"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Sources = Annotated[list[str], Argument(metavar="SOURCE...", help="Datasets, or raw EVIO files or folders.")]
Datasets = Annotated[list[str], Argument(metavar="DATASET...", help="One converted dataset, or several as one.")]
Run = Annotated[int | None, Option(min=0, metavar="N", help="The run, where there are several.")]
Frames = Annotated[str | None, Option(metavar="LIST", help="Only these frames, such as 100-200,350.")]
Time = Annotated[str | None, Option(metavar="FROM-TO", help="Only these seconds of the run, such as 1.5-3.")]
Rocs = Annotated[str | None, Option(metavar="LIST", help="Only these crates, such as 7,25 or ecal,pcal.")]
Workers = Annotated[int | None, Option(min=1, metavar="N", help="Default: the CPUs that this process may use.")]
Records = Annotated[int | None, Option(min=1, metavar="N", help="Read only the first N records of each raw file.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Read raw files on this Dask cluster.")]
Exclude = Annotated[str | None, Option(metavar="FILE|hot", help="Leave out these channels.")]
MinCharge = Annotated[int, Option(min=0, metavar="ADC", help="Leave out hits with less charge.")]
TickNs = Annotated[float, Option(metavar="NS", help="The length of a timestamp tick.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
ResultFile = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Save as .parquet, .csv or .json.")]
Cabling = Annotated[Path | None, Option(metavar="FILE", help="A translation table with crate, slot and channel.")]
