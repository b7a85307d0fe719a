"""A file that a user asks for. It appears whole or not at all, and never in the place of data."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evio2arrow.errors import UsageError
from evio2arrow.evio.identify import HEAD_BYTES, has_magic
from evio2arrow.evio.names import is_evio_name
from evio2arrow.store.location import Local, PathLike, describe


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A name to write to, which becomes `path` if all goes well."""
    target = Path(path)
    draft = target.with_name(f".{os.urandom(8).hex()}{target.suffix}")
    try:
        if target.is_dir():
            raise UsageError(f"{target} is a folder; name a file.")
        if target.is_file() and (is_evio_name(target.name) or has_magic(bytes(Local(target).read(0, HEAD_BYTES)))):
            raise UsageError(f"{target} is raw data, which is never overwritten. Save under another name.")
        draft.touch()
        yield draft
        draft.replace(target)
    except OSError as error:
        raise UsageError(f"{target} cannot be written: {describe(error)}.") from None
    finally:
        if draft.exists():
            draft.unlink()
