"""The definitions that a person has accepted from each server, and the changes that wait for one."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from hashlib import sha256
from itertools import starmap
from typing import Any, NamedTuple

from toolhaft.store import Store

# `item` is a tool's name as a digest, or one of the two names below. `offered` is the latest definition that differs
# from `pinned`, and `shown` is the latest that a person has been shown.
_MIGRATIONS = (
    """
    CREATE TABLE toolhaft_mcp_pins (
        server TEXT NOT NULL, item TEXT NOT NULL, pinned TEXT, offered TEXT, shown TEXT, PRIMARY KEY (server, item)
    )
    """,
)
_INSTRUCTIONS = "instructions"
_FIRST_LIST = "first list"
"""Marks that the server's tools were recorded, so that any other is new."""
_ROW = "server = ? AND item = ?"
_UPSERT = (
    "INSERT INTO toolhaft_mcp_pins VALUES (?, ?, ?, ?, NULL) "
    "ON CONFLICT (server, item) DO UPDATE SET offered = excluded.offered"
)


class Pin(NamedTuple):
    """A tool, or a server's instructions. Definitions are JSON text."""

    server: str
    item: str
    pinned: str | None
    """None for a tool that appeared later."""
    offered: str | None
    """What is withheld, if anything is."""
    shown: str | None

    @property
    def tool(self) -> str | None:
        return None if self.item == _INSTRUCTIONS else str(json.loads(self.offered or self.pinned or "")["name"])

    @property
    def id(self) -> str:
        """Names this very change."""
        return _digest([self.server, self.item, self.offered])[:12]


class Pins:
    """Every method blocks, so see `Database.offload`."""

    def __init__(self, store: Store) -> None:
        self._tables = store.tables("mcp", _MIGRATIONS)

    def knows_tools_of(self, server: str) -> bool:
        return bool(self._tables.query(f"SELECT 1 FROM toolhaft_mcp_pins WHERE {_ROW}", (server, _FIRST_LIST)))

    def record_first_list(self, server: str, tools: Iterable[Mapping[str, Any]]) -> None:
        """Pin all of a server's tools, unless some process has done so before."""
        with self._tables.transaction() as execute:
            if not execute(f"SELECT 1 FROM toolhaft_mcp_pins WHERE {_ROW}", (server, _FIRST_LIST)):
                execute(_UPSERT, (server, _FIRST_LIST, None, None))
                for tool in tools:
                    execute(_UPSERT, (server, _digest(tool["name"]), _text(tool), None))

    def withheld(self, server: str, tools: Iterable[Mapping[str, Any]], *, record: bool = True) -> dict[str, str]:
        """Those of `tools` that are not as they were pinned, by name, each as `changed` or `new`."""
        rows = self._tables.query("SELECT * FROM toolhaft_mcp_pins WHERE server = ?", (server,))
        known = {pin.item: pin for pin in starmap(Pin, rows)}
        withheld, offers = {}, {}
        for tool in tools:
            item, text = _digest(tool["name"]), _text(tool)
            pin = known.get(item) or Pin(server, item, None, None, None)
            if text != pin.pinned:
                withheld[tool["name"]] = "changed" if pin.pinned else "new"
            if (offered := None if text == pin.pinned else text) != pin.offered:
                offers[item] = offered
        if offers and record:
            with self._tables.transaction() as execute:
                for item, offered in offers.items():
                    execute(_UPSERT, (server, item, None, offered))
        return withheld

    def admits_instructions(self, server: str, instructions: Any) -> bool:
        """Whether they are the first, or as they were pinned. To have none is never withheld."""
        text, select = _text(instructions or ""), f"SELECT pinned, offered FROM toolhaft_mcp_pins WHERE {_ROW}"
        if self._tables.query(select, (server, _INSTRUCTIONS)) == [(text, None)]:
            return True
        with self._tables.transaction() as execute:
            found = execute(select, (server, _INSTRUCTIONS))
            is_admitted = not found or not instructions or found[0][0] == text
            execute(_UPSERT, (server, _INSTRUCTIONS, text, None if is_admitted else text))
        return is_admitted

    def all(self) -> list[Pin]:
        rows = self._tables.query("SELECT * FROM toolhaft_mcp_pins WHERE item <> ?", (_FIRST_LIST,))
        return sorted(starmap(Pin, rows), key=lambda pin: (pin.server, pin.tool or ""))

    def note_shown(self, pins: Iterable[Pin]) -> None:
        if unseen := [pin for pin in pins if pin.offered not in (None, pin.shown)]:
            with self._tables.transaction() as execute:
                for pin in unseen:
                    execute(f"UPDATE toolhaft_mcp_pins SET shown = ? WHERE {_ROW}", (pin.offered, pin.server, pin.item))

    def accept(self, pin: Pin) -> bool:
        """Pin what is offered, if that is still what `pin` holds and what was last shown."""
        with self._tables.transaction() as execute:
            return bool(
                execute(
                    "UPDATE toolhaft_mcp_pins SET pinned = offered, offered = NULL, shown = NULL "
                    f"WHERE {_ROW} AND offered = ? AND shown = offered RETURNING 1",
                    (pin.server, pin.item, pin.offered),
                )
            )


def _text(definition: Any) -> str:
    return json.dumps(definition, sort_keys=True, separators=(",", ":"))


def _digest(value: Any) -> str:
    return sha256(_text(value).encode()).hexdigest()
