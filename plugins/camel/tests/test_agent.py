import asyncio
import base64
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from camel.agents import ChatAgent
from camel.models import OpenAICompatibleModel

from toolhaft import (
    ApprovalDecision,
    Executor,
    Image,
    IntegrationError,
    ToolContext,
    tool,
    use_context,
)
from toolhaft.compression import CompressionPolicy
from toolhaft.errors import ConfigError
from toolhaft.integrations.camel import RoughCounter, ToolhaftAgent, camel_memory, camel_tools, openai_tool_schema
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse

REFUND = ToolUse("refund", {"order_id": "A1"})


@tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund."""
    return "refunded"


@tool(max_calls=1)
def who(ctx: ToolContext) -> str:
    """Name the tenant."""
    return f"tenant {ctx.tenant}"


def agent_on(model, tools, kind=ToolhaftAgent, stream=False, **options):
    backend = OpenAICompatibleModel("gpt-4o-mini", {"stream": stream}, "unused", model.url, RoughCounter())
    return kind(model=backend, tools=tools, stream_accumulate=True, **options)


def results(model):
    assert not model.refusals
    return [result.text for result in model.requests[-1].results]


@pytest.mark.parametrize("kind", [ChatAgent, ToolhaftAgent])
@pytest.mark.parametrize("sync", [True, False])
def test_a_clone_asks_about_each_call(kind, sync):
    approver = RecordingApprover(ApprovalDecision.approve(), ApprovalDecision.deny("no"))
    with ScriptedModel([REFUND, REFUND, "Done."]) as model:
        clone = agent_on(model, camel_tools([refund], executor=Executor(approver)), kind).clone()
        clone.step("Go.") if sync else asyncio.run(clone.astep("Go."))
    first, second = results(model)
    assert (type(clone), first, len(approver.requests)) == (kind, "refunded", 2)
    assert '"denied"' in second
    assert {request.thread_id for request in approver.requests} == {clone.agent_id}


threaded = pytest.mark.parametrize("options", [{"step_timeout": 60}, {"stream": True}], ids=["timeout", "stream"])


@threaded
@pytest.mark.parametrize("kind", [ChatAgent, ToolhaftAgent])
def test_the_context_crosses_camels_threads(kind, options):
    tools, both_open = camel_tools([who]), threading.Barrier(2, timeout=30)

    def serve(tenant):
        with ScriptedModel([ToolUse("who"), ToolUse("who"), "Done."]) as model, use_context(tenant=tenant):
            both_open.wait()
            assert agent_on(model, tools, kind, **options).step("Go.").msg.content == "Done."
        first, second = results(model)
        assert '"limit"' in second
        return first

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(serve, ["acme", "globex"])) == ["tenant acme", "tenant globex"]


@threaded
def test_a_plain_agent_does_not_run_a_call_whose_tenant_is_unknown(options, caplog):
    with ScriptedModel([ToolUse("who"), "Done."] * 2) as model:
        agent = agent_on(model, camel_tools([who]), ChatAgent, **options)
        with use_context(tenant="acme"):
            asyncio.run(asyncio.to_thread(lambda: agent.step("Go.").msg))
        assert agent.step("Again.").msg.content == "Done."
    refused, without_context = results(model)
    assert '"blocked"' in refused
    assert "Open use_context in the thread" in caplog.text
    assert without_context == "tenant None"


@pytest.mark.parametrize(("kind", "limited"), [(ChatAgent, True), (ToolhaftAgent, False)])
def test_a_run_is_a_step_or_else_the_agents_life(kind, limited):
    with ScriptedModel([ToolUse("who"), "Done."] * 2) as model:
        agent = agent_on(model, camel_tools([who], executor=Executor()), kind)
        agent.step("Go.")
        agent.step("Again.")
    assert ['"limit"' in text for text in results(model)] == [False, limited]


def test_a_plain_agent_inside_a_tool_does_not_share_the_outer_calls_approval():
    approver = RecordingApprover()
    executor = Executor(approver)
    turns = [ToolUse("delegate"), REFUND, REFUND, "Done.", ToolUse("refund", {"order_id": "B2"}, "outer"), "Done."]
    with ScriptedModel(turns) as model:

        @tool
        def delegate() -> str:
            """Hand over."""
            return agent_on(model, camel_tools([refund], executor=executor), ChatAgent).step("Go.").msg.content

        agent_on(model, camel_tools([delegate, refund], executor=executor)).step("Go.")
    assert [request.call_id == "outer" for request in approver.requests] == [False, False, True]


def test_an_image_follows_all_the_results_of_its_turn():
    @tool
    def scan() -> Image:
        """Scan."""
        return Image(b"pixels")

    with ScriptedModel([[ToolUse("scan"), ToolUse("who")], "Done."]) as model:
        agent_on(model, camel_tools([scan, who])).step("Go.")
    assert len(results(model)) == 2
    assert [base64.b64decode(image.data) for image in model.requests[-1].images] == [b"pixels"]


def test_strict_applies_only_where_the_schema_allows():
    @tool
    def restock(counts: dict[str, int]) -> None:
        """Restock."""

    shown = [openai_tool_schema(refund), openai_tool_schema(refund, strict=False), openai_tool_schema(restock)]
    assert [each["function"]["strict"] for each in shown] == [True, False, False]


def test_a_camel_without_a_private_method_is_refused(monkeypatch):
    monkeypatch.delattr(ChatAgent, "_step_impl")
    with pytest.raises(IntegrationError, match=r"_step_impl.*camel-ai>=0\.2\.90"):
        ToolhaftAgent()


def test_the_memory_keeps_every_record_and_camel_does_not_summarise():
    page = "\n".join(f"parcel P{row} left depot {row * 37 % 101}" for row in range(60))

    @tool
    def read(number: int) -> str:
        """Read."""
        return f"{number}\n{page}"

    memory = camel_memory(CompressionPolicy(1000))
    with ScriptedModel([*(ToolUse("read", {"number": number}) for number in range(10)), "Done."]) as model:
        agent = agent_on(model, camel_tools([read]), ChatAgent, memory=memory, token_limit=4000)
        assert agent.step("Go.").msg.content == "Done."
    stored = [getattr(record.memory_record.message, "result", None) for record in memory.retrieve()]
    assert list(filter(None, stored)) == [f"{number}\n{page}" for number in range(10)]
    assert sum(map(len, results(model))) < 4 * len(page)


def test_a_wrong_policy_is_refused():
    with pytest.raises(ConfigError):
        camel_memory(600)


def test_the_counter_decodes_what_it_encodes():
    counter = RoughCounter()
    assert counter.decode(counter.encode("Grüße, 世界!")) == "Grüße, 世界!"
