"""The OpenSearch client. An engine that cannot answer in full, or in time, is `Unavailable`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, TypeVar

import orjson
from opensearchpy import AsyncHttpConnection, AsyncOpenSearch, AWSV4SignerAsyncAuth, JSONSerializer, exceptions

from service.errors import Unavailable
from service.settings import Settings

Json = dict[str, Any]
Result = TypeVar("Result")

MOST_TERMS = 65_536
"""In one `terms` query."""
CONNECTIONS = 100
WRITE_TIMEOUT_FACTOR = 12


class IndexMissing(Unavailable):
    """The index is lost, closed or behind the log, or its generation has just been replaced."""


class Overloaded(Unavailable):
    """The engine is short of memory or threads for now."""


class TooManyExpansions(Unavailable):
    """A prefix or a typo stands for more words than the engine will follow through their positions."""


class Engine:
    def __init__(self, client: AsyncOpenSearch, seconds: float) -> None:
        self.client = client
        """Use it inside `explained()`."""
        self.seconds = seconds
        self.write_seconds = WRITE_TIMEOUT_FACTOR * seconds

    async def search(self, index: str, body: Json, **options: Any) -> Json:
        # Closing the connection cancels a search. The interval ends it even if that goes unnoticed.
        limit = {"cancel_after_time_interval": f"{round(self.seconds * 1000)}ms"}
        with explained():
            answer: Json = await self.client.search(
                index=index, body=body, params=limit | {"allow_partial_search_results": "false"}, **options
            )
        return answer

    async def refresh(self, index: str) -> None:
        with explained():
            await self.client.indices.refresh(index=index, request_timeout=self.write_seconds)

    async def count_each(self, index: str, queries: Sequence[Json]) -> list[int]:
        """Count the documents of several queries, in one request that takes one of the engine's threads."""
        body = [line for query in queries for line in ({}, {"size": 0, "track_total_hits": True, "query": query})]
        with explained():
            answers = (await self.client.msearch(index=index, body=body, max_concurrent_searches=1))["responses"]
        for answer in answers:
            if "error" in answer or answer["_shards"]["successful"] < answer["_shards"]["total"]:
                raise explain(answer.get("status"), answer)
        return [answer["hits"]["total"]["value"] for answer in answers]


@contextmanager
def explained() -> Iterator[None]:
    """Turn the client's errors into ours. Theirs may quote a query or a transcript, so only the kind is passed on."""
    try:
        yield
    except exceptions.ConnectionError as error:
        raise Unavailable(f"OpenSearch did not answer ({type(error).__name__}). Try again shortly.") from None
    except exceptions.TransportError as error:
        raise explain(error.status_code, error.info) from None


def explain(status: object, answer: Any) -> Unavailable:
    try:
        cause = (answer["error"].get("root_cause") or [answer["error"]])[0]
        kind, reason = cause["type"], cause.get("reason") or ""
    except (LookupError, TypeError, AttributeError):
        kind, reason = f"status {status}", ""
    if kind in ("index_not_found_exception", "index_closed_exception"):
        return IndexMissing("The search index is being rebuilt. Try again shortly.")
    if "disk usage exceeded" in reason or "No space left on device" in reason:
        return Unavailable("OpenSearch's disk is full. Free some space on it.")
    if kind == "illegal_state_exception" and "expanded to too many terms" in reason:
        return TooManyExpansions("A prefix or a typo stands for too many words.")
    if status in (401, 403) and kind != "cluster_block_exception":
        return Unavailable("OpenSearch refused the user or password of BACKSCROLL_OPENSEARCH_URL, or its rights.")
    return (Overloaded if status == 429 else Unavailable)(f"OpenSearch could not answer ({kind}). Try again shortly.")


async def retry_while_overloaded(attempt: Callable[[], Awaitable[Result]]) -> Result:
    """Try again for half a minute: giving up may throw away hours of a rebuild."""
    for seconds in (0.25, 0.5, 1, 2, 4, 8, 16):
        with suppress(Overloaded):
            return await attempt()
        await asyncio.sleep(seconds)
    return await attempt()


class _Serializer(JSONSerializer):
    """The standard library's JSON takes several times as long over a bulk request."""

    def loads(self, s: str) -> Any:
        return orjson.loads(s)

    def dumps(self, data: Any) -> Any:
        return data if isinstance(data, str | bytes) else orjson.dumps(data).decode()


def _amazon_signing(region: str) -> dict[str, Any]:
    try:
        from botocore.session import get_session
    except ImportError:
        raise Unavailable("BACKSCROLL_OPENSEARCH_AWS_REGION needs botocore. Install backscroll[aws].") from None
    if (credentials := get_session().get_credentials()) is None:
        raise Unavailable("BACKSCROLL_OPENSEARCH_AWS_REGION is set, and no AWS credentials were found.")
    return {"http_auth": AWSV4SignerAsyncAuth(credentials, region), "connection_class": AsyncHttpConnection}


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Engine]:
    nodes = [url.strip() for url in settings.opensearch_url.split(",")]
    client = AsyncOpenSearch(
        nodes,
        ca_certs=settings.opensearch_ca_file,
        timeout=settings.opensearch_timeout,
        maxsize=CONNECTIONS,
        max_retries=len(nodes),  # A lone node gets a second try too: it may have closed a connection that we held.
        retry_on_status=(),
        serializer=_Serializer(),
        **(_amazon_signing(settings.opensearch_aws_region) if settings.opensearch_aws_region else {}),
    )
    async with client:
        yield Engine(client, settings.opensearch_timeout)
