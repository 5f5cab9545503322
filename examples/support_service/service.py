"""A support service for two shops. Any number of workers can serve it; see README.md."""

import json
import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import fastapi
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition

from toolhaft import (
    ApprovalAlreadyDecided,
    ApprovalDecision,
    Ask,
    AuditTrail,
    Depends,
    Executor,
    SelfApproval,
    StoreApproval,
    ToolContext,
    ToolError,
    ToolRegistry,
    UnknownRequest,
    tool,
    use_context,
)
from toolhaft.integrations.langgraph import tool_node

FOLDER = Path(os.environ["SUPPORT_FOLDER"])


def session(ctx: ToolContext) -> Iterator[sqlite3.Connection]:
    """The calling shop's database, in a transaction that lasts for one call."""
    with closing(sqlite3.connect(FOLDER / f"{ctx.tenant}.db")) as connection, connection:
        connection.row_factory = sqlite3.Row
        yield connection


Session = Annotated[sqlite3.Connection, Depends(session)]


@tool
def my_orders(ctx: ToolContext, db: Session) -> list[dict[str, Any]]:
    """List the customer's orders."""
    return [dict(row) for row in db.execute("SELECT id, total, refunded FROM orders WHERE customer = ?", (ctx.user,))]


@tool(confirm=lambda args, ctx: Ask(f"Refund {args.amount} to {ctx.user} for order {args.order_id}"))
def refund(order_id: str, amount: int, ctx: ToolContext, db: Session) -> str:
    """Refund part or all of an order. A manager must approve it."""
    changed = db.execute(
        "UPDATE orders SET refunded = refunded + ?1 "
        "WHERE id = ?2 AND customer = ?3 AND ?1 BETWEEN 1 AND total - refunded",
        (amount, order_id, ctx.user),
    )
    if not changed.rowcount:
        raise ToolError(f"Order {order_id} does not have {amount} left to refund.")
    return f"Refunded {amount} on order {order_id}."


registry = ToolRegistry([my_orders, refund])
# With pause=False the model hears that a refund is pending, and the chat goes on.
executor = Executor(StoreApproval(FOLDER / "toolhaft.db", pause=False), listeners=[AuditTrail(FOLDER / "audit.jsonl")])
tools = tool_node(registry, executor=executor)
model = ChatOpenAI(model=os.environ["MODEL"], base_url=os.environ["MODEL_URL"]).bind_tools(tools.tools)

graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", tools)
graph.add_edge(START, "model")
graph.add_conditional_edges("model", tools_condition, ["tools", END])
graph.add_edge("tools", "model")
agent = graph.compile(SqliteSaver(sqlite3.connect(FOLDER / "chats.db", check_same_thread=False)))

app = fastapi.FastAPI()


class Person(NamedTuple):
    tenant: str
    name: str
    is_manager: bool


def signed_in(bearer: Annotated[HTTPAuthorizationCredentials, fastapi.Depends(HTTPBearer())]) -> Person:
    for token, person in json.loads((FOLDER / "people.json").read_bytes()).items():
        if secrets.compare_digest(token.encode(), bearer.credentials.encode()):
            return Person(*person)
    raise fastapi.HTTPException(401)


def manager(person: Annotated[Person, fastapi.Depends(signed_in)]) -> Person:
    if not person.is_manager:
        raise fastapi.HTTPException(403)
    return person


@app.post("/chat")
def chat(text: Annotated[str, fastapi.Body(embed=True)], person: Annotated[Person, fastapi.Depends(signed_in)]) -> str:
    thread = {"configurable": {"thread_id": f"{person.tenant}/{person.name}"}}
    with use_context(tenant=person.tenant, user=person.name):
        return agent.invoke({"messages": [("user", text)]}, thread)["messages"][-1].text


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
        executor.store.decide(request_id, ApprovalDecision(approve, reviewer=person.name))
    except UnknownRequest:
        raise fastapi.HTTPException(404) from None
    except SelfApproval as error:
        raise fastapi.HTTPException(403, str(error)) from None
    except ApprovalAlreadyDecided as error:
        if not (approve and (decision := executor.store.get(request_id).decision) and decision.approved):
            raise fastapi.HTTPException(409, str(error)) from None
    result = executor.resume_sync(registry, request_id)
    outcome = result.error.message if result.error else result.value
    if not (result.error and result.error.kind == "outcome_unknown"):  # another worker may be running it
        news = AIMessage(f"An update on your refund: {outcome}", id=request_id)  # by its id, it is added only once
        agent.update_state({"configurable": {"thread_id": request.thread_id}}, {"messages": [news]}, as_node="model")
    return outcome
