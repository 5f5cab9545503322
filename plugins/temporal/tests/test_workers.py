import asyncio
import json
import subprocess
import sys
import time
from uuid import uuid4

import orders
import pytest
from playwright.async_api import async_playwright
from temporalio.client import Client

from toolhaft import ApprovalDecision, Executor, FlowError, ToolContext, open_store
from toolhaft.integrations.temporal import compile_flow, flow_worker

TOOLHAFT = [sys.executable, "-m", "toolhaft.cli"]


class Cluster:
    """Worker processes on one task queue, and a client."""

    def __init__(self, address, log):
        self.address, self.log, self.queue, self.workers = address, log, uuid4().hex, {}
        self.flow = compile_flow(orders.flow, heartbeat_timeout=3, poll_interval=0.2)
        log.touch()

    def add_worker(self, *more):
        options = ["--address", self.address, "--task-queue", self.queue, *more]
        worker = subprocess.Popen([*TOOLHAFT, "temporal", "worker", orders.__file__, *options])
        self.workers[worker.pid] = worker

    def steps(self):
        return self.log.read_text().split()[::2]

    def kill_the_worker_in(self, step):
        while step not in self.steps():
            time.sleep(0.05)
        victim = self.workers.pop(int(self.log.read_text().split()[-1]))
        victim.kill()
        victim.wait()

    async def start(self, hang_in=""):
        state, ctx = {"log": str(self.log), "hang_in": hang_in}, ToolContext(tenant="acme", user="u1")
        return await self.flow.start(await Client.connect(self.address), state, ctx, task_queue=self.queue)


@pytest.fixture
def cluster(address, tmp_path):
    cluster = Cluster(address, tmp_path / "log")
    yield cluster
    for worker in cluster.workers.values():
        worker.kill()
        worker.wait()


def test_a_run_outlives_a_worker_and_a_retry_never_repeats_an_approved_call(cluster):
    async def scenario():
        handle = await cluster.start(hang_in="refund")
        open_store().decide((await handle.wait()).pending[0].id, ApprovalDecision.approve())
        cluster.kill_the_worker_in("refund")
        await handle.result()

    cluster.add_worker()
    cluster.add_worker()
    with pytest.raises(FlowError, match=r"'pay'.*no recorded result") as raised:
        asyncio.run(scenario())
    assert raised.value.node == "pay" and cluster.steps() == ["check", "refund"]


@pytest.fixture
def inbox(postgres_store):
    with subprocess.Popen([*TOOLHAFT, "inbox", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.stderr.readline().split()[-1]
        finally:
            server.kill()


def test_a_run_on_postgres_outlives_its_worker_is_approved_in_a_browser_and_finishes(chromium, inbox, cluster):
    async def approve_in_the_browser():
        token = subprocess.check_output([*TOOLHAFT, "inbox", "token", "add", "lead", "--tenant", "acme"], text=True)
        loopback_only = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        async with async_playwright() as playwright:
            page = await (await playwright.chromium.launch(executable_path=chromium, args=loopback_only)).new_page()
            page.set_default_timeout(120_000)
            await page.goto(inbox)
            await page.get_by_label("Reviewer token").fill(token.strip())
            await page.get_by_role("button", name="Sign in").click()
            await page.get_by_role("link", name="refund").click()
            await page.get_by_role("button", name="Approve").click()
            await page.get_by_text("refunded acme/u1").wait_for()

    async def scenario():
        handle = await cluster.start(hang_in="check")
        cluster.kill_the_worker_in("check")
        await approve_in_the_browser()
        return await handle.result()

    cluster.add_worker()
    cluster.add_worker()
    result = asyncio.run(scenario())
    assert (result.status, result.state.receipt) == ("done", "refunded acme/u1")
    (survivor,) = map(str, cluster.workers)
    victim, *later = cluster.log.read_text().split()[1::2]
    assert cluster.steps() == ["check", "check", "refund"] and later == [survivor, survivor] and victim != survivor
    (request,) = open_store().requests()
    assert (request.status, request.decision.reviewer) == ("done", "lead")
    assert open_store().database.name.startswith("postgres")


def test_a_worker_with_another_store_refuses_the_run_and_a_fitting_one_takes_it(cluster, tmp_path):
    async def scenario():
        client, handle = await Client.connect(cluster.address), await cluster.start()
        stray = compile_flow(orders.flow, executor=Executor(store=tmp_path / "other.db"))
        async with flow_worker(client, [stray], task_queue=cluster.queue):
            with pytest.raises(FlowError, match=r"different store \(.*other\.db\)"):
                await handle.wait()
        assert cluster.steps() == []
        async with flow_worker(client, [cluster.flow], task_queue=cluster.queue):
            while not open_store().pending():
                await asyncio.sleep(0.05)
            await handle.workflow.signal("wake")
            assert (await handle.wait()).status == "paused" and cluster.steps() == ["check"]
            return await handle.resume(ApprovalDecision.approve())

    assert asyncio.run(scenario()).state.receipt == "refunded acme/u1"


def test_the_commands_start_follow_and_finish_a_run(cluster):
    def toolhaft(*arguments):
        return subprocess.run([*TOOLHAFT, *arguments], capture_output=True, text=True, check=True).stdout

    cluster.add_worker()
    at = ["--address", cluster.address]
    state = json.dumps({"log": str(cluster.log)})
    run_id = toolhaft(
        "temporal", "start", orders.__file__, state, "--tenant", "acme", "--task-queue", cluster.queue, *at
    )
    wait = ["temporal", "wait", orders.__file__, run_id.strip(), *at]
    toolhaft("approvals", "approve", json.loads(toolhaft(*wait))["pending"][0]["id"])
    assert json.loads(toolhaft(*wait))["state"]["receipt"] == "refunded acme/None"
    unknown = subprocess.run(
        [*TOOLHAFT, "temporal", "wait", orders.__file__, "absent", *at], capture_output=True, text=True
    )
    assert unknown.returncode == 1 and len(unknown.stderr.splitlines()) == 1


def test_a_workers_policy_asks_for_two_approvers(cluster, tmp_path):
    rule = {"id": "two", "tools": "refund", "when": "tenant == 'acme'", "then": "ask", "approvals": 2}
    (policy := tmp_path / "policy.json").write_text(json.dumps({"version": 1, "default": "allow", "rules": [rule]}))
    cluster.add_worker("--policy", str(policy))

    async def scenario():
        handle = await cluster.start()
        (request,) = (await handle.wait()).pending
        assert request.rule == "two, confirm"
        assert open_store().decide(request.id, ApprovalDecision.approve(reviewer="m1")).status == "pending"
        open_store().decide(request.id, ApprovalDecision.approve(reviewer="m2"))
        await handle.result()

    asyncio.run(scenario())
    assert cluster.steps() == ["check", "refund"]
