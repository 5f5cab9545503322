import asyncio
import base64
import json
import sys
from pathlib import Path

import agents
import pytest
from agents import (
    Agent,
    FunctionTool,
    OpenAIResponsesModel,
    RunContextWrapper,
    Runner,
    RunState,
    StopAtTools,
    ToolGuardrailFunctionOutput,
    ToolOutputFileContent,
    ToolOutputText,
    function_tool,
    handoff,
    tool_input_guardrail,
    tool_output_guardrail,
)
from agents.mcp import MCPServerStdio
from agents.tool_context import ToolContext
from desk import loaded, resolve, run, saved
from governing import TARGET, AskAlways, Forbid, Redact, approve, asking
from openai import AsyncOpenAI
from pydantic import BaseModel

from toolhaft import (
    ApprovalDecision,
    ApprovalPending,
    CallbackApproval,
    Executor,
    StoreApproval,
    ToolDefinitionError,
    ToolUsageError,
    govern,
    import_tools,
    open_store,
)
from toolhaft.integrations.openai_agents import resolve_interruptions
from toolhaft.testing import Reply, ScriptedModel, ToolUse, assert_govern_changes_nothing

PDF = "data:application/pdf;base64," + base64.b64encode(b"%PDF-1.4 receipt").decode()


class Reason(BaseModel):
    why: str


def notes_server(folder, **options):
    arguments = [str(Path(__file__).with_name("notes_server.py")), str(folder / "notes")]
    return MCPServerStdio({"command": sys.executable, "args": arguments}, client_session_timeout_seconds=120, **options)


def agent_at(url, name="desk", **options):
    return Agent(
        name=name, model=OpenAIResponsesModel("scripted", AsyncOpenAI(base_url=url, api_key="unused")), **options
    )


def agent_on(model, *tools, executor=None, **options):
    return agent_at(model.url, tools=govern(tools, TARGET, executor=executor), **options)


def resume(agent, text):
    return run(agent, resolve(loaded(agent, text), StoreApproval()))


def test_an_agent_with_every_kind_of_tool_sends_the_same_requests(tmp_path):
    @function_tool
    def player(ctx: RunContextWrapper[str], greeting: str = "hello") -> str:
        """Greet the player."""
        return f"{greeting} {ctx.context}"

    @function_tool(name_override="call_id", strict_mode=False, timeout=60)
    async def own_call(ctx: ToolContext[str], extra: dict[str, int]) -> dict:
        return {"id": ctx.tool_call_id, "extra": extra}

    @function_tool
    def receipt() -> list:
        return [ToolOutputText(text="Here."), ToolOutputFileContent(file_data=PDF, filename="a.pdf")]

    @function_tool(failure_error_function=lambda ctx, error: f"Sorry: {error}")
    def broken(reason: Reason) -> str:
        raise ValueError(reason.why)

    @tool_input_guardrail
    def no_secrets(data):
        if "sk-" in data.context.tool_arguments:
            return ToolGuardrailFunctionOutput.reject_content("Remove the key.")
        return ToolGuardrailFunctionOutput.allow()

    @tool_output_guardrail
    def no_shouting(data):
        return ToolGuardrailFunctionOutput.reject_content("Too loud.")

    @function_tool(tool_input_guardrails=[no_secrets], tool_output_guardrails=[no_shouting])
    def shout(text: str) -> str:
        return text.upper()

    @function_tool(output_type=Reason)
    def typed() -> Reason:
        return Reason(why="because")

    async def by_hand(ctx: RunContextWrapper[str], arguments: str) -> str:
        return f"{type(ctx).__name__} {json.loads(arguments)['why']}"

    async def converse(url, apply):
        reasons = []
        billing, joker = agent_at(url, "billing", instructions="Bill."), agent_at(url, "joker")
        tools = [
            *(player, own_call, receipt, broken, shout, typed),
            FunctionTool("by_hand", "By hand.", Reason.model_json_schema(), by_hand),
            function_tool(lambda: "never", name_override="hidden", is_enabled=lambda ctx, agent: ctx.context != "ann"),
            joker.as_tool("joke", "Tell a joke."),
            agents.WebSearchTool(),
            agents.ShellTool(executor=lambda request: "ran"),
            agents.CustomTool("echo", "Echo.", lambda ctx, text: text),
        ]
        handoffs = [joker, handoff(billing, on_handoff=lambda ctx, given: reasons.append(given.why), input_type=Reason)]
        async with notes_server(tmp_path) as server:
            agent = agent_at(url, tools=apply(tools), handoffs=apply(handoffs), mcp_servers=apply([server]))
            result = await Runner.run(agent, "Help.", context="ann", max_turns=20)
        assert (result.last_agent, result.final_output, reasons) == (billing, "Done.", ["a bill"])

    calls = [
        ToolUse("player"),
        ToolUse("call_id", {"extra": {"a": 1}}),
        ToolUse("receipt"),
        ToolUse("broken", {"reason": {"why": "out of stock"}}),
        ToolUse("shout", {"text": "tea"}),
        ToolUse("typed"),
        ToolUse("by_hand", {"why": "not"}),
        ToolUse("add_note", {"text": "milk"}),
        ToolUse("add_note", {"text": ""}),
        ToolUse("joke", {"input": "tea"}),
    ]
    transfer = ToolUse("transfer_to_billing", {"why": "a bill"})
    turns = [ToolUse("shout", {"text": "sk-1"}), *calls, "A joke.", transfer, "Done."]
    called = [call.name for call in (*calls, transfer)]
    requests = assert_govern_changes_nothing(TARGET, turns, converse, called=called, exempt=["web_search"])
    assert "hello ann" in requests[-1].text
    assert (tmp_path / "notes").read_text() == "milk\n" * 2


