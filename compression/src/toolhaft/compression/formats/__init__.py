"""The providers' own formats, and the look-up of a format by name."""

from __future__ import annotations

from toolhaft.compression.formats.anthropic import AnthropicFormat
from toolhaft.compression.formats.gemini import GeminiFormat
from toolhaft.compression.formats.openai import OpenAIChatFormat, OpenAIResponsesFormat
from toolhaft.compression.view import MessageFormat
from toolhaft.errors import ConfigError

__all__ = ["BUILT_IN", "AnthropicFormat", "GeminiFormat", "OpenAIChatFormat", "OpenAIResponsesFormat", "find_format"]

BUILT_IN: dict[str, MessageFormat] = {
    "openai": OpenAIChatFormat(),
    "responses": OpenAIResponsesFormat(),
    "anthropic": AnthropicFormat(),
    "gemini": GeminiFormat(),
}
"""The message formats that need no plugin, by name."""
_ALIASES = {"openai_chat": "openai", "openai_responses": "responses"}


def find_format(format: str | MessageFormat) -> MessageFormat:
    """A format object as it is, a built-in format, or the one that the plugin of that name provides."""
    if isinstance(format, MessageFormat):
        return format
    if not isinstance(format, str):
        raise ConfigError(f"format must be a name or a MessageFormat, not {type(format).__name__}")
    if built_in := BUILT_IN.get(_ALIASES.get(format.replace("-", "_"), format)):
        return built_in

    from toolhaft.plugins import plugin_hooks, plugin_names

    if format not in plugin_names():
        raise ConfigError(
            f"there is no message format {format!r}: use {', '.join(BUILT_IN)}, "
            "or install the framework's plugin and use its name"
        )
    found = plugin_hooks(format).message_format()
    if not isinstance(found, MessageFormat):
        raise ConfigError(f"the plugin {format!r} has no message format")
    return found
