"""The scripted model, as the official SDKs see it."""

import json
import subprocess
import sys

import anthropic
import openai
import pytest
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from toolhaft.testing import Attachment, Reply, ScriptedModel, ToolUse

HELLO = [{"role": "user", "content": "Hello"}]
TWO_CALLS = Reply("Let me see.", [ToolUse("add", {"a": 1, "b": "é"}, id="one"), ToolUse("now", id="two")])


def gpt(model):
    return openai.OpenAI(base_url=model.url, api_key="unused")


def claude(model):
    return anthropic.Anthropic(base_url=model.url, api_key="unused")


def chat(model, stream=False, messages=HELLO, **options):
    completions = gpt(model).chat.completions
    if stream:
        with completions.stream(model="m", messages=messages, **options) as events:
            reply = events.get_final_completion()
    else:
        reply = ChatCompletion.model_validate(completions.create(model="m", messages=messages, **options).to_dict())
    message = reply.choices[0].message
    calls = [(c.id, c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or ()]
    return message.content, calls


def responses(model, stream=False, messages=HELLO):
    if stream:
        with gpt(model).responses.stream(model="m", input=messages) as events:
            text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
            reply = events.get_final_response()
        assert text == reply.output_text
    else:
        reply = Response.model_validate(gpt(model).responses.create(model="m", input=messages).to_dict())
    calls = [(c.call_id, c.name, json.loads(c.arguments)) for c in reply.output if c.type == "function_call"]
    return reply.output_text, calls


def messages_api(model, stream=False, messages=HELLO):
    options = {"model": "m", "max_tokens": 10, "messages": messages}
    if stream:
        with claude(model).messages.stream(**options) as events:
            reply = events.get_final_message()
    else:
        reply = anthropic.types.Message.model_validate(claude(model).messages.create(**options).to_dict())
    return reply.content[0].text, [(b.id, b.name, b.input) for b in reply.content if b.type == "tool_use"]


def offer(name, *parameters):
    schema = {"type": "object", "properties": {parameter: {"type": "string"} for parameter in parameters}}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("ask", [chat, responses, messages_api])
def test_sdks_read_text_and_calls(ask, stream):
    with ScriptedModel([TWO_CALLS, "Done."]) as model:
        assert ask(model, stream) == ("Let me see.", [("one", "add", {"a": 1, "b": "é"}), ("two", "now", {})])
        assert ask(model, stream) == ("Done.", [])
    assert [(request.text, request.stream) for request in model.requests] == [("Hello", stream)] * 2
    assert "unused" in str(model.requests[0].headers.values())


PNG = "iVBORw0KGgo="
PICTURE = f"data:image/png;base64,{PNG}"
SOURCE = {"type": "base64", "media_type": "image/png", "data": PNG}
FUNCTION = {"name": "look", "arguments": "{}"}
EXCHANGES = {
    chat: (
        [{"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": FUNCTION}]}],
        [
            {"role": "tool", "tool_call_id": "c", "content": "seen"},
            {"role": "user", "content": [{"type": "image_url", "image_url": {"url": PICTURE}}]},
        ],
    ),
    responses: (
        [{"type": "function_call", "call_id": "c", **FUNCTION}],
        [
            {
                "type": "function_call_output",
                "call_id": "c",
                "output": [{"type": "input_text", "text": "seen"}, {"type": "input_image", "image_url": PICTURE}],
            }
        ],
    ),
    messages_api: (
        [{"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "look", "input": {}}]}],
        [
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "c", "content": "seen"},
                    {"type": "image", "source": SOURCE},
                ],
            }
        ],
    ),
}


@pytest.mark.parametrize("ask", EXCHANGES)
def test_every_wire_gives_the_same_view(ask):
    call, result = EXCHANGES[ask]
    with ScriptedModel(["I read: {results}"]) as model:
        assert ask(model, messages=HELLO + call + result)[0] == "I read: seen"
    [request] = model.requests
    assert [(message.call_id, message.text) for message in request.results] == [("c", "seen")]
    assert request.images == [Attachment("image", "image/png", PNG)]


