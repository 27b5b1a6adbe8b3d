"""Ports and probes on this machine's loopback interface."""

import socket
from contextlib import closing
from http.client import HTTPConnection, HTTPException

HOST = "127.0.0.1"


def free_port(wanted: int = 0) -> int:
    """Return `wanted`, or any free port. Raises OSError if it cannot be listened on."""
    with socket.create_server((HOST, wanted)) as listener:
        return int(listener.getsockname()[1])


def answers(port: int, path: str) -> bool:
    """Whether a GET is answered with 200. Unlike urllib, this never goes through a proxy."""
    try:
        with closing(HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
