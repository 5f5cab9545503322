"""Who is calling which tool: the part of a call that stays the same through every stage."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from toolhaft.concurrency import run_blocking
from toolhaft.errors import ToolUsageError
from toolhaft.execution import identity
from toolhaft.execution.events import Event
from toolhaft.execution.failures import Refused, unexpected
from toolhaft.execution.journal import Journal
from toolhaft.tools import Progress, ToolContext, ToolLike, ToolResult, ToolSpec, as_spec
from toolhaft.tools.context import NO_CONTEXT

if TYPE_CHECKING:
    from toolhaft.approval import ApprovalPort
    from toolhaft.execution.executor import Executor
    from toolhaft.execution.running import Execution
    from toolhaft.execution.validation import Sent
    from toolhaft.store import ApprovalRequest, RequestKeys, Store

_DEFAULT_RECURSION_LIMIT = 25


class Invocation:
    """The `Caller` behind a tool's `ctx`. The context and the identity are worked out only if something needs them.

    Args:
        port: Is asked in place of the executor's.
        parent: The invocation on whose behalf this one is made.
        around: What fills the gaps in `given`. By default it is what the host has set here.
    """

    sent: Sent
    """The arguments as they first arrived, which validation sets."""
    router: Invocation | None = None
    """The call of a router that this one has taken the place of."""
    execution: Execution | None = None
    """Set while a tool that holds the context is running."""
    has_run = False
    """The tool was entered, so a failure is its own or came after it."""
    _ctx: ToolContext | None = None
    _id: str | None = None
    _keys: RequestKeys | None = None

    def __init__(
        self,
        executor: Executor,
        spec: ToolSpec,
        given: ToolContext | None,
        port: ApprovalPort | None = None,
        parent: Invocation | None = None,
        around: ToolContext | None = None,
    ) -> None:
        if given is not None and not isinstance(given, ToolContext):
            raise ToolUsageError(f"ctx must be a ToolContext, not a {type(given).__name__}")
        self.executor = executor
        self.spec = spec
        self.given = given or NO_CONTEXT
        self.port = port or executor.approval
        self.parent = parent
        self.around = around or executor.host_context()
        self.journal = self.given.journal or self.around.journal

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def id(self) -> str:
        """Tells this passage through the executor from every other, replays included."""
        self._id = self._id or identity.mint_id()
        return self._id

    @property
    def ctx(self) -> ToolContext:
        if self._ctx is None:
            ctx = self._ctx = self.given.over(self.around)
            ctx.run_id = ctx.run_id or (self.journal.key if self.journal else self.id)
            ctx.call_id = ctx.call_id or self.id
            ctx.journal, ctx.caller = None, self
        return self._ctx

    @property
    def store(self) -> Store:
        """Where this call's lasting approval is recorded."""
        return self.executor.store_for(self.port)

    @property
    def has_own_id(self) -> bool:
        return bool(self.given.call_id or self.around.call_id or self.given.place)

    @property
    def may_have_been_seen(self) -> bool:
        """False for a call with no run and no thread, whose identity is new, so that no record can be about it."""
        given, around = self.given, self.around
        return bool(self.journal or given.run_id or around.run_id or given.thread_id or around.thread_id)

    @property
    def may_have_request(self) -> bool:
        return self.may_have_been_seen and self.executor.rules.may_ask(self.spec)

    @property
    def keys(self) -> RequestKeys:
        """The call's identity. It is fixed on first use, so that an edit or a guard cannot shift it."""
        if self._keys is None:
            hidden = identity.hidden_text(self.name, self.sent.hidden)
            self._keys = identity.request_keys(self.ctx, self.name, self.sent.canonical, hidden)
        return self._keys

    @cached_property
    def idempotency_key(self) -> str:
        return sha256(identity.public_key(self.ctx, self.name, self.sent.canonical)).hexdigest()[:32]

    @cached_property
    def nested(self) -> Journal:
        """Gives the calls that this one makes the same ids each time that it is run."""
        return Journal(self.idempotency_key, fresh=not self.may_have_been_seen)

    async def rebuild_context(self) -> None:
        """Take the requester's roles and tokens as they are now, since a pause may have been long."""
        try:
            self.given = await self.executor.rebuilt_context(self.ctx)
        except ToolUsageError:
            raise
        except Exception as error:
            message = "The requester's context could not be rebuilt, so the tool was not run."
            raise Refused(unexpected(error, self.name, "blocked", message, "context")) from None
        self._ctx = None

    def ancestors(self) -> Iterator[Invocation]:
        invocation = self.parent
        while invocation:
            yield invocation
            invocation = invocation.parent

    def dispatchers(self) -> list[Invocation]:
        """The calls that are started again when this one's request is resumed, from the inside out."""
        return list(takewhile(lambda each: each.spec.dispatcher, self.ancestors()))

    async def record_dispatchers(self) -> None:
        """Save what they have finished, since any process may resume a request as soon as it exists."""
        for dispatcher in self.dispatchers():
            await dispatcher.nested.asave()

    async def call(self, spec: ToolLike, arguments: Any) -> ToolResult:
        limit = _DEFAULT_RECURSION_LIMIT if self.ctx.recursion_limit is None else self.ctx.recursion_limit
        if sum(1 for _ in self.ancestors()) >= limit:
            return ToolResult.failure("limit", f"Tool calls may nest at most {limit} deep.", rule="recursion_limit")
        ctx = self.ctx.replace(call_id=None, place=None, journal=self.nested)
        child = Invocation(self.executor, as_spec(spec), ctx, self.port, self, NO_CONTEXT)
        return await self.executor.handle(child, arguments)

    def call_sync(self, spec: ToolLike, arguments: Any) -> ToolResult:
        return run_blocking(self.call(spec, arguments))

    def progress(self, progress: Progress) -> None:
        if self.execution:
            self.execution.report(progress)

    def report_decision(self, request: ApprovalRequest) -> None:
        if self.executor.listeners:
            self.executor.decisions.tell(self.event("approval.decided"), request)

    def event(self, event_type: str, /, **data: Any) -> Event:
        return Event.of(
            event_type, self.name, self.ctx, data, id=self.id, parent_id=self.parent.id if self.parent else None
        )

    def emit(self, event_type: str, /, **data: Any) -> None:
        if self.executor.listeners:
            self.executor.emit(self.event(event_type, **data))
