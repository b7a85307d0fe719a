"""Batch systems limit a job's address space."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import resource, threading
resource.setrlimit(resource.RLIMIT_AS, (2_000_000 << 10,) * 2)
from evio2arrow.memory import use_lean_memory
use_lean_memory()
import pyarrow as pa

def work():
    held = pa.allocate_buffer(1 << 20), bytearray(1 << 16)
    together.wait()

together = threading.Barrier(12)
threads = [threading.Thread(target=work) for _ in range(12)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmPeak")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_allocators_leave_most_of_a_limited_address_space_for_data():
    env = {name: value for name, value in os.environ.items() if not name.startswith("MIMALLOC")}
    env["OPENBLAS_NUM_THREADS"] = "1"
    assert int(subprocess.check_output([sys.executable, "-c", PROGRAM], env=env, timeout=60)) < 900_000
