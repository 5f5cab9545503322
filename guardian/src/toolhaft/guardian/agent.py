"""A proxy, and an agent that is routed through it."""

from __future__ import annotations

import os
import ssl
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import httpx2

from toolhaft.errors import ConfigError
from toolhaft.guardian import providers, routing
from toolhaft.guardian.definition import Definition
from toolhaft.guardian.errors import InvalidDefinition, ProxyUnreachable
from toolhaft.guardian.keys import checked_name
from toolhaft.guardian.transport import Link, SigningTransport, raise_refusal
from toolhaft.guardian.wire import DEFAULT_PORT

_Bound = TypeVar("_Bound")
_TIMEOUT = httpx2.Timeout(600, connect=5)


class Guardian:
    """The proxy at `url`, else at `TOOLHAFT_GUARDIAN_URL`, else at the proxy's default address.

    `keys` is the folder of agents' key files, if not the state folder's. `tls` verifies an https proxy.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        keys: str | os.PathLike[str] | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        if not isinstance(url, str | None):
            raise ConfigError(f"a proxy is given as a Guardian or as its URL in text, not as {type(url).__name__}")
        self.url = _origin(url or os.environ.get("TOOLHAFT_GUARDIAN_URL") or f"http://127.0.0.1:{DEFAULT_PORT}")
        self.keys = None if keys is None else Path(keys).expanduser()
        self.tls = tls

    def agent(self, name: str, definition: Definition | None = None, **fields: Any) -> Agent:
        """The agent enrolled as `name`, described by `definition` or by `Definition`'s own arguments."""
        if definition is not None and fields:
            raise TypeError(f"give either a definition or its fields, not both (got {', '.join(fields)})")
        agent = Agent(self, name)
        agent.definition = definition or Definition(**fields)
        return agent

    def __repr__(self) -> str:
        return f"Guardian({self.url!r})"


def as_guardian(given: Guardian | str | None) -> Guardian:
    """The proxy that a `guardian=` argument names."""
    return given if isinstance(given, Guardian) else Guardian(given)


def _origin(text: str) -> str:
    try:
        url = httpx2.URL(text.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    bare = url.raw_path.rstrip(b"/") in (b"", b"/v1") and not url.userinfo
    if url.scheme not in ("http", "https") or not url.host or not bare:
        raise ConfigError(f"a proxy's URL is a scheme, a host and a port, such as http://127.0.0.1:{DEFAULT_PORT}")
    return f"{url.scheme}://{url.netloc.decode()}"


class Agent:
    """A name, its definition, and the clients that sign as it. `Guardian.agent` makes one."""

    definition: Definition

    def __init__(self, guardian: Guardian, name: str) -> None:
        self.guardian = guardian
        self.name = checked_name(name)
        self._link = Link(self)

    @cached_property
    def id(self) -> str:
        """The id of its definition."""
        return self.definition.id(self.name)

    @property
    def base_url(self) -> str:
        """The base URL for an OpenAI client that is built on `httpx_client()`."""
        return f"{self.guardian.url}/v1"

    def register(self) -> str:
        """Give the proxy the definition, and return its id. The first call does this too, if nothing has."""
        try:
            raise_refusal(self._link.run(self._link.registration()))
        except httpx2.TransportError as error:
            raise ProxyUnreachable(f"cannot register {self.name!r} at {self.guardian.url}: {error}") from None
        return self.id

    def bind(self, model: _Bound) -> _Bound:
        """A copy of a LangChain model, or of an OpenAI or Anthropic client, that signs as this agent."""
        routed: _Bound = routing.route(model, self)
        if named := providers.model_name(providers.unbound(routed)[0]):
            described = [(each["provider"], each["model"]) for each in self.definition.document(self.name)["models"]]
            if named not in described:
                raise InvalidDefinition(
                    f"the definition of {self.name!r} has no model {':'.join(named)}; add it to models="
                )
        return routed

    def httpx_client(self) -> httpx2.Client:
        """An HTTP client whose requests go to the proxy, signed as this agent."""
        transport = SigningTransport(self._link, raising=False)
        return httpx2.Client(base_url=self.guardian.url, transport=transport, timeout=_TIMEOUT)

    def httpx_async_client(self) -> httpx2.AsyncClient:
        """The async twin of `httpx_client`. It works on any number of event loops."""
        transport = SigningTransport(self._link, raising=False)
        return httpx2.AsyncClient(base_url=self.guardian.url, transport=transport, timeout=_TIMEOUT)

    @cached_property
    def _provider_clients(self) -> tuple[httpx2.Client, httpx2.AsyncClient]:
        transport = SigningTransport(self._link, raising=True)
        return httpx2.Client(transport=transport), httpx2.AsyncClient(transport=transport)

    def __repr__(self) -> str:
        return f"<Agent {self.name} at {self.guardian.url}>"
