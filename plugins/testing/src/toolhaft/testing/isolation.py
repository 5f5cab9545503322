"""Cuts a test folder off from the machine's state, from telemetry and from the network.

Opt in from conftest.py, which must not itself import a framework:

    pytest_plugins = ["toolhaft.testing.isolation"]
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import pytest

from toolhaft.testing.network import loopback_only
from toolhaft.testing.telemetry import SWITCHES

# A proxy on loopback would carry requests past the guard.
_NO_PROXY = {"NO_PROXY": "*", "no_proxy": "*"}
_DUMMY_KEYS = ("ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "OPENAI_API_KEY")
_FOLDERS = ("CREWAI_STORAGE_DIR", "DSPY_CACHEDIR", "TOOLHAFT_HOME")
# Each HTTP client would read every authority's certificate, which takes 30 ms. Nothing on loopback needs one.
_NO_CERTIFICATES = "SSL_CERT_DIR"
_UNSET = (
    "AGENTOPS_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "GEMINI_API_KEY",
    "OPENAI_API_BASE",
    "OPENAI_BASE_URL",
    "SSL_CERT_FILE",
    "TIKTOKEN_CACHE_DIR",
    "TOOLHAFT_STORE",
)
_refused = pytest.StashKey[list[str]]()


def pytest_configure(config: pytest.Config) -> None:
    """Runs before test modules are collected, and so before they import a framework."""
    stack = ExitStack()
    config.add_cleanup(stack.close)
    root = stack.enter_context(TemporaryDirectory(prefix="toolhaft-tests-", ignore_cleanup_errors=True))
    patch = stack.enter_context(pytest.MonkeyPatch.context())
    folders = {name: os.path.join(root, name.lower()) for name in _FOLDERS} | {_NO_CERTIFICATES: root}
    for name, value in (SWITCHES | _NO_PROXY | dict.fromkeys(_DUMMY_KEYS, "unused") | folders).items():
        patch.setenv(name, value)
    for name in _UNSET:
        patch.delenv(name, raising=False)
    config.stash[_refused] = stack.enter_context(loopback_only())


@pytest.fixture(autouse=True)
def _toolhaft_isolation(pytestconfig: pytest.Config) -> Iterator[None]:
    """Gives each test its own TOOLHAFT_HOME, and fails it if anything tried to leave the machine."""
    with (
        TemporaryDirectory(prefix="toolhaft-home-", ignore_cleanup_errors=True) as home,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("TOOLHAFT_HOME", home)
        yield
    refused = pytestconfig.stash[_refused]
    if hosts := sorted(set(refused)):
        refused.clear()
        pytest.fail(f"something tried to reach beyond loopback: {', '.join(hosts)}", pytrace=False)
