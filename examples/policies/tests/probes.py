"""Tools that record how they were called."""

import threading

from toolhaft import ToolError, tool

PATIENCE = 60


class Crowd:
    """Counts the calls that run at once. They leave in groups of `together`, so fewer at a time would fail."""

    def __init__(self, together):
        self.running, self.most = 0, 0
        lock, group = threading.Lock(), threading.Barrier(together)

        @tool
        def work(number: int) -> str:
            """Do some work."""
            with lock:
                self.running += 1
                self.most = max(self.most, self.running)
            threading.Event().wait(0.05)  # so that calls which are not held back overlap
            group.wait(PATIENCE)
            with lock:
                self.running -= 1
            return f"done {number}"

        self.work = work


class Service:
    def __init__(self):
        self.is_down, self.calls, self.now = True, 0, 0

        @tool
        def fetch(number: int = 0) -> str:
            """Ask the service."""
            self.calls += 1
            if self.is_down:
                raise ToolError("The service is down.")
            return "fetched"

        self.fetch = fetch

    def clock(self):
        return self.now
