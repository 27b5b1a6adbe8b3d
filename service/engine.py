"""Requests to OpenSearch. An engine that cannot answer in full, or in time, is `Unavailable`."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import Any, TypeVar

import aiohttp
import msgspec

from service.errors import Unavailable
from service.settings import Settings

Json = dict[str, Any]
Result = TypeVar("Result")

MOST_TERMS = 65_536
"""In one `terms` query."""

_SEARCH = "_search?allow_partial_search_results=false&request_cache=false"
_ANSWER = "filter_path=error,timed_out,hits.total,hits.hits,aggregations,suggest"
_HEADERS = {"content-type": "application/json"}


class IndexMissing(Unavailable):
    """The index is not there: it was lost, or its generation has just been replaced."""


class Overloaded(Unavailable):
    """The engine is short of memory or threads for now."""


async def outlasting(attempt: Callable[[], Awaitable[Result]]) -> Result:
    """Try again for half a minute while the engine is overloaded: giving up may throw away hours of a rebuild."""
    for seconds in (0.25, 0.5, 1, 2, 4, 8, 16):
        with suppress(Overloaded):
            return await attempt()
        await asyncio.sleep(seconds)
    return await attempt()


class Engine:
    def __init__(self, http: aiohttp.ClientSession, settings: Settings) -> None:
        self._http = http
        self._nodes = [url.strip().rstrip("/") for url in settings.opensearch_url.split(",")]
        self._seconds = settings.opensearch_timeout

    async def request(self, method: str, path: str, body: Json | bytes | None = None, *, patience: int = 1) -> Any:
        """Send a request that is safe to repeat, to the next node if one is down. `patience` multiplies the timeout."""
        data = msgspec.json.encode(body) if isinstance(body, dict) else body
        timeout = _timeout(self._seconds * patience)
        nodes = list(self._nodes)
        # One node gets a second try as well: it may have closed a connection that we still held.
        for node in [*nodes, nodes[0]]:
            try:
                async with self._http.request(method, f"{node}/{path}", data=data, timeout=timeout) as response:
                    return _read(response.status, await response.read())
            except (aiohttp.ClientError, TimeoutError) as error:
                self._nodes.sort(key=node.__eq__)
                cause = type(error).__name__
                if not isinstance(error, aiohttp.ClientError):
                    break
        raise Unavailable(f"OpenSearch did not answer ({cause}). Try again shortly.")

    async def search(self, index: str, body: Json, project: int | None = None) -> Json:
        """Search the shard that holds a project, or all of them."""
        routing = "" if project is None else f"&routing={project}"
        body = body | {"timeout": f"{round(self._seconds * 1000)}ms"}
        answer: Json = await self.request("POST", f"{index}/{_SEARCH}&{_ANSWER}{routing}", body)
        if answer["timed_out"]:
            raise Unavailable("OpenSearch ran out of time. Try again, or narrow the search.")
        return answer


@cache
def _timeout(seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=seconds, sock_connect=2)


def _read(status: int, body: bytes) -> Any:
    if status < 300:
        return msgspec.json.decode(body)
    try:
        # Only the kind of error is passed on: its reason may quote a query or a transcript.
        error = msgspec.json.decode(body)["error"]
        cause = (error.get("root_cause") or [error])[0]["type"]
    except (msgspec.DecodeError, LookupError, TypeError, AttributeError):
        cause = f"status {status}"
    if cause == "index_not_found_exception":
        raise IndexMissing("The search index is being rebuilt. Try again shortly.")
    raise (Overloaded if status == 429 else Unavailable)(f"OpenSearch could not answer ({cause}). Try again shortly.")


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Engine]:
    trust = ssl.create_default_context(cafile=settings.opensearch_ca_file) if settings.opensearch_ca_file else True
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=trust),
        headers=_HEADERS,
        skip_auto_headers=("accept-encoding", "user-agent"),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as http:
        yield Engine(http, settings)
