"""A callback that sees every chat model's reply before the agent does, whoever built the agent."""

from __future__ import annotations

import json
from collections import OrderedDict
from collections.abc import Mapping
from contextvars import ContextVar
from hashlib import sha256
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from toolhaft.execution import mint_id
from toolhaft.integrations.langchain.cut_off import refusal, void_broken_calls
from toolhaft.integrations.langchain.exported import Offer, injected_names

# A cancelled request is never reported as ended, and a refused call may never be made, so the oldest are dropped.
_KEPT = 10_000


class _Request(NamedTuple):
    offer: Offer
    chunks: list[AIMessageChunk]
    """Those that hold a piece of a call."""


class _Forgery(NamedTuple):
    """What a model sent under the names of injected arguments."""

    values: dict[str, Any]
    arguments: dict[str, Any]
    """Held so that no other object gets its `id`."""


class ReplyWatcher(BaseCallbackHandler):
    """Voids the broken calls of Toolhaft tools in the reply itself, and gives an id to each call that has none."""

    run_inline = raise_error = True
    ignore_chain = ignore_agent = ignore_retriever = ignore_retry = ignore_custom_event = True

    def __init__(self) -> None:
        self._requests: OrderedDict[UUID, _Request] = OrderedDict()
        self._refused: OrderedDict[bytes, str] = OrderedDict()
        self._forged: OrderedDict[object, _Forgery] = OrderedDict()
        self._is_installed = False

    def install(self) -> None:
        """Have LangChain add this callback to every run in the process."""
        if not self._is_installed:
            self._is_installed = True
            register_configure_hook(ContextVar("toolhaft_reply_watcher", default=self), inheritable=False)

    def refusal_of(self, call: Mapping[str, Any]) -> str | None:
        """Why a call must not run, if it is from a reply that could not be changed.

        Whoever calls `model.stream` adds the chunks up into a message of their own, which no callback sees.
        """
        return self._refused.get(_fingerprint(call)) if self._refused else None

    def forged(self, name: str, call_id: str | None, arguments: dict[str, Any]) -> list[str]:
        """The injected arguments that still hold what the model sent. Only LangGraph's `ToolNode` takes those out."""
        forgery = self._forged.get((name, call_id or id(arguments)))
        return [key for key, sent in forgery.values.items() if arguments.get(key) == sent] if forgery else []

    def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: UUID, **kwargs: Any) -> None:
        tools = (kwargs.get("invocation_params") or {}).get("tools") or (kwargs.get("options") or {}).get("tools")
        _keep(self._requests, run_id, _Request(Offer(tools), []))

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **kwargs: Any) -> None:
        pieces = getattr(getattr(chunk, "message", None), "tool_call_chunks", None)
        if pieces and (request := self._requests.get(run_id)):
            request.chunks.append(chunk.message)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        request = self._requests.pop(run_id, None) or _Request(Offer(), [])
        for generation in (each for choices in response.generations for each in choices):
            reply = getattr(generation, "message", None)
            if isinstance(reply, AIMessage) and (reply.tool_calls or reply.invalid_tool_calls):
                self._check(reply, request)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        # The reader of a stream that broke still holds its first chunks.
        self.on_llm_end(kwargs.get("response") or LLMResult(generations=[]), run_id=run_id)

    def _check(self, reply: AIMessage, request: _Request) -> None:
        offer, streamed = request.offer, (AIMessageChunk(content="") + request.chunks).tool_call_chunks
        is_final = not isinstance(reply, AIMessageChunk)
        for call in reply.tool_calls:
            if names := injected_names(call["name"]) & call["args"].keys():
                forgery = _Forgery({name: call["args"][name] for name in names}, call["args"])
                for key in (call["id"], id(call["args"])):
                    _keep(self._forged, (call["name"], key), forgery)
            if (reason := refusal(reply, call, streamed)) and not (is_final and offer.is_ours(call["name"])):
                _keep(self._refused, _fingerprint(call), reason)
            elif self._refused and not reason:  # some servers use an id again for the next try
                self._refused.pop(_fingerprint(call), None)
        if is_final:
            void_broken_calls(reply, offer, streamed)
            for each in (*reply.tool_calls, *reply.invalid_tool_calls):
                if not each["id"] and (offer.is_ours(each["name"]) or offer.has_ours()):
                    each["id"] = f"call_{mint_id()}"


def _fingerprint(call: Mapping[str, Any]) -> bytes:
    return sha256(json.dumps([call["id"], call.get("name"), call["args"]], default=str).encode()).digest()


def _keep(entries: OrderedDict[Any, Any], key: Any, value: Any) -> None:
    entries[key] = value
    if len(entries) > _KEPT:
        entries.popitem(last=False)


WATCHER = ReplyWatcher()
