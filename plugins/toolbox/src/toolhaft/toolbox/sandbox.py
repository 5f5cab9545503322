"""Runs a script in a Monty worker process, which has no files, network or environment."""

from __future__ import annotations

import atexit
import time
from collections.abc import Awaitable, Callable, Container, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import pydantic_monty as monty

from toolhaft import ToolError
from toolhaft.execution import PerProcess, one_at_a_time
from toolhaft.toolbox.limits import ScriptLimits

Answer = Callable[[str, dict[str, Any]], Awaitable[Any]]
"""Makes a call, and gives its JSON value, or the exception for the script to see."""

# A script keeps its worker while a tool runs or a reviewer thinks, so there are far more workers than cores.
_MAX_WORKERS = 64
_WAIT_FOR_WORKER_SECONDS = 30
_EXIT_GRACE_SECONDS = 0.1
_pools: PerProcess[list[monty.AsyncMonty]] = PerProcess(list)


class Script(NamedTuple):
    """All that a run depends on, but for its calls' results. Given the same, it makes the same calls."""

    code: str
    stubs: Mapping[str, str]
    now: datetime
    seed: int


async def run(script: Script, limits: ScriptLimits, answer: Answer) -> tuple[Any, str]:
    """The value of the script's last expression, and what it printed. Whatever `answer` raises ends it at once."""
    printed = monty.CollectString(limits.printed_bytes)
    checkout = (await _pool()).checkout(
        limits={
            "max_feed_duration_secs": limits.seconds,
            "max_memory": limits.memory_bytes,
            "max_suspensions": 4 * limits.calls + 100,
        },
        type_check=True,
        type_check_stubs="\n".join(["from typing import Any", *script.stubs.values()]),
        type_check_format="concise",
        os_policy={"datetime": script.now, "sleep": "zero", "random_start": {"seed": script.seed}},
    )
    try:
        async with checkout as session:
            calls = _Calls(answer)
            functions = {name: calls.function(name) for name in script.stubs}
            step = await session.feed_start(script.code, external_lookup=functions, print_callback=printed)
            return await calls.to_the_end(step, functions), printed.output
    except monty.MontyTypingError as error:
        raise ToolError(f"The script has an error, so nothing ran:\n{error.display()}") from None
    except (monty.MontySyntaxError, monty.MontyRuntimeError) as error:
        raise ToolError(f"{printed.output}{error.display()}") from None
    except (monty.MontyCrashedError, monty.MontyConversionError, MemoryError) as error:
        raise ToolError(f"The script was stopped: {error}") from None


class _Calls:
    """Runs a script's calls one at a time in the order that they were made, so that a replay takes the same path."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._halt: BaseException | None = None

    def function(self, name: str) -> Callable[..., Awaitable[Any]]:
        """What Monty awaits for a call that the script awaits at once, which saves it a round trip."""

        async def call(**arguments: Any) -> Any:
            try:
                outcome = await self._answer(name, arguments)
            except BaseException as error:  # Monty would let the script catch it
                self._halt = error
                raise
            if isinstance(outcome, Exception):
                raise outcome
            return outcome

        call.__name__ = name
        return call

    async def to_the_end(self, step: monty.AsyncSnapshot, functions: Container[str]) -> Any:
        made: dict[int, tuple[str, dict[str, Any]]] = {}
        while not isinstance(step, monty.MontyComplete):
            if isinstance(step, monty.AsyncFutureSnapshot):
                outcome = await self._answer(*made.pop(first := min(step.pending_call_ids)))
                is_failure = isinstance(outcome, Exception)
                step = await step.resume({first: {"exception": outcome} if is_failure else {"return_value": outcome}})
            elif isinstance(step, monty.AsyncFunctionSnapshot) and _is_deferred(step, functions):
                made[step.call_id] = (step.function_name, step.kwargs)
                step = await step.resume({"future": ...})
            else:
                try:
                    step = await step.resume_auto()
                finally:
                    if self._halt:
                        raise self._halt
        if made:
            raise ToolError(f"The script ended without awaiting its call of {made.popitem()[1][0]}, which did not run.")
        return step.output


def _is_deferred(call: monty.AsyncFunctionSnapshot, functions: Container[str]) -> bool:
    return call.function_name in functions and not (call.allow_eager_await or call.is_os_function or call.args)


async def _pool() -> monty.AsyncMonty:
    if not (pools := _pools.get()):
        async with one_at_a_time(_pools):
            if not pools:
                # The native thread that wakes the event loop aborts the process if it is still inside Python when the
                # interpreter shuts down. It cannot be joined, so it is given time to leave.
                atexit.register(time.sleep, _EXIT_GRACE_SECONDS)
                pool = monty.AsyncMonty(max_processes=_MAX_WORKERS, checkout_timeout=_WAIT_FOR_WORKER_SECONDS)
                pools.append(await pool.__aenter__())
    return pools[0]
