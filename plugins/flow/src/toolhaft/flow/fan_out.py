"""A node that does the same work for each item of a list."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias

from toolhaft.errors import FlowError
from toolhaft.execution import settle
from toolhaft.flow.actions import Action, Call, Function, as_action, is_count, is_tool
from toolhaft.flow.scope import Denied, Failed, Paused, Scope, describe, gather_or_cancel
from toolhaft.tools import ToolLike

if TYPE_CHECKING:
    from toolhaft.flow.fields import StateField
    from toolhaft.flow.state import StateType

_MISSING: Any = object()
_Waits: TypeAlias = dict[int, Sequence[str]]
"""The ids of the requests that each paused item waits for, by its index."""


class Map(Action):
    """Runs `body` on each item, and writes the results in the items' order. An item that pauses holds up no other.

    Args:
        body: A function of `(item)` or `(item, ctx)`, a tool, a `Call` or a `SubFlow`. The state is `ctx.state`.
        over: The field that holds the items, or a function of the state that gives them.
        into: The list field that gets the results.
        concurrency: How many items may run at once.
    """

    def __init__(
        self,
        body: Callable[..., Any] | ToolLike | Action,
        over: str | Callable[..., Any],
        into: str | None = None,
        concurrency: int = 8,
    ) -> None:
        self.body: Action = Call(body) if is_tool(body) and not isinstance(body, Action) else as_action(body)
        self.over = over
        self.into = into
        self.concurrency = concurrency
        self._items = Function((lambda state: getattr(state, over)) if isinstance(over, str) else over)

    @property
    def needs_loop(self) -> bool:
        return True

    def outline(self) -> list[Any]:
        return ["map", self.body.outline(), self.over if isinstance(self.over, str) else None, self.into]

    def problems(self) -> Iterator[str]:
        yield from self.body.problems()
        yield from (f"over: {problem}" for problem in self._items.problems())
        if self.body.into is not None or isinstance(self.body, Map):
            yield "the body of a Map can have no `into` and cannot be a Map; nest one through a SubFlow"
        if not is_count(self.concurrency):
            yield "concurrency must be a whole number, 1 or more"

    def field_problems(self, state: StateType[Any]) -> Iterator[str]:
        yield from super().field_problems(state)
        if isinstance(self.over, str) and self.over not in state.fields:
            yield f"over names the unknown field {self.over!r}"

    async def perform(self, scope: Scope, value: Any) -> list[Any]:
        items = await settle(self._items.call(scope, value))
        if not isinstance(items, Iterable) or isinstance(items, str | bytes | Mapping | Set):
            raise Failed(f"a Map runs over a list, not a {type(items).__name__}")
        items = list(items)
        results = [_MISSING] * len(items)
        field = scope.run.plan.state.fields.get(self.into or "")
        memo = await scope.load_memo()
        if finished := memo.get("finished"):
            if memo["count"] != len(items):
                raise Failed(f"it had {memo['count']} items before the pause, and now has {len(items)}")
            earlier = field.load(memo["results"]) if field else [None] * len(finished)
            for index, result in zip(finished, earlier, strict=True):
                results[index] = result
        waits = await _still_paused(scope, memo) if memo.get("count") == len(items) else {}
        try:
            await settle(self._fill(scope, items, results, waits))
        except Paused:
            memo |= _progress(field, results, waits)
            raise
        except Failed:
            with suppress(FlowError):  # the item's own failure is the one to report
                memo |= _progress(field, results, waits)
            raise
        return results

    async def _fill(self, scope: Scope, items: list[Any], results: list[Any], waits: _Waits) -> None:
        due = [index for index, result in enumerate(results) if result is _MISSING and index not in waits]
        unstarted, denials = iter(due), dict[int, Denied]()

        async def work() -> None:
            for index in unstarted:
                try:
                    results[index] = await scope.child(index).perform(self.body, items[index])
                except Paused as paused:
                    waits[index] = paused.requests
                except Denied as denied:
                    denials[index] = denied
                except Exception as error:
                    raise Failed(f"item {index}: {describe(error)}") from Failed.cause(error)

        await gather_or_cancel(work() for _ in range(min(self.concurrency, len(due))))
        if waits:
            raise Paused([request for index in sorted(waits) for request in waits[index]])
        if denials:
            raise denials[min(denials)]


async def _still_paused(scope: Scope, memo: dict[str, Any]) -> _Waits:
    """The items that would only pause again. Starting them all for each answer would make a Map quadratic."""
    unanswered = await scope.runtime.unanswered(scope.run) if memo.get("paused") else set()
    return {index: requests for index, requests in memo.get("paused", ()) if unanswered.issuperset(requests)}


def _progress(field: StateField | None, results: list[Any], waits: _Waits) -> dict[str, Any]:
    finished = [index for index, result in enumerate(results) if result is not _MISSING]
    saved = field.dump(field.coerce([results[index] for index in finished])) if field and finished else None
    return {"count": len(results), "finished": finished, "results": saved, "paused": list(waits.items())}
