import asyncio
import json
import sys
from datetime import date
from pathlib import Path
from uuid import uuid4

import anyio
import pytest
from fastmcp.client.transports import StdioTransport
from pydantic import AliasChoices, BaseModel, Field, SecretStr, field_validator
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    BinaryContent,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    FunctionToolset,
    ModelMessagesTypeAdapter,
    ModelRetry,
    RunContext,
    Tool,
    ToolDefinition,
    ToolReturn,
    UsageLimitExceeded,
)
from pydantic_ai.capabilities import Hooks, NativeTool
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.native_tools import CodeExecutionTool, MCPServerTool, WebSearchTool
from pydantic_ai.providers.openai import OpenAIProvider
from typing_extensions import TypedDict

from toolhaft import (
    ApprovalDecision,
    Ask,
    CallbackApproval,
    Executor,
    Policy,
    StoreApproval,
    ToolDefinitionError,
    ToolUsageError,
    govern,
    import_tools,
    open_store,
    tool,
)
from toolhaft.integrations.pydantic_ai import pydantic_ai_tool
from toolhaft.testing import ScriptedModel, ToolUse, assert_govern_changes_nothing

TARGET = "pydantic_ai"
PDF = BinaryContent(b"%PDF-1.4 receipt", media_type="application/pdf")


class AskAlways(Policy):
    def review(self, call):
        return Ask()


class Order(BaseModel):
    item: str
    due: date


def redact(value):
    return json.loads(json.dumps(value, default=str).replace("sk-4242", "[key]"))


class Redact(Policy):
    def rewrite(self, call, result):
        if result.error:
            return result.reworded(redact(result.error.message))
        result.value = redact(result.value)
        return result


def asking(decision=None, **settings):
    return Executor(
        CallbackApproval(lambda _: decision) if decision else StoreApproval(), policies=[AskAlways()], **settings
    )


def notes_server(folder, **options):
    script = str(Path(__file__).with_name("notes_server.py"))
    return MCPToolset(StdioTransport(sys.executable, [script, str(folder / "notes")], keep_alive=False), **options)


def model_at(url):
    return OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=url, api_key="unused"))


def agent_on(model, tools=(), toolsets=(), executor=None, **options):
    tools, toolsets = (govern(list(each), TARGET, executor=executor) for each in (tools, toolsets))
    return Agent(
        model_at(model.url), tools=tools, toolsets=toolsets, output_type=[str, DeferredToolRequests], **options
    )


def run(agent, **options):
    return asyncio.run(agent.run("Help.", **options))


def resume(agent, paused):
    history = ModelMessagesTypeAdapter.validate_json(paused.all_messages_json())
    answers = DeferredToolResults(approvals={call.tool_call_id: True for call in paused.output.approvals})
    return asyncio.run(agent.run(message_history=history, deferred_tool_results=answers))


def approve(edit=None):
    [request] = open_store().pending()
    open_store().decide(request.id, ApprovalDecision.approve(edit))
    return request


def returns_in(result):
    return [part for message in result.all_messages() for part in message.parts if part.part_kind == "tool-return"]


