"""The ways to ask a person whether a call may run."""

from toolhaft.approval.console import ConsoleApproval, printable, standing_of
from toolhaft.approval.ports import ApprovalPort, CallbackApproval, DeferredApproval, PortSettings, StoreApproval
from toolhaft.approval.questions import question_of, request_id_in
from toolhaft.store import ApprovalDecision, ApprovalRequest

__all__ = [
    "ApprovalDecision",
    "ApprovalPort",
    "ApprovalRequest",
    "CallbackApproval",
    "ConsoleApproval",
    "DeferredApproval",
    "PortSettings",
    "StoreApproval",
    "printable",
    "question_of",
    "request_id_in",
    "standing_of",
]
