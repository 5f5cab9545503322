"""What a definition records, and that its id follows from that alone."""

import hashlib
import json
import os
import subprocess
import sys
from importlib import metadata

import jsonschema
import pytest
import rfc8785
from helpers import LOOKS_LIKE_A_KEY, Answer, claude, describe, gpt, identity, make, publish, search_docs
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents.middleware import ModelCallLimitMiddleware, TodoListMiddleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

import toolhaft.guardian as ga
from toolhaft import ToolRegistry, export_tools, load_tools, tool
from toolhaft.guardian import definition
from toolhaft.guardian.canonical import canonical, plain
from toolhaft.guardian.changes import changes
from toolhaft.guardian.langchain import agent_of
from toolhaft.openapi import OpenAPIToolkit
from toolhaft.plugins import plugin_hooks


def test_the_document():
    strict = {"type": "function", "function": {"name": "note", "parameters": {"type": "object"}, "strict": True}}
    graph = make(
        gpt(temperature=0, api_key="hunter2"),
        [search_docs, strict],
        system_prompt="Research.",
        middleware=[TodoListMiddleware()],
        interrupt_before=["tools"],
        interrupt_after=["model"],
        description="Finds things.",
        version="2",
    )
    recorded = plugin_hooks("guardian").describe_agent(agent=graph)
    jsonschema.Draft202012Validator.check_schema(ga.definition_schema())
    jsonschema.validate(recorded, ga.definition_schema())
    assert agent_of(graph).id == "sha256:" + hashlib.sha256(rfc8785.dumps(recorded)).hexdigest()
    assert recorded["models"] == [{"provider": "openai", "model": "gpt-4.1", "settings": {"temperature": 0}}]
    assert (recorded["systemPrompt"], recorded["description"], recorded["version"]) == (
        "Research.",
        "Finds things.",
        "2",
    )
    assert [each["name"] for each in recorded["tools"]] == ["search_docs", "note", "write_todos"]
    assert recorded["tools"][0]["parameters"]["required"] == ["query"]
    assert recorded["tools"][1]["settings"] == {"strict": True}
    packages = ("langchain", "langchain-core", "langgraph", "langchain-openai")
    assert recorded["framework"] == {
        "name": "langgraph",
        "packages": {each: metadata.version(each) for each in packages},
    }
    shape = recorded["graph"]
    assert {each["name"] for each in shape["nodes"]} == set(graph.get_graph().nodes) - {"__start__", "__end__"}
    assert {(each["from"], each["to"]) for each in shape["edges"]} == {edge[:2] for edge in graph.get_graph().edges}
    assert (shape["interruptBefore"], shape["interruptAfter"]) == (["tools"], ["model"])
    assert "hunter2" not in json.dumps(recorded)
    assert plugin_hooks("guardian").describe_agent(agent=object()) is None


def test_every_recorded_change_gives_a_new_id(monkeypatch):
    limit, todos = ModelCallLimitMiddleware(run_limit=1), TodoListMiddleware()
    variants = [
        {},
        {"model": gpt("gpt-5")},
        {"model": gpt(temperature=1)},
        {"model": gpt(model_kwargs={"user": "u"})},
        {"model": claude()},
        {"system_prompt": "a"},
        {"tools": [search_docs]},
        {"tools": [publish]},
        {"middleware": [limit, todos]},
        {"middleware": [todos, limit]},
        {"response_format": Answer},
        {"response_format": ToolStrategy(Answer)},
        {"response_format": ToolStrategy(Answer, handle_errors=False)},
        {"response_format": ProviderStrategy(Answer)},
        {"response_format": ProviderStrategy(Answer, strict=True)},
        {"interrupt_before": ["model"]},
        {"description": "a"},
        {"version": "a"},
        {"name": "other"},
    ]
    ids = [identity(**variant) for variant in variants]
    monkeypatch.setattr(definition, "_version", lambda name: "0")
    assert len({*ids, identity()}) == len(variants) + 1


def test_what_is_passed_on_or_only_connects_is_not_recorded():
    saver = InMemorySaver()
    graph = make(gpt(api_key="other", timeout=3, max_retries=9), checkpointer=saver, store=InMemoryStore(), debug=True)
    assert graph.checkpointer is saver
    assert agent_of(graph).id == identity()


@pytest.mark.parametrize(
    ("given", "strategy"), [(Answer, "auto"), (ToolStrategy(Answer), "tool"), (ProviderStrategy(Answer), "provider")]
)
def test_a_response_format_is_recorded(given, strategy):
    recorded = describe(response_format=given)["extensions"]["langchain"]["responseFormat"]
    assert (recorded["strategy"], recorded["schema"]["required"]) == (strategy, ["summary", "sources"])


TOOLS = {
    "function": "def lookup(q: str):\n    'Look.'\n    return VALUE\n",
    "decorated": "@tool\n@tenacity.retry\ndef lookup(q: str):\n    'Look.'\n    return VALUE\n",
    "lambda": "lookup = Tool('lookup', lambda q: VALUE, 'Look.')\n",
    "partial": (
        "def f(a, q):\n    return VALUE\nlookup = Tool('l', functools.wraps(f)(functools.partial(f, 1)), 'Look.')\n"
    ),
    "method": "class A:\n    def lookup(self, q: str):\n        'Look.'\n        return VALUE\nlookup = A().lookup\n",
    "runnable": "def f(q: str):\n    return VALUE\nlookup = RunnableLambda(f).as_tool(name='lookup')\n",
    "toolhaft": "@toolhaft.tool\ndef lookup(q: str):\n    'Look.'\n    return VALUE\n",
    "no source": "exec('def lookup(q: str):\\n    \"Look.\"\\n    return VALUE')\n",
    "misplaced source": "exec(compile('def lookup(q: str):\\n    \"Look.\"\\n    return VALUE', __file__, 'exec'))\n",
    "base class": (
        "class Base(BaseTool):\n    def _run(self, q: str):\n        return VALUE\n"
        "class Lookup(Base):\n    name: str = 'lookup'\n    description: str = 'Look.'\nlookup = Lookup()\n"
    ),
}
IMPORTS = """import functools, tenacity, toolhaft
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool, Tool, tool
"""


