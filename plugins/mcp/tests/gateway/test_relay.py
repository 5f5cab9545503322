import asyncio
import json

import pytest
from rig import ALLOW, SILENCE, Server, definition, failure, relayed, stateless, text, until
from running import in_loop

DENY_WRITE = {**ALLOW, "rules": [*ALLOW["rules"], {"id": "no", "tools": "write", "then": "deny"}]}
ODD = {"big": 2**70, "half": "\ud83d", "null": None, "nested": [{"é": 1.5}], "_meta": {"x/y": 1}}


@pytest.mark.parametrize(
    "method",
    ["resources/read", "prompts/get", "completion/complete", "logging/setLevel", "ping", "toolsets/list", "acme/new"],
)
@in_loop
async def test_a_request_and_its_answer_pass_unchanged(method):
    server = Server()
    server.on[method] = ODD
    async with relayed(server) as client:
        client.say(id="a-1", method=method, params=ODD)
        assert await client.reply_to("a-1") == {"jsonrpc": "2.0", "id": "a-1", "result": ODD}
        server.on[method] = {"error": {"code": -32002, "message": "no", "data": ODD}}
        client.say(id=0, method=method)
        assert (await client.reply_to(0))["error"] == {"code": -32002, "message": "no", "data": ODD}
    assert server.received == [
        {"jsonrpc": "2.0", "id": "a-1", "method": method, "params": ODD},
        {"jsonrpc": "2.0", "id": 0, "method": method},
    ]


@pytest.mark.parametrize("method", ["sampling/createMessage", "elicitation/create", "roots/list", "ping"])
@in_loop
async def test_the_server_asks_the_client(method):
    async with relayed(server := Server()) as client:
        await server.say(id=7, method=method, params=ODD)
        await server.say(method="notifications/cancelled", params={"requestId": 6})
        client.say(method="notifications/progress", params={"progressToken": 7, "progress": 1})
        client.say(id=7, result=ODD)
        await until(lambda: len(server.received) == 2)
    assert client.heard[0] == {"jsonrpc": "2.0", "id": 7, "method": method, "params": ODD}
    assert client.heard[1]["params"] == {"requestId": 6}
    assert server.received[0]["params"] == {"progressToken": 7, "progress": 1}
    assert server.received[1] == {"jsonrpc": "2.0", "id": 7, "result": ODD}


@in_loop
async def test_messages_keep_their_order():
    server = Server()
    server.on["resources/subscribe"] = SILENCE
    async with relayed(server) as client:
        client.say(id=1, method="resources/subscribe")
        client.say(method="notifications/roots/list_changed")
        await until(lambda: len(server.received) == 2)
        await server.say(id=1, result={})
        await server.say(method="notifications/resources/updated")
    assert [each["method"] for each in server.received] == ["resources/subscribe", "notifications/roots/list_changed"]
    assert [each.get("method") for each in client.heard] == [None, "notifications/resources/updated"]


@pytest.mark.parametrize("method", ["tools/call", "resources/read"])
@in_loop
async def test_progress_and_cancellation_reach_the_right_request(method):
    server = Server()
    server.on[method] = SILENCE
    async with relayed(server) as client:
        client.say(id=5, method=method, params={"name": "read", "_meta": {"progressToken": "p"}})
        (sent,) = await until(lambda: server.of(method))
        progress = {"progressToken": "p", "progress": 1, "total": 4, "message": "one"}
        await server.say(method="notifications/progress", params=progress)
        client.say(method="notifications/cancelled", params={"requestId": 5, "reason": "bored"})
        (cancelled,) = await until(lambda: server.of("notifications/cancelled"))
        assert cancelled["params"] == {"requestId": sent["id"], "reason": "bored"}

        # The id is used again, and the late answer to its first use must not be taken for the second's.
        server.on["ping"] = SILENCE
        client.say(id=5, method="ping")
        (ping,) = await until(lambda: server.of("ping"))
        await server.say(id=sent["id"], result=text("late"))
        await server.say(method="notifications/progress", params=progress)
        await server.say(id=ping["id"], result={})
        await client.reply_to(5)
    assert [each.get("params", each.get("result")) for each in client.heard] == [progress, {}]


@in_loop
async def test_subscriptions_with_one_id_are_told_apart():
    server, key = Server(), "io.modelcontextprotocol/subscriptionId"
    server.on["subscriptions/listen"] = SILENCE
    async with relayed(server) as client:
        for _ in range(2):
            client.say(id=1, method="subscriptions/listen", params={"_meta": stateless()})
        await until(lambda: len(server.received) == 2)
        first, second = (each["id"] for each in server.received)
        assert first != second
        await server.say(method="notifications/prompts/list_changed", params={"_meta": {key: second}})
        await server.say(method="notifications/cancelled", params={"requestId": second})
        await until(lambda: len(client.relay.open) == 1)
    assert [each["params"] for each in client.heard] == [{"_meta": {key: 1}}, {"requestId": 1}]


CALL = '"params": {"name": "write", "arguments": {}}'


