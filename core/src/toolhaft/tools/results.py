"""A model's call, and what comes of it."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from toolhaft.tools.json_data import json_form, sendable
from toolhaft.tools.media import File, Image

if TYPE_CHECKING:
    from toolhaft.store import ApprovalRequest

_NAMES_SHOWN = 50

ErrorKind: TypeAlias = Literal[
    "invalid_arguments",
    "unknown_tool",
    "tool_error",
    "timeout",
    "denied",
    "pending",
    "blocked",
    "limit",
    "outcome_unknown",
]
"""The kinds of failure that a result can have."""


class ToolCall(NamedTuple):
    """A call as the model made it. `args` is a mapping or JSON text."""

    id: str | None
    name: str
    args: Any


class ToolOutput(NamedTuple):
    """A tool's return value in two parts: `content` for the model, and `artifact` for the host alone."""

    content: Any
    artifact: Any = None


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a call gave no value."""

    kind: ErrorKind
    message: str
    exception: BaseException | None = field(default=None, repr=False, compare=False)
    """What was raised, for the host. It is neither shown nor stored."""
    rule: str | None = None
    """The name of the rule that refused the call, or that asked about it."""


@dataclass(slots=True)
class ToolResult:
    """The outcome of one call."""

    value: Any = None
    text: str = ""
    """What the model reads."""
    error: Failure | None = None
    artifact: Any = None
    parts: tuple[File, ...] = ()
    """The images and files in `value`. `text` has a placeholder for each."""
    return_direct: bool = False
    replayed: bool = False
    """The tool did not run now: this is the record of its earlier run."""
    edited_args: Mapping[str, Any] | None = None
    request: ApprovalRequest | None = None
    pause: bool = False
    """The call is pending, and the framework should stop until `request` is decided."""
    notes: tuple[str, ...] = ()
    """What `text` says after a value, such as that a reviewer edited the call."""

    @property
    def ok(self) -> bool:
        """Whether the call gave a value."""
        return self.error is None

    @property
    def rule(self) -> str | None:
        """The name of the rule that refused the call, or else of those that asked about it."""
        return (self.error.rule if self.error else None) or (self.request.rule if self.request else None)

    @classmethod
    def failure(
        cls, kind: ErrorKind, message: str, exception: BaseException | None = None, *, rule: str | None = None
    ) -> ToolResult:
        """A failed result, with the text that every framework shows for it."""
        message = sendable(message)
        text = json.dumps({"error": {"kind": kind, "message": message}}, ensure_ascii=False)
        return cls(text=text, error=Failure(kind, message, exception, rule))

    @classmethod
    def unknown_tool(cls, name: str, offered: Sequence[str]) -> ToolResult:
        """The failure for a name that the model invented, where a framework holds the tools."""
        return cls.failure("unknown_tool", no_such_tool(name, offered))

    def noted(self, note: str) -> ToolResult:
        """A copy that also tells the model `note`."""
        if self.error is None:
            return replace(self, text=f"{self.text}\n\n[{note}]", notes=(*self.notes, note))
        return self.reworded(f"{self.error.message} [{note}]")

    def reworded(self, message: str) -> ToolResult:
        """A copy of a failed result with another message."""
        assert self.error, "only a failure has a message"
        failed = self.failure(self.error.kind, message, self.error.exception, rule=self.error.rule)
        return replace(self, text=failed.text, error=failed.error)

    def to_record(self) -> dict[str, Any]:
        """The result as JSON values. An object that has no JSON form is recorded as null."""
        return {
            "value": _storable(self.value),
            "text": self.text,
            "error": self.error and {"kind": self.error.kind, "message": self.error.message, "rule": self.error.rule},
            "artifact": _storable(self.artifact),
            "parts": [[isinstance(part, Image), part.base64, part.media_type, part.name] for part in self.parts],
            "return_direct": self.return_direct,
            "edited_args": self.edited_args,
            "notes": list(self.notes),
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> ToolResult:
        """The replay of a recorded result."""
        parts = tuple(
            (Image if is_image else File)(base64.b64decode(data), media_type, name)
            for is_image, data, media_type, name in record["parts"]
        )
        error = record["error"] and Failure(**record["error"])
        return cls(**{**record, "error": error, "parts": parts, "notes": tuple(record.get("notes", ()))}, replayed=True)


def no_such_tool(name: str, offered: Sequence[str]) -> str:
    shown = ", ".join(offered[:_NAMES_SHOWN]) + (", ..." if len(offered) > _NAMES_SHOWN else "")
    return f"there is no tool named {str(name)[:100]!r}; the tools are: {shown or 'none'}"


def _storable(value: Any) -> Any:
    try:
        return json_form(value, fallback=lambda item: f"[{item}]" if isinstance(item, File) else None)
    except Exception:  # a cycle, or a serializer that raises: the text still says what happened
        return None
