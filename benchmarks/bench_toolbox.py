"""The toolbox's size, search and scripts, beside FastMCP's tool search and code mode."""

import asyncio
import json
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import httpx2
import psutil
from fastmcp import FastMCP
from fastmcp.experimental.transforms.code_mode import CodeMode
from fastmcp.server.transforms.search import BM25SearchTransform
from harness import Table, Target, cpu_time, faster, medians

from toolhaft import Executor, ToolRegistry, load_tools, tool
from toolhaft.compression import estimate_tokens
from toolhaft.openapi import OpenAPIToolkit
from toolhaft.toolbox import toolbox

NOWHERE = "http://127.0.0.1:9"
COUNT = "{:,.0f}".format
MCP_SERVER = """
from fastmcp import FastMCP
server = FastMCP("notes")
for number in range(30):
    server.tool(lambda title: title, name=f"note_{number}", description="Read a note.")
server.run(show_banner=False)
"""


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@tool
def list_orders(page: int) -> list[dict]:
    """List orders, fifty to a page, from page 1 to page 10."""
    numbers = range(500)[(page - 1) * 50 : page * 50]
    return [
        {"id": n, "customer": n % 40, "total": n * 7 % 300, "late": n % 170 == 0, "item": "Kettle"} for n in numbers
    ]


@tool
def get_customer(customer: int) -> dict:
    """Look up a customer."""
    return {
        "id": customer,
        "name": f"Customer {customer}",
        "country": ["DE", "FR"][customer % 2],
        "notes": "None. " * 20,
    }


@tool
def refund(order_id: int) -> str:
    """Refund an order."""
    return f"Refunded {order_id}."


ORDERS = "orders = [order for page in range(1, 11) for order in await list_orders(page=page)]\n"
PAGES = [("list_orders", {"page": page}) for page in range(1, 11)]
TASKS = {
    "add up 500 orders": (PAGES, ORDERS + "sum([order['total'] for order in orders])"),
    "refund the three late orders": (
        [*PAGES, *(("refund", {"order_id": number}) for number in (0, 170, 340))],
        ORDERS + "[await refund(order_id=order['id']) for order in orders if order['late']]",
    ),
    "find one customer's country": (
        [("get_customer", {"customer": 7})],
        "(await get_customer(customer=7))['country']",
    ),
}


def definitions(table: Table, documents: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "server.py").write_text(MCP_SERVER)
        registry = load_tools(f"{sys.executable} {folder}/server.py")
        for name in ("stripe", "kubernetes"):
            registry |= OpenAPIToolkit.from_file(next(documents.glob(f"{name}*"))).get_tools()
        small = toolbox(registry, code=True)
        tokens = estimate_tokens(json.dumps(small.definitions("anthropic")))
        target = Target("under 1,500", lambda ours, _: ours < 1500)
        table.row(f"tokens of the definitions, for {len(registry):,} tools", tokens, target=target, show=COUNT)
        search = partial(Executor().run_sync, small["search_tools"], {"query": "refund a charge to a customer"})
        table.row("a search among them", *medians(search, calls=5))


def recall(table: Table, queries: Path, documents: Path) -> None:
    for file in sorted(queries.glob("*-queries.json")):
        cases, path = (
            json.loads(file.read_text("utf-8")),
            next(documents.glob(file.name.replace("-queries.json", ".*"))),
        )
        registry = OpenAPIToolkit.from_file(path).get_tools()
        search, executor = toolbox(registry)["search_tools"], Executor()
        routes = {
            spec.name.replace("-", "_"): f"{spec.metadata['method']} {spec.metadata['path']}" for spec in registry
        }
        peer = FastMCP.from_openapi(json.loads(path.read_bytes()), httpx2.AsyncClient(base_url=NOWHERE))
        peer_routes = {it.name: f"{it._route.method} {it._route.path}" for it in asyncio.run(peer.list_tools())}
        peer.add_transform(BM25SearchTransform(max_results=10))
        ours, theirs = [], []
        for case in cases:
            wanted, asked = {" ".join(each.split()) for each in case["solution"]}, {"query": case["query"]}
            lines = executor.run_sync(search, asked).text.splitlines()
            ours.append(len(wanted & {routes.get(line.partition("(")[0]) for line in lines}) / len(wanted))
            found = asyncio.run(peer.call_tool("search_tools", asked)).structured_content["result"]
            theirs.append(len(wanted & {peer_routes[each["name"]] for each in found}) / len(wanted))
        target = Target("0.80 or more, and ahead", lambda mine, its: mine >= 0.8 and mine > its)
        scores = map(statistics.mean, (ours, theirs))
        table.row(f"recall at 10: {path.name}", *scores, "FastMCP", target, show="{:.2f}".format)


def cpu_with_workers() -> float:
    """Both sides run their scripts in worker processes, whose time counts too."""
    return cpu_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def scripts(table: Table) -> None:
    loop = "total = 0\nfor n in range(100):\n    total += {}\ntotal"
    ours = partial(
        Executor().run, toolbox([tool(add)], code=True)["run_code"], {"code": loop.format("await add(a=n, b=1)")}
    )
    server = FastMCP("peer", transforms=[CodeMode(max_tool_calls=500)])
    server.tool(add)
    call = "(await call_tool('add', {'a': n, 'b': 1}))['result']"
    theirs = partial(server.call_tool, "execute", {"code": loop.format(call)})
    assert asyncio.run(ours()).text == asyncio.run(theirs()).content[0].text == "5050"
    table.row("a script of 100 calls", *medians(ours, theirs, calls=5, clock=cpu_with_workers), "FastMCP", faster(2))


def tokens_read(table: Table) -> None:
    """The steps are scripted: no model chose them. Each turn reads the definitions and all that came before."""
    registry, executor = ToolRegistry([list_orders, get_customer, refund]), Executor()

    def read(small: ToolRegistry, query: str, turns: list[tuple[str, dict]]) -> int:
        total = history = estimate_tokens(json.dumps(small.definitions("anthropic")))
        for name, arguments in [("search_tools", {"query": query}), *turns]:
            result = executor.run_sync(small[name], arguments)
            assert result.ok, result.text
            history += estimate_tokens(json.dumps(arguments) + result.text)
            total += history
        return total

    for task, (calls, code) in TASKS.items():
        one_by_one = read(toolbox(registry), task, [("call_tool", {"name": n, "arguments": a}) for n, a in calls])
        scripted = read(toolbox(registry, code=True), task, [("run_code", {"code": code})])
        table.row(f"tokens read, with scripted steps: {task}", scripted, one_by_one, "call by call", show=COUNT)


if __name__ == "__main__":
    with Table("Toolbox") as table:
        scripts(table)
        tokens_read(table)
        if documents := table.data("openapi", "the size of the definitions"):
            definitions(table, documents)
            if queries := table.data("search", "recall"):
                recall(table, queries, documents)
