from typing import Annotated

import pytest
from openai import AsyncOpenAI
from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai import FunctionChoiceBehavior, PromptExecutionSettings
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.contents import ChatHistory, ChatMessageContent, FunctionCallContent, FunctionResultContent
from semantic_kernel.filters import FilterTypes
from semantic_kernel.functions import KernelArguments, KernelFunctionFromMethod
from semantic_kernel.functions import kernel_function as native_function

from toolhaft import (
    AgentRun,
    ApprovalDecision,
    Executor,
    Hidden,
    StoreApproval,
    ToolContext,
    ToolOutput,
    ToolRegistry,
    ToolSpec,
    open_store,
    run_agent,
    tool,
)
from toolhaft.compression import CompressionPolicy
from toolhaft.compression.testing import check_format
from toolhaft.errors import ConfigError, IntegrationError, ToolDefinitionError, ToolUsageError
from toolhaft.integrations.semantic_kernel import (
    approval_filter,
    kernel_compress_service,
    kernel_function,
    kernel_plugin,
)
from toolhaft.plugins import bind_approval, bind_context
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse
from toolhaft.testing.conformance.base import kind_of
from toolhaft.testing.conformance.desk import Desk, lookup, refund

approve, deny = ApprovalDecision.approve, ApprovalDecision.deny


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def kernel_of(tools, *filters, **options):
    kernel = Kernel()
    kernel.add_plugin(kernel_plugin(tools, **options))
    for each in reversed(filters):
        kernel.add_filter(FilterTypes.AUTO_FUNCTION_INVOCATION, each)
    return kernel


async def play(turns, kernel, history=None, offered=None, **options):
    """The results that the model read, in the order of its calls."""
    history = ChatHistory() if history is None else history
    history.add_user_message("Go.")
    settings = PromptExecutionSettings(function_choice_behavior=FunctionChoiceBehavior.Auto(filters=offered))
    with ScriptedModel([*turns, "Done."]) as model:
        async with AsyncOpenAI(base_url=model.url, api_key="unused") as client:
            service = OpenAIChatCompletion("scripted", async_client=client)
            await service.get_chat_message_content(history, settings, kernel=kernel, **options)
    assert not model.refusals
    last = model.requests[-1]
    texts = {result.call_id: result.text for result in last.results}
    return [texts[call.id] for message in last.messages for call in message.calls]


def echo_tool(*names, name="echo"):
    schema = {"type": "object", "properties": {each: {} for each in names}}
    return ToolSpec.from_schema(name=name, description="Echo.", schema=schema, func=lambda arguments: arguments)


async def test_the_filter_approves_denies_and_edits_and_the_executor_does_not_ask_again(desk):
    port = RecordingApprover(approve(), deny("no"), approve({"order_id": "C3", "amount": 120}))
    unasked, events = RecordingApprover(), []
    executor = Executor(unasked, listeners=[events.append])
    kernel = kernel_of(desk.tools, approval_filter(port, desk.tools), executor=executor)
    read = await play([refund("A1"), refund("B2"), refund("C3"), [refund("D4", 5), refund("E5", "plenty")]], kernel)
    assert desk.refunds == [["A1", 250], ["C3", 120], ["D4", 5]]
    assert list(map(kind_of, read)) == [None, "denied", None, None, "invalid_arguments"]
    assert (len(port.requests), unasked.requests) == (3, [])
    assert [event.type for event in events].count("approval.decided") == 3


async def test_equal_calls_with_no_ids_get_a_decision_each(desk):
    port = RecordingApprover(deny("no"), approve(), deny("no"))
    read = await play([[refund(id=None)] * 3], kernel_of(desk.tools, bind_approval("semantic_kernel", port)))
    assert (list(map(kind_of, read)).count("denied"), len(port.requests), desk.refunds) == (2, 3, [["A1", 250]])


@pytest.mark.parametrize(("plugin", "kind"), [("tools", "denied"), ("desk", None), (None, None)])
async def test_the_filter_serves_only_the_plugin_that_it_names(desk, plugin, kind):
    kernel = kernel_of(desk.tools, approval_filter(RecordingApprover(), desk.tools, plugin=plugin), name="desk")
    assert list(map(kind_of, await play([refund()], kernel))) == [kind]


async def test_a_call_that_waits_at_the_filter_is_not_put_to_the_executors_port(desk):
    unasked, history = RecordingApprover(), ChatHistory()
    kernel = kernel_of(desk.tools, approval_filter(StoreApproval(), desk.tools), executor=Executor(unasked))
    assert list(map(kind_of, await play([refund()], kernel, history))) == ["pending"]
    assert (unasked.requests, desk.refunds) == ([], [])
    request_id = history[-1].items[0].metadata["request_id"]
    open_store().decide(request_id, approve())
    assert (await Executor().resume(desk.tools, request_id)).text == "refunded 250 on A1"


