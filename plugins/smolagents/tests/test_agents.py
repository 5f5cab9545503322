import asyncio
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import pytest
from pydantic import BaseModel
from smolagents import ChatMessage, CodeAgent, LogLevel, MessageRole, OpenAIModel, ToolCallingAgent
from smolagents.models import get_tool_json_schema

from toolhaft import ApprovalDecision, CallbackApproval, Executor, ToolContext, export_tools, tool, use_context
from toolhaft.compression import CompressionPolicy, compress
from toolhaft.compression.testing import check_format
from toolhaft.errors import ConfigError, IntegrationError
from toolhaft.integrations.smolagents import smolagents_compressed_model, smolagents_tool, smolagents_tools
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse
from toolhaft.testing.conformance import Harness

REFUND = 'print(refund("A1", 250))'
DONE = 'final_answer("Done.")'


@tool
def add(a: int, b: int = 10) -> dict:
    """Add two numbers."""
    return {"sum": a + b}


def model_for(scripted):
    return OpenAIModel("scripted", api_base=scripted.url, api_key="unused")


def code(*steps):
    return [f"<code>\n{step}\n</code>" for step in steps]


def agent_for(scripted, tools, executor=None, kind=CodeAgent, **options):
    return kind(
        smolagents_tools(tools, executor=executor), model_for(scripted), verbosity_level=LogLevel.OFF, **options
    )


class TestCodeAgent(Harness):
    def run(self, steps, tools=None, executor=None, **options):
        """What the model read after each step."""
        with ScriptedModel(code(*steps, DONE)) as scripted:
            assert agent_for(scripted, tools or self.desk.tools, executor, **options).run("Go.") == "Done."
        return [request.messages[-1].text for request in scripted.requests[1:]]

    def test_code_calls_by_position_and_computes_with_the_value(self):
        calls = 'add(1, 2), add(1, b=3), add(1), add({"a": 2, "b": 3}), add(a=3, b=3)'
        [read] = self.run([f'print([each["sum"] * 2 for each in [{calls}]])'], [add])
        assert "[6, 8, 22, 10, 12]" in read

    def test_wrong_arguments_are_named(self):
        read = self.run(["add(1, 2, 3)", "add(1, a=2)", 'add("one")', "add(print)"], [add])
        assert all('"kind": "invalid_arguments"' in text for text in read), read
        assert "3 positional arguments" in read[0]
        assert "a: given both" in read[1]

    def test_code_finds_no_way_round_the_gate_in_the_tools_attributes(self):
        read = self.run(['refund.spec.func("A1", 250)', 'print(getattr(refund, "__bridge__").spec)'])
        assert "no attribute 'spec'" in read[0]
        assert "Forbidden access" in read[1]
        readable = [value for name, value in vars(smolagents_tool(add)).items() if not name.endswith("__")]
        assert all(isinstance(value, str | bool | dict) for value in readable)

    def test_a_denial_stops_the_code_and_not_the_run(self):
        approver = RecordingApprover(ApprovalDecision.deny("too late"))
        read = self.run(['refund("A1", 250)\nfinal_answer("Refunded.")', REFUND], executor=Executor(approver))
        assert "denied: too late" in read[0]
        assert (len(approver.requests), self.desk.refunds) == (2, [["A1", 250]])

    def test_the_model_hears_of_an_edit_that_its_code_does_not_print(self):
        executor = Executor(RecordingApprover(ApprovalDecision.approve({"a": 5, "b": 5})))
        [read] = self.run(['total = add(1, 2)["sum"]\ntotal + 1'], [add.spec.replace(confirm=True)], executor)
        assert 'A reviewer changed the arguments to {"a": 5, "b": 5}' in read
        assert read.endswith("11")

    def test_an_approval_that_outlasts_the_execution_limit_runs_once(self):
        asked = []

        def slowly(request):
            asked.append(request)
            time.sleep(1.2)
            return ApprovalDecision.approve()

        steps = ['receipt = refund("A1", 250)', 'lookup("A1")', 'print(refund(amount=250, order_id="A1"))']
        read = self.run(steps, executor=Executor(CallbackApproval(slowly)), executor_kwargs={"timeout_seconds": 1})
        assert "exceeded the maximum execution time" in read[0]
        assert "Replayed" in read[2]
        assert "refunded 250 on A1" in read[2]
        assert (len(asked), self.desk.refunds) == (1, [["A1", 250]])

    def test_only_a_call_from_a_failed_step_is_replayed(self):
        approver = RecordingApprover()
        read = self.run([f"{REFUND}\n1 / 0", f"{REFUND}\n{REFUND}", REFUND], executor=Executor(approver))
        assert [text.count("Replayed") for text in read] == [0, 1, 0]
        assert len(approver.requests) == len(self.desk.refunds) == 3

    def test_a_new_run_replays_nothing(self):
        approver = RecordingApprover()
        with ScriptedModel(code(f"{REFUND}\n1 / 0", DONE) * 3) as scripted:
            agent = agent_for(scripted, self.desk.tools, Executor(approver))
            for reset in (True, False, True):
                agent.run("Go.", reset=reset)
        assert len({request.run_id for request in approver.requests}) == len(self.desk.refunds) == 3
        first, second, third = (request.thread_id for request in approver.requests)
        assert first == second != third

    def test_limits_span_the_steps_of_a_run(self):
        read = self.run(["add(1)", "add(2)"], [add.spec.replace(max_calls=1)], Executor())
        assert ['"kind": "limit"' in text for text in read] == [False, True]

    def test_agents_that_share_a_tool_each_keep_their_hosts_context(self):
        barrier = threading.Barrier(2, timeout=20)

        @tool
        def whose(ctx: ToolContext) -> str:
            """Say who is calling."""
            barrier.wait()
            return f"{ctx.tenant} {ctx.extras['smolagents'].name}"

        shared = smolagents_tools([whose])

        def run(tenant):
            with ScriptedModel(code("whose()\nfinal_answer(whose())")) as scripted, use_context(tenant=tenant):
                return CodeAgent(shared, model_for(scripted), verbosity_level=LogLevel.OFF).run("Go.")

        with ThreadPoolExecutor() as pool:
            assert list(pool.map(run, ["acme", "globex"])) == ["acme whose", "globex whose"]

    def test_a_managed_agent_inherits_the_hosts_context(self):
        turns = [*code('clerk(task="Look.")'), ToolUse("lookup", {"order_id": "A1"}), "Found.", *code(DONE)]
        with ScriptedModel(turns) as scripted, use_context(tenant="acme"):
            clerk = agent_for(scripted, self.desk.tools, kind=ToolCallingAgent, name="clerk", description="Looks.")
            agent_for(scripted, [add], managed_agents=[clerk]).run("Go.")
        assert self.desk.seen("lookup", "tenant") == ["acme"]


