import builtins
import io
import os
import signal
import threading
import time

import pytest

from evio2arrow.parallel.workers import count_workers, executor_for, map_in_order


@pytest.mark.parametrize(("quota", "n_workers"), [("250000 100000", 3), ("max 100000", 64)])
def test_a_containers_cpu_quota_bounds_the_workers(monkeypatch, quota, n_workers):
    file, exists, real_open = "/sys/fs/cgroup/cpu.max", os.path.exists, open
    for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "LOKY_MAX_CPU_COUNT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(os.path, "exists", lambda path: path == file or exists(path))
    monkeypatch.setattr(
        builtins, "open", lambda path, *a, **k: io.StringIO(quota) if path == file else real_open(path, *a, **k)
    )
    assert count_workers(None) == n_workers


def test_ctrl_c_ends_running_tasks_and_starts_no_other():
    both_run, fates = threading.Barrier(2), {}

    def work(item):
        fates[item] = "begun"
        if both_run.wait() == 0:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        try:
            for _ in range(3000):
                time.sleep(0.01)
        except BaseException:
            fates[item] = "interrupted"
            raise

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), executor_for(None, 2) as pool:
            list(map_in_order(pool, work, range(9), 4))
    finally:
        signal.signal(signal.SIGINT, before)
    assert fates == {0: "interrupted", 1: "interrupted"}
