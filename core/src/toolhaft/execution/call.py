"""One call on its way through the executor's steps."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Coroutine, Iterator, Mapping
from hashlib import sha256
from typing import TYPE_CHECKING, Any, TypeAlias

from toolhaft.concurrency import ASYNC, BLOCKING, Driver
from toolhaft.errors import InvalidArguments, ToolError, ToolUsageError
from toolhaft.execution import identity, shown
from toolhaft.execution.cut_off import void_reason
from toolhaft.execution.events import Event
from toolhaft.execution.failures import failure_of, hide, logger
from toolhaft.execution.journal import Journal
from toolhaft.tools import Progress, ToolContext, ToolLike, ToolResult, ToolSpec, as_spec
from toolhaft.tools.context import NO_CONTEXT
from toolhaft.tools.reshape import set_path

if TYPE_CHECKING:
    from toolhaft.approval import ApprovalPort
    from toolhaft.execution.executor import Executor
    from toolhaft.execution.steps.timeout import Stopwatch
    from toolhaft.schema import Parsed
    from toolhaft.store import ApprovalRequest, RequestKeys

Proceed: TypeAlias = Callable[["Call"], Coroutine[Any, Any, ToolResult]]

DEFAULT_RECURSION_LIMIT = 25


def mint_id() -> str:
    return os.urandom(12).hex()


class Call:
    """The state of one call. What a plain tool does not need is worked out on first use."""

    parsed: Parsed
    """The model's arguments."""
    inputs: Parsed
    """The function's arguments: the model's, with any that `replace(bind=...)` adds."""
    reported: dict[str, Any] | None = None
    """The arguments for listeners, taken before the tool can change them."""
    hidden: dict[Any, Any] | None = None
    parent: Call | None = None
    request: ApprovalRequest | None = None
    guarded = False
    """The guards have passed these very arguments."""
    claimed = False
    stopwatch: Stopwatch | None = None
    nested: Journal | None = None
    from_fallback = False
    _ctx: ToolContext | None = None
    _keys: RequestKeys | None = None
    _id: str | None = None
    _idempotency_key: str | None = None

    def __init__(
        self,
        executor: Executor,
        spec: ToolSpec,
        raw: Any,
        ctx: ToolContext | None,
        driver: Driver,
        strict: bool = False,
        port: ApprovalPort | None = None,
    ) -> None:
        if ctx is None:
            ctx = NO_CONTEXT
        elif not isinstance(ctx, ToolContext):
            raise ToolUsageError(f"ctx must be a ToolContext, not a {type(ctx).__name__}")
        self.executor = executor
        self.spec = spec
        self.raw = raw
        self.driver = driver
        self.strict = strict
        self.port = executor.approval or port
        self.given = ctx
        self.around = executor.host_context()
        self.journal = ctx.journal or self.around.journal

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def id(self) -> str:
        """Tells this passage through the executor from every other, replays included."""
        self._id = self._id or mint_id()
        return self._id

    @property
    def ctx(self) -> ToolContext:
        if self._ctx is None:
            ctx = self._ctx = self.given.over(self.around)
            ctx.run_id = ctx.run_id or (self.journal.key if self.journal else mint_id())
            ctx.call_id = ctx.call_id or self.id
            ctx.journal = None
            ctx.caller = self
        return self._ctx

    @property
    def has_own_id(self) -> bool:
        return bool(self.given.call_id or self.around.call_id or self.given.place)

    def rename(self, call_id: str) -> None:
        self.ctx.call_id = call_id
        self._keys = self._idempotency_key = None

    @property
    def arguments_text(self) -> str:
        return identity.canonical(self.parsed.source)

    @property
    def hidden_text(self) -> str:
        return identity.hidden_text(self.name, self.hidden or {})

    @property
    def keys(self) -> RequestKeys:
        """The call's identity. It is fixed on first use, so that an edit or a guard cannot shift it."""
        self._keys = self._keys or identity.request_keys(self.ctx, self.name, self.arguments_text, self.hidden_text)
        return self._keys

    @property
    def idempotency_key(self) -> str:
        if self.request:
            return str(self.request.details["idempotency_key"])
        if self._idempotency_key is None:  # kept, as a retry adds generated defaults to the arguments
            key = identity.public_key(self.ctx, self.name, self.arguments_text)
            self._idempotency_key = sha256(key).hexdigest()[:32]
        return self._idempotency_key

    def accept(self, raw: Any, strict: bool = False) -> ToolResult | None:
        """Validate `raw` and make it this call's arguments, or give the failure."""
        spec = self.spec
        if reason := void_reason(raw):
            return ToolResult.failure("invalid_arguments", reason)
        try:
            self.inputs = self.parsed = spec.arguments.parse(raw, strict)
            if self.hidden is None and (spec.bound or spec.wiring.injected.hidden):
                self.hidden = {name: each.read(name, self.ctx) for name, each in spec.wiring.injected.hidden.items()}
                self.hidden |= {path: each.read(path[-1], self.ctx) for path, each in spec.bound.items()}
            if spec.arguments is not spec.wiring.arguments:
                self.inputs = self._with_bound_arguments()
            if self.executor.listeners:
                self.reported = self.parsed.dump()
        except ToolError as error:
            return failure_of(error, self.name)
        except ToolUsageError:
            raise
        except Exception as error:
            return hide(error, self.name, "tool_error", "The tool failed while reading its arguments.")
        return None

    def accept_shown(self, wanted: Mapping[str, Any], seen: Mapping[str, Any]) -> ToolResult | None:
        """`accept`, for `wanted` arguments in the form that reviewers see. `seen` is this call's own in that form."""
        sent = json.loads(self.parsed.source)
        sent_masks = any(shown.masks_in(sent))

        def read(raw: Any) -> ToolResult | None:
            if not sent_masks and (lost := next(shown.masks_in(raw), None)):
                return failure_of(InvalidArguments([(lost, "expected the secret itself, not its mask")]), self.name)
            return self.accept(raw)

        if failure := read(raw := shown.as_sent(wanted, seen, sent)):
            return failure
        exact = shown.pinned(raw, wanted, self.parsed.dump())
        return None if exact == raw else read(exact)

    def _with_bound_arguments(self) -> Parsed:
        merged = json.loads(self.parsed.source)
        for path in self.spec.bound:
            set_path(merged, path, identity.revealed((self.hidden or {})[path]))
        try:
            return self.spec.wiring.arguments.parse(merged)
        except InvalidArguments as error:
            for where, expected in error.problems:
                names = tuple(step for step in where if isinstance(step, str))
                if any(names[: len(path)] == path for path in self.spec.bound):
                    raise ToolUsageError(
                        f"tool {self.name!r}: the value bound to {'.'.join(names)}: {expected}"
                    ) from None
            raise

    def ancestors(self) -> Iterator[Call]:
        call = self.parent
        while call:
            yield call
            call = call.parent

    def child(self, spec: ToolLike, arguments: Any, driver: Driver) -> Call:
        """A call made on this one's behalf. Its id is the same each time that this call is run."""
        self.nested = self.nested or Journal(self.idempotency_key)
        ctx = self.ctx.replace(call_id=None, place=None, journal=self.nested)
        child = Call(self.executor, as_spec(spec), arguments, ctx, driver, port=self.port)
        child.around = NO_CONTEXT
        child.parent = self
        return child

    def too_deep(self) -> ToolResult | None:
        limit = DEFAULT_RECURSION_LIMIT if self.ctx.recursion_limit is None else self.ctx.recursion_limit
        if sum(1 for _ in self.ancestors()) >= limit:
            return ToolResult.failure("limit", f"Tool calls may nest at most {limit} deep.")
        return None

    async def call(self, spec: ToolLike, arguments: Any) -> ToolResult:
        return self.too_deep() or await self.executor.execute(self.child(spec, arguments, ASYNC))

    def call_sync(self, spec: ToolLike, arguments: Any) -> ToolResult:
        return self.too_deep() or self.executor.execute_sync(self.child(spec, arguments, BLOCKING))

    def progress(self, progress: Progress) -> None:
        self.emit("call.progress", **progress._asdict())
        if self.ctx.on_progress:
            try:
                self.ctx.on_progress(progress)
            except Exception:
                logger.exception("%s: progress could not be reported", self.name)

    def emit(self, event_type: str, /, **data: Any) -> None:
        if self.executor.listeners:
            parent_id = self.parent.id if self.parent else None
            self.executor.emit(Event.of(event_type, self.name, self.ctx, data, id=self.id, parent_id=parent_id))
