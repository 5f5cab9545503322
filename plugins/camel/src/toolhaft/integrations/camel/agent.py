"""A `ChatAgent` that tells its tools which call they serve. It does so by overriding private methods."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from camel.agents import ChatAgent
from camel.messages import BaseMessage
from camel.types import OpenAIBackendRole
from camel.utils.agent_context import set_current_agent_id
from toolhaft import File, Image
from toolhaft.execution import default_executor, mint_id, require_members
from toolhaft.integrations.camel.threads import SUPPORTED
from toolhaft.integrations.camel.tools import CamelCall
from toolhaft.tools import media_label

_PRIVATE = (
    "_step_impl",
    "_record_tool_calling",
    "_execute_tool",
    "_aexecute_tool",
    "_execute_tool_from_stream_data",
    "_aexecute_tool_from_stream_data",
)


@dataclass
class _Turn:
    call_ids: list[str] = field(default_factory=list)
    name: str = field(default_factory=mint_id)
    answers: list[BaseMessage] = field(default_factory=list)
    parts: dict[str, list[File]] = field(default_factory=dict)
    """The images and files of each call, by its id."""


class ToolhaftAgent(ChatAgent):
    """A `ChatAgent` whose every step is a run, and whose threads keep `use_context`."""

    _run_id: str | None = None
    tool_turns = 0
    """How many of the model's replies in the latest step called tools."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        require_members(ChatAgent, *_PRIVATE, supported=SUPPORTED)
        self._turn = _Turn()
        super().__init__(*args, **kwargs)

    def step(self, *args: Any, **kwargs: Any) -> Any:
        self._run_id, self.tool_turns = mint_id(), 0
        return super().step(*args, **kwargs)

    async def astep(self, *args: Any, **kwargs: Any) -> Any:
        self._run_id, self.tool_turns = mint_id(), 0
        return await super().astep(*args, **kwargs)

    def clone(self, with_memory: bool = False) -> ChatAgent:
        clone: Any = super().clone(with_memory)
        clone.__class__ = ToolhaftAgent  # CAMEL builds a plain ChatAgent, whatever it clones
        clone._turn = _Turn()
        agent: ChatAgent = clone
        return agent

    def update_memory(self, message: BaseMessage, role: OpenAIBackendRole, *args: Any, **kwargs: Any) -> Any:
        records = super().update_memory(message, role, *args, **kwargs)
        if role is OpenAIBackendRole.ASSISTANT and (calls := (message.meta_dict or {}).get("tool_calls")):
            self._turn = _Turn([call["id"] for call in calls])
            self.tool_turns += 1
        elif role is OpenAIBackendRole.FUNCTION:
            self._turn.answers.append(message)
            # CAMEL's own image results come between a turn's answers, which providers refuse.
            if len(self._turn.answers) == len(self._turn.call_ids):
                self._show_images()
        return records

    def _show_images(self) -> None:
        for answer in self._turn.answers:
            name, call_id = getattr(answer, "func_name", None), getattr(answer, "tool_call_id", "")
            parts = self._turn.parts.pop(call_id, [])
            images: list[Any] = [part.data_url for part in parts if isinstance(part, Image) and part.widely_accepted]
            if images and not self.mask_tool_output:
                message = BaseMessage.make_user_message("Tool", media_label(name, call_id), image_list=images)
                self.update_memory(message, OpenAIBackendRole.USER)

    def _serving(self, call_id: str) -> CamelCall:
        set_current_agent_id(self.agent_id)  # an agent that ran inside an earlier tool has left its own
        turn = self._turn
        place = (turn.name, turn.call_ids.index(call_id)) if call_id in turn.call_ids else None
        return CamelCall(self, self._run_id, call_id, place, turn.parts.setdefault(call_id, []))

    def _record_tool_calling(self, func_name: str, args: Any, result: Any, *rest: Any, **kwargs: Any) -> Any:
        if func_name not in self.tool_dict:
            executors = (tool.func.bridge.executor for tool in self.tool_dict.values() if hasattr(tool.func, "bridge"))
            result = next(executors, default_executor()).unknown_tool(func_name, list(self.tool_dict)).text
        return super()._record_tool_calling(func_name, args, result, *rest, **kwargs)

    def _execute_tool(self, tool_call_request: Any) -> Any:
        with self._serving(tool_call_request.tool_call_id):
            return super()._execute_tool(tool_call_request)

    async def _aexecute_tool(self, tool_call_request: Any) -> Any:
        with self._serving(tool_call_request.tool_call_id):
            return await super()._aexecute_tool(tool_call_request)

    async def _aexecute_tool_from_stream_data(self, tool_call_data: dict[str, Any]) -> Any:
        with self._serving(tool_call_data["id"]):
            return await super()._aexecute_tool_from_stream_data(tool_call_data)

    def _execute_streamed(self, tool_call_data: dict[str, Any]) -> Any:
        with self._serving(tool_call_data["id"]):
            return super()._execute_tool_from_stream_data(tool_call_data)

    # CAMEL hands these two to bare threads. It looks them up first, on the caller's, where the context can be copied.
    @property
    def _step_impl(self) -> Callable[..., Any]:
        return _in_this_context(super()._step_impl)

    @property
    def _execute_tool_from_stream_data(self) -> Callable[..., Any]:
        return _in_this_context(self._execute_streamed)


def _in_this_context(function: Callable[..., Any]) -> Callable[..., Any]:
    return partial(copy_context().run, function)
