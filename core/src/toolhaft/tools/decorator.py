"""`@tool`."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, Self, TypeVar, Unpack, overload

from toolhaft.errors import ToolDefinitionError, ToolUsageError
from toolhaft.tools.callables import name_of
from toolhaft.tools.options import ToolOptions
from toolhaft.tools.parameters import parameters_of_model, parameters_of_signature
from toolhaft.tools.spec import ToolSpec, bound_to

if TYPE_CHECKING:
    from pydantic import BaseModel

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


class Tool(Protocol[P, R_co]):
    """A function under `@tool`. It can be called directly only if it declares no rule that the call would skip."""

    spec: ToolSpec
    __name__: str

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    def unchecked(self, *args: P.args, **kwargs: P.kwargs) -> R_co:
        """The plain function, with no validation, guard or approval, as for a unit test."""

    @overload
    def __get__(self, instance: None, owner: Any = None, /) -> Self: ...
    @overload
    def __get__(self: Tool[Concatenate[Any, Q], R], instance: object, owner: Any = None, /) -> Tool[Q, R]: ...


@overload
def tool(
    func: Callable[P, R],
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    schema: type[BaseModel] | None = None,
    **options: Unpack[ToolOptions],
) -> Tool[P, R]: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    schema: type[BaseModel] | None = None,
    **options: Unpack[ToolOptions],
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(
    func: Any = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    schema: type[BaseModel] | None = None,
    **options: Unpack[ToolOptions],
) -> Any:
    """Make a function or method a tool, whose `ToolSpec` is its `spec` attribute.

    Args:
        name: The function's name by default.
        description: The docstring by default.
        schema: A pydantic model to use in place of the signature. The function takes an instance, or its fields.
        **options: The options that `ToolSpec` describes.
    """
    if func is None:
        return lambda func: _define(func, name, description, schema, options, sys._getframe(1).f_locals)
    return _define(func, name, description, schema, options, sys._getframe(1).f_locals)


def _define(
    decorated: Any,
    name: str | None,
    description: str | None,
    model: type[BaseModel] | None,
    options: ToolOptions,
    localns: Mapping[str, Any],
) -> Any:
    func = decorated.__func__ if isinstance(decorated, classmethod | staticmethod) else decorated
    if isinstance(inner := getattr(func, "spec", None), ToolSpec) and inner.declared_rules:
        raise ToolDefinitionError(f"{inner.name!r} is already a tool with rules; make a variant with its .spec.replace")
    if not callable(func):
        raise ToolDefinitionError(f"@tool takes a function, not {func!r}; give a name as @tool(name=...)")
    if name is None:
        name = name_of(func)
    is_method = not isinstance(decorated, staticmethod) and _takes_instance(func)
    if model is None:
        parameters, documented = parameters_of_signature(name, func, localns, is_method)
    else:
        parameters = parameters_of_model(name, func, model, localns, is_method)
        documented = inspect.cleandoc(func.__doc__ or model.__doc__ or "")
    spec = ToolSpec.of_function(name, description or documented, func, parameters, options, unbound=is_method)
    if is_method:
        return _ToolMethod(spec, of_class=isinstance(decorated, classmethod))
    return staticmethod(_carrying(spec)) if isinstance(decorated, staticmethod) else _carrying(spec)


def _takes_instance(func: Any) -> bool:
    if not inspect.isfunction(func):
        return False
    code = getattr(inspect.unwrap(func), "__code__", func.__code__)
    in_class = func.__qualname__.rpartition(".")[0].rpartition(".")[2] not in ("", "<locals>")
    return in_class and code.co_argcount > 0 and code.co_varnames[0] in ("self", "cls")


def _carrying(spec: ToolSpec) -> Any:
    """A new function, so that one function can become several tools."""
    rules = spec.declared_rules

    def call(*args: Any, **kwargs: Any) -> Any:
        if rules:
            raise ToolUsageError(
                f"tool {spec.name!r} declares {', '.join(rules)}, which a direct call would skip. Export it with "
                f"export_tools, or run it with Executor.run. In a unit test, call its .unchecked(...)"
            )
        return spec.func(*args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    wrapper: Any = wraps(spec.func)(call_async if spec.is_async else call)
    wrapper.spec, wrapper.unchecked = spec, spec.func
    if rules:
        # Some frameworks call `inspect.unwrap(tool)`, which must not lead them round the refusal.
        del wrapper.__wrapped__
        wrapper.__signature__ = inspect.signature(spec.func)
    return wrapper


class _ToolMethod:
    """Gives each instance a tool that is bound to it."""

    def __init__(self, spec: ToolSpec, of_class: bool) -> None:
        self.spec = spec
        self._of_class = of_class

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        receiver = owner if self._of_class else instance
        return _carrying(self.spec if receiver is None else bound_to(self.spec, receiver))
