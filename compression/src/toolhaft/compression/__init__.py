"""Fit an agent's history into a token budget, keeping what it needs and the provider's prompt cache."""

from toolhaft.compression.cache import clear_cache
from toolhaft.compression.draft import Draft, Output
from toolhaft.compression.engine import BudgetTooSmall, Compressor, Report, compress
from toolhaft.compression.formats import AnthropicFormat, OpenAIChatFormat, OpenAIResponsesFormat
from toolhaft.compression.formats.blocks import read_content, replace_text
from toolhaft.compression.policy import CompressionPolicy
from toolhaft.compression.steps import DEFAULT_STEPS, Step
from toolhaft.compression.tokens import estimate_tokens
from toolhaft.compression.view import Call, Message, MessageFormat, Result, Role, Speaker, json_text

__all__ = [
    "DEFAULT_STEPS",
    "AnthropicFormat",
    "BudgetTooSmall",
    "Call",
    "CompressionPolicy",
    "Compressor",
    "Draft",
    "Message",
    "MessageFormat",
    "OpenAIChatFormat",
    "OpenAIResponsesFormat",
    "Output",
    "Report",
    "Result",
    "Role",
    "Speaker",
    "Step",
    "clear_cache",
    "compress",
    "estimate_tokens",
    "json_text",
    "read_content",
    "replace_text",
]
