"""A node that runs another flow."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from toolhaft.errors import FlowDefinitionError
from toolhaft.execution import settle
from toolhaft.flow.actions import Action, Function
from toolhaft.flow.definition import Flow
from toolhaft.flow.frozen import thaw
from toolhaft.flow.run import Run
from toolhaft.flow.scope import Denied, Paused, Scope

if TYPE_CHECKING:
    from toolhaft.flow.plan import Plan
    from toolhaft.flow.state import StateType, Values


class SubFlow(Action):
    """Runs `flow` to its end as one node. Its pauses pause the run.

    By default it starts from the fields that the two states share, and its writes to those become this node's writes.

    Args:
        args: A function of the state, or of a `Map`'s item, that gives the inner flow's starting state.
        into: The field that gets the inner flow's final state, or what `result` makes of it.
        result: A function of the final state. Without `into`, it gives the changed fields.
    """

    def __init__(
        self,
        flow: Flow[Any],
        args: Callable[..., Any] | None = None,
        into: str | None = None,
        result: Callable[..., Any] | None = None,
    ) -> None:
        self.flow = flow
        self.into = into
        self._args = None if args is None else Function(args)
        self._result = None if result is None else Function(result)
        self._plan: Plan[Any] | None = None
        self._handed_up: list[str] | None = None
        self._as_dict = False

    @property
    def plan(self) -> Plan[Any]:
        return self._plan or self.flow.validate()

    @property
    def needs_loop(self) -> bool:
        return self.plan.needs_loop

    def outline(self) -> list[Any]:
        return ["subflow", self.plan.name, self.plan.fingerprint, self.into]

    def problems(self) -> Iterator[str]:
        for name, function in (("args", self._args), ("result", self._result)):
            yield from (f"{name}: {problem}" for problem in (function.problems() if function else ()))
        if not isinstance(self.flow, Flow):
            yield f"SubFlow takes a Flow, not a {type(self.flow).__name__}"
            return
        try:
            self.flow.validate()
        except FlowDefinitionError as error:
            yield from (f"in flow {self.flow.name!r}, {problem}" for problem in error.problems)

    def field_problems(self, state: StateType[Any]) -> Iterator[str]:
        yield from super().field_problems(state)
        if self.into is None and self._result is None and not any(self.problems()):
            for name, inner in self.plan.state.fields.items():
                if name in state.fields and state.fields[name].rule.name != inner.rule.name:
                    yield f"the shared field {name!r} has another merge rule in {self.plan.name!r}; give into or result"

    def bound(self, state: StateType[Any]) -> Action:
        action = super().bound(state)
        assert isinstance(action, SubFlow)
        action._plan = self.plan
        if self._result is None:
            if self.into is None:
                action._handed_up = [name for name in self.plan.state.fields if name in state.fields]
            else:
                action._as_dict = state.fields[self.into].container is dict
        return action

    def writes(self, result: Any) -> Any:
        return result if self.into is None else super().writes(result)

    async def perform(self, scope: Scope, value: Any) -> Any:
        plan, memo = self.plan, await scope.load_memo()
        if "run" in memo:
            run = Run.from_json(plan, memo["run"])
        else:
            run = Run(plan, scope.run.origin, await self._starting_values(scope, value))
            run.writes = {name: [] for name in self._handed_up or ()}
        run.path, run.is_fresh = scope.path, scope.run.is_fresh
        await scope.runtime.run_steps(run, scope.ctx)
        if run.status == "paused":
            memo["run"] = run.to_json()
            raise Paused(run.pending)
        if run.status == "denied":
            raise Denied(run.position.denial)
        if self._handed_up is not None:
            return run.net_writes()
        final = plan.state.result(run.values)
        if self._result:
            return await settle(self._result.call(scope, final))
        return dict(final) if self._as_dict else final

    async def _starting_values(self, scope: Scope, value: Any) -> Values:
        if self._args:
            value = await settle(self._args.call(scope, value))
        elif isinstance(value, BaseModel):
            return self.plan.state.inherited(value)
        return self.plan.state.initial(thaw(dict(value)) if isinstance(value, Mapping) else value)
