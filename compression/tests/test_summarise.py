import asyncio
import threading

import pytest
from histories import squeeze, text_of, tool_run, user

from toolhaft.compression import DEFAULT_STEPS, CompressionPolicy, Compressor, Summarise
from toolhaft.compression.testing import check_compressed


def test_the_summary_is_the_assistants_and_is_asked_for_once_a_cut():
    prompts = []

    def model(prompt):
        prompts.append(prompt)
        return "All orders are pending."

    messages, compressor = tool_run(40), Compressor(CompressionPolicy(6000, len, summarise=model))
    output = compressor.sync(messages)
    check_compressed("openai", messages, output, 6000)
    assert [m["role"] for m in output if "All orders are pending." in (m["content"] or "")] == ["assistant"]
    assert compressor.sync([*messages, user("Ok.")])[:-1] == output
    assert len(prompts) == 1 and "Check all my orders." in prompts[0] and "W00030" in prompts[0]


async def test_an_async_model_runs_on_the_callers_loop_and_also_from_blocking_code():
    loops = []

    async def model(prompt):
        loops.append(asyncio.get_running_loop())
        return "All orders are pending."

    compressor = Compressor(CompressionPolicy(6000, len, summarise=model))
    assert "All orders are pending." in text_of(await compressor(tool_run(40)))
    assert loops == [asyncio.get_running_loop()]
    assert "All orders are pending." in text_of(compressor.sync(tool_run(60)))


released = threading.Event()


@pytest.mark.parametrize(
    "model",
    [lambda _: 1 / 0, lambda _: "long " * 5000, lambda _: None, lambda _: "", lambda _: released.wait(5) and "late"],
    ids=["raises", "too long", "no text", "empty", "late"],
)
def test_a_summariser_that_fails_or_overruns_changes_nothing(model, caplog):
    steps = [*DEFAULT_STEPS[:-1], Summarise(model, timeout=0.05), DEFAULT_STEPS[-1]]
    assert squeeze(tool_run(40), 6000, steps=steps) == squeeze(tool_run(40), 6000)
    assert "summar" in caplog.text
