"""The order in which a request is taken in: its key, its parameters' names, its size, and only then its body.

FastAPI by itself reads a body whole before it runs any dependency, and passes over unknown and repeated parameters.
"""

import asyncio
import warnings
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from tempfile import TemporaryFile
from typing import IO, Any, get_args, get_origin
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from service import validation
from service.api.dependencies import authenticate, stores_of
from service.capacity import Slots
from service.errors import Invalid, TooLarge
from service.wire import limits
from service.wire.queries import META

BODY_SECONDS = 120
SMALL_BYTES = 256 * 1024
"""A larger body waits in a temporary file while it arrives, so that a slow client holds no memory."""
SMALL_ANSWER_BYTES = 1024 * 1024
"""A larger answer waits in a temporary file while it leaves."""

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

# FastAPI silences this while it builds its validators, but those of our models are built on first use.
warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)


class Route(APIRoute):
    """A route that needs a key. Its answer leaves out the fields that were not set."""

    keyed = True
    body_bytes = limits.REQUEST_BYTES

    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["response_model_exclude_unset"] = True
        super().__init__(*arguments, **options)

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()
        query_model = next((one.field_info.annotation for one in self.dependant.query_params), None)
        body_model: Any = self.body_field.field_info.annotation if self.body_field else None
        known = validation.wire_fields(query_model)
        repeatable = {name for name, kind in known.items() if _is_list(kind)}

        async def take_in(request: Request) -> Response:
            if self.keyed:
                await authenticate(request)
            _check_names(request, known, repeatable)
            try:
                if body_model is not None:
                    async with received_body(request, self.body_bytes) as body:
                        return await handle(_Decoded(request, validation.from_json(body, body_model)))
                if request.method not in ("GET", "HEAD"):
                    return await handle(request)
                async with while_connected(request):
                    response = await handle(request)
                return _SpooledResponse(request, response) if len(response.body) > SMALL_ANSWER_BYTES else response
            except RequestValidationError as error:
                fault = error.errors()[0]  # Only a parameter can still be wrong. Its place is ("query", NAME, …).
                raise validation.explain(fault | {"loc": fault["loc"][1:2]}, query_model) from None

        return take_in


class OpenRoute(Route):
    """A route that needs no key, and so takes little."""

    keyed = False
    body_bytes = 4096


def _is_list(annotation: object) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))


def _check_names(request: Request, known: Mapping[str, object], repeatable: set[str]) -> None:
    query = request.scope["query_string"] = request.scope["query_string"].replace(b"%00", b"%EF%BF%BD")
    seen = set()
    for name, _ in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
        if name.startswith(META) and "meta" in known:
            continue
        if name not in known or name == "meta":
            raise validation.unknown_name(name, {f"{META}KEY" if one == "meta" else one: one for one in known})
        if name in seen and name not in repeatable:
            raise Invalid(name, "it is given twice. Give it once")
        seen.add(name)


class _Decoded(Request):
    """Hands FastAPI a body that is already its model. Any content type counts as JSON, as `curl --data` needs."""

    def __init__(self, request: Request, decoded: BaseModel) -> None:
        headers = [(b"content-type", b"application/json"), *request.scope["headers"]]
        super().__init__(request.scope | {"headers": headers}, request.receive)  # type: ignore[operator]
        self._body, self._json = b"{}", decoded


@asynccontextmanager
async def received_body(
    request: Request, limit: int, size_of: Callable[[bytearray], int] | None = None
) -> AsyncIterator[bytearray]:
    """Yield a request's body, once it has arrived whole and there is room to work on it.

    `size_of` says how large a body will be once it is unpacked.
    """
    _check_size(int(request.headers.get("content-length", 0)), limit)
    body, size, spool = bytearray(), 0, None
    async with AsyncExitStack() as held:
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    size += len(chunk)
                    _check_size(size, limit)
                    body += chunk
                    if size > SMALL_BYTES:
                        spool = spool or _open_spool(request, held)
                        spool.write(body)
                        body.clear()
        except (TimeoutError, ClientDisconnect):
            raise Invalid("body", f"it did not arrive whole within {BODY_SECONDS} s. Send it again, or less") from None

        def whole() -> bytearray:
            if spool is None:
                return body
            spool.seek(0)
            return bytearray(spool.read())

        if size_of is not None:
            size = await asyncio.to_thread(lambda: size_of(whole()))
        if size > SMALL_BYTES:
            await held.enter_async_context(stores_of(request).room.take(request.scope["call"].caller.project, size))
        yield whole()


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        most = f"{limit / 2**20:g} MB" if limit >= 2**20 else f"{limit / 2**10:g} KB"
        raise TooLarge("body", f"a request may have {most} at most. Send its content in several")


def _open_spool(request: Request, held: AsyncExitStack) -> IO[bytes]:
    transfers: Slots = request.state.transfers
    held.enter_context(transfers.take(request.scope["call"].caller.project))
    return held.enter_context(TemporaryFile())


class _SpooledResponse(Response):
    def __init__(self, request: Request, response: Response) -> None:
        self._request = request
        self.status_code, self.raw_headers, self.body = response.status_code, response.raw_headers, response.body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with AsyncExitStack() as held:
            spool = _open_spool(self._request, held)
            spool.write(self.body)
            spool.seek(0)
            self.body = b""
            await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
            while chunk := spool.read(SMALL_BYTES):
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body"})


@asynccontextmanager
async def while_connected(request: Request) -> AsyncIterator[None]:
    """Cancel the work if the client leaves, which ends it in both stores too. Any body must have been read."""

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        deadline.reschedule(0)

    try:
        async with asyncio.timeout(None) as deadline:
            watching = asyncio.create_task(watch())
            try:
                yield
            finally:
                watching.cancel()
    except TimeoutError:
        if deadline.expired():
            raise ClientDisconnect from None
        raise
