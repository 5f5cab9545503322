"""`Executor.run_calls` with the official SDKs, through the whole suite."""

from sdk_loops import AnthropicLoop, ChatLoop, LoopConformance, ResponsesLoop

from toolhaft.plugins import register_plugin


class TestChat(LoopConformance):
    target, loop = "openai_chat", ChatLoop()


class TestResponses(LoopConformance):
    target, loop = "openai_responses", ResponsesLoop()


class TestAnthropic(LoopConformance):
    target, loop = "anthropic", AnthropicLoop()


for checks in (TestChat, TestResponses, TestAnthropic):
    register_plugin(checks.target, checks.loop)
del checks
