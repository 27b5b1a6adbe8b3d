"""The MCP adapter: session tools over the same service calls as REST."""
