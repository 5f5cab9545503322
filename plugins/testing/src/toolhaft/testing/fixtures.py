"""The pytest plugin. Each fixture acts only on a test that asks for it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from toolhaft.testing.approver import RecordingApprover
from toolhaft.testing.services import unavailable

if TYPE_CHECKING:
    from collections.abc import Iterator

    from toolhaft.store import Store
    from toolhaft.testing.identity import IdentityProvider
    from toolhaft.testing.postgres import PostgresServer


@pytest.fixture
def toolhaft_store(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Iterator[Store]:
    """An empty store that is the default one for this test, and for the processes that it starts."""
    from toolhaft.store import open_store

    monkeypatch.setenv("TOOLHAFT_HOME", str(tmp_path_factory.mktemp("toolhaft")))
    monkeypatch.delenv("TOOLHAFT_STORE", raising=False)
    store = open_store()
    yield store
    store.close()


@pytest.fixture
def toolhaft_approver(toolhaft_store: Store) -> RecordingApprover:
    """A port that records each request and approves it, unless `will` has queued another answer."""
    return RecordingApprover()


@pytest.fixture
def toolhaft_instant_retries(monkeypatch: pytest.MonkeyPatch) -> None:
    """Retries do not wait."""
    monkeypatch.setattr("toolhaft.execution.switches.instant_retries", True)


@pytest.fixture
def toolhaft_reraise(monkeypatch: pytest.MonkeyPatch) -> None:
    """An unexpected exception leaves the executor, in place of a result that hides it."""
    monkeypatch.setattr("toolhaft.execution.switches.reraise", True)


@pytest.fixture(scope="session")
def toolhaft_postgres() -> Iterator[PostgresServer]:
    """A PostgreSQL server on loopback. Its `new_schema()` gives the URL of an empty store."""
    from toolhaft.testing.postgres import PostgresServer

    try:
        server = PostgresServer()
    except FileNotFoundError as missing:
        unavailable(str(missing))
    with server:
        yield server


@pytest.fixture(scope="session")
def toolhaft_identity_provider(tmp_path_factory: pytest.TempPathFactory) -> Iterator[IdentityProvider]:
    """A real OpenID Connect provider on loopback, with the users alice, bob and carol. It needs Node and npm."""
    from toolhaft.testing.identity import IdentityProvider

    with IdentityProvider(tmp_path_factory.mktemp("identity")) as provider:
        yield provider
