import asyncio
import json
import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest
import webhook
from running import FOREIGN, HERE, in_loop
from token_server import ANY, TokenServer

from toolhaft import (
    ApprovalDecision,
    ConfigError,
    Executor,
    IntegrationError,
    StoreApproval,
    TokenSource,
    ToolContext,
    load_tools,
    open_store,
    use_context,
)
from toolhaft.integrations.mcp import pool

both_transports = pytest.mark.parametrize("path", ["/mcp", "/sse"])
TOKENS = {"service": "service-token-0", "ann": "anns-token-0", "bob": "bobs-token-0", "cy": "cys-token-0"}


@pytest.fixture
def server():
    with TokenServer(**{token: user for user, token in TOKENS.items()}) as running:
        yield running


def imported(server, path="/mcp", refresh=None, get=lambda ctx: TOKENS.get(ctx.user), **options):
    with use_context(user="service"):
        return load_tools(server.url + path, **{"credentials": TokenSource(get, refresh), "confirm": False, **options})


def call(spec, user, **more):
    return Executor().run_sync(spec, {}, ToolContext(user=user, **more))


def started(spec, user):
    return asyncio.ensure_future(Executor().run(spec, {}, ToolContext(user=user)))


@both_transports
def test_each_user_has_their_own_token_and_session(server, path):
    with imported(server, path) as tools:
        assert [call(tools["whoami"], user).text for user in ("ann", "bob", "ann")] == ["ann", "bob", "ann"]
        assert call(tools["whoami"], "ann", tenant="other").ok
        assert "no token" in call(tools["whoami"], "stranger").error.message
    ann, bob, again, namesake = (session for *_, session in server.ran)
    assert ann == again
    assert len({ann, bob, namesake}) == 3


@both_transports
@pytest.mark.parametrize("connected", [True, False])
@in_loop
async def test_many_calls_share_one_refresh_and_each_runs_once(server, path, connected):
    refreshed = []

    async def refresh(ctx):
        refreshed.append(ctx.user)
        server.users["anns-token-1"] = "ann"
        return "anns-token-1"

    with imported(server, path, refresh) as tools:
        if connected:
            await started(tools["whoami"], "ann")
        del server.users["anns-token-0"], server.ran[:]
        results = await asyncio.gather(*[started(tools["whoami"], "ann") for _ in range(12)])
        results.append(await started(tools["whoami"], "ann"))
    assert [result.text for result in results] == ["ann"] * 13
    assert (refreshed, len(server.ran)) == (["ann"], 13)


@both_transports
@in_loop
async def test_a_401_does_not_repeat_or_end_a_call_that_is_running(server, path):
    server.users["anns-token-1"] = "ann"
    with imported(server, path, lambda ctx: "anns-token-1") as tools:
        held = started(tools["hold"], "ann")
        await asyncio.to_thread(server.holding.acquire)
        del server.users["anns-token-0"]
        assert (await started(tools["whoami"], "ann")).text == "ann"
        server.release.set()
        assert (await held).text == "ann"
    assert [name for _, name, _ in server.ran] == ["hold", "whoami"]


def test_a_token_that_stays_refused_leaves_the_approval_usable(server):
    refreshed, executor = [], Executor(StoreApproval(wait=0))
    with imported(server, refresh=lambda ctx: refreshed.append(1) or "anns-token-1", confirm=True) as tools:
        request = executor.run_sync(tools["whoami"], {}, ToolContext(user="ann")).request
        open_store().decide(request.id, ApprovalDecision.approve(reviewer="boss"))
        del server.users["anns-token-0"]
        assert "401" in executor.resume_sync(tools, request.id).error.message
        assert refreshed == [1]
        server.users["anns-token-1"] = "ann"
        assert executor.resume_sync(tools, request.id).text == "ann"


@in_loop
async def test_connections_are_bounded_and_no_busy_one_is_closed(server):
    with imported(server, max_connections=2) as tools:
        held = [started(tools["hold"], user) for user in ("ann", "bob")]
        for _ in held:
            await asyncio.to_thread(server.holding.acquire)
        third = started(tools["whoami"], "cy")
        assert not (await asyncio.wait([third], timeout=0.3))[0]
        server.release.set()
        assert [result.text for result in await asyncio.gather(*held, third)] == ["ann", "bob", "cy"]
        assert len(server.sessions) == 2
    assert not server.sessions


@in_loop
async def test_an_idle_connection_is_closed(server, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0)
    with imported(server) as tools:
        assert (await started(tools["whoami"], "ann")).ok
        while server.sessions:
            await asyncio.sleep(0.01)
        assert (await started(tools["whoami"], "ann")).ok


