"""Declares REST operations. A handler's annotations say what it takes and answers, to the router and to OpenAPI."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, get_type_hints

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from service import projects
from service.items import View
from service.keys import Caller
from service.rest import calls
from service.rest.head_starts import HeadStarts
from service.search.head_start import HeadStart
from service.stores import Stores
from service.structs.common import Input
from service.structs.requests import SessionQuery

BASE = "/api/v1"
_ANONYMOUS_BODY_BYTES = 4096

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[msgspec.Struct]])


class Call(NamedTuple):
    """What a handler that needs a key is given."""

    stores: Stores
    caller: Caller
    view: View
    session_id: str
    head_start: HeadStart | None


class NoParameters(Input):
    pass


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    handler: Callable[..., Awaitable[msgspec.Struct]]
    hints: dict[str, Any]
    """The handler takes `call`, or `stores` if it needs no key, and may take `query` or `body`."""

    async def serve(self, request: Request) -> Response:
        request.scope["operation"] = self.handler.__name__
        first = await self._call(request) if "call" in self.hints else calls.stores(request)
        started = first.head_start if isinstance(first, Call) else None
        query = started.query if started else calls.parameters(request, self.hints.get("query", NoParameters))
        if "body" not in self.hints:
            return calls.answer(await (self.handler(first, query) if "query" in self.hints else self.handler(first)))
        if "call" not in self.hints:
            return calls.answer(
                await self.handler(first, await calls.body(request, self.hints["body"], _ANONYMOUS_BODY_BYTES))
            )
        async with calls.room_for_body(request):
            return calls.answer(await self.handler(first, await calls.body(request, self.hints["body"])))

    async def _call(self, request: Request) -> Call:
        if self.hints.get("query") is SessionQuery:
            head_starts: HeadStarts = request.scope["state"]["head_starts"]
            caller, head_start = await head_starts.authenticate(request)
        else:
            caller, head_start = await calls.authenticate(request), None
        projects.require_project(caller, request.path_params.get("projectId", caller.project_id))
        return Call(calls.stores(request), caller, calls.view(request), request.path_params.get("id", ""), head_start)


class Operations(dict[str, dict[str, Operation]]):
    """By path and method."""

    def add(self, method: str, path: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.setdefault(BASE + path, {})[method] = Operation(method, BASE + path, handler, get_type_hints(handler))
            return handler

        return register

    def routes(self) -> list[Route]:
        return [Route(path, _Methods(by_method), methods=list(by_method)) for path, by_method in self.items()]


class _Methods(dict[str, Operation]):
    """The application at one path."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self["GET" if scope["method"] == "HEAD" else scope["method"]].serve(Request(scope, receive))
        await response(scope, receive, send)
