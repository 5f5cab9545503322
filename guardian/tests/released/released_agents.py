"""Agents whose definitions release 0.1.0 wrote to `definitions.json`. Editing their code changes their fingerprints."""

import shlex
import sys
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from langchain.agents.middleware import AgentMiddleware
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

import toolhaft.guardian as ga
from toolhaft import (
    CallbackApproval,
    ConsoleApproval,
    Executor,
    Hidden,
    StoreApproval,
    ToolRegistry,
    ToolSpec,
    crud_tools,
    export_tools,
    load_tools,
    tool,
)
from toolhaft.compression import CompressionPolicy
from toolhaft.guardian.langchain import agent_of, create_agent
from toolhaft.integrations.langchain import INTEGRATION, langchain_compress_middleware
from toolhaft.openapi import OpenAPIToolkit


class Address(BaseModel):
    street: str
    country: Literal["NZ", "AU"] = "NZ"


def is_large(args):
    return args.amount > 100


def is_positive(args):
    return args.amount > 0


@tool
def look_up(order: str, tags: list[str] | None = None, address: Address | None = None) -> str:
    """Look an order up."""
    return order


@tool(confirm=True)
def cancel(order: str, tenant: Annotated[str, Hidden(lambda ctx: ctx.tenant)]) -> str:
    """Cancel an order."""
    return order


@tool(confirm=is_large, guards=[is_positive], after=[str.strip], max_calls=3)
async def refund(amount: int) -> str:
    """Refund an amount."""
    return "refunded"


@tool(guards=[is_positive])
def quote(amount: int) -> int:
    """Quote a price."""
    return amount


def restock(amount: int) -> str:
    """A plain function that calls a tool with rules."""
    return str(quote)


class Holding(AgentMiddleware):
    def __init__(self, held):
        self.held = held


class Orders:
    def create(self, item):
        return item

    def read(self, id):
        return id

    def update(self, id, changes):
        return id

    def delete(self, id):
        return id


def from_schema(name, properties):
    schema = {"type": "object", "properties": properties}
    return ToolSpec.from_schema(name=name, description="Query.", schema=schema, func=lambda arguments: "rows")


def api(mode, **options):
    kit = OpenAPIToolkit.from_file(Path(__file__).with_name("api.json"), base_url="http://127.0.0.1:9", **options)
    return list(kit.get_tools(mode=mode))


@cache
def mcp():
    server = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]
    return list(load_tools(shlex.join(server)))


TOOLS = {
    "functions": lambda: [look_up, cancel, refund, quote, restock],
    "reshaped": lambda: [quote.spec.replace(name="ask_price", confirm=is_large), look_up.spec.replace(allow=["order"])],
    "schema": lambda: [from_schema("query", {"ids": {"type": "array", "items": {"type": "string"}}})],
    "respelled": lambda: [from_schema("2fa", {"$top": {"type": "integer"}, "ids": {"type": "array"}})],
    "crud": lambda: list(crud_tools("address", Address, Orders())),
    "mcp": mcp,
    "typed_api": lambda: api("typed"),
    "typed_api_with_a_rule": lambda: api("typed", confirm=is_large),
    "generic_api": lambda: api("generic"),
    "generic_api_with_a_rule": lambda: api("generic", confirm={"cancel_order": is_large}),
    "generic_api_unasked": lambda: api("generic", confirm=False),
}


def plain(tools):
    return ga.Guardian().agent("researcher", model="openai:gpt-4.1", tools=tools, system_prompt="Be brief.")


def on_langchain(tools, model=None, **options):
    return agent_of(create_agent(model or ChatOpenAI(model="gpt-4.1"), tools, name="researcher", **options))


def asking(port):
    return on_langchain([refund], middleware=[INTEGRATION.bind_approval(port)])


AGENTS = {
    **{f"plain {name}": lambda tools=tools: plain(tools()) for name, tools in TOOLS.items()},
    **{f"langchain {name}": lambda tools=tools: on_langchain(tools()) for name, tools in TOOLS.items()},
    "claude": lambda: on_langchain(TOOLS["functions"](), ChatAnthropic(model="claude-sonnet-4-6")),
    "executor": lambda: on_langchain(export_tools([refund], "langchain", executor=Executor(guards=[is_positive]))),
    "compression": lambda: on_langchain([], middleware=[langchain_compress_middleware(CompressionPolicy(3000))]),
    "held registry": lambda: on_langchain([], middleware=[Holding(ToolRegistry([refund]))]),
    "callback port": lambda: asking(CallbackApproval(is_large)),
    "console port": lambda: asking(ConsoleApproval()),
    "store port": lambda: asking(StoreApproval()),
    "held plain tool": lambda: on_langchain([], middleware=[Holding(look_up)]),
    "held tool with rules": lambda: on_langchain([], middleware=[Holding([cancel, refund])]),
}
