import asyncio
import json
import sys
import threading
from datetime import date
from decimal import Decimal

import pytest

from toolhaft import (
    AuditTrail,
    Blocked,
    Executor,
    File,
    Image,
    RunLimits,
    ToolCall,
    ToolContext,
    ToolError,
    ToolOutput,
    ToolRegistry,
    default_executor,
    reject_text,
    require_permission,
    tool,
    use_context,
)
from toolhaft.execution import PauseSignal


def giving(value, **options):
    return tool(lambda: value, name="give", **options)


def raising(error, **options):
    def fail():
        raise error

    return tool(fail, **options)


@tool
def whoami(ctx: ToolContext) -> list:
    return [ctx.tenant, ctx.user, ctx.run_id]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ('say "é"', 'say "é"'),
        ("bad \ud800", "bad ?"),
        (None, "null"),
        ({"on": date(2027, 1, 2), "sum": Decimal("1.10")}, '{"on":"2027-01-02","sum":"1.10"}'),
        ([float("nan")], '["NaN"]'),
    ],
)
async def test_a_string_stays_and_other_values_become_json(run, value, text):
    assert (await run(Executor(), giving(value))).text == text


async def test_only_a_tool_errors_message_reaches_the_model(run):
    result = await run(Executor(), raising(ToolError("no such order")))
    assert json.loads(result.text) == {"error": {"kind": "tool_error", "message": "no such order"}}


@pytest.mark.parametrize("timeout", [None, 30])
@pytest.mark.parametrize("kind", [ValueError, StopIteration, SystemExit, TimeoutError])
async def test_other_exceptions_go_to_the_log_alone(run, caplog, kind, timeout):
    result = await run(Executor(), raising(kind("hunter2"), timeout=timeout))
    assert result.error.kind == "tool_error" and "hunter2" not in result.text + repr(result)
    assert "hunter2" in caplog.text


@pytest.mark.parametrize("options", [{}, {"timeout": 30, "retry": 3, "cache": True, "fallback": whoami}])
async def test_a_pause_signal_passes_every_step(run, options):
    with pytest.raises(PauseSignal):
        await run(Executor(listeners=[id], after=[str]), raising(PauseSignal(), **options))


@pytest.mark.parametrize("timeout", [None, 30])
async def test_cancellation_reaches_the_tool_and_the_caller(timeout):
    started, stopped = asyncio.Event(), asyncio.Event()

    @tool(timeout=timeout, retry=3)
    async def hang():
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    task = asyncio.create_task(Executor().run(hang))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await stopped.wait()


async def test_a_cancellation_that_nobody_asked_for_is_a_failure():
    @tool
    async def stray():
        raise asyncio.CancelledError

    assert (await Executor().run(stray)).error.kind == "tool_error"


async def test_a_timeout_returns_while_a_sync_tool_is_still_running(run):
    release = threading.Event()
    result = await run(Executor(), tool(lambda: release.wait(60), name="stuck", timeout=0.01))
    release.set()
    assert result.error.kind == "timeout" and "may still finish" in result.text


async def test_a_timeout_returns_when_an_async_tool_ignores_cancellation():
    release = asyncio.Event()

    @tool(timeout=0.01)
    async def stubborn():
        try:
            await release.wait()
        except asyncio.CancelledError:
            await release.wait()

    assert (await Executor().run(stubborn)).error.kind == "timeout"
    release.set()


@pytest.mark.parametrize("inline", [False, True])
async def test_a_sync_tool_leaves_the_loop_unless_it_is_inline(inline):
    result = await Executor().run(tool(lambda: threading.get_ident(), name="where", inline=inline))
    assert (result.value == threading.get_ident()) is inline


def test_run_sync_nests_inside_async_tools():
    @tool
    async def descend(depth: int) -> int:
        return depth and Executor().run_sync(descend, {"depth": depth - 1}).value + 1

    assert Executor().run_sync(descend, {"depth": 3}).value == 3


async def test_use_context_fills_what_the_call_leaves_unset(run):
    with use_context(tenant="acme", user="u1"), use_context(user="u2"):
        assert (await run(Executor(), whoami, {}, ToolContext(run_id="r"))).value == ["acme", "u2", "r"]
    first, second = [(await run(Executor(), whoami)).value for _ in range(2)]
    assert first[:2] == [None, None] and first[2] != second[2]


async def test_long_results_are_cut_and_marked(run):
    result = await run(Executor(max_result_chars=200), giving("x" * 1000))
    assert len(result.text) == 200 and "truncated" in result.text and len(result.value) == 1000
    assert "truncated" in (await run(Executor(max_result_chars=200), raising(ToolError("x" * 1000)))).text


