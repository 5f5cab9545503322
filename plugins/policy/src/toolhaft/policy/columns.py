"""Takes a named column out of a table that came as text: CSV, TSV or Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator

_LINE = re.compile(r"[^\r\n]+")
_PADDING = ' *`"\ufeff'
_NO_VALUE = re.compile(r"[ :-]*")
# The csv module does not say where a cell stands, and all the others must stay as they were written.
_CELLS = {
    **{sign: re.compile(rf' *(?:"(?:[^"]|"")*+"(?![^{sign}\r\n])|[^{sign}\r\n]*)') for sign in "\t;,"},
    "|": re.compile(r"(?:\\\||[^|\r\n])*+"),
}


def without_columns(text: str, name: re.Pattern[str], mark: str) -> str:
    """`text` with `mark` in each cell under a heading that is a `name`. A table ends at a line with no delimiter."""
    if "\n" not in text or not name.search(text):
        return text
    pieces, done, position = [], 0, 0
    delimiter, columns = "", set[int]()
    while line := _LINE.search(text, position):
        position = line.end()
        if columns and len(cells := list(_cells(text, line.start(), delimiter))) > 1:
            position = cells[-1].end()
            for index, cell in enumerate(cells):
                if index in columns and not _NO_VALUE.fullmatch(cell[0]):
                    pieces += [text[done : cell.start()], mark]
                    done = cell.end()
        else:
            delimiter, columns = _heading_in(line[0], name)
    return "".join([*pieces, text[done:]])


def _heading_in(line: str, name: re.Pattern[str]) -> tuple[str, set[int]]:
    for delimiter in _CELLS if name.search(line) else ():
        names = [cell[0].strip(_PADDING).rpartition(".")[2] for cell in _cells(line, 0, delimiter)]
        if len(names) > 1 and (columns := {index for index, each in enumerate(names) if name.fullmatch(each)}):
            return delimiter, columns
    return "", set()


def _cells(text: str, start: int, delimiter: str) -> Iterator[re.Match[str]]:
    while cell := _CELLS[delimiter].match(text, start):
        yield cell
        if not text.startswith(delimiter, cell.end()):
            return
        start = cell.end() + 1
