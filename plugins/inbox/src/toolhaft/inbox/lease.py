"""Lets one of several processes do a job, and another take over when it dies."""

from __future__ import annotations

import time

from toolhaft.inbox.records import pack, unpack
from toolhaft.store import Records


class Lease:
    """Numbered terms. Each is a one-use claim, which may be made once the term before it has run out."""

    def __init__(self, records: Records, space: str, seconds: float) -> None:
        self._records = records
        self._space = space
        self._seconds = seconds
        self._term: str | None = None
        self._until = 0.0

    def hold(self) -> bool:
        """Take or renew the lease. True means that it is ours for at least half its length."""
        now = time.time()
        if self._until - now > self._seconds / 2:
            return True
        terms = self._records.items(self._space)
        latest = max(terms, key=int, default="0")
        if latest != self._term and terms and unpack(terms[latest])["until"] > now:
            return False
        # A renewal takes a new term too, so that it cannot cross with a rival's claim.
        term, until = str(int(latest) + 1), now + self._seconds
        if not self._records.claim(self._space, term, pack(until=until), keep=True):
            return False
        if max(self._records.items(self._space), key=int) != term:
            return False  # this process stalled, and claimed a term that was over and deleted
        self._term, self._until = term, until
        for old in terms:
            self._records.delete(self._space, old)
        return True

    def release(self) -> None:
        if self._term and self._until > time.time():
            self._records.put(self._space, {self._term: pack(until=0)}, keep=True)
        self._term, self._until = None, 0.0
