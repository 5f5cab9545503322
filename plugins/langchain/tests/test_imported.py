from typing import Annotated, Any

import pytest
from langchain.agents import create_agent
from langchain.tools import InjectedState, InjectedStore, ToolRuntime
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId, StructuredTool, Tool, ToolException
from langchain_core.tools import tool as native
from langchain_openai import ChatOpenAI
from langgraph.store.memory import InMemoryStore
from pydantic import BaseModel, field_validator

from toolhaft import Executor, Image, ToolContext
from toolhaft.errors import ToolUsageError
from toolhaft.integrations.langchain import from_langchain, langchain_tool
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse


def run(tool, arguments, **context):
    return Executor().run_sync(from_langchain(tool), arguments, ToolContext(**context))


@native
def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


@native
def balance(account: str, owner: Annotated[str, InjectedToolArg]) -> str:
    """Read a balance."""
    return f"{owner}/{account}"


def test_the_name_schema_and_value_carry_over():
    spec = from_langchain(add)
    assert (spec.name, spec.description, spec.schema["required"]) == ("add", "Add two numbers.", ["a"])
    assert run(add, {"a": 2}).value == 3
    assert run(add, {"a": 2, "c": 1}).error.kind == "invalid_arguments"


def test_policies_apply():
    assert Executor().run_sync(from_langchain(add, confirm=True), {"a": 1}).error.kind == "denied"


def test_each_kind_of_tool_comes_in():
    class Reverse(BaseTool):
        name: str = "reverse"
        description: str = "Reverse."

        def _run(self, text: str, run_manager=None) -> str:
            return text[::-1]

    @native
    async def later(text: str) -> str:
        """Echo."""
        return text

    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    raw = StructuredTool(name="raw", description="Raw.", args_schema=schema, func=lambda text: text * 2)
    assert [run(each, {"text": "ab"}).value for each in (Reverse(), later, raw)] == ["ba", "ab", "abab"]
    assert run(Tool("shout", str.upper, "Shout."), {"input": "ab"}).value == "AB"
    with pytest.raises(ToolUsageError, match="LangChain tool"):
        from_langchain(len)


def test_a_tool_that_went_out_comes_back_with_its_policies():
    spec = from_langchain(add, confirm=True)
    back = from_langchain(langchain_tool(spec), timeout=5)
    assert (back.func, back.confirm, back.timeout) == (spec.func, True, 5)


def test_the_model_can_neither_see_nor_set_an_injected_argument():
    assert list(from_langchain(balance).schema["properties"]) == ["account"]
    assert run(balance, {"account": "a"}, configurable={"owner": "ann"}).value == "ann/a"
    assert not run(balance, {"account": "a", "owner": "bo"}, configurable={"owner": "ann"}).ok
    with pytest.raises(ToolUsageError, match="owner"):
        run(balance, {"account": "a"})


def test_an_approval_is_for_one_injected_value():
    approver = RecordingApprover()
    executor, spec = Executor(approver), from_langchain(balance, confirm=True)
    for owner in ("ann", "bo"):
        ctx = ToolContext(run_id="r", call_id="c", configurable={"owner": owner})
        assert executor.run_sync(spec, {"account": "a"}, ctx).value == f"{owner}/a"
    assert [request.arguments for request in approver.requests] == [{"account": "a"}] * 2


def test_objects_the_call_id_and_the_config_are_injected():
    connection = object()

    @native
    def query(
        db: Annotated[Any, InjectedToolArg], call_id: Annotated[str, InjectedToolCallId], config: RunnableConfig
    ) -> str:
        """Query."""
        return f"{db is connection} {call_id} {config['tags']}"

    ctx = ToolContext(call_id="c1", tags=["t"], configurable={"db": connection})
    result = Executor(RecordingApprover()).run_sync(from_langchain(query, confirm=True), {}, ctx)
    assert result.value == "True c1 ['t']"


def test_a_graphs_state_store_and_runtime_are_injected():
    store = InMemoryStore()

    @native
    def look(
        history: Annotated[list, InjectedState("messages")], kept: Annotated[Any, InjectedStore], runtime: ToolRuntime
    ) -> str:
        """Look around."""
        return f"{len(history)} {kept is store} {runtime.tool_call_id} {runtime.context}"

    with ScriptedModel([ToolUse("look", id="c1"), "{results}"]) as server:
        model = ChatOpenAI(model="any", base_url=server.url, api_key="unused")
        agent = create_agent(model, [langchain_tool(from_langchain(look))], store=store)
        agent.invoke({"messages": ["Look."]}, context="eu")
    assert not server.requests[0].tool("look").schema["properties"]
    assert server.requests[1].results[0].text == "2 True c1 eu"


@pytest.mark.parametrize("handled", [False, True])
def test_only_a_tool_exception_shows_its_text(handled):
    @native
    def fail(politely: bool) -> str:
        """Fail."""
        raise ToolException("out of stock") if politely else RuntimeError("hunter2")

    fail.handle_tool_error = handled
    assert run(fail, {"politely": True}).error.message == "out of stock"
    crashed = run(fail, {"politely": False})
    assert crashed.error.kind == "tool_error"
    assert "hunter2" not in crashed.text


def test_the_tools_own_validator_gives_invalid_arguments():
    class Even(BaseModel):
        number: int

        @field_validator("number")
        @classmethod
        def even(cls, number):
            assert number % 2 == 0, "must be even"
            return number

    halve = StructuredTool(name="halve", description="Halve.", args_schema=Even, func=lambda number: number // 2)
    error = run(halve, {"number": 3}).error
    assert error.kind == "invalid_arguments"
    assert "must be even" in error.message


def test_artifacts_images_and_return_direct_carry_over():
    @native(response_format="content_and_artifact", return_direct=True)
    def draw():
        """Draw."""
        return [{"type": "image", "base64": "cG5n", "mime_type": "image/png"}], {"rows": 3}

    result = run(draw, {})
    assert (result.parts, result.artifact, result.return_direct) == ((Image(b"png"),), {"rows": 3}, True)
