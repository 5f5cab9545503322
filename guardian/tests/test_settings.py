"""How a middleware's settings are recorded."""

import collections
import dataclasses
import enum
import functools
import json
import logging
import re
import sqlite3
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import PurePosixPath

import httpx2
import openai
import pytest
from helpers import LOOKS_LIKE_A_KEY, describe, identity, make, search_docs
from langchain.agents.middleware import AgentMiddleware, before_model
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.tools import tool
from pydantic import BaseModel, PrivateAttr, SecretStr

import toolhaft.guardian as ga


class Holding(AgentMiddleware):
    def __init__(self, **held):
        vars(self).update(held)


def config(middleware, **options):
    return describe(middleware=[middleware], **options)["middleware"][0]["config"]


class Empty:
    pass


class Mode(enum.Enum):
    FAST = 1


@dataclasses.dataclass(slots=True)
class Limits:
    most: int


class Options(BaseModel):
    size: int = 1
    _hidden: int = PrivateAttr(2)


KEPT = Empty()
WRITTEN = [
    ({"b", "a"}, ["a", "b"]),
    ((1, 2.5, None), [1, 2.5, None]),
    ({2: "b", 1: "a"}, {"@items": [[1, "a"], [2, "b"]]}),
    ({"@model": 0}, {"@items": [["@model", 0]]}),
    (2**60, {"@int": hex(2**60)}),
    (float("inf"), {"@float": "inf"}),
    (re.compile("a+", re.I), {"@pattern": "a+", "flags": 34}),
    (timedelta(seconds=5), {"@type": "timedelta", "value": "0:00:05"}),
    (PurePosixPath("a/b"), {"@type": "PurePosixPath", "value": "a/b"}),
    (Mode.FAST, {"@enum": "Mode.FAST", "value": 1}),
    (json, {"@module": "json"}),
    (tool(search_docs), {"@tool": "search_docs"}),
    (threading.Lock(), {"@type": "lock"}),
    (ThreadPoolExecutor(1), {"@type": "ThreadPoolExecutor"}),
    (logging.getLogger("app"), {"@type": "Logger", "name": "app"}),
    (Empty(), {"@type": "Empty"}),
    (Options(), {"@type": "Options", "size": 1, "_hidden": 2}),
    (len, {"@function": "len"}),
    (json.dumps, {"@function": "json.dumps"}),
    (count_tokens_approximately, {"@function": "langchain_core.messages.utils.count_tokens_approximately"}),
    (OSError, {"@class": "builtins.OSError"}),
    ([SecretStr("hunter2")], [{"@secret": True}]),
]


@pytest.mark.parametrize(("value", "written"), WRITTEN, ids=[type(value).__name__ for value, _ in WRITTEN])
def test_a_setting_is_written(value, written):
    assert config(Holding(_value=value)) == {"_value": written}


@pytest.mark.parametrize(
    "build",
    [
        Limits,
        lambda n: collections.namedtuple("Pair", "a")(n),
        lambda n: collections.deque([n]),
        lambda n: collections.defaultdict(list, a=[n]),
        lambda n: functools.partial(search_docs, limit=n),
        lambda n: lambda: n,
        lambda n: lambda most=n: most,
        lambda n: type("Config", (), {"most": n}),
        lambda n: type("Config", (), {"most": n})(),
        lambda n: Holding(most=n).before_model,
        lambda n: bytes([n]),
    ],
)
def test_what_a_setting_holds_changes_the_id(build):
    ids = [identity(middleware=[Holding(value=build(n))]) for n in (1, 1, 2)]
    assert ids[0] == ids[1] != ids[2]


def test_a_setting_that_refers_to_its_middleware_is_written():
    middleware = Holding()
    middleware.again = [middleware]
    assert "@cycle" in json.dumps(config(middleware))


