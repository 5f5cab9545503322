"""Starts the real command, and talks to servers."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import wraps
from pathlib import Path

HERE = Path(__file__).parent
SERVE = [sys.executable, "-m", "toolhaft.cli", "mcp", "serve"]
SHOP = str(HERE / "shop.py")
FOREIGN = [sys.executable, "-S", str(HERE / "foreign.py")]
TOKEN = "token-5d1e"


def in_loop(test):
    @wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 120))

    return run


def kind(answer):
    return json.loads(answer.content[0].text)["error"]["kind"] if answer.is_error else None


@contextmanager
def served_over_http(*options, token=TOKEN):
    """Gives the URL, and the server's standard error."""
    command = [*SERVE, SHOP, "--http", "--port", "0", *options]
    env = {**os.environ, "TOOLHAFT_MCP_TOKEN": token}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.stderr.readline().split()[-1], server.stderr
        finally:
            server.kill()
