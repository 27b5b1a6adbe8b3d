"""Reads a request's key, parameters and body, and writes its answer."""

import asyncio
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from service import keys, outlines, parsing, vocabulary
from service.errors import Invalid, TooLarge, Unauthorized
from service.items import View
from service.overload import Room
from service.parsing import Model
from service.stores import Stores
from service.structs import limits
from service.structs.text import mend_escapes

LIST_PARAMETERS = ("sourceType", "role")
BODY_SECONDS = 120
_SMALL_BODY_BYTES = 256 * 1024


def stores(request: Request) -> Stores:
    found: Stores = request.scope["state"]["stores"]
    return found


def key(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthorized("Send a key, as `Authorization: Bearer KEY`. `backscroll admin key` creates one.")
    return secret.strip()


async def authenticate(request: Request) -> keys.Caller:
    return await keys.authenticate(stores(request).db, key(request))


def view(request: Request) -> View:
    base_url = stores(request).settings.public_url or str(request.base_url)
    return View(base_url.rstrip("/"), spelling(request))


def spelling(request: Request) -> vocabulary.Vocabulary:
    return vocabulary.choose(request.headers.get(vocabulary.HEADER))


def parameters(request: Request, model: type[Model]) -> Model:
    values: dict[str, object] = {}
    for name, value in parse_qsl(request.scope["query_string"].decode(errors="replace"), keep_blank_values=True):
        if name in values:
            raise Invalid(name, "it is given twice. Give it once, with commas between the values of a list")
        value = value.replace("\0", "\ufffd")
        values[name] = [word.strip() for word in value.split(",")] if name in LIST_PARAMETERS else value
    return parsing.from_text(values, model)


def room_for_body(request: Request) -> AbstractAsyncContextManager[None]:
    """Wait for room to hold a large body. A body of no stated length may be of the largest size."""
    room: Room = request.scope["state"]["room"]
    size = _stated_size(request, limits.REQUEST_BYTES) if "content-length" in request.headers else limits.REQUEST_BYTES
    return room.take(size) if size > _SMALL_BODY_BYTES else nullcontext()


async def body(request: Request, model: type[Model], limit: int = limits.REQUEST_BYTES) -> Model:
    received = await mended_body(request, limit)
    outlines.check_body(received)
    return parsing.decode(received, model)


async def mended_body(request: Request, limit: int) -> bytearray:
    _stated_size(request, limit)
    received = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                received += chunk
                if len(received) > limit:
                    raise _too_large(limit)
    except (TimeoutError, ClientDisconnect):
        raise Invalid("body", f"it did not arrive whole within {BODY_SECONDS} s. Send it again, or send less") from None
    return mend_escapes(received)


def answer(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    headers = {"cache-control": "no-store", "x-content-type-options": "nosniff", **(headers or {})}
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def _stated_size(request: Request, limit: int) -> int:
    size = int(request.headers.get("content-length", 0))
    if size > limit:
        raise _too_large(limit)
    return size


def _too_large(limit: int) -> TooLarge:
    return TooLarge("body", f"a request may have {limit / 2**20:g} MB at most. Send its content in several")
