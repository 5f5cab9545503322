"""What a tool knows about the call that it serves."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from toolhaft.errors import ToolUsageError

if TYPE_CHECKING:
    from toolhaft.execution import Executor, Journal
    from toolhaft.tools.results import ToolResult
    from toolhaft.tools.spec import ToolLike

Place: TypeAlias = tuple[str | int, int]
"""Where a call stands in its conversation: something that names the model's message, and the index in it."""


class Progress(NamedTuple):
    """How far a running tool has come."""

    message: str
    completed: float | None = None
    total: float | None = None


class Caller(Protocol):
    """Whatever is running the code that holds a context: the executor, or a flow."""

    @property
    def name(self) -> str: ...

    @property
    def idempotency_key(self) -> str: ...

    @property
    def executor(self) -> Executor: ...

    async def call(self, spec: ToolLike, arguments: Any) -> ToolResult: ...

    def call_sync(self, spec: ToolLike, arguments: Any) -> ToolResult: ...

    def progress(self, progress: Progress) -> None: ...


class _Unset(tuple[str, ...]):
    """Empty, yet not the `()` by which a host says that a user has no roles."""


NO_ROLES = _Unset()


@dataclass(slots=True, kw_only=True)
class ToolContext:
    """Who is calling, in which run, with which settings. The model can neither see nor set it."""

    run_id: str | None = None
    call_id: str | None = None
    thread_id: str | None = None
    place: Place | None = None
    tenant: str | None = None
    user: str | None = None
    roles: Sequence[str] = NO_ROLES
    """What the user may do, for policies to read. Only the host sets them."""
    prompt: str | None = field(default=None, repr=False)
    """The user's own words in this turn, for policies to read. Only the host sets it."""
    run_name: str | None = None
    recursion_limit: int | None = None
    """How deep `call` may nest; 25 if not set."""
    tags: Sequence[str] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    # These may hold credentials, so they stay out of the repr, of events and of the store.
    configurable: Mapping[str, Any] = field(default_factory=dict, repr=False)
    state: Any = field(default=None, repr=False)
    extras: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The framework's own objects, under the target's name."""
    on_progress: Callable[[Progress], object] | None = field(default=None, repr=False)
    journal: Journal | None = field(default=None, repr=False)
    """Keeps code that is started again from repeating its calls. A running dispatcher finds its own here."""
    caller: Caller | None = field(default=None, repr=False, compare=False)

    def replace(self, **changes: Any) -> ToolContext:
        """A copy with some fields changed."""
        return replace(self, **changes)

    def over(self, base: ToolContext) -> ToolContext:
        """A copy that takes from `base` whatever this context leaves unset, but not another user's roles."""
        is_same_user = (self.tenant is None or base.tenant in (None, self.tenant)) and (
            self.user is None or base.user in (None, self.user)
        )
        roles = base.roles if is_same_user and type(self.roles) is _Unset else self.roles
        return ToolContext(
            run_id=self.run_id or base.run_id,
            call_id=self.call_id or base.call_id,
            thread_id=self.thread_id or base.thread_id,
            place=self.place or base.place,
            tenant=base.tenant if self.tenant is None else self.tenant,
            user=base.user if self.user is None else self.user,
            roles=(roles,) if isinstance(roles, str) else roles,
            prompt=base.prompt if is_same_user and self.prompt is None else self.prompt,
            run_name=self.run_name or base.run_name,
            recursion_limit=base.recursion_limit if self.recursion_limit is None else self.recursion_limit,
            tags=tuple(dict.fromkeys((*base.tags, *self.tags))) if base.tags else self.tags,
            metadata={**base.metadata, **self.metadata},
            configurable={**base.configurable, **self.configurable},
            state=base.state if self.state is None else self.state,
            extras={**base.extras, **self.extras},
            on_progress=self.on_progress or base.on_progress,
            journal=self.journal or base.journal,
        )

    @property
    def has_roles(self) -> bool:
        """Whether the host has said what the user's roles are, even if there are none."""
        return type(self.roles) is not _Unset

    @property
    def tool_name(self) -> str:
        """The name of the tool that is being called."""
        return self._running("tool_name").name

    @property
    def idempotency_key(self) -> str:
        """A key for this call that stays the same across retries and resumes."""
        return self._running("idempotency_key").idempotency_key

    @property
    def executor(self) -> Executor:
        """The executor that is running this call."""
        return self._running("executor").executor

    async def call(self, spec: ToolLike, arguments: Any = None) -> ToolResult:
        """Run another tool. It is validated, guarded and approved on its own."""
        return await self._running("call").call(spec, arguments)

    def call_sync(self, spec: ToolLike, arguments: Any = None) -> ToolResult:
        """`call`, for a sync tool."""
        return self._running("call_sync").call_sync(spec, arguments)

    def progress(self, message: str, completed: float | None = None, total: float | None = None) -> None:
        """Report progress to listeners, and through the framework where it can stream."""
        if self.caller:
            self.caller.progress(Progress(message, completed, total))

    def _running(self, member: str) -> Caller:
        if self.caller is None:
            raise ToolUsageError(f"ctx.{member} needs the context that the executor gives to a running tool")
        return self.caller


NO_CONTEXT = ToolContext()
