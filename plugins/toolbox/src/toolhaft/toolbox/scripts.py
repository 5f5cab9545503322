"""`run_code`. A script that has to wait is later run again from the top, with its finished calls replayed."""

from __future__ import annotations

import re
import time
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import Field

from toolhaft import ToolContext, ToolError, ToolResult, ToolSpec, tool
from toolhaft.toolbox import sandbox
from toolhaft.toolbox.catalogue import Catalogue
from toolhaft.toolbox.limits import ScriptLimits
from toolhaft.toolbox.signatures import stub
from toolhaft.toolbox.unfinished import Unfinished
from toolhaft.tools import File, json_form

_MAX_CODE_CHARS = 100_000
_EXCEPTIONS: dict[str, type[Exception]] = {
    "denied": PermissionError,
    "blocked": PermissionError,
    "limit": PermissionError,
    "invalid_arguments": ValueError,
    "timeout": TimeoutError,
}


def script_tool(catalogue: Catalogue, limits: ScriptLimits) -> ToolSpec:
    @tool(dispatcher=True)
    async def run_code(code: Annotated[str, Field(max_length=_MAX_CODE_CHARS)], ctx: ToolContext) -> ToolResult:
        """Run a short Python script that calls tools, to loop over or filter results that are too bulky to read.

        Each tool that search_tools finds is an async function that takes keywords and gives JSON values, as in
        `page = await list_orders(status="open")`. A refused call raises PermissionError. The value of the last
        expression is the result. There are no files, network or third-party modules.
        """
        named = {name: spec for name in re.findall(r"\w+", code) if (spec := catalogue.functions.get(name))}
        offered = catalogue.offered(list(named.values()), ctx)
        functions = {name: spec for name, spec in named.items() if spec in offered}
        assert ctx.journal
        ctx.journal.gives_json = True
        if not any(_may_wait(spec, ctx) for spec in named.values()):
            return await _Start(functions, ctx, limits).run(code, time.time())
        record = Unfinished(code, ctx)
        first = await record.first_start(list(functions))
        if not first.is_of(ctx):  # the model has sent a script again that is still waiting, and so joins it
            return await ctx.executor.run(run_code, {"code": code}, first.context(ctx))
        if first.roles and not ctx.has_roles:  # a framework has resumed it, and it keeps its requester's roles
            ctx.roles = (await ctx.executor.rebuilt_context(ctx.replace(roles=first.roles))).roles
        await ctx.journal.make_durable()
        start = _Start(functions | {name: named[name] for name in first.functions if name in named}, ctx, limits)
        try:
            result = await start.run(code, first.time)
        except ToolError:
            await record.close()
            raise
        if not start.is_waiting:
            await record.close()
        return result

    return run_code.spec


def _may_wait(spec: ToolSpec, ctx: ToolContext) -> bool:
    return ctx.executor.may_ask(spec) or spec.dispatcher or bool(spec.fallback and _may_wait(spec.fallback, ctx))


class _Halted(Exception):
    """Stops a script where it cannot catch it, as it will be resumed there or needs a person."""

    def __init__(self, result: ToolResult) -> None:
        self.result = result


class _Start:
    """One start of a script. Its replayed calls count, so the limit holds across resumes."""

    def __init__(self, tools: dict[str, ToolSpec], ctx: ToolContext, limits: ScriptLimits) -> None:
        self.tools = tools
        self.count = 0
        self.notes: list[str] = []
        self.is_waiting = False
        self._ctx = ctx
        self._limits = limits

    async def run(self, code: str, started: float) -> ToolResult:
        stubs = {name: stub(name, spec) for name, spec in self.tools.items()}
        seed = int(self._ctx.idempotency_key[:15], 16)
        try:
            value, printed = await sandbox.run(
                sandbox.Script(code, stubs, datetime.fromtimestamp(started, UTC), seed), self._limits, self.answer
            )
        except _Halted as halted:
            return halted.result
        except ToolError as error:
            done = f"\nThe {self.count} calls that it had made are not undone." if self.count else ""
            raise ToolError(" ".join([f"{error}{done}", *self.notes])) from None
        if value is None and printed:
            value, printed = printed, ""
        return ToolResult(value, notes=(*self.notes, *([f"It printed: {printed}"] if printed else [])))

    async def answer(self, name: str, arguments: dict[str, Any]) -> Any:
        if self.count == self._limits.calls:
            message = f"A script may make {self._limits.calls} calls, and this one was stopped after them."
            raise _Halted(ToolResult.failure("limit", message, rule="calls"))
        self.count += 1
        result = await self._ctx.call(self.tools[name], arguments)
        if result.edited_args is not None:
            self.notes += [f"In a call of {name}: {note}" for note in result.notes if not note.startswith("Replayed")]
        if (error := result.error) is None:
            return json_form(result.value, fallback=lambda it: f"[{it}]" if isinstance(it, File) else None)
        has_unused_approval = result.request is not None and result.request.status == "approved"
        if error.kind in ("pending", "outcome_unknown") or has_unused_approval:
            self.is_waiting = True
            raise _Halted(result)
        return _EXCEPTIONS.get(error.kind, RuntimeError)(error.message)
