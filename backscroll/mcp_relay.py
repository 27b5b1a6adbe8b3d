"""Relays an MCP client on standard input and output to a server's `/mcp`."""

from importlib.metadata import version
from typing import Any

import anyio.to_thread
import httpx2
import mcp_types as types
from mcp import MCPError
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from backscroll import credentials
from backscroll.errors import Problem
from service.wire.common import MCP_INSTRUCTIONS

_SECONDS = 120


async def relay() -> None:
    async with httpx2.AsyncClient(timeout=_SECONDS) as http:

        async def ask(method: str, params: dict[str, Any]) -> Any:
            """The credentials are read each time, since the server may be started after its client."""
            saved = await anyio.to_thread.run_sync(credentials.load)
            headers = {"authorization": f"Bearer {saved.key}", "accept": "application/json, text/event-stream"}
            body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            try:
                answer = (await http.post(f"{saved.url.rstrip('/')}/mcp", json=body, headers=headers)).json()
            except (httpx2.HTTPError, ValueError):
                raise Problem(f"Backscroll does not answer at {saved.url}. Start it with `backscroll up`.") from None
            if "result" not in answer:
                raise Problem(str(answer.get("error", answer).get("message")))
            return answer["result"]

        async def list_tools(context: object, params: object) -> types.ListToolsResult:
            try:
                return types.ListToolsResult.model_validate(await ask("tools/list", {}))
            except Problem as problem:
                raise MCPError(types.INTERNAL_ERROR, problem.message) from None

        async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
            try:
                result = await ask("tools/call", {"name": params.name, "arguments": params.arguments or {}})
            except Problem as problem:
                result = {"content": [{"type": "text", "text": problem.message}], "isError": True}
            return types.CallToolResult.model_validate(result)

        server: Server[Any] = Server(
            "backscroll",
            version=version("backscroll"),
            instructions=MCP_INSTRUCTIONS,
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
