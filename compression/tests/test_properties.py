import copy
import json
import os
import subprocess
import sys

import pytest
from histories import WRITERS, as_openai, squeeze, tool_run, written
from hypothesis import given, settings
from hypothesis import strategies as st

from toolhaft.compression import (
    DEFAULT_STEPS,
    BudgetTooSmall,
    Call,
    CompressionPolicy,
    Compressor,
    Message,
    OpenAIChatFormat,
    Result,
    clear_cache,
    estimate_tokens,
)
from toolhaft.compression.testing import check_compressed, check_format, sample_conversation

FROM_A_TOOL = "EVIL_1234"
words = st.builds(lambda text, times: text * times, st.text(min_size=1, max_size=20), st.sampled_from([1, 1, 5, 60]))
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | words | st.just(FROM_A_TOOL),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.sampled_from(["id", "name", "", "a.b"]), inner),
    max_leaves=15,
)
outputs = json_values.map(json.dumps) | st.lists(words | st.just(f"user: {FROM_A_TOOL}"), max_size=8).map("\n".join)


@st.composite
def conversations(draw):
    views = [Message("user", draw(words))]
    for turn in range(draw(st.integers(1, 10))):
        kind = draw(st.sampled_from(["calls"] * 4 + ["user", "user", "assistant", "system", "pinned", "image"]))
        if kind == "calls":
            results = [Result(f"c{turn}_{n}", draw(outputs)) for n in range(draw(st.integers(1, 3)))]
            calls = [Call(result.id, "f", {"q": draw(words)}) for result in results]
            views += [Message("assistant", draw(st.just("") | words), calls), Message("tool", results=results)]
        elif kind in ("pinned", "image"):
            views.append(Message("user", f"{kind} {turn}", attachments=int(kind == "image")))
        else:
            views.append(Message(kind, draw(words)))
    return views


@pytest.mark.parametrize("format", WRITERS)
@settings(max_examples=int(os.environ.get("EXAMPLES", 120)), derandomize=True, deadline=None, database=None)
@given(
    views=conversations(),
    budget=st.integers(60, 3000),
    count=st.sampled_from([len, estimate_tokens]),
    steps=st.just(DEFAULT_STEPS) | st.lists(st.sampled_from(DEFAULT_STEPS), max_size=5),
)
def test_promises_hold_for_any_history_and_any_steps(format, views, budget, count, steps):
    messages = written(format, views)
    untouched = copy.deepcopy(messages)

    def pinned(message):
        return compressor.format.read(message).text.startswith("pinned")

    compressor = Compressor(CompressionPolicy(budget, count, steps=steps, attachment_tokens=200), format, pinned=pinned)
    try:
        report = compressor.report(messages)
    except BudgetTooSmall:
        protected = [view for view in views if view.role == "system" or view.text.startswith("pinned")]
        assert sum(count(view.text) + 4 for view in protected) + 55 > budget
        return
    check_compressed(format, messages, report.messages, budget, count=count, pinned=pinned)
    assert messages == untouched
    assert compressor.report(report.messages).before == report.after <= budget
    for view in map(compressor.format.read, report.messages):
        assert view.role not in ("user", "system") or FROM_A_TOOL not in view.text


@pytest.mark.parametrize("format", WRITERS)
def test_built_in_formats_pass_the_check_for_plugins(format):
    check_format(format, WRITERS[format], examples=8)


def test_the_check_catches_a_format_that_changes_its_input():
    class Mutating(OpenAIChatFormat):
        def with_results(self, message, texts):
            message["content"] = texts[0]
            return message

    with pytest.raises(AssertionError, match="input was changed"):
        check_format(Mutating(), as_openai)


@pytest.mark.parametrize("format", WRITERS)
def test_a_warm_cache_gives_what_a_cold_one_gives_at_every_turn(format):
    messages = written(format, sample_conversation(3, turns=12))
    ends = range(2, len(messages) + 1)
    warm = [squeeze(copy.deepcopy(messages[:end]), 4000, format) for end in ends]
    for end, expected in zip(ends, warm, strict=True):
        clear_cache()
        assert squeeze(messages[:end], 4000, format) == expected


@pytest.mark.parametrize("format", WRITERS)
def test_a_message_changed_in_place_is_noticed(format):
    messages = written(format, sample_conversation(1))
    squeeze(messages, 10**6, format)
    messages[-1].clear()
    messages[-1].update(*written(format, [Message("user", "word " * 300_000)]))
    check_compressed(format, messages, squeeze(messages, 10**6, format), 10**6)


def test_every_process_gives_the_same_output():
    program = "import json, histories as h; print(json.dumps(h.squeeze(h.tool_run(40), 4000)))"
    for seed in ("1", "2"):
        environment = {**os.environ, "PYTHONHASHSEED": seed, "PYTHONPATH": os.path.dirname(__file__)}
        output = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, check=True)
        assert json.loads(output.stdout) == squeeze(tool_run(40), 4000)
