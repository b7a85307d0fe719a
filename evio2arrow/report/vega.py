"""Vega's script, for the page.

vl-convert takes a second and a half to bundle it and holds the GIL meanwhile, so a process of
its own does that while the queries run.
"""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from evio2arrow.errors import Evio2ArrowError, needs_extra

BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


@contextmanager
def bundling() -> Iterator[Callable[[], str]]:
    """Starts the work, and gives a function that waits for the script."""
    with needs_extra("report"):
        import vl_convert  # noqa: F401

    # -P: a file in the current folder must not stand in for a module.
    with subprocess.Popen([sys.executable, "-P", "-c", BUNDLE], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:

        @cache
        def script() -> str:
            output, problem = job.communicate()
            if job.returncode:
                raise Evio2ArrowError(f"vl-convert could not bundle Vega: {problem.decode(errors='replace').strip()}")
            return output.decode()

        try:
            yield script
        finally:
            job.kill()
