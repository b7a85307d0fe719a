"""What is timed. Each job is one or more whole processes, run in a folder where `data` is the input's dataset."""

import sys
from pathlib import Path
from typing import NamedTuple

HERE, BIN = Path(__file__).parent, Path(sys.executable).parent


class Job(NamedTuple):
    commands: list[list[object]]
    peers: tuple[str, ...] = ()
    fresh: tuple[str, ...] = ("out",)  # removed before each timing
    prints_its_time: bool = False


def ours(*words):
    return [BIN / "evio2arrow", *words]


def python(code):
    return [sys.executable, "-c", f"import evio2arrow\n{code}"]


def script(name, *words):
    return [sys.executable, HERE / name, *words]


def peers(raw, workers):
    return {
        "pyevio stats": Job([[BIN / "pyevio", "stats", "-w", workers, raw]]),
        "pyevio stats --out": Job([[BIN / "pyevio", "stats", "-w", workers, raw, "--out", "out.npz"]]),
        "pyevio converter": Job([script("peers/convert.py", raw, "out", workers)]),
        "pyevio decoder": Job([script("peers/read_hits.py", raw)]),
        "numpy search, ECAL": Job([script("peers/coincidences.py", raw, "7,25", workers)]),
        "numpy search, all": Job([script("peers/coincidences.py", raw, "all", workers)]),
        "imports alone": Job([[sys.executable, "-c", "import duckdb, pyarrow, typer"]]),
        "writer alone": Job([script("floor.py", "data", workers)], prints_its_time=True),
        "clean stripe": Job([ours("convert", "clean", "-o", "out")]),
        **{f"{kind} loop": Job([script("peers/dump.py", "data", kind, "out")]) for kind in ("asdf", "zarr")},
        **{f"{kind} reading loop": Job([script("peers/read_dumps.py", kind, kind)]) for kind in ("asdf", "zarr")},
    }


def jobs(shape, raw):
    stats, npz, uncached = ("pyevio stats",), ("pyevio stats --out",), ("out", "data/_cache")
    convert, first_stats = ours("convert", raw, "-o", "out"), ours("stats", "data", "--out", "out.npz")
    if shape == "100 holes":
        return {"convert": Job([convert], ("clean stripe",))}
    if shape in ("300 files", "big-endian", "LZ4", "gzip", "tiny frames", "100 MB frame"):
        return {"convert": Job([convert], ("pyevio converter",))}
    if shape == "1,000 frames":
        return _dump_jobs()
    floor = ("writer alone",) if shape == "stripe" else ()
    common = {
        "convert": Job([convert], (*stats, "pyevio converter", *floor)),
        "stats": Job([first_stats], npz, uncached),
        "stats, raw": Job([ours("stats", raw, "--out", "out.npz")], npz),
        "coincidences, ECAL": Job(
            [ours("coincidences", "data", "--rocs", "7,25", "-o", "out.parquet")], ("numpy search, ECAL",)
        ),
    }
    if shape not in ("stripe", "small"):
        return common
    opened, imports = "evio2arrow.open('data')", ("imports alone",)
    return common | {
        "convert (Python)": Job([python(f"evio2arrow.convert({str(raw)!r}, 'out')")], stats),
        "convert --dcrb": Job([[*convert, "--dcrb"]]),
        "convert, then stats": Job([convert, ours("stats", "out", "--out", "out.npz")], npz),
        "stats (Python)": Job([python(f"{opened}.stats().save('out.npz')")], npz, uncached),
        "stats, second time": Job([first_stats], npz),
        "report, after stats": Job([ours("report", "data", "-o", "out.html")]),
        "export, after stats": Job([ours("export", "data", "-o", "out.root")]),
        "read_batches (Python)": Job(
            [python(f"for _ in evio2arrow.read_batches({str(raw)!r}): pass")], ("pyevio decoder",)
        ),
        "coincidences, ECAL (Python)": Job([python(f"{opened}.coincidences(rocs=[7, 25])")], ("numpy search, ECAL",)),
        "coincidences, all crates": Job([ours("coincidences", "data", "-o", "out.parquet")], ("numpy search, all",)),
        "channels": Job([ours("channels", "data")]),
        "channels (SQL)": Job([ours("sql", "data", "FROM channels()")]),
        "check": Job([ours("check", "data")], stats),
        "check, raw": Job([ours("check", raw)], stats),
        "info": Job([ours("info", raw)]),
        "charge_hist (SQL)": Job([ours("sql", "data", "FROM charge_hist()", "-o", "out.parquet")], stats),
        "one channel (SQL)": Job(
            [ours("sql", "data", "SELECT avg(charge) FROM hits WHERE roc = 7 AND port = 3 AND channel = 5")], imports
        ),
        "one frame (SQL)": Job([ours("sql", "data", "FROM hits WHERE frame = 100")], imports),
        "one frame (Polars)": Job([python(f"{opened}.hits.filter(frame=100).collect()")], imports),
        "--help": Job([ours("--help")], imports),
    }


def _dump_jobs():
    found = {}
    for kind in ("asdf", "zarr"):
        dump = ours("dump", "data", "--format", kind, "--base-dir", kind)
        found[f"dump, {kind}"] = Job([dump], (f"{kind} loop",), (kind,))
        found[f"convert, {kind} dumps"] = Job([ours("convert", kind, "-o", "out")], (f"{kind} reading loop",))
    return found
