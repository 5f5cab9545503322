"""Recognising models and provider clients without importing their packages, and telling whose they are."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

from toolhaft.guardian.inspection.types import is_a, lineage
from toolhaft.guardian.transport import SigningTransport

if TYPE_CHECKING:
    from toolhaft.guardian.agent import Agent

CHAT_OPENAI = "langchain_openai.BaseChatOpenAI"
CHAT_ANTHROPIC = "langchain_anthropic.ChatAnthropic"
EMBEDDINGS = "langchain_openai.OpenAIEmbeddings"
ROUTABLE = (CHAT_OPENAI, CHAT_ANTHROPIC, EMBEDDINGS)
MODELS = ("langchain_core.BaseLanguageModel", "langchain._ConfigurableModel", EMBEDDINGS)
CLIENTS = ("openai.BaseClient", "anthropic.BaseClient")
RESOURCES = tuple(f"{sdk}.{kind}APIResource" for sdk in ("openai", "anthropic") for kind in ("Sync", "Async"))
MODULE_CLIENT = "openai.LazyProxy"
GRAPH = "langgraph.Pregel"
TOOL = "langchain_core.BaseTool"
BINDING = "langchain_core.RunnableBindingBase"

# Keyed by a node, as LangGraph's copies of a graph share their nodes and lose other attributes.
_AGENTS: weakref.WeakKeyDictionary[object, Agent] = weakref.WeakKeyDictionary()


def mark_graph(graph: Any, agent: Agent) -> None:
    _AGENTS[graph.nodes["__start__"]] = agent


def agent_of_graph(graph: Any) -> Agent | None:
    graph = unbound(graph)[0]
    start = graph.nodes.get("__start__") if is_a(graph, GRAPH) else None
    return None if start is None else _AGENTS.get(start)


def unbound(model: Any) -> tuple[Any, dict[str, Any]]:
    """What is inside `.bind(...)`, `.with_config(...)` and the like, and the arguments that they add."""
    arguments: dict[str, Any] = {}
    while is_a(model, BINDING):
        model, arguments = model.bound, {**model.kwargs, **arguments}
    return model, arguments


def model_name(model: Any) -> tuple[str, str] | None:
    """The provider and the name of a LangChain model that can be routed."""
    if is_a(model, CHAT_OPENAI):
        return "openai", model.model_name
    if is_a(model, EMBEDDINGS):
        return "openai", model.model
    return ("anthropic", model.model) if is_a(model, CHAT_ANTHROPIC) else None


def signer_of(value: Any) -> Agent | None:
    """The agent that every request of a model, a client or an HTTP client is signed as."""
    kinds = lineage(type(value))
    if CHAT_ANTHROPIC in kinds:
        held = vars(value)
        parts = [
            held.get(f"_{way}client") or held.get(f"{way}client") or held.get(f"http_{way}client")
            for way in ("", "async_")
        ]
    elif CHAT_OPENAI in kinds or EMBEDDINGS in kinds:
        names = ("client", "async_client", "root_client", "root_async_client")
        parts = [part for name in names if (part := vars(value).get(name)) is not None]
    elif not kinds.isdisjoint(CLIENTS + RESOURCES):
        parts = [vars(value).get("_client")]
    elif "httpx2.BaseClient" in kinds and type(value._transport) is SigningTransport:
        return None if value._mounts else value._transport.link.agent
    else:
        return None
    signers = {signer_of(part) for part in parts}
    return signers.pop() if len(signers) == 1 else None
