"""Refuses every connection and name look-up beyond loopback that goes through Python's `socket`."""

from __future__ import annotations

import ipaddress
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


class NetworkRefused(ConnectionRefusedError):
    """A test tried to reach another machine."""


def _as_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_local(host: str) -> bool:
    address = _as_address(host)
    return (address.is_loopback or address.is_unspecified) if address else host.lower() in ("", "localhost")


@contextmanager
def loopback_only() -> Iterator[list[str]]:
    """Gives the list of refused hosts, since telemetry code swallows its errors."""
    refused: list[str] = []

    def check(given: str | bytes | None, lookup: bool) -> None:
        host = given.decode() if isinstance(given, bytes) else given or ""
        # Looking up a literal address, or this machine's name, reaches nobody.
        if not (_is_local(host) or (lookup and (_as_address(host) or host == socket.gethostname()))):
            refused.append(host)
            raise NetworkRefused(f"tests may reach only loopback, not {host!r}")

    def guard_method(method: Callable[..., Any]) -> Callable[..., Any]:
        def guarded(self: socket.socket, *args: Any) -> Any:
            if self.family in (socket.AF_INET, socket.AF_INET6) and args and isinstance(args[-1], tuple):
                check(args[-1][0], lookup=False)
            return method(self, *args)

        return guarded

    def guard_lookup(function: Callable[..., Any]) -> Callable[..., Any]:
        def guarded(host: str | bytes | None, *args: Any, **options: Any) -> Any:
            check(host, lookup=True)
            return function(host, *args, **options)

        return guarded

    from unittest.mock import patch  # it loads asyncio, which the scripted model does not need

    with ExitStack() as stack:
        for name in ("connect", "connect_ex", "sendto"):
            stack.enter_context(patch.object(socket.socket, name, guard_method(getattr(socket.socket, name))))
        for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
            stack.enter_context(patch.object(socket, name, guard_lookup(getattr(socket, name))))
        yield refused
