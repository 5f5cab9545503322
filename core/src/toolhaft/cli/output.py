"""Prints text that may come from a model or a document, so that it cannot drive the terminal."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Sequence

import click

# Controls but for tabs and line ends, direction overrides, and surrogates. Prose keeps its joiners and odd spaces.
_UNSAFE = re.compile(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str) -> str:
    """`text` with line ends and all that is invisible written as escapes."""
    if text.isprintable():
        return text
    from toolhaft.approval import printable

    return printable(text)


def echo(text: str) -> None:
    """Print lines of text on standard output. JSON stays valid, as the escapes are JSON's own."""
    click.echo(_UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def note(text: str) -> None:
    """Print one line for the user on standard error."""
    click.echo(one_line(text), err=True)


def echo_json(value: object) -> None:
    """Print JSON, in ASCII. `NaN` and `Infinity`, which JSON lacks, are text."""
    click.echo(json.dumps(json.loads(json.dumps(value, default=str), parse_constant=str), indent=2))


def echo_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. On a terminal, the last is cut to fit."""
    cells = [[one_line("-" if cell is None else str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)][:-1]
    room = max(shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths), 30) if sys.stdout.isatty() else None
    lines = []
    for *leading, last in cells:
        fitted = last if room is None or len(last) <= room else last[: room - 3] + "..."
        lines.append("  ".join([*map(str.ljust, leading, widths), fitted]).rstrip())
    click.echo("\n".join(lines))
