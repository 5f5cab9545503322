"""Bare JSON-RPC clients, so that the figures are the servers'. Each starts a program and shakes hands with it."""

import http.client
import itertools
import json
import subprocess
import time
from contextlib import closing, contextmanager

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
TOKEN = "bench"


class Client:
    """Call it with a method and its params. `exchange` sends a line, and gives the answer's if one is due."""

    def __init__(self, process, exchange):
        self.process, self._exchange, self._ids = process, exchange, itertools.count()
        self("initialize", HELLO)
        exchange(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}', is_request=False)

    def __call__(self, method, params):
        line = json.dumps({"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}).encode()
        result = json.loads(self._exchange(line, is_request=True))["result"]
        assert not result.get("isError"), result
        return result


@contextmanager
def over_stdio(command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:

        def exchange(line, is_request):
            server.stdin.write(line + b"\n")
            server.stdin.flush()
            return is_request and server.stdout.readline()

        try:
            yield Client(server, exchange)
        finally:
            server.kill()  # how long it takes to shut down is no part of any figure


@contextmanager
def over_http(command, port):
    headers = {
        "accept": "application/json, text/event-stream",
        "authorization": f"Bearer {TOKEN}",
        "content-type": "application/json",
    }
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server,
        closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection,
    ):
        used_at = 0

        def exchange(line, is_request):
            nonlocal used_at
            if time.monotonic() - used_at > 2:  # the server closes a connection that has been idle
                connection.close()
            connection.request("POST", "/mcp", line, headers)
            reply = connection.getresponse()
            body, used_at = reply.read(), time.monotonic()
            if session := reply.getheader("mcp-session-id"):
                headers.update({"mcp-session-id": session, "mcp-protocol-version": HELLO["protocolVersion"]})
            return body.rpartition(b"\ndata:")[2]

        try:
            while not _is_listening(connection):
                assert server.poll() is None, f"{command[0]} has ended"
                time.sleep(0.1)
            yield Client(server, exchange)
        finally:
            server.kill()


def _is_listening(connection):
    try:
        connection.connect()
    except ConnectionRefusedError:
        return False
    return True
