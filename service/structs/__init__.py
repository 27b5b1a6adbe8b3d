"""The shapes that cross the wire, shared by the server and its client.

The command line imports this package at start-up, so it depends on msgspec alone.
"""