class TestToolCallingAgent(Harness):
    def test_a_call_whose_result_was_lost_beside_an_invented_name_runs_once(self):
        refund, approver = ToolUse("refund", {"order_id": "A1", "amount": 250}), RecordingApprover()
        with ScriptedModel([[refund, ToolUse("teleport")], refund, "{results}"]) as scripted:
            answer = agent_for(scripted, self.desk.tools, Executor(approver), ToolCallingAgent).run("Go.")
        assert "refunded" not in scripted.requests[1].text
        assert answer == "Observation:\nrefunded 250 on A1\n\n[Replayed: this call ran earlier, and was not run again.]"
        assert (len(approver.requests), self.desk.refunds) == (1, [["A1", 250]])


def test_a_direct_call_gives_the_text():
    [native] = export_tools([add], "smolagents")
    assert native(1, 2) == native.forward(a=1, b=2) == '{"sum":3}'


@pytest.mark.parametrize("name", ["get-order", "import"])
def test_a_name_that_is_no_identifier_is_refused(name):
    with pytest.raises(IntegrationError, match=name):
        smolagents_tool(add.spec.replace(name=name))


def test_both_kinds_of_agent_are_shown_unions_and_nested_types():
    class Line(BaseModel):
        sku: str

    @tool
    def order(note: str | None, size: Literal["S", "L"] | int, extra: Any, line: Line | None = None) -> None:
        """Order."""

    native = smolagents_tool(order)
    schema = get_tool_json_schema(native)["function"]["parameters"]
    assert schema["required"] == ["note", "size", "extra"]
    assert schema["properties"]["note"]["type"] == ["string", "null"]
    assert schema["properties"]["size"]["allOf"][0]["anyOf"][0]["enum"] == ["S", "L"]
    assert "object" in schema["properties"]["extra"]["type"]
    assert list(schema["properties"]["line"]["properties"]) == ["sku"]
    assert '"sku"' in native.to_code_prompt()
    assert native.to_code_prompt().count("(optional)") == 1


