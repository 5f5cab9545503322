"""A middleware that voids the arguments of a call that the model did not finish.

Strands reads arguments that are not JSON as `{}`, so a tool would run on its defaults, and it ends the run when a
reply reaches its token limit.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from strands.middleware import InvokeModelContext, ModelStopReason
from toolhaft.execution import Bridge, checked_arguments, void_arguments, void_reason

# Strands has no limit on turns, so a model that is cut off every time would be asked for ever.
_RETRIES = 3


async def void_broken_calls(call: InvokeModelContext, next_fn: Any) -> AsyncGenerator[Any, None]:
    # Strands gathers each call in a dict, whose input is text until the call is parsed.
    texts: dict[int, tuple[dict[str, Any], str]] = {}
    unclosed: Any = None
    async with aclosing(next_fn(call)) as events:
        async for event in events:
            if isinstance(event, ModelStopReason):
                # Anthropic never closes a call that it cuts off, so Strands leaves it out of the message.
                if unclosed and event.stop_reason == "max_tokens":
                    event.message["content"].append({"toolUse": unclosed})
                raw = {id(use["input"]): text for use, text in texts.values()}
                yield _checked(event, raw, call.agent)
                continue
            if use := event.get("current_tool_use"):
                texts[id(use)] = (use, use["input"])
            elif "contentBlockStop" in (chunk := event.get("event", {})):
                unclosed = None
            elif (use := chunk.get("contentBlockStart", {}).get("start", {}).get("toolUse")) and (
                use.get("toolUseId") and _is_ours(call.agent, use.get("name"))
            ):
                unclosed = {"toolUseId": use["toolUseId"], "name": use["name"], "input": {}}
            yield event


def _checked(reply: ModelStopReason, raw: dict[int, str], agent: Any) -> ModelStopReason:
    uses = _calls_in(reply.message)
    ours = [use for use in uses if _is_ours(agent, use["name"])]
    for use in ours:
        text = raw.get(id(use["input"]), "")
        if reason := void_reason(checked_arguments(text, reply.stop_reason, last=use is uses[-1])):
            use["input"] = void_arguments(reason)
    # Going on would also run the reply's other calls, which is not ours to decide for another's tool.
    if reply.stop_reason == "max_tokens" and ours and len(ours) == len(uses) and not _keeps_failing(agent):
        return ModelStopReason("tool_use", reply.message, reply.usage, reply.metrics)
    return reply


def _is_ours(agent: Any, name: str) -> bool:
    tool = agent.tool_registry.dynamic_tools.get(name) or agent.tool_registry.registry.get(name)
    return isinstance(getattr(tool, "bridge", None), Bridge)


def _keeps_failing(agent: Any) -> bool:
    replies = [message for message in agent.messages if message["role"] == "assistant"][-_RETRIES:]
    return sum(any(void_reason(use["input"]) for use in _calls_in(each)) for each in replies) == _RETRIES


def _calls_in(message: Any) -> list[Any]:
    return [block["toolUse"] for block in message["content"] if "toolUse" in block]
