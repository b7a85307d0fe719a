"""Files on a web server. Unlike fsspec's own reader, this retries, heeds proxies, and takes no page for data."""

import asyncio
import re
import time
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import aiohttp
from aiohttp import ClientHandlerType, ClientRequest, ClientResponse
from fsspec.implementations.http import HTTPFile, HTTPFileSystem

TEMPORARY_STATUSES = {408, 429, 500, 502, 503, 504}
PAUSES_SECONDS = (0.25, 1, 3, 6)  # before each further attempt
MAX_PAUSE_SECONDS = 120
SILENCE_SECONDS = 60

_PASSWORD_FIELD = re.compile(rb"""type\s*=\s*["']?password""", re.IGNORECASE)


class WebFiles(HTTPFileSystem):  # type: ignore[misc]
    def __init__(self) -> None:
        timeout = aiohttp.ClientTimeout(sock_connect=SILENCE_SECONDS, sock_read=SILENCE_SECONDS)
        super().__init__(client_kwargs={"trust_env": True, "timeout": timeout, "middlewares": [_retry, _receive]})

    async def _info(self, url: str, **options: Any) -> dict[str, Any]:
        """A page is a folder, if it is that folder's index."""
        info: dict[str, Any] = await super()._info(url, **options)
        if info.get("mimetype") != "text/html":
            return info
        async with (await self.set_session()).get(url) as page:
            page.raise_for_status()
            if _PASSWORD_FIELD.search(await page.read()) or not await self._is_index(url, page):
                raise _login_page(page)
        return info | {"type": "directory"}

    async def _is_index(self, url: str, page: ClientResponse) -> bool:
        """A redirect to add a slash marks a folder. Any other index lists something, also one reached as `latest`."""
        asked, shown = (page.history[0] if page.history else page).url.path, page.url.path
        if shown == f"{asked}/":
            return True
        if shown != asked and (page.url.query or not shown.endswith("/")):
            return False
        return bool(await self._ls(url, detail=False))

    async def _cat_file(self, url: str, start: int | None = None, end: int | None = None) -> Any:
        """fsspec's own would take the whole file from a server that ignores ranges."""
        if end is None:
            return await super()._cat_file(url, start)
        file = HTTPFile(self, url, await self.set_session(), size=end, cache_type="none")
        return await file.async_fetch_range(start or 0, end)


async def _retry(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    for pause in PAUSES_SECONDS:
        try:
            answer = await send(request)
        except aiohttp.ClientConnectorError:  # a wrong name, port or certificate stays wrong
            raise
        except (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError):
            await asyncio.sleep(pause)
            continue
        if answer.status not in TEMPORARY_STATUSES or (asked := _retry_after(answer)) > MAX_PAUSE_SECONDS:
            return answer
        answer.release()
        await asyncio.sleep(max(pause, asked))
    return await send(request)


def _retry_after(answer: ClientResponse) -> float:
    """The header holds seconds or a date."""
    text = answer.headers.get("Retry-After", "")
    if date := parsedate_tz(text):
        return mktime_tz(date) - time.time()
    return float(text) if text.isdecimal() else 0


async def _receive(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """fsspec takes any short answer for the range that it asked for, and a login can expire at any time."""
    answer, asked = await send(request), request.headers.get("Range")
    if asked and answer.status in (200, 206):
        if answer.content_type == "text/html":
            answer.close()
            raise _login_page(answer)
        if answer.status == 206 or "Content-Range" in answer.headers:
            await answer.read()  # here, so that a transfer that breaks off is tried again
        elif not asked.startswith("bytes=0-"):
            answer.close()
            raise OSError("the server does not support range requests")
    return answer


def _login_page(page: ClientResponse) -> OSError:
    address = page.url.origin().with_path(page.url.path)
    return OSError(f"the server answers with a login page or another web page, {address}, and not with data")
