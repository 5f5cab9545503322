import asyncio
import json
from contextlib import asynccontextmanager, nullcontext
from contextvars import Context

import pytest
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, create_sdk_mcp_server
from stand_in import StandIn

from toolhaft import Executor, ToolContext, tool, use_context
from toolhaft.integrations.claude_agent import can_use_tool, claude_sdk_bridge, claude_sdk_server, claude_sdk_tools
from toolhaft.testing import RecordingApprover

WHOSE = "mcp__toolhaft__whose"


@tool
def whose(ctx: ToolContext) -> str:
    """Say who is calling."""
    return f"{ctx.tenant}/{ctx.user}"


SERVERS = {
    "ours": lambda: claude_sdk_server([whose]),
    "bridge": lambda: claude_sdk_bridge([whose], RecordingApprover()).server,
    "stock": lambda: create_sdk_mcp_server("toolhaft", tools=claude_sdk_tools([whose])),
}


@asynccontextmanager
async def session(server="ours", gate=None):
    options = ClaudeAgentOptions(mcp_servers={"toolhaft": SERVERS[server]()}, can_use_tool=gate)
    async with ClaudeSDKClient(options, transport=(claude := StandIn(options))):
        yield claude


async def ask(claude, use_id="use_1"):
    result = await claude.call(WHOSE, {}, use_id)
    text = result["content"][0]["text"]
    return json.loads(text)["error"]["kind"] if result.get("isError") else text


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize("outer", [None, {"tenant": "other"}, {"tenant": "acme"}])
def test_a_block_inside_the_client_refuses_its_calls(server, outer, caplog):
    async def main():
        with use_context(**outer) if outer else nullcontext():
            async with session(server) as claude:
                with use_context(tags=["chat"]), use_context(tenant="acme", user="u1"):
                    refused = await ask(claude)
                return refused, await ask(claude)

    assert asyncio.run(main()) == ("blocked", f"{outer and outer['tenant']}/None")
    assert "around the whole `async with ClaudeSDKClient" in caplog.text


@pytest.mark.parametrize("bridged", [True, False])
def test_no_reviewer_is_asked_without_the_tenant(bridged):
    port = RecordingApprover()
    gate = claude_sdk_bridge([whose], port).can_use_tool if bridged else can_use_tool(port, [whose])

    async def main():
        async with session(gate=gate) as claude:
            with use_context(tenant="acme"):
                return await claude.permission("Read", {}, "use_1")

    assert "use_context" in asyncio.run(main())["message"]
    assert not port.requests


def test_a_client_that_outlives_its_block_does_not_serve_the_next_tenant():
    async def main():
        with use_context(tenant="first"):
            claude = await (client := session()).__aenter__()
        with use_context(tenant="second"):
            answer = await ask(claude)
        await client.__aexit__(None, None, None)
        return answer

    assert asyncio.run(main()) == "blocked"


def test_sessions_in_blocks_of_their_own_run_side_by_side():
    async def serve(tenant, together):
        with use_context(tenant=tenant):
            async with session() as claude:
                with use_context(tenant=tenant):
                    await together.wait()
                    answer = await ask(claude)
                    await together.wait()
        return answer

    async def main():
        together = asyncio.Barrier(3)
        return await asyncio.gather(*(serve(tenant, together) for tenant in ("a", "b", None)))

    assert asyncio.run(main()) == ["a/None", "b/None", "None/None"]


class Asker(StandIn):
    """Leaves it to the test to make the calls of a query."""

    async def _answer(self, prompt):
        pass


async def answers_to(senders, opened_as, server="ours", executor=None):
    """Each sender queries from a task of its own, and its block has ended when the call is made."""

    async def send(fields):
        with use_context(**fields) if fields else nullcontext():
            await client.query("Whose?")

    served = claude_sdk_server([whose], executor=executor) if executor else SERVERS[server]()
    options, answers = ClaudeAgentOptions(mcp_servers={"toolhaft": served}), []
    with use_context(**opened_as) if opened_as else nullcontext():
        async with ClaudeSDKClient(options, transport=(claude := Asker(options))) as client:
            for fields in senders:
                await asyncio.create_task(send(fields), context=Context())
                answers.append(await ask(claude))
    return answers


A, B = {"tenant": "a"}, {"tenant": "b"}


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize(
    ("opened_as", "senders", "expected"),
    [
        (A, [A, A], ["a/None", "a/None"]),
        (A, [B], ["blocked"]),
        (A, [None], ["blocked"]),
        (A, [A | {"user": "u"}], ["blocked"]),
        (None, [A, A], ["a/None", "a/None"]),
        (None, [A, B, A], ["a/None", "blocked", "blocked"]),
        (None, [None, B], ["None/None", "blocked"]),
    ],
)
def test_a_call_runs_as_the_sender_of_the_query_or_is_refused(server, opened_as, senders, expected, caplog):
    assert asyncio.run(answers_to(senders, opened_as, server)) == expected
    assert ("executor.bind" in caplog.text) == ("blocked" in expected)


def test_a_bound_executor_needs_no_block():
    assert asyncio.run(answers_to([None, B], A, executor=Executor().bind(tenant="own"))) == ["own/None"] * 2


def test_a_client_with_no_tenant_is_not_refused_beside_one_that_has():
    async def main():
        with use_context(**B):
            return await asyncio.create_task(answers_to([None], None), context=Context())

    assert asyncio.run(main()) == ["None/None"]


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize(
    ("stop_reason", "first"),
    [("max_tokens", "invalid_arguments"), ("refusal", "invalid_arguments"), ("tool_use", "None/None")],
)
def test_a_call_of_a_reply_that_is_reported_unfinished_is_refused_and_its_repeat_runs(server, stop_reason, first):
    async def main():
        async with session(server) as claude:
            claude.report([{"type": "tool_use", "id": "use_1", "name": WHOSE, "input": {}}], stop_reason)
            return await ask(claude), await ask(claude, "use_2")

    assert asyncio.run(main()) == (first, "None/None")
