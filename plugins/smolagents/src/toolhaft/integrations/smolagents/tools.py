"""Toolhaft tools as `smolagents.Tool`."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from keyword import iskeyword
from typing import Any

from smolagents import Tool  # type: ignore[import-untyped]
from toolhaft import Executor, ToolError, ToolRegistry, ToolResult
from toolhaft.errors import Blocked, IntegrationError
from toolhaft.execution import Bridge
from toolhaft.integrations.smolagents import runs, stack
from toolhaft.integrations.smolagents.inputs import Inputs
from toolhaft.integrations.smolagents.replies import check_replies, refused_in
from toolhaft.tools import ToolLike

TARGET = "smolagents"


class ToolhaftTool(Tool):  # type: ignore[misc]
    """Gives a `CodeAgent`'s code the result's JSON value, and any other caller its text."""

    output_type = "any"
    skip_forward_signature_validation = True

    def __init__(self, spec: ToolLike, executor: Executor | None) -> None:
        super().__init__()
        check_replies()
        # The model's code can read any attribute but a dunder, and the bridge leads to the ungated function.
        self.__bridge__ = Bridge(TARGET, spec, executor)
        spec = self.__bridge__.spec
        if not spec.portable_name.isidentifier() or iskeyword(spec.name):
            raise IntegrationError(
                f"smolagents needs a tool's name to be a Python identifier, and {spec.name!r} is not; "
                "rename it with spec.replace(name=...)"
            )
        self.description = spec.description
        self.inputs = Inputs(spec.portable_schema)

    @property
    def name(self) -> str:
        # An agent lists its tools in the prompt as a run starts, and gives them no other sign of it.
        runs.notice_start()
        return self.__bridge__.spec.portable_name

    def __call__(self, /, *args: Any, sanitize_inputs_outputs: bool = False, **kwargs: Any) -> Any:
        if sanitize_inputs_outputs and args:  # the model's arguments were no JSON object
            return self._run(args[0], stack.caller()).text
        return self.forward(*args, **kwargs)

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        caller = stack.caller()
        arguments = refused_in(caller.variables) or (self._named(args, kwargs) if args else kwargs)
        result = arguments if isinstance(arguments, ToolResult) else self._run(arguments, caller)
        if caller.variables is None:
            return result.text
        return _for_code(result, self.__bridge__.spec.name, caller.variables)

    def _named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | ToolResult:
        names = list(self.inputs)
        # smolagents lets code pass all the arguments as one dict.
        if len(args) == 1 and not kwargs and isinstance(args[0], dict) and args[0] and args[0].keys() <= {*names}:
            return args[0]
        if len(args) > len(names):
            problem = f"got {len(args)} positional arguments, but the arguments are: {', '.join(names) or 'none'}"
        elif twice := [name for name in names[: len(args)] if name in kwargs]:
            problem = f"{twice[0]}: given both by position and by name"
        else:
            return dict(zip(names, args, strict=False)) | kwargs
        return ToolResult.failure("invalid_arguments", problem)

    def _run(self, arguments: Any, caller: stack.CallSite) -> ToolResult:
        bridge, spec = self.__bridge__, self.__bridge__.spec
        # A tool with a context may ask for approval through `ctx.call`.
        may_ask = bridge.may_ask or spec.fallback or bridge.can_report
        owner = bridge.executor.bound_context
        bound = bool(owner and (owner.tenant or owner.user))
        try:
            ctx, attempt = runs.place_call(caller, (spec.name, arguments) if may_ask else None, bound=bound)
        except Blocked as refusal:
            return ToolResult.failure("blocked", str(refusal))
        ctx.extras = {**ctx.extras, TARGET: self}
        result = bridge.run_sync(arguments, ctx)
        if attempt:
            attempt.failure = None if result.ok else result.text
        return result

    def __deepcopy__(self, memo: object) -> ToolhaftTool:
        return self


def smolagents_tool(spec: ToolLike, *, executor: Executor | None = None) -> ToolhaftTool:
    """A `smolagents.Tool` that runs `spec` through the executor.

    Raises:
        IntegrationError: The tool's name is not a Python identifier.
    """
    return ToolhaftTool(spec, executor)


def smolagents_tools(registry: Iterable[ToolLike], *, executor: Executor | None = None) -> list[ToolhaftTool]:
    """`smolagents_tool` for each tool whose targets allow it."""
    return [ToolhaftTool(spec, executor) for spec in ToolRegistry(registry).for_target(TARGET)]


def _for_code(result: ToolResult, tool: str, variables: dict[str, Any]) -> Any:
    """The value for code to compute with. A failure stops the code, which would go on as if the call had worked."""
    if not result.ok:
        raise ToolError(result.text)
    value, end = result.text, len(result.text)
    if not isinstance(result.value, str):
        with suppress(ValueError):  # cut to the size limit, so it stays text
            value, end = json.JSONDecoder().raw_decode(result.text)
    elif result.text.startswith(result.value):
        value, end = result.value, len(result.value)
    # The model must hear of an edit or a replay even if its code prints nothing.
    if note := result.text[end:].strip():
        variables["_print_outputs"] += f"{tool}: {note}\n"
    return value
