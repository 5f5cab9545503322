"""The behaviours that a tool can declare."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from types import UnionType
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from toolhaft.errors import ConfigError

if TYPE_CHECKING:
    from toolhaft.tools.rules import DefaultConfirm
    from toolhaft.tools.spec import ToolLike


def require_numbers(owner: object, *names: str, zero: bool = False, optional: bool = True) -> None:
    """Raise ConfigError unless each named setting is a number above (or, with `zero`, from) 0, or an optional None."""
    for name in names:
        value = getattr(owner, name)
        if value is None and optional:
            continue
        if isinstance(value, bool) or not isinstance(value, int | float) or not (value >= 0 if zero else value > 0):
            raise ConfigError(f"{name} must be a number {'of 0 or more' if zero else 'above 0'}, not {value!r}")


@dataclass(frozen=True)
class Retry:
    """Try up to `attempts` times in all, after an exception in `on`, with exponential backoff."""

    attempts: int = 3
    delay: float = 0.5
    factor: float = 2.0
    max_delay: float = 30.0
    on: type[BaseException] | tuple[type[BaseException], ...] = Exception

    def __post_init__(self) -> None:
        require_numbers(self, "attempts", "factor", optional=False)
        require_numbers(self, "delay", "max_delay", zero=True, optional=False)
        kinds = self.on if isinstance(self.on, tuple) else (self.on,)
        if not all(isinstance(kind, type | UnionType) for kind in kinds):
            raise ConfigError(f"on takes an exception class or a tuple of them, not {self.on!r}")

    def wait(self, attempt: int) -> float:
        """Seconds to wait after failed attempt number `attempt`, from 1, less up to a quarter as jitter."""
        import random

        backoff = self.delay * self.factor ** min(attempt - 1, 64)
        return min(backoff, self.max_delay) * random.uniform(0.75, 1)


@dataclass(frozen=True)
class Cache:
    """Keep up to `max_entries` successful results, each for `ttl` seconds."""

    ttl: float = 300.0
    max_entries: int = 1024

    def __post_init__(self) -> None:
        require_numbers(self, "ttl", "max_entries", optional=False)

    def open(self) -> BoundedCache:
        """A new, empty cache."""
        return BoundedCache(self)


class BoundedCache:
    """A thread-safe cache. It holds and gives copies, so that no caller can change another's value."""

    def __init__(self, policy: Cache) -> None:
        from cachetools import TTLCache

        from toolhaft.concurrency import ForkSafeLock

        self._entries: TTLCache[Hashable, Any] = TTLCache(policy.max_entries, policy.ttl)
        self._lock = ForkSafeLock()

    def get(self, key: Hashable) -> Any:
        """The value, or None."""
        with self._lock:
            value = self._entries.get(key)
        return deepcopy(value)

    def put(self, key: Hashable, value: Any) -> None:
        """Keep `value`, unless it cannot be copied."""
        try:
            value = deepcopy(value)
        except Exception:
            return
        with self._lock:
            self._entries[key] = value

    def clear(self) -> None:
        """Forget every entry."""
        with self._lock:
            self._entries.clear()


@dataclass(frozen=True)
class Batch:
    """Serve the calls that arrive within `window` seconds by one call of `run`.

    `run(items)` or `run(items, ctx)` takes a dict of arguments for each call, and gives a value or an exception
    for each, in order. If it raises, every call fails, unless the tool is idempotent: then each is tried alone.
    """

    run: Callable[..., Any]
    max_size: int = 100
    window: float = 0.01

    def __post_init__(self) -> None:
        require_numbers(self, "max_size", optional=False)
        require_numbers(self, "window", zero=True, optional=False)


class ToolOptions(TypedDict, total=False):
    """The keywords of `@tool`, `ToolSpec.from_schema` and `spec.replace`. `ToolSpec` describes each."""

    confirm: bool | Callable[..., Any] | DefaultConfirm
    timeout: float | None
    inline: bool
    idempotent: bool
    retry: Retry | int | None
    fallback: ToolLike | None
    cache: Cache | bool | None
    batch: Batch | None
    guards: Sequence[Callable[..., Any]]
    after: Sequence[Callable[..., Any]]
    max_calls: int | None
    max_result_chars: int | None
    max_media_bytes: int | None
    return_direct: bool
    dispatcher: bool
    router: bool
    response_format: Literal["content", "content_and_artifact"]
    targets: Collection[str] | None
    metadata: Mapping[str, Any]
