import asyncio
import json
from contextlib import asynccontextmanager, nullcontext

import pytest
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, create_sdk_mcp_server
from stand_in import StandIn

from toolhaft import ToolContext, tool, use_context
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


async def ask(claude):
    result = await claude.call(WHOSE, {}, "use_1")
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
