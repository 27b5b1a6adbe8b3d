"""Serves the session tools at /mcp, over stateless Streamable HTTP."""

import inspect
import json
from contextlib import AbstractAsyncContextManager, suppress
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import DEFAULT_MAX_REQUEST_BODY_SIZE, TransportSecuritySettings
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from service import validation
from service.access import rules
from service.api.dependencies import authenticate, stores_of
from service.api.envelope import explain
from service.api.routing import received_body
from service.errors import Forbidden, Invalid
from service.mcp import finding, reading
from service.mcp.results import Json, Results
from service.mcp.tools import Tool, ToolCall
from service.wire.common import MCP_INSTRUCTIONS
from service.wire.text import mend_escapes

TOOLS = finding.TOOLS | reading.TOOLS

Context = ServerRequestContext[Any, Request]


def _describe(name: str, tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only, destructive_hint=False, idempotent_hint=True, open_world_hint=False
    )
    return types.Tool(
        name=name, title=tool.title, description=inspect.getdoc(tool.run), input_schema=tool.schema(), annotations=hints
    )


class McpEndpoint:
    def __init__(self) -> None:
        self._tools = [_describe(name, tool) for name, tool in TOOLS.items()]
        self._server: Server[Any] = Server(
            "backscroll",
            version=version("backscroll"),
            instructions=MCP_INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,  # type: ignore[arg-type]  # The SDK takes a result as a dictionary too.
            get_tool_input_schema=lambda name: None,  # No argument travels in a header.
        )
        self._server.middleware.clear()  # Nothing collects its traces.
        # The SDK would need a list of our own names. `_check_origin` goes by each request.
        security = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        self._manager = StreamableHTTPSessionManager(
            self._server, json_response=True, stateless=True, security_settings=security
        )

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._manager.run()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["operation"] = "mcp"
        request = Request(scope, receive)
        _check_origin(request)
        await authenticate(request)
        async with received_body(request, DEFAULT_MAX_REQUEST_BODY_SIZE) as body:
            mended = bytes(mend_escapes(body))  # The SDK would refuse half an emoji.
        _check_version(request, mended)
        unread = [{"type": "http.request", "body": mended}]

        async def receive_mended() -> Message:
            return unread.pop() if unread else await receive()

        await self._manager.handle_request(scope, receive_mended, _Unescaping(send))

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        assert context.request is not None
        return types.ListToolsResult(tools=self._tools if context.request.scope["call"].caller.session_tools else [])

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> Json:
        request = context.request
        assert request is not None
        envelope = {"resultType": "complete", "_meta": {types.SERVER_INFO_META_KEY: self._server.server_info_stamp}}
        results = Results(envelope if context.protocol_version in MODERN_PROTOCOL_VERSIONS else {})
        try:
            # The SDK would call a tool that is hidden from the list, and would pass over unknown arguments.
            rules.require_session_tools(request.scope["call"].caller)
            if params.name not in TOOLS:
                raise Invalid("name", f"there is no such tool. The tools are {', '.join(TOOLS)}")
            tool = TOOLS[params.name]
            request.scope["operation"] = f"mcp_{params.name}"
            arguments = validation.from_values(params.arguments or {}, tool.arguments)
            stores, caller, view = request.scope["call"]
            return await tool.run(ToolCall(stores, caller, view, results), arguments)
        except Exception as error:
            return results.failure(explain(error, request.scope["request_id"]))


def _check_origin(request: Request) -> None:
    """Only a browser sends one, and no page of another site has any business here."""
    if (origin := request.headers.get("origin")) is not None:
        ours = urlsplit(stores_of(request).settings.public_url or "").netloc, request.headers.get("host", "")
        if origin.lower().partition("://")[2] not in {name.lower() for name in ours if name}:
            raise Forbidden("A page of another origin may not call /mcp.")


def _check_version(request: Request, body: bytes) -> None:
    """The SDK compares the two only if the header names a version that expects one in the body."""
    if types.PROTOCOL_VERSION_META_KEY.rpartition("/")[2].encode() in body:
        with suppress(ValueError, LookupError, TypeError):
            stated = json.loads(body)["params"]["_meta"][types.PROTOCOL_VERSION_META_KEY]
            if (sent := request.headers.get("mcp-protocol-version")) not in MODERN_PROTOCOL_VERSIONS and sent != stated:
                raise Invalid("MCP-Protocol-Version", "it differs from the version in the request's `_meta`")


class _Unescaping:
    """Sends JSON as UTF-8. For newer protocol versions the SDK writes six characters for each one outside ASCII, and a
    result would then be longer on the wire than it was measured to be."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._held: Message | None = None

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start" and (b"content-type", b"application/json") in message["headers"]:
            self._held = message
            return
        if self._held is not None:
            if b"\\u" in message["body"]:
                body = message["body"] = json.dumps(
                    json.loads(message["body"]), ensure_ascii=False, separators=(",", ":")
                ).encode()
                length = {b"content-length": str(len(body)).encode()}
                self._held["headers"] = [(name, length.get(name, value)) for name, value in self._held["headers"]]
            await self._send(self._held)
            self._held = None
        await self._send(message)
