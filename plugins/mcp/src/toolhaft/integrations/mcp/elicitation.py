"""Asks the MCP client's user about a call."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from mcp import types
from toolhaft.approval import ApprovalDecision, ApprovalRequest
from toolhaft.errors import ApprovalPending
from toolhaft.integrations.mcp import forms

if TYPE_CHECKING:
    from mcp.server import ServerRequestContext

# From this version a server asks by answering `input_required`, and the client repeats the call.
_ASKS_BY_ANSWERING = "2026-07-28"


class ServedCall(NamedTuple):
    """The `tools/call` that is being served."""

    request: ServerRequestContext[Any]
    answers: Mapping[str, Any]
    """What the client sent with it, by approval request id."""
    loop: asyncio.AbstractEventLoop
    questions: dict[str, types.ElicitRequest]
    """What could not be asked during the call, by approval request id."""


current_served_call: ContextVar[ServedCall | None] = ContextVar("toolhaft_mcp_served_call", default=None)


class ElicitationApproval:
    """A port that asks through the client that made the call. Use it only with a client that you trust to ask."""

    allow_self_approval = True

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        if (served_call := current_served_call.get()) is None or not _shows_forms(served_call.request):
            return ApprovalDecision.deny(forms.CANNOT_ASK)
        message = forms.question(request)
        if served_call.request.protocol_version < _ASKS_BY_ANSWERING:
            asking = served_call.request.session.elicit_form(message, forms.FORM, served_call.request.request_id)
            # A sync tool's nested call is asked about on another loop than the session's.
            reply = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asking, served_call.loop))
            return forms.decision(request, reply.action, reply.content)
        if isinstance(answer := served_call.answers.get(request.id), types.ElicitResult):
            return forms.decision(request, answer.action, answer.content)
        form = types.ElicitRequestFormParams(message=message, requested_schema=forms.FORM)
        served_call.questions[request.id] = types.ElicitRequest(params=form)
        raise ApprovalPending(request)


def _shows_forms(request: ServerRequestContext[Any]) -> bool:
    capabilities = request.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)