def test_the_format_keeps_compressions_promises():
    def write(view):
        calls = [{"id": id, "function": {"name": name, "arguments": arguments}} for id, name, arguments in view.calls]
        texts = [(view.role, view.text), ("tool-call", f"Calling tools:\n{calls}" if calls else "")]
        texts += [("tool-response", f"Observation:\n{result.text}") for result in view.results]
        return [ChatMessage(MessageRole(role), [{"type": "text", "text": text}]) for role, text in texts if text]

    check_format("smolagents", write, examples=8)
    with pytest.raises(ConfigError, match="1"):
        compress([{"role": "user", "content": "Hi."}, 7], CompressionPolicy(1000), "smolagents")


@pytest.mark.parametrize("stream", [False, True])
def test_compression_spares_a_code_agents_memory(stream):
    @tool
    def read(page: int) -> str:
        """Read a page."""
        return " ".join(f"Parcel P{page}-{row} left the depot." for row in range(100))

    with ScriptedModel(code(*(f"print(read({page}))" for page in range(6)), DONE)) as scripted:
        plain = model_for(scripted)
        model = smolagents_compressed_model(plain, CompressionPolicy(18000, len))
        agent = CodeAgent(smolagents_tools([read]), model, verbosity_level=LogLevel.OFF, stream_outputs=stream)
        agent.run("Find my parcel.")
    sent = scripted.requests[-1]
    assert len(sent.text) <= 18000
    assert sent.stream == stream
    assert "Find my parcel." in sent.text
    assert read(5) in sent.text
    assert all(read(page) in agent.memory.steps[page + 1].observations for page in range(6))
    assert "generate" not in vars(plain)


def test_a_wrong_model_policy_or_pin_is_refused():
    model = OpenAIModel("scripted", api_base="http://127.0.0.1:9/v1", api_key="unused")
    for wrong, named in [({"model": object()}, "generate"), ({"policy": 5}, "policy"), ({"pinned": 5}, "pinned")]:
        with pytest.raises(ConfigError, match=named):
            smolagents_compressed_model(**{"model": model, "policy": CompressionPolicy(1000)} | wrong)


@tool
def tenant_of(ctx: ToolContext) -> str:
    """Name the tenant."""
    return str(ctx.tenant)


def manager_without_tools(model):
    clerk = CodeAgent(smolagents_tools([tenant_of]), model, name="clerk", description="A clerk.", verbosity_level=-1)
    head = CodeAgent([], model, managed_agents=[clerk], name="head", description="A head.", verbosity_level=-1)
    return CodeAgent([], model, managed_agents=[head], verbosity_level=-1), ["head('Go.')", "clerk('Go.')"]


def prompt_without_tools(model):
    agent = CodeAgent(smolagents_tools([tenant_of]), model, verbosity_level=-1)
    agent.prompt_templates["system_prompt"] = "Call tenant_of()."
    return agent, []


@pytest.mark.parametrize("build", [manager_without_tools, prompt_without_tools])
def test_the_tenant_reaches_code_whose_prompt_lists_no_tool_of_ours(build):
    ask = "try:\n    said = tenant_of()\nexcept Exception as error:\n    said = str(error)\nfinal_answer(said)"
    with ScriptedModel(lambda request: f"<code>{next(code)}</code>") as scripted:
        agent, handovers = build(OpenAIModel("scripted", api_base=scripted.url, api_key="unused"))
        code = itertools.cycle([*(f"final_answer({each})" for each in handovers), ask])
        for tenant in ("acme", "globex"):
            with use_context(tenant=tenant):
                assert tenant in agent.run("Go.")
        with use_context(tenant="acme"):
            assert '"blocked"' in asyncio.run(asyncio.to_thread(agent.run, "Go."))
