"""A token counter for running without the download that CAMEL's default makes."""

from __future__ import annotations

from typing import Any

from camel.utils import BaseTokenCounter

_BYTES_PER_TOKEN = 4


class RoughCounter(BaseTokenCounter):
    """Takes four bytes of text for a token. Images count for nothing."""

    def count_tokens_from_messages(self, messages: list[Any]) -> int:
        size = 0
        for message in messages:
            content = message.get("content") or ""
            texts = [content] if isinstance(content, str) else [part.get("text", "") for part in content]
            texts += [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
            size += sum(len(text.encode(errors="replace")) for text in texts)
        return size // _BYTES_PER_TOKEN

    def encode(self, text: str) -> list[int]:
        data = text.encode(errors="replace")
        starts = range(0, len(data), _BYTES_PER_TOKEN)
        return [int.from_bytes(data[start : start + _BYTES_PER_TOKEN], "little") for start in starts]

    def decode(self, token_ids: list[int]) -> str:
        data = b"".join(token.to_bytes(_BYTES_PER_TOKEN, "little") for token in token_ids)
        return data.rstrip(b"\0").decode(errors="replace")
