"""Starts the real command, and the servers to put behind it."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
TOOLHAFT = [sys.executable, "-m", "toolhaft.cli"]
WRAP = [*TOOLHAFT, "mcp", "wrap"]
LIBRARY = [sys.executable, str(HERE / "library.py")]
PLAIN = [sys.executable, "-S", str(HERE / "plain.py")]


@contextmanager
def listening(command, **env):
    """Gives the first URL that the program prints on standard error."""
    with subprocess.Popen(command, env={**os.environ, **env}, stderr=subprocess.PIPE, text=True) as program:
        try:
            printed = ""
            while not (found := re.search(r"http://127\.0\.0\.1:\d+\S*", printed)):
                printed += (line := program.stderr.readline())
                assert line, printed
            yield found[0]
        finally:
            program.terminate()
            try:
                program.communicate(timeout=30)
            finally:
                program.kill()


def wrapped_over_http(*words, **env):
    return listening([*WRAP, "--port", "0", "--no-token", *words], **env)
