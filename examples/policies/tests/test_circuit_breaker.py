import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from example_policies import CircuitBreaker
from probes import Service

from toolhaft import ApprovalDecision, Executor, StoreApproval, ToolContext, tool
from toolhaft.tools import as_spec


@pytest.fixture
def service():
    return Service()


@pytest.fixture
def executor(service):
    return Executor(StoreApproval(), policies=[CircuitBreaker(2, rest=30, clock=service.clock)])


def kinds(executor, spec, times, **ctx):
    results = [executor.run_sync(spec, {}, ToolContext(**ctx)) for _ in range(times)]
    return [result.error and result.error.kind for result in results]


def test_it_opens_tries_again_and_closes(executor, service):
    assert kinds(executor, service.fetch, 3) == ["tool_error", "tool_error", "limit"]
    service.now = 30
    assert kinds(executor, service.fetch, 2) == ["tool_error", "limit"]
    service.now, service.is_down = 59, False
    assert "in 1 seconds" in executor.run_sync(service.fetch, {}).text
    service.now = 60
    assert kinds(executor, service.fetch, 2) == [None, None]
    assert service.calls == 5


def test_a_success_starts_the_count_again(executor, service):
    for service.is_down in (True, False, True, False):
        assert kinds(executor, service.fetch, 1) != ["limit"]


def test_other_tenants_and_tools_are_unaffected(executor, service):
    assert kinds(executor, service.fetch, 3, tenant="acme")[-1] == "limit"
    assert kinds(executor, service.fetch, 1, tenant="globex") == ["tool_error"]
    assert kinds(executor, as_spec(service.fetch).replace(name="other"), 1, tenant="acme") == ["tool_error"]


def test_one_trial_goes_through_among_threads_and_loops(executor, service):
    kinds(executor, service.fetch, 2)
    service.now = 30
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(executor.run_sync, service.fetch, {}) for _ in range(4)]
        calls += [pool.submit(asyncio.run, executor.run(service.fetch, {})) for _ in range(4)]
    assert sorted(each.result().error.kind for each in calls) == ["limit"] * 7 + ["tool_error"]


def test_a_nested_call_counts_against_the_tool_that_it_reaches(executor, service):
    @tool
    def report(ctx: ToolContext) -> str:
        """Say how the service is."""
        return ctx.call_sync(service.fetch, {}).error.kind

    assert [executor.run_sync(report, {}).text for _ in range(3)] == ["tool_error", "tool_error", "limit"]


def test_an_approval_outlasts_an_open_circuit(executor, service):
    kinds(executor, service.fetch, 2)
    guarded = as_spec(service.fetch).replace(confirm=True)
    request = executor.run_sync(guarded, {}).request
    executor.store.decide(request.id, ApprovalDecision.approve())
    assert executor.resume_sync([guarded], request.id).error.kind == "limit"
    service.now, service.is_down = 30, False
    assert executor.resume_sync([guarded], request.id).text == "fetched"
