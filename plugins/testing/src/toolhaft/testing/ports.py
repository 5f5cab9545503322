"""Ports for servers that cannot be handed a socket."""

import secrets
import socket
from contextlib import suppress

# Below the ports that systems give to outgoing connections, one of which could take it before the server does.
_PORTS = range(20_000, 32_000)


def free_port() -> int:
    """A loopback port on which nothing listens."""
    for _ in range(100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port := secrets.choice(_PORTS))):
            return port
    raise OSError("no free port on loopback")
