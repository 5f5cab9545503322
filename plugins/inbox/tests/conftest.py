import socket
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import uvicorn

from toolhaft import open_store
from toolhaft.inbox import OpenIdProvider, Reviewers, create_app
from toolhaft.testing.ports import free_port

pytest_plugins = ["toolhaft.testing.isolation"]


@pytest.fixture
def store(request, tmp_path):
    """On SQLite, unless the test asks for "postgres"."""
    postgres = getattr(request, "param", None) == "postgres" and request.getfixturevalue("toolhaft_postgres")
    store = open_store(postgres.new_schema() if postgres else tmp_path / "store.db")
    yield store
    store.close()


@contextmanager
def serving(app, port=0):
    # A page's last wait for events would hold up the end of each test for a second.
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0))
    app.state.is_stopping = lambda: server.should_exit
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve(store):
    with ExitStack() as stack:
        yield lambda app: stack.enter_context(serving(app))


@pytest.fixture
def inbox(store, serve):
    return serve(create_app(store))


@pytest.fixture
def client_for(store, inbox):
    with ExitStack() as stack:

        def client_for(name, url=inbox, **limits):
            headers = {"Authorization": f"Bearer {Reviewers(store).add(name, **limits)}"}
            return stack.enter_context(httpx.Client(base_url=url, headers=headers, timeout=60, verify=False))

        yield client_for


@pytest.fixture
def client(client_for):
    return client_for("lead")


@pytest.fixture
def sso_inbox(store, toolhaft_identity_provider):
    """The URL of an inbox at which carol, and nobody else among the provider's own users, may sign in."""
    provider = toolhaft_identity_provider
    oidc = OpenIdProvider(provider.issuer, provider.client_id, provider.client_secret, name_claim="sub")
    port = free_port()
    with serving(create_app(store, url=f"http://127.0.0.1:{port}", oidc=oidc), port) as url:
        provider.allow_redirect(f"{url}/")
        yield url
