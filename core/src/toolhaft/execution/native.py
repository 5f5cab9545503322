"""A framework's own tools: governed where they are, or imported for any other framework."""

from __future__ import annotations

import asyncio
import inspect
import json
import re
import sys
from collections.abc import AsyncGenerator, Callable, Collection, Iterator, Mapping, Sequence, ValuesView
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Unpack

from toolhaft.approval import ApprovalPort
from toolhaft.concurrency import in_thread, is_blocking, run_blocking, settle
from toolhaft.errors import NotStarted, ToolDefinitionError, ToolError, ToolUsageError
from toolhaft.execution import gate
from toolhaft.execution.bridge import Bridge
from toolhaft.execution.executor import Executor
from toolhaft.execution.invocation import Invocation
from toolhaft.execution.rewriting import rewritten_note
from toolhaft.plugins import call_hook, export_tools, plugin_hooks
from toolhaft.schema import Parsed, SchemaArguments
from toolhaft.tools import File, ToolContext, ToolOptions, ToolOutput, ToolRegistry, ToolResult, ToolSpec, json_form
from toolhaft.tools.callables import is_async
from toolhaft.tools.rendering import write_text
from toolhaft.tools.spec import as_spec

_EFFECT = "toolhaft_effect"


class Reading(NamedTuple):
    """What a native tool's output means to the executor."""

    value: Any
    """All that the model will read of it, for policies to see. If the call `failed`, this is the message."""
    artifact: Any = None
    """For the host. It is recorded as JSON, for a replay."""
    failed: bool = False
    effect: str | None = None
    """Names what else the output does, such as "handoff". A replay then says that this was not repeated."""

    @staticmethod
    def data_in(text: str) -> Any:
        """The dict or list that a framework has written as this JSON, so that a rule can name its keys. Else `text`."""
        if text.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                if json.dumps(data := json.loads(text), ensure_ascii=False) == text:
                    return data
        return text


class _WithDefaults(SchemaArguments):
    """The tool fills in its own defaults, and rules and reviewers must see what will run."""

    def _dump(self, parsed: Parsed) -> dict[str, Any]:
        shapes = self.full_schema.get("properties", {}).items()
        defaults = {name: each["default"] for name, each in shapes if isinstance(each, dict) and "default" in each}
        sent = super()._dump(parsed)
        return sent | {name: deepcopy(each) for name, each in defaults.items() if name not in sent and each is not None}


@dataclass(frozen=True, kw_only=True, eq=False)
class NativeTool:
    """One of a framework's own tools, as the `adopt_tool` hook describes it."""

    name: str
    description: str
    schema: Mapping[str, Any] | Callable[[], Mapping[str, Any]]
    """What the model may send, or a function that gives it on first use.

    Other arguments are refused, unless it has `additionalProperties` or lists no `properties` at all.
    """
    governed: Callable[[NativeBridge], Any]
    """Builds the framework's tool that looks like this one, and calls it through the bridge."""
    run: Callable[[dict[str, Any], ToolContext], Any]
    """Calls the tool outside any run of its framework, and gives its output. It may be an async function."""
    read: Callable[[Any], Reading] = Reading
    """Reads an output, or one of the `signals`. It must change nothing."""
    signals: tuple[type[BaseException], ...] = ()
    """The exceptions by which the tool speaks to its framework or the model. They count as outputs."""
    needs: Sequence[str] = ()
    """The parameters that only a run of its framework can fill."""
    confirm: bool = False
    """Its framework has each call approved, and so must an import."""
    return_direct: bool = False
    port: ApprovalPort | None = None
    """Stands in when the executor has no port."""

    def spec(self, func: Callable[..., Any], **options: Unpack[ToolOptions]) -> ToolSpec:
        """A tool with this one's name, description and schema, and `func` for its function."""
        name = re.sub(r"[^A-Za-z0-9_-]", "_", self.name)[:64]
        schema = _WithDefaults(name, self._closed_schema)
        options.setdefault("return_direct", self.return_direct)
        return ToolSpec.from_schema(name=name, description=self.description, schema=schema, func=func, **options)

    def _closed_schema(self) -> dict[str, Any]:
        schema = self.schema() if callable(self.schema) else self.schema
        is_open = "properties" not in schema or bool(schema.keys() & {"$ref", "allOf", "anyOf", "oneOf"})
        return {"additionalProperties": is_open, **schema}

    def imported(self, **options: Unpack[ToolOptions]) -> ToolSpec:
        """The tool for any framework, whatever it `needs`."""

        async def call(arguments: dict[str, Any], ctx: ToolContext) -> ToolOutput:
            return await _Passage(self, self.run, is_imported=True).awaited(arguments, ctx)

        def call_sync(arguments: dict[str, Any], ctx: ToolContext) -> ToolOutput:
            return _Passage(self, self.run, is_imported=True).blocking(arguments, ctx)

        options.setdefault("confirm", self.confirm)
        return self.spec(call if is_async(self.run) else call_sync, **options)


