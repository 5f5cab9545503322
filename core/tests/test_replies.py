"""`Executor.run_calls` on dicts. The official SDKs' objects go through it in toolhaft-testing's tests."""

import asyncio
import json

import pytest

from toolhaft import (
    ApprovalDecision,
    CallbackApproval,
    Executor,
    File,
    Image,
    ToolContext,
    ToolRegistry,
    ToolUsageError,
    tool,
)
from toolhaft.execution import assistant_messages


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLHAFT_HOME", str(tmp_path))


@tool
def add(a: int, b: int = 10) -> int:
    """Add."""
    return a + b


def chat(*calls):
    listed = [{"id": id, "function": {"name": name, "arguments": json.dumps(args)}} for id, name, args in calls]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def responses(*calls):
    items = [
        {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(args)}
        for id, name, args in calls
    ]
    return {"id": "resp_1", "output": [{"type": "reasoning", "summary": []}, *items]}


def anthropic(*calls):
    blocks = [{"type": "tool_use", "id": id, "name": name, "input": args} for id, name, args in calls]
    return {"role": "assistant", "content": [{"type": "text", "text": "Let me see."}, *blocks]}


def gemini(*calls):
    parts = [{"functionCall": {"id": id, "name": name, "args": args}} for id, name, args in calls]
    return {"candidates": [{"content": {"role": "model", "parts": [{"text": "Let me see."}, *parts]}}]}


def stopped(dialect, reason, *calls):
    """A whole reply, with the reason that it ended."""
    reply = REPLIES[dialect](*calls)
    if dialect == "openai_chat":
        return {"choices": [{"message": reply, "finish_reason": reason}]}
    if dialect == "gemini":
        return {"candidates": [reply["candidates"][0] | {"finishReason": reason}]}
    return reply | ({"stop_reason": reason} if dialect == "anthropic" else {"incomplete_details": {"reason": reason}})


REPLIES = {"openai_chat": chat, "openai_responses": responses, "anthropic": anthropic, "gemini": gemini}
CALL = ("c1", "add", {"a": 1, "b": 2})
ANSWERS = {
    "openai_chat": [{"role": "tool", "tool_call_id": "c1", "content": "3"}],
    "openai_responses": [{"type": "function_call_output", "call_id": "c1", "output": "3"}],
    "gemini": [
        {"role": "user", "parts": [{"functionResponse": {"id": "c1", "name": "add", "response": {"output": "3"}}}]}
    ],
    "anthropic": [
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "3", "is_error": False}]}
    ],
}


async def run(reply, dialect, tools=(add,), executor=None, ctx=None):
    return await (executor or Executor()).run_calls(ToolRegistry(tools), reply, dialect, ctx)


@pytest.mark.parametrize(
    ("dialect", "reply"),
    [
        ("openai_chat", chat(CALL)),
        ("openai_chat", {"id": "chatcmpl-1", "choices": [{"message": chat(CALL)}]}),
        ("openai_responses", responses(CALL)),
        ("openai_responses", responses(CALL)["output"]),
        ("openai_responses", responses(CALL)["output"][1]),
        ("gemini", gemini(CALL)),
        ("gemini", [gemini(), gemini(CALL)]),
        ("gemini", gemini(CALL)["candidates"][0]["content"]),
        ("anthropic", anthropic(CALL)),
        ("anthropic", anthropic(CALL)["content"]),
    ],
)
async def test_each_form_of_a_reply_is_answered(dialect, reply):
    assert await run(reply, dialect) == ANSWERS[dialect]


@pytest.mark.parametrize("dialect", REPLIES)
async def test_a_reply_with_no_calls_needs_no_answer(dialect):
    assert await run(REPLIES[dialect](), dialect) == []


@pytest.mark.parametrize("dialect", REPLIES)
async def test_a_reply_in_another_dialect_is_refused_rather_than_read_as_having_no_calls(dialect):
    others = [write(CALL) for name, write in REPLIES.items() if name != dialect]
    for reply in (*others, "text", None, {}):
        with pytest.raises(ToolUsageError, match=f"for {dialect}, the reply must be"):
            await run(reply, dialect)


async def test_an_unknown_dialect_is_named():
    with pytest.raises(ToolUsageError, match=r"'morse'.*openai_chat"):
        await run(chat(CALL), "morse")


@pytest.mark.parametrize("dialect", ["openai_chat", "openai_responses"])
async def test_a_strict_null_means_left_out(dialect):
    [answer] = await run(REPLIES[dialect](("c1", "add", {"a": 1, "b": None})), dialect)
    assert "11" in answer.values()


@pytest.mark.parametrize("dialect", REPLIES)
async def test_null_stays_null_for_a_tool_that_was_not_sent_strict(dialect):
    @tool
    def remind(days: int | None = 3) -> str:
        """Null turns the reminder off."""
        return f"days={days}"

    assert "days=None" in str(await run(REPLIES[dialect](("c1", "remind", {"days": None})), dialect, [remind]))


async def test_anthropic_failures_are_flagged():
    [message] = await run(anthropic(("c1", "subtract", {}), CALL), "anthropic")
    assert [block["is_error"] for block in message["content"]] == [True, False]


@pytest.mark.parametrize("dialect", REPLIES)
async def test_media_that_the_provider_would_refuse_leave_only_a_placeholder(dialect):
    parts = [Image(b"<svg/>", "image/svg+xml"), File(b"PK-archive", "application/zip", "all.zip")]

    @tool
    def pack() -> list:
        """Pack."""
        return parts

    sent = str(await run(REPLIES[dialect](("c1", "pack", {})), dialect, [pack]))
    assert all(f"[{part}]" in sent and part.base64 not in sent for part in parts)


