"""Runs a script in a Monty worker process, which has no files, network or environment."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import pydantic_monty as monty

from toolhaft import ToolError
from toolhaft.execution import PerProcess, one_at_a_time
from toolhaft.toolbox.limits import ScriptLimits

Answer = Callable[[str, dict[str, Any]], Awaitable[monty.ExternalSettledResult]]

# A script keeps its worker while a tool runs or a reviewer thinks, so there are far more workers than cores.
_MAX_WORKERS = 64
_WAIT_FOR_WORKER_SECONDS = 30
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
            step = await session.feed_start(script.code, print_callback=printed)
            return await _to_the_end(step, script, answer), printed.output
    except monty.MontyTypingError as error:
        raise ToolError(f"The script has an error, so nothing ran:\n{error.display()}") from None
    except (monty.MontySyntaxError, monty.MontyRuntimeError) as error:
        raise ToolError(f"{printed.output}{error.display()}") from None
    except (monty.MontyCrashedError, monty.MontyConversionError, MemoryError) as error:
        raise ToolError(f"The script was stopped: {error}") from None


async def _to_the_end(step: monty.AsyncSnapshot, script: Script, answer: Answer) -> Any:
    """Calls run one at a time in the order that they were made, so that a replay takes the same path."""
    made: dict[int, tuple[str, dict[str, Any]]] = {}
    while not isinstance(step, monty.MontyComplete):
        if isinstance(step, monty.AsyncFutureSnapshot):
            first = min(step.pending_call_ids)
            step = await step.resume({first: await answer(*made.pop(first))})
        elif isinstance(step, monty.AsyncNameLookupSnapshot):
            is_tool = step.variable_name in script.stubs
            step = await (step.resume(value=_function_named(step.variable_name)) if is_tool else step.resume())
        elif step.is_os_function:
            step = await step.resume_not_handled()
        elif step.function_name not in script.stubs:
            step = await step.resume({"exception": NameError(f"name {step.function_name!r} is not defined")})
        elif step.args:
            step = await step.resume({"exception": TypeError(f"{step.function_name} takes keyword arguments only")})
        else:
            made[step.call_id] = (step.function_name, step.kwargs)
            step = await step.resume({"future": ...})
    if made:
        raise ToolError(f"The script ended without awaiting its call of {made.popitem()[1][0]}, which did not run.")
    return step.output


def _function_named(name: str) -> Callable[[], None]:
    """What a script gets when it passes a tool around as a value. Calling it comes back here by this name."""

    def function() -> None: ...

    function.__name__ = name
    return function


async def _pool() -> monty.AsyncMonty:
    if not (pools := _pools.get()):
        async with one_at_a_time(_pools):
            if not pools:
                pool = monty.AsyncMonty(max_processes=_MAX_WORKERS, checkout_timeout=_WAIT_FOR_WORKER_SECONDS)
                pools.append(await pool.__aenter__())
    return pools[0]
