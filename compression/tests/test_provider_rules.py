"""What providers refuse in a history that has been cut."""

from itertools import count, pairwise

import pytest
from histories import WRITERS, as_anthropic, as_openai, squeeze, user, written

from toolhaft.compression import AnthropicFormat, CompressionPolicy, Compressor, Message, clear_cache
from toolhaft.compression.formats import find_format
from toolhaft.compression.testing import check_thinking, sample_conversation


def thoughtful(views):
    return [view._replace(thinking=f"Thought {n}.") if view.calls else view for n, view in enumerate(views)]


@pytest.mark.parametrize("format", WRITERS)
def test_thinking_is_sent_only_behind_the_messages_that_it_was_made_behind(format):
    check_thinking(format, WRITERS[format])


def test_the_check_catches_a_format_that_leaves_thinking_in():
    class Keeping(AnthropicFormat):
        def without_thinking(self, message):
            return message

    with pytest.raises(AssertionError, match="a history that has changed"):
        check_thinking(Keeping(), as_anthropic)


def test_openrouters_form_of_claudes_thinking_is_dropped_too():
    def write(view):
        details = [{"type": "reasoning.text", "format": "anthropic-claude-v1", "text": view.thinking}]
        extra = {"reasoning_details": details, "reasoning_content": view.thinking} if view.thinking else {}
        return [message | extra for message in as_openai(view._replace(thinking=None))]

    check_thinking("openai", write)


def test_unsigned_reasoning_stays_with_its_calls():
    messages = written("openai", sample_conversation(2))
    messages = [each | {"reasoning_content": "Hm."} if "tool_calls" in each else each for each in messages]
    kept = [each for each in squeeze(messages, 5000) if "tool_calls" in each]
    assert kept and all(each["reasoning_content"] == "Hm." for each in kept)


def test_a_pinned_message_loses_its_thinking_and_one_with_nothing_else_goes():
    redacted, text = {"type": "redacted_thinking", "data": "x"}, {"type": "text", "text": "The plan."}
    pinned = [{"role": "assistant", "content": [redacted, text]}, {"role": "assistant", "content": [redacted]}]
    messages = [user("Go."), *pinned, *written("anthropic", sample_conversation(2)[1:])]
    output = squeeze(messages, 2000, "anthropic", pinned=lambda message: message in pinned)
    assert output[1] == {"role": "assistant", "content": [text]}
    assert "redacted" not in repr(output) and all(message["content"] for message in output)


def test_the_report_counts_the_thinking_that_went():
    compressor = Compressor(CompressionPolicy(4000, len), "anthropic")
    report = compressor.report(written("anthropic", thoughtful(sample_conversation(2, 30))))
    assert report.savings[0].step == "drop_thinking"
    assert report.before - sum(saving.tokens for saving in report.savings) == report.after
    assert compressor.report(report.messages).before == report.after


def test_no_thinking_is_sent_behind_a_summary_which_another_process_would_word_differently():
    messages, wordings = written("anthropic", thoughtful(sample_conversation(2, 40))), count()
    for end in range(50, 70):
        clear_cache()
        output = squeeze(messages[:end], 9000, "anthropic", summarise=lambda prompt: f"Summary {next(wordings)}.")
        assert "Thought" not in repr(output)


@pytest.mark.parametrize("kind", ["compaction", "tool_addition", "tool_removal", "mcp_tool_listing"])
def test_anthropics_blocks_that_must_be_sent_back_stay_in_place(kind):
    message = {"role": "assistant", "content": [{"type": kind, "content": "Never charge the Visa."}]}
    assert squeeze([message, *written("anthropic", sample_conversation(2)[1:])], 1500, "anthropic")[0] is message


@pytest.mark.parametrize("kind", ["additional_tools", "configuration_update", "compaction"])
def test_responses_items_that_must_be_sent_back_stay(kind):
    item = {"type": kind, "tools": [{"type": "function", "name": "refund"}]}
    messages = written("responses", sample_conversation(2))
    assert item in squeeze([*messages[:2], item, *messages[2:]], 1500, "responses")


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("budget", range(500, 9000, 1700))
def test_a_note_never_stands_directly_before_the_models_turn(format, budget):
    """Gemini refuses a call that follows another turn of the model's, and any format can reach it through a gateway."""
    views = map(find_format(format).read, squeeze(written(format, sample_conversation(4)), budget, format))
    after_notes = [second for first, second in pairwise(views) if first.role == "assistant" and first.text[:1] == "["]
    assert after_notes and all(view.role == "user" for view in after_notes)


def test_gemini_takes_either_spelling_and_keeps_it():
    call = {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {}}, "thoughtSignature": "c2ln"}]}
    answer = {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"output": "word " * 900}}}]}
    asked, called, answered = squeeze(["Go.", call, answer], 600, "gemini")
    assert asked == "Go." and called is call
    assert len(answered["parts"][0]["functionResponse"]["response"]["output"]) < 600
    assert find_format("gemini").read(asked) == Message("user", "Go.")
