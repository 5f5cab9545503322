"""Which values call a provider, and what to tell someone whose code can reach one."""

from collections.abc import Collection
from typing import Any

from toolhaft.guardian import providers
from toolhaft.guardian.inspection import origin
from toolhaft.guardian.inspection.mcp import mcp_call
from toolhaft.guardian.inspection.types import class_name, lineage

_UNCHECKED_APIS = frozenset(
    f"langchain_openai.{name}"
    for name in (
        "OpenAIModerationMiddleware",
        "OpenAIAutoModeMiddleware",
        "OpenAIModelRouterMiddleware",
        "OpenAIDecisions",
        "OpenAIClassifier",
    )
)
_DECISION_MODEL = "langchain_core.BaseDecisionModel"
_CLIENTS = frozenset({*providers.CLIENTS, *providers.RESOURCES, providers.MODULE_CLIENT, providers.EMBEDDINGS})
CALLERS = _UNCHECKED_APIS | _CLIENTS | {*providers.MODELS, _DECISION_MODEL, providers.TOOL}


def fault(value: Any, offered: Collection[object]) -> tuple[str, str] | None:
    """What is wrong with reaching `value`, and the fix. `offered` are the calls of the agent's MCP tools."""
    cls = type(value)
    kinds, name = lineage(cls), class_name(cls)
    if not kinds.isdisjoint(_UNCHECKED_APIS):
        return (
            f"{name}, which calls OpenAI's moderation or Decisions API",
            "Those calls cannot be described or checked, whatever client makes them; take it out of the agent.",
        )
    if _DECISION_MODEL in kinds and origin.of_class(cls).owner is not origin.Owner.USER:
        return (
            f"a decision model ({name}) whose calls cannot be routed",
            "Use your own subclass of BaseDecisionModel, which may ask a chat model that is bound to an agent.",
        )
    if providers.TOOL in kinds:
        if (call := mcp_call(value)) is not None and call not in offered:
            return "an MCP tool that the agent does not offer", "Add it to tools=, so that its server is recorded."
    elif not kinds.isdisjoint(_CLIENTS) and providers.signer_of(value) is None:
        what = "OpenAI's module-level client" if providers.MODULE_CLIENT in kinds else f"a provider's client ({name})"
        return (
            f"{what} that is not routed, so its calls would go out unsigned",
            'Use a bound copy, guardian.agent("name", model=...).bind(client), or build it on that '
            "agent's httpx_client() and httpx_async_client().",
        )
    elif not kinds.isdisjoint(providers.MODELS) and providers.signer_of(value) is None:
        return (
            f"a model ({name}) that is not routed, so its calls would go out unsigned",
            'Use a model bound to an agent, guardian.agent("name", model=llm).bind(llm), or an agent made by '
            "toolhaft.guardian.langchain.create_agent. An agent routes a copy of the model that it is given, so "
            "the original stays unrouted; LangChain's own middleware takes its model as an argument.",
        )
    return None
