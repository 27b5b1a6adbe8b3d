"""`backscroll mcp`: the server's MCP tools, over standard input and output."""

import typer

from backscroll.cli.terminal import examples

app = typer.Typer()


@app.command(
    epilog=examples("claude mcp add backscroll -- backscroll mcp", "codex mcp add backscroll -- backscroll mcp")
)
def mcp() -> None:
    """Serve the MCP tools over standard input and output, with the saved key."""
    import anyio

    from backscroll.mcp_relay import relay

    anyio.run(relay)