class NativeToolset(NamedTuple):
    """Whatever holds several of a framework's tools, which may be known only at run time."""

    governed: Callable[[Callable[[Any], Any]], Any]
    """Builds the governed toolset, or a list of tools. It is given `govern`, to apply to members at any time."""
    tools: Callable[[], Any]
    """Lists the members now, for an import. It may be async."""


class HostedTool(NamedTuple):
    """A tool that runs where no executor can reach it, such as a provider's web search."""

    name: str


class Outcome(NamedTuple):
    """What came of a governed call."""

    result: ToolResult
    output: Any = None
    """What the tool returned, or the signal that it raised. None if it did not run now, or if that is withheld."""
    is_unchanged: bool = False
    """The framework is to get `output` as it is. Otherwise the model must read `result` in place of what it says."""

    @property
    def unexpected(self) -> Exception | None:
        """What the tool has just raised, if that was not meant for the model. The host's own hooks may have it."""
        error = self.result.error
        raised = error.exception if error and error.kind == "tool_error" and not self.result.replayed else None
        return raised if isinstance(raised, Exception) and not isinstance(raised, ToolError) else None


@dataclass(slots=True)
class _Passage:
    """One call of a native tool. It keeps the output, and gives the executor what the model would read of it."""

    tool: NativeTool
    proceed: Callable[..., Any]
    is_async: bool = False
    is_imported: bool = False
    output: Any = None
    as_read: ToolResult | None = None

    def blocking(self, *arguments: Any) -> ToolOutput:
        try:
            output = self.proceed(*arguments)
        except self.tool.signals as signal:
            output = signal
        return self._keep(output)

    async def awaited(self, *arguments: Any) -> ToolOutput:
        try:
            output = await self.proceed(*arguments)
        except self.tool.signals as signal:
            output = signal
        return self._keep(output)

    def _keep(self, output: Any) -> ToolOutput:
        value, artifact, failed, effect = self.tool.read(output)
        self.output = output
        if failed:
            self.as_read = ToolResult.failure("tool_error", str(value))
            raise ToolError(str(value))
        if self.is_imported:
            if effect:
                raise ToolError(f"The tool ran, but its {effect} works only in its own framework, and had no effect.")
            return ToolOutput(value, artifact)
        # Policies get a copy, and its text tells afterwards whether they have changed it.
        value = json_form(value, fallback=lambda item: item if isinstance(item, File) else str(item))
        self.as_read = ToolResult(value)
        write_text(self.as_read, sys.maxsize, sys.maxsize)
        return ToolOutput(value, {_EFFECT: effect} if effect else artifact)

    def outcome(self, result: ToolResult) -> Outcome:
        if isinstance(result.artifact, dict) and (effect := result.artifact.get(_EFFECT)):
            result.artifact = None
            if self.as_read is None:
                result = result.noted(f"Its {effect} cannot be repeated, and has had no effect now.")
        if self.as_read is None or (result.error and (self.as_read.ok or result.error.kind != "tool_error")):
            return Outcome(result)
        return Outcome(result, self.output, (result.text, result.parts) == (self.as_read.text, self.as_read.parts))


