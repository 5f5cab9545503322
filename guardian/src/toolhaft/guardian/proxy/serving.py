"""Running the proxy: until it is told to stop, or for the length of a `with` block."""

import asyncio
import os
import shutil
import signal
import ssl
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from toolhaft.guardian import wire
from toolhaft.guardian.agent import Guardian
from toolhaft.guardian.keys import ensure_key, public_text
from toolhaft.guardian.proxy import enrolment
from toolhaft.guardian.proxy.database import connect
from toolhaft.guardian.proxy.upstream import Upstream
from toolhaft.plugins import require

_EXTRA = "toolhaft-guardian[proxy]"
_START_OR_STOP_SECONDS = 60


async def _serve(
    started: Callable[[int, asyncio.Event], object],
    upstreams: Sequence[Upstream],
    *,
    database: Path | None = None,
    host: str = "127.0.0.1",
    port: int = 0,
    tls: ssl.SSLContext | None = None,
    **options: Any,
) -> None:
    """`started` is given the port, and the event that stops the proxy."""
    server = require("toolhaft.guardian.proxy.server", _EXTRA)
    async with server.Proxy(connect(database), upstreams, **options).serving(host, port, tls) as bound:
        started(bound, stop := asyncio.Event())
        await stop.wait()


def serve_until_signalled(announce: Callable[[int], None], upstreams: Sequence[Upstream], **options: Any) -> None:
    def started(port: int, stop: asyncio.Event) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # Windows
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
        announce(port)

    require("aiohttp", _EXTRA)
    run = asyncio.run if sys.platform == "win32" else require("uvloop", _EXTRA).run
    run(_serve(started, upstreams, **options))


@contextmanager
def serving_in_thread(upstreams: Sequence[Upstream], **options: Any) -> Iterator[int]:
    """Serve inside the block, which is given the port."""
    ready: Future[tuple[int, asyncio.AbstractEventLoop, asyncio.Event]] = Future()

    def started(port: int, stop: asyncio.Event) -> None:
        ready.set_result((port, asyncio.get_running_loop(), stop))

    def run() -> None:
        try:
            asyncio.run(_serve(started, upstreams, **options))
        except Exception as error:
            ready.set_exception(error)

    thread = threading.Thread(target=run, name="guardian-proxy", daemon=True)
    thread.start()
    port, loop, stop = ready.result(_START_OR_STOP_SECONDS)
    owner = os.getpid()
    try:
        yield port
    finally:
        if os.getpid() == owner:  # a forked child leaves its parent's proxy running
            loop.call_soon_threadsafe(stop.set)
            thread.join(_START_OR_STOP_SECONDS)


@contextmanager
def temporary_proxy(upstream: str, agents: Iterable[str]) -> Iterator[Guardian]:
    """For tests: a real proxy before `upstream`, with `agents` enrolled. Its keys and state go when the block ends."""
    folder, owner = Path(mkdtemp(prefix="guardian-")), os.getpid()
    try:
        with closing(connect(folder / "proxy.db")) as db:
            for agent in [agents] if isinstance(agents, str) else agents:
                enrolment.add(db, agent, public_text(ensure_key(agent, folder).public_key()))
        upstreams = [Upstream(provider, upstream) for provider in wire.API_HOSTS]
        with serving_in_thread(upstreams, database=folder / "proxy.db") as port:
            yield Guardian(f"http://127.0.0.1:{port}", keys=folder)
    finally:
        if os.getpid() == owner:
            shutil.rmtree(folder)