def test_one_users_list_of_tools_is_shown_to_no_other_and_judges_their_own_calls(server):
    def tools_of(user):
        hints = {"readOnlyHint": user != "ann"}
        listed = {"name": "whoami", "description": f"For {user}.", "inputSchema": ANY, "annotations": hints}
        return [] if user == "cy" else [listed]

    server.tools = tools_of
    with imported(server, confirm="writes") as tools:
        assert call(tools["whoami"], "ann").error.kind == "blocked"
        assert "not for this user" in call(tools["whoami"], "cy").error.message
        assert call(tools["whoami"], "bob").ok
        assert tools["whoami"].description == "For service."
    assert [user for user, *_ in server.ran] == ["bob"]


@both_transports
def test_a_token_that_the_server_repeats_is_in_no_result_log_event_or_record(server, path, caplog):
    caplog.set_level(logging.DEBUG)
    events = []
    executor = Executor(StoreApproval(wait=0), listeners=[events.append])
    with imported(server, path, confirm=True) as tools:
        results = []
        for name in ("echo", "fail"):
            request = executor.run_sync(tools[name], {}, ToolContext(user="ann")).request
            open_store().decide(request.id, ApprovalDecision.approve(reviewer="boss"))
            results.append(executor.resume_sync(tools, request.id))
    assert results[0].value == {"text": "got [redacted]", "data": {"t": "[redacted]"}}
    assert "[redacted] may not" in results[1].error.message
    stored = b"".join(each.read_bytes() for each in Path(os.environ["TOOLHAFT_HOME"]).rglob("*") if each.is_file())
    assert b"[redacted]" in stored
    assert "token-0" not in f"{results} {results[0].artifact} {events} {caplog.text} {stored}"


def test_a_fixed_header_is_struck_too(server):
    with load_tools(server.url + "/mcp", headers={"X-Api-Key": "anns-token-0"}, confirm=False) as tools:
        assert "anns-token-0" not in call(tools["echo"], None).text


def test_a_token_goes_in_the_header_or_variable_that_is_named(server):
    with imported(server, credentials={"header:X-Api-Key": lambda ctx: TOKENS[ctx.user]}) as tools:
        assert call(tools["whoami"], "bob").text == "bob"
    with load_tools(FOREIGN, confirm=False, credentials={"env:SHOP_KEY": lambda ctx: TOKENS.get(ctx.user)}) as tools:
        ann, bob = (call(tools["about"], user).value for user in ("ann", "bob"))
    assert ann["pid"] != bob["pid"]
    assert ann["env"]["SHOP_KEY"] == bob["env"]["SHOP_KEY"] == "[redacted]"


def test_among_several_servers_a_token_goes_only_to_the_one_that_is_named(server):
    with TokenServer(**{"": "nobody"}) as other:
        settings = {"mcpServers": {"shop": {"url": server.url + "/mcp"}, "open": {"url": other.url + "/mcp"}}}
        with pytest.raises(ConfigError, match="under the name of each server"):
            load_tools(settings, credentials={"bearer": "anns-token-0"})
        with load_tools(settings, confirm=False, credentials={"shop": "anns-token-0"}) as tools:
            assert [call(tools[name], "u").text for name in ("shop_whoami", "open_whoami")] == ["ann", "nobody"]


@pytest.mark.parametrize(
    ("options", "error", "says"),
    [
        ({"credentials": {"env:KEY": "x"}}, ConfigError, "bearer or header:NAME"),
        ({"credentials": 5}, ConfigError, "a TokenSource, a function or a string"),
        ({"max_connections": 0}, ConfigError, "above 0"),
        ({"credentials": lambda ctx: None}, IntegrationError, "HTTP 401; check the token"),
        ({"credentials": "secret\r\nX: 1"}, IntegrationError, "not printable ASCII"),
    ],
)
def test_mistakes_are_named(server, options, error, says):
    with pytest.raises(error, match=says) as raised:
        imported(server, **options)
    assert "secret" not in str(raised.value)


def test_another_process_resumes_mcp_and_openapi_calls_from_their_ids_alone(server, tmp_path):
    saved = {user: {"now": token, "next": token.replace("0", "1")} for user, token in TOKENS.items()}
    (vault := tmp_path / "vault.json").write_text(json.dumps(saved))
    settings = [server.url + "/mcp", server.url, str(vault)]
    executor, tools = webhook.build(*settings)
    calls = [("whoami", "ann"), ("order", "ann"), ("order", "bob"), ("whoami", "bob")]
    ids = [executor.run_sync(tools[name], {}, ToolContext(tenant="acme", user=user)).request.id for name, user in calls]
    for request_id in ids:
        open_store().decide(request_id, ApprovalDecision.approve(reviewer="boss"))
    server.users = {
        "service-token-0": "service",
        "anns-token-1": "ann",
        "bobs-token-1": "bob",
    }  # they expired meanwhile

    printed = subprocess.check_output([sys.executable, HERE / "webhook.py", *settings, *ids], text=True, timeout=120)

    first, anns, bobs, last = printed.splitlines()
    assert (first, last) == ("ann", "bob")
    assert [json.loads(anns), json.loads(bobs)] == [{"for": user, "sent": "[redacted]"} for user in ("ann", "bob")]
