import asyncio
import base64
import json

import pytest
import shop
from mcp import Client, MCPError, types
from mcp.server import Server
from running import in_loop, kind

from toolhaft import (
    ApprovalDecision,
    Executor,
    File,
    StoreApproval,
    ToolContext,
    ToolRegistry,
    ToolSpec,
    export_tools,
    load_tools,
    open_store,
    tool,
)
from toolhaft.integrations.mcp import ElicitationApproval, mcp_server

TOOLS = ToolRegistry.from_object(shop)
REFUND = {"order_id": "A1", "amount": 250}
both_protocols = pytest.mark.parametrize("mode", ["legacy", "auto"])


def answering(*answers):
    """An elicitation callback, and the questions that it gets."""
    questions, remaining = [], iter(answers)

    async def callback(context, params):
        questions.append(params.message)
        action, content = next(remaining)
        return types.ElicitResult(action=action, content=content)

    return callback, questions


@both_protocols
@in_loop
async def test_results_and_annotations_map_across(mode):
    async with Client(mcp_server(TOOLS), mode=mode) as client:
        listed = {each.name: each for each in (await client.list_tools()).tools}
        found = await client.call_tool("lookup", {"order_id": "A1"})
        _, image, file, audio = (await client.call_tool("scan")).content
    assert listed["lookup"].input_schema == shop.lookup.spec.schema
    assert (listed["lookup"].annotations.read_only_hint, listed["lookup"].annotations.idempotent_hint) == (True, True)
    assert listed["refund"].annotations is None
    assert found.structured_content == json.loads(found.content[0].text) == {"order": "A1", "status": "shipped"}
    assert "host alone" not in found.model_dump_json()
    assert (image.type, base64.b64decode(image.data)) == ("image", shop.PNG)
    assert (file.resource.mime_type, base64.b64decode(file.resource.blob)) == ("application/pdf", b"%PDF")
    assert (audio.type, audio.mime_type) == ("audio", "audio/wav")


@in_loop
async def test_the_structured_form_holds_nothing_that_the_text_does_not():
    tools = [
        shop.lookup.spec.replace(name="cut", max_result_chars=20),
        shop.lookup.spec.replace(name="projected", project=["status"]),
    ]
    async with Client(mcp_server(tools)) as client:
        assert (await client.call_tool("cut", {"order_id": "A1"})).structured_content is None
        assert (await client.call_tool("projected", {"order_id": "A1"})).structured_content == {"status": "shipped"}


@both_protocols
@in_loop
async def test_nulls_survive_both_ways(mode):
    schema = {"type": "object", "properties": {"note": {"type": ["string", "null"], "default": None}}}
    spec = ToolSpec.from_schema(name="echo", description="Echo.", schema=schema, func=lambda arguments: arguments)
    async with Client(mcp_server([spec]), mode=mode) as client:
        assert (await client.list_tools()).tools[0].input_schema == schema
        assert (await client.call_tool("echo", {"note": None})).structured_content == {"note": None}


@in_loop
async def test_an_openapi_read_is_marked_read_only():
    operations = {method: {"operationId": method, "responses": {}} for method in ("get", "delete")}
    document = {"openapi": "3.1.0", "info": {"title": "t", "version": "1"}, "paths": {"/a": operations}}
    async with Client(mcp_server(load_tools(document, base_url="http://127.0.0.1:9"))) as client:
        listed = (await client.list_tools()).tools
    assert [bool(each.annotations and each.annotations.read_only_hint) for each in listed] == [True, False]


@both_protocols
@in_loop
async def test_a_boolean_schema_does_not_spoil_the_list(mode):
    schema = {"type": ["object", "null"], "properties": {"anything": True, "nothing": False}}
    spec = ToolSpec.from_schema(name="odd", description="Odd.", schema=schema, func=lambda arguments: "ok")
    async with Client(mcp_server([spec]), mode=mode) as client:
        [listed] = (await client.list_tools()).tools
    assert listed.input_schema == {"type": "object", "properties": {"anything": {}, "nothing": {"not": {}}}}


