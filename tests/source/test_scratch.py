import os
import subprocess
import sys

from tests.datasets import write_stripe


def test_a_program_leaves_no_scratch_files_and_no_warning_of_them(tmp_path):
    (file, hits), scratch = write_stripe(tmp_path), tmp_path / "scratch"
    scratch.mkdir()
    code = f"import evio2arrow; held = evio2arrow.stats({str(file)!r}); print(held.n_hits)"
    command = [sys.executable, "-W", "always::ResourceWarning", "-c", code]
    done = subprocess.run(
        command, env=os.environ | {"TMPDIR": str(scratch)}, capture_output=True, text=True, check=True
    )
    assert (int(done.stdout), done.stderr, list(scratch.iterdir())) == (len(hits), "", [])