def test_class_attributes_and_the_code_of_base_classes_are_recorded(module):
    source = """
        from langchain.agents.middleware import AgentMiddleware
        class Base(AgentMiddleware):
            limit = 3
            def before_model(self, state, runtime):
                return RESULT
        class Mine(Base):
            pass
    """
    one, other = (
        describe(middleware=[module("app", source.replace("RESULT", result)).Mine()])["middleware"][0]
        for result in ("None", "{}")
    )
    assert one["config"] == other["config"] == {"limit": 3}
    assert one["fingerprint"] != other["fingerprint"]


def decorated(limit):
    @before_model
    def cap(state, runtime):
        return {"messages": state["messages"][:limit]}

    return cap


def test_a_decorated_function_is_recorded_with_what_it_captured():
    recorded = describe(middleware=[decorated(3)])["middleware"][0]
    assert recorded["name"] == "cap" and recorded["fingerprint"]
    assert '["limit", 3]' in json.dumps(recorded["config"])


def closing_over(api_key):
    return lambda: api_key


@pytest.mark.parametrize(
    "held",
    [
        {"hook": closing_over("hunter2")},
        {"hook": closing_over(1234)},
        {"hook": closing_over(["hunter2"])},
        {"hook": functools.partial(dict, password="hunter2")},
        {"hook": lambda accessToken="hunter2": None},
        {"_api_key": "hunter2"},
        {"headers": {"Authorization": "hunter2"}},
        {"innocent": LOOKS_LIKE_A_KEY},
        {"table": {LOOKS_LIKE_A_KEY: 1}},
    ],
)
def test_a_credential_is_refused_without_being_shown(held):
    with pytest.raises(ga.DefinitionContainsSecret, match="/middleware/0/config/") as caught:
        make(middleware=[Holding(**held)])
    assert "hunter2" not in str(caught.value) and LOOKS_LIKE_A_KEY not in str(caught.value)


def test_secrets_are_left_out_and_other_names_are_not_taken_for_credentials():
    held = {"max_tokens": 5, "token_counter": "a", "stop_token": "END", "api_key": None, "use_password": True}
    assert config(Holding(secret=SecretStr("hunter2"), **held)) == held
    assert "captured" not in config(Holding(hook=closing_over(SecretStr("hunter2"))))["hook"]


@pytest.mark.parametrize(
    "build",
    [
        httpx2.Client,
        lambda: ga.Guardian().agent("helper", model="gpt-4.1").bind(openai.OpenAI()),
        lambda: sqlite3.connect(":memory:"),
        lambda: type("Mine", (sqlite3.Connection,), {})(":memory:"),
        lambda: weakref.ref(KEPT),
        lambda: weakref.proxy(KEPT),
        lambda: weakref.WeakSet([KEPT]),
        weakref.WeakValueDictionary,
        weakref.WeakKeyDictionary,
        lambda: weakref.finalize(KEPT, int),
    ],
)
def test_a_setting_that_cannot_be_written_is_refused_by_name_unless_excluded(build):
    middleware = Holding(client=build(), limit=1)
    with pytest.raises(ValueError, match=re.escape('exclude=["/middleware/0/config/client"]')):
        make(middleware=[middleware])
    assert config(middleware, exclude=["/middleware/0/config/client"]) == {"limit": 1}


def test_an_excluded_value_does_not_change_the_id():
    ids = {identity(middleware=[Holding(started=n)], exclude=["/middleware/0/config/started"]) for n in (1, 2)}
    assert len(ids) == 1


def test_a_setting_whose_sharing_would_explode_is_refused():
    value = [1]
    for _ in range(12):
        value = [value] * 10
    with pytest.raises(ValueError, match="over 100,000 values"):
        make(middleware=[Holding(value=value)])


def test_a_namespace_is_written_with_what_it_holds():
    written = config(Holding(limits=types.SimpleNamespace(calls=3)))
    assert written == {"limits": {"@type": "SimpleNamespace", "calls": 3}}
