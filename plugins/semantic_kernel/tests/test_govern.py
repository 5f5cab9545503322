"""Semantic Kernel's own functions and plugins under `govern` and `import_tools`."""

import asyncio
import json
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import httpx
import pytest
from openai import AsyncOpenAI
from pydantic import BaseModel
from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent, OpenAIResponsesAgent
from semantic_kernel.connectors.ai import FunctionChoiceBehavior
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.connectors.mcp import MCPStdioPlugin
from semantic_kernel.connectors.openapi_plugin import OpenAPIFunctionExecutionParameters
from semantic_kernel.contents import TextContent
from semantic_kernel.core_plugins import MathPlugin, TextPlugin
from semantic_kernel.exceptions import FunctionExecutionException, KernelInvokeException
from semantic_kernel.filters import FilterTypes
from semantic_kernel.functions import KernelArguments, KernelFunction, KernelPlugin, kernel_function

import toolhaft
from toolhaft import (
    ApprovalDecision,
    Ask,
    Executor,
    Policy,
    StoreApproval,
    ToolDefinitionError,
    ToolUsageError,
    bind_approval,
    govern,
    import_tools,
    use_context,
)
from toolhaft.integrations.semantic_kernel import adopt
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse, assert_govern_changes_nothing

TARGET = "semantic_kernel"
HIDDEN = {"include_in_function_choices": False}


class AskAlways(Policy):
    def review(self, call):
        return Ask()


def hide_ann(value):
    return json.loads(json.dumps(value).replace("ann@", "***@"))


class Address(BaseModel):
    city: str


@dataclass
class Account:
    email: str
    password: str = field(repr=False)


class Desk:
    description = "The front desk."

    @kernel_function
    def whoami(
        self,
        greeting: str,
        kernel: Annotated[Kernel, HIDDEN],
        arguments: Annotated[KernelArguments, HIDDEN],
        user: Annotated[str, HIDDEN],
    ) -> str:
        """Say who is asking."""
        return f"{arguments['greeting']} {user}, of {len(kernel.plugins)} plugins"

    @kernel_function
    def services(self, kernel) -> int:
        """Count the services. The model is shown this parameter."""
        return len(kernel.services)


class Shop:
    @kernel_function
    def ship(self, to: Address, speed: Literal["slow", "fast"], note: Any, size: int = 1, shop: str = "none") -> dict:
        """Ship a parcel."""
        return {"to": to.city, "speed": speed, "note": note, "size": size, "shop": shop}

    @kernel_function
    def account(self) -> Account:
        """Read the account."""
        return Account("ann@example.com", "hunter2")

    @kernel_function
    async def spell(self, word: str):
        """Spell a word."""
        for letter in word:
            yield letter

    @kernel_function
    def sign(self) -> TextContent:
        """Read the sign."""
        return TextContent(text="Open")

    @kernel_function
    def refuse(self, politely: bool = True) -> str:
        """Fail."""
        raise FunctionExecutionException("Name a city first.") if politely else KeyError("hunter2")


def mcp_plugin():
    return MCPStdioPlugin("mcp", sys.executable, args=[str(Path(__file__).with_name("shop_server.py"))])


def poem():
    return KernelFunction.from_prompt("poem", "Writer", "Write a poem.", "A poem on {{$topic}}.")


def service_on(url):
    return OpenAIChatCompletion("scripted", async_client=AsyncOpenAI(base_url=url, api_key="unused"))


async def play(turns, plugins=(), kernel=None, **variables):
    """What the model read of each call."""
    with ScriptedModel([*turns, "done"]) as model:
        service = service_on(model.url)
        async with service.client:
            agent = ChatCompletionAgent(service=service, kernel=kernel, plugins=list(plugins))
            await agent.get_response("Go.", arguments=KernelArguments(**variables))
    return [message.text for message in model.requests[-1].results]


def asking(port, **settings):
    return Executor(port, policies=[AskAlways()], **settings)


