"""Who the private OpenSearch answers, on each of its two ports."""

import base64
import socket
import struct
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from backscroll.stack.loopback import HOST
from backscroll.stack.opensearch import OpenSearch

WRONG_LOGINS = [None, ("backscroll", ""), ("backscroll", "wrong")]
ERROR_FLAG = 2


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with OpenSearch(tmp_path_factory.mktemp("stack") / "with space", heap="256m") as node:
        yield node


def login_of(node):
    return urlsplit(node.url).username, urlsplit(node.url).password


def greet_as_a_node(node, login):
    """Ask for the node's identity, as the first request of a joining node does. Return the status and the rest."""

    def text(value):
        return bytes([len(value)]) + value

    headers = b"\0"
    if login:
        headers = b"\1" + text(b"Authorization") + text(b"Basic " + base64.b64encode(":".join(login).encode()))
    head = headers + b"\0\0" + text(b"internal:transport/handshake")  # no response headers, no features
    version = 3_05_00_99 ^ 0x08000000
    message = struct.pack(">qbii", 1, 0, version, len(head)) + head + text(b"")  # no parent task
    with socket.create_connection((HOST, node.transport_port), timeout=30) as connection:
        connection.sendall(b"ES" + struct.pack(">i", len(message)) + message)
        with connection.makefile("rb") as stream:
            _, length = struct.unpack(">2si", stream.read(6))
            answer = stream.read(length)
    return answer[8], answer[9:]


def test_it_listens_on_two_ports_only(node):
    listening = [each for each in psutil.Process(node.pid).net_connections() if each.status == psutil.CONN_LISTEN]
    assert {each.laddr.port for each in listening} == {node.port, node.transport_port}


@pytest.mark.parametrize("login", WRONG_LOGINS)
@pytest.mark.parametrize(("method", "path"), [("GET", "/"), ("GET", "/_search"), ("POST", "/backscroll*/_close")])
def test_http_needs_the_password(node, login, method, path):
    url = f"http://{HOST}:{node.port}{path}"
    assert httpx.request(method, url, auth=login, trust_env=False).status_code == 401
    assert httpx.request(method, url, auth=login_of(node), trust_env=False).status_code == 200


@pytest.mark.parametrize("login", WRONG_LOGINS)
def test_the_transport_port_needs_the_password(node, login):
    status, answer = greet_as_a_node(node, login)
    assert status & ERROR_FLAG
    assert b"Wrong or missing password" in answer
    status, _ = greet_as_a_node(node, login_of(node))
    assert not status & ERROR_FLAG


def test_the_password_shows_in_no_command_line_log_or_listing_of_settings(node):
    shown = " ".join(psutil.Process(node.pid).cmdline()) + node.log.read_text()
    shown += httpx.get(f"{node.url}/_nodes/settings", trust_env=False).raise_for_status().text
    assert login_of(node)[1] not in shown
    assert base64.b64encode(":".join(login_of(node)).encode()).decode() not in shown
