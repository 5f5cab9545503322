"""Loopback servers, and short ways to write a document and call it."""

import json
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl

from toolhaft import ApprovalDecision, CallbackApproval, Executor, ToolContext
from toolhaft.openapi import OpenAPIToolkit

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
STRINGS = {"type": "array", "items": STRING}


class Seen(NamedTuple):
    method: str
    target: str
    headers: object
    body: bytes
    port: int

    @property
    def pairs(self):
        return parse_qsl(self.target.partition("?")[2], keep_blank_values=True)

    @property
    def query(self):
        return dict(self.pairs)

    @property
    def json(self):
        return json.loads(self.body)


class Reply(NamedTuple):
    body: object = None
    """Bytes, a JSON value, or a function that yields bytes."""
    status: int = 200
    headers: dict | None = None


class Server:
    """Records each request. `answer` is a reply, a list of them to give in turn, or a function of the request."""

    def __init__(self):
        self.seen = []
        self.answer = Reply({"ok": True})
        outer = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def __getattr__(self, name):
                if name.startswith("do_"):
                    return self.respond
                raise AttributeError(name)

            def handle(self):
                with suppress(ConnectionError):
                    super().handle()

            def respond(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                outer.seen.append(seen := Seen(self.command, self.path, self.headers, body, self.client_address[1]))
                reply = outer.answer(seen) if callable(outer.answer) else outer.answer
                reply = reply.pop(0) if isinstance(reply, list) else reply
                if reply is None:
                    self.close_connection = True
                    return
                content, headers = reply.body, dict(reply.headers or {})
                if callable(content):
                    self.close_connection, chunks = True, content()
                else:
                    if content is not None and not isinstance(content, bytes):
                        content = json.dumps(content).encode()
                        headers.setdefault("Content-Type", "application/json")
                    chunks = [content or b""]
                    headers["Content-Length"] = len(chunks[0])
                self.send_response(reply.status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                for chunk in chunks if self.command != "HEAD" else ():
                    self.wfile.write(chunk)

            def log_message(self, *args):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._http.request_queue_size = 64
        self._http.server_bind()
        self._http.server_activate()
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    @property
    def last(self):
        return self.seen[-1]

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()


@contextmanager
def serving(app):
    """Run an ASGI app under uvicorn, and give its URL."""
    import uvicorn

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        running = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", ws="none"))
        thread = threading.Thread(target=running.run, args=([listener],), daemon=True)
        thread.start()
        while not running.started and thread.is_alive():
            time.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            running.should_exit = True
            thread.join()


def document(paths, schemas=None, **top):
    components = {"schemas": schemas or {}, **top.pop("components", {})}
    return {"openapi": "3.0.3", "info": {"title": "Shop"}, "paths": paths, "components": components, **top}


def param(name, place="query", schema=STRING, **more):
    return {"name": name, "in": place, "schema": schema, **more}


def obj(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def operation(name="op", parameters=(), body=None, media="application/json", encoding=None, **more):
    raw = {"operationId": name, "parameters": list(parameters), **more}
    if body is not None:
        raw["requestBody"] = {"required": True, "content": {media: {"schema": body, "encoding": encoding}}}
    return raw


def tools_of(server, doc, mode="typed", **options):
    return OpenAPIToolkit.from_dict(doc, base_url=server.url, **options).get_tools(mode)


def one_tool(server, parameters=(), body=None, *, path="/things", method=None, schemas=None, kit=None, **more):
    method = method or ("get" if body is None else "post")
    doc = document({path: {method: operation("op", parameters, body, **more)}}, schemas)
    return tools_of(server, doc, **kit or {})["op"]


def call(spec, arguments=None, asked=None, **ctx):
    """Run a call, approving whatever is asked and noting it in `asked`."""

    def approve(request):
        if asked is not None:
            asked.append(request)
        return ApprovalDecision.approve()

    return Executor(CallbackApproval(approve)).run_sync(spec, arguments or {}, ToolContext(**ctx))


def sent(server, spec, arguments=None, **ctx):
    result = call(spec, arguments, **ctx)
    assert result.ok, result.text
    return server.last


def refused(server, spec, arguments):
    """The message of a call that must fail validation, with nobody asked and nothing sent."""
    before, asked = len(server.seen), []
    result = call(spec, arguments, asked)
    assert result.error and result.error.kind == "invalid_arguments", result.text
    assert (len(server.seen), asked) == (before, [])
    return result.error.message