class _Governed:
    """The function of a governed tool's spec. It goes on with the framework's call, or else runs the tool alone."""

    def __init__(self, tool: NativeTool, target: str) -> None:
        self.tool, self.target, self.key = tool, target, f"toolhaft_governed_{id(self)}"

    def call(self, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        tool = self.tool
        given: list[Any] = [arguments]
        if (passage := ctx.extras.get(self.key)) is None:
            if tool.needs:
                raise NotStarted(f"The tool needs its agent's {tool.needs[0]!r}, so only that agent can run it.")
            passage, given = _Passage(tool, tool.run, is_async(tool.run)), [arguments, ctx]
        if passage.is_async:
            return passage.awaited(*given)
        return passage.blocking(*given) if is_blocking() else in_thread(passage.blocking, *given)


class NativeBridge(Bridge):
    """The path from a governed tool, through the executor, to the framework's own tool."""

    def __init__(self, governed: _Governed, executor: Executor | None, spec: ToolSpec | None = None) -> None:
        tool, target = governed.tool, governed.target
        needs = {"needs_context": (tool.needs[0], [target])} if tool.needs else {}
        spec = spec or tool.spec(governed.call, inline=True, metadata=needs)
        super().__init__(target, spec, executor, port=tool.port)
        self._governed = governed

    async def call(self, arguments: Any, native: Any, proceed: Callable[[dict[str, Any]], Any]) -> Outcome:
        """Take one call through the executor, which awaits `proceed(checked arguments)` if the tool may run."""
        return await self._through(
            arguments, self._invocation(native), _Passage(self._governed.tool, proceed, is_async=True)
        )

    def call_sync(self, arguments: Any, native: Any, proceed: Callable[[dict[str, Any]], Any]) -> Outcome:
        """`call`, for blocking code and a blocking `proceed`."""
        return run_blocking(self._through(arguments, self._invocation(native), _Passage(self._governed.tool, proceed)))

    @property
    def may_rewrite(self) -> bool:
        """Whether a policy may change or withhold a result. Pieces of it must then not be streamed ahead of it.

        A policy whose `rewrite` only reads results says so with `redacts = False`.
        """
        policies = self.executor.rules.of_tool(self.spec)
        return bool(policies.wrappers) or any(getattr(each, "redacts", True) for each in policies.rewriters)

    async def call_streaming(
        self, arguments: Any, native: Any, proceed: Callable[[dict[str, Any], Callable[..., Any]], Any]
    ) -> AsyncGenerator[Any, None]:
        """`call`, giving each event of the tool as it happens, and last the `Outcome`.

        `proceed(checked arguments, emit)` awaits `emit(event, data)`, which returns once the event is dealt with.
        `data` is what the event reports. It is redacted like progress, and if that changes it, its text is the event.
        """
        invocation, events = self._invocation(native), asyncio.Queue[Any]()

        async def emit(event: Any, data: Any = None) -> None:
            assert invocation.execution
            if data is not None and (call := invocation.execution.call).policies.progress_rewriters:
                text = data if isinstance(data, str) else json.dumps(json_form(data, fallback=str), ensure_ascii=False)
                event = event if (told := rewritten_note(call, text)) == text else told
            events.put_nowait(event)
            await events.join()

        passage = _Passage(self._governed.tool, lambda checked: proceed(checked, emit), is_async=True)
        task = asyncio.create_task(self._through(arguments, invocation, passage))
        task.add_done_callback(events.put_nowait)
        try:
            while (event := await events.get()) is not task:
                yield event
                events.task_done()
        finally:
            task.cancel()
        yield task.result()

    async def _through(self, arguments: Any, invocation: Invocation, passage: _Passage) -> Outcome:
        invocation.ctx.extras = {**invocation.ctx.extras, self._governed.key: passage}
        return passage.outcome(await gate.handle(invocation, arguments, self.strict))


def govern(tools: Any, target: str, *, executor: Executor | None = None, exempt: Collection[Any] = ()) -> Any:
    """The same framework's tools, with each call passing through the executor. A list gives a list.

    Args:
        tools: Whatever the framework's `tools=` takes. Toolhaft's own tools may be among them.
        exempt: The tools that the provider runs itself, or their names. They are refused unless they are listed.
    """
    plugin_hooks(target)
    exempt = [exempt] if isinstance(exempt, str) else exempt
    again = partial(govern, target=target, executor=executor, exempt=exempt)
    if _is_many(tools):
        return [each for given in map(again, tools) for each in (given if isinstance(given, list) else [given])]
    adopted = _adopted(tools, target)
    if isinstance(adopted, NativeTool):
        return adopted.governed(NativeBridge(_Governed(adopted, target), executor))
    if isinstance(adopted, NativeToolset):
        return adopted.governed(again)
    if isinstance(adopted, HostedTool):
        if not any(each is tools or each == adopted.name for each in exempt):
            raise ToolUsageError(f"{_hosted(adopted)}; to use it ungoverned, pass exempt=[{adopted.name!r}]")
        return tools
    if isinstance(adopted, Bridge):
        if executor is None or adopted.executor is executor:
            return tools
        if adopted._executor is not None:
            raise ToolUsageError(f"tool {adopted.spec.name!r} already has another executor; give govern the original")
        target, adopted = adopted.target, adopted.spec
    origin = getattr(adopted.func, "__self__", None)
    if isinstance(origin, _Governed) and origin.target == target:
        governed = origin.tool.governed(NativeBridge(origin, executor, adopted))
        if not isinstance(governed, Bridge):  # which is all that a toolset's member is without its toolset
            return governed
    # A plugin may export something that cannot stand among tools, such as a graph's node, and unpack it in its hook.
    return again(next(iter(export_tools([adopted], target, executor=executor)), []))


def import_tools(tools: Any, target: str) -> ToolRegistry:
    """A framework's own tools as Toolhaft tools, for any other framework. It takes what `govern` does."""
    plugin_hooks(target)
    if _is_many(tools):
        return ToolRegistry(spec for each in tools for spec in import_tools(each, target))
    adopted = _adopted(tools, target)
    if isinstance(adopted, NativeToolset):
        return import_tools(list(run_blocking(settle(adopted.tools()))), target)
    if isinstance(adopted, HostedTool):
        raise ToolUsageError(_hosted(adopted))
    if isinstance(adopted, NativeBridge):
        adopted = adopted._governed.tool
    if not isinstance(adopted, NativeTool):
        return ToolRegistry([adopted.spec if isinstance(adopted, Bridge) else adopted])
    if adopted.needs:
        needs = " and ".join(map(repr, adopted.needs))
        raise ToolDefinitionError(f"tool {adopted.name!r} needs {needs}, which only {target} can give; use govern")
    return ToolRegistry([adopted.imported()])


def _is_many(tools: Any) -> bool:
    return isinstance(tools, list | tuple | set | frozenset | ValuesView | Iterator | ToolRegistry)


def _adopted(tool: Any, target: str) -> NativeTool | NativeToolset | HostedTool | Bridge | ToolSpec:
    if isinstance(tool, ToolSpec) or (inspect.isroutine(tool) and isinstance(getattr(tool, "spec", None), ToolSpec)):
        return as_spec(tool)
    return call_hook(target, "adopt_tool", tool=tool)  # type: ignore[no-any-return]


def _hosted(tool: HostedTool) -> str:
    return f"tool {tool.name!r} runs at the model's provider or outside the tool loop, where no executor can check it"
