"""The MCP adapter: three session tools over the same service calls as REST."""
