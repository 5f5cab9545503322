"""The tags that an agent's harness puts around a command's output. They say little, and every result has them."""

from __future__ import annotations

import re

_ELEMENT = re.compile(r"\s*<([a-z][a-z_-]{0,30})>(.*?)</\1>", re.DOTALL)
_OUTPUT = re.compile(r"(?:^|[_-])(?:output|stdout)|^result$")
EXIT_CODE = re.compile(r"(?:return|exit)[_-]?(?:code|status)", re.IGNORECASE)
EXITED = "exit code "


def unwrap(text: str) -> str:
    """The output without its tags. An exit code comes first, unless it is 0, and any other part keeps its name."""
    elements, end = [], 0
    while element := _ELEMENT.match(text, end):
        elements.append((element[1], element[2]))
        end = element.end()
    if text[end:].strip() or not any(_OUTPUT.search(name) or EXIT_CODE.fullmatch(name) for name, _ in elements):
        return text  # a document, whose tags are part of what it says
    succeeded = any(EXIT_CODE.fullmatch(name) and content.strip() == "0" for name, content in elements)
    elements.sort(key=lambda element: not EXIT_CODE.fullmatch(element[0]))
    return "\n".join(filter(None, (_part(*element) for element in elements))) or "ok" * succeeded


def _part(name: str, content: str) -> str:
    if not (words := content.strip()):
        return ""
    if EXIT_CODE.fullmatch(name):
        return "" if words == "0" else EXITED + words
    return content.strip("\r\n") if _OUTPUT.search(name) else f"{name}: {words}"