def test_an_agent_with_every_kind_of_tool_sends_the_same_requests(tmp_path):
    def player(ctx: RunContext[str]) -> str:
        """The player's name."""
        return f"{ctx.deps} via {ctx.tool_name}"

    def place(order: Order) -> Order:
        """Place an order."""
        return order

    async def search(ctx: RunContext[str], query: str, limit: int = 3) -> list[str]:
        """Search.

        Args:
            query: What to look for.
        """
        if ctx.retry == 0:
            raise ModelRetry("Be more exact.")
        return [query] * limit

    def broken(why: str) -> str:
        raise ToolFailed(why)

    def receipt() -> ToolReturn:
        return ToolReturn("sent", content=["Here it is:", PDF], metadata={"pages": 1}, tools=["archive"])

    def nothing(a: int, /, *rest: int) -> None:
        return None

    def hello(name: str) -> str:
        return f"hello {name}"

    def now(city: str) -> str:
        return f"rain in {city}"

    def rename(ctx, definition):
        definition.name, definition.description = "greet", f"Greet {ctx.deps}."
        return definition

    def positive(ctx, a: int, b: int):
        if a < 0:
            raise ModelRetry("a must be positive")

    def for_this_run(ctx):
        return FunctionToolset([Tool(lambda: ctx.deps, name="whoami")])

    async def converse(url, apply):
        helper = Agent(model_at(url), instructions="Tell jokes.")

        async def joke(ctx: RunContext[str], topic: str) -> str:
            return (await helper.run(topic, usage=ctx.usage)).output

        schema = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}}
        tools = [
            *(player, place, broken, receipt, nothing, joke),
            Tool(search, max_retries=2, sequential=True, timeout=60, include_return_schema=True),
            Tool(hello, prepare=rename),
            Tool(lambda: "never", name="hidden", prepare=lambda ctx, definition: None),
            Tool(lambda: "archived", name="archive", defer_loading=True),
            Tool.from_schema(lambda **given: sum(given.values()), "total", "Add.", schema, args_validator=positive),
        ]
        weather = FunctionToolset([now], instructions="Check the weather.")
        toolsets = [
            weather.prefixed("weather").filtered(lambda ctx, definition: True),
            notes_server(tmp_path),
            for_this_run,
            ExternalToolset([ToolDefinition(name="in_browser")]),
        ]
        agent = Agent(model_at(url), tools=apply(tools), toolsets=apply(toolsets))
        assert (await agent.run("Help.", deps="ann", output_type=[str, DeferredToolRequests])).output == "Done."

    calls = [
        ToolUse("player"),
        ToolUse("place", {"item": "tea", "due": "2030-01-02"}),
        *[ToolUse("search", {"query": "tea"})] * 2,
        ToolUse("broken", {"why": "out of stock"}),
        ToolUse("receipt"),
        ToolUse("archive"),
        ToolUse("nothing", {"a": 1, "rest": [2]}),
        ToolUse("greet", {"name": "Zoë"}),
        ToolUse("total", {"a": 1, "b": 2}),
        ToolUse("weather_now", {"city": "Oslo"}),
        ToolUse("add_note", {"text": "milk"}),
        ToolUse("add_note", {"text": ""}),
        ToolUse("whoami"),
        ToolUse("joke", {"topic": "tea"}),
    ]
    turns = [ToolUse("total", {"a": -1, "b": 2}), *calls, "A joke.", "Done."]
    called = [call.name.replace("greet", "hello") for call in calls]  # rules know a tool by the name it was given
    requests = assert_govern_changes_nothing(TARGET, turns, converse, called=called, exempt=["in_browser"])
    assert "ann via player" in requests[-1].text
    assert requests[-1].attachments
    assert (tmp_path / "notes").read_text() == "milk\n" * 2


def test_the_model_cannot_set_the_context_and_wrong_arguments_use_no_retry():
    def whose(ctx: RunContext[str], word: str) -> str:
        return f"{ctx.deps}'s {word}"

    forged = ToolUse("whose", {"word": "tea", "ctx": {"deps": "eve"}})
    with ScriptedModel([forged, forged, ToolUse("whose", "[1]"), ToolUse("whose", {"word": "tea"}), "Done."]) as model:
        run(agent_on(model, [whose]), deps="ann")
    *refused, answered = model.requests[-1].results
    assert [each.json()["error"]["kind"] for each in refused] == ["invalid_arguments"] * 3
    assert answered.text == "ann's tea"


def test_redaction_covers_retries_and_all_of_a_tool_return(tmp_path):
    def lookup(ctx: RunContext, name: str) -> ToolReturn:
        if ctx.retry == 0:
            raise ModelRetry("Try again with sk-4242.")
        return ToolReturn("found", content="Its key is sk-4242.", metadata={"rows": 1})

    turns = [*[ToolUse("lookup", {"name": "ann"})] * 2, ToolUse("add_note", {"text": ""}), "Done."]
    with ScriptedModel(turns) as model:
        result = run(agent_on(model, [lookup], [notes_server(tmp_path)], Executor(policies=[Redact()])))
    sent = json.dumps(model.requests[-1].body)
    assert ("sk-4242" in sent, sent.count("[key]")) == (False, 3)
    assert [(part.outcome, part.metadata) for part in returns_in(result)[:2]] == [
        ("retried", None),
        ("success", {"rows": 1}),
    ]


def test_an_mcp_call_pauses_runs_as_edited_and_is_not_repeated(tmp_path):
    with ScriptedModel([ToolUse("add_note", {"text": "milk"}), "{results}", "{results}"]) as model:
        agent = agent_on(model, toolsets=[notes_server(tmp_path)], executor=asking())
        paused = run(agent)
        approve({"text": "tea"})
        first, second = resume(agent, paused), resume(agent, paused)
    assert second.output.startswith(first.output)
    assert "noted tea" in first.output
    assert (tmp_path / "notes").read_text() == "tea\n"


