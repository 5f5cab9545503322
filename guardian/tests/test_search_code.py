"""How far the search follows code: globals, modules, imports and installed packages."""

import pytest
from helpers import describe, gpt, make
from langchain.agents.middleware import SummarizationMiddleware

import toolhaft.guardian as ga

MODELS = """
from langchain_openai import ChatOpenAI
llm = model = ChatOpenAI(model="gpt-4.1")
LIMIT = 3
def helper():
    return 1
def ask():
    return llm.invoke("a")
"""
START = """
import functools, os, sys, tenacity, models
from langchain.agents.middleware import AgentMiddleware, SummarizationMiddleware, before_model
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel
from models import llm, model, ask
"""


@pytest.fixture
def app(module):
    module("models", MODELS)

    def write(body, extra="", name="app", installed=False):
        tool = f"def lookup(config: str):\n    'Look.'\n    {body}\n"
        return module(name, f"{START}{extra}\n{tool}", installed)

    return write


@pytest.mark.parametrize(
    ("body", "extra", "path"),
    [
        ("return llm.invoke('a')", "", "reads the global llm"),
        ("return [llm.invoke(each) for each in 'ab']", "", "reads the global llm"),
        ("return ask()", "", r"global ask -> ask\(\) reads the global llm"),
        ("return models.llm", "", r"global models\.llm"),
        ("return models.helper(), config.model", "", r"global models\.model"),
        ("from models import llm as chat; return chat", "", r"imports models\.llm"),
        ("import models as other; return other.llm", "", r"imports models\.llm"),
        ("return sys.modules[__name__].llm", "", "reads the global llm"),
        ("return A().go()", "class A:\n    @staticmethod\n    def go(): return llm", r"A\.go"),
        ("return a.chat", "class A:\n    @property\n    def chat(self): return llm\na = A()", r"A\.chat"),
        ("return S().chat", "class S(BaseModel):\n    chat: object = llm", r"S\.chat"),
        ("return held[0].llm", "held = [models]", r"held\[0\]\.llm"),
        ("return openai.chat.completions.create()", "import openai", "module-level client"),
    ],
)
def test_a_model_that_code_reads_is_found(app, body, extra, path):
    with pytest.raises(TypeError, match=path):
        make(tools=[app(body, extra).lookup])


@pytest.mark.parametrize(
    "body",
    [
        "return config.model",
        "return models.helper()",
        "from models import LIMIT; return LIMIT, config.llm",
        "return os.path.join(os.getcwd(), 'a'), os.environ, sys.modules",
        "import not_imported_yet; return not_imported_yet.llm",
        "return getattr(models, 'llm'), globals()['llm']",
    ],
)
def test_what_code_does_not_read_by_name_is_not_its_model(app, body):
    assert make(tools=[app(body).lookup])


def test_modules_are_followed_at_any_depth_and_may_name_each_other(module):
    name = ".".join(f"level{depth}" for depth in range(20))
    module(name, "import level0\n" + MODELS)
    tool = f"import {name}\ndef lookup(q: str):\n    'Look.'\n    return {name}.level0.level1, {name}.{{}}"
    assert make(tools=[module("app", tool.format("LIMIT")).lookup])
    with pytest.raises(TypeError, match=r"level19\.llm"):
        make(tools=[module("app", tool.format("llm")).lookup])


def test_two_tools_may_go_through_one_module_to_different_names(module):
    module("acme.clients", MODELS)
    tool = "import acme.clients\ndef {0}(q: str):\n    'Look.'\n    return acme.clients.{0}\n"
    app = module("app", tool.format("helper") + tool.format("llm"))
    with pytest.raises(TypeError, match="tool 'llm'"):
        make(tools=[app.helper, app.llm])


def test_a_relative_import_is_followed(module):
    module("shop.models", MODELS)
    tools = module("shop.tools", "def lookup(q: str):\n    'Look.'\n    from .models import llm\n    return llm")
    with pytest.raises(TypeError, match=r"shop\.models\.llm"):
        make(tools=[tools.lookup])


LIBRARY = """
import functools
from langchain_core.callbacks import BaseCallbackHandler
from langchain_openai import ChatOpenAI
llm = ChatOpenAI(model="gpt-4.1")
POOL = {"a": [llm]}
def direct(): return llm
def pooled(): return POOL["a"]
def indirect(): return direct()
def importing():
    from models import llm
    return llm
class Helper:
    def ask(self): return llm
    def count(self): return 1
def harmless(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs): return indirect(), function(*args, **kwargs)
    return wrapper
def judging(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs): return llm, function(*args, **kwargs)
    return wrapper
class Session:
    def __init__(self, value): self.value = value
class Tracer(BaseCallbackHandler):
    def __init__(self, value): self.value = value
"""


