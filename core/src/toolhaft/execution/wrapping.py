"""A plugin's last resort, where its framework has no public hook for keeping a promise."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from inspect import getattr_static
from typing import Any

from toolhaft.errors import IntegrationError


def wrap_member(owner: Any, name: str, around: Callable[..., Any], *, supported: str) -> None:
    """Have each call of a module's function, or of a class's method, go to `around(original, *args, **kwargs)`.

    Doing so again with the same `around` changes nothing. `around` must leave the calls of other tools as they are.

    Args:
        supported: The framework's tested releases, as a requirement such as `"agents>=1.2,<1.3"`.

    Raises:
        IntegrationError: The installed release has no such member.
    """
    member = getattr_static(owner, name, None)
    original: Any = member.__func__ if isinstance(member, classmethod | staticmethod) else member
    if not callable(original):
        raise IntegrationError(f"{owner.__name__} has no {name}, which Toolhaft relies on; install {supported}")
    if around in (applied := getattr(original, "toolhaft_wraps", ())):
        return

    @wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    vars(wrapper)["toolhaft_wraps"] = (*applied, around)
    setattr(owner, name, type(member)(wrapper) if isinstance(member, classmethod | staticmethod) else wrapper)
