import json
import os
import pickle
import shutil

import duckdb
import numpy as np
import polars as pl
import pyarrow.dataset
import pytest
from pyevio import EvioFile
from pyevio.decoders import fadc250_stream

import evio2arrow
from evio2arrow import errors
from evio2arrow.parallel.workers import count_workers
from evio2arrow.simulate import Crate, Scenario, true_hits, write_run
from tests import build
from tests.build import COLUMNS, DATA, Stream, rows_of

TRUTH = rows_of(pl.read_parquet(DATA / "run791_truth.parquet"))
ONE_FRAME = build.block([build.frame(1, [Stream(7, {1: [5]})])])


def test_the_sample_run_converts_to_its_truth(run791):
    assert rows_of(run791.hits) == TRUTH
    assert run791.frames.collect().height == 97
    assert dict(run791.hits.collect_schema()) == {
        **dict.fromkeys(["frame", "timestamp", "t_ns", "charge", "run"], pl.Int64),
        **dict.fromkeys(["roc", "stream", "port", "channel"], pl.Int32),
        "file": pl.String,
    }


def test_three_libraries_read_the_dataset_without_us(run791):
    folder = f"{run791.path}/hits/"
    tables = [
        pl.scan_parquet(folder).collect(),
        duckdb.sql(f"FROM '{folder}**/*.parquet'").pl(),
        pl.DataFrame(pyarrow.dataset.dataset(folder, partitioning="hive").to_table()),
    ]
    for table in tables:
        assert rows_of(table) == TRUTH
        assert set(table.select("run", "file").rows()) == {(791, f"sro_000791.evio.0000{n}") for n in range(4)}


def test_read_batches_streams_the_hits_and_writes_nothing(cli, tmp_path):
    assert rows_of(evio2arrow.read_batches(DATA / "run791").read_all()) == TRUTH
    assert not list(tmp_path.iterdir())


def test_read_batches_warns_of_damage(tmp_path):
    with pytest.warns(UserWarning, match="100 bytes were skipped"):
        evio2arrow.read_batches(build.write(tmp_path / "a.evio", bytes(100) + ONE_FRAME)).read_all()


def pyevio_hits(path):
    with EvioFile(str(path)) as file:
        records = [file.get_record(index) for index in range(file.record_count)]
        events = [
            np.array(fadc250_stream.event_words(record.buffer, *place, file.header.endian))
            for record in records
            for place in record.get_event_offsets()
        ]
    decoded = fadc250_stream.decode_frames(events)
    timestamps = decoded.frames["timestamp"][decoded.event_index]
    return pl.DataFrame({name: timestamps if name == "timestamp" else getattr(decoded, name) for name in COLUMNS})


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"n_stripes": 3, "crates": (Crate(1000, ((31,), (2, 7, 9))), Crate(1, ((4,),))), "first_frame": 77},
        {"container": "lz4", "byte_order": ">", "n_stripes": 1},
    ],
    ids=["like run 791", "other crates", "big-endian lz4"],
)
def test_simulated_runs_agree_with_their_truth_and_with_pyevio(tmp_path, monkeypatch, changes):
    monkeypatch.setattr("evio2arrow.pipeline.evio_input.MIN_PART_BYTES", 1 << 15)
    scenario = Scenario(n_frames=60, hits_per_frame=400, dcrb_words_per_frame=500, frames_per_record=4, **changes)
    paths = write_run(tmp_path / "raw", scenario)
    hits = rows_of(evio2arrow.convert(paths, tmp_path / "out").hits)
    assert hits == rows_of(true_hits(scenario))
    assert hits == rows_of(pl.concat(map(pyevio_hits, paths)))


def test_the_files_do_not_depend_on_the_number_of_workers(tmp_path, monkeypatch):
    monkeypatch.setattr("evio2arrow.pipeline.evio_input.MIN_PART_BYTES", 1 << 15)
    contents = []
    for workers in (1, 5):
        evio2arrow.convert(DATA / "run791", root := tmp_path / str(workers), workers=workers)
        contents.append({path.relative_to(root): path.read_bytes() for path in root.rglob("*.parquet")})
    assert contents[0] == contents[1]
    assert len(contents[0]) > 20


def test_many_workers_on_much_input_are_processes_with_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr("evio2arrow.parallel.workers.BYTES_PER_PROCESS", 1 << 16)
    monkeypatch.setattr("evio2arrow.parallel.workers.MAX_THREADS", 1)
    monkeypatch.setattr("evio2arrow.pipeline.evio_input.PartDecoder", None)  # so this process cannot decode
    assert rows_of(evio2arrow.convert(DATA / "run791", tmp_path / "out", workers=2).hits) == TRUTH


def test_the_dataset_is_named_after_the_folder_or_the_run(cli, tmp_path):
    shutil.copytree(DATA / "run791", tmp_path / "raw" / "beam")
    result = cli("convert", "raw/beam/")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "Next: evio2arrow stats beam.parquet")
    assert cli("convert", "raw/beam/sro_000791.evio.00002").exit_code == 0
    assert sorted(os.listdir()) == ["beam.parquet", "raw", "run791.parquet"]  # noqa: PTH208