@pytest.fixture
def library(module, app):
    return module("library", LIBRARY, installed=True)


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("library.direct()", True),
        ("library.pooled()", True),
        ("helper.ask()", True),
        ("session", True),
        ("library.indirect()", False),
        ("library.importing()", False),
        ("helper.count()", False),
    ],
)
def test_an_installed_package_is_followed_one_hop(app, library, body, found):
    lookup = app(f"return {body}", "import library\nhelper = library.Helper()\nsession = library.Session(llm)").lookup
    if found:
        with pytest.raises(TypeError, match="is not routed"):
            make(tools=[lookup])
    else:
        assert make(tools=[lookup])


def test_a_decorators_package_is_followed_one_hop_and_does_not_become_yours(app, library):
    assert make(tools=[app("return 1", "import library\n@library.harmless").lookup])
    for body, decorator in (("return 1", "judging"), ("return llm", "harmless")):
        with pytest.raises(TypeError, match="is not routed"):
            make(tools=[app(body, f"import library\n@library.{decorator}").lookup])


CHAIN = """
def one(*args): return two()
def two(): return three()
def three(): return llm
class Counter:
    def count(self, messages): return one()
class Mine(AgentMiddleware):
    def before_model(self, state, runtime): return one()
@before_model
def hook(state, runtime): return one()
"""


@pytest.mark.parametrize(
    "options",
    [
        lambda app: {"tools": [app.lookup]},
        lambda app: {"tools": [app.tenacity.retry(app.lookup)]},
        lambda app: {"tools": [app.RunnableLambda(app.lookup).as_tool()]},
        lambda app: {"middleware": [app.Mine()]},
        lambda app: {"middleware": [app.hook]},
        lambda app: {"middleware": [SummarizationMiddleware(gpt(), token_counter=app.functools.partial(app.one))]},
        lambda app: {"middleware": [SummarizationMiddleware(gpt(), token_counter=app.Counter().count)]},
    ],
)
def test_your_code_is_followed_in_full_when_it_is_installed(app, options):
    with pytest.raises(TypeError, match=r"three\(\) reads the global llm"):
        make(**options(app("return one()", CHAIN, installed=True)))


SUBCLASSES = """
class FromGlobal(SummarizationMiddleware):
    def __init__(self): super().__init__(model=llm)
class FromArgument(SummarizationMiddleware):
    def __init__(self, chat):
        super().__init__(model=chat)
        self.spare = {"a": [chat]}
class Checking(AgentMiddleware):
    def before_model(self, state, runtime): return llm.invoke("a")
"""


def test_middleware_must_not_read_even_the_agents_own_model_from_a_global(app):
    code = app("pass", SUBCLASSES)
    for middleware in (code.FromGlobal(), code.Checking()):
        with pytest.raises(TypeError, match="reads the global llm"):
            make(code.llm, middleware=[middleware])
    assert describe(middleware=[code.FromArgument(code.llm)])["middleware"][0]["config"]["spare"] == {
        "a": [{"@model": 0}]
    }


def test_middleware_may_read_a_bound_model_or_an_agent_from_a_global(app):
    code = app("pass", SUBCLASSES)
    helper = ga.Guardian().agent("helper", model=code.llm)
    for allowed in (helper.bind(code.llm), helper, make(name="helper")):
        code.llm = allowed
        assert make(middleware=[code.Checking()])


def test_an_installed_handler_is_searched_for_what_it_holds_and_for_your_code(app, library):
    code = app("return ask()")
    for held in (code.llm, {"a": [code.llm]}, [code.lookup]):
        with pytest.raises(TypeError, match="the callbacks of"):
            make(gpt(callbacks=[library.Tracer(held)]))
    assert make(gpt(callbacks=[library.Tracer(library.Session(code.llm))]))


def test_a_librarys_own_nesting_is_searched_and_is_not_too_deep(app, library):
    deep = "import library\nclient = library.Session(functools.reduce(lambda a, _: [a], range(40), {}))"
    assert make(tools=[app("return client", deep.format(1)).lookup])
    with pytest.raises(TypeError, match="is not routed"):
        make(tools=[app("return client", deep.format("llm")).lookup])
