"""The scripted model refuses what the providers refuse, and the core sends none of it."""

import asyncio
import base64
import json
import struct
from dataclasses import replace
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from sdk_loops import LOOPS

from toolhaft import AgentRun, ConfigError, ToolRegistry, tool
from toolhaft.compression import CompressionPolicy
from toolhaft.openapi import OpenAPIToolkit
from toolhaft.testing import Reply, ScriptedModel, ToolUse

PATHS = {
    "openai_chat": "/chat/completions",
    "openai_responses": "/responses",
    "anthropic": "/messages",
    "gemini": "/models/m:generateContent",
}
OPENAI = {"openai_chat", "openai_responses"}
HELLO = {"role": "user", "content": "Hello"}


def post(model, wire, body):
    try:
        with urlopen(Request(model.url + PATHS[wire], json.dumps(body).encode()), timeout=60) as response:
            return json.load(response)
    except HTTPError as error:
        error.close()
        return None


def refusals(wire, body):
    with ScriptedModel(["Fine."]) as model:
        post(model, wire, body)
    return model.refusals


def offering(wire, names=("a",), strict=False, **schema):
    schema = {"type": "object", "properties": {}, **schema}
    functions = [{"name": name, "parameters": schema, "strict": strict} for name in names]
    return {
        "openai_chat": {"messages": [HELLO], "tools": [{"type": "function", "function": f} for f in functions]},
        "openai_responses": {"input": [HELLO], "tools": [{"type": "function", **f} for f in functions]},
        "anthropic": {"messages": [HELLO], "tools": [{"name": name, "input_schema": schema} for name in names]},
        "gemini": {"contents": [{"parts": [{"text": "Hello"}]}], "tools": [{"functionDeclarations": functions}]},
    }[wire]


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def nested(levels):
    return closed(inner=nested(levels - 1)) if levels else {"type": "string"}


@pytest.mark.parametrize(
    ("tools", "refused_on", "reason"),
    [
        ({"names": [f"t{n}" for n in range(128)]}, set(), ""),
        ({"names": [f"t{n}" for n in range(129)]}, {"openai_chat"}, "at most 128"),
        ({"names": [f"t{n}" for n in range(513)]}, {"openai_chat", "gemini"}, "513 tools"),
        ({"names": ["2fa"]}, {"gemini"}, "tool name"),
        ({"names": ["a", "a"]}, {"anthropic", "gemini"}, "two tools"),
        ({"properties": {"$top": {}}}, {"anthropic"}, "'$top'"),
        ({"type": "string"}, set(PATHS), "not of type object"),
        ({"anyOf": [{"required": ["a"]}]}, set(PATHS), "anyOf at the top"),
        ({"properties": {"a": {"anyOf": [{"type": "array"}]}}}, {*OPENAI, "gemini"}, "no items"),
        ({"properties": {"a": {"enum": ["x", "x"]}}}, set(PATHS), "repeats"),
        ({"properties": {"enum": {"enum": [1, True]}}}, set(), ""),
        ({"strict": True}, OPENAI, "additionalProperties"),
        ({"strict": True, **closed(a={"type": "string"}), "required": []}, OPENAI, "require"),
        ({"strict": True, **closed(a={"type": "string", "enum": ['13"']})}, OPENAI, "quote"),
        ({"strict": True, **closed(a={"oneOf": [{"type": "string"}]})}, OPENAI, "oneOf"),
        ({"strict": True, **closed(a={})}, OPENAI, "no type"),
        ({"strict": True, **closed(a={"$ref": "#", "title": "A"})}, OPENAI, "beside a $ref"),
        ({"strict": True, **closed(a={"type": "integer", "enum": list(range(1001))})}, OPENAI, "1000 enum"),
        ({"strict": True, **nested(10)}, set(), ""),
        ({"strict": True, **nested(11)}, OPENAI, "10 levels"),
    ],
)
def test_tools_are_refused_on_the_wires_whose_providers_refuse_them(tools, refused_on, reason):
    refused = {wire: found[0] for wire in PATHS if (found := refusals(wire, offering(wire, **tools)))}
    assert refused.keys() == refused_on
    assert all(reason in text for text in refused.values())


def png(side=1, padding=0):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", side, side) + bytes(padding)


def showing(wire, data, media_type):
    data = base64.b64encode(data).decode()
    url = f"data:{media_type};base64,{data}"
    if wire == "gemini":
        return {"contents": [{"parts": [{"inlineData": {"mimeType": media_type, "data": data}}]}]}
    part = {
        "openai_chat": {"type": "image_url", "image_url": {"url": url}},
        "openai_responses": {"type": "input_image", "image_url": url},
        "anthropic": {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}},
    }[wire]
    return {"input" if wire == "openai_responses" else "messages": [{"role": "user", "content": [part]}]}


@pytest.mark.parametrize(
    ("data", "media_type", "refused_on"),
    [
        (png(), "image/png", set()),
        (b"", "image/png", set(PATHS)),
        (b"<svg/>", "image/svg+xml", set(PATHS)),
        (b"GIF89a", "image/gif", {"gemini"}),
        (png(), "image/jpeg", {"anthropic"}),
        (png(side=8001), "image/png", {"anthropic"}),
        (png(padding=4_000_000), "image/png", {"anthropic"}),
    ],
    ids=["sound", "empty", "svg", "gif", "mislabelled", "wide", "large"],
)
def test_images_are_refused_on_the_wires_whose_providers_refuse_them(data, media_type, refused_on):
    assert {wire for wire in PATHS if refusals(wire, showing(wire, data, media_type))} == refused_on


