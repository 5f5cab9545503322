"""What a model reads about an operation."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from toolhaft.errors import ConfigError
from toolhaft.openapi.document.models import Operation
from toolhaft.openapi.prose import shorten

DescriptionMode: TypeAlias = Literal["full", "compact", "minimal"]

_PROVIDER_LIMIT = 1024


def headline(operation: Operation) -> str:
    return shorten(operation.summary or operation.description, 120)


@dataclass(frozen=True)
class Descriptions:
    """An override comes first, then `builder` unless it gives None, then `mode`."""

    mode: DescriptionMode = "full"
    overrides: Mapping[str, str] = field(default_factory=dict)
    builder: Callable[[Operation], str | None] | None = None

    def __post_init__(self) -> None:
        if self.mode not in ("full", "compact", "minimal"):
            raise ConfigError(f"description_mode is full, compact or minimal, not {self.mode!r}")

    def custom(self, operation: Operation) -> str | None:
        if self.overrides and (named := sorted(operation.aliases & self.overrides.keys())):
            return self.overrides[named[0]]
        return self.builder(operation) if self.builder else None

    def of(self, operation: Operation) -> str:
        if custom := self.custom(operation):
            return custom
        if self.mode == "minimal":
            return headline(operation) or operation.route
        route = operation.route + (" (deprecated)" if operation.deprecated else "")
        summary, text = operation.summary, operation.description
        if summary and not text.startswith(summary):
            text = f"{summary.rstrip('.')}. {text}"
        room = 240 if self.mode == "compact" else max(_PROVIDER_LIMIT - len(route) - 1, 100)
        return f"{shorten(text, room)}\n{route}".lstrip()
