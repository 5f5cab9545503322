"""Starts the real command, and the servers to put behind it."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

HERE = Path(__file__).parent
TOOLHAFT = [sys.executable, "-m", "toolhaft.cli"]
WRAP = [*TOOLHAFT, "mcp", "wrap"]
LIBRARY = [sys.executable, str(HERE / "library.py")]
PLAIN = [sys.executable, "-S", str(HERE / "plain.py")]


@contextmanager
def listening(command, **env):
    """Gives the first URL that the program prints."""
    with (
        NamedTemporaryFile("a") as log,
        subprocess.Popen(command, env={**os.environ, **env}, stdout=log, stderr=log) as program,
    ):
        try:
            while not (found := re.search(r"http://127\.0\.0\.1:\d+\S*(?=\s)", printed := Path(log.name).read_text())):
                assert program.poll() is None, printed
                time.sleep(0.05)
            yield found[0]
        finally:
            program.terminate()
            try:
                program.wait(30)
            finally:
                program.kill()


def wrapped_over_http(*words, **env):
    return listening([*WRAP, "--port", "0", "--no-token", *words], **env)
