"""The policies behind `guards=` and `after=`, which are given as plain functions."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Iterable
from typing import TYPE_CHECKING, Any

from toolhaft.concurrency import is_blocking, run_blocking, settle
from toolhaft.errors import Blocked
from toolhaft.execution.failures import unexpected
from toolhaft.execution.policy import Policy
from toolhaft.tools import ToolResult, ToolSpec, with_context
from toolhaft.tools.callables import Callback, name_of

if TYPE_CHECKING:
    from toolhaft.execution.validation import ValidCall


class _FunctionPolicy(Policy):
    def __init__(self, name: str, function: Callback) -> None:
        self.name = name
        self._function = function

    @classmethod
    def each_of(cls, functions: Iterable[Callable[..., Any]]) -> list[Policy]:
        return [cls(name_of(function), with_context(function)) for function in functions]


class Guard(_FunctionPolicy):
    """Allows a call if the function gives None or True."""

    def may_ask(self, spec: ToolSpec) -> bool:
        return False

    def review(self, call: ValidCall) -> Any:
        return _on_callers_thread(self._check(call))

    async def _check(self, call: ValidCall) -> None:
        answer = await settle(self._function(call.args, call.ctx))
        if answer is not None and answer is not True:
            raise Blocked((isinstance(answer, str) and answer) or "The call is not allowed.")


class AfterValue(_FunctionPolicy):
    """Replaces a successful result's value."""

    def rewrite(self, call: ValidCall, result: ToolResult) -> Any:
        return _on_callers_thread(self._replaced(call, result))

    async def _replaced(self, call: ValidCall, result: ToolResult) -> ToolResult:
        if result.ok:
            result.value = await settle(self._function(result.value, call.ctx))
        return result


class After(AfterValue):
    """Also replaces a failure's message, which may quote the same data."""

    async def _replaced(self, call: ValidCall, result: ToolResult) -> ToolResult:
        if result.error is None:
            return await super()._replaced(call, result)
        try:
            return result.reworded(str(await settle(self._function(result.error.message, call.ctx))))
        except Blocked:
            raise
        except Exception as error:  # it may only know one type of value, and the call has still failed as it did
            message = "The call failed, and its message could not be checked and is withheld."
            unexpected(error, call.spec.name, result.error.kind, message)
            return result.reworded(message)


def _on_callers_thread(work: Coroutine[Any, Any, Any]) -> Any:
    """A blocking caller would send `work` to another thread's loop, away from its connections and thread-locals."""
    return run_blocking(work) if is_blocking() else work