@pytest.mark.parametrize("stream", [False, True])
def test_the_model_is_sent_the_same_for_every_kind_of_tool(tmp_path, stream):
    @kernel_function
    def lone() -> None:
        """Do nothing."""

    (tmp_path / "Files").mkdir()
    (tmp_path / "Files/native.py").write_text(
        "from semantic_kernel.functions import kernel_function\n"
        "class Files:\n    @kernel_function\n    def count(self) -> list: return [1, 'two']"
    )
    calls = [
        ToolUse("Desk-whoami", {"greeting": "Hi"}),
        ToolUse("Desk-services", {"kernel": {}}),
        ToolUse("Store-ship", {"to": {"city": "Zürich"}, "speed": "fast", "note": "fragile"}),
        ToolUse("Store-account"),
        ToolUse("Store-spell", {"word": "tea"}),
        ToolUse("Store-sign"),
        ToolUse("Store-refuse"),
        ToolUse("math-Add", {"input": 1, "amount": 2}),
        ToolUse("text-uppercase", {"input": "tea"}),
        ToolUse("Files-count"),
        ToolUse("one-lone"),
        ToolUse("two-lone"),
        ToolUse("mcp-stock", {"item": {"name": "tea"}}),
        ToolUse("mcp-photo"),
    ]
    expert = ToolUse("expert-expert", {"messages": "Why?"})
    # One at a time, as the kernel adds results in the order in which they come.
    turns = [*calls, expert, "Because.", "done"]

    async def converse(url, apply):
        service, kernel, mcp = service_on(url), Kernel(), mcp_plugin()
        before_it_connects = apply(mcp)
        async with service.client, mcp:
            kernel.add_plugin(apply(Shop()), plugin_name="Store")
            kernel.add_plugins(apply({"math": MathPlugin(), "text": TextPlugin()}))
            kernel.add_plugin(apply(KernelPlugin.from_directory("Files", str(tmp_path))))
            kernel.add_function("one", apply(lone))
            kernel.add_plugin(apply({"lone": lone}), "two")
            kernel.add_plugin(before_it_connects)
            helper = ChatCompletionAgent(service=service, name="expert", description="Knows why.")
            plugins = apply([Desk(), helper])
            behavior = FunctionChoiceBehavior.Auto(maximum_auto_invoke_attempts=len(turns))
            agent = ChatCompletionAgent(
                service=service, name="desk", kernel=kernel, plugins=plugins, function_choice_behavior=behavior
            )
            arguments = KernelArguments(user="ann", shop="Acme")
            if stream:
                _ = [chunk async for chunk in agent.invoke_stream("Go.", arguments=arguments)]
            else:
                await agent.get_response("Go.", arguments=arguments)
        assert mcp.kernel is kernel

    called = [call.name.partition("-")[2] for call in (*calls, expert)]
    sent = assert_govern_changes_nothing(TARGET, turns, converse, called=called)[-1].text
    assert all(text in sent for text in ("Hi ann, of 9", "'shop': 'Acme'", "Name a city", "tea comes", "Because."))


def test_a_prompt_function_and_an_openapi_operation_are_sent_the_same():
    operation = {"operationId": "models", "summary": "List.", "responses": {"200": {"description": "Fine."}}}
    operation["parameters"] = [{"name": "limit", "in": "query", "schema": {"type": "integer"}}]

    async def converse(url, apply):
        async def check(context, next):
            await next(context)
            context.function_result.value = str(context.function_result)  # a completion's repr has its random id

        document = {"openapi": "3.0.0", "servers": [{"url": url}], "paths": {"/models": {"get": operation}}}
        client = httpx.AsyncClient(
            transport=httpx.MockTransport(lambda sent: httpx.Response(200, content=sent.url.query))
        )
        settings = OpenAPIFunctionExecutionParameters(http_client=client, server_url_validation_allowed_base_urls=[url])
        api = KernelPlugin.from_openapi("api", openapi_parsed_spec=document, execution_settings=settings)
        kernel = Kernel(plugins=[api, KernelPlugin("Writer", functions=[poem()])])
        kernel.add_filter(FilterTypes.AUTO_FUNCTION_INVOCATION, check)
        async with (service := service_on(url)).client:
            await ChatCompletionAgent(service=service, kernel=apply(kernel)).get_response("Go.")

    turns = [ToolUse("poem", {"topic": "tea"}), "Leaves.", ToolUse("models", {"limit": 2}), "done"]
    requests = assert_govern_changes_nothing(TARGET, turns, converse, called=["poem", "models"])
    assert (requests[1].text, [each.text for each in requests[-1].results]) == (
        "A poem on tea.",
        ["Leaves.", "limit=2"],
    )


