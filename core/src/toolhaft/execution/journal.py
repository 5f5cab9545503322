"""Keeps code that restarts after a pause from repeating the calls that it had finished."""

from __future__ import annotations

import json
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Self

from toolhaft.concurrency import in_thread, started_future
from toolhaft.errors import StoreError
from toolhaft.execution.failures import hide, is_pause_signal
from toolhaft.store import Store
from toolhaft.tools import ToolResult, ToolSpec

if TYPE_CHECKING:
    from toolhaft.execution.call import Call, Proceed


class Journal:
    """The calls of one piece of work, such as a graph node, that starts from the top when it is resumed.

    Give it to those calls as `ctx.journal`. Calls without an id get one that is the same on each start. Results
    stay in memory until `save`, which a pause signal leaving a call or a `with` block triggers.

    Args:
        key: Names the piece of work: the same after a resume, and different for any other.
        fresh: The work has not been started before, so the store need not be read.
    """

    def __init__(self, key: str, *, fresh: bool = False) -> None:
        self.key = key
        self._fresh = fresh
        self._space = f"journal:{key}"
        self._occurrences: Counter[tuple[str, str]] = Counter()
        self._earlier: dict[Store, Future[dict[str, str]]] = {}
        self._unsaved: list[tuple[Call, ToolResult]] = []
        self._paused = False

    def restart(self) -> None:
        """Number the calls from the beginning again."""
        self._occurrences.clear()

    def save(self) -> None:
        """Write the finished calls to the store, and from now on each one as it finishes."""
        self._paused = True
        unsaved, self._unsaved = self._unsaved, []
        by_store: dict[Store, dict[str, str]] = {}
        for call, result in unsaved:
            store = call.executor.store_for(call.port)
            by_store.setdefault(store, {})[store.sign(call.keys.call)] = json.dumps(result.to_record())
        for store, records in by_store.items():
            store.records.put(self._space, records)

    async def asave(self) -> None:
        await in_thread(self.save)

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

    async def step(self, proceed: Proceed, call: Call) -> ToolResult:
        if from_code := not call.has_own_id:
            what = (call.name, call.arguments_text)
            self._occurrences[what] += 1
            call.rename(sha256(repr((self.key, what, self._occurrences[what])).encode()).hexdigest()[:24])
        # Most work never pauses, so a first start leaves a call's identity until it is saved. Hidden arguments
        # are the host's own objects, and may have changed by then.
        if (not self._fresh or call.hidden) and (replay := await self._replay(call)):
            return replay
        try:
            result = await proceed(call)
        except BaseException as error:
            if is_pause_signal(error):
                await call.driver.offload(self.save)
            raise
        if not (result.error and result.error.kind in ("pending", "outcome_unknown")):
            # Code that holds the value may change it before the pause.
            self._unsaved.append((call, ToolResult.from_record(result.to_record()) if from_code else result))
            if self._paused:
                await call.driver.offload(self.save)
        return result

    async def _replay(self, call: Call) -> ToolResult | None:
        store, key = call.executor.store_for(call.port), call.keys.call
        try:
            earlier = await self._load(store, call)
        except StoreError as error:
            return hide(error, call.name, "blocked", "The store is unavailable, so the tool was not run.")
        record = earlier and earlier.get(store.sign(key))
        return retyped(ToolResult.from_record(json.loads(record)), call.spec) if record else None

    async def _load(self, store: Store, call: Call) -> dict[str, str]:
        """What an earlier start saved. Parallel calls share one read."""
        if store not in self._earlier and self._earlier.setdefault(store, loading := started_future()) is loading:

            def read() -> None:
                try:
                    loading.set_result(store.records.items(self._space))
                except Exception as error:
                    loading.set_exception(error)

            if not self._fresh and store.database.exists():
                await call.driver.offload(read)
            else:
                loading.set_result({})
        await call.driver.wait(self._earlier[store])
        return self._earlier[store].result()


def retyped(result: ToolResult, spec: ToolSpec) -> ToolResult:
    """Give a recorded value the type that the function declares, if it still fits that type."""
    if result.ok and spec.wiring.returns is not Any and not spec.callbacks["after"]:
        from pydantic import TypeAdapter

        with suppress(Exception):
            result.value = TypeAdapter(spec.wiring.returns).validate_json(json.dumps(result.value), strict=True)
    return result
