"""CAMEL's context creator, for history compression."""

from __future__ import annotations

from typing import Any

from camel.memories import ContextRecord, ScoreBasedContextCreator
from toolhaft import current_context
from toolhaft.compression import Compressor
from toolhaft.integrations.camel.tokens import RoughCounter


class CompressingCreator(ScoreBasedContextCreator):
    def __init__(self, compressor: Compressor, tools: list[Any]) -> None:
        super().__init__(RoughCounter(), compressor.budget)
        self._compressor, self._tools = compressor, tools

    def create_context(self, records: list[ContextRecord]) -> tuple[list[Any], int]:
        messages = self._compressor.sync(super().create_context(records)[0], current_context(), tools=self._tools)
        # Given the size of the whole history, the agent would replace its memory with a summary.
        return messages, self.token_counter.count_tokens_from_messages(messages)
