"""Toolhaft tools as LlamaIndex's `FunctionTool`."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import cached_property
from typing import Any, TypeVar

from llama_index.core.base.llms.types import ContentBlock, DocumentBlock, ImageBlock, TextBlock
from llama_index.core.tools import FunctionTool, ToolMetadata, ToolOutput
from pydantic import BaseModel

from toolhaft import Executor, File, Image, ToolRegistry, ToolResult, ToolSpec
from toolhaft.errors import ToolUsageError
from toolhaft.execution import Bridge
from toolhaft.integrations.llamaindex.events import ToolArtifactEvent, ToolProgressEvent
from toolhaft.integrations.llamaindex.pauses import watch_agents
from toolhaft.integrations.llamaindex.replies import check_replies
from toolhaft.integrations.llamaindex.step import TARGET, Step, call_failed
from toolhaft.tools import ToolLike

_Method = TypeVar("_Method", bound=Callable[..., Any])


def _signed(method: _Method) -> _Method:
    """LlamaIndex's span asks for the signature on every call, which is slow to work out."""
    method.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    return method


class _Metadata(ToolMetadata):
    def __init__(self, spec: ToolSpec) -> None:
        self.name, self.description, self._spec = spec.portable_name, spec.description, spec

    @cached_property
    def fn_schema(self) -> type[BaseModel]:  # type: ignore[override]
        return self._spec.args_model

    @property
    def return_direct(self) -> bool:  # type: ignore[override]
        # The agent reads this after the call. If it were true for a failure, the agent
        # would repeat the error as the model's own words, and drop the results beside it.
        return self._spec.return_direct and not call_failed()

    @cached_property
    def _schema(self) -> dict[str, Any]:
        return deepcopy(self._spec.portable_schema)

    def get_parameters_dict(self) -> dict[str, Any]:
        return dict(self._schema)  # model clients add keys to it


class ToolhaftTool(FunctionTool):
    """`raw_output` is the tool's value, or `{"error": {...}}`."""

    def __init__(self, spec: ToolLike, executor: Executor | None) -> None:
        check_replies()
        watch_agents()
        self.bridge = Bridge(TARGET, spec, executor)
        self.spec = self.bridge.spec

        def plain(*args: Any, **kwargs: Any) -> Any:
            return self.call(*args, **kwargs).raw_output

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            return (await self.acall(*args, **kwargs)).raw_output

        super().__init__(fn=plain, async_fn=awaited, metadata=_Metadata(self.spec))

    def __call__(self, /, *args: Any, **kwargs: Any) -> ToolOutput:
        return self.call(*args, **kwargs)

    @_signed
    def call(self, /, *args: Any, **kwargs: Any) -> ToolOutput:
        return self._output(self.bridge.run_sync(self._named(args, kwargs)), args, kwargs)

    @_signed
    async def acall(self, /, *args: Any, **kwargs: Any) -> ToolOutput:
        arguments, step = self._named(args, kwargs), Step.calling(self.spec.portable_name)
        result = await (step.run(arguments, self._run_in) if step else self.bridge.run(arguments))
        return self._output(result, args, kwargs)

    async def _run_in(self, arguments: Any, step: Step) -> ToolResult:
        name, call_id, write = self.spec.portable_name, step.event.tool_id, step.ctx.write_event_to_stream
        if self.bridge.can_report:
            async for each in self.bridge.stream(arguments, step):
                if isinstance(each, ToolResult):
                    result = each
                else:
                    write(ToolProgressEvent(tool_name=name, tool_id=call_id, **each._asdict()))
        else:
            result = await self.bridge.run(arguments, step)
        if result.artifact is not None:
            write(ToolArtifactEvent(tool_name=name, tool_id=call_id, artifact=result.artifact))
        return result

    def _named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """`predict_and_call` passes a lone argument by position."""
        if not args:
            return kwargs
        names = list(self.spec.schema.get("properties", ()))[: len(args)]
        if len(names) < len(args) or kwargs.keys() & names:
            raise ToolUsageError(f"tool {self.spec.name!r} got too many positional arguments; pass them by name")
        return dict(zip(names, args, strict=True)) | kwargs

    def _output(self, result: ToolResult, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolOutput:
        # A snapshot holds each output as JSON, so media travel only as blocks.
        raw = json.loads(result.text) if result.error else result.text if result.parts else result.value
        media = [_block(part) for part in result.parts if part.widely_accepted]
        return ToolOutput(
            tool_name=self.spec.portable_name,
            blocks=[TextBlock(text=result.text), *media],
            raw_input={"args": args, "kwargs": kwargs},
            raw_output=raw,
            is_error=not result.ok,
        )


def llamaindex_tool(spec: ToolLike, *, executor: Executor | None = None) -> ToolhaftTool:
    """A `FunctionTool` that runs `spec` through the executor. A pending approval suspends the agent's step."""
    return ToolhaftTool(spec, executor)


def llamaindex_tools(registry: Iterable[ToolLike], *, executor: Executor | None = None) -> list[ToolhaftTool]:
    """`llamaindex_tool` for each tool whose targets allow it."""
    return [ToolhaftTool(spec, executor) for spec in ToolRegistry(registry).for_target(TARGET)]


def _block(part: File) -> ContentBlock:
    data = part.base64.encode()
    if isinstance(part, Image):
        return ImageBlock(image=data, image_mimetype=part.media_type)
    return DocumentBlock(data=data, document_mimetype=part.media_type, title=part.name)