@pytest.mark.parametrize("ask", EXCHANGES)
def test_unpaired_calls_and_results_are_refused_and_use_no_turn(ask):
    call, result = EXCHANGES[ask]
    with ScriptedModel(["Fine."]) as model:
        for history in (call, call + HELLO, result, call + result + result):
            with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match="result"):
                ask(model, messages=HELLO + history)
        assert ask(model)[0] == "Fine."
    assert len(model.refusals) == 4


@pytest.mark.parametrize("arguments", ["{}", '{"cu'])
def test_responses_continue_from_a_previous_id(arguments):
    with ScriptedModel([ToolUse("look", arguments, id="c"), "Done."]) as model:
        api = gpt(model).responses
        first = api.create(model="m", input="Hello")
        api.create(model="m", input=EXCHANGES[responses][1], previous_response_id=first.id)
    assert [message.role for message in model.requests[1].messages] == ["user", "assistant", "tool"]


def test_ids_and_argument_text_are_the_scripts_to_choose():
    calls = [ToolUse("a", "{oops", id=None), ToolUse("a", id="x"), ToolUse("a", id="x"), *[ToolUse("a")] * 2]
    with ScriptedModel([calls]) as model:
        sent = gpt(model).chat.completions.create(model="m", messages=HELLO).choices[0].message.tool_calls
    assert sent[0].function.arguments == "{oops"
    assert [call.id for call in sent[:3]] == [None, "x", "x"]
    assert sent[3].id != sent[4].id


@pytest.mark.parametrize(
    ("scripted", "offered", "sent"),
    [
        ("refund", ["plugin-refund"], "plugin-refund"),
        ("get_sum", ["mcp__desk__get_sum"], "mcp__desk__get_sum"),
        ("getSum", ["get_sum"], "get_sum"),
        ("refund", ["plugin-refund", "refund"], "refund"),
        ("refund", ["partial_refund"], "refund"),
        ("refund", ["a-refund", "b-refund"], "refund"),
    ],
)
def test_a_call_uses_the_offered_name(scripted, offered, sent):
    with ScriptedModel([ToolUse(scripted)]) as model:
        assert chat(model, tools=[offer(name) for name in offered])[1][0][1] == sent


def test_text_ends_through_a_finishing_tool():
    with ScriptedModel(lambda request: "Bye.") as model:
        [(_, name, arguments)] = chat(model, tools=[offer("add", "a"), offer("final_answer", "answer")])[1]
        assert (name, arguments) == ("final_answer", {"answer": "Bye."})
        assert chat(model, tools=[offer("submit", "form", "signature")]) == ("Bye.", [])


def test_a_tool_name_that_providers_refuse_is_refused():
    with ScriptedModel(["Hi."]) as model, pytest.raises(openai.BadRequestError, match="two words"):
        chat(model, tools=[offer("two words")])


def test_a_script_that_has_ended_says_so():
    with ScriptedModel([]) as model, pytest.raises(openai.BadRequestError, match="script has ended"):
        chat(model)


def test_an_error_in_a_turn_reaches_the_test():
    with pytest.raises(ZeroDivisionError), ScriptedModel([lambda request: 1 / 0]) as model:
        chat(model)


def test_a_turn_of_the_wrong_type_is_refused_at_once():
    with pytest.raises(TypeError, match="a turn is text"):
        ScriptedModel([{"role": "assistant"}])


def test_counting_and_embedding_use_no_turn():
    with ScriptedModel([]) as model:
        long = [{"role": "user", "content": "word " * 400}]
        assert claude(model).messages.count_tokens(model="m", messages=long).input_tokens == 501
        data = gpt(model).embeddings.create(model="m", input=["red fox", "Fox, red", "tax law"]).data
    assert data[0].embedding == data[1].embedding != data[2].embedding


def test_importing_the_model_does_not_import_pytest():
    code = "import sys; from toolhaft.testing import ScriptedModel; sys.exit('pytest' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_results_leave_out_what_a_framework_adds_after_them():
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    messages = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "seen"},
        {"role": "user", "content": "Three turns are left."},
    ]
    with ScriptedModel(["{results}"]) as model, openai.OpenAI(base_url=model.url, api_key="unused") as client:
        reply = client.chat.completions.create(model="any", messages=HELLO + messages)
    assert reply.choices[0].message.content == "seen"
