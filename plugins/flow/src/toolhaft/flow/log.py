"""A run's checkpoints, and its numbered entries in the store.

Each entry is claimed, so of two processes that try to move a run on from the same point, one succeeds. A recorded run
has an entry for its start and for each superstep; any other has entries only once it has paused.
"""

from __future__ import annotations

import hmac
import json
from collections.abc import Mapping, Sequence
from typing import Any

from toolhaft.errors import ApprovalAlreadyDecided, FlowError, ToolUsageError
from toolhaft.flow.plan import Plan
from toolhaft.flow.run import Run, Visit, require_same_flow
from toolhaft.flow.state import S
from toolhaft.store import Store

Entry = dict[str, Any]


class RunLog:
    def __init__(self, store: Store, space: str, length: int = 0) -> None:
        self._store = store
        self._space = space
        self._length = length
        self.records_steps = space.startswith("flow-run:")

    @classmethod
    def recorded(cls, store: Store, run_id: str) -> RunLog:
        return cls(store, f"flow-run:{run_id}")

    @classmethod
    def unrecorded(cls, store: Store, run: Run[Any]) -> RunLog:
        return cls(store, f"flow-pauses:{run.origin.key}")

    def read(self) -> list[Entry]:
        """All the entries. The next one written follows them."""
        entries = [json.loads(text) for text in self._store.records.items(self._space).values()]
        self._length = len(entries)
        return entries

    def append(self, kind: str, **entry: Any) -> None:
        if not self._store.records.claim(self._space, f"{self._length:012}", json.dumps({"kind": kind, **entry})):
            if kind == "started":
                raise ToolUsageError("a run with this id is already recorded; recover it, or give another run_id")
            raise ApprovalAlreadyDecided("this run has been resumed or recovered by someone else")
        self._length += 1

    def checkpoint(self, snapshot: Mapping[str, Any], has_moved: bool) -> str:
        """Note a pause, and give the signed text that resumes from it. If nothing moved, the last one still serves."""
        kind = "paused" if has_moved else "released"
        self.append(kind, step=snapshot["position"]["step"], visits=snapshot["finished"], pending=snapshot["pending"])
        body = {**snapshot, "store": self._store.id, "log": self._space, "entries": self._length}
        return json.dumps({**body, "signature": _signature(self._store, body)})

    @classmethod
    def reopen(cls, store: Store, plan: Plan[S], checkpoint: object) -> tuple[RunLog, Run[S]]:
        """The run that a checkpoint stands for, if the checkpoint is sound and unused."""
        body = _verified(store, plan, checkpoint)
        log, run = cls(store, body["log"]), Run.from_json(plan, body)
        entries = log.read()
        if len(entries) < body["entries"]:
            raise FlowError("the store no longer holds this checkpoint's run: it was pruned")
        later = entries[body["entries"] :]
        if later and (later[-1]["kind"] != "released" or any(entry["kind"] == "paused" for entry in later)):
            raise ApprovalAlreadyDecided(f"run {run.origin.run_id!r} has already been resumed from this checkpoint")
        replay(run, later)
        run.pending = body["pending"]
        return log, run


def replay(run: Run[Any], entries: Sequence[Entry]) -> None:
    """Bring `run` up to date with entries that were written after it was saved."""
    for entry in entries:
        visits = [Visit.from_json(run.plan, each) for each in entry.get("visits", ())]
        if entry["kind"] == "step":
            run.advance(visits)
        elif entry.get("step") == run.position.step:
            run.finished |= {visit.node: visit for visit in visits}
            run.pending = entry.get("pending", run.pending)


def _signature(store: Store, body: Mapping[str, Any]) -> str:
    # Reformatting, as a JSON column does, alters nothing.
    return store.sign(b"flow checkpoint\n" + json.dumps(body, sort_keys=True).encode())


def _verified(store: Store, plan: Plan[Any], checkpoint: object) -> dict[str, Any]:
    if not isinstance(checkpoint, str | bytes | Mapping):
        raise ToolUsageError(f"a checkpoint is the JSON text of a paused result, not {type(checkpoint).__name__}")
    try:
        text = checkpoint.removeprefix("\ufeff") if isinstance(checkpoint, str) else checkpoint
        body = dict(text if isinstance(text, Mapping) else json.loads(text))
        signature = body.pop("signature").encode()
        require_same_flow(plan, body)
        if not store.database.exists() or body["store"] != store.id:
            raise FlowError(f"the checkpoint was made with another store than the one at {store.database.name}")
        is_sound = hmac.compare_digest(signature, _signature(store, body).encode())
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise FlowError(f"this is not a flow checkpoint, or it was altered ({type(error).__name__}: {error})") from None
    if not is_sound:
        raise FlowError("the checkpoint was altered after it was made")
    return body
