import asyncio
import json
from typing import Any

import pytest
from crewai import LLM, Agent, Crew, Task
from crewai.events import crewai_event_bus
from crewai.events.event_listener import event_listener
from crewai.hooks.dispatch import InterceptionPoint, scoped_hooks
from crewai.tools import BaseTool
from crewai.tools.tool_failure import ToolFailure
from pydantic import BaseModel

from toolhaft import (
    AgentRun,
    ApprovalDecision,
    Executor,
    ToolContext,
    ToolRegistry,
    ToolSpec,
    run_agent,
    tool,
    use_context,
)
from toolhaft.compression import CompressionPolicy
from toolhaft.errors import IntegrationError, ToolUsageError
from toolhaft.integrations.crewai import crewai_compress_llm, crewai_tool, crewai_tools
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse

REFUND = ToolUse("refund", {"order_id": "A1"})


class Section(BaseModel):
    heading: str
    children: list["Section"] = []


@pytest.fixture
def calls():
    return []


@pytest.fixture
def refund(calls):
    @tool(confirm=True)
    def refund(order_id: str, ctx: ToolContext) -> dict:
        """Refund an order."""
        calls.append(ctx)
        return {"refunded": True}

    return refund


@tool
def add(a: int, b: int = 2) -> int:
    """Add."""
    return a + b


def llm_of(model):
    return LLM("openai/gpt-4o-mini", base_url=model.url, api_key="unused")


def crew_of(llm, tools, **options):
    agent = Agent(role="clerk", goal="Help.", backstory="You help.", llm=llm, tools=tools, use_better_compaction=False)
    return Crew(agents=[agent], tasks=[Task(description="Help.", expected_output="Words.", agent=agent)], **options)


def results_of(model):
    return [result.text for result in model.requests[-1].results]


def test_a_repeat_is_asked_about_again_even_with_the_crews_cache_on(refund, calls):
    approver = RecordingApprover(ApprovalDecision.approve(), ApprovalDecision.deny("once"))
    with ScriptedModel([REFUND, REFUND, "Done."]) as model:
        crew_of(llm_of(model), crewai_tools([refund], executor=Executor(approver)), cache=True).kickoff()
    assert results_of(model)[0] == '{"refunded":true}'
    assert json.loads(results_of(model)[1])["error"]["kind"] == "denied"
    assert len(calls) == 1


def test_each_kickoff_is_a_run_and_carries_the_hosts_context(refund, calls):
    with ScriptedModel([REFUND, "Done."] * 2) as model, use_context(tenant="acme"):
        crew = crew_of(llm_of(model), crewai_tools([refund], executor=Executor(RecordingApprover())))
        crew.kickoff()
        asyncio.run(crew.copy().akickoff())
    first, second = calls
    assert first.run_id != second.run_id
    assert (first.tenant, second.tenant) == ("acme", "acme")
    assert first.metadata["task_id"] == str(crew.tasks[0].id)
    assert isinstance(first.extras["crewai"], BaseTool)


def test_a_hook_that_fails_open_approves_nothing(refund, calls):
    def broken(context):
        raise RuntimeError("the reviewer is away")

    with ScriptedModel([REFUND, "Done."]) as model, scoped_hooks({InterceptionPoint.PRE_TOOL_CALL: [broken]}):
        crew_of(llm_of(model), crewai_tools([refund])).kickoff()
    assert calls == []
    assert '"kind": "denied"' in results_of(model)[0]


def test_the_reviewer_sees_what_a_hook_made_of_the_arguments(refund):
    approver = RecordingApprover()
    hooks = {InterceptionPoint.PRE_TOOL_CALL: [lambda context: context.tool_input.update(order_id="B2")]}
    with ScriptedModel([REFUND, "Done."]) as model, scoped_hooks(hooks):
        crew_of(llm_of(model), crewai_tools([refund], executor=Executor(approver))).kickoff()
    assert [request.arguments for request in approver.requests] == [{"order_id": "B2"}]


