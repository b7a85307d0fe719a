"""Real Dask clusters on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys

import cloudpickle
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_equal

import evio2arrow
from evio2arrow.parallel import cluster, dask_executor
from evio2arrow.parallel.workers import executor_for, most_in_flight
from evio2arrow.pipeline.job import Job
from tests.build import DATA, rows_of
from tests.datasets import NAME, finish, globbed_hits, start, tables_of, wait_until, write_stripe
from tests.datasets import small_parts as small_parts

pytestmark = [pytest.mark.usefixtures("small_parts"), pytest.mark.filterwarnings("ignore::UserWarning")]

LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp",
    "dashboard_address": "127.0.0.1:0",  # without a dashboard, Dask still serves HTTP there
    "scheduler_kwargs": {"dashboard": False},
}


@pytest.fixture(scope="module")
def client():
    local = LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK)
    with local, Client(local, set_as_default=False) as connected:
        yield connected


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def after_the_first_part(monkeypatch, action):
    def accept(job, receipt, accept=Job.accept):
        accept(job, receipt)
        if receipt.index == 0:
            action()

    monkeypatch.setattr(Job, "accept", accept)


def test_a_client_its_executor_and_an_address_give_the_tables_of_threads(tmp_path, cli, client):
    file, hits = write_stripe(tmp_path)
    evio2arrow.convert(file, "threads")
    evio2arrow.convert(file, "client", executor=client)
    evio2arrow.convert(file, "executor", executor=client.get_executor())
    assert cli("convert", file, "-o", "address", "--scheduler", client.scheduler.address).exit_code == 0
    assert globbed_hits(tmp_path / "threads") == hits
    for name in ("client", "executor", "address"):
        assert tables_of(tmp_path / name) == tables_of(tmp_path / "threads")


def test_statistics_are_the_same_on_a_cluster(tmp_path, client, run791):
    evio2arrow.convert(DATA / "run791", tmp_path / "out")
    expected = run791.stats()
    for source in (tmp_path / "out", DATA / "run791"):
        stats = evio2arrow.stats(source, executor=client)
        for name in ("charge_hist", "time_hist", "rate_counts"):
            assert_equal(getattr(stats, name), getattr(expected, name))
    assert expected.charge_hist.sum() == len(rows_of(run791.hits))


def test_the_tasks_in_flight_follow_the_cluster_and_not_this_machine(client):
    with executor_for(client, 64) as on_cluster, executor_for(None, 2) as on_threads:
        assert most_in_flight(on_cluster, 64) == most_in_flight(on_threads, 2)


def test_a_worker_with_another_version_is_named(tmp_path, client, monkeypatch):
    has = evio2arrow.__version__
    monkeypatch.setattr(evio2arrow, "__version__", "99.0")
    with pytest.raises(evio2arrow.Evio2ArrowError, match=f"has evio2arrow {has}, and needs version 99.0"):
        evio2arrow.convert(write_stripe(tmp_path)[0], tmp_path / "out", executor=client)
    assert not (tmp_path / "out").exists()


def test_no_code_travels_by_value(tmp_path, client, monkeypatch):
    """The code of one version of Python crashes another."""
    sent = []

    def submit(*call, submit=client.submit, **options):
        sent.append(cloudpickle.dumps(call))
        return submit(*call, **options)

    monkeypatch.setattr(client, "submit", submit)
    evio2arrow.convert(write_stripe(tmp_path, 9)[0], tmp_path / "out", executor=client)
    assert sent
    assert not any(b"cloudpickle" in call for call in sent)


def test_a_worker_that_cannot_import_our_code_is_named(tmp_path):
    with LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as local, Client(local) as own:
        [address] = own.run(exec, "import sys; sys.modules['evio2arrow.parallel.dask_task'] = None", {})
        with pytest.raises(evio2arrow.Evio2ArrowError, match=f"cannot import evio2arrow.* {address} has .* Python 3"):
            evio2arrow.convert(write_stripe(tmp_path, 9)[0], tmp_path / "out", executor=own)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that differs from process to process")
@pytest.mark.parametrize(
    ("source", "output", "words"),
    [
        (f"/proc/self/cwd/{NAME}", "out", "cannot be read"),
        ("/proc/self/cwd/series", "out", "cannot be read"),
        (NAME, "/proc/self/cwd/out", "cannot see"),
    ],
)
def test_a_worker_that_cannot_see_a_path_is_named(tmp_path, cli, client, source, output, words):
    write_stripe(tmp_path)
    shutil.copytree(DATA / "dumps/asdf_int32_minimal", "series")
    result = cli("convert", source, "-o", output, "--scheduler", client.scheduler.address)
    assert result.exit_code == 2
    assert words in result.stderr
    assert f"Dask worker on {socket.gethostname()}" in result.stderr


def test_a_killed_worker_costs_no_row(tmp_path, client, monkeypatch):
    file, hits = write_stripe(tmp_path, 300)
    victim = min(client.run(os.getpid).values())
    after_the_first_part(monkeypatch, lambda: os.kill(victim, signal.SIGKILL))
    data = evio2arrow.convert(file, tmp_path / "out", executor=client)
    assert rows_of(data.hits) == globbed_hits(tmp_path / "out") == hits
    assert data.check().ok


def test_a_cluster_that_loses_all_workers_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_executor, "NO_WORKER_SECONDS", 0.5)
    monkeypatch.setattr(dask_executor, "POLL_SECONDS", 0.1)
    file, hits = write_stripe(tmp_path)
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **LOOPBACK) as local:
        own = Client(local)
        with own, monkeypatch.context() as patch:
            after_the_first_part(patch, lambda: (local.scale(0), wait_until(lambda: not own.nthreads())))
            with pytest.raises(evio2arrow.Evio2ArrowError, match=r"lost all its workers\. Finished parts are kept"):
                evio2arrow.convert(file, tmp_path / "out", executor=own)
    assert rows_of(evio2arrow.convert(file, tmp_path / "out").hits) == hits


def test_a_killed_scheduler_is_one_line(tmp_path):
    address, (file, _) = free_address(), write_stripe(tmp_path)
    options = ["--host", address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "distributed.cli.dask_scheduler", *options]
    patient = "from evio2arrow.parallel import cluster; cluster.CONNECT_SECONDS = 60"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as scheduler:
        try:
            job = start("convert", file, "-o", tmp_path / "out", "--scheduler", address, before=patient)
            assert "has no workers yet" in job.stderr.readline()
            wait_until(lambda: list(tmp_path.glob("out/_work/*")))
        finally:
            scheduler.kill()
    status, printed = finish(job)
    assert (status, len(printed.splitlines())) == (2, 1)
    assert f"The connection to the Dask scheduler at {address} is lost." in printed


def test_an_address_with_no_scheduler_is_named(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        result = cli("convert", write_stripe(tmp_path)[0], "--scheduler", address)
    assert result.exit_code == 2
    assert f"No Dask scheduler answers at {address}" in result.stderr
