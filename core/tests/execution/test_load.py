import asyncio
import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolhaft import AuditTrail, Executor, StoreApproval, ToolContext, tool
from toolhaft.execution.steps import jobs


@pytest.fixture
def release():
    yield (event := threading.Event())
    event.set()


async def test_tools_that_fill_their_threads_can_still_make_nested_calls(monkeypatch, refund):
    monkeypatch.setattr(jobs, "MAX_RUNNING", 3)

    @tool
    async def relay(depth: int, ctx: ToolContext) -> str:
        return (await ctx.call(checkout, {"depth": depth - 1})).text

    @tool
    def checkout(depth: int, ctx: ToolContext) -> str:
        return (
            ctx.call_sync(relay, {"depth": depth}).text if depth else ctx.call_sync(refund, {"amount": 250}).error.kind
        )

    executor = Executor(StoreApproval())
    results = await asyncio.wait_for(asyncio.gather(*(executor.run(checkout, {"depth": 1}) for _ in range(9))), 120)
    assert {result.text for result in results} == {"pending"}


async def test_threads_that_timeouts_leave_behind_are_capped_for_their_tool_alone(monkeypatch, release, refund):
    monkeypatch.setattr(jobs, "MAX_LEFT_BEHIND", 2)
    entered = []

    @tool(timeout=0.05)
    def never_ends() -> None:
        entered.append(1)
        release.wait(120)

    while (result := await Executor().run(never_ends)).error.kind == "timeout":
        assert len(entered) <= 2
    assert result.error.kind == "limit" and "never ended" in result.text
    assert (await Executor().run(refund, {"amount": 1})).ok


def test_an_async_tool_that_blocks_stops_neither_other_callers_nor_their_timeouts(release):
    waiting, blocking = threading.Event(), threading.Event()

    @tool(timeout=1)
    async def slow() -> None:
        waiting.set()
        await asyncio.Event().wait()

    @tool
    async def careless() -> bool:
        blocking.set()
        return release.wait(120)

    @tool
    async def loop_id() -> int:
        return id(asyncio.get_running_loop())

    usual = Executor().run_sync(loop_id).value
    with ThreadPoolExecutor(2) as pool:
        timed = pool.submit(Executor().run_sync, slow)
        waiting.wait(10)
        stuck = pool.submit(Executor().run_sync, careless)
        assert blocking.wait(60) and Executor().run_sync(loop_id).ok and timed.result().error.kind == "timeout"
        release.set()
        assert stuck.result().value is True
    assert Executor().run_sync(loop_id).value == usual


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("factory", ["dict", "resource"])
def test_one_ctrl_c_ends_a_program_whose_sync_tool_is_running(factory):
    program = f"""
import asyncio, signal, time, toolhaft
signal.signal(signal.SIGINT, signal.default_int_handler)
async def resource(): yield
@toolhaft.tool
def wait(held: object = toolhaft.Depends({factory})):
    print("started", flush=True)
    time.sleep(600)
asyncio.run(toolhaft.Executor().run(wait))
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline() == b"started\n"
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


def test_a_torn_audit_line_does_not_swallow_the_next_event(tmp_path, refund):
    (trail := tmp_path / "audit.jsonl").write_text('{"version": 1, "ty')
    Executor(listeners=[AuditTrail(trail)]).run_sync(refund, {"amount": 1})
    assert [json.loads(line)["type"] for line in trail.read_text().splitlines()[1:]] == [
        "call.started",
        "call.finished",
    ]