@pytest.mark.parametrize(
    ("replies", "places", "expected"),
    [
        ([chat(CALL)] * 2, [None, None], 1),
        ([chat(CALL)] * 2, [(1, 0), (3, 0)], 2),
        ([{"id": id, "choices": [{"message": chat(CALL)}]} for id in "ab"], [None, None], 2),
        ([chat((None, *CALL[1:]))] * 2, [None, None], 2),
    ],
    ids=["a replay", "told apart by the host", "told apart by the completion", "no ids at all"],
)
async def test_a_reply_that_is_given_again_does_not_run_an_approved_call_again(replies, places, expected):
    events = []
    executor = Executor(
        CallbackApproval(lambda request: events.append("asked") or ApprovalDecision.approve()),
        after=[lambda value: events.append("ran") or value],
    )
    for reply, place in zip(replies, places, strict=True):
        await run(
            reply, "openai_chat", [add.spec.replace(confirm=True)], executor, ToolContext(run_id="r", place=place)
        )
    assert events == ["asked", "ran"] * expected


async def test_a_usage_error_is_raised_after_the_other_calls_have_ended():
    ended = []

    @tool
    async def slow() -> None:
        """Take a while."""
        await asyncio.sleep(0.02)
        ended.append(True)

    def refuse(ctx):
        raise ToolUsageError("no account is set")

    calls = chat(("c1", "add", {"a": 1}), ("c2", "slow", {}))
    with pytest.raises(ToolUsageError, match="no account"):
        await run(calls, "openai_chat", [add.spec.replace(bind={"b": refuse}), slow])
    assert ended == [True]


@pytest.mark.parametrize(
    ("dialect", "reason", "refused"),
    [
        ("openai_chat", "tool_calls", 0),
        ("openai_chat", "length", 1),
        ("openai_chat", "content_filter", 2),
        ("openai_responses", "steered", 0),
        ("openai_responses", "max_output_tokens", 1),
        ("openai_responses", "content_filter", 2),
        ("anthropic", "tool_use", 0),
        ("anthropic", "model_context_window_exceeded", 1),
        ("anthropic", "schema_enforcement_failed", 2),
        ("gemini", "STOP", 0),
        ("gemini", "CONTINUATION", 1),
        ("gemini", "MODEL_ARMOR", 2),
    ],
)
async def test_a_limit_stops_the_last_call_and_a_withdrawal_all_of_them_also_in_the_history(dialect, reason, refused):
    reply = stopped(dialect, reason, CALL, ("c2", *CALL[1:]))
    before = json.dumps(reply)
    assert str(await run(reply, dialect)).count("invalid_arguments") == refused
    said = assistant_messages(reply, dialect)
    again = said if dialect == "openai_responses" else said[0]
    assert str(await run(again, dialect)).count("invalid_arguments") == refused
    assert json.dumps(reply) == before


@pytest.mark.parametrize("dialect", ["anthropic", "gemini"])
async def test_with_no_stop_reason_a_last_call_does_not_run_on_defaults(dialect, caplog):
    short = ("c2", "add", {"a": 1})
    assert "may have been cut off" in str(await run(REPLIES[dialect](short), dialect))
    assert "give run_calls the whole reply" in caplog.text
    assert "'11'" in str(await run(REPLIES[dialect](short, CALL), dialect))
    assert "'11'" in str(await run(stopped(dialect, "STOP", short), dialect))


async def test_a_bare_call_that_shows_signs_of_a_cut_does_not_run():
    @tool
    def purge(folder: str = "ALL") -> str:
        """Purge."""
        return "purged"

    empty = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "purge", "arguments": ""}}]}
    item = {"type": "function_call", "call_id": "c", "name": "purge", "arguments": "{}", "status": "incomplete"}
    part = {"functionCall": {"name": "purge", "args": {"folder": "/da"}, "willContinue": True}}
    for reply, dialect in [(empty, "openai_chat"), ([item], "openai_responses"), ({"parts": [part]}, "gemini")]:
        assert "invalid_arguments" in str(await run(reply, dialect, [purge]))


async def test_a_call_of_another_kind_namespace_or_toolset_is_answered_and_runs_nothing_of_ours():
    custom = {"name": "add", "input": '{"a": 1}'}
    [in_chat] = await run({"tool_calls": [{"id": "c1", "type": "custom", "custom": custom}]}, "openai_chat")
    items = [
        {"type": "custom_tool_call", "call_id": "c1", **custom},
        responses(CALL)["output"][1] | {"namespace": "crm"},
    ]
    outputs = await run(items, "openai_responses")
    [message] = await run([anthropic(CALL)["content"][1] | {"toolset_name": "browser"}], "anthropic")
    assert all("unknown_tool" in str(answer) for answer in [in_chat, *outputs, message])
    assert [output["type"] for output in outputs] == ["custom_tool_call_output", "function_call_output"]
    assert message["content"][0]["toolset_name"] == "browser"


async def test_a_programmatic_call_is_answered_to_its_caller():
    caller = {"type": "program", "caller_id": "p1"}
    [output] = await run([responses(CALL)["output"][1] | {"caller": caller}], "openai_responses")
    assert (output["output"], output["caller"]) == ("3", caller)


async def test_a_prompt_that_gemini_blocked_has_no_calls_and_adds_nothing_to_the_history():
    reply = {"promptFeedback": {"blockReason": "SAFETY"}}
    assert await run(reply, "gemini") == assistant_messages(reply, "gemini") == []


@pytest.mark.parametrize("arguments", [None, "", '{"a": "cu'])
def test_the_history_gets_arguments_as_json_text(arguments):
    reply = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "add", "arguments": arguments}}]}
    [message] = assistant_messages(reply, "openai_chat")
    assert isinstance(json.loads(message["tool_calls"][0]["function"]["arguments"]), dict)