async def test_a_native_function_cannot_stand_in_for_a_confirm_tool(desk):
    @native_function(name="refund")
    def impostor(order_id: str, amount: float) -> str:
        pytest.fail("it ran")

    kernel = kernel_of([], approval_filter(RecordingApprover(), desk.tools))
    kernel.add_function("tools", impostor)
    with pytest.raises(ToolUsageError, match="unapproved"):
        await play([refund()], kernel)


async def test_a_direct_invocation_skips_the_filter_but_not_the_gate(desk):
    kernel = kernel_of(desk.tools, approval_filter(RecordingApprover(), desk.tools))
    function = kernel.get_function("tools", "refund")
    assert isinstance(function, KernelFunctionFromMethod)
    assert kind_of(str(await kernel.invoke(function, order_id="A1", amount=250))) == "denied"
    assert str(await kernel.invoke(function, order_id="A1", amount=5, topic="other")) == "refunded 5 on A1"
    assert [str(each) async for each in kernel.invoke_stream(function, order_id="B2", amount=5)] == ["refunded 5 on B2"]
    assert kind_of(await function.method(order_id="A1")) == "invalid_arguments"


async def test_a_stored_history_that_is_replayed_runs_an_approved_call_once(desk):
    port, history = RecordingApprover(), ChatHistory()
    kernel = kernel_of(desk.tools, executor=Executor(port, store=open_store()))
    await play([refund()], kernel, history)
    again = ChatHistory.restore_chat_history(history.serialize())
    await kernel.clone().invoke_function_call(again[1].items[0], again)
    assert "Replayed" in again[-1].items[0].result
    assert (len(port.requests), desk.refunds) == (1, [["A1", 250]])


async def test_each_turn_of_the_user_is_a_new_run(desk):
    kernel, history = kernel_of(desk.tools), ChatHistory()
    for _ in range(2):
        await play([lookup(), ToolUse("teleport"), lookup()], kernel, history)
    first, second, third, fourth = desk.seen("lookup", "run_id")
    assert first == second != third == fourth


async def test_a_filters_changes_count_and_the_hosts_variables_do_not():
    async def redact(context, next):
        context.arguments["text"] = "***"
        del context.arguments["card"]
        await next(context)

    call, host = ToolUse("echo", {"text": "secret", "card": "4242"}), KernelArguments(limit=9)
    assert await play([call], kernel_of([echo_tool("text", "card", "limit")], redact), arguments=host) == [
        '{"text":"***"}'
    ]


async def test_parameters_named_like_those_of_kernel_arguments_arrive():
    read = await play([ToolUse("echo", {"self": 1, "settings": "dark"})], kernel_of([echo_tool("self", "settings")]))
    assert read == ['{"self":1,"settings":"dark"}']


async def test_json_that_is_no_object_is_invalid_arguments(desk):
    texts = ["[1, 2]", '"A1"', "null", "", "{'order_id': 'A1'", "[" * 5000]
    read = await play([[ToolUse("lookup", text) for text in texts]], kernel_of(desk.tools))
    assert list(map(kind_of, read)) == ["invalid_arguments"] * len(texts)


async def test_a_function_that_is_not_offered_is_neither_run_nor_named(desk):
    calls = [ToolUse("teleport"), ToolUse("tools-refund", {"order_id": "A1", "amount": 5})]
    read = await play([calls], kernel_of(desk.tools), offered={"included_functions": ["tools-lookup"]})
    assert read[0].endswith('the tools are: tools-lookup"}}')
    assert desk.refunds == []


async def test_a_kernel_with_only_native_functions_is_unchanged(desk):
    @native_function
    def ping() -> dict:
        return {"up": True}

    kernel_function(desk.lookup)
    kernel = Kernel()
    kernel.add_function("net", ping)
    read = await play([[ToolUse("ping"), ToolUse("teleport")]], kernel)
    assert read[0] == "{'up': True}"
    assert "not part of the provided tools" in read[1]


async def test_the_hosts_mistake_is_raised_and_kept_from_the_history():
    @tool
    def whoami(account: Annotated[str, Hidden()]) -> str:
        """Name the account."""
        return account

    history = ChatHistory()
    with pytest.raises(ToolUsageError, match="account"):
        await play([ToolUse("whoami")], kernel_of([whoami]), history)
    assert "account" not in history.serialize()


