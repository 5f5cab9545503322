"""A paused run, kept in an event of its session and signed by the store."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from google.adk.events import Event

from toolhaft.errors import ApprovalAlreadyDecided
from toolhaft.execution import mint_id
from toolhaft.flow import Heartbeat, Run, Runtime
from toolhaft.integrations.adk.answers import seal, unseal
from toolhaft.store import Store

_KEY = "toolhaft_paused_run"
_PAUSE = "toolhaft.adk.pause/1"
_CLAIMS = "adk-resumes"
_USED = ""


@dataclass(frozen=True)
class Pause:
    """It serves one resume, which claims it in the store."""

    run: Run[Any]
    id: str

    @classmethod
    def of(cls, run: Run[Any]) -> Pause:
        return cls(run, mint_id())

    @classmethod
    def from_event(cls, event: Event, runtime: Runtime[Any]) -> Pause:
        sealed = (event.custom_metadata or {})[_KEY]
        saved = unseal(runtime.store, _PAUSE, f"{event.invocation_id} {event.node_info.path}", sealed, "paused run")
        return cls(Run.from_json(runtime.plan, saved["run"]), saved["id"])

    def to_event(self, store: Store, invocation_id: str, node_path: str) -> Event:
        saved = {"id": self.id, "run": self.run.to_json()}
        return Event(custom_metadata={_KEY: seal(store, _PAUSE, f"{invocation_id} {node_path}", saved)})

    async def claim(self, store: Store) -> Claim:
        """Take the pause, unless it is used up or a living process has it."""
        heartbeat = Heartbeat(store)
        for deaths in count():
            claim = Claim(store, self.id, deaths, heartbeat)
            # Kept through pruning, as the session may outlive the store's other records.
            if await store.records.aclaim(_CLAIMS, claim.name, heartbeat.id, keep=True):
                return claim
            if not await claim.was_abandoned():
                break
        raise ApprovalAlreadyDecided(f"run {self.run.origin.run_id!r} was already resumed from this pause")


@dataclass(frozen=True)
class Claim:
    """One resume's hold on a pause. Its record has the id of its heartbeat, until the pause is used up."""

    store: Store
    pause_id: str
    deaths: int
    """How many earlier resumes died while they held the pause."""
    heartbeat: Heartbeat

    @property
    def name(self) -> str:
        return f"{self.pause_id}/{self.deaths}" if self.deaths else self.pause_id

    async def was_abandoned(self) -> bool:
        """Whether the process that has this claim died."""
        if await self._is_overtaken():
            return True
        read = partial(self.store.records.get, _CLAIMS, self.name)
        holder = await self.store.database.offload(read)
        return bool(holder and await Heartbeat.has_died(self.store, holder, lambda: read() != holder))

    async def require_held(self) -> None:
        if await self._is_overtaken():
            raise ApprovalAlreadyDecided("this run has been resumed by someone else")

    async def use_up(self) -> None:
        await self.require_held()
        await self.store.records.aput(_CLAIMS, {self.name: _USED}, keep=True)

    async def release(self) -> None:
        await self.require_held()
        await self.store.records.adelete(_CLAIMS, self.name)

    async def _is_overtaken(self) -> bool:
        return await self.store.records.aget(_CLAIMS, f"{self.pause_id}/{self.deaths + 1}") is not None


def pause_events(events: Sequence[Event]) -> Iterator[Event]:
    """The events that hold a pause, newest first."""
    return (event for event in reversed(events) if _KEY in (event.custom_metadata or ()))
