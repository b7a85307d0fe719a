"""Write, then rename: a file appears whole or not at all, and no draft stays behind."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def draft_in(folder: Path, suffix: str = ".tmp") -> Iterator[Path]:
    """A new, hidden name. A file or folder that still has it at the end is deleted, so close it first."""
    draft = folder / f".{os.urandom(8).hex()}{suffix}"
    try:
        yield draft
    finally:
        if os.path.lexists(draft):
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


@contextmanager
def replacing(target: Path, suffix: str = ".tmp") -> Iterator[Path]:
    """A name to write to, which becomes `target` if all goes well."""
    with draft_in(target.parent, suffix) as draft:
        yield draft
        draft.replace(target)
