"""A scripted HTTP server, for the faults that a healthy installation does not show."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def page(ceiling=1, **fields):
    return 200, {"items": [], "snapshot": {"ceiling": ceiling, "pending": False}, **fields}, {}


def failure(status, code="UNAVAILABLE", **headers):
    body = {"code": code, "message": "Try again.", "details": {}}
    return status, body, {name.replace("_", "-"): value for name, value in headers.items()}


@contextmanager
def answering(*answers, hang_up=False):
    """Give these (status, body, headers) in turn, and record each request's path and client port."""
    script, requests = list(answers), []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            requests.append(SimpleNamespace(path=self.path, port=self.client_address[1]))
            status, body, headers = script.pop(0)
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)
            self.close_connection = hang_up

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", requests=requests)
        finally:
            server.shutdown()
