"""A FastAPI service, driven from the document that it serves by real agent loops. Only the model is scripted."""

import json
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner
from fastapi import FastAPI
from langchain_core.tools import StructuredTool
from pydantic import BaseModel
from support import document, operation, serving

from toolhaft import ApprovalDecision, open_store
from toolhaft.cli import main
from toolhaft.openapi import LangChainToolFactory, OpenAPIToolkit
from toolhaft.testing import ScriptedModel, ToolUse


class Order(BaseModel):
    item: str
    note: str | None = None


@pytest.fixture
def shop():
    app, orders = FastAPI(), []

    @app.get("/orders", operation_id="list_orders")
    def list_orders(limit: int | None = None) -> list[Order]:
        return orders[:limit]

    @app.post("/orders", operation_id="add_order", status_code=201)
    def add_order(order: Order) -> Order:
        orders.append(order)
        return order

    with serving(app) as url:
        yield url, orders


@pytest.mark.parametrize("framework", ["langchain", "strands"])
def test_toolhaft_run_holds_a_write_until_it_is_approved(shop, framework):
    url, orders = shop
    store = open_store()
    turns = [ToolUse("add_order", {"body": {"item": "tea"}}), ToolUse("list_orders", {"limit": 5}), "Now: {results}"]
    with ScriptedModel(turns) as model:
        command = [sys.executable, "-m", "toolhaft.cli", "run", f"{url}/openapi.json", "Order tea"]
        options = ["--framework", framework, "--model", "any", "--model-url", model.url, "--approve", "store"]
        with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as process:
            try:
                while not (pending := store.pending()):
                    assert process.poll() is None
                    time.sleep(0.05)
                assert (pending[0].summary, orders) == (f"POST {url}/orders (add_order)", [])
                store.decide(pending[0].id, ApprovalDecision.approve())
                answer = process.communicate(timeout=120)[0]
            finally:
                process.kill()
    assert orders == [Order(item="tea")] and '[{"item":"tea","note":null}]' in answer


def test_run_switches_to_the_generic_toolkit_and_says_so(tmp_path, server):
    paths = {f"/things{n}": {"get": operation(f"get{n}")} for n in range(129)}
    (tmp_path / "api.json").write_text(json.dumps(document(paths)))
    with ScriptedModel([ToolUse("GET", {"endpoint": "/things128"}), "{results}"]) as model:
        options = ["--framework", "langchain", "--model", "any", "--model-url", model.url, "--api-url", server.url]
        result = CliRunner().invoke(main, ["run", str(tmp_path / "api.json"), "Go", *options])
    assert "using the generic toolkit" in result.stderr and '{"ok":true}' in result.stdout
    assert (len(model.requests[0].tools), server.last.target) == (9, "/things128")


async def test_the_langchain_factory_gives_structured_tools_that_keep_their_approval(shop):
    url, orders = shop
    kit = OpenAPIToolkit.from_url(f"{url}/openapi.json")
    read, write = map(LangChainToolFactory(kit.executor).create_tool, kit.operations)
    assert isinstance(read, StructuredTool) and read.invoke({"limit": 1}) == await read.ainvoke({}) == "[]"
    assert "denied" in write.invoke({"body": {"item": "tea"}}) and orders == []
