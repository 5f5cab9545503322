"""The messages that answer a flow's interrupts. Anyone can send ADK a message, so a decision in one is signed."""

from __future__ import annotations

import hmac
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import EllipsisType
from typing import Any
from weakref import WeakSet

from google.genai import types

from toolhaft import ApprovalDecision
from toolhaft.errors import FlowError, StoreError, ToolUsageError, UnknownRequest
from toolhaft.integrations.adk.confirmations import REQUEST_INPUT
from toolhaft.store import Store, open_store, open_stores

_ANSWER = "toolhaft.adk.answer/1"
compiled_stores: WeakSet[Store] = WeakSet()


def resume_message(interrupt_id: str, decision: ApprovalDecision | EllipsisType = ...) -> types.Content:
    """The user message that answers one interrupt of a compiled flow. `interrupt_id` is the request's id.

    The decision is signed by the store that holds the request, and recorded when the run resumes. Leave it out if it
    is in the store already. If no store that this process has opened holds the request, the message only wakes the
    run, and the executor's port decides.
    """
    if not (isinstance(interrupt_id, str) and interrupt_id):
        raise ToolUsageError(f"interrupt_id must be the id of a pending request, not {interrupt_id!r}")
    if not isinstance(decision, ApprovalDecision | EllipsisType):
        raise ToolUsageError(f"decision must be an ApprovalDecision, not a {type(decision).__name__}")
    response: dict[str, Any] = {"type": _ANSWER}
    if isinstance(decision, ApprovalDecision) and (store := _store_of(interrupt_id)):
        response = seal(store, _ANSWER, interrupt_id, decision.to_dict())
    answer = types.FunctionResponse(id=interrupt_id, name=REQUEST_INPUT, response=response)
    return types.Content(role="user", parts=[types.Part(function_response=answer)])


def answers_in(message: types.Content | None) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Each interrupt that a message answers, with its response."""
    for part in (message and message.parts) or ():
        if (answer := part.function_response) and answer.name == REQUEST_INPUT and answer.id:
            yield answer.id, answer.response or {}


def decisions_in(message: types.Content | None, store: Store, pending: list[str]) -> dict[str, ApprovalDecision]:
    """The signed decisions on `pending`. Any other response only wakes the run."""
    return {
        request_id: ApprovalDecision(**unseal(store, _ANSWER, request_id, response, "resume message"))
        for request_id, response in answers_in(message)
        if request_id in pending and "signature" in response
    }


def seal(store: Store, kind: str, subject: str, value: Any) -> dict[str, str]:
    # As text, so that it is the same after any session service or HTTP client has carried it.
    body = json.dumps(value)
    return {"type": kind, "body": body, "signature": _signature(store, kind, subject, body)}


def unseal(store: Store, kind: str, subject: str, sealed: Mapping[str, Any], what: str) -> Any:
    expected = _signature(store, kind, subject, sealed.get("body"))
    if not hmac.compare_digest(expected.encode(), str(sealed.get("signature")).encode(errors="replace")):
        raise FlowError(f"the {what} was altered, or is from another store; use the store that the run paused with")
    return json.loads(sealed["body"])


def _signature(store: Store, kind: str, subject: str, body: Any) -> str:
    return store.sign(json.dumps([kind, subject, body]).encode())


def _store_of(request_id: str) -> Store | None:
    for store in dict.fromkeys([*compiled_stores, open_store(), *open_stores()]):
        with suppress(UnknownRequest, StoreError):
            if store.database.exists() and store.get(request_id):
                return store
    return None
