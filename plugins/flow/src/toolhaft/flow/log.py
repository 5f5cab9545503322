"""A run's numbered entries in the store.

Each entry is claimed, so of two processes that try to move a run on from the same point, one succeeds. A recorded run
has entries from its start, and any other from its first pause. Their kinds are:

- `started`: the run as it began.
- `step`: the visits of a whole superstep.
- `unsaved`: a superstep that could not be saved, or came after one.
- `paused`: a new checkpoint was given out, so earlier ones are used up.
- `resumed`: a process has taken the run, and this is its heartbeat.
- `released`: it has let go, and the last checkpoint still serves.
- `finished`: it has taken the run to its end.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from toolhaft.errors import ApprovalAlreadyDecided, FlowError, ToolUsageError
from toolhaft.flow import checkpoints
from toolhaft.flow.heartbeat import Heartbeat
from toolhaft.flow.plan import Plan
from toolhaft.flow.run import Origin, Run, Visit
from toolhaft.flow.state import S
from toolhaft.store import Store

Entry = dict[str, Any]

_UNRECORDED = "flow-pauses:"


class RunLog:
    def __init__(self, store: Store, space: str, length: int = 0) -> None:
        self.store = store
        self._space = space
        self._length = length
        self._is_recorded = not space.startswith(_UNRECORDED)
        self._has_gap = False

    @classmethod
    def unrecorded(cls, store: Store, run: Run[Any]) -> RunLog:
        return cls(store, _UNRECORDED + run.origin.key)

    @classmethod
    def start(cls, store: Store, run: Run[Any]) -> RunLog:
        """Record a new run, unless its tenant has one of that id."""
        origin = run.origin
        log = cls(store, _older_spaces(store, origin.run_id).get(origin.tenant) or _space(origin.tenant, origin.run_id))
        log._list_tenant(origin)
        log.append("started", run=run.to_json())
        return log

    @classmethod
    def find(cls, store: Store, run_id: str, tenant: str | None) -> RunLog:
        """The log of a tenant's recorded run. A host that names no tenant also finds a run that only one has."""
        spaces = _older_spaces(store, run_id)
        for each in [tenant] if tenant is not None else [None, *store.records.items(_tenants_space(run_id))]:
            if store.records.get(space := _space(each, run_id), _name(0)):
                spaces[each] = space
        if tenant in spaces:
            return cls(store, spaces[tenant])
        if tenant is not None or not spaces:
            whose = "" if tenant is None else f" of tenant {tenant!r}"
            raise FlowError(f"no run {run_id!r}{whose} is recorded in the store at {store.database.name}")
        if len(spaces) > 1:
            raise ToolUsageError(f"{len(spaces)} tenants have a run {run_id!r}; say which tenant's to carry on")
        return cls(store, spaces.popitem()[1])

    @classmethod
    async def reopen(cls, store: Store, plan: Plan[S], checkpoint: object) -> tuple[RunLog, Run[S]]:
        """The run that a checkpoint stands for, if the checkpoint is sound and no living process has used it."""
        body = await store.database.offload(checkpoints.verify, store, plan, checkpoint)
        log, run = cls(store, body["log"], body["entries"] - 1), Run.from_json(plan, body)
        if not (entries := await store.database.offload(log.read_on)):
            raise FlowError("the store no longer holds this checkpoint's run: it was pruned")
        if (later := entries[1:]) and not await log._was_let_go(later):
            raise ApprovalAlreadyDecided(f"run {run.origin.run_id!r} has already been resumed from this checkpoint")
        replay(run, later)
        run.pending = body["pending"]
        return log, run

    async def _was_let_go(self, entries: Sequence[Entry]) -> bool:
        """Whether the resumes that wrote `entries` failed, got nowhere or died."""
        if any(entry["kind"] in ("paused", "finished") for entry in entries):
            return False
        if entries[-1]["kind"] == "released":
            return True
        # Version 0.1.0 wrote neither a heartbeat nor an end, so its resume may have finished.
        heartbeat = next((each.get("heartbeat") for each in reversed(entries) if each["kind"] == "resumed"), None)
        return heartbeat is not None and await Heartbeat.has_died(self.store, heartbeat, self._next_entry)

    def read_on(self) -> list[Entry]:
        """The entries that this process has not seen. The next one written follows them."""
        entries = []
        while entry := self._next_entry():
            entries.append(json.loads(entry))
            self._length += 1
        return entries

    def append(self, kind: str, **entry: Any) -> None:
        if not self.store.records.claim(self._space, _name(self._length), json.dumps({"kind": kind, **entry})):
            if kind == "started":
                raise ToolUsageError("a run with this id is already recorded; recover it, or give another run_id")
            raise ApprovalAlreadyDecided("this run has been resumed or recovered by someone else")
        self._length += 1

    def take(self, run: Run[Any]) -> Heartbeat:
        """Claim the run for this process, which must keep the heartbeat going for as long as it holds the run."""
        heartbeat = Heartbeat(self.store)
        self._list_tenant(run.origin)
        self.append("resumed", heartbeat=heartbeat.id)
        return heartbeat

    def record_step(self, plan: Plan[Any], visits: Sequence[Visit]) -> None:
        try:
            saved = [visit.to_json(plan) for visit in visits]
        except FlowError:
            # After its last pause, a run that is not recorded may hold values with no JSON form.
            if self._is_recorded:
                raise
            self._has_gap = True
        if self._has_gap:
            self.append("unsaved")
        else:
            self.append("step", visits=saved)

    def release(self, run: Run[Any]) -> None:
        """Let go after a failure."""
        # If the superstep failed as a whole, its nodes must run again once they are mended.
        kept = run.finished.values() if run.todo and len(run.finished) < len(run.position.ready) else ()
        self.append("released", step=run.position.step, visits=[visit.to_json(run.plan) for visit in kept])

    def checkpoint(self, run: Run[Any], has_moved: bool) -> str:
        """Note a pause, and give the signed text that resumes from it. If nothing moved, the last one still serves."""
        saved, kind = run.to_json(), "paused" if has_moved else "released"
        self.append(kind, step=run.position.step, visits=saved["finished"], pending=run.pending)
        return checkpoints.sign(self.store, {**saved, "log": self._space, "entries": self._length})

    def _next_entry(self) -> str | None:
        return self.store.records.get(self._space, _name(self._length))

    def _list_tenant(self, origin: Origin) -> None:
        """Lets `find` reach the run by its id alone. Each resume writes it again, so it is not pruned too early."""
        if self._is_recorded and origin.tenant is not None:
            self.store.records.put(_tenants_space(origin.run_id), {origin.tenant: ""})


def replay(run: Run[Any], entries: Sequence[Entry]) -> None:
    """Bring `run` up to date with entries that were written after it was saved."""
    for entry in entries:
        visits = [Visit.from_json(run.plan, each) for each in entry.get("visits", ())]
        if entry["kind"] == "step":
            run.advance(visits)
        elif entry.get("step") == run.position.step:
            run.finished |= {visit.node: visit for visit in visits}
            run.pending = entry.get("pending", run.pending)


def _name(number: int) -> str:
    return f"{number:012}"


def _space(tenant: str | None, run_id: str) -> str:
    # Pruning spares a space that ends with the id of an unfinished run.
    return f"flow-run/{sha256(json.dumps(tenant).encode()).hexdigest()[:32]}:{run_id}"


def _tenants_space(run_id: str) -> str:
    return f"flow-tenants:{run_id}"


def _older_spaces(store: Store, run_id: str) -> dict[str | None, str]:
    """Where version 0.1.0 recorded a run of this id, by its tenant. It had one space for all tenants."""
    started = store.records.get(space := f"flow-run:{run_id}", _name(0))
    return {json.loads(started)["run"]["origin"]["tenant"]: space} if started else {}
