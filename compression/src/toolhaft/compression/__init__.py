"""Fit an agent's history into a token budget, keeping what it needs and the provider's prompt cache."""

from toolhaft.compression.cache import clear_cache
from toolhaft.compression.draft import Draft, Output
from toolhaft.compression.engine import BudgetTooSmall, Compressor, Report, compress
from toolhaft.compression.formats import AnthropicFormat, GeminiFormat, OpenAIChatFormat, OpenAIResponsesFormat
from toolhaft.compression.formats.blocks import (
    as_result,
    drop_thinking,
    is_signed_thinking,
    read_blocks,
    read_content,
    replace_text,
)
from toolhaft.compression.media import sizes_of
from toolhaft.compression.policy import CompressionPolicy
from toolhaft.compression.recall import recall_tool
from toolhaft.compression.steps import (
    DEFAULT_STEPS,
    CompactJson,
    DropRepeats,
    FoldTurns,
    ShrinkResults,
    Step,
    Summarise,
)
from toolhaft.compression.tokens import estimate_tokens
from toolhaft.compression.view import Call, Message, MessageFormat, Provider, Result, Role, Size, Speaker, json_text

__all__ = [
    "DEFAULT_STEPS",
    "AnthropicFormat",
    "BudgetTooSmall",
    "Call",
    "CompactJson",
    "CompressionPolicy",
    "Compressor",
    "Draft",
    "DropRepeats",
    "FoldTurns",
    "GeminiFormat",
    "Message",
    "MessageFormat",
    "OpenAIChatFormat",
    "OpenAIResponsesFormat",
    "Output",
    "Provider",
    "Report",
    "Result",
    "Role",
    "ShrinkResults",
    "Size",
    "Speaker",
    "Step",
    "Summarise",
    "as_result",
    "clear_cache",
    "compress",
    "drop_thinking",
    "estimate_tokens",
    "is_signed_thinking",
    "json_text",
    "read_blocks",
    "read_content",
    "recall_tool",
    "replace_text",
    "sizes_of",
]
