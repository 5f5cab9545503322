"""Runs strict mypy on the src folder of the current directory, against the packages of the given interpreter.

Most of mypy's time goes on the libraries that frameworks share, such as openai. Its cache knows a module by its
content, so environments pass theirs on to each other; each of the runs under way holds a different one.
"""

import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock, Timeout
from projects import ROOT


def check(python: str, cache: Path) -> int:
    options = [f"--config-file={ROOT}/mypy.ini", f"--cache-dir={cache}", f"--python-executable={python}"]
    command = [sys.executable, "-m", "mypy", *options, "src"]
    done = subprocess.run(command, env=os.environ | {"MYPYPATH": "src"}, stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="")
    if "[import-not-found]" in done.stdout:
        # The cache would go on missing a namespace package, such as opentelemetry, after it is installed.
        shutil.rmtree(cache, ignore_errors=True)
    return done.returncode


if __name__ == "__main__" and Path("src").is_dir():
    for number in itertools.count():
        cache = ROOT / ".tox" / "mypy" / str(number)
        try:
            with FileLock(cache.with_suffix(".lock"), blocking=False):
                sys.exit(check(sys.argv[1], cache))
        except Timeout:
            continue