def test_the_model_cannot_set_the_context_and_a_tool_can_still_end_the_run():
    @function_tool(strict_mode=False)
    def whose(ctx: RunContextWrapper[str], word: str) -> dict:
        return {ctx.context: word}

    with ScriptedModel(
        [ToolUse("whose", {"word": "tea", "ctx": "eve"}), "{results}", ToolUse("whose", {"word": "tea"})]
    ) as model:
        assert "invalid_arguments" in run(agent_on(model, whose), context="ann").final_output
        agent = agent_on(model, whose, tool_use_behavior=StopAtTools(stop_at_tool_names=["whose"]))
        assert run(agent, context="ann").final_output == str({"ann": "tea"})


def test_redaction_covers_handled_errors_typed_outputs_and_mcp(tmp_path):
    @function_tool(failure_error_function=lambda ctx, error: f"Sorry: {error}")
    def broken() -> str:
        raise ValueError("sk-4242 expired")

    @function_tool(output_type=Reason)
    def typed() -> Reason:
        return Reason(why="sk-4242")

    async def converse(model):
        executor = Executor(policies=[Redact()])
        async with govern(notes_server(tmp_path), TARGET, executor=executor) as server:
            await Runner.run(agent_on(model, broken, typed, executor=executor, mcp_servers=[server]), "Help.")

    with ScriptedModel([ToolUse("broken"), ToolUse("typed"), ToolUse("add_note", {"text": ""}), "Done."]) as model:
        asyncio.run(converse(model))
    sent = json.dumps(model.requests[-1].body)
    assert ("sk-4242" in sent, sent.count("[key]")) == (False, 3)
    assert model.requests[-1].results[1].json() == {"why": "[key]"}


def test_a_refusal_reaches_the_model_though_it_does_not_fit_the_output_type():
    typed = function_tool(lambda: Reason(why="x"), name_override="typed", output_type=Reason)
    with ScriptedModel([ToolUse("typed"), "{results}"]) as model:
        assert "Not today." in run(agent_on(model, typed, executor=Executor(policies=[Forbid()]))).final_output


def test_an_mcp_call_pauses_runs_as_edited_and_is_not_repeated(tmp_path):
    async def converse(model):
        async with notes_server(tmp_path) as server:
            agent = agent_at(model.url, mcp_servers=govern([server], TARGET, executor=asking()))
            paused = (await Runner.run(agent, "Help.")).to_state().to_json()
            approve({"text": "tea"})
            for _ in range(2):
                state = await resolve_interruptions(await RunState.from_json(agent, paused), StoreApproval())
                assert "noted tea" in (await Runner.run(agent, state)).final_output
            with pytest.raises(ToolUsageError, match="skip the executor"):
                await agent.mcp_servers[0].call_tool("add_note", {"text": "direct"})

    with ScriptedModel([ToolUse("add_note", {"text": "milk"}), "{results}", "{results}"]) as model:
        asyncio.run(converse(model))
    assert (tmp_path / "notes").read_text() == "tea\n"