def test_a_model_without_function_calling_also_goes_through_the_executor(refund, calls):
    approver = RecordingApprover(ApprovalDecision.deny("no"))
    action = 'Thought: go\nAction: refund\nAction Input: {"order_id": "%s"}'
    with ScriptedModel([action % "A1", action % "B2", "Thought: done\nFinal Answer: Done."]) as model:
        llm = llm_of(model)
        llm.supports_function_calling = lambda: False
        crew_of(llm, crewai_tools([refund], executor=Executor(approver))).kickoff()
    assert '"kind": "denied"' in model.requests[1].text
    assert '{"refunded":true}' in model.requests[2].text
    assert len(calls) == 1


def test_what_strict_mode_cannot_describe_is_sent_as_json_text(calls):
    @tool
    def save(root: Section, counts: dict[str, int], value: Any, limit: int = 7, note: str | None = "unset") -> str:
        """Save."""
        calls.append((root.children[0].heading, counts, value, limit, note))
        return "saved"

    sent = {"root": '{"heading": "a", "children": [{"heading": "b"}]}', "counts": '{"pen": 3}', "value": "[1]"}
    turns = [ToolUse("save", {**sent, "limit": None, "note": note}) for note in (None, "null", '"5"')]
    with ScriptedModel([*turns, "Done."]) as model:
        crew_of(llm_of(model), crewai_tools([save])).kickoff()
    assert calls == [("b", {"pen": 3}, [1], 7, note) for note in ("unset", None, "5")]
    shown = model.requests[0].tool("save").schema["properties"]
    assert [shown[name]["type"] for name in sent] == ["string"] * 3
    assert "children" in shown["root"]["description"]
    assert [branch["type"] for branch in shown["limit"]["anyOf"]] == ["integer", "null"]


def test_text_that_is_not_json_is_named_in_the_error():
    schema = {"type": "object", "properties": {"counts": {"type": "object"}}, "required": ["counts"]}
    spec = ToolSpec.from_schema(name="save", description="Save.", schema=schema, func=lambda arguments: "saved")
    error = json.loads(str(crewai_tool(spec).run(counts="{pen")))["error"]
    assert error["kind"] == "invalid_arguments"
    assert "counts" in error["message"]


def test_a_tool_can_be_called_directly_and_keeps_its_usage_limit():
    native = crewai_tool(add)
    assert (native.run(a=1), asyncio.run(native.arun(a=1, b=5))) == ("3", "6")
    assert native.run(a=True).details == {"kind": "invalid_arguments"}
    native.max_usage_count = native.current_usage_count
    assert isinstance(native.run(a=1), ToolFailure)
    assert native.model_dump(mode="json")["name"] == "add"


def test_a_tool_for_another_framework_is_refused():
    with pytest.raises(ToolUsageError, match="not for crewai"):
        crewai_tool(add.spec.replace(targets=["strands"]))


def test_compression_survives_a_copy_and_leaves_the_history_alone():
    @tool
    def read(page: int) -> str:
        """Read a page."""
        return "\n".join(f"page {page} row {row} holds {row * 37}" for row in range(60))

    with ScriptedModel([*(ToolUse("read", {"page": page}) for page in range(5)), "Done."]) as model:
        plain = llm_of(model)
        llm = crewai_compress_llm(plain, CompressionPolicy(max_tokens=1500))
        output = crew_of(llm, crewai_tools([read])).copy().kickoff()
    assert isinstance(llm, type(plain))
    assert type(llm) is not type(plain)
    assert read(0) not in model.requests[-1].text
    assert read(0) in [message["content"] for message in output.tasks_output[0].messages]


def test_run_agent_stops_at_its_turn_limit_and_prints_nothing(capfd, monkeypatch):
    monkeypatch.setattr(event_listener.formatter, "verbose", True)  # as it is until a Crew is made
    crewai_event_bus.flush()
    capfd.readouterr()
    with ScriptedModel(lambda request: ToolUse("add", {"a": len(request.messages)})) as model:
        options = {"prompt": "Add.", "model": "local/any", "model_url": model.url, "api_key": "unused"}
        with pytest.raises(IntegrationError, match="no answer in 2 turns"):
            asyncio.run(run_agent("crewai", AgentRun(registry=ToolRegistry([add]), max_turns=2, **options)))
    assert [request.body["model"] for request in model.requests] == ["local/any"] * 2
    crewai_event_bus.flush()
    assert capfd.readouterr().out == ""
