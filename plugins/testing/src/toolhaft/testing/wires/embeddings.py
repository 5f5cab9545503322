"""OpenAI Embeddings."""

from __future__ import annotations

import base64
import math
import re
import struct
import zlib
from collections.abc import Callable, Sequence

from toolhaft.testing.wires.base import Json

DIMENSIONS = 256


def bag_of_words(text: str) -> list[float]:
    """A unit vector that is close to those of texts with the same words."""
    vector = [0.0] * DIMENSIONS
    for word in re.findall(r"\w+", text.lower()) or [""]:
        vector[zlib.crc32(word.encode()) % DIMENSIONS] += 1
    length = math.hypot(*vector)
    return [value / length for value in vector]


def answer(body: Json, embed: Callable[[str], Sequence[float]]) -> Json:
    given = body["input"]
    inputs = [given] if isinstance(given, str) or isinstance(given[0], int) else given
    texts = [text if isinstance(text, str) else " ".join(map(str, text)) for text in inputs]
    encode = _packed if body.get("encoding_format") == "base64" else list
    data = [{"object": "embedding", "index": i, "embedding": encode(embed(t))} for i, t in enumerate(texts)]
    tokens = sum(1 + len(text) // 4 for text in texts)
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return {"object": "list", "model": body.get("model", "scripted"), "data": data, "usage": usage}


def _packed(vector: Sequence[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
