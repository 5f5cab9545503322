"""The one place that changes Strands: it keeps hold of arguments that are not JSON.

Strands replaces them with `{}` before any hook or tool sees the call, so a tool would run on its defaults. Only a
middleware could see the text, and a tool cannot add one to its agent.
"""

from __future__ import annotations

from functools import cache, wraps
from typing import Any

from strands.event_loop import streaming
from strands.types.tools import ToolUse
from toolhaft.errors import IntegrationError

_watched: set[str] = set()


class _Unreadable(dict[str, Any]):
    """The same empty input to everything else, with the text that it stands for."""

    text = ""


def arguments_of(use: ToolUse) -> Any:
    """What the model sent, unless a hook has filled the input since."""
    given = use["input"]
    return given.text if isinstance(given, _Unreadable) and not given else given


def watch(tool_name: str) -> None:
    """Keep the unreadable arguments of calls with this name. Other calls see no change."""
    _wrap_parser()
    _watched.add(tool_name)


@cache
def _wrap_parser() -> None:
    finish: Any = getattr(streaming, "handle_content_block_stop", None)
    if finish is None:
        raise IntegrationError("this Strands reads calls in a way that is not supported; install strands-agents<2")

    @wraps(finish)
    def finish_keeping_text(state: dict[str, Any]) -> Any:
        streamed, start = state["current_tool_use"], len(state["content"])
        text = streamed.get("input", "")
        state = finish(state)
        if streamed.get("name") in _watched and streamed["input"] == {} and "".join(text.split()) not in ("", "{}"):
            for block in state["content"][start:]:
                if use := block.get("toolUse"):
                    use["input"] = _Unreadable()
                    use["input"].text = text
        return state

    streaming.handle_content_block_stop = finish_keeping_text
