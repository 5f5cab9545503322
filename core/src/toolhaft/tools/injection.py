"""Parameters that the host fills, and the model never sees."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from toolhaft.errors import ToolDefinitionError, ToolUsageError
from toolhaft.tools.callables import is_async
from toolhaft.tools.context import ToolContext
from toolhaft.tools.foreign import INJECTED_NAMES, framework_marker

_EMPTY: Any = inspect.Parameter.empty


@dataclass(frozen=True)
class Hidden:
    """`Annotated[T, Hidden()]`: a JSON value from the context, which is part of the call's identity.

    `source` is a key of `ctx.configurable` (by default the parameter's name), or a function of the context.
    """

    source: str | Callable[[ToolContext], Any] | None = None
    default: Any = _EMPTY

    def read(self, name: str, ctx: ToolContext) -> Any:
        if callable(self.source):
            return self.source(ctx)
        value = ctx.configurable.get(self.source or name, self.default)
        if value is _EMPTY:
            raise ToolUsageError(
                f"tool {ctx.tool_name!r} needs {self.source or name!r} in the context's configurable values"
            )
        return value


class Depends:
    """`Annotated[T, Depends(factory)]`: a resource that is opened after approval and closed after the call.

    `factory` is a function or a generator, sync or async. It may take the context and other dependencies.
    """

    def __init__(self, factory: Callable[..., Any]) -> None:
        name = getattr(factory, "__name__", type(factory).__name__)
        if not callable(factory):
            raise ToolDefinitionError(f"Depends takes a function, not a {name}")
        self.factory = factory
        parameters = annotated_parameters(factory)
        self.injected = find_injected(parameters)
        if missing := [p.name for p in parameters if p.name not in self.injected.names and is_required(p)]:
            raise ToolDefinitionError(f"dependency {name!r}: nothing can fill its parameter {missing[0]!r}")
        if self.injected.hidden:
            raise ToolDefinitionError(f"dependency {name!r} cannot have hidden arguments; take the context")
        # Unwrapped, so that a function under @contextmanager counts as the generator that it was.
        candidates = (inspect.unwrap(factory), type(factory).__call__)
        async_generator = any(map(inspect.isasyncgenfunction, candidates))
        self.is_generator = async_generator or any(map(inspect.isgeneratorfunction, candidates))
        self.is_async = async_generator or is_async(factory)


@dataclass(frozen=True)
class Injected:
    """The parameters of one function that the host fills."""

    context: tuple[str, ...] = ()
    hidden: Mapping[str, Hidden] = field(default_factory=dict)
    dependencies: Mapping[str, Depends] = field(default_factory=dict)

    @property
    def names(self) -> set[str]:
        return {*self.context, *self.hidden, *self.dependencies}

    @property
    def needs_loop(self) -> bool:
        return any(each.is_async or each.injected.needs_loop for each in self.dependencies.values())


def find_injected(parameters: Iterable[Any]) -> Injected:
    """Pick the injected ones among parameters that have a name, an annotation and a default."""
    context, hidden, dependencies = [], {}, {}
    for parameter in parameters:
        members = _members(parameter.annotation)
        marker = next((each for each in (parameter.default, *members) if isinstance(each, Depends | Hidden)), None)
        if isinstance(marker, Depends):
            dependencies[parameter.name] = marker
        elif marker:
            has_default = parameter.default is not _EMPTY and parameter.default is not marker
            hidden[parameter.name] = replace(marker, default=parameter.default) if has_default else marker
        elif any(each is ToolContext for each in members) or (
            parameter.name == "ctx" and parameter.annotation is _EMPTY
        ):
            context.append(parameter.name)
        elif any(each is Hidden for each in members):
            hidden[parameter.name] = Hidden(default=parameter.default)
    return Injected(tuple(context), hidden, dependencies)


def refuse_framework_parameters(tool: str, parameters: Iterable[Any]) -> None:
    """Raise if one of these parameters, which the model would set, was written for a framework to fill."""
    for parameter in parameters:
        marker = framework_marker([parameter.default, *_members(parameter.annotation)])
        if marker or (parameter.name in INJECTED_NAMES and parameter.annotation in (_EMPTY, Any, object)):
            raise ToolDefinitionError(
                f"tool {tool!r}: the parameter {parameter.name!r} is one that a framework fills"
                f"{f' ({marker})' if marker else ''}, and here the model could set it. Mark a value from the host as "
                "Annotated[T, Hidden()], or take Toolhaft's ToolContext, whose extras hold the framework's own objects"
            )


def annotated_parameters(
    function: Callable[..., Any], localns: Mapping[str, Any] | None = None
) -> list[inspect.Parameter]:
    """The parameters of a function whose annotations are optional. Those that can be resolved are."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # built-in types such as dict have no signature
        return []
    owner = inspect.unwrap(getattr(function, "func", function))
    namespace = getattr(owner, "__globals__", None) or getattr(inspect.getmodule(type(owner)), "__dict__", {})
    if inspect.isclass(owner):
        namespace = getattr(inspect.getmodule(owner), "__dict__", {})

    def resolved(parameter: inspect.Parameter) -> inspect.Parameter:
        if not isinstance(text := parameter.annotation, str):
            return parameter
        if text == "ToolContext":
            return parameter.replace(annotation=ToolContext)
        try:
            return parameter.replace(annotation=eval(text, namespace, {"ToolContext": ToolContext, **(localns or {})}))
        except NameError:
            return parameter

    return [resolved(parameter) for parameter in parameters]


def is_required(parameter: inspect.Parameter) -> bool:
    return parameter.default is _EMPTY and parameter.kind not in (
        parameter.VAR_POSITIONAL,
        parameter.VAR_KEYWORD,
    )


def _members(annotation: Any, aliases: tuple[Any, ...] = ()) -> list[Any]:
    """The types and markers in an annotation, through Annotated, unions and aliases."""
    origin = get_origin(annotation)
    if type(alias := origin or annotation).__name__ == "TypeAliasType" and alias not in aliases:
        return _members(alias.__value__, (*aliases, alias))
    if origin in (Annotated, Union, UnionType):
        return [member for argument in get_args(annotation) for member in _members(argument, aliases)]
    return [annotation]