def test_the_host_resumes_a_call_of_a_governed_server(tmp_path):
    executor = Executor(StoreApproval(pause=False), policies=[AskAlways()])

    async def converse(model):
        async with govern(notes_server(tmp_path), TARGET, executor=executor) as server:
            await Runner.run(agent_at(model.url, mcp_servers=[server]), "Help.")
            return await executor.resume([server], approve().id)

    with ScriptedModel([ToolUse("add_note", {"text": "milk"}), "Waiting."]) as model:
        assert asyncio.run(converse(model)).text == "noted milk"


async def if_large(ctx, arguments, call_id):
    return arguments["amount"] > 100


@pytest.mark.parametrize("setting", [True, if_large])
@pytest.mark.parametrize("policies", [[], [AskAlways()]])
def test_a_tools_own_approval_holds_and_the_reviewer_is_asked_once(setting, policies):
    paid = []

    @function_tool(needs_approval=setting)
    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    with ScriptedModel([ToolUse("pay", {"amount": 250}), "{results}"]) as model:
        agent = agent_on(model, pay, executor=Executor(StoreApproval(), policies=policies))
        paused = saved(run(agent))
        with pytest.raises(ApprovalPending):
            resume(agent, paused)
        assert paid == []
        approve()
        assert resume(agent, paused).final_output == "paid"
    assert (paid, len(open_store().requests())) == ([250], 1)


def test_a_tools_own_approval_is_asked_for_when_no_policy_asks_about_the_call():
    class Lenient(AskAlways):
        def review(self, call):
            return None

    wipe = function_tool(lambda: "wiped", name_override="wipe", needs_approval=True)
    with ScriptedModel([ToolUse("wipe"), "{results}"]) as model:
        agent = agent_on(model, wipe, executor=Executor(StoreApproval(), policies=[Lenient()]))
        state = resolve(run(agent), CallbackApproval(lambda request: ApprovalDecision.deny("no")))
        assert "denied" in run(agent, state).final_output


@pytest.mark.parametrize("in_place", [False, True])
def test_an_approved_agent_tool_passes_on_its_own_pause_and_goes_on(in_place):
    ran, events = [], []
    wipe = function_tool(lambda: ran.append(1) or "wiped", name_override="wipe", needs_approval=True)
    turns = [ToolUse("clean", {"input": "all"}), ToolUse("wipe"), "{results}", "{results}"]
    with ScriptedModel(turns) as model:
        cleaner = agent_at(model.url, "cleaner", tools=[wipe]).as_tool("clean", "Clean up.")
        executor = asking(ApprovalDecision.approve() if in_place else None, listeners=[events.append])
        agent = agent_on(model, cleaner, executor=executor)
        result = run(agent)
        if not in_place:
            approve()
            result = resume(agent, saved(result))
        [interruption] = result.interruptions
        assert (interruption.name, ran) == ("wipe", [])
        state = loaded(agent, saved(result))
        state.approve(state.get_interruptions()[0])
        assert run(agent, state).final_output == "wiped"
    assert (ran, [event.type for event in events].count("approval.requested")) == ([1], 1)


class TestHandoffs:
    TRANSFER = ToolUse("transfer_to_billing", {"why": "a bill"})

    def desk(self, model, executor, on_handoff=None, **options):
        self.reasons, self.billing = [], agent_at(model.url, "billing")
        on_handoff = on_handoff or (lambda ctx, given: self.reasons.append(given.why))
        native = handoff(self.billing, on_handoff=on_handoff, input_type=Reason, **options)
        return agent_at(model.url, handoffs=govern([native], TARGET, executor=executor))

    def test_a_refused_one_leaves_the_agent_in_charge(self):
        with ScriptedModel([self.TRANSFER, "{results}"]) as model:
            result = run(desk := self.desk(model, Executor(policies=[Forbid()])))
        assert (result.last_agent, self.reasons) == (desk, [])
        assert json.loads(result.final_output)["error"]["kind"] == "blocked"

    def test_an_edit_is_what_runs_and_the_model_is_told(self):
        with ScriptedModel([self.TRANSFER, "{results}"]) as model:
            result = run(self.desk(model, asking(ApprovalDecision.approve({"why": "a refund"}))))
        assert (result.last_agent, self.reasons) == (self.billing, ["a refund"])
        assert "A reviewer changed" in result.final_output

    def test_an_undecided_one_is_pending_and_happens_when_repeated_after_approval(self):
        def repeat(request):
            assert request.results[-1].json()["error"]["kind"] == "pending"
            approve()
            return self.TRANSFER

        with ScriptedModel([self.TRANSFER, repeat, "Done."]) as model:
            result = run(self.desk(model, asking()))
        assert (result.last_agent, self.reasons) == (self.billing, ["a bill"])

    def test_a_replay_transfers_again_without_its_callback(self):
        wipe = function_tool(lambda: "wiped", name_override="wipe", needs_approval=True)
        with ScriptedModel([[ToolUse("wipe"), self.TRANSFER], "Done.", "Done."]) as model:
            executor = asking(ApprovalDecision.approve())
            desk = self.desk(model, executor).clone(tools=govern([wipe], TARGET, executor=executor))
            paused = saved(run(desk))
            assert [resume(desk, paused).last_agent for _ in range(2)] == [self.billing] * 2
        assert self.reasons == ["a bill"]

    def test_a_failing_callback_shows_only_what_its_handler_says(self):
        def fail(ctx, given):
            raise ValueError("sk-4242")

        for options, told in (
            ({}, "tool_error"),
            ({"failure_error_function": lambda ctx, error: "Closed."}, "Closed."),
        ):
            with ScriptedModel([self.TRANSFER, "{results}"]) as model:
                answer = run(self.desk(model, Executor(), fail, **options)).final_output
            assert told in answer
            assert "sk-4242" not in answer

    def test_one_that_was_cut_off_does_not_happen(self):
        with ScriptedModel([Reply(calls=[self.TRANSFER], stop="token_limit"), "{results}"]) as model:
            assert "invalid_arguments" in run(self.desk(model, Executor())).final_output
        assert self.reasons == []