async def test_plain_functions_and_our_own_tools_stand_among_the_plugins():
    def plain(word: str) -> str:
        """Repeat a word."""
        return word

    @toolhaft.tool
    def ours() -> str:
        return "ours"

    calls = [ToolUse("tools-plain", {"word": "a"}), ToolUse("tools-ours"), ToolUse("Shop-sign")]
    assert await play(calls, govern([plain, Shop(), ours], TARGET)) == ["a", "ours", "Open"]
    assert not hasattr(plain, "__kernel_function__")


async def test_the_model_cannot_set_a_hidden_parameter():
    call = ToolUse("whoami", {"greeting": "Hi", "user": "root"})
    assert "root" in (await play([call], [Desk()], user="ann"))[0]
    [read] = await play([call], govern([Desk()], TARGET), user="ann")
    assert json.loads(read)["error"]["kind"] == "invalid_arguments"


async def test_the_reviewer_sees_the_hosts_variable_that_will_run_and_may_edit_it():
    sent = {"to": {"city": "Oslo"}, "speed": "slow", "note": 1}
    approver, kernel = RecordingApprover(ApprovalDecision.approve({**sent, "size": 3})), Kernel()
    kernel.add_filter(FilterTypes.AUTO_FUNCTION_INVOCATION, bind_approval(TARGET, approver))
    [read] = await play([ToolUse("ship", sent)], govern([Shop()], TARGET, executor=asking(None)), kernel, shop="Acme")
    assert [request.arguments for request in approver.requests] == [{**sent, "size": 1, "shop": "Acme"}]
    assert '"size":3,"shop":"none"' in read


async def test_a_denial_at_the_filter_is_read_by_the_model():
    kernel = Kernel()
    kernel.add_filter(
        FilterTypes.AUTO_FUNCTION_INVOCATION, bind_approval(TARGET, RecordingApprover(ApprovalDecision.deny("no")))
    )
    [read] = await play([ToolUse("sign")], govern([Shop()], TARGET, executor=asking(None)), kernel)
    assert json.loads(read)["error"]["kind"] == "denied"


async def test_an_approval_does_not_count_for_another_plugins_function_of_that_name():
    executor, kernel = asking(port := StoreApproval()), Kernel()
    for name in ("North", "South"):
        kernel.add_plugin(govern(Shop(), TARGET, executor=executor), plugin_name=name)
    with use_context(thread_id="chat"):
        await play([ToolUse("North-sign")], kernel=kernel.clone())
        [request] = port.store.pending()
        port.store.decide(request.id, ApprovalDecision.approve())
        assert "pending" in (await play([ToolUse("South-sign")], kernel=kernel.clone()))[0]
    assert (request.tool, request.arguments) == ("sign", {"toolhaft_plugin": "North"})
    assert not (await executor.resume(kernel.plugins["South"], request.id)).ok
    assert (await executor.resume(kernel.plugins["North"], request.id)).text == "Open"


async def test_redaction_shows_no_more_of_an_object_than_the_kernel_would():
    [read] = await play([ToolUse("account")], govern([Shop()], TARGET, executor=Executor(after=[hide_ann])))
    assert read == "Account(email='***@example.com')"


async def test_filters_run_once_and_see_the_exception_that_the_model_does_not():
    seen, kernel = [], Kernel()

    @kernel.filter(FilterTypes.FUNCTION_INVOCATION)
    async def watch(context, next):
        try:
            await next(context)
        except KeyError as error:
            seen.append(error)
            raise

    [read] = await play([ToolUse("refuse", {"politely": False})], govern([Shop()], TARGET), kernel)
    assert (len(seen), json.loads(read)["error"]["kind"], "hunter2" in read) == (1, "tool_error", False)


