"""Where a run stands, and how one superstep moves it on. All of this is deterministic and does no I/O."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple

from toolhaft.errors import FlowError, FlowLoopExceeded
from toolhaft.flow.frozen import freeze
from toolhaft.flow.merge import MergeRule
from toolhaft.flow.plan import END, START, Plan
from toolhaft.flow.state import S, Values

if TYPE_CHECKING:
    from toolhaft.store import ApprovalRequest

FORMAT_VERSION = 1
"""The version of the format of checkpoints and logs."""


@dataclass(frozen=True)
class FlowResult(Generic[S]):
    """How a run ended, or where it stopped. `state` and `visits` are as of the last whole superstep."""

    status: Literal["done", "paused", "denied"]
    state: S
    visits: dict[str, int]
    """How often each node has finished, over all the resumes of this run."""
    run_id: str
    pending: list[ApprovalRequest] = field(default_factory=list)
    checkpoint: str | None = field(default=None, repr=False)
    """JSON text that `FlowRunner.resume` takes. None where a framework holds the run."""
    reason: str | None = None
    """Why it was denied."""


class Origin(NamedTuple):
    """Whose run it is. It stays the same over every resume."""

    run_id: str
    key: str
    """Random, and so different for each run, even where a host reuses a run id."""
    tenant: str | None = None
    user: str | None = None
    thread_id: str | None = None
    roles: Sequence[str] | None = None
    """The roles that the user had when the run began, if the host gave any."""

    @property
    def space(self) -> str:
        """Where the store keeps what this run's nodes remember."""
        return f"flow-nodes:{self.key}"


class Outcome(NamedTuple):
    """The part of a finished visit that scheduling needs. It is all JSON values."""

    node: str
    chosen: Sequence[str] = ()
    """What its route chose."""
    replaced: Sequence[str] = ()
    """The fields that no other node of the superstep may replace."""
    denial: str | None = None


@dataclass(slots=True)
class Visit:
    """What came of starting a node once: it finished, it was denied, or it is paused."""

    node: str
    writes: Values = field(default_factory=dict)
    chosen: Sequence[str] = ()
    edits: Values | None = None
    """What a reviewer replaced at its gate. These come before any write."""
    pending: Sequence[str] = ()
    """The ids of the requests that it is paused at."""
    denial: str | None = None
    is_merged: bool = False
    """Its writes are in the run's values already."""

    def outcome(self, plan: Plan[Any]) -> Outcome:
        """What scheduling needs of it."""
        replaced = [name for name in self.writes if name in plan.state.replaced]
        if self.edits:
            replaced += [name for name in self.edits if name not in replaced]
        return Outcome(self.node, self.chosen, replaced, self.denial)

    def to_json(self, plan: Plan[Any]) -> dict[str, Any]:
        """The visit as JSON values."""
        data: dict[str, Any] = {"node": self.node, "writes": plan.state.dump(self.writes)}
        if self.chosen:
            data["chosen"] = list(self.chosen)
        if self.edits:
            data["edits"] = plan.state.dump(self.edits)
        if self.pending:
            data["pending"] = list(self.pending)
        if self.denial is not None:
            data["denial"] = self.denial
        return data

    @classmethod
    def from_json(cls, plan: Plan[Any], data: Mapping[str, Any]) -> Visit:
        """The visit that `to_json` described."""
        return cls(**{**data, **{key: plan.state.load(data[key]) for key in ("writes", "edits") if key in data}})


@dataclass(slots=True)
class Position:
    """Which nodes run next. `Position(**position.to_json())` makes it again."""

    step: int = 0
    """START is step 0."""
    ready: list[str] = field(default_factory=lambda: [START])
    """The nodes of this superstep, by name. When there are none, the run is over."""
    waiting: list[str] = field(default_factory=list)
    """Joins that have been reached, and wait for another branch."""
    loops: dict[str, int] = field(default_factory=dict)
    visits: dict[str, int] = field(default_factory=dict)
    denial: str | None = None

    def advance(self, plan: Plan[Any], outcomes: Sequence[Outcome]) -> None:
        """Move to the next superstep, given the outcome of each node of this one."""
        if len(outcomes) > 1:
            plan.state.refuse_conflicts((outcome.node, outcome.replaced) for outcome in outcomes)
        due = set(self.waiting)
        for name, chosen, _, denial in outcomes:
            if denial is not None:
                self.denial = self.denial or denial
                continue
            node = plan.node(name)
            if self.step:
                self.visits[name] = self.visits.get(name, 0) + 1
            due.update(node.edges, chosen)
            if (route := node.route) and route.max_loops is not None and not route.looping.isdisjoint(chosen):
                self.loops[name] = self.loops.get(name, 0) + 1
                if self.loops[name] > route.max_loops:
                    raise FlowLoopExceeded(f"the route from {name!r} went past max_loops={route.max_loops}", name)
        due.discard(END)
        self.step += 1
        self.ready, self.waiting = [] if self.denial else sorted(due), []
        if len(self.ready) > 1:
            self.ready = plan.structure.ready(self.ready)
            self.waiting = sorted(due.difference(self.ready))

    def to_json(self) -> dict[str, Any]:
        """The position as JSON values."""
        return {
            "step": self.step,
            "ready": list(self.ready),
            "waiting": list(self.waiting),
            "loops": dict(self.loops),
            "visits": dict(self.visits),
            "denial": self.denial,
        }


