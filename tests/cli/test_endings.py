"""However a command ends, it ends plainly: soon, with a true status, no traceback and no draft."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import evio2arrow
from tests.build import DATA, file_header, write
from tests.datasets import finish, snapshot, start, wait_until

ENDLESS = "SELECT range AS n FROM range(1000000000000)"
COMMAND = [sys.executable, "-m", "evio2arrow"]
STRIPE = DATA / "run791" / "sro_000791.evio.00000"


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
@pytest.mark.parametrize(
    "query", [ENDLESS, f"SELECT count(*) FROM ({ENDLESS}) WHERE hash(n) = 1"], ids=["rows", "none"]
)
def test_a_signal_stops_a_query_and_leaves_no_draft(run791, tmp_path, query, number, status):
    heeding = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    job = start("sql", run791.path, query, "-o", tmp_path / "rows.csv", before=heeding)
    wait_until(lambda: any(path.suffix == ".csv" for path in tmp_path.iterdir()))
    job.send_signal(number)
    assert (finish(job)[0], list(tmp_path.iterdir())) == (status, [])


def test_a_pipe_gets_the_first_rows_of_an_endless_result_and_may_close(run791):
    job = start("sql", run791.path, ENDLESS)
    assert [job.stdout.readline() for _ in range(2)] == ["n\n", "0\n"]
    job.stdout.close()
    assert (job.wait(60), job.stderr.read()) == (0, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "words", [["sql", "FROM hits"], ["sql", "SELECT 1"], ["stats"], ["check"], ["channels"]], ids=str
)
def test_a_write_that_fails_is_never_status_0(run791, words):
    with Path("/dev/full").open("w") as full:
        job = subprocess.run(
            [*COMMAND, words[0], run791.path, *words[1:]], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (job.returncode, job.stderr) == (2, "error: the output cannot be written: No space left on device.\n")


@pytest.mark.parametrize(
    "words",
    [
        ["convert", DATA / "run791", "--workers", 20],
        ["stats", DATA / "run791", "-o", "s.npz", "--workers", 20],
        ["check", "DATA"],
        ["sql", "DATA", "FROM hits ORDER BY charge", "-o", "o.parquet"],
        ["channels", "DATA"],
        ["coincidences", "DATA", "-o", "e.parquet"],
        ["export", "DATA", "-o", "h.root", "--frames", "1-9"],
        ["dump", "DATA", "--format", "zarr", "--base-dir", "dumps", "--max-frames", 2],
        ["info", STRIPE],
    ],
    ids=lambda words: words[0],
)
def test_commands_work_in_2_gb_of_address_space(run791, tmp_path, words):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2_000_000 << 10,) * 2)

    command = [*COMMAND, *(run791.path if word == "DATA" else str(word) for word in words)]
    clean = {name: value for name, value in os.environ.items() if not name.startswith("MIMALLOC")}
    job = subprocess.run(command, cwd=tmp_path, preexec_fn=limit, capture_output=True, text=True, env=clean)
    assert job.returncode == 0, job.stderr


@pytest.mark.parametrize("name", ["SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU"])
def test_to_slurm_no_memory_is_all_of_it(run791, monkeypatch, name):
    monkeypatch.setenv(name, "0")
    assert run791.sql("SELECT count(DISTINCT (frame, t_ns)) > 1000 FROM hits").item()


def test_info_on_a_dump_points_to_check(cli):
    result = cli("info", min((DATA / "dumps/asdf_n2").glob("*.asdf")))
    assert (result.exit_code, "is a frame dump" in result.stderr) == (2, True)


@pytest.mark.parametrize("source", ["empty_5.evio", DATA / "dumps/asdf_n2"], ids=["no frames", "kotekan's dumps"])
@pytest.mark.parametrize(
    "words",
    [
        ["coincidences"],
        ["channels"],
        ["stats", "-o", "s.npz"],
        ["check"],
        ["export", "-o", "h.root"],
        ["stats", "--time", "0-1"],
    ],
    ids=str,
)
def test_a_dataset_with_no_frames_gives_no_traceback(cli, source, words):
    write(Path("empty_5.evio"), file_header())
    cli("convert", source, "-o", "out")
    result = cli(words[0], "out", *words[1:])
    assert result.exit_code == 0 or (result.exit_code == 2 and result.stderr.startswith("error: out "))


@pytest.mark.parametrize("command", ["convert", "stats", "sql", "info", "channels"])
def test_a_home_folder_that_does_not_exist_is_named(cli, command):
    result = cli(command, "~typo/run")
    assert (result.exit_code, "~typo/run" in result.stderr) == (2, True)


def test_raw_files_below_a_folder_whose_name_is_no_text_are_read(cli, tmp_path):
    folder = shutil.copytree(DATA / "run791", tmp_path / os.fsdecode(b"caf\xe9") / "run791")
    assert [
        cli(*words).exit_code for words in (["stats", folder], ["convert", folder], ["check", "run791.parquet"])
    ] == [0] * 3
    moved = Path("run791.parquet").rename(folder.with_name("moved"))
    result = cli("stats", moved)
    assert (result.exit_code, "UTF-8" in result.stderr) == (2, True)


def test_an_output_never_destroys_data(cli, run791, tmp_path):
    shutil.copytree(run791.path, "data")
    shutil.copy(STRIPE, "raw.csv")
    Path("wires.csv").write_text("roc,port,channel\n7,1,0\n")
    dump = shutil.copy(min((DATA / "dumps/asdf_n2").glob("*.asdf")), "dump.json")
    before = snapshot(tmp_path)
    for target in (
        next(Path("data/hits").rglob("*.parquet")),
        next(Path("data").rglob("*.json")),
        "raw.csv",
        dump,
        "wires.csv",
    ):
        for words in (["sql", "data", "FROM frames"], ["coincidences", "data", "--hits", "h.csv"]):
            assert cli(*words, "--cabling", "wires.csv", "-o", target).exit_code == 2
    assert snapshot(tmp_path) == before


def test_a_dataset_that_passed_through_a_mac_opens_as_before(run791, tmp_path):
    root = shutil.copytree(run791.path, tmp_path / "data")
    for path in list(root.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
    data = evio2arrow.open(root)
    assert (data.check().concerns, data.stats().n_hits, data.hits.collect().height) == ([], 28871, 28871)
