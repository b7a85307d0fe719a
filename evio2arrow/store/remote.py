"""A URL, through fsspec. Credentials come from the environment and stay out of every message."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from evio2arrow.errors import UsageError, needs_extra
from evio2arrow.store.location import Entry, Location

EXTRAS = {"s3": "remote", "http": "remote", "https": "remote", "root": "xrootd", "roots": "xrootd"}
VERSION_KEYS = ("ETag", "etag", "mtime", "LastModified", "Last-Modified")


class Remote(Location):
    read_bytes = 32 << 20

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._parts = parts._replace(path=parts.path.rstrip("/"))
        self.scheme, self.address = parts.scheme, self._parts.geturl()
        self._is_web = self.scheme.startswith("http")
        name = self._parts.path.rpartition("/")[2]
        self.name = unquote(name) if self._is_web else name
        if self.scheme not in EXTRAS:
            raise UsageError(f"{self}: only {', '.join(f'{scheme}://' for scheme in EXTRAS)} URLs can be used.")

    def __str__(self) -> str:
        return f"{self.scheme}://{self._parts.netloc.rpartition('@')[2]}{self._parts.path}"

    def __truediv__(self, name: str) -> "Remote":
        return Remote(self._parts._replace(path=f"{self._parts.path}/{name}").geturl())

    @property
    def parent(self) -> "Remote":
        return Remote(self._parts._replace(path=self._parts.path.rpartition("/")[0]).geturl())

    def filesystem(self) -> Any:
        """Listings are never cached: other jobs write to the same dataset."""
        with needs_extra(EXTRAS[self.scheme]):
            import fsspec

            return fsspec.core.url_to_fs(self.address, use_listings_cache=False)[0]

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, str]]:
        """Each library fails in its own way, and may quote the URL. Callers get a clean `OSError`."""
        files = self.filesystem()
        try:
            yield files, files._strip_protocol(self.address)
        except Exception as error:
            cause = error.__cause__ if self._is_web and error.__cause__ else error
            is_absent = isinstance(cause, FileNotFoundError) or getattr(cause, "status", None) == 404
            why = f"HTTP status {cause.status}" if hasattr(cause, "status") else str(cause) or type(cause).__name__
            for secret in filter(None, (self._parts.query, self._parts.password)):
                why = why.replace(secret, "...").replace(unquote(secret), "...")
            raise (FileNotFoundError if is_absent else OSError)(0, why, str(self)) from None

    def entry(self) -> Entry | None:
        with suppress(FileNotFoundError), self._opened() as (files, path):
            info = files.info(path)
            if info["type"] == "directory" or info.get("mimetype") == "text/html":
                return Entry(True, 0, "")
            if info["size"] is None:
                raise OSError("the server does not give the file's size")
            version = next((info[key] for key in VERSION_KEYS if info.get(key)), None)
            return Entry(False, info["size"], f"{info['size']}-{version}" if version else "")
        return None

    def names(self) -> list[str]:
        with suppress(FileNotFoundError), self._opened() as (files, path):
            paths = [listed.rstrip("/") for listed in files.ls(path + "/" * self._is_web, detail=False)]
            return [listed.rpartition("/")[2] for listed in paths if listed != path]
        return []

    def read(self, start: int = 0, stop: int | None = None) -> memoryview:
        if stop is not None and stop <= start:
            return memoryview(b"")
        with self._opened() as (files, path):
            data = files.cat_file(path, start=start, end=stop) if stop else files.cat_file(path)
            if stop is not None and len(data) > stop - start:
                raise OSError("the server does not answer requests for a range of bytes")
        return memoryview(data)

    def write(self, data: bytes | memoryview) -> None:
        with self._opened() as (files, path):
            files.pipe_file(path, bytes(data))

    def take(self, written: Path) -> None:
        with self._opened() as (files, path):
            files.put_file(str(written), path)

    def remove(self) -> None:
        with suppress(FileNotFoundError), self._opened() as (files, path):
            for found in files.find(path):  # unlike `rm`, this takes no name for a pattern
                files.rm_file(found)
