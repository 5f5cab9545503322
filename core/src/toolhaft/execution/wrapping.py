"""A plugin's last resort, where its framework has no public hook for keeping a promise."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from inspect import getattr_static
from typing import Any, TypeVar

from toolhaft.errors import IntegrationError

T = TypeVar("T")


def require_members(owner: Any, *names: str, supported: str) -> None:
    """Raise `IntegrationError` if a framework's module, class or object lacks a member that a plugin relies on.

    Args:
        supported: The framework's tested releases, as a requirement such as `"agents>=1.2,<1.3"`.
    """
    for name in names:
        if not hasattr(owner, name):
            label = getattr(owner, "__name__", type(owner).__name__)
            raise IntegrationError(f"{label} has no {name}, which Toolhaft relies on; install {supported}")


def wrap_member(owner: Any, name: str, around: Callable[..., Any], *, supported: str) -> None:
    """Have each call of a module's function, or of a class's method, go to `around(original, *args, **kwargs)`.

    Doing so again with the same `around` changes nothing. `around` must leave the calls of other tools as they are.
    A missing member raises as in `require_members`.
    """
    require_members(owner, name, supported=supported)
    member = getattr_static(owner, name)
    original: Any = member.__func__ if isinstance(member, classmethod | staticmethod) else member
    if not callable(original):
        raise IntegrationError(f"{owner.__name__}.{name} is no longer a function; install {supported}")
    if around in (applied := getattr(original, "toolhaft_wraps", ())):
        return

    @wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    vars(wrapper)["toolhaft_wraps"] = (*applied, around)
    setattr(owner, name, type(member)(wrapper) if isinstance(member, classmethod | staticmethod) else wrapper)


def with_methods(duplicate: T, *methods: Callable[..., Any]) -> T:
    """Move `duplicate`, a copy of a user's model, to a subclass of its class that has these methods.

    Unlike a proxy it keeps the provider's type and other methods, and a framework's own copies keep the new ones.
    """
    base = type(duplicate)
    # A saved program names its model's class, which must be one that can be imported.
    subclass = type(base.__name__, (base,), {"__module__": base.__module__, "__qualname__": base.__qualname__})
    for method in methods:  # afterwards, since `__init_subclass__` may put each in a second layer of retries or spans
        setattr(subclass, method.__name__, method)
    object.__setattr__(duplicate, "__class__", subclass)
    return duplicate