def test_a_second_conversion_changes_nothing(cli, tmp_path):
    def state():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.is_file()}

    cli("convert", DATA / "run791")
    before, result = state(), cli("convert", DATA / "run791")
    assert (result.exit_code, result.stdout.count("already done"), state()) == (0, 4, before)


PRESTART = build.block([build.bank(0xFFD1, 1, 0, [0, 42, 1])])


@pytest.mark.parametrize(
    ("folder", "name", "start", "options", "run"),
    [
        ("run7", "sro_000791.evio.00003", PRESTART, {"run": 5}, 5),
        ("run7", "sro_000791.evio.00003", PRESTART, {}, 791),
        ("run7", "data.evio.3", PRESTART, {}, 42),
        ("run7", "data.evio.3", b"", {}, 7),
        ("beam", "data.evio.1.3", b"", {}, 0),
        ("run7", "beam_thread2_file0003.evio", b"", {}, 7),
    ],
)
def test_the_run_comes_from_the_option_name_prestart_or_folder(tmp_path, folder, name, start, options, run):
    path = build.write(tmp_path / folder / name, start + ONE_FRAME)
    assert evio2arrow.convert(path, tmp_path / "out", **options).runs == [run]


def test_later_splits_share_the_first_ones_prestart(tmp_path):
    build.write(tmp_path / "run7" / "data.evio.0", PRESTART + ONE_FRAME)
    later = build.write(tmp_path / "run7" / "data.evio.10", ONE_FRAME)
    assert evio2arrow.convert(later, tmp_path / "out").runs == [42]


def test_a_folder_gives_its_evio_files_in_natural_order(cli, tmp_path):
    for number, name in enumerate(("a_5.evio.10", "a_5.evio.2", "no suffix")):
        build.write(tmp_path / "raw" / name, build.block([build.frame(number, [Stream(7, {1: [5]})])]))
    for name in ("a_5.evio.log", "notes.txt", "a_5.evio.2.md5", "._a_5.evio.2"):
        build.write(tmp_path / "raw" / name, b"some text")
    build.write(tmp_path / "raw" / "a_5.evio.3", b"")
    result = cli("convert", "raw")
    assert result.exit_code == 0
    assert [line.split("  ")[0] for line in result.stdout.splitlines()[:3]] == [
        "a_5.evio.2",
        "a_5.evio.10",
        "no suffix",
    ]
    assert result.stderr == "warning: raw/a_5.evio.3 is empty and was passed over.\n"


@pytest.mark.parametrize("name", ['it\'s "a" [b] {c}*?.evio', "замер 測定 100%=x;#\\.evio", "[red]x%41.evio"])
def test_any_name_stays_as_it_is(cli, tmp_path, name):
    path, root = build.write(tmp_path / name / name, ONE_FRAME), name.replace("\\", "").replace("=", "") + ".out"
    assert name in cli("convert", path.parent, "-o", root).stdout
    data = evio2arrow.open(root)
    assert data.sql("SELECT file FROM hits").item() == data.hits.select("file").collect().item() == name
    assert pl.scan_parquet(f"{root}/hits/", glob=False, hive_partitioning=True).select("file").collect().item() == name
    assert root in cli("check", root).stdout
    assert {finding["file"] for finding in json.loads(cli("check", root, "--json").stdout)["findings"]} == {name}
    assert cli("stats", path, "--file", name).exit_code == 0


def test_each_bad_input_gets_a_line_and_the_others_are_converted(cli, tmp_path):
    (tmp_path / "empty").mkdir()
    build.write(tmp_path / "notes.txt", b"some text " * 9)
    result = cli("convert", "absent", "empty", "notes.txt", DATA / "run791", "-o", "out")
    assert result.exit_code == 2
    assert result.stderr.splitlines() == [
        "error: absent does not exist.",
        "error: empty is empty.",
        "error: notes.txt is not an EVIO file: it has no EVIO header and no frame.",
    ]
    assert rows_of(evio2arrow.open("out").hits) == TRUTH


def test_a_folder_that_is_not_ours_is_left_alone(cli, tmp_path):
    build.write(tmp_path / "thesis" / "chapter1.tex", b"text")
    result = cli("convert", DATA / "run791", "-o", "thesis", "--overwrite")
    assert (result.exit_code, "not an evio2arrow dataset" in result.stderr) == (2, True)
    assert [path.name for path in (tmp_path / "thesis").iterdir()] == ["chapter1.tex"]


def test_damage_gives_status_1_also_the_second_time(cli, tmp_path):
    path = build.write(tmp_path / "a_5.evio", ONE_FRAME + bytes(100) + ONE_FRAME)
    for _ in range(2):
        result = cli("convert", path)
        assert (result.exit_code, "100 bytes were skipped" in result.stderr) == (1, True)


def test_workers_follow_the_slurm_allocation(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "6")
    assert count_workers(None) == 6


def test_errors_survive_the_way_from_a_worker():
    for kind in errors.Evio2ArrowError.__subclasses__():
        copy = pickle.loads(pickle.dumps(kind("what and where")))
        assert (type(copy), str(copy)) == (kind, "what and where")
