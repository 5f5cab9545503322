"""A support service for two shops. Any number of workers can serve it; see README.md."""

import json
import os
import secrets
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import fastapi
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from shop import in_folder, registry

from toolhaft import (
    ApprovalAlreadyDecided,
    ApprovalDecision,
    AuditTrail,
    Executor,
    SelfApproval,
    StoreApproval,
    UnknownRequest,
    use_context,
)
from toolhaft.policy import load_policy

executor = Executor(
    # With pause=False the model hears that a refund is pending, and the chat goes on.
    StoreApproval(in_folder("toolhaft.db"), pause=False),
    policies=[load_policy(Path(__file__).with_name("policy.yaml"))],
    listeners=[AuditTrail(in_folder("audit.jsonl"))],
)
chats = import_module(f"on_{os.environ.get('FRAMEWORK', 'langgraph')}").Chats(executor)
app = fastapi.FastAPI()


class Person(NamedTuple):
    tenant: str
    name: str
    roles: list[str]


def signed_in(bearer: Annotated[HTTPAuthorizationCredentials, fastapi.Depends(HTTPBearer())]) -> Person:
    for token, person in json.loads(in_folder("people.json").read_bytes()).items():
        if secrets.compare_digest(token.encode(), bearer.credentials.encode()):
            return Person(*person)
    raise fastapi.HTTPException(401)


def manager(person: Annotated[Person, fastapi.Depends(signed_in)]) -> Person:
    if "manager" not in person.roles:
        raise fastapi.HTTPException(403)
    return person


@app.post("/chat")
def chat(text: Annotated[str, fastapi.Body(embed=True)], person: Annotated[Person, fastapi.Depends(signed_in)]) -> str:
    thread = f"{person.tenant}/{person.name}"
    with use_context(tenant=person.tenant, user=person.name, roles=person.roles, thread_id=thread):
        return chats.answer(thread, text)


@app.get("/approvals")
def approvals(person: Annotated[Person, fastapi.Depends(manager)]) -> list[dict[str, Any]]:
    return [request.to_dict() for request in executor.store.pending(tenant=person.tenant)]


@app.post("/approvals/{request_id}")
def decide(
    request_id: str,
    approve: Annotated[bool, fastapi.Body(embed=True)],
    person: Annotated[Person, fastapi.Depends(manager)],
) -> str:
    """Record the decision and act on it. Sending it again is safe, and finishes a refund whose worker died first."""
    try:
        request = executor.store.get(request_id)
        if request.tenant != person.tenant:
            raise UnknownRequest
        decision = ApprovalDecision(approve, reviewer=person.name, roles=person.roles)
        if executor.store.decide(request_id, decision).status == "pending":
            return "Another manager must approve it too."
    except UnknownRequest:
        raise fastapi.HTTPException(404) from None
    except SelfApproval as error:
        raise fastapi.HTTPException(403, str(error)) from None
    except ApprovalAlreadyDecided as error:
        if not (approve and (earlier := executor.store.get(request_id).decision) and earlier.approved):
            raise fastapi.HTTPException(409, str(error)) from None
    result = executor.resume_sync(registry, request_id)
    outcome = result.error.message if result.error else result.value
    # Another worker may be running it, or it may be waiting for room in the day's budget.
    if not (result.error and result.error.kind in ("outcome_unknown", "limit")):
        chats.tell(request.thread_id, request_id, f"An update on your refund: {outcome}")
    return outcome
