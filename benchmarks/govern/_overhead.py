"""What each framework's file shares. Import it first, as it switches off the frameworks' telemetry."""

import asyncio
import inspect
import sys
from pathlib import Path

# The files here are named after their frameworks, and would be imported in their place.
sys.path[0] = str(Path(__file__).resolve().parents[1])

from bench_govern import print_table  # noqa: E402
from frameworks import _dispatch  # noqa: E402
from harness import medians  # noqa: E402

from toolhaft import Executor, govern  # noqa: E402

_dispatch.print_table = print_table


def compare(name, target, native, dispatching, text=str, calls=300):
    """Time `add(a=1, b=2)` through the framework's dispatcher, on a native tool and on the same tool governed.

    Args:
        native: Makes the framework's tools from a list of plain functions.
        dispatching: Takes such tools, and gives a function of no arguments that dispatches the call. That may be async.
        text: Reads what the model is told from the dispatcher's result.
    """
    for is_async in (True, False):
        tools = native(_dispatch.functions(1, is_async))
        events = []
        _check(dispatching(govern(tools, target, executor=Executor(listeners=[events.append]))), text)
        assert events, "the governed call did not pass the executor"
        contenders = [dispatching(govern(tools, target, executor=Executor())), dispatching(tools)]
        for call in contenders:
            _check(call, text)
        timed = medians(*contenders, calls=calls, rounds=15)
        _dispatch.report(f"{name}: {'async' if is_async else 'sync'} tool", *timed, "native")


def _check(call, text):
    said = str(text(asyncio.run(_dispatch.settled(result)) if inspect.isawaitable(result := call()) else result))
    assert "3" in said and "error" not in said, said
