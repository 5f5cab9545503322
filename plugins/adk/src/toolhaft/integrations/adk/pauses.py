"""A paused run, kept in an event of its session and signed by the store."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from google.adk.events import Event

from toolhaft.errors import ApprovalAlreadyDecided
from toolhaft.flow import Run, Runtime
from toolhaft.integrations.adk.answers import seal, unseal
from toolhaft.store import Store

_KEY = "toolhaft_paused_run"
_PAUSE = "toolhaft.adk.pause/1"


@dataclass(frozen=True)
class Pause:
    """It serves one resume, which claims it in the store."""

    run: Run[Any]
    id: str

    @classmethod
    def of(cls, run: Run[Any]) -> Pause:
        return cls(run, uuid4().hex)

    @classmethod
    def from_event(cls, event: Event, runtime: Runtime[Any]) -> Pause:
        sealed = (event.custom_metadata or {})[_KEY]
        saved = unseal(runtime.store, _PAUSE, f"{event.invocation_id} {event.node_info.path}", sealed, "paused run")
        return cls(Run.from_json(runtime.plan, saved["run"]), saved["id"])

    def to_event(self, store: Store, invocation_id: str, node_path: str) -> Event:
        saved = {"id": self.id, "run": self.run.to_json()}
        return Event(custom_metadata={_KEY: seal(store, _PAUSE, f"{invocation_id} {node_path}", saved)})

    def claim(self, store: Store) -> None:
        # Kept through pruning, as the session may outlive the store's other records.
        if not store.records.claim("adk-resumes", self.id, keep=True):
            raise ApprovalAlreadyDecided(f"run {self.run.origin.run_id!r} was already resumed from this pause")

    def release(self, store: Store) -> None:
        store.records.delete("adk-resumes", self.id)


def pause_events(events: Sequence[Event]) -> Iterator[Event]:
    """The events that hold a pause, newest first."""
    return (event for event in reversed(events) if _KEY in (event.custom_metadata or ()))
