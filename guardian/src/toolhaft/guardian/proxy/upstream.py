"""A provider's API, as the proxy reaches it."""

from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from toolhaft.errors import ConfigError
from toolhaft.guardian import wire


@dataclass(frozen=True)
class Upstream:
    provider: str
    url: str
    """With or without its `/v1`."""
    key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.username:
            raise ConfigError(f"the {self.provider} URL must be http or https, with no query or credentials")
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise ConfigError(f"the {self.provider} key holds a character that cannot go in a header")

    @cached_property
    def base(self) -> str:
        """What the endpoint's name is added to. A URL with no path gets `/v1`."""
        url = self.url.rstrip("/")
        return url if urlsplit(url).path and (self.provider == "openai" or url.endswith("/v1")) else f"{url}/v1"

    @cached_property
    def is_local(self) -> bool:
        return wire.is_loopback(urlsplit(self.url).hostname or "")

    @cached_property
    def forward_proxy(self) -> str | None:
        """From HTTPS_PROXY and its kin. Read once, where aiohttp would read them on each request."""
        parts = urlsplit(self.url)
        return None if self.is_local or proxy_bypass(parts.hostname or "") else getproxies().get(parts.scheme)

    @cached_property
    def credentials(self) -> dict[str, str]:
        if not self.key:
            return {}
        return {"x-api-key": self.key} if self.provider == "anthropic" else {"authorization": f"Bearer {self.key}"}
