"""Reading token counts from a response as it passes."""

import json
import re
from contextlib import suppress
from typing import Any

_KEPT = 1 << 20
_USAGE = re.compile(rb'"usage"\s*:\s*\{')
_NAMES = {
    "prompt_tokens": "inputTokens",
    "input_tokens": "inputTokens",
    "completion_tokens": "outputTokens",
    "output_tokens": "outputTokens",
    "cache_read_input_tokens": "cacheReadTokens",
    "cache_creation_input_tokens": "cacheWriteTokens",
}


class UsageMeter:
    """Keeps only the end of a long body or event, which is where providers put the counts."""

    def __init__(self, is_stream: bool) -> None:
        self._is_stream = is_stream
        self._pending = bytearray()
        self._counts: dict[str, int] = {}

    def feed(self, chunk: bytes) -> None:
        if self._is_stream and (end := chunk.rfind(b"\n")) >= 0:
            lines, self._pending = self._pending + chunk[:end], bytearray(chunk[end + 1 :])
            if _USAGE.search(lines):
                for line in lines.splitlines():
                    self._read(line)
            return
        self._pending += chunk
        if len(self._pending) > 2 * _KEPT:
            del self._pending[:-_KEPT]

    def counts(self) -> dict[str, int]:
        self._read(self._pending)
        return self._counts

    def _read(self, data: bytearray) -> None:
        if not (found := list(_USAGE.finditer(data))):
            return
        usage: Any = None
        with suppress(ValueError, RecursionError, AttributeError):
            try:
                event = json.loads(data.removeprefix(b"data:"))
                usage = (event.get("response") or event.get("message") or event).get("usage")
            except ValueError:  # its start was dropped
                usage = json.JSONDecoder().raw_decode(data[found[-1].end() - 1 :].decode(errors="replace"))[0]
        if isinstance(usage, dict):
            self._counts.update({ours: usage[name] for name, ours in _NAMES.items() if type(usage.get(name)) is int})
