"""Questions about the functions that users hand over."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from types import FunctionType, MethodType
from typing import Any, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")
Callback: TypeAlias = Callable[[Any, Any], Any]

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def is_async(function: Callable[..., Any]) -> bool:
    """Whether calling `function` gives a coroutine."""
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def name_of(function: Callable[..., Any]) -> str:
    """What to call a function in a message or an event."""
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))


def once_per_method(read: Callable[[Callable[..., Any]], T]) -> Callable[[Callable[..., Any]], T]:
    """Remember what `read` finds in a method's signature: generated tools bind one method thousands of times."""
    known: WeakKeyDictionary[FunctionType, T] = WeakKeyDictionary()

    @wraps(read)
    def remembering(function: Callable[..., Any]) -> T:
        if not (isinstance(function, MethodType) and isinstance(shared := function.__func__, FunctionType)):
            return read(function)
        try:
            return known[shared]
        except KeyError:
            pass
        return known.setdefault(shared, read(function))

    return remembering


@once_per_method
def is_generator(function: Callable[..., Any]) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def with_context(function: Callable[..., Any]) -> Callback:
    """A function of `(value)` or `(value, ctx)`, as one of `(value, ctx)`. TypeError if it is neither."""
    return function if _takes_context(function) else lambda value, ctx: function(value)


@once_per_method
def _takes_context(function: Callable[..., Any]) -> bool:
    try:
        signature = inspect.signature(function)
    except ValueError:  # built-in types such as str have none
        return False
    second = [parameter for parameter in signature.parameters.values() if parameter.kind in _POSITIONAL][1:2]
    if second and (second[0].default is second[0].empty or second[0].name in ("ctx", "context")):
        signature.bind(None, None)
        return True
    signature.bind(None)
    return False
