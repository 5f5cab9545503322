"""`toolhaft mcp pins`"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from toolhaft.cli import echo, echo_json, echo_table, json_option, store_option

if TYPE_CHECKING:
    from toolhaft.integrations.mcp.gateway.pins import Pin, Pins

# Variation selectors, fillers and the like.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


@click.group()
def pins() -> None:
    """Review what has changed in the servers behind `wrap`."""


@pins.command("list")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@json_option
@store_option
def list_(names: Sequence[str], as_json: bool, store: str | None) -> None:
    """Show each server, and how each thing that is withheld differs from its pin.

    NAME narrows the list to a server, a tool or the id of a change.
    """
    book = _open(store)
    chosen = _chosen(book.all(), names)
    if as_json:
        echo_json([_as_json(pin) for pin in chosen])
    elif not chosen:
        echo("Nothing is pinned yet.")
    else:
        pinned = Counter(pin.server for pin in chosen if pin.pinned and pin.tool)
        withheld = Counter(pin.server for pin in chosen if pin.offered)
        servers = dict.fromkeys(pin.server for pin in chosen)
        echo_table(["SERVER", "TOOLS PINNED", "WITHHELD"], [[each, pinned[each], withheld[each]] for each in servers])
        _show([pin for pin in chosen if pin.offered])
        if withheld:
            echo("\nAccept one change with `toolhaft mcp pins accept ID`, or all of these with no ID.")
    book.note_shown(chosen)


@pins.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--all", is_flag=True, hidden=True, expose_value=False)
@store_option
def accept(names: Sequence[str], store: str | None) -> None:
    """Accept the changes that `list` has shown. A running gateway then offers those tools.

    NAME narrows that to a server, a tool or the id of a change.
    """
    from toolhaft.approval import printable

    book = _open(store)
    if not (changes := [pin for pin in _chosen(book.all(), names) if pin.offered]):
        echo("No change is waiting.")
    unseen = []
    for pin in changes:
        if book.accept(pin):
            echo(printable(f"Accepted {_subject(pin)}."))
        else:
            unseen.append(_subject(pin))
    if unseen:
        listed = printable("; ".join(unseen))
        raise click.ClickException(f"Not accepted, as `toolhaft mcp pins list` has yet to show the change: {listed}")


def _open(store: str | None) -> Pins:
    from toolhaft.integrations.mcp.gateway.pins import Pins
    from toolhaft.store import open_store

    return Pins(open_store(store))


def _chosen(known: list[Pin], names: Sequence[str]) -> list[Pin]:
    """Naming a server and a tool means that tool of that server."""
    servers = {pin.server for pin in known} & set(names)
    within = [pin for pin in known if not servers or pin.server in servers]
    items = set(names) - servers
    if unknown := items - {name for pin in within for name in _names_of(pin)}:
        raise click.ClickException(
            f"No server, tool or change is named {min(unknown)!r}. See `toolhaft mcp pins list`."
        )
    return [pin for pin in within if not items or not items.isdisjoint(_names_of(pin))]


def _names_of(pin: Pin) -> tuple[str, str]:
    return pin.id, pin.tool or "instructions"


def _subject(pin: Pin) -> str:
    return f"the instructions of {pin.server}" if pin.tool is None else f"the tool {pin.tool!a} of {pin.server}"


def _state(pin: Pin) -> str:
    return "pinned" if pin.offered is None else "changed" if pin.pinned else "new"


def _as_json(pin: Pin) -> dict[str, Any]:
    pinned, offered = (text and json.loads(text) for text in (pin.pinned, pin.offered))
    change = pin.id if pin.offered else None
    return {
        "server": pin.server,
        "tool": pin.tool,
        "state": _state(pin),
        "id": change,
        "pinned": pinned,
        "offered": offered,
    }


def _show(changes: list[Pin]) -> None:
    from difflib import unified_diff

    from toolhaft.approval import printable

    for pin in changes:
        echo("\n" + printable(f"{pin.id}  {_state(pin)}: {_subject(pin)}"))
        before, after = (list(_lines(json.loads(text), "")) if text else [] for text in (pin.pinned, pin.offered))
        for line in list(unified_diff(before, after, n=2, lineterm=""))[2:]:
            echo("  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}")


def _lines(value: Any, path: str) -> Iterator[str]:
    """One line for each value, under its path. Any line of a text is quoted, so none can pass for one of ours."""
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            step = f"[{key}]" if isinstance(key, int) else f".{key}" if _is_plain(key) else f"[{_quoted(key)}]"
            yield from _lines(item, (path + step).removeprefix("."))
        return
    label = f"{path}: " if path else ""
    if not isinstance(value, str):
        yield label + json.dumps(value)
        return
    first, *rest = map(_quoted, re.split(r"(?<=\n)(?=.)", value, flags=re.DOTALL))
    yield label + first
    yield from (f"    {line}" for line in rest)


def _is_plain(key: str) -> bool:
    return key.isascii() and key.replace("$", "_").replace("-", "_").isidentifier()


def _quoted(text: str) -> str:
    """Instructions can hide in characters that show as nothing, and Python counts some of those as printable."""
    from toolhaft.approval import printable

    return _BLANK.sub(lambda found: ascii(found[0])[1:-1], printable(json.dumps(text, ensure_ascii=False)))
