"""Puts recorded calls to today's rules, with each tool's recorded result in place of running it."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from toolhaft import (
    ApprovalDecision,
    ApprovalRequest,
    CallbackApproval,
    Executor,
    Policy,
    ToolContext,
    ToolRegistry,
    ToolResult,
    ToolSpec,
    ValidCall,
)
from toolhaft.errors import ToolUsageError
from toolhaft.execution import Proceed
from toolhaft.tools import ToolLike


class Replay:
    """One run, made again under an executor's rules. The tests that `toolhaft runs export` writes use it.

    Validators, guards and policies run, on a store in memory and with no listener. No tool does, nor its dependencies.
    """

    def __init__(self, tools: Iterable[ToolLike], executor: Executor, ctx: ToolContext) -> None:
        self._tools = ToolRegistry(tools)
        self._executor = executor.replace(store=":memory:", listeners=[])
        # Limits and provenance remember conversations in the process too, so each replay is a new one.
        fresh = f"replay-{uuid.uuid4().hex}"
        self._ctx = ctx.replace(run_id=fresh, thread_id=fresh)

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any],
        *,
        result: str | None = None,
        approved: bool = False,
        edited_args: Mapping[str, Any] | None = None,
        prompt: str | None = None,
        roles: Sequence[str] | None = None,
    ) -> tuple[str, str | None]:
        """The call's verdict, `run`, `ask` or `blocked`, and the rule that asked or refused.

        If it asks, it is approved with `edited_args` or denied, as `approved` says. If it may then run, later calls
        are judged as though it had returned `result`. `prompt` and `roles` take the place of the context's.
        """
        if (spec := self._tools.get(name)) is None:
            raise ToolUsageError(f"the run called {name!r}, which is not among the tools that the replay was given")
        changed: dict[str, Any] = {"prompt": prompt, "roles": roles}
        ctx = self._ctx.replace(**{name: value for name, value in changed.items() if value is not None})
        if spec.dispatcher:  # no policy surrounds it, so nothing could stand in for it
            verdict = self._executor.check_sync(spec, arguments, ctx)
            return verdict.outcome, verdict.rule
        stand_in = _StandIn(result, approved, edited_args)
        executor = self._executor.replace(approval=CallbackApproval(stand_in.decide), policies=[stand_in])
        outcome = executor.run_sync(spec, _without_defaults(spec, arguments), ctx)
        if stand_in.asked_by is not None:
            return "ask", stand_in.asked_by
        return ("run", None) if stand_in.has_answered else ("blocked", outcome.rule)


class _StandIn(Policy):
    """Answers for one call's reviewers and for its tool. It is the last policy, so all the others surround it."""

    def __init__(self, result: str | None, approved: bool, edited_args: Mapping[str, Any] | None) -> None:
        self._result, self._approved, self._edited_args = result, approved, edited_args
        self.asked_by: str | None = None
        self.has_answered = False

    def decide(self, request: ApprovalRequest) -> ApprovalDecision:
        self.asked_by = self.asked_by or request.rule
        if not self._approved or request.returned:
            return ApprovalDecision.deny()
        roles = [role for ask in request.asks for role in ask.reviewers]
        edit = None if request.votes else self._edited_args
        return ApprovalDecision.approve(edit, f"replayed reviewer {len(request.votes) + 1}", roles=roles)

    async def wrap(self, call: ValidCall, proceed: Proceed) -> ToolResult:
        self.has_answered = True
        return ToolResult(_value_of(self._result))


def _value_of(text: str | None) -> Any:
    """What a tool returned, from the text that the model read of it: JSON, perhaps with a note after it."""
    if text and text[0] in "{[":
        try:
            value, end = json.JSONDecoder().raw_decode(text)
        except (ValueError, RecursionError):
            return text
        return value if text[end:] == "" or text.startswith("\n\n[", end) else text
    return text


def _without_defaults(spec: ToolSpec, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Recorded arguments have their defaults filled in, and provenance trusts a default only if it was left out."""
    schemas = spec.schema.get("properties", {})
    defaults = {name: it["default"] for name, it in schemas.items() if isinstance(it, dict) and "default" in it}
    required = spec.schema.get("required", ())
    return {name: value for name, value in arguments.items() if name in required or defaults.get(name, ...) != value}