async def test_media_becomes_parts_within_its_own_limit(run):
    chart, report = Image(b"12345"), File(b"123456", "application/pdf", "r.pdf")
    result = await run(Executor(), giving({"chart": chart, "files": [report]}, max_media_bytes=10))
    assert result.parts == (chart,)
    assert "[image: image/png, 5 bytes]" in result.text and "6 bytes; left out" in result.text


async def test_an_artifact_is_for_the_host_alone(run):
    for spec in (
        giving(ToolOutput("2 rows", [1, 2])),
        giving(("2 rows", [1, 2]), response_format="content_and_artifact"),
    ):
        result = await run(Executor(), spec)
        assert (result.text, result.artifact) == ("2 rows", [1, 2])


async def test_only_a_success_returns_directly(run):
    assert (await run(Executor(), giving(1, return_direct=True))).return_direct
    assert not (await run(Executor(), raising(ToolError("no"), return_direct=True))).return_direct


async def test_an_invented_name_is_a_result():
    result = await Executor().run_call(ToolRegistry([whoami]), ToolCall("c", "whoareyou", {}))
    assert result.error.kind == "unknown_tool" and "whoami" in result.text


async def refuse(args, ctx):
    raise Blocked("closed")


@pytest.mark.parametrize(
    ("guard", "message"),
    [
        (refuse, "closed"),
        (lambda args: "too much", "too much"),
        (lambda args: False, "not allowed"),
        (lambda args: 1 / 0, "guard failed"),
        (require_permission("admin"), "admin"),
    ],
)
async def test_a_guard_blocks_before_the_tool_runs(run, refund, ran, guard, message):
    ctx = ToolContext(configurable={"permissions": "not_admin read"})
    result = await run(Executor(guards=[guard]), refund, {"amount": 1}, ctx)
    assert result.error.kind == "blocked" and message in result.text and not ran


async def test_text_is_rejected_at_any_depth(run):
    @tool(guards=[reject_text("<script")])
    def post(fields: dict[str, list[str]]): ...

    assert (await run(Executor(), post, {"fields": {"a": ["fine"]}})).ok
    assert (await run(Executor(), post, {"fields": {"a": ["<SCRIPT>"]}})).error.kind == "blocked"


async def test_a_result_is_redacted_or_withheld(run):
    assert (await run(Executor(after=[str.upper]), giving("card 4242", after=lambda text: text[:4]))).text == "CARD"
    withheld = await run(Executor(), giving("card 4242", after=lambda text: text.missing))
    assert withheld.error.kind == "blocked" and withheld.value is None


async def test_limits_count_each_run_apart(run):
    executor, once = Executor(limits=RunLimits(max_calls=2)), giving(1, max_calls=1)
    results = [await run(executor, spec, {}, ToolContext(run_id="a")) for spec in (once, once, whoami, whoami)]
    assert [result.error and result.error.kind for result in results] == [None, "limit", None, "limit"]
    assert (await run(executor, once, {}, ToolContext(run_id="b"))).ok


async def test_the_audit_trail_has_each_event_and_no_credential(run, tmp_path, reviewer):
    @tool(confirm=True)
    def export(rows: int, ctx: ToolContext) -> str:
        ctx.progress("half", 1, 2)
        return "private rows"

    path, seen = tmp_path / "audit.jsonl", []
    executor = Executor(reviewer, listeners=[lambda event: 1 / 0, AuditTrail(path)])
    ctx = ToolContext(user="u1", configurable={"token": "hunter2"}, on_progress=seen.append)
    assert (await run(executor, export, {"rows": 3}, ctx)).ok
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert [line["type"] for line in lines] == [
        "call.started", "approval.requested", "approval.decided", "call.progress", "call.finished",
    ]  # fmt: skip
    assert lines[-1]["data"]["arguments"] == {"rows": 3} and lines[-1]["user"] == "u1"
    assert "hunter2" not in path.read_text() and "private rows" not in path.read_text()
    assert seen == [("half", 1, 2)]
    assert sys.platform == "win32" or path.stat().st_mode & 0o777 == 0o600


async def test_check_foretells_without_running(refund, ran, reviewer, home):
    executor = Executor(reviewer, guards=[lambda args: args.amount < 1000], limits=RunLimits(max_calls=1))
    ctx = ToolContext(run_id="r")
    outcomes = [(await executor.check(refund, {"amount": amount}, ctx)).outcome for amount in (1, 200, 2000, "x")]
    assert outcomes == ["run", "ask", "blocked", "blocked"]
    assert not ran and not reviewer.asked and not home.exists()


def test_the_default_executor_approves_nothing(refund, ran):
    assert default_executor().run_sync(refund, {"amount": 200}).error.kind == "denied" and not ran
