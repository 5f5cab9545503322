"""The format of a policy file."""

from __future__ import annotations

from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema, field_validator

from toolhaft.policy.provenance import Entry
from toolhaft.policy.sections import Duration, Name, Names, Section, as_list

Scope = Literal["tenant", "user", "thread", "tool"]
Detector = Literal["email", "card", "iban", "phone"]
Tools = Annotated[Names, Field(min_length=1)]


def _without_bool(value: Any) -> Any:
    """`true` as the word that it was, and not as 1."""
    return str(value).lower() if isinstance(value, bool) else value


Cel = Annotated[str, BeforeValidator(_without_bool, json_schema_input_type=str | bool | float)]


class RememberSection(Section):
    """The bounds within which a reviewer may let like calls run unasked."""

    vary: Names = ()
    """The arguments that may differ freely, as dotted paths."""
    at_most: Names = ()
    """The arguments that may be no greater than was approved. All others must be equal."""
    seconds: Duration = Field(alias="for")
    """How long a grant lasts, such as 8h."""


class Clause(Section):
    """What rules and limits have in common."""

    id: Name
    """Names it in results, requests and events."""
    tools: Tools
    """Tool names, patterns such as get_*, and groups such as @refunds."""
    reason: str = ""
    """What the model reads of a refusal, or the reviewer of a question."""
    approvals: Annotated[int, BeforeValidator(_without_bool)] = Field(1, ge=1)
    """How many different people must approve. Only with then: ask."""
    reviewers: Names = ()
    """Roles, one of which each of those people must have. Only with then: ask."""


class RuleSection(Clause):
    """Allows, asks about or denies the calls that it matches."""

    when: Cel = "true"
    """A CEL condition over args, tool, tenant, user and roles."""
    then: Literal["allow", "ask", "deny"]
    """What becomes of a matching call. The strictest matching rule wins."""
    remember: RememberSection | None = None
    """Lets a reviewer give a standing grant. Only with then: ask."""

    @field_validator("remember", mode="before")
    @classmethod
    def _not_blank(cls, value: Any) -> Any:
        if value is None:
            raise ValueError("it has no value")
        return value


class LimitSection(Clause):
    """Counts calls, or adds up an amount, over a sliding window."""

    sum: Cel = "1"
    """A CEL expression for what one call spends, such as args.amount. Without it, calls are counted."""
    max: Annotated[Decimal, WithJsonSchema({"type": ["number", "string"], "minimum": 0})] = Field(ge=0, lt=10**30)
    """The most that the window may hold."""
    per: Annotated[tuple[Scope, ...], BeforeValidator(as_list, json_schema_input_type=Scope | list[Scope])] = ()
    """What has a budget of its own. Without it, all callers share one."""
    window: Duration
    """How far back calls count, such as 1d."""
    then: Literal["deny", "ask"] = "deny"
    """What becomes of a call that is over the limit."""


class RedactSection(Section):
    """What is taken out of results."""

    fields: Names = ()
    """Names of fields, at any depth. A dotted path names a field inside another."""
    detect: Annotated[
        tuple[Detector, ...], BeforeValidator(as_list, json_schema_input_type=Detector | list[Detector])
    ] = ()
    """The kinds of personal data to find in any text."""
    regions: Names = ("US", "GB")
    """The countries whose phone numbers are found even when they have no country code."""


class PolicyFile(Section):
    """A Toolhaft policy file."""

    version: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)]
    """The version of this format."""
    default: Literal["allow", "ask", "deny"]
    """What becomes of a call that no allow rule matches."""
    groups: dict[Name, Tools] = Field(default_factory=dict)
    """Named lists of tools, which the rest of the file uses as @name."""
    rules: tuple[RuleSection, ...] = ()
    """Who may call what, and which calls need approval. Their order does not matter."""
    limits: tuple[LimitSection, ...] = ()
    """Rate limits and budgets."""
    redact: RedactSection = Field(default_factory=RedactSection)
    """What is taken out of results."""
    provenance: dict[Name, Entry] | None = None
    """For each tool, pattern or group: what its results are trusted in, and which of its arguments are checked."""

    @field_validator("groups", "rules", "limits", "redact", "provenance", mode="before")
    @classmethod
    def _empty_if_blank(cls, value: Any, info: Any) -> Any:
        """A heading whose entries are all commented out is an empty section."""
        if value is None:
            return () if info.field_name in ("rules", "limits") else {}
        return value
