"""The tools that run here but are not functions: shells, the patch tool, and custom tools that take free text."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import asdict, dataclass, replace
from functools import partial
from inspect import isawaitable
from typing import Any

from agents import (
    ApplyPatchOperation,
    ApplyPatchResult,
    ApplyPatchTool,
    CustomTool,
    LocalShellTool,
    ShellActionRequest,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
)

from toolhaft import ToolResult
from toolhaft.execution import NativeBridge, NativeTool, Reading
from toolhaft.integrations.openai_agents.context import UpcomingCall
from toolhaft.integrations.openai_agents.governing.approval import needs_approval
from toolhaft.integrations.openai_agents.governing.internals import evaluate_setting, patch_result

_TEXT, _TEXTS = {"type": "string"}, {"type": "array", "items": {"type": "string"}}
_TEXT_OR_NULL, _NUMBER_OR_NULL = {"type": ["string", "null"]}, {"type": ["integer", "null"]}
_PATCH_FIELDS = {
    "type": {"enum": ["create_file", "update_file", "delete_file"]},
    "path": _TEXT,
    "diff": _TEXT_OR_NULL,
    "move_to": _TEXT_OR_NULL,
}


@dataclass
class _Callback:
    """Takes the place of a tool's callback. `rewritten` makes the tool's kind of output from a result."""

    bridge: NativeBridge
    rewritten: Callable[[ToolResult], Any]

    async def through(self, arguments: dict[str, Any], call: UpcomingCall, original: Callable[..., Any]) -> Any:
        async def proceed(checked: dict[str, Any]) -> Any:
            return await output if isawaitable(output := original(checked)) else output

        result, output, is_unchanged = await self.bridge.call(arguments, call, proceed)
        return output if is_unchanged else self.rewritten(result)


def adopt_shell(tool: ShellTool) -> NativeTool:
    def governed(bridge: NativeBridge) -> Any:
        async def execute(request: Any) -> Any:
            def run(checked: dict[str, Any]) -> Any:
                assert tool.executor, "only a hosted shell has none"
                return tool.executor(replace(request, data=replace(request.data, action=ShellActionRequest(**checked))))

            call = UpcomingCall(request.ctx_wrapper, request.data.call_id)
            return await _Callback(bridge, _shell_result).through(asdict(request.data.action), call, run)

        return _twin(tool, bridge, asdict, executor=execute)

    fields = {"commands": _TEXTS, "timeout_ms": _NUMBER_OR_NULL, "max_output_length": _NUMBER_OR_NULL}
    return _described(tool.name, "Run shell commands.", fields, ["commands"], governed, "ctx_wrapper", _read_shell)


def adopt_local_shell(tool: LocalShellTool) -> NativeTool:
    def governed(bridge: NativeBridge) -> Any:
        async def execute(request: Any) -> Any:
            def run(checked: dict[str, Any]) -> Any:
                data = request.data.model_copy(
                    update={"action": request.data.action.model_copy(update=blank | checked)}
                )
                return tool.executor(replace(request, data=data))

            call, blank = UpcomingCall(request.ctx_wrapper, request.data.call_id), dict.fromkeys(fields)
            return await _Callback(bridge, _text).through(
                request.data.action.model_dump(include=set(fields)), call, run
            )

        return _twin(tool, bridge, None, executor=execute)

    fields = {
        "command": _TEXTS,
        "env": {"type": "object", "additionalProperties": _TEXT},
        "timeout_ms": _NUMBER_OR_NULL,
        "user": _TEXT_OR_NULL,
        "working_directory": _TEXT_OR_NULL,
    }
    return _described(tool.name, "Run a command.", fields, ["command", "env"], governed, "ctx_wrapper")


def adopt_patch(tool: ApplyPatchTool) -> NativeTool:
    def governed(bridge: NativeBridge) -> Any:
        return _twin(tool, bridge, _patch_arguments, editor=_Editor(tool.editor, _Callback(bridge, _patch_result)))

    description = "Create, update or delete a file."
    return _described(tool.name, description, _PATCH_FIELDS, ["type", "path"], governed, "ctx_wrapper", _read_patch)


def adopt_custom(tool: CustomTool) -> NativeTool:
    def governed(bridge: NativeBridge) -> Any:
        async def invoke(context: Any, text: str) -> Any:
            def run(checked: dict[str, Any]) -> Any:
                context.tool_arguments = checked["input"]
                return tool.on_invoke_tool(context, checked["input"])

            call = UpcomingCall(context, context.tool_call_id)
            return await _Callback(bridge, _text).through({"input": text}, call, run)

        return _twin(tool, bridge, lambda text: {"input": text}, on_invoke_tool=invoke)

    return _described(tool.name, tool.description, {"input": _TEXT}, ["input"], governed, "on_invoke_tool", _read_text)


@dataclass
class _Editor:
    """Each operation of a patch is a call of its own."""

    editor: Any
    callback: _Callback

    async def create_file(self, operation: ApplyPatchOperation) -> Any:
        def apply(checked: dict[str, Any]) -> Any:
            fields: dict[str, Any] = dict.fromkeys(_PATCH_FIELDS) | checked
            edited = replace(operation, **fields)
            return getattr(self.editor, edited.type)(edited)

        assert operation.ctx_wrapper, "the SDK gives each operation its run"
        call = UpcomingCall(operation.ctx_wrapper, operation.call_id or "")
        return await self.callback.through(_patch_arguments(operation), call, apply)

    update_file = delete_file = create_file


def _described(
    name: str,
    description: str,
    fields: dict[str, Any],
    required: list[str],
    governed: Callable[[NativeBridge], Any],
    needs: str,
    read: Callable[[Any], Reading] = Reading,
) -> NativeTool:
    schema = {"type": "object", "properties": fields, "required": required}
    return NativeTool(
        name=name,
        description=description,
        schema=schema,
        governed=governed,
        run=lambda arguments, ctx: None,
        read=read,
        needs=[needs],
    )


def _twin(tool: Any, bridge: NativeBridge, arguments_of: Callable[[Any], Any] | None, **callbacks: Any) -> Any:
    twin = copy(tool)
    vars(twin).update(callbacks, spec=bridge.spec, bridge=bridge)
    # A tool's `on_approval` would answer our pause in the reviewer's place, so such a tool pauses only as before.
    if arguments_of and tool.on_approval is None:
        own = partial(evaluate_setting, tool.needs_approval)
        twin.needs_approval = needs_approval(bridge, tool.needs_approval, own, arguments_of)
    return twin


def _text(result: ToolResult) -> str:
    return result.text


def _read_text(output: Any) -> Reading:
    return Reading(str(output))


def _read_shell(output: Any) -> Reading:
    if not isinstance(output, ShellResult):
        return _read_text(output)
    return Reading([{"stdout": it.stdout, "stderr": it.stderr, **asdict(it.outcome)} for it in output.output])


def _shell_result(result: ToolResult) -> ShellResult | str:
    if result.ok:
        return result.text
    return ShellResult([ShellCommandOutput(stderr=result.text, outcome=ShellCallOutcome("exit", 1))])


def _patch_arguments(operation: ApplyPatchOperation) -> dict[str, Any]:
    return {name: getattr(operation, name) for name in _PATCH_FIELDS}


def _read_patch(output: Any) -> Reading:
    outcome = patch_result(output) or ApplyPatchResult()
    return Reading(outcome.output or "", failed=outcome.status == "failed")


def _patch_result(result: ToolResult) -> ApplyPatchResult:
    return ApplyPatchResult("completed" if result.ok else "failed", result.text)