@pytest.mark.parametrize("arguments", ['{"a": "cu', "", '{"a": NaN}'])
def test_a_history_with_a_broken_call_is_refused(arguments):
    call = {"name": "a", "arguments": arguments}
    histories = {
        "openai_chat": {"messages": [{"role": "assistant", "tool_calls": [{"id": "c", "function": call}]}]},
        "openai_responses": {"input": [{"type": "function_call", "call_id": "c", **call}]},
        "anthropic": {
            "messages": [{"role": "assistant", "content": [{"type": "tool_use", "name": "a", "input": arguments}]}]
        },
    }
    for wire, body in histories.items():
        assert "in the history" in refusals(wire, body)[0]


def test_gemini_refuses_a_call_straight_after_another_turn_of_the_model():
    turns = [("user", {"text": "Hi"}), ("model", {"text": "A note."}), ("model", {"functionCall": {"name": "a"}})]
    body = {"contents": [{"role": role, "parts": [part]} for role, part in turns]}
    assert "straight after a user turn" in refusals("gemini", body)[0]


def test_thinking_is_bound_to_what_stood_before_it():
    def without_thinking(*numbers):
        return [m | {"content": m["content"][1:]} if n in numbers else m for n, m in enumerate(messages)]

    with ScriptedModel(lambda request: Reply("Go on.", thinking="Let me think.")) as model:
        messages = [HELLO]
        for _ in range(3):
            said = post(model, "anthropic", {"messages": messages})["content"]
            messages += [{"role": "assistant", "content": said}, HELLO]
        cached = {"role": "user", "content": [{"type": "text", "text": "Hello", "cache_control": {}}]}
        for sound in (messages, [cached, *messages[1:]], without_thinking(1), without_thinking(5)):
            assert post(model, "anthropic", {"messages": sound})
        for changed in ([HELLO | {"content": "Hi"}, *messages[1:]], messages[2:], without_thinking(3)):
            assert not post(model, "anthropic", {"messages": changed})
        assert not post(model, "anthropic", {"messages": messages, "system": "New."})
        assert not post(model, "anthropic", offering("anthropic") | {"messages": messages})
        dropping = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        assert post(model, "anthropic", {"messages": messages[2:], "thinking": dropping})


def converse(wire, tools, turns, stream=False, **options):
    with ScriptedModel(turns) as model:
        run = AgentRun(registry=ToolRegistry(tools), prompt="Hello", model="m", api_key="unused", stream=stream)
        return asyncio.run(LOOPS[wire].run_agent(replace(run, model_url=model.url, **options)))


@pytest.mark.parametrize("stream", [False, True])
def test_thinking_survives_a_loop_on_the_sdk(stream):
    turns = [*[Reply(calls=[ToolUse("invented")], thinking="Let me think.")] * 3, "Done."]
    assert converse("anthropic", [], turns, stream) == "Done."


@pytest.mark.parametrize("wire", PATHS)
def test_a_compressed_conversation_of_80_turns_with_thinking_passes(wire):
    @tool
    def get_order(number: int) -> dict:
        """Look an order up."""
        return {"status": "shipped", "items": [{"item_id": f"IT{number}0{n}", "about": "A lamp."} for n in range(6)]}

    bodies = []

    def model(request):
        bodies.append(json.dumps(request.body))
        call = ToolUse("get_order", {"number": len(bodies)})
        return Reply(calls=[call], thinking="The next order.") if len(bodies) <= 80 else "Done."

    policy = CompressionPolicy(max_tokens=2000)
    assert converse(wire, [get_order], model, compression=policy, system="Be brief.", max_turns=81) == "Done."
    cut = [body for body in bodies if "abridged" in body]
    assert len(bodies) == 81 and len(cut) > 40
    if wire == "anthropic":
        assert sum("The next order." in body for body in cut) > len(cut) / 2


def query(name, **schema):
    return {"name": name, "in": "query", "schema": schema}


def posting(schema):
    return {"post": {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}}


def tools_of(paths, **schemas):
    document = {"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}
    return OpenAPIToolkit.from_dict(document, base_url="http://127.0.0.1:9").get_tools()


@pytest.mark.parametrize("wire", PATHS)
def test_the_tools_of_an_awkward_openapi_document_pass(wire):
    node = {"$ref": "#/components/schemas/Node"}
    paths = {
        "/odata": {"get": {"parameters": [query("$top", type="integer"), query("StartTime<", type="string")]}},
        "/filter": {"get": {"parameters": [query("page[size]", type="integer"), query("ids", type="array")]}},
        "/2fa": {"get": {"operationId": "2fa.reset"}},
        "/screens": {"get": {"parameters": [query("size", type="string", enum=['13"', '15"', '13"'])]}},
        "/pets": posting({"oneOf": [closed(barks={"type": "boolean"}), closed(purrs={"type": "boolean"})]}),
        "/trees": posting(node),
        "/deep": posting(nested(12)),
    }
    tools = tools_of(paths, Node={"type": "object", "properties": {"children": {"type": "array", "items": node}}})
    assert len(tools) == len(paths)
    assert converse(wire, tools, ["Fine."]) == "Fine."


@pytest.mark.parametrize(("wire", "most"), [("openai_chat", 128), ("gemini", 512)])
def test_the_longest_list_passes_and_a_longer_one_raises_before_it_is_sent(wire, most):
    tools = list(tools_of({f"/p{number}": {"get": {}} for number in range(most + 1)}))
    assert converse(wire, tools[:most], ["Fine."]) == "Fine."
    with pytest.raises(ConfigError, match=str(most)):
        converse(wire, tools, [])
