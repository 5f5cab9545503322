"""The first stage: from what the model sent to a call whose arguments fit its tool."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from toolhaft.errors import InvalidArguments, ToolError, ToolUsageError
from toolhaft.execution import edits, identity
from toolhaft.execution.cut_off import void_reason
from toolhaft.execution.failures import Refused, failure_of, unexpected
from toolhaft.execution.policy import NOT_OFFERED
from toolhaft.tools import ToolContext, ToolResult, ToolSpec
from toolhaft.tools.reshape import set_path

if TYPE_CHECKING:
    from toolhaft.execution.invocation import Invocation
    from toolhaft.schema import Parsed
    from toolhaft.store import ApprovalRequest, Store


class Sent:
    """A call's arguments as they first arrived. They are part of its identity, whatever a reviewer edits later."""

    __slots__ = ("hidden", "reported", "source")

    def __init__(self, source: bytes) -> None:
        self.source = source
        self.hidden: Mapping[Any, Any] = {}
        self.reported: dict[str, Any] | None = None
        """For listeners: the arguments that were last accepted, taken before the tool can change them."""

    @property
    def canonical(self) -> str:
        return identity.canonical(self.source)


class ValidCall:
    """A call whose arguments fit its tool, as a policy sees it."""

    __slots__ = ("inputs", "invocation", "parsed", "policies", "request", "spec")

    spec: ToolSpec
    """The tool that is called."""
    request: ApprovalRequest | None
    """The approval that the call is about to run on, or None if nobody has approved it."""

    def __init__(self, invocation: Invocation, parsed: Parsed, request: ApprovalRequest | None = None) -> None:
        self.invocation = invocation
        self.spec = spec = invocation.spec
        self.request = request
        self.parsed = parsed
        self.policies = invocation.executor.rules.of_tool(spec)
        self.inputs = parsed if spec.arguments is spec.parameters.arguments else _with_bound(invocation, parsed)
        if invocation.executor.listeners:
            invocation.sent.reported = parsed.dump()

    @property
    def args(self) -> Any:
        """The validated arguments as attributes, with defaults and bound values. Each read gives a new copy."""
        return self.inputs.view()

    @property
    def arguments(self) -> dict[str, Any]:
        """The same as JSON values, with secrets masked."""
        return self.inputs.dump()

    @property
    def ctx(self) -> ToolContext:
        """Who is calling."""
        return self.invocation.ctx

    @property
    def store(self) -> Store:
        """The store of the executor's approvals, for a policy to keep its own records in."""
        return self.invocation.store

    @property
    def is_nested(self) -> bool:
        """Whether another tool is making this call, and waiting for it."""
        return any(not ancestor.spec.dispatcher for ancestor in self.invocation.ancestors())

    def hidden_keywords(self) -> dict[str, Any]:
        return {name: self.invocation.sent.hidden[name] for name in self.spec.parameters.injected.hidden}


def validate(invocation: Invocation, raw: Any, strict: bool = False) -> ValidCall:
    """Read the model's arguments and the hidden ones, or raise `Refused`."""
    spec = invocation.spec
    if reason := void_reason(raw):
        raise Refused(ToolResult.failure("invalid_arguments", reason))
    try:
        parsed = spec.arguments.parse(raw, strict)
        invocation.sent = Sent(parsed.source)
        if spec.bound or spec.parameters.injected.hidden:
            invocation.sent.hidden = _hidden_arguments(invocation)
        return ValidCall(invocation, parsed)
    except Exception as error:
        # What is wrong with the arguments would describe a tool that this caller is not to see.
        if isinstance(error, ToolError) and (policy := invocation.executor.rules.withholder(spec, invocation.ctx)):
            raise Refused(ToolResult.failure("blocked", NOT_OFFERED, rule=policy.name)) from None
        raise _refusal(error, spec.name) from None


def _hidden_arguments(invocation: Invocation) -> Mapping[Any, Any]:
    spec, ctx = invocation.spec, invocation.ctx
    named = {name: each.read(name, ctx) for name, each in spec.parameters.injected.hidden.items()}
    hidden = named | {path: each.read(path[-1], ctx) for path, each in spec.bound.items()}
    if invocation.executor.may_ask(spec):  # they are the host's own objects, and may change during the wait
        with suppress(TypeError):  # a read-only mapping, say, which cannot be copied
            return deepcopy(hidden)
    return hidden


def revalidate(call: ValidCall, source: str | bytes, seen: Mapping[str, Any], wanted: Mapping[str, Any]) -> ValidCall:
    """The call afresh, with the `wanted` arguments, or `Refused`.

    `seen` and `wanted` are in the form that reviewers see, and `source` is the input that gave `seen`.
    """
    sent = json.loads(source)

    def parse(raw: Any) -> Parsed:
        if (lost := next(edits.masks_in(raw), None)) and not any(edits.masks_in(sent)):
            raise InvalidArguments([(lost, "expected the secret itself, not its mask")])
        return call.spec.arguments.parse(raw)

    try:
        parsed = parse(raw := edits.as_sent(wanted, seen, sent))
        exact = edits.pinned(raw, wanted, parsed.dump())
        return ValidCall(call.invocation, parsed if exact == raw else parse(exact), call.request)
    except Exception as error:
        raise _refusal(error, call.spec.name) from None


def _refusal(error: Exception, tool: str) -> Exception:
    if isinstance(error, ToolUsageError):
        return error
    if isinstance(error, ToolError):
        return Refused(failure_of(error, tool))
    return Refused(unexpected(error, tool, "tool_error", "The tool failed while reading its arguments."))


def _with_bound(invocation: Invocation, parsed: Parsed) -> Parsed:
    """The function's arguments: the model's, with any that `replace(bind=...)` adds."""
    spec = invocation.spec
    merged = json.loads(parsed.source)
    for path in spec.bound:
        set_path(merged, path, identity.revealed(invocation.sent.hidden[path]))
    try:
        return spec.parameters.arguments.parse(merged)
    except InvalidArguments as error:
        for where, expected in error.problems:
            names = tuple(step for step in where if isinstance(step, str))
            if any(names[: len(path)] == path for path in spec.bound):
                raise ToolUsageError(f"tool {spec.name!r}: the value bound to {'.'.join(names)}: {expected}") from None
        raise
