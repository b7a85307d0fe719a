"""Vega's script for the page, and PNGs, from vl-convert.

That runs in a process of its own: it holds the GIL for seconds, and its JavaScript engine aborts
under a limit on address space. The script is made once, and kept in the user's cache folder.
"""

import base64
import json
import os
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from evio2arrow import drafts
from evio2arrow.errors import Evio2ArrowError, needs_extra

ENGINE_BYTES = 66 << 30
JOB = str(Path(__file__).with_name("vega_job.py"))
_scripts: dict[Path, str] = {}  # also where the cache folder cannot be written


@contextmanager
def bundling() -> Iterator[Callable[[], str]]:
    """Gives a function that waits for the script. If that has to be made, the work starts now."""
    with needs_extra("report"):
        import vl_convert

    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (it never raises)
    kept = Path(home, "evio2arrow", f"vega-{vl_convert.__version__}.js")  # type: ignore[attr-defined]
    with suppress(OSError, UnicodeError):
        _scripts[kept] = _scripts.get(kept) or kept.read_text("utf-8")
    if script := _scripts.get(kept):
        yield lambda: script
        return
    advice = f"Run one report without that limit; the script is then kept in {kept.parent}, and the limit does no harm."
    with _job("script", advice) as result:
        yield lambda: _keep(kept, result(None))


def _keep(path: Path, script: str) -> str:
    _scripts[path] = script
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with drafts.replacing(path) as draft:
            draft.write_text(script, "utf-8")
    return script


def as_pngs(specs: list[dict[str, Any]]) -> list[bytes]:
    with needs_extra("report"):
        import vl_convert  # noqa: F401

    with _job("pngs", "Run it without that limit, or save the charts from the page.") as result:
        return list(map(base64.b64decode, result(specs)))


@contextmanager
def _job(task: str, advice: str) -> Iterator[Callable[[object], Any]]:
    command = [sys.executable, "-P", JOB, task]  # -P: the files beside it must not stand in for modules
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        try:
            yield partial(_result, job, advice)
        finally:
            job.kill()


def _result(job: "subprocess.Popen[bytes]", advice: str, given: object) -> Any:
    output, problem = job.communicate(json.dumps(given).encode())
    if not job.returncode:
        return json.loads(output)
    if 0 <= (most := resource.getrlimit(resource.RLIMIT_AS)[1]) < ENGINE_BYTES:
        raise Evio2ArrowError(
            f"vl-convert, which serves the charts, reserves {ENGINE_BYTES >> 30} GiB of address space, "
            f"and `ulimit -v` allows {most / 2**30:.2g}. {advice}"
        )
    raise Evio2ArrowError(f"vl-convert failed: {problem.decode(errors='replace').strip()}")
