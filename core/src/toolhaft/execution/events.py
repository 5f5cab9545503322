"""What listeners are told."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from pydantic_core import to_json

from toolhaft.tools import ToolContext


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """Something that happened to a call, a flow or a node. It holds no hidden argument and no configurable value."""

    type: str
    name: str
    """The tool, flow or node."""
    id: str
    """Shared by the events of one call."""
    parent_id: str | None = None
    run_id: str | None = None
    call_id: str | None = None
    thread_id: str | None = None
    tenant: str | None = None
    user: str | None = None
    run_name: str | None = None
    tags: Sequence[str] = ()
    prompt: str | None = field(default=None, repr=False)
    """The user's request, if the host has set it."""
    time: float = field(default_factory=time.time)
    data: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        type: str,
        name: str,
        ctx: ToolContext,
        data: Mapping[str, Any],
        *,
        id: str,
        parent_id: str | None = None,
    ) -> Event:
        """An event with the ids in `ctx`."""
        return cls(
            type=type,
            name=name,
            id=id,
            parent_id=parent_id,
            run_id=ctx.run_id,
            call_id=ctx.call_id,
            thread_id=ctx.thread_id,
            tenant=ctx.tenant,
            user=ctx.user,
            run_name=ctx.run_name,
            tags=tuple(ctx.tags),
            prompt=ctx.prompt,
            data=data,
        )


Listener: TypeAlias = Callable[[Event], object]
"""A sync function that is given each `Event`."""


class AuditTrail:
    """A listener that appends each event to a JSON Lines file, which only its owner can read.

    Prompts are left out, and so are results unless `results` is set.
    """

    def __init__(self, path: str | os.PathLike[str], *, results: bool = False) -> None:
        self.path = os.path.abspath(path)
        self.results = results
        self._append(b"")  # a path that cannot be written is an error now, not a lost event later

    def __call__(self, event: Event) -> None:
        line = {"version": 1, **{name: getattr(event, name) for name in Event.__slots__ if name != "prompt"}}
        line["data"] = {key: value for key, value in event.data.items() if self.results or key != "result"}
        self._append(to_json(line, fallback=str) + b"\n")

    def _append(self, data: bytes) -> None:
        # One unbuffered append a line, so that the lines of several processes do not mix.
        with open(self.path, "a+b", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            if data and file.seekable() and file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # a full disk cut the last line short
                    data = b"\n" + data
            if file.write(data) != len(data):
                raise OSError(f"an event could not be written whole to {self.path}")
