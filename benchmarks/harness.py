"""Time our work and a peer's side by side, and print both beside the target.

with Table("Executor") as table:
    ours, peer = medians(call_ours, call_theirs, calls=1000)
    table.row("one call", ours, peer, "their library", faster(5))
"""

import argparse
import asyncio
import gc
import inspect
import os
import resource
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self


def cpu_time() -> float:
    """CPU seconds used by this process and by the child processes that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def medians(
    *contenders: Callable[[], object], calls: int = 1, rounds: int = 7, clock: Callable[[], float] = cpu_time
) -> list[float]:
    """Each contender's median seconds a call, after one call to warm it up.

    They take turns within each round, so that noise falls on all alike. Those that return an awaitable share one
    event loop; the others run outside it. For work that waits, pass `clock=time.perf_counter`.
    """
    with asyncio.Runner() as runner:

        def repeater(work: Callable[[], object]) -> Callable[[], None]:
            def repeat() -> None:
                for _ in range(calls):
                    work()

            async def repeat_async(times: int, started: object = None) -> None:
                for _ in range(times):
                    await (started or work())  # type: ignore[misc]

            if not inspect.isawaitable(first := work()):
                return repeat
            runner.run(repeat_async(1, first))
            return lambda: runner.run(repeat_async(calls))

        timed: list[tuple[Callable[[], None], list[float]]] = [(repeater(work), []) for work in contenders]
        for turn in range(rounds):
            for repeat, samples in timed[:: -1 if turn % 2 else 1]:
                gc.collect()
                start = clock()
                repeat()
                samples.append((clock() - start) / calls)
    return [statistics.median(samples) for _, samples in timed]


@dataclass(frozen=True)
class Target:
    """A goal in words, and the test of it on our figure and the peer's."""

    text: str
    met: Callable[[float, float], bool]


def faster(times: float) -> Target:
    return Target(f"{times:g}x faster", lambda ours, peer: ours * times <= peer)


def at_most(times: float) -> Target:
    return Target(f"at most {times:g}x", lambda ours, peer: ours <= peer * times)


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


class Table:
    """Collects results, and prints them as Markdown when its `with` block ends."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._rows = [("Work", "Ours", "Peer", "Peer / ours", "Target", "Result")]
        self._skipped: list[str] = []

    def row(
        self,
        work: str,
        ours: float,
        peer: float | None = None,
        peer_name: str = "",
        target: Target | None = None,
        show: Callable[[float], str] = duration,
    ) -> None:
        """Add a result. Figures are seconds, unless `show` prints them as something else."""
        theirs = "" if peer is None else f"{show(peer)} {peer_name}".strip()
        ratio = f"{peer / ours:.2f}x" if peer is not None and ours else ""
        verdict = "" if target is None else "met" if target.met(ours, peer or 0) else "MISSED"
        self._rows.append((work, show(ours), theirs, ratio, target.text if target else "", verdict))

    def skip(self, work: str, reason: str) -> None:
        self._skipped.append(f"Skipped: {work} ({reason}).")

    def data(self, name: str, work: str) -> Path | None:
        """The file or folder `name` inside the `--data` folder; without it, None, and `work` is listed as skipped."""
        parser = argparse.ArgumentParser(add_help=False)
        parser.add_argument("--data", default=os.environ.get("TOOLHAFT_BENCH_DATA"))
        folder = parser.parse_known_args()[0].data
        if folder and (path := Path(folder, name)).exists():
            return path
        self.skip(work, f"run `make bench DATA=FOLDER` with FOLDER/{name}")
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        widths = [max(map(len, column)) for column in zip(*self._rows, strict=True)]
        header, *rows = self._rows
        print(f"\n## {self._title}\n")
        for row in (header, ["-" * width for width in widths], *rows):
            print("| " + " | ".join(map(str.ljust, row, widths)) + " |")
        print("", *self._skipped, sep="\n", flush=True)
