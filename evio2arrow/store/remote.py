"""A URL, through fsspec. Credentials come from the environment and stay out of every message."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from evio2arrow.errors import UsageError, needs_extra
from evio2arrow.parallel.pools import Threads
from evio2arrow.store.interface import Entry, Location, R, T

EXTRAS = {"s3": "remote", "http": "remote", "https": "remote", "root": "xrootd"}
VERSION_KEYS = ("ETag", "mtime", "Last-Modified")
PARALLEL_REQUESTS = 16


def _split(url: str) -> SplitResult:
    """A URL that makes no sense is not repeated, as we cannot tell which part of it is secret."""
    scheme, _, rest = url.partition("://")
    if scheme == "roots":  # fsspec-xrootd would connect by root://, in the clear
        raise UsageError(
            "roots:// cannot be used, as our XRootD library cannot insist on TLS. Use https:// or root://."
        )
    if scheme not in EXTRAS:
        raise UsageError(f"{scheme}:// cannot be used, only {', '.join(f'{known}://' for known in EXTRAS)}.")
    if scheme == "s3":  # in a key, ? and # are letters like any other
        bucket, slash, key = rest.partition("/")
        if not bucket or "@" in bucket or ":" in bucket:
            raise UsageError("An S3 URL is s3://BUCKET/KEY. Credentials and the endpoint come from the environment.")
        return SplitResult(scheme, bucket, slash + key, "", "")
    with suppress(ValueError):
        if (parts := urlsplit(url)).hostname and parts.port != 0:
            return parts
    raise UsageError(f"The {scheme}:// URL has no valid host and port.")


def _await(transfer: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop) -> T:
    """Unlike fsspec's own wait, this notices Ctrl-C at once in any thread, and then ends the transfer."""
    future = asyncio.run_coroutine_threadsafe(transfer, loop)
    try:
        while not future.done():
            wait([future], timeout=0.1)
        return future.result()
    finally:
        future.cancel()


class Remote(Location):
    read_bytes = 32 << 20

    def __init__(self, url: str) -> None:
        parts = _split(url)
        self._parts = parts._replace(path=parts.path.rstrip("/"))
        self.scheme, self.address = parts.scheme, self._parts.geturl()
        self.holds_datasets, self._is_web = self.scheme == "s3", self.scheme.startswith("http")
        name = self._parts.path.rpartition("/")[2]
        self.name = unquote(name) if self._is_web else name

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
            if self.scheme == "s3":
                from evio2arrow.store.s3 import S3Files

                return S3Files(use_listings_cache=False)
            if self._is_web:
                from evio2arrow.store.web import WebFiles

                return WebFiles()
            import fsspec

            return fsspec.filesystem(self.scheme, use_listings_cache=False, hostid=self._parts.netloc)

    def each(self, request: Callable[[T], R], items: Iterable[T]) -> list[R]:
        with Threads(PARALLEL_REQUESTS) as pool:
            return list(pool.map(request, items))

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, str]]:
        """Each library fails in its own way, and may quote the URL. Callers get a clean `OSError`."""
        files = self.filesystem()
        try:
            yield files, files._strip_protocol(self.address)
        except Exception as error:
            cause = error.__cause__ if self._is_web and error.__cause__ else error
            status = getattr(cause, "status", None)
            why = f"HTTP status {status}" if status else str(cause).strip().rstrip(".") or type(cause).__name__
            if isinstance(cause, FileNotFoundError) or status == 404 or "[3011]" in why:  # XRootD's "not found"
                why = why if "bucket does not exist" in why else "it does not exist"
                raise FileNotFoundError(0, why, str(self)) from None
            raise OSError(0, self._without_secrets(why), str(self)) from None

    def _without_secrets(self, text: str) -> str:
        for secret in filter(None, (self._parts.query, self._parts.netloc.rpartition("@")[0], self._parts.password)):
            text = text.replace(secret, "...").replace(unquote(secret), "...")
        return text

    def entry(self) -> Entry | None:
        with suppress(FileNotFoundError), self._opened() as (files, path):
            info = files.info(path, refresh=True) if self.scheme == "s3" else files.info(path)
            if info["type"] == "directory":
                return Entry(True, 0, "")
            if info["size"] is None:
                raise OSError("the server does not give the file's size")
            version = next((info[key] for key in VERSION_KEYS if info.get(key)), None)
            return Entry(False, info["size"], f"{info['size']}-{version}" if version else "")
        return None

    def names(self) -> list[str]:
        with suppress(FileNotFoundError), self._opened() as (files, path):
            if self._is_web:  # the links of an index page, some of which only sort it
                links = files.ls(self._parts._replace(path=f"{self._parts.path}/").geturl(), detail=False)
                paths = [link for link in links if "?" not in link.rstrip("/").rpartition("/")[2]]
            else:
                paths = files.ls(path, detail=False)
            return [listed.rstrip("/").rpartition("/")[2] for listed in paths if listed.rstrip("/") != path]
        return []

    def read(self, start: int = 0, stop: int | None = None) -> memoryview:
        if stop is not None and stop <= start:
            return memoryview(b"")
        with self._opened() as (files, path):
            reading = files._cat_file(path, start=start or (0 if stop else None), end=stop)
            return memoryview(_await(reading, files.loop))

    def write(self, data: bytes | memoryview) -> None:
        with self._opened() as (files, path):
            files.pipe_file(path, bytes(data))

    def write_if(self, data: bytes, stamp: str | None) -> bool:
        """Writes only if the object still has this stamp of `entry`, or with None only if there is none."""
        condition = {"IfMatch": stamp.partition("-")[2]} if stamp else {"IfNoneMatch": "*"}
        with self._opened() as (files, path):
            bucket, _, key = path.partition("/")
            try:
                files.call_s3("put_object", Bucket=bucket, Key=key, Body=data, **condition)
            except OSError as error:  # 412; 409 in a race; 404 if it has been deleted
                code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
                if code in ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"):
                    return False
                raise
        return True

    def copy_from(self, source: Location) -> None:
        if isinstance(source, Remote):
            with self._opened() as (files, path):  # on the server
                _await(files._cp_file(files._strip_protocol(source.address), path), files.loop)
        else:
            self.take(Path(source.address))

    def take(self, written: Path) -> None:
        with self._opened() as (files, path):
            _await(files._put_file(str(written), path), files.loop)

    def remove(self) -> None:
        with suppress(FileNotFoundError), self._opened() as (files, path):
            self.each(files.rm_file, files.find(path))  # unlike `rm`, this takes no name for a pattern
