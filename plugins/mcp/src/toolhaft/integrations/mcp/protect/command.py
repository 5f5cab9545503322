"""`toolhaft mcp protect`"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Callable
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolhaft.cli import echo, note

if TYPE_CHECKING:
    from toolhaft.integrations.mcp.protect.entries import Entry
    from toolhaft.integrations.mcp.protect.files import SettingsFile
    from toolhaft.integrations.mcp.protect.spans import Edit

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("settings", type=_FILE)
@click.option("--policy", metavar="FILE", type=_FILE, multiple=True, help="Have each server enforce this policy file.")
@click.option("--approve", type=click.Choice(["store", "client"]), help="Where each server asks for approval.")
@click.option("--launcher", metavar="COMMAND", help="How the client starts Toolhaft. By default, by its whole path.")
@click.option("--dry-run", is_flag=True, help="Show the change, and write nothing.")
@click.option("--undo", is_flag=True, help="Unwrap the servers that this command wrapped. Later edits are kept.")
def protect(
    settings: Path, policy: tuple[Path, ...], approve: str | None, launcher: str | None, dry_run: bool, undo: bool
) -> None:
    """Put `toolhaft mcp wrap` in front of each server in a client's SETTINGS file."""
    from toolhaft.integrations.mcp.protect.entries import changing_options, wrapping
    from toolhaft.integrations.mcp.protect.files import SettingsFile

    if undo and (policy or approve or launcher):
        raise click.UsageError("--undo takes no --policy, --approve or --launcher")
    options, program = _options(policy, approve), _launcher(launcher)

    def wrap(entry: Entry) -> list[Edit]:
        if entry.options is not None:
            return changing_options(entry, options) if options else []
        return (
            [] if _is_served_by_us(entry, options) else wrapping(entry, program, [*_naming(entry, settings), *options])
        )

    try:
        if not (file := SettingsFile(settings)).entries:
            raise click.ClickException(f"{settings} lists no MCP server under mcpServers, servers or context_servers")
        _rewrite(file, _unwrapper(file) if undo else wrap, dry_run)
    except OSError as error:
        raise click.ClickException(f"cannot change {settings}: {error.strerror}") from None


def _options(policies: tuple[Path, ...], approve: str | None) -> list[str]:
    from toolhaft.plugins import require

    for path in policies:  # a mistake in one would stop every server
        require("toolhaft.policy", "toolhaft-policy").load_policy(path)
    options = [word for path in policies for word in ("--policy", os.path.abspath(path))]
    return options + (["--approve", approve] if approve else [])


def _launcher(given: str | None) -> list[str]:
    """A desktop client does not have the shell's PATH."""
    if given is None:
        script = shutil.which("toolhaft", path=sysconfig.get_path("scripts"))
        return [script] if script else [sys.executable, "-P", "-m", "toolhaft.cli"]
    try:
        words = [given] if os.path.isfile(given) else shlex.split(given, posix=os.name != "nt")
    except ValueError:
        words = []
    if not (words and "toolhaft" in os.path.basename(words[-1]).lower()):
        raise click.UsageError("--launcher must be a command that ends in toolhaft, such as 'uv run toolhaft'")
    return words


def _naming(entry: Entry, settings: Path) -> list[str]:
    """Pins are kept by name, and another file or project may have another server under the entry's."""
    place = sha256(ascii((os.path.realpath(settings), entry.table)).encode()).hexdigest()[:6]
    return ["--name", f"{entry.name}-{place}"]


def _is_served_by_us(entry: Entry, options: list[str]) -> bool:
    """Such a server asks for approval itself, and a wrapper would ask again."""
    from toolhaft.integrations.mcp.protect.entries import LeftAlone

    if entry.words_after("serve") is None:
        return False
    if options:
        raise LeftAlone("it runs `toolhaft mcp serve`; give it these options yourself")
    return True


def _unwrapper(file: SettingsFile) -> Callable[[Entry], list[Edit]]:
    from toolhaft.integrations.mcp.protect.entries import unwrapping

    plain: dict[tuple[object, ...], Entry] = {}
    for earlier in file.earlier_entries():
        if earlier.options is None:
            plain.setdefault((earlier.table, earlier.name), earlier)

    def unwrap(entry: Entry) -> list[Edit]:
        if (options := entry.options) is None:
            return []
        # It may have been renamed since. One that no copy shows unwrapped was wrapped by someone else.
        name = options[options.index("--name") + 1].rpartition("-")[0] if "--name" in options[:-1] else None
        before = plain.get((entry.table, name)) or plain.get((entry.table, entry.name))
        return unwrapping(entry, before) if before else []

    return unwrap


def _rewrite(file: SettingsFile, change: Callable[[Entry], list[Edit]], dry_run: bool) -> None:
    from toolhaft.approval import printable
    from toolhaft.integrations.mcp.protect.entries import LeftAlone, entries_in
    from toolhaft.integrations.mcp.protect.spans import edited, parse

    edits, problems = [], {}
    for number, entry in enumerate(file.entries):
        try:
            edits += change(entry)
        except LeftAlone as reason:
            problems[number] = reason
    text = edited(file.text, edits)
    for number, (old, new) in enumerate(zip(file.entries, entries_in(text, parse(text)), strict=True)):
        title = printable(f"{old.name} (in {old.table[1]})" if old.table[0] == "projects" else old.name)
        if number in problems:
            echo(f"{title}: left as it is, since {problems[number]}")
        elif old.raw(old.node) == new.raw(new.node):
            echo(f"{title}: unchanged, and {'guarded' if old.is_guarded else 'not guarded'}")
        else:
            echo(f"{title}:\n  - {printable(_outline(old))}\n  + {printable(_outline(new))}")
    if edits and not dry_run:
        echo(f"The old file is kept as {file.replace(text)}. Restart the client.")
        for name in {"TOOLHAFT_HOME", "TOOLHAFT_STORE"} & os.environ.keys():
            note(f"{name} is set here. The client needs it too, or its requests will be in another store.")
    else:
        echo("Nothing was written.")
    if problems:
        raise click.ClickException(f"{len(problems)} of the {len(file.entries)} servers could not be changed")


def _outline(entry: Entry) -> str:
    """How it starts. A server's own arguments, and all of a URL but its host, may be secret."""
    from toolhaft.integrations.mcp.config import URL_KEYS

    words = [str(each.value) for each in [entry.setting("command", *URL_KEYS), *entry.arguments] if each]
    after = entry.words_after("wrap") or []
    ours = words[: len(words) - len(after) + after.index("--") + 1] if "--" in after else []
    server, *rest = words[len(ours) :] or [""]
    if address := re.match(r"(\w+://)(?:[^/?#]*@)?([^/?#]*)", server):
        server = f"{address[1]}{address[2]}/..."
    elif "=" in server:  # a variable's default, or a setting in a command line
        server = "..."
    shown = [
        "..." if re.search(r":[/ ]|^--header=", word) or last == "--header" else word
        for last, word in pairwise(["", *ours])
    ]
    return " ".join([*shown, re.sub(r":-.*", "...", server), *(["..."] if rest else [])])
