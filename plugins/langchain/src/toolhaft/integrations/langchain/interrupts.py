"""A pending request as a LangGraph interrupt, and the signed resume value that answers it.

LangGraph hands resume values back by position, and an interrupt's id stays valid for the task's later questions.
So an answer names its request and the round of asking, and is written to the store, where the gate finds it like any
other decision. A new round begins when an edit has been judged, and the request is put to its reviewers again.
"""

from __future__ import annotations

import hmac
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

from toolhaft.approval import ApprovalDecision, ApprovalRequest, question_of
from toolhaft.errors import ApprovalAlreadyDecided, InvalidArguments, SelfApproval, ToolUsageError, UnknownRequest
from toolhaft.store import Store

if TYPE_CHECKING:
    from toolhaft.integrations.langchain.task import GraphTask

_ANSWER = "toolhaft.decision/1"


def pause(request: ApprovalRequest) -> NoReturn:
    """Stop the graph until it is resumed."""
    from langgraph.config import get_config
    from langgraph.errors import GraphInterrupt
    from langgraph.types import Interrupt

    question = question_of(request) | {"round": request.revision}
    # `interrupt()` would take a place among the task's answers, which the call no longer fills once it is decided.
    raise GraphInterrupt([Interrupt.from_ns(question, get_config()["configurable"]["checkpoint_ns"])])


def signed_answer(question: Mapping[str, Any], decision: ApprovalDecision, key: bytes) -> dict[str, Any]:
    """The resume value that gives `decision` on the request that `question`, an interrupt's value, asks about."""
    # As text, so that it is the same after any checkpointer or HTTP client has carried it.
    body = json.dumps(
        {"request_id": question["request_id"], "round": question.get("round", 0), "decision": decision.to_dict()},
    )
    return {"type": _ANSWER, "body": body, "signature": _signature(body, key)}


def record_answers(task: GraphTask, store: Store, key: bytes | None = None) -> None:
    """Write the decisions that the task was resumed with to `store`. Each counts once."""
    refusals, taken = [], False
    for answer in filter(_is_answer, task.resume_values()):
        try:
            taken |= _record(answer, store, key or store.key)
        except (ToolUsageError, SelfApproval, InvalidArguments) as refusal:
            refusals.append(refusal)
    task.discard(_is_answer)
    # The checkpointer may hand a refused value back on later resumes, where it must not block a good one.
    if refusals and not taken:
        raise refusals[-1]


def _record(answer: dict[str, Any], store: Store, key: bytes) -> bool:
    """False for an approval that is outdated or already counted, which LangGraph hands back on every resume."""
    body = str(answer.get("body"))
    if not hmac.compare_digest(ascii(answer.get("signature")), ascii(_signature(body, key))):
        raise ToolUsageError(
            "the resume value is from another store or key, or was altered; "
            "make it with the store and key that the run paused with"
        )
    content = json.loads(body)
    try:
        request = store.get(content["request_id"])
    except UnknownRequest:
        raise UnknownRequest(
            f"the resume value answers request {content['request_id']}, which is from another store; "
            "use the store that the run paused with"
        ) from None
    decision = ApprovalDecision(**content["decision"])
    if decision.approved and content.get("round", 0) != request.revision:
        return False
    if request.decision is not None:
        return True
    # No question shows an edit before it is judged, so whoever approved has not seen it.
    if decision.approved and (request.has_unjudged_edit or _is_counted(decision, request)):
        return False
    with suppress(ApprovalAlreadyDecided):
        store.decide(request.id, decision, seen=request)
    return True


def _is_counted(vote: ApprovalDecision, request: ApprovalRequest) -> bool:
    return vote in request.votes or (
        vote.edited_args is None and replace(vote, edited_args=request.edit) in request.votes
    )


def _is_answer(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") == _ANSWER


def _signature(body: str, key: bytes) -> str:
    return hmac.digest(key, f"{_ANSWER}\n{body}".encode(errors="replace"), "sha256").hex()
