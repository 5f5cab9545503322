"""An approval port for tests."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolhaft import ApprovalDecision, ApprovalRequest


class RecordingApprover:
    """Keeps each question in `requests`, and answers with `decisions` in order. After those it approves."""

    def __init__(self, *decisions: ApprovalDecision) -> None:
        self.requests: list[ApprovalRequest] = []
        self._decisions = deque(decisions)

    def will(self, *decisions: ApprovalDecision) -> None:
        """Queue the answers to the next questions."""
        self._decisions.extend(decisions)

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        from toolhaft import ApprovalDecision

        self.requests.append(request)
        try:
            return self._decisions.popleft()
        except IndexError:
            return ApprovalDecision.approve()
