"""The search finds a model wherever an object keeps it."""

import collections
import contextvars
import functools
import logging
import queue
import sqlite3
import threading
import types
import weakref

import anthropic
import httpx2
import numpy
import openai
import pytest
import tenacity
import wrapt
from helpers import LOOKS_LIKE_A_KEY, answer, bound, claude, gpt, make, search_docs, tool_holding
from langchain.agents import create_agent as plain_create_agent
from langchain.agents.middleware import AgentMiddleware, SummarizationMiddleware, TodoListMiddleware
from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.language_models import FakeListChatModel
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.rate_limiters import InMemoryRateLimiter
from langchain_core.tools import BaseTool, Tool, create_retriever_tool, tool
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import OpenAIEmbeddings
from langsmith import traceable
from pydantic import BaseModel, PrivateAttr

import toolhaft
import toolhaft.guardian as ga
from toolhaft.guardian.inspection import holdings
from toolhaft.testing import ToolUse


class Box:
    def __init__(self, value=None):
        self.value = value

    def lookup(self, query: str) -> str:
        """Look something up."""
        return ""


class Slotted:
    __slots__ = ("__value",)

    def __init__(self, value):
        self.__value = value


class Private(BaseModel):
    _value: object = PrivateAttr(None)


class Hiding(dict):
    def items(self):
        return []

    values = __iter__ = items


def with_attribute(holder, value, name="value"):
    setattr(holder, name, value)
    return holder


def posing_as(cls):
    def refuse(self):
        raise AssertionError(f"__class__ was read, and would have said {cls}")

    return type("Poser", (Box,), {"__class__": property(refuse)})


def in_context(value):
    variable = contextvars.ContextVar("model")
    variable.set(value)
    return variable


@wrapt.decorator
def passing(wrapped, instance, args, kwargs):
    return wrapped(*args, **kwargs)


def anchor():
    """Something for weak references to refer to."""


HOLDERS = {
    "closure": lambda m: m,
    "default": lambda m: lambda llm=m: None,
    "keyword default": lambda m: lambda *, llm=m: None,
    "containers": lambda m: [({"a": collections.deque([m])},)],
    "dict key": lambda m: {Box(m): 1},
    "set": lambda m: frozenset({Box(m)}),
    "mapping proxy": lambda m: types.MappingProxyType({"a": m}),
    "namespace": lambda m: types.SimpleNamespace(llm=m),
    "slots": Slotted,
    "pydantic private": lambda m: with_attribute(Private(), m, "_value"),
    "bound method": lambda m: Box(m).lookup,
    "the model's method": lambda m: m.invoke,
    "partial": lambda m: functools.partial(print, file=m),
    "function attribute": lambda m: with_attribute(lambda: None, m),
    "container attribute": lambda m: with_attribute(type("Mine", (list,), {})(), m),
    "container's class": lambda m: type("Mine", (dict,), {"llm": m})(),
    "base class": lambda m: type("Child", (type("Base", (), {"llm": m}),), {}),
    "a dict that hides": lambda m: Hiding(a=m),
    "chain": lambda m: ChatPromptTemplate([("user", "{a}")]) | m.with_retry(),
    "queue": lambda m: (line := queue.Queue(), line.put(m)),
    "thread local": lambda m: with_attribute(threading.local(), m),
    "object array": lambda m: numpy.array([Box(m)]),
    "generator": lambda m: (each for each in [m]),
    "cache": lambda m: functools.cache(lambda: m),
    "context default": lambda m: contextvars.ContextVar("model", default=m),
    "context value": in_context,
    "default factory": lambda m: collections.defaultdict(lambda: m),
    "weak reference": weakref.ref,
    "weak proxy": weakref.proxy,
    "weak values": lambda m: weakref.WeakValueDictionary(a=m),
    "weak keys": lambda m: (box := Box(m), KEEP.append(box), weakref.WeakKeyDictionary({box: 1}))[2],
    "weak set": lambda m: (box := Box(m), KEEP.append(box), weakref.WeakSet([box]))[2],
    "reference callback": lambda m: weakref.ref(anchor, lambda _: m),
    "proxy callback": lambda m: weakref.proxy(anchor, lambda _: m),
    "finalizer": lambda m: weakref.finalize(anchor, id, m),
    "tenacity": lambda m: tenacity.retry(lambda: m),
    "langsmith": lambda m: traceable(lambda: m),
    "wrapt": lambda m: passing(lambda: m),
    "wrapt's decorator": lambda m: wrapt.decorator(lambda wrapped, instance, args, kwargs: m)(anchor),
    "wrapt's enabled check": lambda m: wrapt.FunctionWrapper(anchor, print, enabled=lambda: m),
    "wrapt's arguments": lambda m: wrapt.PartialCallableObjectProxy(anchor, m),
    "wrapt's attribute": lambda m: with_attribute(passing(anchor), m, "_self_llm"),
    **{f"posing as {cls.__name__}": posing_as(cls) for cls in (str, int, types.ModuleType, dict, types.FunctionType)},
}
KEEP = []


