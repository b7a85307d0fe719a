"""Each conversion is a process of its own, as only one with a single thread forks."""

import os
import signal
import sys
from pathlib import Path

import pytest

import evio2arrow
from tests.build import rows_of
from tests.datasets import (
    finish,
    signal_after_parts,
    small_parts,  # noqa: F401
    start,
    tables_of,
    wait_until,
    write_stripe,
)

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="no forks"), pytest.mark.usefixtures("small_parts")]


def convert(folder, in_part="pass", before=""):
    """Its status and output, and the other processes that read a part. Each of those runs `in_part` first."""
    notes = folder / "workers"
    notes.mkdir(exist_ok=True)
    spy = f"""
import os, signal, time
from evio2arrow.parallel import workers
from evio2arrow.pipeline.evio_input import EvioInput
workers.BYTES_PER_FORK, parent = 1, os.getpid()
def read(source, part, receipt, read=EvioInput.read):
    if os.getpid() != parent:
        open(f"{notes}/{{os.getpid()}}", "w").close()
        {in_part}
    return read(source, part, receipt)
EvioInput.read = read
"""
    process = start("convert", write_stripe(folder)[0], "-o", folder / "out", "--workers", 3, before=spy + before)
    return *finish(process), [int(path.name) for path in notes.iterdir()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def assert_goes_on(folder):
    file, hits = write_stripe(folder)
    assert rows_of(evio2arrow.convert(file, folder / "out").hits) == hits


def test_forks_give_the_rows_that_threads_give(tmp_path):
    status, _, workers = convert(tmp_path)
    file, hits = write_stripe(tmp_path)
    evio2arrow.convert(file, tmp_path / "plain", workers=1)
    assert (status, len(workers)) == (0, 3)
    assert tables_of(tmp_path / "out") == tables_of(tmp_path / "plain")
    assert rows_of(evio2arrow.open(tmp_path / "out").hits) == hits


def test_a_program_with_another_thread_is_not_forked(tmp_path):
    thread = "import threading; threading.Thread(target=time.sleep, args=[1000], daemon=True).start()\n"
    status, _, workers = convert(tmp_path, before=thread)
    assert (status, workers) == (0, [])


@pytest.mark.parametrize(("number", "wanted"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_no_worker_outlives_the_command(tmp_path, number, wanted):
    status, _, workers = convert(tmp_path, "part.index > 1 and time.sleep(1000)", signal_after_parts(2, number))
    assert (status, len(workers) > 1) == (wanted, True)
    wait_until(lambda: not any(map(is_running, workers)))
    assert_goes_on(tmp_path)


def test_ctrl_c_is_not_a_workers_to_handle(tmp_path):
    assert convert(tmp_path, "os.kill(os.getpid(), signal.SIGINT)")[0] == os.EX_OK


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("part.index == 2 and os.kill(os.getpid(), 9)", "lost a worker"),
        ("part.index == 2 and open('/dev/full', 'wb', 0).write(b'x')", "No space left on device"),
    ],
)
def test_a_workers_end_is_a_clear_error(tmp_path, fault, message):
    status, printed, _ = convert(tmp_path, fault)
    assert (status, message in printed, "run the command again" in printed) == (2, True, True)
    assert_goes_on(tmp_path)
