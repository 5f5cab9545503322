"""Fit an agent's history into a token budget, keeping what it needs and the provider's prompt cache."""

from toolhaft.compression.cache import clear_cache
from toolhaft.compression.draft import Draft, Output
from toolhaft.compression.engine import BudgetTooSmall, Compressor, Report, compress
from toolhaft.compression.formats import AnthropicFormat, OpenAIChatFormat, OpenAIResponsesFormat
from toolhaft.compression.formats.blocks import read_content, replace_text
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
from toolhaft.compression.view import Call, Message, MessageFormat, Result, Role, Speaker, json_text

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
    "Message",
    "MessageFormat",
    "OpenAIChatFormat",
    "OpenAIResponsesFormat",
    "Output",
    "Report",
    "Result",
    "Role",
    "ShrinkResults",
    "Speaker",
    "Step",
    "Summarise",
    "clear_cache",
    "compress",
    "estimate_tokens",
    "json_text",
    "read_content",
    "recall_tool",
    "replace_text",
]
