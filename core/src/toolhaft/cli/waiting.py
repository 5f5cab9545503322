"""The port behind `--approve store`."""

import math

from toolhaft.approval import ApprovalDecision, ApprovalRequest, StoreApproval
from toolhaft.cli.output import note


class WaitingApproval(StoreApproval):
    """Says how to decide each request, and waits until it is decided or expires."""

    def __init__(self, url: str | None) -> None:
        super().__init__(url, wait=math.inf)

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        note(f"{request.tool} waits for a decision: toolhaft approvals show|approve|deny {request.id}")
        return await super().request(request)
