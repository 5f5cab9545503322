"""What an MCP client is told of a call that needs approval, and what its user's answer decides."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from toolhaft.approval import ApprovalDecision, ApprovalRequest, printable
from toolhaft.errors import InvalidArguments

_REVIEWER = "mcp-client"
CANNOT_ASK = "The call needs approval, and this MCP client cannot ask its user."
FORM = {
    "type": "object",
    "properties": {
        "approve": {"type": "boolean", "title": "Run this call"},
        "arguments": {"type": "string", "title": "Other arguments", "description": "To edit, give them all as JSON."},
        "reason": {"type": "string", "title": "Reason", "description": "If you refuse, the model reads this."},
    },
    "required": ["approve"],
}


def question(request: ApprovalRequest) -> str:
    lines = [f"Run {request.tool}?", request.summary, json.dumps(request.arguments, ensure_ascii=False)]
    return "\n".join(printable(line) for line in lines if line)


def decision(request: ApprovalRequest, action: object, content: Mapping[str, Any] | None) -> ApprovalDecision:
    content = content or {}
    if action != "accept" or content.get("approve") is not True:
        return ApprovalDecision.deny(str(content.get("reason") or "The user did not approve it."), _REVIEWER)
    edit = str(content.get("arguments") or "").strip()
    try:
        return ApprovalDecision.approve(request.check_edit(edit) if edit else None, _REVIEWER)
    except InvalidArguments as error:
        return ApprovalDecision.deny(f"The user's edit does not fit the tool: {error}", _REVIEWER)


def pending_message(request_id: str) -> str:
    """No host resumes a call over MCP. A repeat joins the request, and runs it once it is approved."""
    return (
        f"The call has not run. It is waiting for a person's approval as request {request_id}. "
        "After they have decided, make the same call again."
    )
