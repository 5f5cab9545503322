"""Signed requests made by hand, and a provider that a test controls byte by byte."""

import json
import socket
import threading
from contextlib import contextmanager

import httpx2

import toolhaft.guardian as ga
from toolhaft.guardian.proxy.serving import serving_in_thread
from toolhaft.guardian.proxy.upstream import Upstream

CHAT = "/v1/chat/completions"
BODY = {"model": "gpt-4.1", "messages": [{"role": "user", "content": "a private question"}]}
HTTP = httpx2.Client(trust_env=False)


def registered(name="researcher", url=None, **fields):
    agent = ga.Guardian(url).agent(name, **{"model": "gpt-4.1", **fields})
    agent.register()
    return agent


def signed(agent, body=BODY, path=CHAT, headers=None, method="POST"):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"content-type": "application/json", **(headers or {})}
    request = agent._link._signed(httpx2.Request(method, agent.guardian.url + path, content=content, headers=headers))
    request.read()
    return request


def altered(request, url=None, content=None, headers=None, without=()):
    kept = {name: value for name, value in request.headers.items() if name not in ("content-length", *without)}
    return httpx2.Request(
        "POST", url or request.url, content=content or request.content, headers=kept | (headers or {})
    )


def refusal(request):
    return HTTP.send(request).headers.get("guardian-refusal")


class RawProvider:
    """Accepts connections on loopback; the test reads and writes them."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.settimeout(20)
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"

    def accept(self):
        """The next connection, and the head of its request."""
        connection = self.listener.accept()[0]
        connection.settimeout(20)
        with connection.makefile("rb") as stream:
            head = b"".join(iter(stream.readline, b"\r\n")).decode().lower()
            stream.read(int(head.partition("content-length: ")[2].split()[0]))
        return connection, head

    def reply(self, head, body):
        """Answer the next request from a thread, and close."""

        def answer():
            with self.accept()[0] as connection:
                connection.sendall(head.encode() + b"\r\nConnection: close\r\n\r\n" + body)

        threading.Thread(target=answer, daemon=True).start()


@contextmanager
def before_raw_provider(**options):
    provider = RawProvider()
    upstreams = [Upstream("openai", provider.url, "the-proxy-key")]
    with provider.listener, serving_in_thread(upstreams, **options) as port:
        yield provider, registered(url=f"http://127.0.0.1:{port}")


def send_raw(request):
    """A socket on which `request` has been sent."""
    client = socket.create_connection((request.url.host, request.url.port), timeout=20)
    lines = [f"POST {request.url.raw_path.decode()} HTTP/1.1", *map(": ".join, request.headers.items())]
    client.sendall("\r\n".join(lines).encode() + b"\r\n\r\n" + request.content)
    return client


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)
