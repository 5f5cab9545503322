"""A relay between a scripted client and a scripted server, in one process. Every message goes through JSON."""

import asyncio
import itertools
import json
from contextlib import asynccontextmanager

from toolhaft import Executor
from toolhaft.integrations.mcp.gateway.approval import ClientApproval, LastingApproval
from toolhaft.integrations.mcp.gateway.messages import dump, parse
from toolhaft.integrations.mcp.gateway.relay import Relay
from toolhaft.integrations.mcp.gateway.settings import Gateway
from toolhaft.policy import load_policy

ALLOW = {"version": 1, "default": "deny", "rules": [{"id": "all", "tools": "*", "then": "allow"}]}
REDACT = {**ALLOW, "redact": {"fields": ["ssn"], "detect": ["email"]}}
SILENCE = object()


def stateless(**capabilities):
    prefix = "io.modelcontextprotocol/"
    return {prefix + "protocolVersion": "2026-07-28", prefix + "clientCapabilities": capabilities}


def definition(name, description="Does it.", **properties):
    return {"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}}


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def failure(reply):
    """The gateway's own refusal in a reply."""
    assert reply["result"]["isError"], reply
    return json.loads(reply["result"]["content"][0]["text"])["error"]


async def until(found):
    while not (value := found()):
        await asyncio.sleep(0.005)
    return value


class Server:
    """`on[method]` is a result, or a function of the request that gives one. `{"error": ...}` is sent as an error."""

    def __init__(self, *tools, instructions=None):
        self.tools = list(tools or [definition("read"), definition("write", path={"type": "string"})])
        self.received = []
        hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}, "logging": {}}}
        self.on = {
            "initialize": hello | ({"instructions": instructions} if instructions else {}),
            "tools/list": lambda request: {"tools": self.tools},
            "tools/call": text("done"),
        }
        self._sending = set()

    def of(self, method):
        return [each for each in self.received if each.get("method") == method]

    @property
    def calls(self):
        return [each["params"] for each in self.of("tools/call")]

    async def say(self, **message):
        await self._link.receive(parse(json.dumps({"jsonrpc": "2.0", **message})))

    async def start(self, link):
        self._link = link

    def send(self, message, schema=None):
        self.received.append(message := json.loads(dump(message)))
        if "id" in message and "method" in message:
            result = self.on.get(message["method"], {})
            result = result(message) if callable(result) else result
            if result is not SILENCE:
                body = result if "error" in result and len(result) == 1 else {"result": result}
                self._sending.add(asyncio.create_task(self.say(id=message["id"], **body)))

    async def close(self):
        pass


class Client:
    def __init__(self):
        self.heard, self.notes = [], []
        self._ids = itertools.count(1)

    def send(self, message):
        self.heard.append(json.loads(dump(message)))
        return True

    def finish(self, reply):
        if reply:
            self.send(reply)

    def raw(self, line):
        self.relay.receive(parse(line), self, self.caller)

    def say(self, **message):
        self.raw(json.dumps({"jsonrpc": "2.0", **message}))

    def of(self, method):
        return [each for each in self.heard if isinstance(each, dict) and each.get("method") == method]

    async def reply_to(self, request_id):
        def replies():
            return [each for each in self.heard if "method" not in each and each["id"] == request_id]

        return (await until(replies))[-1]

    def ask(self, method, **params):
        self.say(id=(request_id := next(self._ids)), method=method, params=params)
        return self.reply_to(request_id)

    def call(self, name, arguments=None, **params):
        return self.ask("tools/call", name=name, arguments=arguments or {}, **params)

    async def names(self, **params):
        return [tool["name"] for tool in (await self.ask("tools/list", **params))["result"]["tools"]]


@asynccontextmanager
async def relayed(server, policy=ALLOW, *, ask_client=False, wait=0, name="shop", timeout=60, live=None, **caller):
    client, live = Client(), set() if live is None else live
    port = ClientApproval() if ask_client else LastingApproval(None, wait, live, client.notes.append)
    executor = Executor(port, policies=[load_policy(policy)] if policy else []).bind(**caller)
    gateway = Gateway(
        name=name,
        executor=executor,
        upstream=lambda caller: server,
        timeout=timeout,
        notify=client.notes.append,
        live_runs=live,
    )
    client.caller, client.store = executor.host_context(), executor.store
    client.relay = Relay(gateway, client.caller, client.send)
    await client.relay.start()
    try:
        yield client
    finally:
        await client.relay.close()
