import asyncio
import json

import pytest
from camel.agents import ChatAgent
from camel.societies.workforce import Workforce
from camel.societies.workforce.utils import TaskAssignment, TaskAssignResult
from camel.tasks import Task
from test_agent import agent_on, results, who

from toolhaft import Executor, ToolContext, tool, use_context
from toolhaft.integrations.camel import camel_tools
from toolhaft.testing import Reply, ScriptedModel, ToolUse


@tool
def purge(folder: str = "ALL") -> str:
    """Delete what is in a folder."""
    return f"purged {folder}"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("arguments", ["", '{"folder": "/da'])
def test_a_cut_off_call_does_not_run_in_a_blocking_step(arguments, stream):
    with ScriptedModel([Reply(calls=[ToolUse("purge", arguments)], stop="token_limit"), "Done."]) as model:
        assert agent_on(model, camel_tools([purge]), ChatAgent, stream).step("Go.").msgs[0].content == "Done."
    assert json.loads(*results(model))["error"]["kind"] == "invalid_arguments"


def test_a_workforce_that_blocks_an_event_loop_calls_as_its_callers_tenant():
    class OneWorker(Workforce):
        async def process_task_async(self, task, interactive=False):
            await clerk.astep(task.content)
            return task

    async def serve():
        with use_context(tenant="acme"):
            OneWorker("desk", coordinator_agent=clerk, task_agent=clerk).process_task(Task(content="Go."))

    with ScriptedModel([ToolUse("who"), "Done."]) as model:
        clerk = agent_on(model, camel_tools([who]), ChatAgent)
        asyncio.run(serve())
    assert results(model) == ["tenant acme"]


def test_a_bound_executor_needs_no_context_from_the_callers_thread():
    async def serve(agent):
        with use_context(tenant="other"):
            await asyncio.to_thread(agent.step, "Go.")

    with ScriptedModel([ToolUse("who"), "Done."]) as model:
        tools = camel_tools([who], executor=Executor().bind(tenant="acme"))
        asyncio.run(serve(agent_on(model, tools, ChatAgent, step_timeout=60)))
    assert results(model) == ["tenant acme"]


@pytest.mark.parametrize("as_subtask", [True, False])
def test_a_task_that_is_added_to_a_running_workforce_calls_as_whoever_added_it(as_subtask):
    seen = {}

    @tool
    def note(job: str, ctx: ToolContext) -> str:
        """Note a job."""
        seen[job] = ctx.tenant
        if job == "first":
            with use_context(tenant="globex", inherit=False):
                workforce.add_task("Do job second.", task_id="added", as_subtask=as_subtask)
        return "noted"

    class OneWorker(Workforce):
        async def _find_assignee(self, tasks):
            worker = self._children[0].node_id
            return TaskAssignResult(assignments=[TaskAssignment(task_id=each.id, assignee_id=worker) for each in tasks])

        def _decompose_task(self, task, *options, **named):
            task.add_subtask(Task(content=task.content, id=f"{task.id}.0"))
            return task.subtasks

    def reply(request):
        if request.tools and not request.results:
            return ToolUse("note", {"job": "second" if "job second" in request.text else "first"})
        return '{"content": "The job is noted.", "failed": false, "quality_score": 90, "reasoning": "Good."}'

    with ScriptedModel(reply) as model, use_context(tenant="acme"):
        planner = agent_on(model, [], ChatAgent)
        workforce = OneWorker("desk", coordinator_agent=planner, task_agent=planner, graceful_shutdown_timeout=0)
        workforce.add_single_agent_worker("clerk", agent_on(model, camel_tools([note]), ChatAgent))
        asyncio.run(workforce.process_task_async(Task(content="Do job first.", id="main")))
    assert seen == {"first": "acme", "second": "globex"}
