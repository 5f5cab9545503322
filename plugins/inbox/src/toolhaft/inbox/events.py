"""What a webhook says. Arguments, summaries, reasons and results stay behind a reviewer's token."""

from __future__ import annotations

import html
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from toolhaft.approval import printable
from toolhaft.store import FeedEntry

_COPIED = ("tool", "tenant", "user", "run_id", "thread_id", "call_id", "expires_at")
_LONGEST_NAME = 100


def event_of(entry: FeedEntry, inbox_url: str | None) -> dict[str, Any]:
    # The request is as it stands now, so a decision may have come after this entry.
    request = entry.request
    decision = request.decision if entry.type in ("approved", "denied") else None
    reviewer = decision and decision.reviewer
    edited = decision is not None and decision.edited_args is not None
    link = inbox_url and f"{inbox_url.rstrip('/')}/#{quote(request.id)}"
    happened_at = {"requested": request.created_at, "expired": request.expires_at}.get(entry.type, request.decided_at)
    news = {"requested": "needs approval", "voted": "needs more approvals", "expired": "has expired"}.get(
        entry.type, f"was {entry.type}"
    )
    words = [
        _quoted(request.tool),
        request.user and f"for {_quoted(request.user)}",
        request.tenant and f"at {_quoted(request.tenant)}",
        news,
        edited and "with changes",
        reviewer and f"by {_quoted(reviewer)}",
    ]
    return {
        "version": 1,
        "type": f"approval.{entry.type}",
        "timestamp": datetime.fromtimestamp(happened_at or request.created_at, UTC).isoformat(),
        "text": " ".join(word for word in words if word) + (f": {link}" if link else "."),
        "data": {name: getattr(request, name) for name in _COPIED}
        | {"request_id": request.id, "position": entry.position, "reviewer": reviewer, "edited": edited, "url": link},
    }


def _quoted(name: str) -> str:
    """A code span, in which a chat tool finds no mention, link or markup."""
    return "`" + html.escape(printable(name[:_LONGEST_NAME]).replace("`", "'"), quote=False) + "`"