@both_protocols
@in_loop
async def test_progress_arrives_and_always_rises(mode):
    reports = []

    async def note(*report):
        reports.append(report)

    async with Client(mcp_server(TOOLS), mode=mode) as client:
        await client.call_tool("export", progress_callback=note)
    assert reports[:2] == [(0, None, "starting"), (1, 2, "halfway")]
    assert reports[2][0] > 1


@both_protocols
@in_loop
async def test_a_cancelled_call_stops_its_tool(mode, tmp_path):
    marker = tmp_path / "stopped"

    async def cancel(*report):
        call.cancel()

    async with Client(mcp_server(TOOLS), mode=mode) as client:
        call = asyncio.create_task(client.call_tool("stall", {"marker": str(marker)}, progress_callback=cancel))
        while not marker.exists():
            await asyncio.sleep(0.01)
        assert kind(await client.call_tool("export")) is None


@both_protocols
@in_loop
async def test_a_call_waits_for_the_store_and_the_client_is_not_asked(mode):
    callback, questions = answering(("accept", {"approve": True}))
    server = mcp_server(TOOLS, executor=Executor(StoreApproval(wait=60)))
    async with Client(server, mode=mode, elicitation_callback=callback) as client:
        call = asyncio.create_task(client.call_tool("refund", REFUND))
        while not (pending := await asyncio.to_thread(open_store().pending)):
            await asyncio.sleep(0.01)
        open_store().decide(pending[0].id, ApprovalDecision.approve({"order_id": "A1", "amount": 9}))
        assert (await call).content[0].text.startswith("refunded 9 on A1")
    assert questions == []


@both_protocols
@in_loop
async def test_a_repeat_runs_an_approved_call_once_and_only_on_its_own_connection(mode):
    server = mcp_server(TOOLS, executor=Executor(StoreApproval()))
    async with Client(server, mode=mode) as client, Client(server, mode=mode) as other:
        first, second = [await client.call_tool("refund", REFUND) for _ in range(2)]
        [request] = open_store().pending()
        assert (kind(first), kind(second)) == ("pending", "pending")
        assert f"{request.id}. After they have decided, make the same call again" in first.content[0].text
        open_store().decide(request.id, ApprovalDecision.approve())
        assert kind(await other.call_tool("refund", REFUND)) == "pending"
        assert (await client.call_tool("refund", REFUND)).content[0].text == "refunded 250 on A1"
        assert kind(await client.call_tool("refund", REFUND)) == "pending"


@both_protocols
@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (("accept", {"approve": True}), "refunded 250 on A1"),
        (("accept", {"approve": True, "arguments": '{"order_id": "A1", "amount": 9}'}), "refunded 9 on A1"),
        (("accept", {"approve": True, "arguments": '{"amount": 9}'}), "edit does not fit the tool: order_id"),
        (("accept", {"approve": False, "reason": "too much"}), "denied: too much"),
        (("accept", {}), "did not approve"),
        (("accept", {"approve": "true"}), "did not approve"),
        (("decline", {"approve": True}), "did not approve"),
        (("cancel", None), "did not approve"),
    ],
)
@in_loop
async def test_the_clients_user_decides_when_the_operator_chooses_that(mode, answer, expected):
    callback, questions = answering(answer, ("decline", None))
    server = mcp_server(TOOLS, executor=Executor(ElicitationApproval()))
    async with Client(server, mode=mode, elicitation_callback=callback) as client:
        assert expected in (await client.call_tool("refund", REFUND)).content[0].text
        assert kind(await client.call_tool("refund", REFUND)) == "denied"
    assert questions == ['Run refund?\n{"order_id": "A1", "amount": 250}'] * 2


@both_protocols
@in_loop
async def test_a_client_that_cannot_ask_gets_a_denial(mode):
    async with Client(mcp_server(TOOLS, executor=Executor(ElicitationApproval())), mode=mode) as client:
        assert "cannot ask its user" in (await client.call_tool("refund", REFUND)).content[0].text


