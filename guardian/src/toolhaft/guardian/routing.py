"""Copies of models and clients whose requests go through an agent's transport.

A copy keeps its base URL, because LangChain and its middleware choose features by it. The transport redirects.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from toolhaft.guardian import providers
from toolhaft.guardian.errors import CannotRoute
from toolhaft.guardian.inspection.types import is_a, lineage
from toolhaft.guardian.transport import require_routable

if TYPE_CHECKING:
    from toolhaft.guardian.agent import Agent

PLACEHOLDER_KEY = "held-by-the-guardian-proxy"
_CLOUDS = ("Azure", "Bedrock", "Vertex", "Foundry", "AWS", "GoogleCloud")


def route(model: Any, agent: Agent) -> Any:
    if is_a(model, providers.BINDING):
        return model.model_copy(update={"bound": route(model.bound, agent)})
    if is_a(model, *providers.CLIENTS):
        return _client(model, agent, is_a(model, "openai.AsyncAPIClient", "anthropic.AsyncAPIClient"))
    if is_a(model, providers.CHAT_ANTHROPIC):
        return _anthropic_model(model, agent)
    if is_a(model, providers.CHAT_OPENAI, providers.EMBEDDINGS):
        return _openai_model(model, agent)
    raise CannotRoute(
        f"a {type(model).__name__} cannot be routed through the proxy. Use ChatOpenAI, ChatAnthropic, "
        "OpenAIEmbeddings, or an OpenAI or Anthropic client"
    )


def _require_direct(value: Any) -> None:
    for kind in lineage(type(value)):
        package, _, name = kind.partition(".")
        if package.endswith(("openai", "anthropic", "aws", "vertexai")) and any(each in name for each in _CLOUDS):
            raise CannotRoute(
                f"a {type(value).__name__} cannot be routed: the proxy stands in for OpenAI's and Anthropic's own APIs"
            )


def _client(client: Any, agent: Agent, is_async: bool) -> Any:
    """A client with the settings of `client` and none of its credentials."""
    _require_direct(client)
    require_routable(client.base_url, agent._link.proxy)
    options = {
        "api_key": PLACEHOLDER_KEY,
        "base_url": client.base_url,
        "timeout": client.timeout,
        "max_retries": client.max_retries,
        "default_headers": client._custom_headers,
        "default_query": client._custom_query,
        "http_client": agent._provider_clients[is_async],
    }
    if is_a(client, "anthropic.BaseClient"):
        sdk = import_module("anthropic")
        return (sdk.AsyncAnthropic if is_async else sdk.Anthropic)(**options)
    sdk = import_module("openai")
    build = sdk.AsyncOpenAI if is_async else sdk.OpenAI
    return build(organization=client.organization, project=client.project, **options)


def _openai_model(model: Any, agent: Agent) -> Any:
    _require_direct(model)
    template = getattr(model.client or model.async_client, "_client", None)
    if not is_a(template, *providers.CLIENTS):
        raise CannotRoute(f"this {type(model).__name__} was given a client that is not OpenAI's")
    root, async_root = _client(template, agent, False), _client(template, agent, True)
    if is_a(model, providers.EMBEDDINGS):
        clients = {"client": root.embeddings, "async_client": async_root.embeddings}
    else:
        clients = {
            "client": root.chat.completions,
            "async_client": async_root.chat.completions,
            "root_client": root,
            "root_async_client": async_root,
        }
    key = SecretStr(PLACEHOLDER_KEY)
    return model.model_copy(update={**clients, **_http_clients(agent), "openai_api_key": key, "openai_proxy": None})


def _anthropic_model(model: Any, agent: Agent) -> Any:
    _require_direct(model)
    update = {
        **_http_clients(agent),
        **dict.fromkeys(("anthropic_auth_token", "credentials", "anthropic_proxy")),
        "anthropic_api_key": SecretStr(PLACEHOLDER_KEY),
    }
    if (given := model.client or model.async_client) is not None:
        update |= {"client": _client(given, agent, False), "async_client": _client(given, agent, True)}
    routed = model.model_copy(update=update)
    # A model that has been used has cached its clients, and the copy would go on using them, unsigned.
    for cached in ("_client", "_async_client", "_client_params"):
        vars(routed).pop(cached, None)
    require_routable(routed._client.base_url, agent._link.proxy)
    return routed


def _http_clients(agent: Agent) -> dict[str, Any]:
    return dict(zip(("http_client", "http_async_client"), agent._provider_clients, strict=True))
