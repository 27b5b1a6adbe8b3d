"""Ports and probes on this machine's loopback interface."""

import errno
import os
import socket
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from backscroll.errors import ExitCode, Problem

HOST = "127.0.0.1"


def free_port() -> int:
    return available(HOST, 0)


def available(host: str, port: int) -> int:
    """Return the port, or a free one for 0, or explain why it cannot be listened on."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
            return int(listener.getsockname()[1])
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else f"there is no host {host!r}"
        remedy = "Choose another with --port." if error.errno in (errno.EADDRINUSE, errno.EACCES) else "Check --host."
        message = f"Cannot listen on port {port}: {cause}. {remedy}"
        raise Problem(message, ExitCode.CONFLICT) from None


def answers(port: int, path: str, **headers: str) -> bool:
    """Whether a GET is answered with 200. Unlike urllib, this never goes through a proxy."""
    try:
        with closing(HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
