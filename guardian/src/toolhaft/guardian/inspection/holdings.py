"""What a value holds."""

import collections
import contextvars
import ctypes
import gc
import platform
import sys
import weakref
from collections.abc import Iterator
from functools import cache, partial
from types import FunctionType, MemberDescriptorType, MethodType
from typing import Any

from toolhaft.guardian.credentials import shown
from toolhaft.guardian.inspection.types import bases, is_a, is_scalar, members

SEQUENCES = (list, tuple, set, frozenset, collections.deque)
WRAPT = ("wrapt.ObjectProxy", "_wrappers.ObjectProxy")
_DICT_OFFSET = vars(type)["__dictoffset__"].__get__
_NOT_STATE = ("__weakref__", "__dict__", "__pydantic_fields_set__", "__orig_class__")

Step = tuple[str, Any]
"""A format and its argument, such as `(".{}", "client")`. It becomes text only for an error."""

# A scalar counts toward the search's limit, and no path ever leads through one.
_SCALAR: tuple[Step, Any] = (("", None), None)


class Unreadable(Exception):
    pass


def step_text(step: Step) -> str:
    form, key = step
    if not is_scalar(key):
        return form.replace("!r", "").format("...")
    return form.format(key if isinstance(key, int) else shown(str(key))[:80])


def wrapped_by(function: FunctionType) -> Any:
    """What a decorator's wrapper stands for, or None. A Toolhaft tool with rules has no `__wrapped__`."""
    own = vars(function)
    return own.get("__wrapped__", own.get("unchecked") if is_a(own.get("spec"), "toolhaft.ToolSpec") else None)


def captured(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """A function's closure and defaults, by name."""
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:  # not assigned yet
            continue
    defaults = function.__defaults__ or ()
    yield from zip(code.co_varnames[code.co_argcount - len(defaults) :], defaults, strict=False)
    yield from (function.__kwdefaults__ or {}).items()


def attributes(value: object) -> dict[str, Any]:
    """An object's own attributes: its `__dict__`, its slots, and pydantic's private and extra ones."""
    found: dict[str, Any] = {}
    cls = type(value)
    has_dict = _DICT_OFFSET(cls) and any("__dict__" in members(base) for base in bases(cls))
    if has_dict and not is_a(value, *WRAPT):
        try:
            found.update(value.__dict__)
        except Exception as error:
            raise Unreadable(f"reading its attributes raised {type(error).__name__}") from None
    for base in bases(cls):
        if "__slots__" in members(base):
            for name, slot in members(base).items():
                if type(slot) is MemberDescriptorType:
                    try:
                        found[name] = slot.__get__(value)
                    except AttributeError:
                        continue
    for name in ("__pydantic_private__", "__pydantic_extra__"):
        found.update(found.pop(name, None) or {})
    for name in _NOT_STATE:
        found.pop(name, None)
    return found


def items(value: Any) -> list[tuple[Step, Any]] | None:
    """A container's contents, read by the built-in type so that a subclass cannot hide any. None otherwise."""
    cls = type(value)
    if issubclass(cls, dict):
        pairs = list(dict.items(value))
        held = [_SCALAR if is_scalar(item) else (("[{!r}]", key), item) for key, item in pairs]
        return held + [((" (a key)", None), key) for key, _ in pairs if not is_scalar(key)]
    for kind in SEQUENCES:
        if issubclass(cls, kind):
            every = enumerate(list(kind.__iter__(value)))
            return [_SCALAR if is_scalar(item) else (("[{}]", place), item) for place, item in every]
    return None


def holdings(value: Any) -> list[tuple[Step, Any]]:
    """All that a value other than a function, a class or a module refers to."""
    cls = type(value)
    held = items(value) or []
    if cls is dict or cls is list or cls is tuple or cls is set:
        return held
    if cls is weakref.ProxyType or cls is weakref.CallableProxyType:
        held.append((("", None), _behind_proxy(value)))
    else:
        held += [((".{}", name), item) for name, item in attributes(value).items()]
        held += _special(value)
    # The collector knows what compiled objects hold: caches, callbacks, factories, defaults, wrapt's proxies.
    named = {id(item) for _, item in held} | {id(cls)}
    for item in gc.get_referents(value):
        if id(item) in named or is_scalar(item):
            continue
        if type(item) is not dict or not all(id(each) in named for each in (*item.values(), *filter(_is_object, item))):
            held.append((("", None), item))
    return held


def _is_object(value: object) -> bool:
    return not is_scalar(value)


def _special(value: Any) -> list[tuple[Step, Any]]:
    cls = type(value)
    if cls is MethodType:
        return [((".__self__", None), value.__self__), (("", None), value.__func__)]
    if cls is partial:
        given = [((" (argument {})", key), item) for key, item in (*enumerate(value.args), *value.keywords.items())]
        return [(("", None), value.func), *given]
    if cls is contextvars.ContextVar:
        return [((".get()", None), value.get(None))]
    if issubclass(cls, weakref.ref):
        return [(("()", None), weakref.ref.__call__(value))]
    if issubclass(cls, weakref.finalize):
        return [((" (when finalized)", None), weakref.finalize._registry.get(value))]  # type: ignore[attr-defined]
    if is_a(value, "numpy.ndarray") and value.dtype.hasobject:
        return [((".flat", None), value.ravel().tolist())]
    return []


def can_read_proxies() -> bool:
    has_lock = getattr(sys, "_is_gil_enabled", lambda: True)()
    return platform.python_implementation() == "CPython" and has_lock


@cache
def _proxy_readers() -> tuple[Any, Any]:
    borrow = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(("PyWeakref_GetObject", ctypes.pythonapi))
    own = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)(("Py_NewRef", ctypes.pythonapi))
    return borrow, own


def _behind_proxy(proxy: object) -> object:
    """What a `weakref.proxy` refers to. Any use of it from Python would run that object's code."""
    if not can_read_proxies():
        raise Unreadable("a weakref.proxy can be read only on CPython with the GIL")
    borrow, own = _proxy_readers()
    # Chained in C, so that no other thread can free the object between the two calls.
    return next(map(own, map(borrow, [id(proxy)])))
