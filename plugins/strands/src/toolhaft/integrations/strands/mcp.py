"""Strands' MCP client under `govern`. It is loaded only for one, as the MCP SDK is slow to import."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from strands.tools.mcp import MCPClient
from strands.types.tools import AgentTool
from toolhaft.integrations.strands.governed import GovernedProvider


@MCPClient.register
class GovernedMCPClient(GovernedProvider):
    """An agent follows changes to a server's tools only if it takes the provider for an `MCPClient`."""

    def _add_tools_changed_listener(self, consumer_id: Any, listener: Callable[..., None]) -> None:
        def changed(previous: list[str], tools: Sequence[AgentTool]) -> None:
            listener(previous, self._governed(tools))

        self.provider._add_tools_changed_listener(consumer_id, changed)

    def _remove_tools_changed_listener(self, consumer_id: Any) -> None:
        self.provider._remove_tools_changed_listener(consumer_id)

    def _is_session_active(self) -> bool:
        return bool(self.provider._is_session_active())

    def _list_all_tools_sync(self) -> list[AgentTool]:
        return self._governed(self.provider._list_all_tools_sync())
