import copy
import json
from typing import Annotated

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.tools import InjectedToolArg, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from toolhaft import Executor, Hidden, Image, StoreApproval, ToolContext, ToolSpec, bind_context, export_tools, tool
from toolhaft.errors import IntegrationError, ToolDefinitionError, ToolUsageError
from toolhaft.integrations.langchain import langchain_tool, langchain_tools
from toolhaft.tools import File


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def call(name="add", **arguments):
    return {"type": "tool_call", "id": "c1", "name": name, "args": arguments}


class Recorder(BaseCallbackHandler):
    def __init__(self):
        self.events = []

    def on_tool_start(self, serialized, input_str, *, run_id, inputs, tags, name, **kwargs):
        self.run_id = run_id
        self.events.append(("start", name or serialized["name"], inputs, tags))

    def on_chain_start(self, serialized, inputs, *, parent_run_id, **kwargs):
        self.events.append(("child", parent_run_id == self.run_id))

    def on_custom_event(self, name, data, **kwargs):
        self.events.append((name, data["message"], data["completed"]))

    def on_tool_end(self, output, **kwargs):
        self.events.append(("end", output.content))

    def on_tool_error(self, error, **kwargs):
        self.events.append(("error", type(error)))


@pytest.fixture(params=["invoke", "ainvoke"])
def invoke(request):
    async def run(exported, *arguments):
        return exported.invoke(*arguments) if request.param == "invoke" else await exported.ainvoke(*arguments)

    return run


def test_it_is_a_structured_tool_that_carries_its_spec():
    [exported] = export_tools([add], "langchain")
    assert isinstance(exported, StructuredTool)
    assert exported.spec is copy.deepcopy(exported).spec is add.spec
    assert list(exported.args) == ["a", "b"]
    function = convert_to_openai_tool(exported)["function"]
    assert (function["name"], function["description"]) == ("add", "Add two numbers.")
    assert function["parameters"]["required"] == ["a", "b"]


def test_targets_are_kept():
    elsewhere = add.spec.replace(targets=["strands"])
    assert langchain_tools([elsewhere]) == []
    with pytest.raises(ToolUsageError, match="targets"):
        langchain_tool(elsewhere)


async def test_a_call_gives_a_message_and_bare_arguments_give_text(invoke):
    exported = langchain_tool(add)
    message = await invoke(exported, call(a=1, b=2))
    assert (message.content, message.tool_call_id, message.name, message.status) == ("3", "c1", "add", "success")
    assert await invoke(exported, {"a": 1, "b": 2}) == "3"
    failed = await invoke(exported, call(a="x", b=2))
    assert (failed.status, json.loads(failed.content)["error"]["kind"]) == ("error", "invalid_arguments")


async def test_run_and_arun_reach_the_executor():
    exported, recorder = langchain_tool(add), Recorder()
    assert exported.run({"a": 1, "b": 2}, callbacks=[recorder], tool_call_id="c9").tool_call_id == "c9"
    assert recorder.events[-1] == ("end", "3")
    assert "invalid_arguments" in await exported.arun({"a": True, "b": 2})


def test_a_text_tool_takes_a_bare_string():
    shout = ToolSpec.from_text(name="shout", description="Shout.", func=lambda text: text.upper())
    assert langchain_tool(shout).invoke("hello") == "HELLO"


async def test_the_config_becomes_the_context(invoke):
    seen = []

    @tool
    def look(ctx: ToolContext, region: Annotated[str, Hidden()]) -> str:
        seen.append(ctx)
        return region

    values = {"thread_id": 7, "user_id": "u1", "tenant_id": "acme", "region": "eu"}
    config = {"configurable": values, "metadata": {"m": 1}, "tags": ["t"], "run_name": "peek", "recursion_limit": 3}
    assert (await invoke(langchain_tool(look), call("look"), config)).content == "eu"
    [ctx] = seen
    assert (ctx.thread_id, ctx.user, ctx.tenant, ctx.call_id) == ("7", "u1", "acme", "c1")
    assert (ctx.configurable, ctx.metadata, list(ctx.tags)) == (values, {"m": 1}, ["t"])
    assert (ctx.run_name, ctx.recursion_limit) == ("peek", 3)
    assert bind_context("langchain", config).user == "u1"