@pytest.mark.parametrize("kind", TOOLS)
def test_a_tools_fingerprint_follows_its_code_and_not_its_place(module, kind):
    def fingerprint(name, value, margin=""):
        lookup = module(name, IMPORTS + margin + TOOLS[kind].replace("VALUE", value)).lookup
        return describe(tools=[lookup])["tools"][0]["fingerprint"]

    assert fingerprint("app", "1") == fingerprint("moved", "1", "\n\nUNRELATED = 3\n") != fingerprint("app", "22")


def test_a_toolhaft_tool_is_recorded_by_the_users_function_and_its_rule():
    def record(limit, export):
        @tool(confirm=limit and (lambda args: args.amount > limit))
        def refund(amount: int) -> str:
            """Refund."""
            return "ok"

        if export:
            return describe(tools=export_tools([refund], "langchain"))["tools"][0]
        return ga.Definition(model="gpt-4.1", tools=ToolRegistry([refund])).document("a")["tools"][0]

    assert record(100, True)["fingerprint"] == record(100, False)["fingerprint"]
    assert record(100, True)["approval"] == record(100, False)["approval"]
    assert record(100, True)["approval"]["captured"] == [["limit", 100]]
    assert record(False, True)["approval"] is False


def test_tools_from_a_large_api_description_are_described(tmp_path, decoy):
    identifier = {"name": "id", "in": "query", "schema": {"type": "integer", "maximum": 2**63 - 1}}
    operation = {"parameters": [identifier], "responses": {"200": {"description": "ok"}}}
    api = {"openapi": "3.0.3", "info": {"title": "t", "version": "1"}, "x-big": list(range(120_000))}
    (path := tmp_path / "api.json").write_text(
        json.dumps({**api, "paths": {"/a": {"get": operation, "post": operation}}})
    )
    kits = [OpenAPIToolkit.from_file(path, base_url=decoy.url, confirm=rule) for rule in (True, lambda args: True)]
    for mode in ("typed", "generic"):
        assert len({identity(tools=kit.get_tools(mode=mode)) for kit in kits}) == 2
    recorded = describe(tools=load_tools(path, base_url=decoy.url))["tools"]
    assert [(each["operation"]["method"].upper(), each["approval"]) for each in recorded] == [
        ("GET", False),
        ("POST", True),
    ]


APP = """
import sys
import toolhaft.guardian as ga
from toolhaft import tool

def rule_for(words):
    return lambda args: args.text in words or args.text in {"x", "y", "z"}

@tool(confirm=rule_for({"alpha", "beta", "gamma", "delta"}))
def say(text: str) -> str:
    '''Say it.'''
    return text

def plain(n: int) -> int:
    '''Count.'''
    return n

print(ga.Guardian().agent("a", model="openai:gpt-4.1", tools=[say, plain]).id)
assert not {"aiohttp", "uvloop", "langchain_core", "openai"} & set(sys.modules)
"""


def test_the_id_is_the_same_across_processes_hash_seeds_and_folders_with_no_key_or_proxy(tmp_path):
    printed = set()
    for seed, command in (("1", ["app.py"]), ("2", ["-c", "import app"])):
        (folder := tmp_path / seed).mkdir()
        (folder / "app.py").write_text(APP)
        environment = os.environ | {"PYTHONHASHSEED": seed}
        printed.add(subprocess.check_output([sys.executable, *command], cwd=folder, env=environment))
    assert len(printed) == 1
    assert not os.listdir(os.environ["TOOLHAFT_HOME"])


@pytest.mark.parametrize(
    "secret",
    [LOOKS_LIKE_A_KEY, "postgres://app:s3cr3t@db/x", "AKIA" + "A" * 16, "-----BEGIN RSA " + "PRIVATE KEY-----"],
)
def test_a_credential_in_a_prompt_is_refused_without_being_shown(secret):
    with pytest.raises(ga.DefinitionContainsSecret, match="/systemPrompt") as caught:
        make(system_prompt=f"Use {secret} here.")
    assert secret not in str(caught.value)
    assert "systemPrompt" not in describe(system_prompt=secret, exclude=["/systemPrompt"])


@pytest.mark.parametrize("text", ["a task-oriented-assistant-for-everyone", "postgres://user:password@host/db"])
def test_ordinary_text_is_not_taken_for_a_credential(text):
    assert describe(system_prompt=text)["systemPrompt"] == text


@pytest.mark.parametrize(
    ("pointer", "message"),
    [("/nothing", "nothing there"), ("tools", "JSON Pointers"), ("/models/0", "cannot be"), ("/tools", "cannot be")],
)
def test_a_bad_exclusion_is_explained(pointer, message):
    with pytest.raises(ValueError, match=message):
        make(exclude=[pointer])


def test_a_definition_cannot_be_changed_through_its_document():
    made = ga.Definition(model="gpt-4.1")
    made.document("a")["models"].clear()
    assert made.document("a")["models"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["tools", "name", "extensions", "from", "é"]), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(JSON, JSON)
def test_any_two_values_have_changes_exactly_when_their_canonical_forms_differ(one, other):
    old, new = {"tools": plain(one)}, {"tools": plain(other)}
    assert bool(changes(old, new)) == (canonical(old) != canonical(new))
