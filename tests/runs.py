"""Small runs with known contents, for questions that need a whole dataset."""

import json
import random
import shutil

import polars as pl

import evio2arrow
from evio2arrow.simulate import Crate, Scenario, true_hits, true_slices, write_run
from tests.build import Stream, frame, hit, sro_bytes, write

PERIOD = 65536
PERIOD_S = PERIOD * 1e-9
CRATES = (Crate(7, ((1, 3), (2,))), Crate(9, ((5,), (4, 6))), Crate(44, ((3, 5),), module=1))


def scenario(**changes):
    small = {
        "n_frames": 120,
        "crates": CRATES,
        "hits_per_frame": 40,
        "dcrb_words_per_frame": 20,
        "frames_per_record": 3,
    }
    return Scenario(**(small | changes))


def simulated(folder, scenario, **options):
    """The dataset, its true hits and its true live slices."""
    write_run(folder / "raw", scenario)
    data = evio2arrow.convert(folder / "raw", folder / "out", **options)
    return data, pl.DataFrame(true_hits(scenario, epochs=True)), pl.DataFrame(true_slices(scenario))


def streams(seed, rocs=(7, 9), n_hits=3):
    """Each seed gives other hits, and as many."""
    dice = random.Random(str(seed))
    return [
        Stream(roc, {1: [hit(c, 4 * dice.randrange(16384), dice.randrange(1, 999)) for c in range(n_hits)]})
        for roc in rocs
    ]


def frames(numbers, salt="", stamp=lambda number: number * PERIOD):
    return [frame(number % 2**32, streams(f"{salt}{number}"), stamp(number)) for number in numbers]


def convert_files(folder, *files):
    """Each file is a list of events."""
    for index, events in enumerate(files):
        write(folder / f"raw/sro_000005.evio.{index:05d}", sro_bytes(events))
    return evio2arrow.convert(folder / "raw", folder / "out")


def as_format_1(root, pattern="*"):
    """Takes the counts from the inputs of these names, as if the first release had converted them."""
    counts = ("scalers", "spectra", "dcrb_occupancy")
    for path in root.glob(f"_manifests/*/{pattern}.json"):
        manifest = json.loads(path.read_text())
        for holder, key in [(manifest, "own_files"), *((part, "files") for part in manifest["parts"])]:
            holder[key] = [file for file in holder[key] if file[0] not in counts]
        kept = {
            key: manifest[key]
            for key in ("kind", "run", "name", "source", "source_bytes", "extent", "parts", "own_files")
        }
        path.write_text(json.dumps(kept | {"format_version": 1}))
    for folder in [folder for table in counts for folder in root.glob(f"{table}/*/file={pattern}")]:
        shutil.rmtree(folder)
    return evio2arrow.open(root)


def concerns(data):
    return [(row["name"], row["count"]) for row in data.check().concerns]
