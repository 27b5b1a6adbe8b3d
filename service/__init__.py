"""Access, the retained log and search, with REST, MCP and the web page as thin adapters."""
