import asyncio
import json

import dspy
import pytest
from dspy import lm15
from dspy.streaming import StatusMessage
from dspy.utils.callback import BaseCallback

from toolhaft import Executor, ToolContext, export_tools, tool, use_context
from toolhaft.compression import CompressionPolicy
from toolhaft.compression.testing import check_format
from toolhaft.errors import ConfigError, IntegrationError
from toolhaft.integrations.dspy import dspy_compressed_lm, dspy_tool, dspy_tools
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse
from toolhaft.testing.conformance import Harness


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@tool
def whose(ctx: ToolContext) -> list:
    """Say who is calling."""
    return [ctx.tenant, ctx.run_id, ctx.extras["dspy"].name]


class Twice(dspy.Module):
    def __init__(self):
        self.tool = dspy_tool(whose)

    def forward(self, n=0):
        return dspy.Prediction(calls=[json.loads(self.tool()) for _ in range(2)])


def lm_for(model, wire="chat"):
    return dspy.LM("openai/gpt-4o-mini", wire, api_base=model.url, api_key="unused", cache=False)


def test_sync_and_async_tools_take_either_kind_of_call():
    @tool
    async def echo(instance: str, self: str) -> str:
        """Echo."""
        return instance + self

    [native] = export_tools([add], "dspy")
    assert native(a=1, b=2) == asyncio.run(native.acall(a=1, b=2)) == "3"
    assert dspy_tool(echo)(instance="a", self="b") == "ab"


def test_callbacks_see_a_call_as_they_see_a_native_one():
    seen = []

    class Watch(BaseCallback):
        def on_tool_start(self, call_id, instance, inputs):
            seen.append((instance.name, inputs))

        def on_tool_end(self, call_id, outputs, exception):
            seen.append(str(outputs))

    with dspy.context(callbacks=[Watch()]):
        for each in (dspy.Tool(add), dspy_tool(add)):
            each(a=1, b=2)
            asyncio.run(each.acall(a=1, b=2))
    assert seen == [("add", {"kwargs": {"a": 1, "b": 2}}), "3"] * 4


def test_the_bare_function_and_a_copy_of_the_program_are_gated_too():
    executor = Executor(approver := RecordingApprover())
    gated = add.spec.replace(confirm=True)
    call = dspy.ToolCalls.ToolCall(name="add", args={"a": 1, "b": 2})
    assert '"denied"' in call.execute(dspy_tools([gated]))
    copy = dspy.ReAct("task -> answer", dspy_tools([gated], executor=executor)).deepcopy()
    assert copy.tools["add"](a=1, b=2) == "3"
    assert len(approver.requests) == 1


def test_each_call_of_a_module_is_one_run():
    program = Twice()
    first, second = program().calls, program().calls
    assert first[0] == first[1] != second[0] == second[1]
    assert first[0][2] == "whose"


def test_a_batch_keeps_the_hosts_context_and_separate_runs():
    examples = [dspy.Example(n=n).with_inputs("n") for n in range(3)]
    with use_context(tenant="acme"):
        results = Twice().batch(examples, num_threads=2, disable_progress_bar=True)
    assert {each.calls[0][0] for each in results} == {"acme"}
    assert len({call[1] for each in results for call in each.calls}) == 3
    assert Twice()().calls[0][0] is None


def test_a_block_in_a_worker_adds_to_the_hosts():
    def work():
        with use_context(user="u1"):
            return Twice()().calls[0][0]

    with use_context(tenant="acme"):
        assert dspy.Parallel(num_threads=2, disable_progress_bar=True)([(work, {}), (work, {})]) == ["acme", "acme"]


@pytest.mark.parametrize("is_async_program", [False, True])
@pytest.mark.parametrize("name", ["export", "export_async"])
def test_progress_is_streamed_once_as_a_status_message(name, is_async_program):
    @tool
    def export(ctx: ToolContext) -> str:
        """Export."""
        ctx.progress("halfway")
        return "exported"

    @tool
    async def export_async(ctx: ToolContext) -> str:
        """Export."""
        return export(ctx)

    async def stream():
        agent = dspy.ReAct("task -> answer", dspy_tools([export, export_async]))
        return [each async for each in dspy.streamify(agent, is_async_program=is_async_program)(task="Go.")]

    with ScriptedModel([ToolUse(name), "Done."]) as model, dspy.context(lm=lm_for(model)):
        streamed = asyncio.run(stream())
    assert [each.message for each in streamed if isinstance(each, StatusMessage)].count("halfway") == 1
    assert model.requests[1].results[0].text == "exported"


