import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import Reply, call, document, one_tool, operation, tools_of

from toolhaft import ApprovalDecision, Executor, StoreApproval, TokenSource, ToolContext, ToolError, open_store


def accepting(server, *tokens):
    def answer(seen):
        sent = seen.headers.get("authorization", "").removeprefix("Bearer ") or seen.query.get("key")
        return Reply({"sent": sent}, 200 if sent in tokens else 401)

    server.answer = answer


def tool_with(server, source, scheme="bearer", **more):
    return one_tool(server, kit={"credentials": {scheme: source}}, **more)


def old(ctx):
    return f"{ctx.user}-old-token"


@pytest.mark.parametrize("scheme", ["bearer", "query:key"])
def test_threads_share_one_refresh_for_each_user(server, scheme):
    accepting(server, "ann-new-token", "bob-new-token")
    refreshed = []
    tool = tool_with(
        server, TokenSource(old, lambda ctx: refreshed.append(ctx.user) or f"{ctx.user}-new-token"), scheme
    )
    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(lambda user: call(tool, user=user), ["ann", "bob"] * 8))
    assert [result.value for result in results] == [{"sent": "[redacted]"}] * 16
    assert sorted(refreshed) == ["ann", "bob"]


def test_a_refresh_may_save_the_token_for_get_to_find_and_works_each_time(server):
    saved = {"token": "token-number-0"}

    async def get(ctx):
        return saved["token"] + "\n"

    async def refresh(ctx):
        saved["token"] = f"token-number-{int(saved['token'][-1]) + 1}"

    tool = tool_with(server, TokenSource(get, refresh))
    for number in (1, 2):
        accepting(server, f"token-number-{number}")
        assert call(tool).ok
    assert len(server.seen) == 4


def test_a_failed_refresh_is_shared_and_its_text_is_not_logged(server, caplog):
    accepting(server)
    tries = []

    async def refresh(ctx):
        tries.append(1)
        raise OSError(f"cannot renew {old(ctx)}")

    async def many():
        tool = tool_with(server, TokenSource(old, refresh))
        return await asyncio.gather(*[Executor().run(tool, {}, ToolContext(user="ann")) for _ in range(6)])

    results = asyncio.run(many())
    assert [result.error.kind for result in results] == ["tool_error"] * 6
    assert tries == [1]
    assert "OSError" in caplog.text
    assert "ann-old-token" not in f"{caplog.text} {results}"


def test_a_refresh_outlives_the_call_that_began_it(server):
    accepting(server, "ann-new-token")
    began, may_end, refreshed = threading.Event(), threading.Event(), []

    def refresh(ctx):
        began.set()
        refreshed.append(may_end.wait(60))
        return "ann-new-token"

    async def cancel_and_call():
        tool, ctx = tool_with(server, TokenSource(old, refresh)), ToolContext(user="ann")
        first = asyncio.ensure_future(Executor().run(tool, {}, ctx))
        await asyncio.to_thread(began.wait)
        first.cancel()
        await asyncio.wait([first])
        may_end.set()
        return await Executor().run(tool, {}, ctx)

    assert asyncio.run(cancel_and_call()).ok
    assert refreshed == [True]


def test_a_function_that_hangs_or_refuses_sends_nothing(server):
    def refuse(ctx):
        raise ToolError("Connect your account first.")

    assert call(tool_with(server, TokenSource(refuse))).error.message == "Connect your account first."
    assert "could not be read" in call(tool_with(server, TokenSource(lambda ctx: asyncio.sleep(60), timeout=0.01))).text
    assert "missing" in call(tool_with(server, TokenSource(lambda ctx: None))).text
    assert not server.seen


def approved(tool):
    executor = Executor(StoreApproval(wait=0))
    request = executor.run_sync(tool, {}, ToolContext(user="ann")).request
    open_store().decide(request.id, ApprovalDecision.approve(reviewer="boss"))
    return lambda: executor.resume_sync([tool], request.id)


def test_a_second_401_ends_the_call_and_leaves_its_approval_usable(server):
    accepting(server)
    resume = approved(tool_with(server, TokenSource(old, lambda ctx: "ann-new-token"), method="post"))
    assert resume().error.message.startswith("HTTP 401")
    assert len(server.seen) == 2
    accepting(server, "ann-new-token")
    assert resume().ok


def test_a_write_is_not_repeated_when_only_the_page_that_it_points_to_is_refused(server):
    def refuse(ctx):
        raise ToolError("Log in again.")

    server.answer = [Reply(None, 303, {"Location": "/done"}), Reply(None, 401)]
    doc = document({"/things": {"post": operation()}})
    resume = approved(tools_of(server, doc, credentials={"bearer": TokenSource(old, refuse)})["op"])
    assert resume().ok
    assert resume().ok
    assert [seen.method for seen in server.seen] == ["POST", "GET"]
