"""A copy of LangChain's middleware with its models replaced, wherever it keeps them."""

import copy
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any

from toolhaft.guardian import providers
from toolhaft.guardian.inspection import origin
from toolhaft.guardian.inspection.types import is_a, is_scalar

_OPAQUE = (providers.GRAPH, *providers.MODELS, *providers.CLIENTS, "langchain_core.BaseDecisionModel")


def is_stock_tool(tool: Any) -> bool:
    """Whether LangChain's or Deep Agents' middleware made this tool for itself."""
    function = vars(tool).get("func") or vars(tool).get("coroutine") if is_a(tool, providers.TOOL) else None
    function = getattr(function, "__func__", function)
    if type(function) is not FunctionType or not origin.of_function(function).is_stock:
        return False
    return ".middleware." in function.__globals__["__name__"]


def with_models_replaced(middleware: Any, replace: Callable[[Any], Any]) -> Any:
    """Only what leads to a model is copied, and only containers and the framework's own objects.

    A model anywhere else stays as it is, and the search then refuses it.
    """
    values: dict[int, Any] = {id(middleware): middleware}
    holders: dict[int, list[int]] = defaultdict(list)
    copies: dict[int, Any] = {}
    queue = [middleware]
    for value in queue:
        for part in _parts(value, value is middleware).values():
            holders[id(part)].append(id(value))
            if id(part) not in values and not is_scalar(part):
                values[id(part)] = part
                queue.append(part)
                if is_a(part, *providers.ROUTABLE):
                    copies[id(part)] = replace(part)
    changing, rising = set(copies), list(copies)
    for each in rising:
        rising += [holder for holder in holders[each] if holder not in changing]
        changing.update(holders[each])

    def rebuilt(value: Any) -> Any:
        if id(value) in copies or id(value) not in changing:
            return copies.get(id(value), value)
        parts, cls = _parts(value, value is middleware), type(value)
        if cls in (tuple, MethodType, partial, FunctionType):
            new = _assembled(value, [rebuilt(part) for part in parts.values()])
            return copies.setdefault(id(value), new)
        # It is noted before it is filled, as a middleware's tool refers back to the middleware.
        shell: Any = CellType() if cls is CellType else copy.copy(value)
        copies[id(value)] = shell
        for key, part in parts.items():
            if cls is CellType:
                shell.cell_contents = rebuilt(part)
            else:
                (shell if cls in (list, dict) else vars(shell))[key] = rebuilt(part)
        return shell

    return rebuilt(middleware)


def _parts(value: Any, is_root: bool) -> dict[Any, Any]:
    cls = type(value)
    if cls is dict:
        return dict(value)
    if cls is list or cls is tuple:
        return dict(enumerate(value))
    if cls is MethodType:
        return {0: value.__self__}
    if cls is partial:
        return dict(enumerate((value.func, value.args, value.keywords)))
    if cls is CellType:
        return {} if value == CellType() else {0: value.cell_contents}
    if cls is FunctionType:
        return dict(enumerate(value.__closure__ or ())) if origin.of_function(value).is_stock else {}
    if is_a(value, *_OPAQUE) or issubclass(cls, type) or (is_a(value, providers.TOOL) and not is_stock_tool(value)):
        return {}
    is_ours = is_root or origin.of_class(cls).owner is origin.Owner.FRAMEWORK
    return dict(getattr(value, "__dict__", {})) if is_ours else {}


def _assembled(old: Any, parts: list[Any]) -> Any:
    if type(old) is tuple:
        return tuple(parts)
    if type(old) is MethodType:
        return MethodType(old.__func__, parts[0])
    if type(old) is partial:
        return partial(parts[0], *parts[1], **parts[2])
    return function_like(old, old.__globals__, tuple(parts))


def function_like(old: Any, variables: dict[str, Any], closure: tuple[CellType, ...] | None) -> FunctionType:
    """`old`, with other globals or another closure."""
    new = FunctionType(old.__code__, variables, old.__name__, old.__defaults__, closure)
    new.__kwdefaults__, new.__annotations__, new.__doc__ = old.__kwdefaults__, old.__annotations__, old.__doc__
    vars(new).update(vars(old))
    return new