async def test_the_host_invokes_a_function_as_before():
    approver = RecordingApprover()
    kernel = Kernel(plugins=govern([Shop()], TARGET, executor=asking(approver)))
    ship, note = kernel.plugins["Shop"]["ship"], object()
    result = await kernel.invoke(ship, to=Address(city="Oslo"), speed="slow", note=note, other=1)
    assert result.value["note"] is note
    assert approver.requests[0].arguments["to"] == {"city": "Oslo"}
    with pytest.raises(KernelInvokeException) as raised:
        await kernel.invoke(kernel.plugins["Shop"]["refuse"], politely=False)
    assert isinstance(raised.value.__cause__, KeyError)


async def test_a_stream_reaches_the_host_as_it_comes_unless_it_may_be_redacted():
    sent = []

    @kernel_function
    async def dictate(text: str):
        """Dictate."""
        for word in text.split():
            sent.append(word)
            yield word

    async def heard(executor, text):
        sent.clear()
        stream = govern(dictate, TARGET, executor=executor).invoke_stream(Kernel(), text=text)
        return [(str(chunk), len(sent)) async for chunk in stream]

    assert await heard(Executor(), "a b") == [("a", 1), ("b", 2)]
    assert await heard(Executor(after=[hide_ann]), "a b") == [("a", 2), ("b", 2)]
    assert await heard(Executor(after=[hide_ann]), "an n@x") == [("***@x", 2)]
    [(refusal, words)] = await heard(asking(RecordingApprover(ApprovalDecision.deny("no"))), "a b")
    assert ("denied" in refusal, words) == (True, 0)


async def test_mcp_tools_are_redacted_resumed_and_imported_for_another_loop(monkeypatch):
    executor, tea = asking(port := StoreApproval(), after=[hide_ann]), {"item": {"name": "tea"}}
    async with mcp_plugin() as mcp:
        plugins = govern([mcp], TARGET, executor=executor)
        await play([ToolUse("stock", tea)], plugins)
        port.store.decide(request_id := port.store.pending()[0].id, ApprovalDecision.approve())
        assert (await executor.resume(plugins, request_id)).text == "tea comes from ***@example.com"

        registry = import_tools([mcp], TARGET)
        photo = await asyncio.to_thread(Executor().run_sync, registry["photo"], {})
        assert photo.parts[0].pixel_size == (1, 1)
        monkeypatch.setattr(adopt, "_BUSY_LOOP_SECONDS", 0.01)
        assert "is blocked" in Executor().run_sync(registry["stock"], tea).error.message


async def test_an_imported_sync_function_does_not_block_the_loop():
    [where] = import_tools([kernel_function(lambda: threading.get_ident(), name="where")], TARGET)
    assert (await Executor().run(where, {})).value != threading.get_ident()


@pytest.mark.parametrize(
    ("native", "needs"), [(Desk().whoami, "'kernel' and 'arguments' and 'user'"), (poem(), "'kernel'")]
)
def test_a_function_that_needs_its_kernel_is_not_imported(native, needs):
    with pytest.raises(ToolDefinitionError, match=needs):
        import_tools([native], TARGET)


def test_an_mcp_plugin_is_not_imported_before_it_connects():
    with pytest.raises(ToolUsageError, match="connect it first"):
        import_tools([mcp_plugin()], TARGET)


def test_a_hosted_tool_is_refused_unless_exempt():
    hosted = OpenAIResponsesAgent.configure_web_search_tool()
    with pytest.raises(ToolUsageError, match="web_search"):
        govern([hosted], TARGET)
    assert govern([hosted], TARGET, exempt=["web_search"]) == [hosted]


async def test_the_model_cannot_name_another_plugin():
    approver = RecordingApprover()
    await play([ToolUse("account", {"toolhaft_plugin": "Shop"})], govern([Shop()], TARGET, executor=asking(approver)))
    assert [request.arguments for request in approver.requests] == [{}]


async def test_a_lone_function_outlasts_a_later_plugin_of_the_name_that_it_was_put_under():
    def ping() -> str:
        return "pong"

    plugins = govern([ping, KernelPlugin.from_object("tools", Shop())], TARGET)
    assert sorted(await play([ToolUse("tools-ping"), ToolUse("tools-sign")], plugins)) == ["Open", "pong"]
