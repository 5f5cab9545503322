"""What is recorded of a call, put together from its events."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from hashlib import sha256
from typing import Any, Literal, NamedTuple, TypeAlias

from cachetools import LRUCache

from toolhaft import Event

Verdict: TypeAlias = Literal["run", "ask", "blocked"]

LONGEST_TEXT = 20_000
"""A longer result or prompt is cut, and longer arguments are left out."""
# PostgreSQL cannot index a much longer one, and a write that can never succeed would hold up all that follow.
_LONGEST_NAME = 500
_OPEN_CALLS = 20_000
_REFUSALS = ("blocked", "limit", "invalid_arguments", "unknown_tool")
_AS_FIRST_MADE = ("parent_id", "started_at", "rule", "arguments", "roles", "prompt")


@dataclass(frozen=True, kw_only=True)
class Call:
    """One call, however many times it paused and was resumed. If a person was asked, its id is its request's."""

    id: str
    tool: str
    verdict: Verdict
    started_at: float
    updated_at: float
    parent_id: str | None = None
    rule: str | None = None
    outcome: str | None = None
    """`ok`, `interrupted` or a kind of failure. None until the call has first ended."""
    duration: float | None = None
    arguments: dict[str, Any] | None = None
    edited_args: dict[str, Any] | None = None
    result: str | None = None
    cut: bool = False
    prompt: str | None = None
    roles: Sequence[str] | None = None
    request_id: str | None = None
    reviewers: Sequence[str | None] | None = None
    reason: str | None = None
    grant_id: str | None = None

    def merged(self, other: Call) -> Call:
        """All that both know. Processes write in any order, and a write may be repeated."""
        by_start = sorted([self, other], key=lambda call: call.started_at)
        by_news = sorted([other, self], key=lambda call: call.updated_at, reverse=True)
        known: dict[str, Any] = {}
        for name in (each.name for each in fields(self)):
            values = (getattr(call, name) for call in (by_start if name in _AS_FIRST_MADE else by_news))
            known[name] = next((value for value in values if value is not None), None)
        return replace(Call(**known), cut=self.cut or other.cut)


class Origin(NamedTuple):
    """The run that a call belongs to."""

    id: str
    run_id: str | None
    thread_id: str | None
    tenant: str | None
    user: str | None


@dataclass
class _Passage:
    """What earlier events have told of one passage through the executor."""

    request_id: str | None = None
    nested_request_id: str | None = None
    grant: dict[str, Any] | None = None
    is_own_run: bool = False


class CallReader:
    """Turns events into calls. It is for one thread."""

    TYPES = frozenset(
        ["call.started", "call.finished", "call.interrupted", "grant.used", "approval.requested", "approval.decided"]
    )

    def __init__(self) -> None:
        self._passages: LRUCache[str, _Passage] = LRUCache(_OPEN_CALLS)

    def read(self, event: Event) -> tuple[Origin, Call] | None:
        passage = self._passages.setdefault(event.id, _Passage(is_own_run=event.run_id == event.id))
        if (facts := self._facts(event, passage)) is None:
            return None
        facts.setdefault("verdict", "ask" if passage.request_id else "run")
        cut = False
        for name in ("arguments", "edited_args"):
            text = json.dumps(facts.get(name), default=str, ensure_ascii=False)
            facts[name] = json.loads(text, parse_constant=str) if len(text) <= LONGEST_TEXT else None
            cut |= len(text) > LONGEST_TEXT
        if (result := facts.get("result")) and len(result) > LONGEST_TEXT:
            facts["result"], cut = result[:LONGEST_TEXT], True
        parent = self._passages.get(event.parent_id or "")
        return self._origin(event), Call(
            id=passage.request_id or event.id,
            parent_id=(parent and parent.request_id) or event.parent_id,
            tool=event.name,
            started_at=event.time - facts.get("duration", 0),
            updated_at=event.time,
            prompt=_text(event.prompt),
            request_id=passage.request_id,
            cut=cut,
            **(passage.grant or {}) | facts,
        )

    def _facts(self, event: Event, passage: _Passage) -> dict[str, Any] | None:
        data = event.data
        if (request_id := data.get("request_id")) and (parent := self._passages.get(event.parent_id or "")):
            parent.nested_request_id = request_id
        # A dispatcher's result carries the request of the call that it made.
        if request_id not in (None, passage.nested_request_id):
            passage.request_id = request_id
        match event.type:
            case "grant.used":
                passage.grant = {"grant_id": data["grant_id"], "reviewers": [data["reviewer"]], "rule": data["rule"]}
            case "approval.requested":
                return {"arguments": data["arguments"], "rule": data["rule"]}
            case "approval.decided":
                facts = {name: data[name] for name in ("rule", "reviewers", "reason", "edited_args")}
                # A framework that asks ahead of a call does not make one that is denied.
                return facts if data["approved"] else facts | {"reviewers": [data["reviewer"]], "outcome": "denied"}
            case "call.interrupted" if not data["paused"]:
                return {"outcome": "interrupted", "duration": data["duration"]}
            case "call.finished" if not data["replayed"]:
                facts = {name: data[name] for name in ("duration", "arguments", "roles", "result")}
                facts["outcome"] = data["kind"] or "ok"
                if passage.request_id or (data["kind"] == "denied" and not data["ran"]):
                    return facts | {"verdict": "ask", "rule": data["rule"]}
                if data["kind"] in _REFUSALS and not data["ran"]:
                    return facts | {"verdict": "blocked", "rule": data["rule"]}
                return facts
        return None

    def _origin(self, event: Event) -> Origin:
        run_id, thread_id, tenant, user = map(_text, (event.run_id, event.thread_id, event.tenant, event.user))
        first = self._passages.get(event.run_id or event.id)
        # Where nothing names a run, each call is a run to the executor. In a thread, one request is a truer unit.
        if thread_id and first and first.is_own_run:
            run_id, name = None, [thread_id, event.prompt]
        else:
            name = [run_id or event.id]
        digest = sha256(json.dumps([tenant, user, *name], default=str).encode()).hexdigest()
        return Origin(f"run_{digest[:24]}", *map(_short, (run_id, thread_id, tenant, user)))


def _short(name: str | None) -> str | None:
    """The mark keeps a tenant whose name is cut apart from one that has the shorter name."""
    return f"{name[:_LONGEST_NAME]}…" if name and len(name) > _LONGEST_NAME else name


def _text(value: object) -> str | None:
    """A host may number its users, and no database takes half of a surrogate pair."""
    return None if value is None else str(value)[:LONGEST_TEXT].encode(errors="replace").decode()