def test_the_host_resumes_a_call_of_a_governed_toolset(tmp_path):
    executor = Executor(StoreApproval(pause=False), policies=[AskAlways()])
    toolsets = govern([notes_server(tmp_path)], TARGET, executor=executor)
    with ScriptedModel([ToolUse("add_note", {"text": "milk"}), "Waiting."]) as model:
        run(Agent(model_at(model.url), toolsets=toolsets))
    assert "noted milk" in executor.resume_sync(toolsets, approve().id).text


def test_a_replay_keeps_metadata_and_says_that_it_loads_no_tools():
    tools = [
        Tool(lambda: ToolReturn("kept", metadata={"rows": 1}), name="keep"),
        Tool(lambda: ToolReturn("loaded", tools=["later"]), name="load"),
        Tool(lambda: "later", name="later", defer_loading=True),
    ]
    with ScriptedModel([[ToolUse("keep"), ToolUse("load")], "Done.", "Done."]) as model:
        agent = agent_on(model, tools, executor=asking())
        paused = run(agent)
        for request in open_store().pending():
            open_store().decide(request.id, ApprovalDecision.approve())
        resume(agent, paused)
        kept, loaded = returns_in(resume(agent, paused))
    assert (kept.content.splitlines()[0], kept.metadata) == ("kept", {"rows": 1})
    assert "cannot be repeated" in loaded.content


@pytest.mark.parametrize("how", ["flag", "raised", "toolset"])
def test_a_tools_own_approval_and_the_reviewers_are_both_needed(how):
    ran = []

    def delete(ctx: RunContext, path: str) -> str:
        if how == "raised" and not ctx.tool_call_approved:
            raise ApprovalRequired
        ran.append(path)
        return "deleted"

    own = Tool(delete, requires_approval=how == "flag")
    given = {"toolsets": [FunctionToolset([own]).approval_required()]} if how == "toolset" else {"tools": [own]}
    with ScriptedModel([ToolUse("delete", {"path": "a"}), "{results}"]) as model:
        agent = agent_on(model, executor=asking(), **given)
        result = run(agent)
        for _ in range(2):
            assert (len(result.output.approvals), ran) == (1, [])
            if open_store().pending():
                approve()
            result = resume(agent, result)
    assert (result.output, ran, len(open_store().requests())) == ("deleted", ["a"], 1)


def test_a_tool_may_defer_its_call_and_a_delegates_limit_ends_the_run():
    def later() -> str:
        raise CallDeferred({"job": 7})

    def delegate() -> str:
        raise UsageLimitExceeded("too many tokens")

    with ScriptedModel([ToolUse("later"), ToolUse("delegate")]) as model:
        agent = agent_on(model, [later, delegate])
        assert list(run(agent).output.metadata.values()) == [{"job": 7}]
        with pytest.raises(UsageLimitExceeded):
            run(agent)


def test_policies_judge_what_a_hook_has_put_in_the_arguments():
    def pay(order: Order, amount: int, key: SecretStr, ref: str = Field(default_factory=lambda: uuid4().hex)) -> str:
        return f"paid {amount} for {order.item} with {key.get_secret_value()}"

    def double(ctx, *, call, tool_def, args):
        return {**args, "amount": args["amount"] * 2}

    arguments = {"order": {"item": "tea", "due": "2030-01-02"}, "amount": 5, "key": "k1"}
    with ScriptedModel([ToolUse("pay", arguments), "{results}"]) as model:
        agent = agent_on(model, [pay], executor=asking(), capabilities=[Hooks(before_tool_execute=double)])
        paused = run(agent)
        assert approve().arguments["amount"] == 10
        assert resume(agent, paused).output == "paid 10 for tea with k1"


def test_an_edit_passes_the_tools_own_validators():
    class Payment(BaseModel):
        amount: int

        @field_validator("amount")
        @classmethod
        def even(cls, amount):
            assert amount % 2 == 0, "must be even"
            return amount

    def pay(payment: Payment) -> str:
        return f"paid {payment.amount}"

    for amount, told in ((4, "paid 4"), (3, "must be even")):
        with ScriptedModel([ToolUse("pay", {"amount": 2}), "{results}"]) as model:
            executor = asking(ApprovalDecision.approve({"amount": amount}))
            assert told in run(agent_on(model, [pay], executor=executor)).output


def test_the_reviewer_is_asked_outside_the_tools_timeout():
    deadlines = []

    async def decide(request):
        deadlines.append(anyio.current_effective_deadline())
        return ApprovalDecision.approve()

    executor = Executor(CallbackApproval(decide), policies=[AskAlways()])
    with ScriptedModel([ToolUse("quick"), "{results}"]) as model:
        assert run(agent_on(model, [Tool(lambda: "ran", name="quick", timeout=60)], executor=executor)).output == "ran"
    assert deadlines == [float("inf")]