def test_a_context_is_not_read_from_anything_else():
    with pytest.raises(ToolUsageError, match="RunnableConfig"):
        bind_context("langchain", 5)


def test_an_unknown_langgraph_is_named():
    with pytest.raises(IntegrationError, match=r"langgraph>=1\.3"):
        bind_context("langchain", {"configurable": {"__pregel_task_id": "t"}})


async def test_callbacks_see_the_call_its_progress_and_its_children(invoke):
    @tool
    def work(steps: int, ctx: ToolContext) -> str:
        ctx.progress("halfway", 1, steps)
        return RunnableLambda(str.upper).invoke("done")

    recorder = Recorder()
    await invoke(langchain_tool(work), call("work", steps=2), {"callbacks": [recorder], "tags": ["t"], "run_name": "w"})
    assert recorder.events == [
        ("start", "w", {"steps": 2}, ["t"]),
        ("tool_progress", "halfway", 1),
        ("child", True),
        ("end", "DONE"),
    ]


async def test_a_nested_runnable_inherits_the_config(invoke):
    @tool
    def inner() -> str:
        return RunnableLambda(lambda _, config: config["configurable"]["region"]).invoke(None)

    assert await invoke(langchain_tool(inner), {}, {"configurable": {"region": "eu"}}) == "eu"


async def test_callbacks_hear_of_a_raised_error(invoke):
    @tool
    def look(region: Annotated[str, Hidden()]) -> str:
        return region

    recorder = Recorder()
    with pytest.raises(ToolUsageError, match="region"):
        await invoke(langchain_tool(look), call("look"), {"callbacks": [recorder]})
    assert recorder.events[-1] == ("error", ToolUsageError)


async def test_progress_is_in_the_event_stream():
    @tool
    async def work(ctx: ToolContext) -> str:
        ctx.progress("halfway")
        return "done"

    events = [event["event"] async for event in langchain_tool(work).astream_events(call("work"))]
    assert events == ["on_tool_start", "on_custom_event", "on_tool_end"]


def test_the_artifact_and_the_media_are_native():
    @tool(response_format="content_and_artifact", return_direct=True)
    def draw():
        refused = [File(b"zip", "application/zip"), Image(b"svg", "image/svg+xml")]
        return [Image(b"png"), File(b"pdf", "application/pdf"), *refused], {"rows": 3}

    exported = langchain_tool(draw)
    message = exported.invoke(call("draw"))
    assert exported.return_direct
    assert message.artifact == {"rows": 3}
    assert [block["type"] for block in message.content] == ["text", "image", "file"]
    assert "application/zip" in message.text


def test_outside_a_graph_an_open_approval_is_pending():
    port = StoreApproval()
    message = langchain_tool(add.spec.replace(confirm=True), executor=Executor(port)).invoke(call(a=1, b=2))
    assert json.loads(message.content)["error"]["kind"] == "pending"
    assert message.response_metadata["request_id"] == port.store.pending()[0].id


@pytest.mark.parametrize("injected", [RunnableConfig, RunnableConfig | None, Annotated[str, InjectedToolArg]])
def test_a_parameter_that_langchain_injects_is_refused(injected):
    def act(action: str, given: injected) -> str:
        return action

    with pytest.raises(ToolDefinitionError, match="Hidden"):
        langchain_tool(tool(act))


def test_a_model_is_shown_a_name_and_a_schema_that_providers_take():
    schema = {"type": "object", "properties": {"ids": {"type": "array"}}, "oneOf": [{"required": ["ids"]}]}
    spec = ToolSpec.from_schema(name="2fa", description="Check.", schema=schema, func=lambda arguments: "ok")
    shown = convert_to_openai_tool(langchain_tool(spec))["function"]
    assert shown["name"] == "_2fa"
    assert "oneOf" not in shown["parameters"]
    assert "items" in shown["parameters"]["properties"]["ids"]
