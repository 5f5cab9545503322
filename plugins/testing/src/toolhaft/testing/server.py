"""A small HTTP server on loopback that starts and stops at once."""

from __future__ import annotations

import json
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self


@dataclass(frozen=True)
class HttpRequest:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class HttpResponse:
    status: int
    content_type: str
    body: str

    @classmethod
    def of_json(cls, value: Any, status: int = 200) -> HttpResponse:
        return cls(status, "application/json", json.dumps(value))


class _Handler(BaseHTTPRequestHandler):
    server: LoopbackServer
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        response = self.server.respond(HttpRequest(self.command, self.path, headers, body))
        payload = response.body.encode()
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: requests are recorded by the caller."""


class LoopbackServer(ThreadingTCPServer):
    """Serves from a thread inside a `with` block.

    It speaks HTTP/1.0, so that no client keeps a connection past the end of its event loop.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, respond: Callable[[HttpRequest], HttpResponse]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._stopping = False
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        # serve_forever() would notice a shutdown only at its next poll; a connection wakes us now.
        self._stopping = True
        socket.create_connection(("127.0.0.1", self.server_address[1])).close()
        self._thread.join()
        self.server_close()

    def _serve(self) -> None:
        while not self._stopping:
            self.handle_request()