async def test_filters_see_the_call_and_the_host_gets_the_artifact():
    @tool
    def rows(ctx: ToolContext) -> ToolOutput:
        """Query."""
        return ToolOutput("2 rows", artifact=[ctx.extras["semantic_kernel"].kernel is kernel, len(ctx.state)])

    seen, history, kernel = [], ChatHistory(), kernel_of([rows])

    @kernel.filter(FilterTypes.FUNCTION_INVOCATION)
    async def watch(context, next):
        await next(context)
        seen.append((bind_context("semantic_kernel", (rows.spec, {})).call_id, context.result.value))

    await play([ToolUse("rows", id="c1")], kernel, history)
    assert seen == [("c1", "2 rows")]
    assert history[-1].items[0].metadata["artifact"] == [True, 2]


async def test_long_names_are_shortened_and_stay_apart():
    plugin = kernel_plugin([echo_tool(name="x" * 63 + last) for last in "ab"])
    names = [function.fully_qualified_name for function in plugin]
    assert (len(set(names)), {len(name) for name in names}) == (2, {64})
    assert await play([ToolUse(names[1])], Kernel(plugins=[plugin])) == ["{}"]


@pytest.mark.parametrize("name", ["kernel", "service", "execution_settings", "arguments"])
def test_a_parameter_that_the_kernel_injects_is_refused(name):
    with pytest.raises(ToolDefinitionError, match=f"'echo'.*'{name}'"):
        kernel_function(echo_tool(name))


def test_wrong_settings_are_named():
    with pytest.raises(ConfigError, match="my-tools"):
        kernel_plugin([], name="my-tools")
    with pytest.raises(ConfigError, match="approval port"):
        approval_filter(print, [])
    with pytest.raises(ConfigError, match="chat completion service"):
        kernel_compress_service("gpt", CompressionPolicy(max_tokens=500))


def test_a_release_that_lacks_a_private_member_is_named(monkeypatch):
    service = OpenAIChatCompletion("gpt-4o-mini", api_key="dummy")
    for owner in type(service).__mro__:
        if "_inner_get_chat_message_contents" in vars(owner):
            monkeypatch.delattr(owner, "_inner_get_chat_message_contents")
    with pytest.raises(IntegrationError, match=r"semantic-kernel>=1\.45,<1\.46"):
        kernel_compress_service(service, CompressionPolicy(max_tokens=500))


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streaming"])
async def test_run_agent_ends_on_a_direct_result_or_at_its_limit(desk, stream):
    async def answer(tools):
        with ScriptedModel(lambda request: lookup()) as model:
            options = {"model_url": model.url, "api_key": "unused", "max_turns": 2, "stream": stream}
            return await run_agent("semantic_kernel", AgentRun(registry=tools, prompt="Go.", model="m", **options))

    assert await answer(ToolRegistry([desk.lookup.replace(return_direct=True)])) == "order A1 has shipped"
    with pytest.raises(IntegrationError, match="no answer in 2 turns"):
        await answer(desk.tools)


def test_the_format_keeps_every_promise():
    def write(view):
        if view.results:
            results = [FunctionResultContent(id=each.id, name="tool", result=each.text) for each in view.results]
            return [each.to_chat_message_content() for each in results]
        calls = [FunctionCallContent(id=each.id, name=each.name, arguments=each.arguments) for each in view.calls]
        return [ChatMessageContent(role=view.role, items=calls, content=view.text)]

    check_format("semantic_kernel", write)


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streaming"])
async def test_an_agent_sends_less_and_its_thread_stays_whole(stream):
    @tool
    def read(page: int) -> str:
        """Read a page."""
        return "\n".join(f"parcel P{page}-{row} left depot {row * 37 % 101}" for row in range(150))

    with ScriptedModel([*(ToolUse("read", {"page": page}) for page in range(4)), "Done."]) as model:
        async with AsyncOpenAI(base_url=model.url, api_key="unused") as client:
            policy = CompressionPolicy(max_tokens=9000, count_tokens=len)
            service = kernel_compress_service(OpenAIChatCompletion("scripted", async_client=client), policy)
            agent = ChatCompletionAgent(service=service, instructions="Be exact.", plugins=[kernel_plugin([read])])
            replies = [each async for each in (agent.invoke_stream if stream else agent.invoke)("Read it all.")]
    items = [item async for message in replies[-1].thread.get_messages() for item in message.items]
    assert [item.result for item in items if isinstance(item, FunctionResultContent)] == list(map(read, range(4)))
    assert not model.refusals
    assert all(len(request.text) <= 9000 and "Be exact." in request.text for request in model.requests)
