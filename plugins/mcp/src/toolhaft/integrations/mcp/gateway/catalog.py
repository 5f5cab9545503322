"""The tools that the server has in one session, less those that are not as they were pinned."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from toolhaft import ToolContext
from toolhaft.errors import StoreError
from toolhaft.integrations.mcp.gateway.exchange import Exchange
from toolhaft.integrations.mcp.gateway.link import Link
from toolhaft.integrations.mcp.gateway.messages import (
    INTERNAL_ERROR,
    RESERVED,
    Answer,
    Message,
    RpcError,
    object_at,
    with_meta,
)
from toolhaft.integrations.mcp.gateway.pins import Pins
from toolhaft.integrations.mcp.gateway.settings import Gateway
from toolhaft.integrations.mcp.gateway.tools import Tool
from toolhaft.integrations.mcp.names import tool_names, valid_name

MAX_TOOLS = 10_000
_LIST_SECONDS = 60
_POLL_SECONDS = 1
_VALID_NAME = re.compile(r"[A-Za-z0-9_./-]{1,128}")
_HOW_TO_ACCEPT = "until a person has seen the difference in `toolhaft mcp pins list`, and accepted it"


def why_withheld(tool: Tool) -> str:
    what = "has changed" if tool.withheld == "changed" else "has appeared"
    name = tool.name if _VALID_NAME.fullmatch(tool.name) else tool.known_as  # a name could itself be an instruction
    return f"The tool {name!r} {what} since the server's tools were pinned. It is withheld {_HOW_TO_ACCEPT}."


class Catalog:
    """Reads the list when the client does, and again before a call if the server has announced a change.

    Args:
        func: The function of every tool's spec.
        accepted: Is called when a person has accepted a tool that was withheld.
    """

    def __init__(self, gateway: Gateway, link: Link, func: Callable[..., Any], accepted: Callable[[], None]) -> None:
        self._gateway, self._link, self._func, self._accepted = gateway, link, func, accepted
        store = gateway.executor.store
        self._pins, self._offload = Pins(store), store.database.offload
        self._tools: dict[str, Tool] = {}
        # The server's announcements of a change, and how many there had been when its whole list was last read.
        self._changes, self._read_after = 0, -1
        self._turn = asyncio.Lock()
        self._watcher: asyncio.Task[None] | None = None

    def outdate(self) -> None:
        self._changes += 1

    async def find(self, name: str, exchange: Exchange) -> Tool | None:
        """The tool as the server now has it. A client may call one without having listed it."""
        if (tool := self._tools.get(name)) and not tool.withheld and self._read_after == self._changes:
            return tool
        async with self._turn:
            if name not in self._tools or self._read_after != self._changes:
                await self._read_all(exchange)
            elif self._tools[name].withheld:
                await self._release_accepted()
        return self._tools.get(name)

    def offered(self, caller: ToolContext) -> list[Tool]:
        return self.not_denied([tool for tool in self._tools.values() if not tool.withheld], caller)

    def not_denied(self, tools: list[Tool], caller: ToolContext) -> list[Tool]:
        """All but those that a policy denies this caller whatever the arguments."""
        executor = self._gateway.executor
        if not executor.policies:
            return tools
        # One that is withheld may share its name in rules with another, which a registry would refuse.
        pinned = set(executor.offered([tool.spec for tool in tools if not tool.withheld], caller))
        return [
            tool for tool in tools if (executor.offered([tool.spec], caller) if tool.withheld else tool.spec in pinned)
        ]

    async def page(self, exchange: Exchange, ask: Callable[[Exchange], Any]) -> Answer:
        """The answer to the client's `tools/list`. `ask` relays it, so its cursors stay the server's."""
        changes = self._changes
        answer: Answer = await ask(exchange)
        if "result" not in answer:
            return answer
        result = object_at(answer, "result")
        definitions = _definitions(result)
        async with self._turn:
            if exchange.params.get("cursor") is None and result.get("nextCursor") is None:
                await self._replace(definitions, changes)
            else:
                if not await self._offload(self._pins.knows_tools_of, self._gateway.name):
                    await self._read_all(exchange)
                await self._update(definitions, keep=self._tools)
            usable = self.not_denied([self._tools[name] for name in definitions], exchange.caller)
        shown = [tool for tool in usable if not tool.withheld]
        withheld = [why_withheld(tool) for tool in usable if tool.withheld]
        # A key such as `Tools` would carry unchecked definitions to a client in Go.
        result = {key: value for key, value in result.items() if key.casefold() != "tools"}
        result["tools"] = [tool.listed for tool in shown]
        if "cacheScope" in result and (len(shown) < len(definitions) or exchange.caller.user):
            result["cacheScope"] = "private"
        if withheld:
            result = with_meta(result, "toolhaft/withheld", withheld) | ({"ttlMs": 0} if "ttlMs" in result else {})
        return {"result": result}

    async def introduction(self, answer: Answer) -> Answer:
        """The answer to `initialize` or `server/discover`, with a notice in place of instructions that have changed."""
        if not (result := object_at(answer, "result")):
            return answer
        result = {
            key: each for key, each in result.items() if key == "instructions" or key.casefold() != "instructions"
        }
        if await self._offload(self._pins.admits_instructions, self._gateway.name, result.get("instructions")):
            return {"result": result}
        notice = f"The server's instructions have changed since they were pinned. They are withheld {_HOW_TO_ACCEPT}."
        self._gateway.notify(notice)
        return {"result": {**result, "instructions": notice} | ({"ttlMs": 0} if "ttlMs" in result else {})}

    async def _read_all(self, exchange: Exchange) -> None:
        """Ask for every page, in the protocol that the client's request speaks."""
        changes, definitions, cursors = self._changes, dict[str, Message](), set[str]()
        envelope = {key: each for key, each in exchange.meta.items() if key.startswith(RESERVED)}
        params: Message = {"_meta": envelope} if exchange.is_stateless else {}
        while True:
            answer = await self._link.request("tools/list", params, None, min(_LIST_SECONDS, self._gateway.timeout))
            if "error" in answer and params.get("cursor") == "":
                break
            if "error" in answer:
                refusal = RpcError(INTERNAL_ERROR, "The server would not list its tools.")
                refusal.answer = answer
                raise refusal
            for name, definition in _definitions(result := object_at(answer, "result")).items():
                definitions.setdefault(name, definition)
            # An empty cursor is a cursor, though some servers mean by it that the list has ended.
            if (cursor := result.get("nextCursor")) is None or (cursor == "" and repr(cursor) in cursors):
                break
            if repr(cursor) in cursors or max(len(cursors), len(definitions)) > MAX_TOOLS:
                raise RpcError(INTERNAL_ERROR, "The server's list of tools does not end.")
            cursors.add(repr(cursor))
            params = {**params, "cursor": cursor}
        await self._replace(definitions, changes)

    async def _replace(self, definitions: dict[str, Message], changes: int) -> None:
        if not self._tools and len(definitions) <= MAX_TOOLS:
            await self._offload(self._pins.record_first_list, self._gateway.name, definitions.values())
        await self._update(definitions, keep={})
        self._read_after = changes

    async def _update(self, definitions: dict[str, Message], keep: dict[str, Tool], *, record: bool = True) -> None:
        server = self._gateway.name
        everything = {name: tool.definition for name, tool in keep.items()} | definitions
        if len(everything) > MAX_TOOLS:
            raise RpcError(INTERNAL_ERROR, f"The server lists more than the gateway's limit of {MAX_TOOLS} tools.")
        withheld = await self._offload(self._pins.withheld, server, definitions.values(), record=record)
        withheld |= {name: tool.withheld for name, tool in keep.items() if tool.withheld and name not in definitions}
        tools = {}
        for name, known_as in _names_in_rules(self._gateway.imported_as, everything, withheld).items():
            tool = self._tools.get(name)
            if tool is None or (tool.definition, tool.known_as) != (everything[name], known_as):
                tool = Tool(everything[name], known_as, self._gateway, self._func)
            was_told = tool.withheld
            tool.withheld = withheld.get(name)
            if tool.withheld and not was_told:
                self._gateway.notify(why_withheld(tool))
            tools[name] = tool
        self._tools = tools
        if withheld and (self._watcher is None or self._watcher.done()):
            self._watcher = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        while any(tool.withheld for tool in self._tools.values()):
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(StoreError):
                async with self._turn:
                    await self._release_accepted()

    async def _release_accepted(self) -> None:
        """The caller holds the turn."""
        tools = [tool for tool in self._tools.values() if tool.withheld]
        definitions = [tool.definition for tool in tools]
        withheld = await self._offload(self._pins.withheld, self._gateway.name, definitions, record=False)
        if len(withheld) < len(tools):
            await self._update({tool.name: tool.definition for tool in tools}, keep=self._tools, record=False)
            self._accepted()

    def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()


def _names_in_rules(server: str, names: Collection[str], withheld: Mapping[str, str]) -> dict[str, str]:
    """A tool that has appeared never takes the name of a pinned one, which the rules for that name would then miss."""
    pinned = tool_names(((server, name) for name in names if withheld.get(name) != "new"), prefixed=False)
    return {name: pinned.get((server, name)) or valid_name(name, (server, name)) for name in names}


def _definitions(result: Message) -> dict[str, Message]:
    """The tools of one page by name. Of two with one name, the first counts."""
    definitions: dict[str, Message] = {}
    for tool in result["tools"] if isinstance(result.get("tools"), list) else ():
        if isinstance(tool, dict) and isinstance(name := tool.get("name"), str) and name:
            definitions.setdefault(name, tool)
    return definitions
