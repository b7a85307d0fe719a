"""The files of a Zarr store. No symbolic link inside it is followed."""

import json
import os
import stat
from pathlib import Path
from typing import Any

from evio2arrow.dumps.checked import MAX_ARRAYS, MAX_JSON_BYTES, place, read_file
from evio2arrow.errors import InputError


class Store:
    """Keys are made of listed names, fixed names and chunk numbers; never of text from the metadata."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def folders(self) -> list[str]:
        with os.scandir(self._root) as entries:
            names = sorted(entry.name for entry in entries if entry.is_symlink() or entry.is_dir())
        if len(names) > MAX_ARRAYS:
            raise InputError(f"has {len(names):,} folders, over the limit of {MAX_ARRAYS}")
        return names

    def get(self, key: str, max_bytes: int) -> bytes | None:
        """The bytes under a key, or None if there are none."""
        path = str(self._root)
        with place(key):
            for part in key.split("/"):
                path = f"{path}/{part}"
                try:
                    status = os.lstat(path)
                except FileNotFoundError:
                    return None
                if stat.S_ISLNK(status.st_mode):
                    raise InputError(f"{part!r} is a symbolic link, and those are not followed in a store")
            return read_file(path, status, max_bytes)

    def document(self, key: str) -> dict[str, Any] | None:
        text = self.get(key, MAX_JSON_BYTES)
        if text is None:
            return None
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{key}: invalid JSON: {error}") from error
        if not isinstance(document, dict):
            raise InputError(f"{key}: should hold a JSON object")
        return document
