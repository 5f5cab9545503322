"""A growing set of keyed digests, which all the processes on a store share."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from functools import cached_property
from hashlib import blake2b

from toolhaft.execution import ForkSafeLock, mint_id
from toolhaft.store import Store

CAPACITY = 100_000
_FULL = "full"
_TOUCH_SECONDS = 0.1


class Digests:
    """Digests with a short note on each. None is ever dropped: a set that has no room left says that it `is_full`.

    They are stored as numbered batches in one space of records, so that catching up reads only what is new. Methods
    other than `of` block.
    """

    def __init__(self, store: Store, space: str) -> None:
        self._store, self._space = store, space
        self.found: dict[str, tuple[int, str]] = {}
        """For each digest, how many came before it, and its note."""
        self._lock = ForkSafeLock()
        self._batches, self._last = 0, ""
        self._unsaved: dict[str, str] = {}
        self._written_at = 0.0
        self.has_read = False

    @cached_property
    def key(self) -> bytes:
        """Differs for each set, so that equal values in two conversations cannot be matched."""
        return bytes.fromhex(self._store.sign(self._space.encode()))

    def of(self, text: str) -> str:
        digest = self._keyed.copy()
        digest.update(text.encode(errors="replace"))
        return digest.hexdigest()

    @cached_property
    def _keyed(self) -> blake2b:
        return blake2b(key=self.key, digest_size=10)

    @property
    def is_full(self) -> bool:
        return _FULL in self.found

    @property
    def needs_touch(self) -> bool:
        """Whether the store would take the set to be idle, although its conversation goes on."""
        return bool(self.found) and time.monotonic() - self._written_at > _TOUCH_SECONDS

    def catch_up(self) -> None:
        """Read what other processes have added."""
        with self._lock:
            self._read()

    def add(self, notes: Mapping[str, str]) -> None:
        """Store these digests, durably. With none that is new, only keep the set from being pruned."""
        with self._lock:
            self._read()
            new = {} if self.is_full else {each: note for each, note in notes.items() if each not in self.found}
            if len(self.found) + len(new) > CAPACITY and new:
                new = {_FULL: ""}
            if new or self._unsaved:
                batch = json.dumps({"id": mint_id(), "digests": self._unsaved | new})
                while not self._store.records.claim(self._space, str(self._batches), batch):
                    self._read()
                self._take(batch)
                self._unsaved = {}
            elif self.needs_touch:
                self._store.records.put(self._space, {"active": ""})
            else:
                return
            self._written_at = time.monotonic()

    def _read(self) -> None:
        get = self._store.records.get
        if self._batches and get(self._space, str(self._batches - 1)) != self._last:  # pruned, and perhaps begun anew
            self._batches, self._unsaved = 0, {each: note for each, (_, note) in self.found.items()}
        while (batch := get(self._space, str(self._batches))) is not None:
            self._take(batch)
        self.has_read = True

    def _take(self, batch: str) -> None:
        _ = self.key  # so that `of` never waits for the store
        for digest, note in json.loads(batch)["digests"].items():
            self.found.setdefault(digest, (len(self.found), note))
        self._batches, self._last = self._batches + 1, batch
