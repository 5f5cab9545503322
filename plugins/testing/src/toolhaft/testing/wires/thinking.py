"""Anthropic's thinking blocks, each of which is bound to the conversation that stood before it."""

from __future__ import annotations

import json
from hashlib import sha256
from typing import Any

from toolhaft.testing.rules import Refusal
from toolhaft.testing.wires.base import Json

_PREFIX = "bound-"


def signed_block(thinking: str, body: Json) -> Json:
    """A thinking block to open the reply to `body`."""
    return {"type": "thinking", "thinking": thinking, "signature": _Conversation(body).read_all().sign(thinking)}


def check_bindings(body: Json) -> None:
    """Refuse a block whose text has changed, or the system prompt, tools or messages before it."""
    _Conversation(body).read_all()


class _Conversation:
    """Thinking may be dropped from the start of a history or from its end, but not from between other thinking."""

    def __init__(self, body: Json) -> None:
        self._body = body
        self._digest = sha256()
        self._last_thought = ""
        self._add([_blocks(body.get("system") or []), [_uncached(tool) for tool in body.get("tools") or ()]])

    def read_all(self) -> _Conversation:
        binding = (self._body.get("thinking") or {}).get("block_binding") or {}
        for number, message in enumerate(self._body["messages"]):
            for place, block in enumerate(_blocks(message["content"])):
                if block["type"] != "thinking":
                    self._add([message["role"], block])
                elif self._holds(block):
                    self._last_thought = block["signature"].rpartition(".")[2]
                elif binding.get("prefix_mismatch_behavior") != "drop_block":
                    raise Refusal(f"messages.{number}.content.{place}: the thinking is bound to another conversation")
        return self

    def sign(self, thinking: str) -> str:
        return f"{_PREFIX}{self._last_thought}.{self._digest_with(thinking)}"

    def _holds(self, block: Json) -> bool:
        follows, _, digest = block["signature"].removeprefix(_PREFIX).partition(".")
        return digest == self._digest_with(block["thinking"]) and self._last_thought in ("", follows)

    def _digest_with(self, thinking: str) -> str:
        return sha256(self._digest.digest() + thinking.encode()).hexdigest()[:32]

    def _add(self, value: Any) -> None:
        self._digest.update(json.dumps(value, sort_keys=True).encode())


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(map(_uncached, content))


def _uncached(block: Json) -> Json:
    """Moving a cache breakpoint is no edit."""
    return {key: value for key, value in block.items() if key != "cache_control" and value is not None}
