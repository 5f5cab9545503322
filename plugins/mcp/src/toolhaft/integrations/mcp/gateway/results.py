"""Shows a server's answer to the executor's policies, and writes back whatever they change."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from toolhaft import File, ToolError, ToolOutput, ToolResult
from toolhaft.integrations.mcp.gateway.messages import RESERVED, Answer, Message, dump, object_at

_NOT_DATA = frozenset(["type", "text", "data", "blob", "mimeType", "resource", "size"])
_NOT_EXTRA = frozenset(["content", "structuredContent", "isError", "resultType", "_meta"])


class _Place(NamedTuple):
    """Where a piece stands in the answer. `write` gives its JSON form."""

    holder: Any
    key: str | int
    write: Callable[[Any], Any] = lambda piece: piece


class Reading:
    """An answer, taken apart.

    The pieces are what the model reads: structured content, each text, and each file. Together they are the call's
    value, where a policy's paths find their fields. The extras are the rest, such as links and `_meta`. They are its
    artifact, which is redacted too, but never trusted. Unless a policy or a reviewer will read it, `is_read`, there is
    nothing to take apart.
    """

    def __init__(self, answer: Answer, *, is_read: bool) -> None:
        self._answer = answer
        self._pieces: list[Any] = []
        self._places: list[list[_Place]] = []
        self._extras: list[tuple[Message, Message]] = []
        self._failure: str | None = None
        result = answer.get("result")
        if is_read and isinstance(result, dict):
            self._read_result(result)
        elif is_read:
            self._read_error(answer)

    def _read_result(self, result: Message) -> None:
        if result.get("structuredContent") is not None:
            self._add(result["structuredContent"], _Place(result, "structuredContent"))
        blocks = result.get("content")
        if isinstance(blocks, list):
            for index, block in enumerate(blocks):
                self._read_block(block, _Place(blocks, index))
        elif blocks is not None:
            self._read_block(blocks, _Place(result, "content"))
        self._add_extras(result, lambda key: key not in _NOT_EXTRA)
        self._add_extras(object_at(result, "_meta"), lambda key: not key.startswith(RESERVED))
        if result.get("isError") not in (None, False, "false"):
            self._failure = self._as_message()

    def _read_error(self, answer: Answer) -> None:
        error = object_at(answer, "error")
        self._pieces = [error.get("message"), error.get("data")] if error else list(answer.values())
        self._failure = self._as_message()

    def _read_block(self, block: Any, place: _Place) -> None:
        if not isinstance(block, dict):
            self._add(block, place)
            return
        for holder in (block, object_at(block, "resource")):
            if "text" in holder:
                self._read_text(holder)
            for key in holder.keys() & {"data", "blob"}:
                try:
                    file = File(base64.b64decode(holder[key], validate=True), str(holder.get("mimeType")))
                    self._add(file, _Place(holder, key, lambda file: file.base64))
                except (ValueError, TypeError):
                    self._add(holder[key], _Place(holder, key))
            self._add_extras(holder, lambda key: key not in _NOT_DATA)

    def _read_text(self, holder: Message) -> None:
        """JSON in a text is read as data, so that a policy's paths reach into it. Often it repeats the first piece."""
        if (data := _data_in(holder["text"])) is None:
            self._add(holder["text"], _Place(holder, "text"))
        elif self._pieces and data == self._pieces[0]:
            self._places[0].append(_Place(holder, "text", _as_text))
        else:
            self._add(data, _Place(holder, "text", _as_text))

    def _add(self, piece: Any, place: _Place) -> None:
        self._pieces.append(piece)
        self._places.append([place])

    def _add_extras(self, holder: Message, is_extra: Callable[[str], bool]) -> None:
        if extras := {key: each for key, each in holder.items() if is_extra(key)}:
            self._extras.append((holder, extras))

    def _as_message(self) -> str:
        """All of a failure as one text, since that is what policies get of one."""
        parts = [each for each in (*self._pieces, *(extras for _, extras in self._extras)) if each not in (None, "")]
        text = "\n".join(map(_as_text, parts)) or "The tool failed, and its server gave no reason."
        return text.encode(errors="replace").decode()

    def output(self) -> ToolOutput:
        """What the tool returns to the executor, or else `ToolError`."""
        if self._failure is not None:
            raise ToolError(self._failure)
        value = self._pieces[0] if len(self._pieces) == 1 else self._pieces
        return ToolOutput(value, [extras for _, extras in self._extras] or None)

    def is_unchanged_in(self, result: ToolResult) -> bool:
        if result.error:
            return result.error.message == self._failure
        return self._failure is None and not result.notes and (result.value, result.artifact) == self.output()

    def answer(self, result: ToolResult) -> Answer:
        """The server's answer as `result` leaves it. This changes the answer that was read."""
        if self.is_unchanged_in(result):
            return self._answer
        if result.error and result.error.kind == "tool_error" and self._failure is not None:
            if error := object_at(self._answer, "error"):
                return {"error": {"code": error.get("code"), "message": result.error.message}}
            return self._in_its_place(result.error.message, is_error=True)
        pieces, extras = [result.value] if len(self._pieces) == 1 else result.value, result.artifact or []
        fits = isinstance(pieces, list) and (len(pieces), len(extras)) == (len(self._pieces), len(self._extras))
        if result.error or self._failure is not None or not fits:
            return self._in_its_place(result.text, is_error=not result.ok)
        self._write(pieces, extras)
        if result.notes:
            written = self._answer["result"]
            blocks = written["content"] if isinstance(written.get("content"), list) else []
            written["content"] = [*blocks, *({"type": "text", "text": f"[{note}]"} for note in result.notes)]
        return self._answer

    def _write(self, pieces: list[Any], extras: list[Message]) -> None:
        for new, old, places in zip(pieces, self._pieces, self._places, strict=True):
            for holder, key, write in places if new != old else ():
                holder[key] = write(new)
        for new, (holder, old) in zip(extras, self._extras, strict=True):
            for key in old:
                del holder[key]
            holder.update(new)

    def _in_its_place(self, text: str, *, is_error: bool) -> Answer:
        return text_answer(text, is_error=is_error, is_stateless="resultType" in object_at(self._answer, "result"))


def text_answer(text: str, *, is_error: bool, is_stateless: bool) -> Answer:
    result = {"content": [{"type": "text", "text": text}], "isError": is_error}
    return {"result": result | ({"resultType": "complete"} if is_stateless else {})}


def _as_text(piece: Any) -> str:
    if isinstance(piece, File):
        return piece.data.decode(errors="ignore")
    return piece if isinstance(piece, str) else dump(piece).decode()


def _without_repeats(pairs: list[tuple[str, Any]]) -> Message:
    if len(data := dict(pairs)) < len(pairs):
        raise ValueError("a value would go unread")
    return data


def _data_in(text: Any) -> Any:
    """The object or list that a text spells, if that holds all that the text does."""
    if isinstance(text, str) and text[:64].lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text, object_pairs_hook=_without_repeats)
    return None
