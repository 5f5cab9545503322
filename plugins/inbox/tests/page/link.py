"""The network between a browser and the inbox, which a test can slow, stall or break."""

import asyncio
import re
import threading

from starlette.responses import Response


class Link:
    """Wraps an ASGI application. Each pattern is searched for in a line such as "POST /api/requests/req_1/approve"."""

    def __init__(self, app):
        self.app, self.state = app, app.state
        self.delay = 0
        self.stalled = threading.Event()
        """Set once a call is being held."""
        self.mend()

    def mend(self):
        self._held = self._withheld = self._broken = self._lost = None

    def hold(self, pattern):
        """Such calls do not reach the inbox until the link is mended."""
        self._held = pattern

    def withhold(self, pattern):
        """Such calls reach the inbox, and their replies wait until the link is mended."""
        self._withheld = pattern

    def break_(self, pattern):
        """Such calls get a proxy's error, and do not reach the inbox."""
        self._broken = pattern

    def lose(self, pattern):
        """Such calls reach the inbox, and a proxy's error takes the place of their replies."""
        self._lost = pattern

    async def __call__(self, scope, receive, send):
        if "/api/" not in scope.get("path", ""):
            await self.app(scope, receive, send)
            return
        line, reply = f"{scope['method']} {scope['path']}", []

        def matches(pattern):
            return pattern is not None and re.search(pattern, line)

        async def wait_while(is_waiting):
            while is_waiting() and not self.state.is_stopping():
                self.stalled.set()
                await asyncio.sleep(0.02)

        async def keep(message):
            reply.append(message)

        await wait_while(lambda: matches(self._held))
        if not matches(self._broken):
            await self.app(scope, receive, keep)
        await asyncio.sleep(self.delay)
        await wait_while(lambda: matches(self._withheld))
        if not reply or matches(self._lost):
            await Response("Bad gateway", 502)(scope, receive, send)
        else:
            for message in reply:
                await send(message)
