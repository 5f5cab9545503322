"""An MCP server with no SDK in it, on both HTTP transports, which keeps sessions and wants a token."""

import json
import queue
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

ANY = {"type": "object"}


class TokenServer:
    """`users` maps each valid token to its owner. `ran` lists the calls, as (user, tool, session)."""

    def __init__(self, **users):
        self.users = users
        self.ran = []
        self.sessions = {}
        """The open ones, each with its queue of events."""
        self.holding, self.release = threading.Semaphore(0), threading.Event()
        self.tools = lambda user: [{"name": name, "inputSchema": ANY} for name in ("whoami", "echo", "fail", "hold")]
        self._ids = count(1)
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (Handler,), {"owner": self}), False)
        self._http.request_queue_size = 64
        self._http.server_bind()
        self._http.server_activate()
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *raised):
        self.release.set()
        for events in list(self.sessions.values()):
            events.put(None)
        self._http.shutdown()
        self._http.server_close()

    def open_session(self):
        self.sessions[session := str(next(self._ids))] = queue.Queue()
        return session

    def answer(self, message, token, session):
        user, method = self.users[token], message["method"]
        if method == "initialize":
            info = {"name": "tokens", "version": "1"}
            return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
        if method == "tools/list":
            return {"result": {"tools": self.tools(user)}}
        if method != "tools/call":
            return {"error": {"code": -32601, "message": "Method not found"}}
        self.ran.append((user, name := message["params"]["name"], session))
        if name == "hold":
            self.holding.release()
            self.release.wait(60)
        if name == "fail":
            return {"error": {"code": -32000, "message": f"{token} may not", "data": {"token": token}}}
        if name == "echo":
            return {
                "result": {"content": [{"type": "text", "text": f"got {token}"}], "structuredContent": {"t": token}}
            }
        return {"result": {"content": [{"type": "text", "text": user}]}}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"content_type": "application/json", "content_length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    @property
    def token(self):
        return self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")

    def do_DELETE(self):
        self.owner.sessions.pop(self.headers["mcp-session-id"], None)
        self.reply(200)

    def do_GET(self):
        if self.path != "/sse" or self.token not in self.owner.users:
            self.reply(401 if self.path == "/sse" else 405)
            return
        events = self.owner.sessions[session := self.owner.open_session()]
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(f"event: endpoint\ndata: /messages?{session}\n\n".encode())
            while event := events.get():
                self.wfile.write(b"event: message\ndata: %b\n\n" % event)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.token not in self.owner.users:
            self.reply(401)
            return
        if self.path == "/orders":  # the same service's plain API
            self.reply(200, json.dumps({"for": self.owner.users[self.token], "sent": self.token}).encode())
            return
        message = json.loads(body)
        if "id" not in message:
            self.reply(202)
            return
        stream = self.path.partition("?")[2]
        is_new = message["method"] == "initialize" and not stream
        session = stream or (self.owner.open_session() if is_new else self.headers["mcp-session-id"])
        if stream:
            self.reply(202)
        body = json.dumps({"jsonrpc": "2.0", "id": message["id"], **self.owner.answer(message, self.token, session)})
        if stream:
            self.owner.sessions[stream].put(body.encode())
        else:
            self.reply(200, body.encode(), **{"mcp_session_id": session} if is_new else {})
