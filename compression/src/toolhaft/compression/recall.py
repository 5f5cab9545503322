"""The tool that gives the model back what was cut.

The tool itself holds no history. The compressor answers each of its calls from the conversation in which the call
stands, so there is nothing to store, and no way to name another conversation.
"""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING

from toolhaft.compression.history import History
from toolhaft.compression.view import Call, json_text

if TYPE_CHECKING:
    from toolhaft import ToolSpec

_NAME = "recall_history"
_UNANSWERED = "Nothing could be recalled: this history is not compressed with CompressionPolicy(recall=True)."
_PAGE = 2000
_MATCHES = 8


def recall_tool() -> ToolSpec:
    """The `recall_history` tool, for an agent whose policy has `recall=True`."""
    from toolhaft import tool

    @tool
    def recall_history(message: int | None = None, search: str | None = None, offset: int = 0) -> str:
        """Read a part of this conversation that was shortened or omitted. Give `message` or `search`.

        Args:
            message: The number of the message to read, as a mark or a search gave it.
            search: Exact text to find in earlier messages, in any case.
            offset: Where to go on from, as the previous answer gave it.
        """
        return _UNANSWERED

    return recall_history.spec


def answer(history: History, call: Call, result: str) -> str | None:
    """What a result stands for, if it is the recall tool's."""
    if not call.name.endswith(_NAME) or _UNANSWERED not in result:
        return None
    try:
        arguments = json.loads(json_text(call.arguments) or "{}")
        number, search, offset = arguments.get("message"), arguments.get("search"), int(arguments.get("offset") or 0)
        if number is None and search:
            return _search(history, str(search), max(0, offset))
        return _page(history, int(number), max(0, offset))
    except (ValueError, TypeError, AttributeError):
        return "Give the number of a message, or text to search for."


def _whole(history: History, index: int) -> str:
    view = history.views[index]
    if view.role == "system" or index in history.recalled:
        return ""
    calls = [f"{call.name}({json_text(call.arguments)})" for call in view.calls if not call.name.endswith(_NAME)]
    return "\n".join(filter(None, [view.text, *calls, *(result.text for result in view.results)]))


def _source(history: History, index: int) -> str:
    names = [call.name for call in history.answered.get(index, ()) if call]
    return f"message {index + 1}, from {', '.join(names) or history.views[index].role}"


def _page(history: History, number: int, offset: int) -> str:
    if not 1 <= number <= len(history.views):
        return f"There is no message {number}: the numbers run from 1 to {len(history.views)}."
    text, stop = _whole(history, number - 1), offset + _PAGE
    more = f"\n[{len(text) - stop} more characters: go on with offset={stop}]" * (stop < len(text))
    return f"[{_source(history, number - 1)}]\n{text[offset:stop]}{more}"


def _search(history: History, search: str, offset: int) -> str:
    pattern, found = re.compile(re.escape(search), re.IGNORECASE), []
    for index in reversed(range(len(history.views))):
        if match := pattern.search(text := _whole(history, index)):
            start = max(0, match.start() - 80)
            found.append(f"[{_source(history, index)}, offset {start}] …{text[start : match.end() + 120]}…")
    stop = offset + _MATCHES
    more = [f"[{len(found) - stop} more messages match: go on with offset={stop}]"] * (stop < len(found))
    return "\n".join(found[offset:stop] + more) or "No earlier message holds that text."
