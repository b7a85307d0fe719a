"""Whether `watch` keeps up, and stays flat. Linux only.

    python -m benchmarks.watch SCRATCH [FRAMES]

SCRATCH needs room for three times the simulated run, whose 16,000 frames take 2.8 GB; what is put there is removed.

1. The run's four stripes grow at half the speed at which `convert` has just read them.
2. 2,000 small windows appear, 20 between one update and the next.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import evio2arrow
from benchmarks.timing import wait
from evio2arrow.simulate import Scenario, write_run

COMMAND = [sys.executable, "-m", "evio2arrow"]
APPEND_BYTES = 3_000_001
N_WINDOWS, WINDOWS_PER_UPDATE = 2000, 20


def cost(process):
    """Its CPU seconds and peak MB."""
    status, *figures = wait(process)
    if status:
        sys.exit(f"{process.args} failed")
    return figures


def append(paths, folder, bytes_per_s, ended):
    began, n_bytes = time.monotonic(), 0
    for start in range(0, max(path.stat().st_size for path in paths), APPEND_BYTES):
        for path in paths:
            with path.open("rb") as source, (folder / path.name).open("ab") as target:
                source.seek(start)
                data = source.read(APPEND_BYTES)
                # A real writer has a machine of its own. This one is cheaper if it reuses the pages that it has read.
                os.posix_fadvise(source.fileno(), 0, start + APPEND_BYTES, os.POSIX_FADV_DONTNEED)
                n_bytes += target.write(data)
        time.sleep(max(began + n_bytes / bytes_per_s - time.monotonic(), 0))
    ended += [time.monotonic(), n_bytes / (time.monotonic() - began)]


def keeping_up(scratch, n_frames):
    paths = write_run(scratch / "whole", Scenario(n_frames=n_frames, cut_tails=False))
    n_bytes, began = sum(path.stat().st_size for path in paths), time.monotonic()
    plain_s, _ = cost(subprocess.Popen([*COMMAND, "convert", "whole"], cwd=scratch, stdout=subprocess.DEVNULL))
    speed = n_bytes / (time.monotonic() - began)
    shutil.rmtree(scratch / "whole.parquet")
    (scratch / "live").mkdir()
    process = subprocess.Popen([*COMMAND, "watch", "live", "--json"], cwd=scratch, stdout=subprocess.PIPE)
    process.stdout.readline()
    writer = threading.Thread(target=append, args=(paths, scratch / "live", speed / 2, ended := []))
    writer.start()
    updates = []
    while not updates or updates[-1]["n_frames"] < n_frames:
        updates.append(json.loads(process.stdout.readline()))
    shown_at = time.monotonic()
    writer.join()
    n_read = int(Path(f"/proc/{process.pid}/io").read_text().split()[1])
    process.terminate()
    process.stdout.read()
    watch_s, peak = cost(process)
    print(f"convert: {speed / 1e6:,.0f} MB/s. The files grew at {ended[1] / 1e6:,.0f} MB/s.")
    print(f"The last frame was shown {shown_at - ended[0]:.1f} s after it was written.")
    print(f"At most {max(each['unread_bytes'] for each in updates) / 1e6:,.0f} MB were unread, and the dataset")
    print(f"  was {max(each['dataset_age_s'] for each in updates):.0f} s behind.")
    print(f"watch took {watch_s / plain_s:.2f} times the {plain_s:.1f} CPU s of convert, and {peak:,.0f} MB.")
    print(f"It had read {n_read / n_bytes:.2f} times the run's bytes, its own Parquet files included.")
    print("Alarms:", {alarm["name"] for each in updates for alarm in each["alarms"]} or "none")


def flatness(scratch):
    small = {"hits_per_frame": 100, "dcrb_words_per_frame": 0, "frames_per_window": 10}
    paths = write_run(scratch / "windows", Scenario(n_frames=10 * N_WINDOWS, layout="live_files", **small))
    (scratch / "arriving").mkdir()
    costs = []
    with closing(evio2arrow.watch(scratch / "arriving", scratch / "arrived.parquet")) as updates:
        for first in range(0, N_WINDOWS, WINDOWS_PER_UPDATE):
            for path in paths[first : first + WINDOWS_PER_UPDATE]:
                for each in (path, path.with_suffix(".idx")):
                    each.rename(scratch / "arriving" / each.name)
            began = time.thread_time()
            while next(updates).n_frames < 10 * (first + WINDOWS_PER_UPDATE - 1):
                pass
            n_pages = int(Path("/proc/self/statm").read_text().split()[1])
            costs.append((time.thread_time() - began, n_pages * os.sysconf("SC_PAGE_SIZE") / 1e6))
    for first in range(0, len(costs), len(costs) // 5):
        seconds, memory = map(statistics.median, zip(*costs[first : first + len(costs) // 5], strict=True))
        print(f"From file {first * WINDOWS_PER_UPDATE:5,}: {1e3 * seconds:.0f} CPU ms per update, {memory:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        keeping_up(Path(folder), int(sys.argv[2]) if sys.argv[2:] else 16000)
        flatness(Path(folder))
