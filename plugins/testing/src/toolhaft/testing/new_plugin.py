"""`toolhaft new-plugin`"""

import keyword
import re
from importlib.metadata import version
from pathlib import Path
from string import Template

import click

from toolhaft import hookimpl
from toolhaft.cli import echo
from toolhaft.plugins import plugin_names

_TEMPLATES = Path(__file__).with_name("template")
_PACKAGE = "src/toolhaft/integrations/$name"
_FILES = (
    "pyproject.toml",
    "README.md",
    "CHANGELOG.md",
    f"{_PACKAGE}/__init__.py",
    f"{_PACKAGE}/agent.py",
    f"{_PACKAGE}/framework.py",
    f"{_PACKAGE}/governed.py",
    f"{_PACKAGE}/tools.py",
    f"{_PACKAGE}/py.typed",
    "tests/conftest.py",
    "tests/support.toml",
    "tests/test_conformance.py",
    "tests/test_gate.py",
    "tests/user_agent.py",
)


@hookimpl
def register_commands(cli: click.Group) -> None:
    cli.add_command(new_plugin)


@click.command("new-plugin")
@click.argument("name")
@click.option("--folder", type=click.Path(path_type=Path), help="Where to write it. By default ./toolhaft-NAME.")
def new_plugin(name: str, folder: Path | None) -> None:
    """Write a framework plugin that already passes the conformance suite."""
    name = name.replace("-", "_")
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name) or keyword.iskeyword(name):
        raise click.UsageError("NAME is lower-case letters, digits and underscores, and can be imported in Python.")
    if name in plugin_names():
        raise click.ClickException(f"a plugin named {name!r} is installed already; choose another name")
    distribution = f"toolhaft-{name.replace('_', '-')}"
    folder = folder or Path(distribution)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise click.ClickException(f"{folder} exists and is not an empty folder")
    major, minor = map(int, version("toolhaft").split(".")[:2])
    values = {
        "name": name,
        "Name": name.title().replace("_", ""),
        "distribution": distribution,
        "core_range": f">={major}.{minor},<{major + 1 if major else f'0.{minor + 1}'}",
    }
    for place in _FILES:
        path = folder / Template(place).substitute(values)
        path.parent.mkdir(parents=True, exist_ok=True)
        template = (_TEMPLATES / f"{path.name}.tmpl").read_text(encoding="utf-8")
        path.write_text(Template(template).substitute(values), encoding="utf-8")
    echo(f"Wrote {folder}. Its README.md says how to install and test it, and what to change.")