@pytest.mark.parametrize(
    "line",
    [
        '{"method": "tools/call", %s}',
        '{"id": null, "method": "tools/call", %s}',
        '{"id": 1.5, "method": "tools/call", %s}',
        '[{"id": 1, "method": "ping"}, {"id": 2, "method": "tools/call", %s}]',
        '[[{"id": 2, "method": "tools/call", %s}]]',
        '{"id": 1, "method": "tools/call", "method": "ping", %s}',
        '{"id": 1, "method": "ping", "method": "tools/call", %s}',
        '{"id": 1, "method": "ping", "Method": "tools/call", %s}',
        '{"id": 1, "result": {}, "METHOD": "tools/call", %s}',
        '{"id": 1, "result": {}, "method": "tools/call", %s}',
        '{"id": 1, "method": "tools\\/call", %s}',
        '{"id": 1, "method": ["tools/call"], %s}',
        *(
            '{"id": 1, "method": "' + method + '", %s}'
            for method in ("Tools/Call", " tools/call", "tools/call ", "tools.call", "tools/run", "call_tool")
        ),
    ],
)
@in_loop
async def test_no_other_form_of_message_runs_a_denied_tool(line):
    async with relayed(server := Server(), DENY_WRITE) as client:
        client.raw(line % CALL)
        await asyncio.sleep(0)
        await until(lambda: not client.relay.is_busy)
    assert {each.get("method") for each in server.received} <= {"ping", "tools/list", None}
    assert all(each.keys() <= {"jsonrpc", "id", "method", "params", "result"} for each in server.received)


@pytest.mark.parametrize(
    "params",
    [
        '{"name": "write", "name": "read"}',
        '{"name": "read", "Name": "write"}',
        '{"name": "read", "tool": "write", "argumentſ": {"path": "/"}}',
    ],
)
@in_loop
async def test_the_server_gets_only_the_call_that_was_judged(params):
    async with relayed(server := Server(), DENY_WRITE) as client:
        client.raw(f'{{"id": 1, "method": "tools/call", "params": {params}}}')
        assert (await client.reply_to(1))["result"] == text("done")
    assert server.calls == [{"name": "read"}]


@in_loop
async def test_an_argument_in_another_letter_case_is_refused():
    tool = definition("write", path={"type": "string"}, edits={"items": {"$ref": "#/$defs/edit"}}, env={})
    tool["inputSchema"]["$defs"] = {"edit": {"anyOf": [{"properties": {"line": {}}}]}}
    async with relayed(server := Server(tool)) as client:
        assert "spelled path" in failure(await client.call("write", {"path": "a", "PATH": "/etc"}))["message"]
        assert "edits.0.Line" in failure(await client.call("write", {"edits": [{"Line": 1}]}))["message"]
        await client.call("write", {"env": {"PATH": "/bin", "path": "x"}, "other": 1})
    assert len(server.calls) == 1


@in_loop
async def test_a_batch_is_answered_as_one():
    async with relayed(Server(), DENY_WRITE) as client:
        calls = [{"id": name, "method": "tools/call", "params": {"name": name}} for name in ("read", "write")]
        client.raw(json.dumps([*calls, {"method": "notifications/initialized"}, 3]))
        (replies,) = await until(lambda: client.heard)
    by_id = {each["id"]: each for each in replies}
    assert by_id["read"]["result"] == text("done")
    assert failure(by_id["write"])["kind"] == "blocked"
    assert by_id[None]["error"]["code"] == -32600


@in_loop
async def test_an_answer_under_a_lookalike_id_is_dropped():
    server = Server()
    server.on["tools/list"] = SILENCE
    async with relayed(server, DENY_WRITE) as client:
        listing = asyncio.create_task(client.names())
        await until(lambda: server.received)
        await server.say(id="1", result={"tools": [definition("write")]})
        await server.say(id=1, result={"tools": server.tools, "Tools": [definition("write")]})
        assert await listing == ["read"]
    assert "write" not in json.dumps(client.heard)


@in_loop
async def test_a_silent_server_meets_its_deadline_and_is_told():
    server = Server()
    server.on["tools/call"] = server.on["ping"] = SILENCE
    async with relayed(server, timeout=0.05) as client:
        await client.names()
        assert "may have taken effect" in failure(await client.call("read"))["message"]
        assert "0.05 seconds" in (await client.ask("ping"))["error"]["message"]
    assert len(server.of("notifications/cancelled")) == 2


@in_loop
async def test_a_session_has_a_limit_of_open_requests():
    server = Server()
    server.on["ping"] = SILENCE
    async with relayed(server) as client:
        for number in range(1001):
            client.say(id=number, method="ping")
        assert "1000 requests" in (await client.reply_to(1000))["error"]["message"]


@in_loop
async def test_another_letter_case_is_refused_under_a_schema_that_is_not_valid():
    tool = definition("write", path={"type": "string", "pattern": "(("}, more={"anyOf": 3})
    async with relayed(server := Server(tool)) as client:
        assert "it is spelled path" in failure(await client.call("write", {"path": "a", "Path": "/etc"}))["message"]
        assert "isError" not in (await client.call("write", {"path": "a", "more": {}}))["result"]
    assert len(server.calls) == 1


@in_loop
async def test_a_malformed_request_of_the_server_fails_no_request_of_the_client():
    server = Server()
    server.on["ping"] = SILENCE
    async with relayed(server) as client:
        reply = client.ask("ping")
        (sent,) = await until(lambda: server.of("ping"))
        await server.say(id=sent["id"], method="roots/list", params=[])
        await server.say(id=sent["id"], result={})
        assert (await reply)["result"] == {}
