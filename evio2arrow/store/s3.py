"""S3, tuned for the readers of Parquet files."""

from typing import Any

from s3fs import S3FileSystem

from evio2arrow.store.layout import OBJECT_NAME


class S3Files(S3FileSystem):  # type: ignore[misc]
    """DuckDB asks for a file's size several times per scan. A file that is named after its content keeps it."""

    def __init__(self, **options: Any) -> None:
        super().__init__(default_cache_type="none", **options)  # reading ahead would fetch unwanted columns
        self._known: dict[str, dict[str, Any]] = {}

    async def _info(self, path: str, *arguments: Any, refresh: bool = False, **options: Any) -> dict[str, Any]:
        path = self._strip_protocol(path)
        if not refresh and path in self._known:
            return self._known[path]
        info: dict[str, Any] = await super()._info(path, *arguments, refresh=refresh, **options)
        if not refresh and OBJECT_NAME.fullmatch(path.rpartition("/")[2]):
            self._known[path] = info
        return info
