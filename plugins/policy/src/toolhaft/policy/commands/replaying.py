"""Judges the calls in an audit trail again, in their order and at their times."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import AwareDatetime, BaseModel, ConfigDict

from toolhaft import Blocked, LimitReached, ToolContext, ToolRegistry
from toolhaft.policy.commands.trial import Outcome, Trial
from toolhaft.policy.document import PolicyError
from toolhaft.policy.file_policy import FilePolicy, load_policy
from toolhaft.policy.limits import Bill

_NOT_REPLAYED = ("provenance", "max_calls", "recursion_limit", "store")
"""Rules that turn on what a trail does not hold."""


class Change(NamedTuple):
    """A recorded call that the file would treat differently."""

    time: str
    tenant: str | None
    user: str | None
    tool: str
    was: str
    now: str
    rule: str | None
    arguments: Any


class _Data(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: str | None = None
    rule: str | None = None
    replayed: bool = False
    request_id: str | None = None
    arguments: dict[str, Any] | None = None
    roles: list[str] | None = None


class _Event(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    version: int
    type: str
    name: str
    id: str
    time: AwareDatetime
    tenant: str | None = None
    user: str | None = None
    thread_id: str | None = None
    data: _Data


class Replay:
    """`ctx` gives the roles of calls that were recorded with none, and any configurable values."""

    def __init__(self, policy: FilePolicy, registry: ToolRegistry, ctx: ToolContext) -> None:
        # A trail has no prompts, so provenance would ask about everything.
        judged = {
            key: value for key, value in policy.ruleset.document.data.items() if key not in ("provenance", "limits")
        }
        self._trial, self._ruleset, self._ctx = Trial(load_policy(judged), registry), policy.ruleset, ctx
        self.judged = 0
        self.skipped: Counter[str] = Counter()

    def changes(self, trail: Path) -> Iterator[Change]:
        granted: set[str] = set()
        requests: set[str] = set()
        for event in self._events(trail):
            data = event.data
            if event.type == "grant.used":
                granted.add(event.id)
            if event.type != "call.finished" or data.arguments is None or data.replayed:
                continue
            was, ran = _recorded(event, event.id in granted)
            if was is None:
                self.skipped[f"the rule {data.rule} turns on what a trail does not record"] += 1
                continue
            is_repeat = data.request_id in requests
            requests.update(filter(None, [data.request_id]))
            if is_repeat and not ran:
                continue
            outcome = self._judge(event, was_approved=ran and was == "ask", is_repeat=is_repeat)
            if outcome.verdict == "invalid":
                self.skipped[f"{event.name}: {outcome.reason}"] += 1
            elif not is_repeat:
                self.judged += 1
                if outcome.verdict != was:
                    time = event.time.astimezone(UTC).isoformat(timespec="seconds")
                    who = (event.tenant, event.user, event.name)
                    yield Change(time, *who, was, outcome.verdict, outcome.rule, data.arguments)

    def _judge(self, event: _Event, *, was_approved: bool, is_repeat: bool) -> Outcome:
        """The verdict, with the limits as the calls before this one would have left them."""
        ctx = self._ctx.replace(tenant=event.tenant, user=event.user, thread_id=event.thread_id)
        if event.data.roles is not None:
            ctx.roles = event.data.roles
        outcome = self._trial.judge(event.name, event.data.arguments, ctx)
        if (call := outcome.call) is None or outcome.verdict not in ("allow", "ask"):
            return outcome
        rules, limits, _ = self._ruleset.for_tool(call.spec)
        try:
            bill = Bill(limits, call, rules.facts(call), event.time.timestamp())
            if asks := bill.review([]):
                outcome = Outcome("ask", ", ".join([*outcome.rules, *(str(ask.rule) for ask in asks)]))
            if was_approved or (outcome.verdict == "allow" and not is_repeat):
                bill.spend(self._ruleset.windows, is_approved=True)
        except Blocked as refusal:
            return Outcome("limit" if isinstance(refusal, LimitReached) else "deny", refusal.rule)
        return outcome

    def _events(self, trail: Path) -> Iterator[_Event]:
        found = 0
        with trail.open("rb") as lines:
            for line in filter(bytes.strip, lines):
                try:
                    event = _Event.model_validate(json.loads(line))
                except ValueError:
                    self.skipped["a line that is not an event"] += 1
                    continue
                if event.version != 1:
                    raise PolicyError(f"{trail} has format {event.version}, and this release reads format 1")
                found += 1
                yield event
        if self.skipped and not found:
            raise PolicyError(f"{trail} is not an audit trail: none of its lines is an event")


def _recorded(event: _Event, was_granted: bool) -> tuple[str | None, bool]:
    """The verdict that the call got, and whether its tool ran."""
    data = event.data
    is_refused = data.kind in ("blocked", "limit") and data.rule != event.name  # else the tool itself raised it
    is_unanswered = data.kind in ("denied", "pending", "outcome_unknown")
    if data.request_id or was_granted or is_unanswered:
        only_provenance = all(rule.startswith("provenance") for rule in (data.rule or "grant").split(", "))
        return "allow" if only_provenance else "ask", not (is_refused or is_unanswered)
    if not is_refused:
        return "allow", True
    if (data.rule or "").startswith(_NOT_REPLAYED):
        return None, False
    return "deny" if data.kind == "blocked" else "limit", False
