import importlib
import sys
import textwrap
from contextlib import closing
from dataclasses import dataclass

import pytest

from toolhaft.guardian.proxy import enrolment, log
from toolhaft.guardian.proxy.database import connect
from toolhaft.guardian.proxy.serving import serving_in_thread
from toolhaft.guardian.proxy.upstream import Upstream
from toolhaft.testing import ScriptedModel

pytest_plugins = ["toolhaft.testing.isolation"]

PROXY_KEY = "the-proxy-key"


@pytest.fixture(scope="session")
def _decoy():
    with ScriptedModel(lambda request: "unrouted") as model:
        yield model


@pytest.fixture(autouse=True)
def decoy(_decoy, _toolhaft_isolation, monkeypatch):
    """Where every client is aimed. A request that arrives here has missed the proxy, and fails the test."""
    monkeypatch.setenv("OPENAI_BASE_URL", _decoy.url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", _decoy.url.removesuffix("/v1"))
    monkeypatch.setenv("TOOLHAFT_GUARDIAN_URL", _decoy.url)
    _decoy.requests.clear()
    yield _decoy
    assert not _decoy.requests


@pytest.fixture
def db(_toolhaft_isolation):
    with closing(connect()) as connection:
        yield connection


@dataclass
class World:
    """A real proxy before a scripted model, which plays `turns` and then answers "done"."""

    url: str
    turns: list
    requests: list
    db: object

    def calls(self):
        return [entry for entry in log.newest_first(self.db) if entry["event"] == "call"][::-1]


@pytest.fixture
def world(db, decoy, monkeypatch):
    turns = []
    for name in ("researcher", "helper"):
        enrolment.add(db, name)
    with ScriptedModel(lambda request: turns.pop(0) if turns else "done") as model:
        upstreams = [Upstream(provider, model.url, PROXY_KEY) for provider in ("openai", "anthropic")]
        with serving_in_thread(upstreams) as port:
            monkeypatch.setenv("TOOLHAFT_GUARDIAN_URL", url := f"http://127.0.0.1:{port}")
            yield World(url, turns, model.requests, db)
    assert all(PROXY_KEY in each.headers.get("x-api-key", each.headers.get("authorization")) for each in model.requests)


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Write a module and import it, as the user's own or as an installed package's."""
    before = set(sys.modules)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(name, source, installed=False):
        root = tmp_path / ("site-packages" if installed else "project")
        path = root.joinpath(*name.split(".")).with_suffix(".py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source))
        monkeypatch.syspath_prepend(root)
        sys.modules.pop(name, None)
        return importlib.import_module(name)

    yield write
    for name in set(sys.modules) - before:
        variables = getattr(sys.modules[name], "__dict__", {})
        if str(tmp_path) in f"{variables.get('__file__')}{variables.get('__path__')}":
            del sys.modules[name]
