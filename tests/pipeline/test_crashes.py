"""However a conversion ends, a glob sees each table of an input whole or not at all, and the next one completes it."""

import os
import shutil
import signal

import pytest

import evio2arrow
from tests.build import rows_of, write
from tests.datasets import (
    NAME,
    TABLES,
    CountingThreads,
    finish,
    globbed,
    globbed_hits,
    killed_at_each_step,
    signal_after_parts,
    snapshot,
    start,
    tables_of,
    write_stripe,
)
from tests.datasets import small_parts as small_parts

pytestmark = [pytest.mark.usefixtures("small_parts"), pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.mark.parametrize("case", ["new", "grown", "overwritten"])
def test_sigkill_at_any_step_loses_nothing(tmp_path, case):
    original, overwrite = tmp_path / "original", case == "overwritten"
    original.mkdir()
    old, own = {}, f"dcrb_hits/run=7/file={NAME}/notes.txt"
    if case != "new":
        evio2arrow.convert(write_stripe(tmp_path, 21, seed=int(overwrite))[0], original, dcrb=overwrite)
        write(original / own, b"mine")
        old = tables_of(original)
    file, hits = write_stripe(tmp_path, 24 if case == "grown" else 15)
    evio2arrow.convert(file, tmp_path / "fresh")
    new = tables_of(tmp_path / "fresh")
    statement = f"evio2arrow.convert({str(file)!r}, root, overwrite={overwrite}, dcrb=False, workers=1)"
    roots = killed_at_each_step(original, statement)
    for root in roots:
        seen = {table: rows.rows() for table in TABLES if (rows := globbed(root, table)) is not None}
        assert all(rows in (old.get(table), new[table]) for table, rows in seen.items())
        if list(root.glob("_manifests/*/*.json")):
            assert seen in (old, new)
        else:
            assert list(root.glob("_work/*"))
        evio2arrow.convert(file, root, overwrite=overwrite, dcrb=False)
        assert (tables_of(root), globbed(root, "dcrb_hits"), list(root.glob("_work/*"))) == (new, None, [])
        assert case == "new" or (root / own).read_bytes() == b"mine"
    assert globbed_hits(roots[0]) == hits


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_an_interrupted_input_is_named_and_its_finished_parts_are_kept(tmp_path, cli, number, status):
    file, hits = write_stripe(tmp_path)
    root = tmp_path / "out"
    assert finish(start("convert", file, "-o", root, before=signal_after_parts(3, number)))[0] == status
    assert globbed_hits(root) == []
    with pytest.warns(UserWarning, match=f"unfinished inputs: {NAME}"):
        assert rows_of(evio2arrow.open(root).hits) == []
    checked = cli("check", root)
    assert (checked.exit_code, NAME in checked.stdout) == (1, True)
    with CountingThreads() as threads:
        assert rows_of(evio2arrow.convert(file, root, executor=threads).hits) == hits
    assert not {0, 1, 2} & set(threads.parts)


def test_a_full_disk_is_named_and_the_old_data_stays(tmp_path):
    root = tmp_path / "out"
    evio2arrow.convert(write_stripe(tmp_path, 9, seed=1)[0], root)
    old = tables_of(root)
    file, hits = write_stripe(tmp_path)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    status, printed = finish(start("convert", file, "-o", root, "--overwrite", before=limit))
    assert (status, tables_of(root)) == (2, old)
    assert f"{file} could not be written to {root}: File too large." in printed
    assert rows_of(evio2arrow.convert(file, root, overwrite=True).hits) == hits


def test_a_read_only_dataset_is_named_and_still_answers(tmp_path):
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("root may write anywhere")
    launcher = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    root, (done, _), (new, _) = (
        tmp_path / "out",
        write_stripe(tmp_path),
        write_stripe(tmp_path, seed=1, name="x_8.evio"),
    )
    evio2arrow.convert(done, root)
    before, folders = snapshot(root), [root, *root.glob("*")]
    for folder in folders:
        folder.chmod(0o555)
    commands = start("convert", done, new, "-o", root, launcher=launcher), start("stats", root, launcher=launcher)
    (status, printed), (stats_status, _) = map(finish, commands)
    for folder in folders:
        folder.chmod(0o755)
    assert (status, stats_status, snapshot(root)) == (2, 0, before)
    assert "already done" in printed
    assert f"{new} could not be written to {root}: Permission denied." in printed


def test_an_input_that_vanishes_midway_does_not_stop_the_others(tmp_path):
    (lost, _), (kept, hits) = write_stripe(tmp_path, 300), write_stripe(tmp_path, seed=1, name="sro_000007.evio.00001")

    class Deleting(CountingThreads):
        def submit(self, work, *arguments):
            lost.unlink(missing_ok=True)
            return super().submit(work, *arguments)

    with Deleting() as threads, pytest.raises(evio2arrow.Evio2ArrowError, match=f"{lost} cannot be read"):
        evio2arrow.convert([lost, kept], tmp_path / "out", executor=threads, workers=1)
    assert globbed_hits(tmp_path / "out") == hits
