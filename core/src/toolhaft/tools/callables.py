"""Questions about the functions that users hand over."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def is_async(function: Callable[..., Any]) -> bool:
    """Whether calling `function` gives a coroutine."""
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def with_context(function: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    """A function of `(value)` or `(value, ctx)`, as one of `(value, ctx)`. TypeError if it is neither."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # built-in types such as str have none
        return lambda value, ctx: function(value)
    second = [parameter for parameter in signature.parameters.values() if parameter.kind in _POSITIONAL][1:2]
    if second and (second[0].default is second[0].empty or second[0].name in ("ctx", "context")):
        signature.bind(None, None)
        return function
    signature.bind(None)
    return lambda value, ctx: function(value)