@pytest.mark.parametrize(
    "hosted",
    [
        agents.WebSearchTool(),
        agents.FileSearchTool(["store"]),
        agents.CodeInterpreterTool({"type": "code_interpreter", "container": {"type": "auto"}}),
        agents.ImageGenerationTool({"type": "image_generation"}),
        agents.HostedMCPTool({"type": "mcp", "server_label": "docs", "server_url": "http://127.0.0.1:9/mcp"}),
        agents.ShellTool(environment={"type": "container_auto"}),
        agents.ToolSearchTool(),
        agents.ProgrammaticToolCallingTool(),
        agents.ComputerTool(lambda run_context: None),
    ],
    ids=lambda tool: tool.name,
)
def test_what_cannot_be_governed_is_refused_by_name_unless_exempt(hosted):
    with pytest.raises(ToolUsageError, match=hosted.name):
        govern([hosted], TARGET)
    assert govern([hosted], TARGET, exempt=[hosted.name]) == [hosted]


def test_an_import_refuses_whatever_needs_a_run_by_name():
    def whose(wrapper: RunContextWrapper[str], word: str) -> str:
        return word

    def own_call(call: ToolContext) -> str:
        return ""

    async def by_hand(given, arguments):
        return ""

    for needy, name in [
        (function_tool(whose), "wrapper"),
        (function_tool(own_call), "call"),
        (FunctionTool("by_hand", "", {}, by_hand), "given"),
        (function_tool(lambda: "", name_override="shy", is_enabled=lambda ctx, agent: False), "is_enabled"),
        (function_tool(lambda: "", name_override="wary", needs_approval=if_large), "needs_approval"),
        (Agent(name="joker").as_tool("joke", ""), "ctx"),
        (Agent(name="billing"), "on_invoke_handoff"),
        (agents.ShellTool(executor=lambda request: ""), "ctx_wrapper"),
    ]:
        with pytest.raises(ToolDefinitionError, match=f"'{name}'"):
            import_tools([needy], TARGET)


def test_imported_tools_keep_their_types_their_approval_their_timeout_and_their_server(tmp_path):
    @function_tool
    def explain(reason: Reason, times: int = 2) -> str:
        return reason.why * times

    @function_tool(timeout=0.01)
    async def stall() -> str:
        await asyncio.Event().wait()

    wipe = function_tool(lambda: "gone", name_override="wipe", needs_approval=True)
    imported, call = import_tools([explain, stall, wipe, notes_server(tmp_path)], TARGET), Executor().run_sync
    assert call(imported["explain"], {"reason": {"why": "ha"}}).text == "haha"
    assert "did not answer" in call(imported["stall"], {}).error.message
    assert call(imported["wipe"], {}).error.kind == "denied"
    assert call(imported["add_note"], {"text": "tea"}).text == "noted tea"


def test_a_parameter_whose_default_is_none_may_be_left_out():
    def search(topic: str = None) -> str:  # noqa: RUF013
        return f"about {topic}"

    with ScriptedModel([ToolUse("search"), "{results}"]) as model:
        assert run(agent_on(model, search), "Go.").final_output == "about None"
