"""Hashes of code, which depend on its source alone: not on its file, its module's name or the process."""

import inspect
import linecache
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial, partialmethod
from tokenize import TokenError
from types import CodeType, FunctionType, MethodType
from typing import Any

from toolhaft.guardian.canonical import digest
from toolhaft.guardian.inspection import origin
from toolhaft.guardian.inspection.holdings import WRAPT, Unreadable, attributes, captured, holdings, wrapped_by
from toolhaft.guardian.inspection.types import bases, is_a, is_scalar, members, qualified_name

_CARRIERS = (
    "langchain_core.Runnable",
    *WRAPT,
    "functools._lru_cache_wrapper",
    "functools.singledispatchmethod",
    "builtins.staticmethod",
    "builtins.classmethod",
    "builtins.property",
)
_MODELS = ("langchain_core.BaseLanguageModel", "langgraph.Pregel")
_ANNOTATIONS = ("__annotate__", "__annotate_func__")


def fingerprint(functions: Iterable[FunctionType]) -> str:
    return digest("\0".join(source(each) for each in functions).encode(errors="backslashreplace"))


def source(function: FunctionType) -> str:
    if origin.of_function(function).is_stock:
        return stock_name(function)
    code = function.__code__
    linecache.lazycache(code.co_filename, function.__globals__)
    return _source(code, id(code))


def stock_name(function: FunctionType) -> str:
    return f"{function.__globals__.get('__name__')}.{function.__code__.co_qualname}"


@lru_cache(maxsize=8192)
def _source(code: CodeType, identity: int) -> str:
    """Cached by identity too: equal code objects can come from different source."""
    file = code.co_filename
    linecache.checkcache(file)
    lines = linecache.getlines(file)[code.co_firstlineno - 1 :]
    if code.co_name != "<lambda>":
        # The file may be gone or changed, or the code may have been compiled under its name from other text.
        with suppress(TokenError, SyntaxError):
            if f"def {code.co_name}" in (block := "".join(inspect.getblock(lines) if lines else ())):
                return textwrap.dedent(block).rstrip()
        return _compiled(code)
    # A lambda shares its lines with other code, so it is cut out by the positions of its instructions.
    spans: list[Any] = [each for each in code.co_positions() if each[3]]
    if not spans or "lambda" not in "".join(lines[:1]):
        return _compiled(code)
    first, start = min((each[0], each[2]) for each in spans)
    last, end = max((each[1], each[3]) for each in spans)
    body = [line.encode() for line in lines[first - code.co_firstlineno : last - code.co_firstlineno + 1]]
    if not body:
        return _compiled(code)
    body[-1] = body[-1][:end]
    body[0] = body[0][start:]
    return f"lambda {code.co_varnames}: " + b"\n".join(map(bytes.strip, body)).decode(errors="replace")


def _compiled(value: Any) -> str:
    """For code with no source file, as from `exec` or a prompt."""
    if isinstance(value, CodeType):
        return repr((value.co_code, value.co_names, value.co_varnames, _compiled(value.co_consts)))
    if isinstance(value, tuple):
        return repr([_compiled(each) for each in value])
    return repr(sorted(map(_compiled, value))) if isinstance(value, frozenset) else repr(value)


def own_classes(cls: type) -> list[type]:
    """A class and its bases, less Python's and the frameworks'."""
    return [base for base in bases(cls) if not origin.of_class(base).is_stock]


def is_method(member: object) -> bool:
    return type(member) is FunctionType or _is_carrier(member, descriptors_only=True)


def _is_carrier(value: object, *, descriptors_only: bool = False) -> bool:
    if issubclass(type(value), cached_property | partialmethod):
        return True
    return is_a(value, *_CARRIERS[descriptors_only:]) and not is_a(value, *_MODELS)


def _is_code(value: object) -> bool:
    return issubclass(type(value), FunctionType | MethodType | partial) or _is_carrier(value)


def code_of(value: object) -> list[tuple[FunctionType, bool]]:
    """The functions that are a tool, a hook or a class, found through whatever wraps them.

    Each comes with whether it is only a decorator's wrapper around another.
    """
    seen: dict[int, object] = {}

    def visit(value: Any) -> Iterator[tuple[FunctionType, bool]]:
        if is_scalar(value) or id(value) in seen:
            return
        seen[id(value)] = value
        cls = type(value)
        inside: list[Any] = []
        if cls is FunctionType:
            wrapped = wrapped_by(value)
            if not origin.of_function(value).is_stock:
                yield value, wrapped is not None
            inside = [each for _, each in captured(value) if _is_code(each)] if wrapped is None else [wrapped]
        elif issubclass(cls, type):
            for base in own_classes(value):
                named = sorted(members(base).items(), key=lambda member: member[0])
                inside += [member for name, member in named if is_method(member) and name not in _ANNOTATIONS]
        elif cls is MethodType:
            inside = [value.__func__, value.__self__ if _is_carrier(value.__self__) else None]
        elif issubclass(cls, partial):
            inside = [value.func]
        elif cls is list or cls is tuple or cls is dict:
            inside = [each for _, each in holdings(value) if _is_carrier(each)]
        elif _is_carrier(value):
            inside = [cls, *_carried(value)]
        else:
            inside = [cls]
        for each in inside:
            yield from visit(each)

    return list(visit(value))


def _carried(value: object) -> list[Any]:
    try:
        if is_a(value, "langchain_core.Runnable"):
            parts = ("func", "afunc", "coroutine", "bound", "first", "middle", "last", "steps__")
            return [each for name in parts if (each := attributes(value).get(name)) is not None]
        if is_a(value, *WRAPT):
            return [value.__wrapped__]  # type: ignore[attr-defined]
        return [each for _, each in holdings(value) if _is_code(each)]
    except Unreadable:  # the search refuses it, with its path
        return []


def fingerprint_of(value: object) -> str:
    """One hash for all of `code_of(value)`. What has none is the framework's, and is hashed by its name."""
    if functions := [function for function, _ in code_of(value)]:
        return fingerprint(functions)
    if type(value) is FunctionType:
        return fingerprint([value])
    return digest(qualified_name(value if issubclass(type(value), type) else type(value)).encode())  # type: ignore[arg-type]


def packages_of(value: object) -> set[str]:
    """The packages that `value` comes from. A decorator's package is not among them."""
    return {origin.of_function(function).package for function, decorates in code_of(value) if not decorates}
