"""One timing of one job."""

import os
import select
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

LOOK_SECONDS = 0.05


def run(job, folder):
    """Seconds, and the peak resident MB of a process and its workers together.

    A child's peak starts at that of this process, which reads what is printed. So a large result goes to a file.
    """
    for name in job.fresh:
        shutil.rmtree(folder / name, ignore_errors=True)
    seconds = peak = 0
    for command in job.commands:
        with tempfile.TemporaryFile() as output:
            started = time.perf_counter()
            process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=output, stderr=output)
            status, _, its_peak = wait(process)
            seconds, peak = seconds + time.perf_counter() - started, max(peak, its_peak)
            output.seek(0)
            printed = output.read().decode()
        if os.waitstatus_to_exitcode(status) not in (0, 1) or "Traceback" in printed:
            sys.exit(f"{command} failed:\n{printed}")
    return (float(printed) if job.prints_its_time else seconds), peak


def wait(process):
    """Its wait status, CPU seconds and peak MB. Linux only."""
    ended, peak = os.pidfd_open(process.pid), 0
    while not select.select([ended], [], [], LOOK_SECONDS)[0]:
        with suppress(OSError):  # one has just ended
            peak = max(peak, _resident_mb(process.pid))
    os.close(ended)
    _, status, usage = os.wait4(process.pid, 0)
    return status, usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss / 1024)


def _resident_mb(pid):
    """The libraries count once. What a fork shares with its parent counts twice, so this is an upper bound."""
    workers = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    sizes = [[int(n) for n in Path(f"/proc/{each}/statm").read_text().split()] for each in (pid, *workers)]
    n_pages = sum(resident - of_files for _, resident, of_files, *_ in sizes) + max(size[2] for size in sizes)
    return n_pages * os.sysconf("SC_PAGE_SIZE") / 2**20
