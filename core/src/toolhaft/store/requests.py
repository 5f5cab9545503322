"""A question for a reviewer, and its answer."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from pydantic_core import PydanticSerializationError, to_jsonable_python

from toolhaft import schema as schemas
from toolhaft.errors import ToolUsageError
from toolhaft.tools import Ask, Place, ToolResult

Status: TypeAlias = Literal["pending", "approved", "denied", "expired", "running", "done"]
"""`running` is claimed with no result yet: the call is under way, or its process died."""


@dataclass(frozen=True)
class ApprovalDecision:
    """A reviewer's answer. Make one with `approve` or `deny`."""

    approved: bool
    reason: str | None = None
    edited_args: Mapping[str, Any] | None = None
    """All the arguments to run with, in place of the model's."""
    reviewer: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.approved, bool):
            raise ToolUsageError(f"approved must be True or False, not {self.approved!r}")
        if not isinstance(self.reason, str | None) or not isinstance(self.reviewer, str | None):
            raise ToolUsageError("a decision's reason and reviewer are text")
        if self.edited_args is not None:
            if not isinstance(self.edited_args, Mapping):
                raise ToolUsageError("edited_args must be a mapping that holds all the arguments")
            try:
                object.__setattr__(self, "edited_args", to_jsonable_python(dict(self.edited_args)))
            except PydanticSerializationError as error:
                raise ToolUsageError(f"edited_args must be JSON values: {error}") from None

    @classmethod
    def approve(cls, edited_args: Mapping[str, Any] | None = None, reviewer: str | None = None) -> ApprovalDecision:
        """Let the call run, with `edited_args` as its arguments if they are given."""
        return cls(True, None, edited_args, reviewer)

    @classmethod
    def deny(cls, reason: str | None = None, reviewer: str | None = None) -> ApprovalDecision:
        """Refuse the call. The model reads `reason`."""
        return cls(False, reason, None, reviewer)

    def to_dict(self) -> dict[str, Any]:
        """JSON values, from which `ApprovalDecision(**values)` makes it again."""
        return dict(vars(self))


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest:
    """One call that needs a decision, as it stood when it was read. Times are Unix seconds."""

    id: str
    tool: str
    status: Status = "pending"
    summary: str | None = None
    tenant: str | None = None
    user: str | None = None
    run_id: str | None = None
    thread_id: str | None = None
    call_id: str | None = None
    created_at: float
    expires_at: float
    decided_at: float | None = None
    decision: ApprovalDecision | None = None
    # Kept as text, so that no holder of a request can change what was asked.
    arguments_json: str
    details_json: str = field(repr=False)
    result_json: str | None = field(default=None, repr=False)

    @property
    def arguments(self) -> dict[str, Any]:
        """A copy of the validated arguments. Hidden ones are not among them."""
        return dict(json.loads(self.arguments_json))

    @property
    def details(self) -> dict[str, Any]:
        """What the executor needs to run the call later."""
        return dict(json.loads(self.details_json))

    @property
    def description(self) -> str:
        return str(self.details["description"])

    @property
    def schema(self) -> dict[str, Any]:
        return dict(self.details["schema"])

    @property
    def place(self) -> Place | None:
        place = self.details["place"]
        return (place[0], place[1]) if place else None

    @property
    def asks(self) -> list[Ask]:
        """What each rule that asked about the call said."""
        return [Ask(**each) for each in self.details.get("asks", [{"summary": self.summary, "rule": "confirm"}])]

    @property
    def rule(self) -> str:
        """The names of the rules that asked, with commas between them."""
        return ", ".join(dict.fromkeys(str(ask.rule) for ask in self.asks))

    @property
    def roles(self) -> list[str]:
        """The roles that the requester had."""
        return list(self.details.get("roles", ()))

    @property
    def returned(self) -> str | None:
        """Why the last edit could not run, if the request came back to its reviewer."""
        reasons = self.details.get("returned")
        return str(reasons[-1]) if reasons else None

    def with_returned(self, *reasons: str) -> ApprovalRequest:
        details = self.details
        details["returned"] = [*details.get("returned", ()), *reasons]
        return replace(self, details_json=json.dumps(details)) if reasons else self

    @property
    def result(self) -> ToolResult | None:
        """The recorded outcome, once the status is `done`."""
        return ToolResult.from_record(json.loads(self.result_json)) if self.result_json else None

    def check_edit(self, arguments: Mapping[str, Any] | str) -> dict[str, Any]:
        """An edit as it would be read, or `InvalidArguments`. The executor validates and guards it again."""
        return schemas.checked_edit(arguments, self.arguments, self.schema, self.details.get("edit_rules"))

    def to_dict(self) -> dict[str, Any]:
        """JSON values, for showing the request."""
        plain = {each.name: getattr(self, each.name) for each in fields(self) if not each.name.endswith("_json")}
        result = self.result
        return plain | {
            "arguments": self.arguments,
            "description": self.description,
            "rule": self.rule,
            "returned": self.returned,
            "decision": self.decision and self.decision.to_dict(),
            "result": result and {"ok": result.ok, "kind": result.error and result.error.kind, "text": result.text},
        }


class RequestKeys(NamedTuple):
    """A call's identity. The store keeps only keyed digests of these."""

    call: bytes
    """This very call."""
    intent: bytes
    """Any call with the same tool and arguments in this conversation."""
    hidden: bytes
    turn: str | None
    """Names the model's message. Equal calls in one message are separate calls, not repeats."""


class FeedEntry(NamedTuple):
    """Something that happened to a request. Pass `position` as `after` to read on from here."""

    position: int
    type: Literal["requested", "approved", "denied", "expired"]
    request: ApprovalRequest

    @property
    def thread_id(self) -> str | None:
        return self.request.thread_id