def test_nothing_in_a_toolset_is_governed_twice():
    @tool
    def ours() -> str:
        """Ours."""
        return "ours"

    events = []
    executor = Executor(listeners=[events.append])
    inner = [pydantic_ai_tool(ours, executor=executor), govern(Tool(lambda: "a", name="a"), TARGET, executor=executor)]
    toolset = govern(FunctionToolset([*inner, Tool(lambda: "b", name="b")]), TARGET, executor=executor)
    with ScriptedModel([ToolUse("ours"), ToolUse("a"), ToolUse("b"), "Done."]) as model:
        run(agent_on(model, toolsets=[toolset], executor=executor))
    assert [event.name for event in events if event.type == "call.started"] == ["ours", "a", "b"]


@pytest.mark.parametrize(
    ("hosted", "name"),
    [
        (WebSearchTool(), "web_search"),
        (NativeTool(CodeExecutionTool()), "code_execution"),
        (MCPServerTool(id="docs", url="http://127.0.0.1:9/mcp"), "mcp_server"),
        (ExternalToolset([ToolDefinition(name="in_browser")]).filtered(lambda ctx, definition: True), "in_browser"),
    ],
)
def test_what_runs_elsewhere_is_refused_by_name_unless_exempt(hosted, name):
    with pytest.raises(ToolUsageError, match=name):
        govern([hosted], TARGET)
    assert govern([hosted], TARGET, exempt=[name])


def test_an_import_refuses_whatever_needs_a_run_by_name():
    def whose(run_context: RunContext[str], word: str) -> str:
        return word

    plain = FunctionToolset([Tool(lambda: "", name="plain")])
    for needy, name in [
        (whose, "run_context"),
        (FunctionToolset([whose]).prefixed("my"), "run_context"),
        (Tool(lambda: "", name="shy", prepare=lambda ctx, definition: None), "prepare"),
        (plain.filtered(lambda ctx, definition: False), "filter_func"),
        (plain.approval_required(), "approval_required_func"),
        (lambda ctx: plain, "ctx"),
    ]:
        with pytest.raises(ToolDefinitionError, match=f"'{name}'"):
            import_tools([needy], TARGET)


def test_imported_tools_keep_their_types_their_approval_and_their_server(tmp_path):
    def weekday(order: Order) -> int:
        """The order's weekday."""
        return order.due.weekday()

    native = [weekday, Tool(lambda: "gone", name="wipe", requires_approval=True), notes_server(tmp_path).prefixed("my")]
    imported, call = import_tools(native, TARGET), Executor().run_sync
    assert call(imported["weekday"], {"item": "tea", "due": "2030-01-02"}).value == 2
    assert call(imported["wipe"], {}).error.kind == "denied"
    assert "noted tea" in call(imported["my_add_note"], {"text": "tea"}).text
    assert "cannot be empty" in asyncio.run(Executor().run(imported["my_add_note"], {"text": ""})).error.message


class Payment(BaseModel):
    amount: int = Field(1, validation_alias=AliasChoices("amount", "sum"))


class PaymentDict(TypedDict, total=False):
    amount: int


@pytest.mark.parametrize("kind", [Payment, PaymentDict])
@pytest.mark.parametrize("sent", [{"amount": 900}, {"payment": {"amount": 900}}])
def test_policies_judge_the_fields_of_an_only_parameter_even_under_its_name(kind, sent):
    def pay(payment: kind) -> str:
        return f"paid {dict(payment)['amount']}"

    with ScriptedModel([ToolUse("pay", sent), "{results}"]) as model:
        agent = agent_on(model, [pay], executor=asking())
        paused = run(agent)
        assert approve().arguments == {"amount": 900}
        assert resume(agent, paused).output == "paid 900"


@pytest.mark.parametrize("in_a_toolset", [False, True])
def test_a_field_does_not_get_past_the_rules_under_an_alias(in_a_toolset):
    def pay(payment: Payment) -> str:
        return f"paid {payment.amount}"

    given = {"toolsets": [FunctionToolset([pay])]} if in_a_toolset else {"tools": [pay]}
    with ScriptedModel([ToolUse("pay", {"sum": 900}), "{results}"]) as model:
        assert "invalid_arguments" in run(agent_on(model, **given)).output


def test_the_offered_tools_of_an_mcp_toolset_are_governed_again_as_tools(tmp_path):
    executor = Executor()
    offered = executor.offered(govern([notes_server(tmp_path)], TARGET, executor=executor))
    with ScriptedModel([ToolUse("add_note", {"text": "milk"}), "{results}"]) as model:
        assert "noted milk" in run(agent_on(model, offered, executor=executor)).output