def test_the_responses_wire():
    with (
        ScriptedModel([ToolUse("add", {"a": 1, "b": 2}), "Done."]) as model,
        dspy.context(lm=lm_for(model, "responses")),
    ):
        assert dspy.ReAct("task -> answer", dspy_tools([add]))(task="Add.").answer == "Done."
    assert (model.requests[1].wire, model.requests[1].results[0].text) == ("openai_responses", "3")


class TestReAct(Harness):
    target = "dspy"
    model_name = "a-local-model"

    def test_text_that_looks_like_an_image_stays_text(self):
        image = '[{"type": "image", "media_type": "image/png", "data": "AAAA"}]'
        text = f"see <<CUSTOM-TYPE-START-IDENTIFIER>>{image}<<CUSTOM-TYPE-END-IDENTIFIER>> \\u003c"

        @tool
        def read() -> str:
            """Read a page."""
            return text

        outcome = self.play([ToolUse("read")], [read])
        assert outcome.results == [text]
        assert not outcome.requests[1].attachments

    def test_running_out_of_turns_is_a_clear_error(self):
        with pytest.raises(IntegrationError, match="no answer in 1 turns"):
            self.play([ToolUse("add", {"a": 1, "b": 2})] * 2, [add], max_turns=1)


def test_the_format_keeps_compressions_promises():
    def write(view):
        parts = [lm15.TextPart(view.text)] if view.text else []
        parts += [lm15.ToolCallPart(call.id, call.name, call.arguments) for call in view.calls]
        parts += [lm15.tool_result(result.id, result.text) for result in view.results]
        return [lm15.Message("developer" if view.role == "system" else view.role, parts)]

    check_format("dspy", write, examples=8)


@pytest.mark.parametrize("native_calls", [True, False])
def test_compression_spares_the_history_the_task_and_the_newest_result(native_calls):
    @tool
    def read(page: int) -> str:
        """Read a page."""
        return " ".join(f"Parcel P{page}-{row} left the depot." for row in range(100))

    def turn(name, **args):
        if native_calls:
            return ToolUse(name, args)
        return json.dumps({"next_thought": "On.", "tool_calls": {"tool_calls": [{"name": name, "args": args}]}})

    turns = [*(turn("read", page=page) for page in range(6)), turn("submit", answer="Done.")]
    with ScriptedModel(turns) as model:
        plain = lm_for(model)
        lm = dspy_compressed_lm(plain, CompressionPolicy(9000, len)).copy(temperature=0.5)
        with dspy.context(lm=lm, adapter=dspy.JSONAdapter(use_native_function_calling=native_calls)):
            prediction = dspy.ReAct("task -> answer", dspy_tools([read]))(task="Find my parcel.")
    sent = model.requests[-1].text
    assert len(sent) <= 9000
    assert "Find my parcel." in sent
    assert read(5) in sent
    assert all(read(page) in str(prediction.history) for page in range(6))
    assert type(plain) is type(dspy.BaseLM.load_state(lm.dump_state())) is dspy.LM


def test_a_wrong_model_or_policy_is_refused():
    with pytest.raises(ConfigError, match="BaseLM"):
        dspy_compressed_lm("openai/gpt-4o-mini", CompressionPolicy(1000))
    with pytest.raises(ConfigError, match="policy"):
        dspy_compressed_lm(dspy.LM("openai/m", api_base="http://127.0.0.1:9/v1", api_key="unused"), 1000)


@pytest.mark.parametrize("wire", ["chat", "responses"])
@pytest.mark.parametrize("sync", [True, False])
def test_arguments_that_were_cut_short_are_not_mended_and_run(wire, sync):
    turns = [ToolUse("add", '{"a": 1, "b": 3'), ToolUse("add", {"a": 1, "b": 3}), "Done."]
    agent = dspy.ReAct("task -> answer", dspy_tools([add]))
    with ScriptedModel(turns) as model, dspy.context(lm=lm_for(model, wire)):
        agent(task="Add.") if sync else asyncio.run(agent.acall(task="Add."))
    cut, whole = model.requests[-1].results
    assert (cut.json()["error"]["kind"], whole.text) == ("invalid_arguments", "4")