@in_loop
async def test_an_answer_counts_once_and_only_for_the_call_that_was_asked_about():
    server = mcp_server(TOOLS, executor=Executor(ElicitationApproval()))
    async with Client(server, elicitation_callback=answering()[0]) as client:

        def call(arguments, answers=None):
            return client.session.call_tool("refund", arguments, input_responses=answers, allow_input_required=True)

        yes = dict.fromkeys(
            (await call(REFUND)).input_requests, types.ElicitResult(action="accept", content={"approve": True})
        )
        assert isinstance(await call({**REFUND, "amount": 9000}, yes), types.InputRequiredResult)
        assert (await call(REFUND, yes)).content[0].text == "refunded 250 on A1"
        assert isinstance(await call(REFUND, yes), types.InputRequiredResult)


@pytest.mark.parametrize(("mode", "expected"), [("legacy", "refunded 250"), ("auto", '"pending"')])
@in_loop
async def test_a_nested_call_never_makes_its_caller_run_twice(mode, expected):
    runs = []

    @tool
    def settle(ctx: ToolContext) -> str:
        """Settle up."""
        runs.append(1)
        return ctx.call_sync(shop.refund, REFUND).text

    server = mcp_server([settle], executor=Executor(ElicitationApproval()))
    async with Client(server, mode=mode, elicitation_callback=answering(("accept", {"approve": True}))[0]) as client:
        assert expected in (await client.call_tool("settle")).content[0].text
    assert runs == [1]


@in_loop
async def test_an_exported_tool_fits_a_server_of_ones_own():
    @tool
    def version(ctx: ToolContext) -> str:
        """Give the protocol's version."""
        return ctx.extras["mcp"].protocol_version

    [exported] = export_tools([version], "mcp")

    async def list_tools(request, params):
        return types.ListToolsResult(tools=[exported.definition])

    async with Client(Server("own", on_list_tools=list_tools, on_call_tool=exported.call)) as client:
        assert (await client.call_tool("version")).content[0].text == client.protocol_version


@in_loop
async def test_an_undecodable_file_name_and_an_unknown_amount_can_be_sent():
    @tool
    async def fetch(ctx: ToolContext) -> File:
        """Fetch."""
        ctx.progress("caf\udce9.txt", float("nan"), float("inf"))
        return File(b"menu", "text/plain", "caf\udce9.txt")

    reports = []

    async def note(*report):
        reports.append(report)

    async with Client(mcp_server([fetch])) as client:
        answer = await client.call_tool("fetch", progress_callback=note)
    assert reports == [(0, None, "caf?.txt")]
    assert base64.b64decode(answer.content[1].resource.blob) == b"menu"


@in_loop
async def test_names_and_schemas_are_listed_as_every_provider_takes_them():
    properties = {"$top": {"type": "integer"}, "ids": {"type": "array"}}
    schema = {"type": "object", "properties": properties, "oneOf": [{"required": ["$top"]}, {"required": ["ids"]}]}
    spec = ToolSpec.from_schema(name="3d", description="d", schema=schema, func=lambda arguments: arguments)
    async with Client(mcp_server([spec])) as client:
        [listed] = (await client.list_tools()).tools
        top, ids = listed.input_schema["properties"].items()
        assert (listed.name, "oneOf" in listed.input_schema, "items" in ids[1]) == ("_3d", False, True)
        assert top[0] != "$top"
        assert (await client.call_tool("_3d", {top[0]: 1})).structured_content == {"$top": 1}


@both_protocols
@in_loop
async def test_an_unknown_tool_is_an_error_of_the_protocol(mode):
    async with Client(mcp_server(TOOLS), mode=mode) as client:
        with pytest.raises(MCPError, match="lookup") as raised:
            await client.call_tool("lookpu")
    assert raised.value.error.code == types.INVALID_PARAMS
    assert raised.value.error.data["error"]["kind"] == "unknown_tool"


@both_protocols
@in_loop
async def test_claude_code_is_told_how_long_a_result_can_be(mode):
    sized = [shop.lookup.spec.replace(name=f"t{size}", max_result_chars=size) for size in (None, 200_000, 10**7)]
    async with Client(mcp_server(sized), mode=mode) as client:
        listed = (await client.list_tools()).tools
    assert [tool.meta["anthropic/maxResultSizeChars"] for tool in listed] == [102_000, 202_000, 500_000]
