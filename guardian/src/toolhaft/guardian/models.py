"""A model as a definition records it."""

from functools import lru_cache
from typing import Any

from toolhaft.guardian import providers, wire
from toolhaft.guardian.canonical import Json, first_fault, plain
from toolhaft.guardian.credentials import redacted
from toolhaft.guardian.errors import CannotRoute
from toolhaft.guardian.inspection.settings import Settings

# How a model connects and what it does locally. Every other field shapes its requests, and is recorded.
_NOT_RECORDED = frozenset(
    {"name", "cache", "verbose", "callbacks", "tags", "metadata", "custom_get_token_ids", "rate_limiter"}
    | {"disable_streaming", "require_finish_signal", "output_version", "profile", "streaming", "stream_usage"}
    | {"model", "model_name", "deployment", "client", "async_client", "root_client", "root_async_client"}
    | {"credentials", "max_retries", "request_timeout", "default_request_timeout", "stream_chunk_timeout"}
    | {"default_headers", "default_query", "headers", "include_response_headers", "show_progress_bar"}
    | {"model_kwargs", "reuse_last_container", "skip_empty", "chunk_size"}
)
_NOT_RECORDED_PREFIXES = ("_", "openai_", "anthropic_", "http_", "tiktoken_", "retry_")


@lru_cache(maxsize=64)
def _recorded_fields(cls: Any) -> list[tuple[str, object]]:
    return [
        (name, field.default)
        for name, field in cls.model_fields.items()
        if name not in _NOT_RECORDED and not name.startswith(_NOT_RECORDED_PREFIXES)
    ]


def settings_of(model: Any) -> dict[str, Any]:
    """The settings of a LangChain model, less those left at their defaults."""
    held, cls = vars(model), model.__class__
    settings = {name: held[name] for name, default in _recorded_fields(cls) if held.get(name) is not default}
    settings.update(model.model_kwargs)
    for name, value in {**(model.default_headers or {}), **(settings.get("extra_headers") or {})}.items():
        if name.lower() == "anthropic-beta":
            settings["betas"] = [*settings.get("betas", ()), *value.replace(" ", "").split(",")]
    return settings


def split_name(name: str) -> tuple[str, str]:
    """`"openai:gpt-4.1"`, or a bare name: Claude's are Anthropic's, and any other is taken for OpenAI's."""
    provider, colon, model = name.partition(":")
    if not colon or provider == "ft":
        return "anthropic" if name.startswith("claude") else "openai", name
    if provider not in wire.API_HOSTS or not model:
        raise CannotRoute(f"the model {name!r} cannot be routed; write openai:NAME or anthropic:NAME")
    return provider, model


def describe_model(model: Any) -> Json:
    if isinstance(model, str):
        provider, name = split_name(model)
        return {"provider": provider, "model": name, "settings": {}}
    model, arguments = providers.unbound(model)
    if (named := providers.model_name(model)) is None:
        raise CannotRoute(
            f"a {type(model).__name__} cannot be described or routed. Use ChatOpenAI, ChatAnthropic, "
            'OpenAIEmbeddings, or a name such as "openai:gpt-4.1"'
        )
    written = {}
    for name, value in redacted({**settings_of(model), **arguments}).items():
        # JSON is recorded as it is sent, since the proxy compares some of it.
        written[name] = Settings().of(value) if first_fault(as_sent := plain(value)) else as_sent
    if "betas" in written:
        written["betas"] = sorted(set(written["betas"]))
    return {"provider": named[0], "model": named[1], "settings": written}


def require_one_provider(first: Json, other: Json, holder: str) -> None:
    if other["provider"] != first["provider"]:
        raise CannotRoute(
            f"{holder} uses {other['provider']}'s {other['model']}, and the agent's provider is {first['provider']}. "
            f"An agent has one provider, so give it a model from {first['provider']}"
        )