class Run(Generic[S]):
    """A run between visits. While `todo` has nodes, visit each, and give the visits to `advance`."""

    def __init__(self, plan: Plan[S], origin: Origin, values: Values, position: Position | None = None) -> None:
        self.plan = plan
        self.origin = origin
        self.values = values
        self.position = position or Position()
        self.finished: dict[str, Visit] = {}
        """The visits of a superstep that is not yet whole."""
        self.pending: list[str] = []
        """The ids of the requests that it is paused at."""
        self.writes: dict[str, list[Any]] = {}
        """For each field named here, its writes so far. A sub-flow hands them up."""
        self.path = origin.key
        self.is_fresh = False
        """None of its nodes has been started before, so there is nothing to look up in the store."""

    @property
    def todo(self) -> list[str]:
        """The nodes to visit now, in parallel. After a pause they are the nodes that paused."""
        ready = self.position.ready
        return [node for node in ready if node not in self.finished] if self.finished else ready

    @property
    def status(self) -> Literal["running", "done", "paused", "denied"]:
        """Whether it can move, waits for a decision, or has ended."""
        if self.position.ready:
            return "paused" if self.pending else "running"
        return "denied" if self.position.denial else "done"

    def advance(self, visits: Iterable[Visit], max_steps: int | None = None) -> None:
        """Take visits, in any order. Once the superstep is whole, merge its writes and schedule the next."""
        position, paused = self.position, {}
        for visit in visits:
            if visit.pending:
                paused[visit.node] = visit.pending
            else:
                self.finished[visit.node] = visit
        self.pending = [request for node in sorted(paused) for request in paused[node]] if paused else []
        if len(self.finished) < len(position.ready):
            return
        whole = [self.finished[node] for node in position.ready]
        position.advance(self.plan, [visit.outcome(self.plan) for visit in whole])
        if not whole[0].is_merged:
            self.merge(whole)
        self.finished = {}
        if max_steps is not None:
            self.require_room(max_steps)

    def require_room(self, max_steps: int) -> None:
        """Raise if the next superstep would be one too many."""
        if self.position.step > max_steps and (ready := self.position.ready):
            raise FlowLoopExceeded(f"flow {self.plan.name!r} went past max_steps={max_steps}, before {ready}")

    def merge(self, visits: Sequence[Visit], check: bool = True) -> None:
        """Apply the writes of one superstep, which are in the order of their nodes' names."""
        state, by_field = self.plan.state, dict[str, list[Any]]()
        for visit in visits:
            for name, value in (visit.edits or {}).items():
                self.values[name] = freeze(value)
                if name in self.writes and state.fields[name].rule is MergeRule.REPLACE:
                    self.writes[name].append(value)
            for name, value in visit.writes.items():
                by_field.setdefault(name, []).append(value)
        for name, writes in by_field.items():
            state.merge(self.values, name, writes)
            if name in self.writes:
                self.writes[name] += writes
        if check:
            state.check(self.values)

    def net_writes(self) -> Values:
        """One write for each field in `writes`, with the effect of all of its writes."""
        net = {}
        for name, writes in self.writes.items():
            rule = self.plan.state.fields[name].rule
            if writes:
                is_last = len(writes) == 1 or rule is MergeRule.REPLACE
                net[name] = writes[-1] if is_last else rule.apply(writes[0], writes[1:])
        return net

    def result(self, pending: Sequence[ApprovalRequest] = (), checkpoint: str | None = None) -> FlowResult[S]:
        """The run as its host sees it. `pending` are the requests whose ids are in `self.pending`."""
        status = "paused" if self.status == "running" else self.status
        state, visits = self.plan.state.result(self.values), dict(self.position.visits)
        return FlowResult(status, state, visits, self.origin.run_id, list(pending), checkpoint, self.position.denial)

    def to_json(self) -> dict[str, Any]:
        """The run as JSON values."""
        plan = self.plan
        return {
            "version": FORMAT_VERSION,
            "flow": plan.name,
            "fingerprint": plan.fingerprint,
            "origin": self.origin._asdict(),
            "state": plan.state.dump(self.values),
            "position": self.position.to_json(),
            "finished": [visit.to_json(plan) for _, visit in sorted(self.finished.items())],
            "pending": list(self.pending),
            "writes": {name: list(map(plan.state.fields[name].dump, each)) for name, each in self.writes.items()},
        }

    @classmethod
    def from_json(cls, plan: Plan[S], data: Mapping[str, Any]) -> Run[S]:
        """The run that `to_json` described, or `FlowError` if that was a run of another flow."""
        require_same_flow(plan, data)
        values = {name: freeze(value) for name, value in plan.state.load(data["state"]).items()}
        run = cls(plan, Origin(**data["origin"]), values, Position(**Position(**data["position"]).to_json()))
        run.finished = {each["node"]: Visit.from_json(plan, each) for each in data["finished"]}
        run.pending = list(data["pending"])
        run.writes = {name: list(map(plan.state.fields[name].load, each)) for name, each in data["writes"].items()}
        return run


def require_same_flow(plan: Plan[Any], data: Mapping[str, Any]) -> None:
    """Refuse saved data unless its `version`, `flow` and `fingerprint` are those of `plan`."""
    if data["version"] != FORMAT_VERSION:
        raise FlowError(f"the checkpoint has format {data['version']!r}, and this Toolhaft reads {FORMAT_VERSION}")
    if data["flow"] != plan.name:
        raise FlowError(f"the checkpoint was made for a different flow: {data['flow']!r}, not {plan.name!r}")
    if data["fingerprint"] != plan.fingerprint:
        raise FlowError(
            f"the checkpoint was made for a different flow: the graph or state of {plan.name!r} has changed"
        )
