"""A question for a reviewer, and its answer."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from pydantic_core import PydanticSerializationError, to_jsonable_python

from toolhaft import schema as schemas
from toolhaft.errors import ToolUsageError
from toolhaft.store.votes import missing
from toolhaft.tools import Ask, Place, ToolResult
from toolhaft.tools.rules import as_names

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
    """Who decided. The host must have authenticated them."""
    roles: Sequence[str] = ()
    """The reviewer's roles, for a rule that demands one."""
    remember: bool = False
    """Also give a standing grant, if `ApprovalRequest.can_remember`."""

    def __post_init__(self) -> None:
        if not isinstance(self.approved, bool):
            raise ToolUsageError(f"approved must be True or False, not {self.approved!r}")
        if not isinstance(self.reason, str | None) or not isinstance(self.reviewer, str | None):
            raise ToolUsageError("a decision's reason and reviewer are text")
        object.__setattr__(self, "roles", as_names(self.roles))
        if not isinstance(self.remember, bool) or not all(isinstance(role, str) for role in self.roles):
            raise ToolUsageError("a decision's remember is True or False, and its roles are text")
        if self.edited_args is not None:
            if not isinstance(self.edited_args, Mapping):
                raise ToolUsageError("edited_args must be a mapping that holds all the arguments")
            try:
                object.__setattr__(self, "edited_args", to_jsonable_python(dict(self.edited_args)))
            except PydanticSerializationError as error:
                raise ToolUsageError(f"edited_args must be JSON values: {error}") from None

    @classmethod
    def approve(
        cls,
        edited_args: Mapping[str, Any] | None = None,
        reviewer: str | None = None,
        *,
        roles: Sequence[str] = (),
        remember: bool = False,
    ) -> ApprovalDecision:
        """Let the call run, with `edited_args` as its arguments if they are given."""
        return cls(True, None, edited_args, reviewer, roles, remember)

    @classmethod
    def deny(cls, reason: str | None = None, reviewer: str | None = None) -> ApprovalDecision:
        """Refuse the call. The model reads `reason`."""
        return cls(False, reason, None, reviewer)

    def to_dict(self) -> dict[str, Any]:
        """JSON values, from which `ApprovalDecision(**values)` makes it again."""
        return {**vars(self), "roles": list(self.roles)}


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
    started_at: float | None = None
    """When its tool was last started, which may be long after the decision."""
    decision: ApprovalDecision | None = None
    # Kept as text, so that no holder of a request can change what was asked.
    arguments_json: str
    details_json: str = field(repr=False)
    result_json: str | None = field(default=None, repr=False)

    @property
    def arguments(self) -> dict[str, Any]:
        """A copy of the validated arguments, without hidden ones. An edit that awaits more approvals stands here."""
        edit = self.shown_edit if self.status == "pending" else None
        return self.original_arguments if edit is None else edit

    @property
    def original_arguments(self) -> dict[str, Any]:
        """The arguments as the model made the call."""
        return dict(json.loads(self.arguments_json))

    @property
    def edit(self) -> Mapping[str, Any] | None:
        """The arguments that a reviewer has put in their place, with any secret in clear."""
        latest = self.decision or next(reversed(self.votes), None)
        return latest.edited_args if latest else None

    @property
    def shown_edit(self) -> dict[str, Any] | None:
        """`edit`, with a mask over each secret."""
        edit = self.edit
        return None if edit is None else schemas.SchemaArguments(self.tool, self.schema, check=False).masked(edit)

    @property
    def votes(self) -> list[ApprovalDecision]:
        """The approvals of the present arguments so far, one for each person."""
        return [ApprovalDecision(**each) for each in self.details.get("votes", ())]

    @property
    def approvals_missing(self) -> int:
        """How many more people must approve it, at the least."""
        return missing(self.asks, self.votes) if self.status == "pending" else 0

    @property
    def can_remember(self) -> bool:
        """Whether an approval can give a standing grant: it has a user, and every rule that asked allows one."""
        return bool(self.user and self.asks) and all(ask.remember for ask in self.asks)

    @property
    def has_unjudged_edit(self) -> bool:
        """Whether the executor has yet to see which rules the edited call meets. Resuming the call does that."""
        # A store of the first format kept no such mark, and any edit in it may be unjudged.
        is_marked = self.details.get("unjudged", self.decision is not None and self.decision.edited_args is not None)
        return bool(is_marked) and self.status in ("pending", "approved")

    @property
    def awaits_reviewer(self) -> bool:
        """Whether it is pending, and nothing but a further answer can move it on."""
        return self.status == "pending" and not self.has_unjudged_edit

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
        """What each rule that asked said: about the edit, once that has been judged, and else about the call."""
        details = self.details
        asks = details.get("asks_of_edit") or details.get("asks", [{"summary": self.summary, "rule": "confirm"}])
        return [Ask(**each) for each in asks]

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
        return self.details.get("returned")

    @property
    def revision(self) -> int:
        """How many times the executor has put the request to its reviewers anew, as after an edit."""
        return int(self.details.get("revision", 0))

    @property
    def settlements(self) -> list[dict[str, Any]]:
        """What people found when its outcome was unknown: each an `outcome`, `reviewer`, `note` and time `at`."""
        return list(self.details.get("settlements", ()))

    def with_details(self, **changes: Any) -> ApprovalRequest:
        return replace(self, details_json=json.dumps(self.details | changes, default=str))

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
            "votes": [{"reviewer": vote.reviewer, "roles": list(vote.roles)} for vote in self.votes],
            "approvals_missing": self.approvals_missing,
            "can_remember": self.can_remember,
            "decision": self.decision and self.decision.to_dict() | {"edited_args": self.shown_edit},
            "settlements": self.settlements,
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
    type: Literal["requested", "voted", "approved", "denied", "expired"]
    request: ApprovalRequest

    @property
    def thread_id(self) -> str | None:
        return self.request.thread_id
