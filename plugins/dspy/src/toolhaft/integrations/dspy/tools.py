"""Toolhaft tools as `dspy.Tool`."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from keyword import iskeyword
from typing import Any

import dspy  # type: ignore[import-untyped]
from dspy import lm15
from dspy.streaming import StatusMessage  # type: ignore[import-untyped]
from dspy.utils.callback import with_callbacks  # type: ignore[import-untyped]
from toolhaft import Executor, Image, ToolContext, ToolRegistry, ToolResult
from toolhaft.execution import Bridge
from toolhaft.integrations.dspy.internals import (
    PARTS_END,
    PARTS_START,
    host_context,
    lost_context_refusal,
    run_id,
    sync_send_to_stream,
)
from toolhaft.integrations.dspy.replies import check_replies, unless_stopped
from toolhaft.schema import inline_refs
from toolhaft.tools import ToolLike

TARGET = "dspy"


class ToolhaftTool(dspy.Tool):  # type: ignore[misc]
    """Leaves validation to the executor, and keeps DSPy's callbacks."""

    _bridge: Bridge

    def __init__(self, spec: ToolLike, executor: Executor | None) -> None:
        check_replies()
        bridge = Bridge(TARGET, spec, executor)
        args = inline_refs(bridge.spec.portable_schema).get("properties", {})

        # `ToolCall.execute` calls this and not the tool, and `RLM` reads its signature.
        def func(**arguments: Any) -> Any:
            return self._run_sync(arguments)

        named = [name for name in args if name.isidentifier() and not iskeyword(name)]
        parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in named]
        vars(func)["__signature__"] = inspect.Signature(parameters)
        func.__name__ = bridge.spec.portable_name
        # `Tool.__init__` would only work out again what is given here.
        dspy.Type.__init__(self, func=func, name=func.__name__, desc=bridge.spec.description, args=args, arg_types={})
        self._bridge = bridge

    def as_function_tool(self) -> Any:
        return lm15.FunctionTool(name=self.name, description=self.desc, parameters=self._bridge.spec.portable_schema)

    # The arguments go on as one dict, since `with_callbacks` cannot pass one named `self` or `instance`.
    def __call__(self, /, **kwargs: Any) -> Any:
        return self._call(kwargs)

    async def acall(self, /, **kwargs: Any) -> Any:
        return await self._acall(kwargs)

    @with_callbacks  # type: ignore[untyped-decorator]
    def _call(self, kwargs: dict[str, Any]) -> Any:
        return self._run_sync(kwargs)

    def _run_sync(self, kwargs: dict[str, Any]) -> Any:
        refusal = lost_context_refusal(self._bridge.executor)
        return _content(refusal or self._bridge.run_sync(unless_stopped(kwargs), self))

    @with_callbacks  # type: ignore[untyped-decorator]
    async def _acall(self, kwargs: dict[str, Any]) -> Any:
        if refusal := lost_context_refusal(self._bridge.executor):
            return _content(refusal)
        arguments = unless_stopped(kwargs)
        if (stream := dspy.settings.send_stream) is None:
            return _content(await self._bridge.run(arguments, self))
        # Progress is sent from this task, as the stream belongs to its loop.
        with dspy.context(toolhaft_sends_progress=True, toolhaft_run_id=run_id()):
            async for step in self._bridge.stream(arguments, self):
                if not isinstance(step, ToolResult):
                    await stream.send(StatusMessage(step.message))
        assert isinstance(step, ToolResult)
        return _content(step)


def dspy_tool(spec: ToolLike, *, executor: Executor | None = None) -> ToolhaftTool:
    """A `dspy.Tool` that runs `spec` through the executor. Sync and async tools both take either kind of call."""
    return ToolhaftTool(spec, executor)


def dspy_tools(registry: Iterable[ToolLike], *, executor: Executor | None = None) -> list[ToolhaftTool]:
    """`dspy_tool` for each tool whose targets allow it."""
    return [ToolhaftTool(spec, executor) for spec in ToolRegistry(registry).for_target(TARGET)]


def context_of(tool: Any) -> ToolContext:
    """The context of a call of `tool`, which is all that DSPy hands over."""
    ctx = host_context().over(ToolContext(run_id=run_id(), extras={TARGET: tool}))
    if (stream := dspy.settings.send_stream) and not dspy.settings.get("toolhaft_sends_progress"):
        ctx.on_progress = lambda progress: sync_send_to_stream(stream, StatusMessage(progress.message))
    return ctx


class Content(dspy.Type):  # type: ignore[misc]
    """A result with images, or one whose text DSPy would mistake for them."""

    text: str
    media: list[Any]

    def format(self) -> list[Any]:
        return [lm15.TextPart(self.text), *self.media]

    def serialize_model(self) -> str:
        # DSPy carries parts as JSON between two markers, so a marker inside the text must be escaped.
        parts = super().serialize_model().removeprefix(PARTS_START).removesuffix(PARTS_END)
        return str(PARTS_START + parts.replace("<", "\\u003c") + PARTS_END)

    def __str__(self) -> str:
        return self.text


def _content(result: ToolResult) -> str | Content:
    # A file keeps its placeholder: DSPy's Chat Completions client refuses one, which would end the run.
    media = [
        lm15.ImagePart(media_type=part.media_type, data=part.base64)
        for part in result.parts
        if isinstance(part, Image) and part.widely_accepted
    ]
    return Content(text=result.text, media=media) if media or PARTS_START in result.text else result.text
