"""What is timed. Each job is one or more whole processes, run in a folder where `data` is the input's dataset."""

import sys
from pathlib import Path
from typing import NamedTuple

HERE, BIN = Path(__file__).parent, Path(sys.executable).parent


class Job(NamedTuple):
    commands: list[list[object]]
    peers: tuple[str, ...] = ()  # or other jobs of ours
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
    convert = ours("convert", raw, "-o", "out")
    against = {"100 holes": "clean stripe", "capture": "clean stripe"}
    if shape in (*against, "300 files", "big-endian", "LZ4", "gzip", "tiny frames", "100 MB frame"):
        return {"convert": Job([convert], (against.get(shape, "pyevio converter"),))}
    if shape == "1,000 frames":
        return _dump_jobs()
    if shape == "3 million frames":
        words = ("check", "stats", "channels", "coincidences", "report", "runs")
        return {"convert": Job([convert])} | {word: Job([ours(word, "data")]) for word in words}
    npz, floor = ("pyevio stats --out",), ("writer alone",) * (shape in ("real rates", "stripe"))
    common = {
        "convert": Job([convert], ("pyevio converter", *floor)),
        "convert, then stats": Job([convert, ours("stats", "out", "--out", "out.npz")], npz),
        "stats": Job([ours("stats", "data", "--out", "out.npz")], npz),
        "stats, raw": Job([ours("stats", raw, "--out", "out.npz")], npz),
        "coincidences, ECAL": Job([_search("--rocs", "7,25")], ("numpy search, ECAL",)),
        "coincidences, all crates": Job([_search()], ("numpy search, all", *("imports alone",) * (shape == "small"))),
    }
    if shape == "stripe":
        return common | _selection_jobs()
    return common | _other_jobs(raw) if shape in ("real rates", "small") else common


def _search(*words):
    return ours("coincidences", "data", *words, "-o", "out.parquet")


def _selection_jobs():
    twentieth = ("--frames", "20000-22219")
    return {
        "channels": Job([ours("channels", "data")], ("imports alone",)),
        "stats, a twentieth": Job([ours("stats", "data", *twentieth, "--out", "out.npz")], ("stats",)),
        "skim, a twentieth": Job([ours("skim", "data", *twentieth, "-o", "out")], ("convert",)),
    }


def _other_jobs(raw):
    opened, imports = "evio2arrow.open('data')", ("imports alone",)
    stats, npz = ("pyevio stats",), ("pyevio stats --out",)
    one_channel = "SELECT avg(charge) FROM hits WHERE roc = 7 AND port = 3 AND channel = 5"
    return {
        "convert (Python)": Job([python(f"evio2arrow.convert({str(raw)!r}, 'out')")], ("pyevio converter",)),
        "convert --dcrb": Job([ours("convert", raw, "-o", "out", "--dcrb")]),
        "stats (Python)": Job([python(f"{opened}.stats().save('out.npz')")], npz),
        "read_batches (Python)": Job(
            [python(f"for _ in evio2arrow.read_batches({str(raw)!r}): pass")], ("pyevio decoder",)
        ),
        "coincidences, ECAL (Python)": Job([python(f"{opened}.coincidences(rocs=[7, 25])")], ("numpy search, ECAL",)),
        "calibrate": Job([ours("calibrate", "data", "--rocs", "7,25", "-o", "out.csv")]),
        "coincidences, calibrated": Job([_search("--calibration", "offsets.csv")], ("coincidences, all crates",)),
        "channels": Job([ours("channels", "data")], imports),
        "channels (Python)": Job([python(f"{opened}.channels()")], imports),
        "channels (SQL)": Job([ours("sql", "data", "FROM channels()")], imports),
        "check": Job([ours("check", "data")], stats),
        "check, raw": Job([ours("check", raw)], stats),
        "info": Job([ours("info", raw)]),
        "runs": Job([ours("runs", "data")], imports),
        "report": Job([ours("report", "data", "-o", "out.html")]),
        "export": Job([ours("export", "data", "-o", "out.root")]),
        "merge": Job([ours("merge", "data", "-o", "out")], imports),
        "charge_hist (SQL)": Job([ours("sql", "data", "FROM charge_hist()", "-o", "out.parquet")], stats),
        "one channel (SQL)": Job([ours("sql", "data", one_channel)], imports),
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
