"""Finds where each value stands in JSON with comments, so that one can be changed and no other character is."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<blank>\s+|//[^\r\n]*|/\*.*?\*/)|"(?:[^"\\]++|\\.)*+"|[{}\[\]:,]|[^\s{}\[\]:,"/]+|.""", re.DOTALL
)


@dataclass
class Node:
    start: int
    end: int
    value: object = None
    """A scalar's value, or an empty dict or list."""
    key: Node | None = None
    children: list[Node] = field(default_factory=list)
    comma: int | None = None
    """Where the comma after it is."""

    @property
    def members(self) -> dict[str, Node]:
        """An object's values by name. Of two with one name the last counts, as in every client."""
        return {str(child.key.value): child for child in self.children if child.key}


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def parse(text: str) -> Node:
    """Raises `json.JSONDecodeError`, with the line and column."""
    tokens = (token for token in _TOKEN.finditer(text) if not token["blank"])
    try:
        root = _value(next(tokens), tokens)
    except StopIteration:
        raise json.JSONDecodeError("The file ends too soon", text, len(text)) from None
    for extra in tokens:
        raise _expected("the end of the file", extra)
    return root


def _value(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> Node:
    if first[0] not in ("{", "["):
        try:
            return Node(*first.span(), json.loads(first[0]))
        except json.JSONDecodeError as error:
            raise json.JSONDecodeError(error.msg, first.string, first.start() + error.pos) from None
    closer, children = "}" if first[0] == "{" else "]", list[Node]()
    token = next(tokens)
    while token[0] != closer:
        key = None
        if closer == "}":
            if not token[0].startswith('"'):
                raise _expected("a name in double quotes", token)
            key = _value(token, tokens)
            if (token := next(tokens))[0] != ":":
                raise _expected("':'", token)
            token = next(tokens)
        children.append(child := _value(token, tokens))
        child.key = key
        if (token := next(tokens))[0] == ",":
            child.comma, token = token.start(), next(tokens)
        elif token[0] != closer:
            raise _expected(f"',' or '{closer}'", token)
    return Node(first.start(), token.end(), {} if closer == "}" else [], children=children)


def _expected(what: str, token: re.Match[str]) -> json.JSONDecodeError:
    return json.JSONDecodeError(f"Expecting {what}", token.string, token.start())


def edited(text: str, edits: Iterable[Edit]) -> str:
    parts, done = [], 0
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        parts += [text[done : edit.start], edit.text]
        done = edit.end
    return "".join([*parts, text[done:]])


def quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def replacing(node: Node, text: str) -> Edit:
    return Edit(node.start, node.end, text)


def gap_before(text: str, node: Node) -> str:
    """The white space that would set a sibling out as `node` is: a new line and its indent, or one space."""
    start = end = (node.key or node).start
    while text[start - 1] in " \t":
        start -= 1
    newline = next((each for each in ("\r\n", "\n", "\r") if text.endswith(each, 0, start)), None)
    return newline + text[start:end] if newline else " "


def adding_after(text: str, sibling: Node, name: str, value: str) -> Edit:
    return Edit(sibling.end, sibling.end, f",{gap_before(text, sibling)}{quoted(name)}: {value}")


def removing(text: str, parent: Node, member: Node) -> list[Edit]:
    """A member of an object, with one comma. Comments around it stay."""
    start, at = (member.key or member).start, parent.children.index(member)
    if (comma := parent.children[at - 1].comma if at else member.comma) is None:
        return [Edit(start, member.end, "")]
    if at and not text[comma + 1 : start].strip():
        return [Edit(comma, member.end, "")]
    return [Edit(start, member.end, ""), Edit(comma, comma + 1, "")]
