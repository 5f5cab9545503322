"""Keeps code that restarts after a pause from repeating the calls that it had finished."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Self

from toolhaft.concurrency import one_at_a_time, run_blocking
from toolhaft.errors import StoreError
from toolhaft.execution.failures import Refused, is_pause_signal, logger
from toolhaft.store import Store
from toolhaft.tools import Place, ToolResult, ToolSpec

if TYPE_CHECKING:
    from toolhaft.execution.invocation import Invocation
    from toolhaft.execution.validation import ValidCall


class Journal:
    """The calls of one piece of work, such as a graph node, that starts from the top when it is resumed.

    Give it to those calls as `ctx.journal`. Calls without an id get one that is the same on each start. Results
    stay in memory until `save`, which a pause signal leaving a call or a `with` block triggers.

    Args:
        key: Names the piece of work: the same after a resume, and different for any other.
        fresh: The work has not been started before, so the store need not be read.
        place: Is given to the calls that it numbers. Equal calls with one place never join each other's request.
    """

    def __init__(self, key: str, *, fresh: bool = False, place: Place | None = None) -> None:
        self.key = key
        self._fresh = fresh
        self._place = place
        self._space = f"journal:{key}"
        self._occurrences: Counter[tuple[str, str]] = Counter()
        self._earlier: dict[Store, dict[str, str]] = {}
        self._unsaved: list[tuple[Invocation, ToolResult]] = []
        self._paused = False
        self.is_durable = False
        self.gives_json = False
        """Replays keep their JSON form. The type that a tool declares may read 5 as 5.0, or reorder a set."""

    def restart(self) -> None:
        """Number the calls from the beginning again."""
        self._occurrences.clear()

    def save(self) -> None:
        """Write the finished calls to the store, and from now on each one as it finishes."""
        run_blocking(self.asave())

    async def asave(self) -> None:
        """`save`, for async code."""
        self._paused = True
        unsaved, self._unsaved = self._unsaved, []
        try:
            for store in dict.fromkeys(invocation.store for invocation, _ in unsaved):
                await store.database.offload(self._write, store, [each for each in unsaved if each[0].store is store])
        except BaseException:
            self._unsaved += unsaved
            raise

    async def make_durable(self) -> None:
        """`asave`, and from now on also record each call before it starts, so that even a kill repeats none.

        A call that was started and has no result then gives `outcome_unknown`, unless its tool only reads or is
        idempotent.
        """
        self.is_durable = True
        await self.asave()

    async def note_start(self, call: ValidCall) -> None:
        """Claim a call that needs no approval, as an approval would be claimed."""
        if call.spec.idempotent or call.spec.metadata.get("read_only") is True:
            return

        def claim() -> bool:
            return call.store.records.claim(self._space, f"started:{call.store.sign(call.invocation.keys.call)}")

        if not await call.store.database.offload(claim):
            message = f"A call of {call.spec.name} was started earlier and has no result, so it was not run again."
            raise Refused(ToolResult.failure("outcome_unknown", message))

    def _write(self, store: Store, finished: list[tuple[Invocation, ToolResult]]) -> None:
        records = {store.sign(invocation.keys.call): json.dumps(result.to_record()) for invocation, result in finished}
        store.records.put(self._space, records)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and is_pause_signal(error):
            self.save()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and is_pause_signal(error):
            await self.asave()

    async def once(self, call: ValidCall, run: Callable[[ValidCall], Awaitable[ToolResult]]) -> ToolResult:
        invocation = call.invocation
        if from_code := not invocation.has_own_id:
            what = (invocation.name, invocation.sent.canonical)
            self._occurrences[what] += 1
            call.ctx.call_id = sha256(repr((self.key, what, self._occurrences[what])).encode()).hexdigest()[:24]
            call.ctx.place = self._place or call.ctx.place
        # Most work never pauses, so a first start leaves a call's identity until it is saved. Hidden arguments
        # are the host's own objects, and may have changed by then.
        if (not self._fresh or invocation.sent.hidden) and (replay := await self._replay(call)):
            return replay
        try:
            result = await run(call)
        except Refused as refused:  # the next start must take the same turn, even if the rule has relented
            result = refused.result
        except BaseException as error:
            if is_pause_signal(error):
                await self.asave()
            raise
        if _is_final(result):
            # Code that holds the value may change it before the pause.
            self._unsaved.append((invocation, ToolResult.from_record(result.to_record()) if from_code else result))
            try:
                if self._paused:
                    await self.asave()
            except StoreError:  # the tool has run, so its caller gets the result; the next save tries again
                logger.exception("%s: the result could not be recorded", invocation.name)
        return result

    async def _replay(self, call: ValidCall) -> ToolResult | None:
        store, key = call.store, call.invocation.keys.call
        earlier = await self._load(store)
        record = earlier and earlier.get(store.sign(key))
        result = ToolResult.from_record(json.loads(record)) if record else None
        return retyped(result, call.spec) if result and not self.gives_json else result

    async def _load(self, store: Store) -> dict[str, str]:
        """What an earlier start saved. Parallel calls share one read."""
        if self._fresh or not store.database.exists():
            return {}
        async with one_at_a_time((self, store)):
            if store not in self._earlier:
                self._earlier[store] = await store.records.aitems(self._space)
        return self._earlier[store]


def _is_final(result: ToolResult) -> bool:
    """False if the next start should try the call again, as when it has a request that may yet run."""
    if result.error is None:
        return True
    is_open = result.request is not None and result.request.status in ("pending", "approved")
    return not (is_open or result.error.rule == "context" or result.error.kind in ("pending", "outcome_unknown"))


def retyped(result: ToolResult, spec: ToolSpec) -> ToolResult:
    """Give a recorded value the type that the function declares, if it still fits that type."""
    returns = spec.parameters.returns
    if result.ok and returns is not Any and not spec.callbacks.after:
        from pydantic import TypeAdapter

        with suppress(Exception):
            result.value = TypeAdapter(returns).validate_json(json.dumps(result.value), strict=True)
    return result
