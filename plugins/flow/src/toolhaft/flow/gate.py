"""`pause=True`: a node that waits for a person. Its question is an ordinary approval request."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

from toolhaft.errors import Blocked, FlowError, InvalidArguments
from toolhaft.execution import Policy, ValidCall, settle
from toolhaft.flow.actions import Action, Call
from toolhaft.flow.frozen import freeze
from toolhaft.flow.scope import Denied, Failed, Scope
from toolhaft.schema import encode
from toolhaft.tools import Ask, ToolContext, ToolSpec

if TYPE_CHECKING:
    from toolhaft.flow.plan import Plan
    from toolhaft.flow.state import Values

_MAX_SHOWN_BYTES = 100_000


def gated(plan: Plan[Any], node: str, action: Action, summary: str | None) -> Action:
    """`action`, run only after approval."""
    question = Ask(summary or f"Flow {plan.name} is waiting to run {node}.")
    if not isinstance(action, Call):
        return Gate(plan, node, action, question)
    # The gate of a call is that call's own approval: one question, which shows the arguments that will run.
    spec, call = action.spec, copy(action)

    async def always(args: Any, ctx: ToolContext) -> Ask:
        answers = [await settle(rule(args, ctx)) for rule in spec.callbacks.confirm]
        # The tool's own words say more than the gate's.
        own = next((answer for answer in answers if isinstance(answer, Ask)), question)
        return Ask(own.summary, expires_in=own.expires_in)

    call.tool = spec.replace(
        confirm=always if any(map(callable, spec.confirm_rules)) else lambda _: question, cache=None, batch=None
    )
    return call


class Gate(Action):
    """Shows the state as the arguments of a request. The fields that a reviewer edits are replaced."""

    def __init__(self, plan: Plan[Any], node: str, action: Action, question: Ask) -> None:
        self.action = action
        self._state = plan.state
        properties = {name: field.rough_schema() for name, field in plan.state.fields.items()}
        self._spec = ToolSpec.from_schema(
            name=re.sub(r"[^A-Za-z0-9_-]", "_", node)[:64],
            description=f"Let the flow {plan.name} run its node {node} on this state.",
            schema={"type": "object", "properties": properties, "additionalProperties": False},
            func=lambda arguments: "approved",
            confirm=lambda _: question,
            inline=True,
        )

    @property
    def needs_loop(self) -> bool:
        return self.action.needs_loop

    def outline(self) -> list[Any]:
        return self.action.outline()

    def problems(self) -> Iterator[str]:
        return self.action.problems()

    def writes(self, result: Any) -> Any:
        return self.action.writes(result)

    async def perform(self, scope: Scope, value: Any) -> Any:
        before = self._state.dump(scope.run.values)
        arguments: Any = {name: data for name, data in before.items() if _can_be_shown(data)}
        # A set is listed in another order by each process, and that must not make a new question of the same state.
        if earlier := (await scope.load_memo()).get("gate"):
            arguments = earlier if self._state.load(json.loads(earlier)) == self._state.load(arguments) else arguments
        executor = scope.runtime.gates.replace(policies=[EditFitsState(partial(self._edits, scope, before))])
        result = await scope.run_tool(self._spec, arguments, keep_as="gate", executor=executor)
        if result.error and result.error.kind == "denied":
            raise Denied(result.error.message)
        # Passing a gate does nothing by itself, so an approval counts whatever became of the call that claimed it.
        decision = result.request and result.request.decision
        if result.error and not (decision and decision.approved):
            raise Failed(f"its gate got no usable decision: {result.error.message}") from result.error.exception
        if edited := (decision and decision.edited_args) or result.edited_args:
            try:
                scope.edits = self._edits(scope, before, edited)
            except FlowError as error:  # it fitted when the gate was passed, and the validators have changed since
                scope.ask_afresh()
                raise Failed(f"the reviewer's edit does not fit: {error}") from error
            vars(value).update(scope.edits)
        return await self.action.perform(scope, value)

    def _edits(self, scope: Scope, before: Mapping[str, Any], edited: Mapping[str, Any]) -> Values:
        if unknown := edited.keys() - before.keys():
            raise FlowError(f"the state has no field {min(unknown)!r}")
        changed = self._state.load({name: data for name, data in edited.items() if data != before[name]})
        valid = self._state.validate(scope.node, scope.run.values, changed, whole=True)
        self._state.check(scope.run.values | valid)
        return {name: freeze(value) for name, value in valid.items()}


class EditFitsState(Policy):
    """Refuses an edit that the state's validators refuse, so that the request returns to its reviewer."""

    def __init__(self, check: Callable[[Mapping[str, Any]], object]) -> None:
        self._check = check

    def review(self, call: ValidCall) -> None:
        if call.request and (edit := call.request.edit):
            try:
                self._check(edit)
            except FlowError as error:
                raise Blocked(f"The edit does not fit the state: {error}") from error


def _can_be_shown(data: Any) -> bool:
    """A field that is too large for a reviewer, or that no tool could take, is left out of the question."""
    try:
        return len(encode({"field": data})) <= _MAX_SHOWN_BYTES
    except InvalidArguments:
        return False
