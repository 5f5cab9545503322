import pydantic_ai as ai
import pytest
from desk import REFUND, Desk, resolve, resume, run
from pydantic_ai.capabilities import ProcessHistory

from toolhaft import tool
from toolhaft.compression import CompressionPolicy, compress
from toolhaft.compression.testing import check_format
from toolhaft.errors import ConfigError
from toolhaft.integrations.pydantic_ai import INTEGRATION, pydantic_ai_compression, pydantic_ai_history_processor
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse

POLICY = CompressionPolicy(max_tokens=900)
LOG = "\n".join(f"parcel {row} left depot {row * 37 % 101}" for row in range(900))


@tool
def read_log() -> str:
    """Read the log."""
    return LOG


def native(view):
    if view.role == "assistant":
        calls = [ai.ToolCallPart(call.name, call.arguments, call.id) for call in view.calls]
        return [ai.ModelResponse([*([ai.TextPart(view.text)] if view.text else []), *calls])]
    said = (ai.SystemPromptPart if view.role == "system" else ai.UserPromptPart)(view.text)
    results = [ai.ToolReturnPart("tool", result.text, result.id) for result in view.results]
    return [ai.ModelRequest([*results, *([said] if view.text else [])])]


def test_the_format_keeps_the_promises():
    check_format(INTEGRATION.message_format(), native)


@pytest.mark.parametrize("keeps_history", [True, False])
def test_a_compressed_run_keeps_its_system_prompt_and_resumes(keeps_history):
    desk = Desk()
    shrink = pydantic_ai_compression(POLICY) if keeps_history else ProcessHistory(pydantic_ai_history_processor(POLICY))
    with ScriptedModel([*[ToolUse("read_log")] * 8, REFUND, "done"]) as model:
        options = {"system_prompt": "Be kind.", "instructions": "Be brief.", "capabilities": [shrink]}
        agent = desk.agent(model, tools=[read_log, desk.refund], **options)
        paused = run(agent)
        result = resume(agent, paused, resolve(paused.output, RecordingApprover()))
    assert (result.output, desk.refunds, model.refusals) == ("done", ["A1"], [])
    for request in model.requests:
        assert len(request.text) < len(LOG) / 4
        assert all(text in request.text for text in ("Be kind.", "Be brief.", "Help."))
    stored = [getattr(part, "content", None) for message in result.all_messages() for part in message.parts]
    assert stored.count(LOG) == (8 if keeps_history else 0)


def test_a_shrunk_result_keeps_its_image_and_the_input_is_untouched():
    image = ai.BinaryContent(b"png", media_type="image/png")
    history = [
        ai.ModelRequest([ai.UserPromptPart(["Look.", ai.CachePoint()])]),
        ai.ModelResponse([ai.ThinkingPart("Hm.", signature="sig"), ai.ToolCallPart("scan", {}, "c1")]),
        ai.ModelRequest([ai.ToolReturnPart("scan", [{"log": LOG}, image], "c1")]),
    ]
    sent = compress(history, CompressionPolicy(max_tokens=3000), format="pydantic_ai")
    assert sent[1] is history[1]
    assert sent[2].parts[0].files == [image]
    assert len(sent[2].parts[0].model_response_str()) < len(LOG) / 2
    assert history[2].parts[0].content[0] == {"log": LOG}


@pytest.mark.parametrize("entry", [pydantic_ai_compression, pydantic_ai_history_processor])
def test_a_wrong_policy_or_rule_is_refused_at_once(entry):
    with pytest.raises(ConfigError):
        entry(900)
    with pytest.raises(ConfigError):
        entry(POLICY, pinned="yes")
