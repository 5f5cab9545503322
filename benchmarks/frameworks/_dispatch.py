"""What each framework's benchmark shares. See README.md."""

import asyncio
import atexit
import inspect
import json
import os
import sys
from pathlib import Path

# The files here are named after their frameworks, and would be imported in their place.
sys.path[0] = str(Path(__file__).resolve().parents[1])

import harness  # noqa: E402
from bench_frameworks import print_table  # noqa: E402

from toolhaft.testing import switch_off_telemetry  # noqa: E402

ROWS_FILE = "TOOLHAFT_BENCH_ROWS"
_rows = []

switch_off_telemetry()


def functions(count, is_async):
    def make(name):
        def blocking(a: int, b: int) -> int:
            """Add two numbers."""
            return a + b

        async def awaited(a: int, b: int) -> int:
            """Add two numbers."""
            return a + b

        function = awaited if is_async else blocking
        function.__name__ = function.__qualname__ = name
        return function

    return [make(f"add_{number}" if number else "add") for number in range(count)]


def report(work, ours, peer, peer_name, faster=None):
    _rows.append([work, ours, peer, peer_name, faster])


def compare(name, ours, native, text=str, calls=500, slow_native=False):
    for is_async in (True, False):
        for count in (1, 100):
            contenders = [build(functions(count, is_async)) for build in (ours, native)]
            for call in contenders:
                said = text(asyncio.run(settled(result)) if inspect.isawaitable(result := call()) else result)
                assert "3" in str(said) and "error" not in str(said), said
            mine, its = harness.medians(*contenders, calls=calls)
            work = f"{name}: {'async' if is_async else 'sync'} tool, 1 of {count}"
            report(work, mine, its, "native", 2 if slow_native else None)


async def settled(awaitable):
    return await awaitable


@atexit.register
def _hand_in():
    if path := os.environ.get(ROWS_FILE):
        Path(path).write_text(json.dumps(_rows), encoding="utf-8")
    else:
        print_table(_rows)
