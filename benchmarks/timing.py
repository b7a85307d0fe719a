"""One timing of one job."""

import os
import shutil
import subprocess
import sys
import tempfile
import time


def run(job, folder):
    """Seconds, and the peak resident MB of the largest process that was started directly.

    A child's peak starts at that of this process, which reads what is printed. So a large result goes to a file.
    """
    for name in job.fresh:
        shutil.rmtree(folder / name, ignore_errors=True)
    seconds = peak = 0
    for command in job.commands:
        with tempfile.TemporaryFile() as output:
            started = time.perf_counter()
            process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            seconds, peak = seconds + time.perf_counter() - started, max(peak, usage.ru_maxrss / 1024)
            output.seek(0)
            printed = output.read().decode()
        if os.waitstatus_to_exitcode(status) not in (0, 1) or "Traceback" in printed:
            sys.exit(f"{command} failed:\n{printed}")
    return (float(printed) if job.prints_its_time else seconds), peak
