"""What is known of each conversation.

All that vouches is in memory, and may be lost. All that forbids is in the store before it can matter.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from cachetools import LRUCache

from toolhaft import ValidCall
from toolhaft.execution import ForkSafeLock
from toolhaft.policy.provenance.brought import Brought
from toolhaft.policy.provenance.passages import Origins, Passages
from toolhaft.policy.provenance.paths import Scalar
from toolhaft.policy.provenance.secrets import Secrets
from toolhaft.policy.provenance.tokens import folded, spelled
from toolhaft.schema import MASK
from toolhaft.store import Store

CAPACITY = 1_000_000
"""The tokens and digests of all conversations together. Those that have been idle longest are forgotten."""
_EMPTY_SIZE = 100
_FORMAT = 1
# Numbers, and lone signs such as / and *. Longer runs of digits are identifiers, which prose does not hold by chance.
_HELD_BY_CHANCE = re.compile(r"-?[0-9]{1,4}|-?[0-9]+\.[0-9]+|[\W_]+")


def key_of(value: Scalar) -> str:
    """The form in which values are compared."""
    return folded(spelled(value)).strip(" ")


class Conversation:
    """One thread or run of one tenant and user."""

    def __init__(self, store: Store, scope: tuple[Any, ...]) -> None:
        self.key = (store, *scope)
        self.store = store
        tenant, user, kind, _ = scope
        self.is_lasting = kind != "call"
        """False for a lone call and those that it makes, which no other process can carry on."""
        self.lock = ForkSafeLock()
        """Is held to add to the indexes, which are safe to read meanwhile."""
        self.said, self.trusted, self.origins = Passages(), Passages(), Origins()
        self.brought = Brought(store, _space("brought", scope))
        # Calls with no thread and no run cannot be told apart, so they share their user's secrets.
        self.secrets = Secrets(store, _space("secrets", scope if self.is_lasting else (tenant, user)))
        self._prompt: tuple[str | None, Passages] = (None, Passages())

    def size(self) -> int:
        held = len(self.said) + len(self.trusted) + len(self.origins) + len(self._prompt[1])
        return min(_EMPTY_SIZE + held + len(self.brought.found) + len(self.secrets.found), CAPACITY)

    def vouches(self, value: Scalar, prompt: str | None) -> bool:
        """Whether `prompt`, an earlier one, an approval or a trusted result vouches for the value."""
        key = key_of(value)
        if key == MASK:  # it stands for a value that could not be seen
            return False
        must_be_whole = not isinstance(value, str) or bool(_HELD_BY_CHANCE.fullmatch(key))
        time = self.trusted.time_of(key, only_whole=must_be_whole)
        if time is not None and not self.brought.holds(key, time):
            return True
        return bool(prompt and self._indexed(prompt).time_of(key) is not None) or self.said.time_of(key) is not None

    def trust(self, texts: Iterable[str]) -> None:
        """Let parts of a result vouch. `brought` must have caught up since the result was made."""
        time = len(self.brought.found)
        if not self.brought.is_full:
            with self.lock:
                for text in texts:
                    self.trusted.add(text, time)

    def _indexed(self, prompt: str) -> Passages:
        last, passages = self._prompt
        if prompt != last:
            (passages := Passages()).add(prompt)
            self._prompt = (prompt, passages)
        return passages


def _space(kind: str, scope: tuple[Any, ...]) -> str:
    return f"provenance:{_FORMAT}:{kind}:{sha256(json.dumps(scope).encode()).hexdigest()[:32]}"


class Conversations:
    """The conversations that were active most recently."""

    def __init__(self) -> None:
        self._recent: LRUCache[Any, Conversation] = LRUCache(CAPACITY, Conversation.size)
        self._lock = ForkSafeLock()

    def of(self, call: ValidCall, *, keep: bool = True) -> Conversation:
        ctx, store = call.ctx, call.store
        tenant, user = (None if each is None else str(each) for each in (ctx.tenant, ctx.user))
        if ctx.thread_id:
            scope = (tenant, user, "thread", str(ctx.thread_id))
        else:
            *_, first = call.invocation, *call.invocation.ancestors()
            scope = (tenant, user, "run" if first.may_have_been_seen else "call", str(ctx.run_id))
        with self._lock:
            if (found := self._recent.get((store, *scope))) is None:
                found = Conversation(store, scope)
                if keep:
                    self._recent[found.key] = found
        return found

    def weigh(self, conversation: Conversation) -> None:
        """Count a conversation at the size that it has grown to."""
        with self._lock:
            self._recent[conversation.key] = conversation
