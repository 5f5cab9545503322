"""Asks the MCP client's user about a call."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from mcp import types
from toolhaft.approval import ApprovalDecision, ApprovalRequest, printable
from toolhaft.errors import ApprovalPending, InvalidArguments

if TYPE_CHECKING:
    from mcp.server import ServerRequestContext

_REVIEWER = "mcp-client"
# From this version a server asks by answering `input_required`, and the client repeats the call.
_ASKS_BY_ANSWERING = "2026-07-28"
_FORM = {
    "type": "object",
    "properties": {
        "approve": {"type": "boolean", "title": "Run this call"},
        "arguments": {"type": "string", "title": "Other arguments", "description": "To edit, give them all as JSON."},
        "reason": {"type": "string", "title": "Reason", "description": "If you refuse, the model reads this."},
    },
    "required": ["approve"],
}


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
            return ApprovalDecision.deny("The call needs approval, and this MCP client cannot ask its user.")
        message = _question(request)
        if served_call.request.protocol_version < _ASKS_BY_ANSWERING:
            asking = served_call.request.session.elicit_form(message, _FORM, served_call.request.request_id)
            # A sync tool's nested call is asked about on another loop than the session's.
            return _decision(
                request, await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asking, served_call.loop))
            )
        if isinstance(answer := served_call.answers.get(request.id), types.ElicitResult):
            return _decision(request, answer)
        form = types.ElicitRequestFormParams(message=message, requested_schema=_FORM)
        served_call.questions[request.id] = types.ElicitRequest(params=form)
        raise ApprovalPending(request)


def _shows_forms(request: ServerRequestContext[Any]) -> bool:
    capabilities = request.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


def _question(request: ApprovalRequest) -> str:
    lines = [f"Run {request.tool}?", request.summary, json.dumps(request.arguments, ensure_ascii=False)]
    return "\n".join(printable(line) for line in lines if line)


def _decision(request: ApprovalRequest, answer: types.ElicitResult) -> ApprovalDecision:
    content = answer.content or {}
    if answer.action != "accept" or content.get("approve") is not True:
        return ApprovalDecision.deny(str(content.get("reason") or "The user did not approve it."), _REVIEWER)
    edit = str(content.get("arguments") or "").strip()
    try:
        return ApprovalDecision.approve(request.check_edit(edit) if edit else None, _REVIEWER)
    except InvalidArguments as error:
        return ApprovalDecision.deny(f"The user's edit does not fit the tool: {error}", _REVIEWER)
