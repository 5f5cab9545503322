import io
import sys
import textwrap
from typing import NamedTuple

import pytest

from toolhaft.cli import main
from toolhaft.plugins import discovery

TOOLS = '''
from pathlib import Path

from toolhaft import tool

print("loading")


@tool(confirm=lambda args: args.amount > 100)
def refund(order_id: str, amount: float) -> str:
    """Refund an order.

    The money goes back to the card.
    """
    with Path("refunds.txt").open("a") as ledger:
        ledger.write(f"{order_id} {amount}\\n")
    return f"refunded {amount}"


@tool
def say(text: str) -> str:
    """Repeat [bold]text[/nothing] \\x1b[2J"""
    print("saying")
    return text


@tool
def crash() -> str:
    raise RuntimeError("the \\x1b[2J database is down")
'''


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def error(self):
        """The one line that reports a failure."""
        assert self.code != 0
        assert "Traceback" not in self.err
        last = self.err.splitlines()[-1]
        assert last.startswith("error: ")
        return last


@pytest.fixture
def toolhaft(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that holds tools.py."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    (tmp_path / "tools.py").write_text(TOOLS)

    def run(*arguments, typed=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as exited:
            main(arguments, prog_name="toolhaft")
        return Ran(exited.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays out a distribution of one module as an installer would."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setattr(discovery, "_loaded", {})

    def lay_out(name, code="", *, version="1.0", requires=(), groups=()):
        info = site / f"{name}-{version}.dist-info"
        info.mkdir()
        headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requires)]
        (info / "METADATA").write_text("\n".join(["Metadata-Version: 2.1", *headers]))
        (info / "entry_points.txt").write_text("".join(f"[{group}]\n{name} = {name}\n" for group in groups))
        (site / f"{name}.py").write_text(textwrap.dedent(code))
        sys.modules.pop(name, None)
        monkeypatch.syspath_prepend(site)  # for the caches that it clears
        discovery._entry_points.cache_clear()

    yield lay_out
    discovery._entry_points.cache_clear()