@pytest.mark.parametrize("kind", HOLDERS)
def test_an_unrouted_model_is_refused_and_a_bound_one_is_allowed(kind):
    unrouted = gpt()
    routed = bound(unrouted)
    with pytest.raises(TypeError, match=r"tool 'lookup' reaches a model \(ChatOpenAI\)(?s:.*)Path: lookup(?s:.*)Fix: "):
        ga.Definition(model="gpt-4.1", tools=[tool_holding(HOLDERS[kind](unrouted))])
    assert ga.Definition(model="gpt-4.1", tools=[tool_holding(HOLDERS[kind](routed))]).id("a")


def test_the_path_leads_to_the_model():
    with pytest.raises(ga.CannotRoute) as caught:
        make(tools=[tool_holding(Box({"models": [claude()]}))])
    assert "Path: lookup.func -> lookup() holds value.value['models'][0]\n" in str(caught.value)


class Asking(BaseTool):
    name: str = "asking"
    description: str = "Ask."
    llm: object

    def _run(self, query: str):
        return ""


def toolhaft_tool(model):
    @toolhaft.tool(confirm=lambda args: model.invoke(args.text))
    def say(text: str) -> str:
        """Say it."""
        return text

    return say


TOOLS = {
    "subclass": lambda m: Asking(llm=m),
    "method": lambda m: Box(m).lookup,
    "as_tool": lambda m: (ChatPromptTemplate([("user", "{a}")]) | m).as_tool(name="chain", description="A chain."),
    "partial": lambda m: Tool("partial", functools.partial(print, m), "Print."),
    "a Toolhaft tool's rule": toolhaft_tool,
    "a plain LangChain agent": lambda m: tool_holding(plain_create_agent(m)),
    "another provider's model": lambda m: tool_holding(FakeListChatModel(responses=["a"])),
}


@pytest.mark.parametrize("kind", TOOLS)
def test_a_tool_with_the_agents_own_model_is_refused(kind):
    model = gpt()
    with pytest.raises(TypeError, match="is not routed"):
        make(model, [TOOLS[kind](model)])


def test_a_tool_that_middleware_offers_is_searched():
    todos = TodoListMiddleware()
    todos.tools = [*todos.tools, tool(tool_holding(gpt()))]
    with pytest.raises(TypeError, match="tool 'lookup'"):
        make(middleware=[todos])


def test_a_tool_named_like_a_credential_is_named_by_its_place():
    named = tool(LOOKS_LIKE_A_KEY)(tool_holding(gpt()))
    middleware = with_attribute(AgentMiddleware(), [named], "tools")
    for options, place in (
        ({"tools": [search_docs, named]}, "tools[1]"),
        ({"middleware": [middleware]}, "[0].tools[0]"),
    ):
        with pytest.raises(TypeError) as caught:
            make(**options)
        assert place in str(caught.value) and LOOKS_LIKE_A_KEY not in str(caught.value)


CLIENTS = {
    "OpenAI": openai.OpenAI,
    "AsyncAnthropic": anthropic.AsyncAnthropic,
    "resource": lambda: openai.OpenAI().chat.completions,
    "module-level": lambda: openai.chat,
    "embeddings": OpenAIEmbeddings,
    "retriever": lambda: create_retriever_tool(InMemoryVectorStore(OpenAIEmbeddings()).as_retriever(), "r", "Find."),
    "half routed": lambda: OpenAIEmbeddings(http_client=ga.Guardian().agent("a", model="gpt-4.1").httpx_client()),
}


@pytest.mark.parametrize("kind", CLIENTS)
def test_an_unrouted_client_is_refused(kind):
    with pytest.raises(TypeError, match=r"client.* is not routed"):
        make(tools=[tool_holding(CLIENTS[kind]())])


def test_routed_clients_and_ordinary_library_objects_are_allowed():
    agent = ga.Guardian().agent("helper", model="gpt-4.1")
    embeddings = OpenAIEmbeddings(http_client=agent.httpx_client(), http_async_client=agent.httpx_async_client())
    held = [agent, agent.bind(openai.OpenAI()).chat, embeddings, weakref.ref(gpt()), weakref.proxy(Box(gpt()))]
    held += [httpx2.Client(), sqlite3.connect(":memory:"), logging.getLogger(), numpy.zeros(10**6)]
    assert make(tools=[tool_holding(held)])


