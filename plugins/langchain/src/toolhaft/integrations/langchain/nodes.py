"""LangGraph's own `ToolNode`, which `create_agent` uses too. It tells a tool nothing of the conversation."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from langchain_core.messages import ToolMessage

from toolhaft.execution import wrap_member

_SUPPORTED = "langgraph>=1.3,<1.4"


class Failure(NamedTuple):
    """An exception that the host's middleware may retry or answer, and what the model reads otherwise."""

    error: Exception
    message: Any
    may_be_reworded: bool
    """False if a policy redacts results, since it cannot check the host's wording."""

    def instead_of(self, answer: Any) -> Any:
        """The host's answer, unless it would show the exception to the model."""
        if not isinstance(answer, ToolMessage):
            return answer
        is_quoted = any(text and text in answer.text for text in (str(self.error), repr(self.error)))
        return self.message if is_quoted or (answer.status == "error" and not self.may_be_reworded) else answer


class NodeCall:
    """One call on its way through a node and its middleware."""

    failure: Failure | None = None
    """Of the latest attempt."""

    def __init__(self, node: Any, call: Mapping[str, Any], runtime: Any) -> None:
        self.id, self.state, self.messages_key = call["id"], runtime.state, node._messages_key

    @staticmethod
    def of(call: Mapping[str, Any] | None) -> NodeCall | None:
        current = _current.get()
        return current if call and current and current.id == call["id"] else None

    def checked(self, answer: Any) -> Any:
        return self.failure.instead_of(answer) if self.failure else answer

    def answer_to(self, error: Exception) -> Any:
        if self.failure and self.failure.error is error:
            return self.failure.message
        raise error


_current: ContextVar[NodeCall | None] = ContextVar("toolhaft_node_call", default=None)


def watch_tool_nodes() -> None:
    """It does nothing until LangGraph is imported, which is slow, and which a host need not have."""
    if node := getattr(sys.modules.get("langgraph.prebuilt.tool_node"), "ToolNode", None):
        wrap_member(node, "_run_one", _run_one, supported=_SUPPORTED)
        wrap_member(node, "_arun_one", _arun_one, supported=_SUPPORTED)


def _run_one(run: Callable[..., Any], node: Any, call: Any, input_type: str, tool_runtime: Any) -> Any:
    token = _current.set(current := NodeCall(node, call, tool_runtime))
    try:
        return current.checked(run(node, call, input_type, tool_runtime))
    except Exception as error:
        return current.answer_to(error)
    finally:
        _current.reset(token)


async def _arun_one(run: Callable[..., Any], node: Any, call: Any, input_type: str, tool_runtime: Any) -> Any:
    token = _current.set(current := NodeCall(node, call, tool_runtime))
    try:
        return current.checked(await run(node, call, input_type, tool_runtime))
    except Exception as error:
        return current.answer_to(error)
    finally:
        _current.reset(token)
