"""The pydantic models of all that crosses the wire, shared by the server, the client and the importers.

The command line imports this package at start-up, so it imports nothing else of the server.
"""
