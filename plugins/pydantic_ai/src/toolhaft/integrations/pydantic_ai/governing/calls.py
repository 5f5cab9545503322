"""One call of a governed tool, whether it stands alone or in a toolset."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from inspect import isawaitable
from typing import Any

from pydantic import ValidationError

from pydantic_ai import RunContext
from toolhaft import NotStarted
from toolhaft.execution import NativeBridge, void_reason
from toolhaft.integrations.pydantic_ai.governing.arguments import as_json, problems_in, revalidated
from toolhaft.integrations.pydantic_ai.governing.outputs import answer
from toolhaft.integrations.pydantic_ai.internals import OwnApproval
from toolhaft.integrations.pydantic_ai.tools import unless_cut_off

Call = Callable[[dict[str, Any], RunContext[Any]], Awaitable[Any]]


@dataclass(frozen=True)
class GovernedCalls:
    """Takes a tool's calls through the executor. `validator` and `check` are the tool's own."""

    bridge: NativeBridge
    validator: Any
    check: Callable[..., Any] | None

    async def call(self, validated: dict[str, Any], native: RunContext[Any], original: Call) -> Any:
        sent, approval = self._as_json(validated, native), OwnApproval.of(native)

        async def proceed(checked: dict[str, Any]) -> Any:
            ctx = native
            if native.tool_call_approved:
                approval.forget_pause()  # if the call is deferred again, that will be the tool's own doing
                ctx = native if approval.is_given else replace(native, tool_call_approved=False)
            return await original(validated if checked == sent else await self._edited(checked, ctx), ctx)

        outcome = await self.bridge.call(sent, native, proceed)
        if outcome.result.pause:
            approval.keep()
        return answer(outcome, native)

    async def run_check(self, native: RunContext[Any], /, **validated: Any) -> None:
        """The tool's `args_validator`, which could not take a void call's arguments."""
        if self.check and not void_reason(validated) and isawaitable(checking := self.check(native, **validated)):
            await checking

    async def ask_ahead(self, validated: dict[str, Any], native: RunContext[Any]) -> None:
        await self.bridge.review(self._as_json(validated, native), native)

    def _as_json(self, validated: dict[str, Any], native: RunContext[Any]) -> Any:
        return unless_cut_off(as_json(validated, native, self.validator, self.bridge.spec.schema), native)

    async def _edited(self, arguments: dict[str, Any], native: RunContext[Any]) -> dict[str, Any]:
        try:
            validated: dict[str, Any] = revalidated(arguments, native, self.validator)
        except ValidationError as error:
            raise NotStarted(f"The tool refused the arguments: {problems_in(error)}") from None
        await self.run_check(native, **validated)
        return validated
