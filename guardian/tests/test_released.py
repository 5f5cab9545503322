"""What release 0.1.0 wrote, which is kept in `released/`, still opens and still means the same."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from helpers import answer, describe, make
from proxy_helpers import BODY, CHAT, refusal, signed

from toolhaft import ToolRegistry
from toolhaft.guardian import definition
from toolhaft.guardian.keys import guardian_folder
from toolhaft.guardian.proxy import enrolment, log
from toolhaft.guardian.proxy.database import connect
from toolhaft.guardian.proxy.serving import serving_in_thread
from toolhaft.guardian.proxy.upstream import Upstream
from toolhaft.testing import ScriptedModel

RELEASED = Path(__file__).with_name("released")
DEFINITIONS = json.loads((RELEASED / "definitions.json").read_bytes())


@pytest.fixture
def agents(monkeypatch):
    monkeypatch.syspath_prepend(RELEASED)
    monkeypatch.setattr(definition, "_version", lambda name: "1")
    import released_agents

    return released_agents


@pytest.mark.parametrize("name", DEFINITIONS)
def test_an_unchanged_agent_has_the_same_definition(agents, name):
    assert agents.AGENTS[name]().definition.document("researcher") == DEFINITIONS[name]


def test_the_key_the_pin_and_the_log_go_on_working(agents, monkeypatch):
    shutil.copytree(RELEASED / "state", guardian_folder())
    written = json.loads((RELEASED / "log.json").read_bytes())
    with closing(connect()) as db, ScriptedModel(["done"]) as model:
        assert list(log.newest_first(db)) == written
        with serving_in_thread([Upstream("openai", model.url)]) as port:
            monkeypatch.setenv("TOOLHAFT_GUARDIAN_URL", f"http://127.0.0.1:{port}")
            agent = agents.AGENTS["plain functions"]()
            assert enrolment.pins(db, "researcher") == [agent.id]
            assert refusal(signed(agent)) is None  # with no new registration
            assert refusal(signed(agents.AGENTS["plain schema"]())) == "not_pinned"
        assert log.verify(db, written[0]["hash"])[0] == written[0]["seq"] + 3  # a call, its outcome and a refusal


def test_a_respelled_tool_passes_the_proxy(agents, world):
    tools = agents.TOOLS["respelled"]()
    assert answer(make(tools=tools)) == "done"
    body = {**BODY, "tools": ToolRegistry(tools).definitions("openai_chat")}
    assert agents.plain(tools).httpx_client().post(CHAT, json=body).status_code == 200
    assert [(tool.name, *tool.schema["properties"]) for each in world.requests for tool in each.tools] == [
        ("_2fa", "top", "ids")
    ] * 2


def test_every_rule_of_a_tool_with_several_is_recorded(agents):
    [record] = describe(tools=[agents.refund.spec.replace(confirm=agents.is_positive)])["tools"]
    alone = [agents.quote.spec.replace(confirm=rule) for rule in (agents.is_large, agents.is_positive)]
    codes = {describe(tools=[tool])["tools"][0]["approval"]["@code"] for tool in alone}
    assert len(codes) == 2 and {rule["@code"] for rule in record["approval"]["anyOf"]} == codes


def test_an_agent_can_hold_imported_mcp_tools(agents):
    assert [(tool["name"], tool["approval"]) for tool in describe(tools=agents.mcp())["tools"]] == [("search", True)]
