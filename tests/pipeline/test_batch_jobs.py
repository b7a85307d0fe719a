"""Conversions that know nothing of each other make one dataset."""

import errno
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

import evio2arrow
from evio2arrow.parallel.workers import count_workers
from evio2arrow.store import disk
from evio2arrow.store.folder_staging import FolderStaging
from evio2arrow.store.location import Local
from tests.build import DATA, rows_of
from tests.datasets import NAME, finish, globbed_hits, start, write_stripe
from tests.datasets import small_parts as small_parts

pytestmark = [pytest.mark.usefixtures("small_parts"), pytest.mark.filterwarnings("ignore::UserWarning")]


def test_a_job_per_file_needs_no_merge(tmp_path, run791):
    jobs = [start("convert", file, "-o", tmp_path / "out") for file in (DATA / "run791").iterdir()]
    assert [finish(job)[0] for job in jobs] == [0] * 4
    data = evio2arrow.open(tmp_path / "out")
    assert data.check().ok
    assert rows_of(data.hits) == globbed_hits(tmp_path / "out") == rows_of(run791.hits)


@pytest.mark.parametrize("overwrite", [False, True])
def test_many_conversions_of_the_same_inputs_in_any_order_give_each_row_once(tmp_path, overwrite):
    files, hits = zip(*(write_stripe(tmp_path, 24, seed, f"sro_{seed}.evio") for seed in range(3)), strict=True)
    with ThreadPoolExecutor(4) as pool:
        orders = [files, files[::-1]] * 2
        list(pool.map(lambda order: evio2arrow.convert(order, tmp_path / "out", overwrite=overwrite), orders))
    assert globbed_hits(tmp_path / "out") == sorted(row for rows in hits for row in rows)
    assert evio2arrow.open(tmp_path / "out").check().ok
    assert not list(tmp_path.glob("out/_work/*"))


def test_a_job_does_its_other_inputs_first_and_says_that_it_waits(tmp_path):
    (held, hits), (free, _) = write_stripe(tmp_path), write_stripe(tmp_path, seed=1, name="sro_000008.evio.00000")
    other = FolderStaging(Local(tmp_path / "out"), 7, NAME)
    assert other.acquire(wait=False)
    job = start("convert", held, free, "-o", tmp_path / "out")
    try:
        assert f"Another process is converting {NAME}" in job.stderr.readline()
        assert evio2arrow.open(tmp_path / "out").runs == [8]
    finally:
        other.release(discard=False)
        assert finish(job)[0] == 0
    assert rows_of(evio2arrow.open(tmp_path / "out", 7).hits) == hits


def test_any_executor_will_do(tmp_path):
    file, hits = write_stripe(tmp_path)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert rows_of(evio2arrow.convert(file, tmp_path / "out", executor=pool).hits) == hits
    with pytest.raises(evio2arrow.Evio2ArrowError, match="must be a concurrent"):
        evio2arrow.convert(file, tmp_path / "other", executor=4)


def test_no_more_workers_are_used_than_slurm_grants(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert (count_workers(None), count_workers(3)) == (1, 3)


def test_many_small_inputs_share_their_syncs_and_a_failed_sync_commits_none(tmp_path, monkeypatch):
    files, hits = zip(*(write_stripe(tmp_path, 3, seed, f"{NAME}{seed}") for seed in range(20)), strict=True)
    sync, waits = disk.sync, []

    def fail(paths):
        if any(path.endswith(".parquet") for path in paths):
            raise OSError(errno.EIO, "")

    monkeypatch.setattr(disk, "sync", fail)
    with pytest.raises(evio2arrow.Evio2ArrowError, match="Input/output error"):
        evio2arrow.convert(files, tmp_path / "out")
    assert globbed_hits(tmp_path / "out") == []
    monkeypatch.setattr(disk, "sync", lambda paths: sync(paths) or waits.append(paths))
    evio2arrow.convert(files, tmp_path / "out")
    assert globbed_hits(tmp_path / "out") == sorted(row for rows in hits for row in rows)
    assert sum(map(bool, waits)) < 10
    assert {file.name for file in tmp_path.glob("out/*/*/*/*.parquet")} <= {Path(p).name for w in waits for p in w}