def test_a_bound_model_and_an_agent_in_a_tool_sign_as_themselves(world):
    model, inner = bound(gpt("small")), make(claude(), name="helper")

    def delegate(question: str) -> str:
        """Ask the others."""
        return model.invoke(question).text + answer(inner)

    world.turns.append(ToolUse("delegate", {"question": "q"}))
    answer(make(tools=[delegate]))
    assert [each["agent"] for each in world.calls()] == ["researcher", "helper", "helper", "researcher"]


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth), 1)


class Unreadable:
    @property
    def __dict__(self):
        raise OSError


def test_the_search_refuses_what_it_cannot_finish():
    assert make(tools=[tool_holding([nested(12), list(range(90_000))])])
    for value, message in (
        (dict.fromkeys(range(100_001)), "more than 100,000 values"),
        (nested(17), "more than 16 levels"),
        (Unreadable(), "cannot be read"),
    ):
        with pytest.raises(TypeError, match=message):
            make(tools=[tool_holding(value)])


def test_a_proxy_is_read_without_its_objects_code_or_else_refused(monkeypatch):
    touched = []

    class Watching:
        __slots__ = ("__weakref__",)

        def __getattribute__(self, name):
            touched.append(name)

    target = Watching()
    assert make(tools=[tool_holding(weakref.proxy(target))]) and not touched
    monkeypatch.setattr(holdings, "can_read_proxies", lambda: False)
    with pytest.raises(TypeError, match="only on CPython"):
        make(tools=[tool_holding(weakref.proxy(target))])


def test_telling_what_a_value_is_runs_no_code_of_its_metaclass():
    class Meta(type):
        def fail(cls, *arguments):
            raise AssertionError("the metaclass ran")

        __hash__ = __eq__ = __instancecheck__ = __subclasscheck__ = fail

    with pytest.raises(TypeError, match="is not routed"):
        make(tools=[tool_holding(Meta("Odd", (Box,), {})(gpt()))])


class Handler(BaseCallbackHandler):
    def __init__(self, value):
        self.value = value


HOOKS = [
    ("callbacks", lambda m: {"callbacks": [Handler(m)]}),
    ("callbacks", lambda m: {"callbacks": CallbackManager([Handler(m)])}),
    ("rate limiter", lambda m: {"rate_limiter": with_attribute(InMemoryRateLimiter(), m)}),
    ("token counter", lambda m: {"custom_get_token_ids": lambda text: m.get_token_ids(text)}),
]


@pytest.mark.parametrize(("words", "hook"), HOOKS)
def test_what_a_model_runs_on_each_call_is_searched(words, hook):
    with pytest.raises(TypeError, match=f"the {words} of the model of the agent"):
        make(gpt(**hook(gpt())))
    with pytest.raises(TypeError, match=f"the {words} of the model of middleware SummarizationMiddleware"):
        make(middleware=[SummarizationMiddleware(gpt(**hook(openai.OpenAI())))])
    helper = ga.Guardian().agent("helper", model="gpt-4.1")
    with pytest.raises(TypeError, match="tool 'lookup'"):
        make(tools=[tool_holding(helper.bind(gpt(**hook(gpt()))))])
    assert make(gpt(**hook(bound(gpt()))))


@pytest.mark.parametrize("kind", ["closure", "containers", "container's class", "default", "weak reference"])
def test_middleware_that_holds_a_model_is_refused_whatever_is_excluded(kind):
    model = gpt()
    for middleware in (AgentMiddleware(), TodoListMiddleware()):
        middleware.held = HOLDERS[kind](model)
        with pytest.raises(TypeError, match=r"middleware \w+ reaches a model"):
            make(middleware=[middleware], exclude=["/middleware/0/config/held"])


def test_callbacks_that_with_config_gives_a_model_are_searched():
    model = gpt().with_config(callbacks=[Handler(gpt())]).bind(temperature=0)
    with pytest.raises(TypeError, match="the callbacks of the model of the agent"):
        make(model)
    with pytest.raises(TypeError, match="the callbacks of the agent's model"):
        ga.Definition(model=model)
    assert make(gpt().with_config(callbacks=[Handler(bound(gpt()))]))


@pytest.mark.parametrize("kind", ["closure", "containers", "default"])
def test_middleware_may_not_hold_even_a_bound_model_but_its_tools_may(kind):
    middleware = AgentMiddleware()
    middleware.tools = [tool(tool_holding(model := bound(gpt())))]
    assert make(middleware=[middleware])
    middleware.held = HOLDERS[kind](model)
    with pytest.raises(TypeError, match="bound to another agent"):
        make(middleware=[middleware], exclude=["/middleware/0/config/held"])
