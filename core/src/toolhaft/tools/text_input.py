"""The arguments of a tool that takes one string."""

from __future__ import annotations

from typing import Any

from toolhaft.errors import InvalidArguments
from toolhaft.schema import Parsed, SchemaArguments

_SCHEMA = {
    "type": "object",
    "properties": {"input": {"type": "string"}},
    "required": ["input"],
    "additionalProperties": False,
}


class TextArguments(SchemaArguments):
    """Takes `{"input": text}`, or the text alone."""

    def __init__(self, tool: str) -> None:
        super().__init__(tool, _SCHEMA, check=False)

    def parse(self, raw: Any, nulls_absent: bool = False) -> Parsed:
        try:
            return super().parse(raw, nulls_absent)
        except InvalidArguments:
            # Text that opens like an object is a failed attempt at one, and the model should hear so.
            if not isinstance(raw, str) or raw.lstrip().startswith("{"):
                raise
        return super().parse({"input": raw})
