import json
from typing import Literal

import pytest
from pydantic import BaseModel

from toolhaft import ApprovalDecision, Executor, Policy, StoreApproval, ToolContext, ToolRegistry, ToolSpec, tool
from toolhaft.openapi import OpenAPIToolkit
from toolhaft.toolbox import toolbox


class Address(BaseModel):
    city: str
    zip: str | None = None


@tool(confirm=True)
def refund(order_id: str, amount: float, speed: Literal["now", "later"] = "later") -> str:
    """Give money back for an order.

    It goes to the card that paid.
    """
    return f"refunded {amount:g}"


@tool
def ship_parcel(to: Address, items: list[int]) -> str:
    """Send a parcel."""
    return to.city


@tool
def wipe_database(table: str) -> str:
    """Delete every row."""
    return "wiped"


def api():
    film = {"name": "film_id", "in": "path", "required": True, "schema": {"type": "integer"}}
    paths = {
        "/films/{film_id}/credits": {"get": {"operationId": "credits", "summary": "The cast", "parameters": [film]}},
        "/films": {"get": {"operationId": "list-films", "summary": "All films"}},
    }
    return OpenAPIToolkit.from_dict({"openapi": "3.1.0", "servers": [{"url": "http://127.0.0.1:9"}], "paths": paths})


class NoWiping(Policy):
    def offers(self, spec, ctx):
        return spec.name != "wipe_database" or "admin" in ctx.roles


@pytest.fixture
def small():
    return toolbox(ToolRegistry([refund, ship_parcel, wipe_database]) | api().get_tools().prefixed("db"))


def search(small, query, executor=None, ctx=None):
    return (executor or Executor()).run_sync(small["search_tools"], {"query": query}, ctx).text.splitlines()


def test_the_definitions_are_the_same_for_any_registry(small):
    assert small.definitions("anthropic") == toolbox([]).definitions("anthropic")
    assert toolbox([refund, ship_parcel], keep=["refund"]).names == [*small.names, "refund"]
    assert search(toolbox([]), "anything") == ["No tool matches. Try other words."]


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("money back", 'refund(order_id: str, amount: float, speed?: "now"|"later"): Give money back for an order.'),
        ("mail a parcl", "ship_parcel(to: {city: str, zip?: str}, items: list[int]): Send a parcel."),
        ("db_credits", "db_credits(film_id: int): The cast"),
    ],
)
def test_a_search_gives_compact_signatures_from_every_source(small, query, line):
    assert search(small, query)[0].startswith(line)


def test_what_gives_an_id_follows_the_tool_that_needs_it_under_a_name_that_can_be_called(small):
    second = search(small, "who is in the cast")[1]
    name = second.partition("(")[0]
    assert name.isidentifier() and second.endswith("Gives film_id.")
    assert Executor().check_sync(small["call_tool"], {"name": name}).outcome == "run"


def test_a_huge_or_recursive_schema_keeps_its_required_arguments_in_a_short_line():
    node = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}
    optional = {f"option_{n}": {"$ref": "#/$defs/node"} for n in range(300)}
    schema = {"type": "object", "properties": optional | {"key": {"type": "string"}}, "required": ["key"]}
    spec = ToolSpec.from_schema(
        name="plant", description="A tree.", schema=schema | {"$defs": {"node": node}}, func=len
    )
    (line,) = search(toolbox([spec]), "tree")
    assert line.startswith("plant(key: str, option_0?") and "…" in line and len(line) < 450


def test_a_tool_that_a_policy_denies_cannot_be_found_described_or_called(small):
    executor = Executor(policies=[NoWiping()])
    for query in ("delete every row", "wipe_database"):
        assert "wipe" not in "".join(search(small, query, executor))
        assert "wipe" in search(small, query, executor, ToolContext(roles=["admin"]))[0]
    assert "no tool named" in executor.run_sync(small["describe_tool"], {"name": "wipe_database"}).text
    refused = executor.run_sync(small["call_tool"], {"name": "wipe_database", "arguments": {"table": "t"}})
    assert (refused.error.kind, refused.rule) == ("blocked", "NoWiping")
    probed = executor.run_sync(small["call_tool"], {"name": "wipe_database"})
    assert (probed.error.kind, probed.rule) == ("blocked", "NoWiping") and "table" not in probed.text


def test_a_tool_for_another_framework_is_out_of_reach():
    small = toolbox([ship_parcel.spec.replace(targets=["strands"])])
    assert [search(small, "parcel", ctx=ToolContext(extras={name: 1}))[0][:2] for name in ("strands", "mcp")] == [
        "sh",
        "No",
    ]
    assert Executor().run_sync(small["call_tool"], {"name": "ship_parcel"}).error.kind == "unknown_tool"


def test_a_description_has_the_whole_schema(small):
    described = json.loads(Executor().run_sync(small["describe_tool"], {"name": "refund"}).text)
    assert "card that paid" in described["description"] and described["parameters"] == refund.spec.schema


def test_a_call_is_validated_approved_and_reported_as_the_tool_that_it_reaches(small):
    events = []
    executor = Executor(StoreApproval(), listeners=[events.append])
    wrong = executor.run_sync(small["call_tool"], {"name": "refund", "arguments": {"order_id": "A1"}})
    assert wrong.error.kind == "invalid_arguments" and "amount" in wrong.text
    parked = executor.run_sync(small["call_tool"], {"name": "refund", "arguments": {"order_id": "A1", "amount": 5}})
    assert parked.pause and parked.request.tool == "refund"
    executor.store.decide(parked.request.id, ApprovalDecision.approve())
    assert executor.resume_sync(small, parked.request.id).text == "refunded 5"
    assert {event.name for event in events} == {"refund"}
