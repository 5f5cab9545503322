"""Keeps a governed tool's output from callbacks, and so from traces and event streams, until policies have seen it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any
from uuid import UUID
from weakref import WeakValueDictionary

from langchain_core.callbacks import AsyncCallbackManagerForToolRun, CallbackManagerForToolRun
from langchain_core.utils.uuid import uuid7

from toolhaft.execution import settle, wrap_member
from toolhaft.integrations.langchain.cut_off import SUPPORTED

_held: WeakValueDictionary[UUID, HeldEnding] = WeakValueDictionary()


class HeldEnding:
    """The end of the tool's run that has `run_id` is not reported until `release`."""

    def __init__(self, run_id: UUID | None) -> None:
        _hold_endings()
        self.run_id = run_id or uuid7()
        self.reports: list[Callable[[Any], Any]] = []
        _held[self.run_id] = self

    async def release(self, output: Any) -> None:
        _held.pop(self.run_id, None)
        for report in self.reports:
            await settle(report(output))


@cache
def _hold_endings() -> None:
    wrap_member(CallbackManagerForToolRun, "on_tool_end", _end, supported=SUPPORTED)
    wrap_member(AsyncCallbackManagerForToolRun, "on_tool_end", _aend, supported=SUPPORTED)


def _end(report: Callable[..., Any], run: Any, output: Any, **kwargs: Any) -> Any:
    if held := _held.get(run.run_id):
        return held.reports.append(partial(report, run, **kwargs))
    return report(run, output, **kwargs)


async def _aend(report: Callable[..., Any], run: Any, output: Any, **kwargs: Any) -> None:
    if reporting := _end(report, run, output, **kwargs):
        await reporting
