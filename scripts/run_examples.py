"""Runs the ```python blocks of Markdown pages, with the interpreter that runs this file.

Each page gets a new process, an empty working folder and TOOLHAFT_HOME, no API keys, no telemetry and no network
beyond loopback. Its blocks run in order in one namespace, and may use `await` at the top level.
"""

import ast
import asyncio
import inspect
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

_BLOCK = re.compile(r"^[ \t]*(?P<fence>`{3,})(?P<language>\w*).*\n(?P<code>(?:.*\n)*?)[ \t]*(?P=fence)[ \t]*$", re.M)
_PAGE_SECONDS = 300


def blocks(page: Path) -> Iterator[str]:
    """Each Python block, behind blank lines that give it the page's line numbers."""
    text = page.read_text(encoding="utf-8")
    for found in _BLOCK.finditer(text):
        if found["language"] in ("python", "py"):
            yield "\n" * text.count("\n", 0, found.start("code")) + textwrap.dedent(found["code"])


def execute(page: Path) -> None:
    from toolhaft.testing import loopback_only, switch_off_telemetry

    switch_off_telemetry()
    # Pages about tracing need the SDK, which sends nothing until it is given an exporter.
    os.environ.pop("OTEL_SDK_DISABLED", None)
    module = sys.modules["example"] = ModuleType("example")
    module.__file__ = str(page)
    sys.path.insert(0, os.getcwd())
    with loopback_only() as refused, asyncio.Runner() as runner:
        for block in blocks(page):
            code = compile(block, page, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.iscoroutine(outcome := eval(code, vars(module))):
                runner.run(outcome)
    if refused:
        sys.exit(f"the examples tried to reach {', '.join(refused)}")


def passes(page: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        env = {name: value for name, value in os.environ.items() if not name.endswith(("_API_KEY", "TOOLHAFT_STORE"))}
        env["TOOLHAFT_HOME"] = os.path.join(folder, "toolhaft-home")
        command = [sys.executable, "-I", os.path.abspath(__file__), "--page", str(page.resolve())]
        done = subprocess.run(command, cwd=folder, env=env, input=b"", capture_output=True, timeout=_PAGE_SECONDS)
    if done.returncode:
        print(f"FAILED {page}\n{(done.stdout + done.stderr).decode(errors='replace')}")
    return not done.returncode


def main(paths: list[Path]) -> None:
    pages = [page for path in paths for page in (sorted(path.rglob("*.md")) if path.is_dir() else [path])]
    outcomes = [passes(page) for page in pages if any(blocks(page))]
    if outcomes:
        print(f"pages: {sum(outcomes)} passed, {outcomes.count(False)} failed")
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--page"]:
        execute(Path(sys.argv[2]))
    else:
        main([Path(each) for each in sys.argv[1:]])
