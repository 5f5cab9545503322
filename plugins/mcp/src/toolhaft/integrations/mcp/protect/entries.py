"""Wraps and unwraps one server's entry, as edits to the text of its file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PureWindowsPath

from toolhaft.integrations.mcp.config import TYPE_KEYS, URL_KEYS, is_sse
from toolhaft.integrations.mcp.protect.spans import Edit, Node, adding_after, gap_before, quoted, removing, replacing

_TABLES = (
    ("mcpServers",),  # Claude Desktop, Claude Code, Cursor, Windsurf, Cline, Gemini CLI
    ("servers",),  # VS Code's mcp.json
    ("mcp", "servers"),  # VS Code's settings.json
    ("context_servers",),  # Zed
)
# The client acts on these itself, and would no longer once the entry is a command.
_OWN_LOGIN = ("oauth", "auth", "authProviderType", "headersHelper")
_HEADER_OPTION = "--header-env"
_URL_VARIABLE = "TOOLHAFT_URL"


class LeftAlone(Exception):
    """Why an entry was not changed."""


@dataclass
class Entry:
    text: str
    """The whole file."""
    table: tuple[str, ...]
    """The path of the object that it is in."""
    name: str
    node: Node

    def setting(self, *names: str) -> Node | None:
        """The first of these that is set."""
        found = (self.node.members.get(name) for name in names)
        return next((each for each in found if each and each.value not in (None, "")), None)

    @property
    def arguments(self) -> list[Node]:
        return args.children if (args := self.setting("args")) and args.value == [] else []

    @property
    def options(self) -> list[str] | None:
        """What it gives to `toolhaft mcp wrap` before `--`, or None if it does not run that."""
        words = self.words_after("wrap")
        return words[: words.index("--")] if words and "--" in words else words

    @property
    def is_guarded(self) -> bool:
        return self.options is not None or self.words_after("serve") is not None

    def words_after(self, command: str) -> list[str] | None:
        """What follows `toolhaft mcp COMMAND` in its command line, if that is there."""
        words = [str(each.value) for each in [self.setting("command"), *self.arguments] if each]
        for at in range(1, len(words)):
            if words[at : at + 2] == ["mcp", command] and "toolhaft" in PureWindowsPath(words[at - 1]).name.lower():
                return words[at + 2 :]
        return None

    def raw(self, node: Node) -> str:
        return self.text[node.start : node.end]


def entries_in(text: str, root: Node) -> Iterator[Entry]:
    projects = root.members["projects"].members if "projects" in root.members else {}  # in Claude Code's own file
    for path in (*_TABLES, *[("projects", folder, "mcpServers") for folder in projects]):
        members = projects if path[0] == "projects" else root.members
        for key in path[path[0] == "projects" :]:
            members = members[key].members if key in members else {}
        yield from (Entry(text, path, name, node) for name, node in members.items())


def wrapping(entry: Entry, launcher: Sequence[str], options: Sequence[str]) -> list[Edit]:
    command, url = entry.setting("command"), entry.setting(*URL_KEYS)
    words = [*launcher[1:], "mcp", "wrap", *options]
    if command and not url and isinstance(command.value, str):
        return _wrapping_command(entry, command, launcher[0], words)
    if url and not command and isinstance(url.value, str):
        return _wrapping_url(entry, url, launcher[0], words)
    raise LeftAlone("it needs either a command or a url, as text")


def _wrapping_command(entry: Entry, command: Node, program: str, words: list[str]) -> list[Edit]:
    args = entry.node.members.get("args")
    if args and args.value not in ([], None):
        raise LeftAlone("its args must be a list")
    if not entry.arguments and re.search(r"\s-|^[\w.-]+\s", str(command.value)):
        raise LeftAlone("its command is a whole command line; give the program alone, and the rest as args")
    items = [*map(quoted, [*words, "--"]), entry.raw(command)]
    if entry.arguments:
        separator, at = f",{gap_before(entry.text, entry.arguments[0])}", entry.arguments[0].start
        listing = Edit(at, at, separator.join([*items, ""]))
    elif args and args.value == []:
        listing = Edit(args.start + 1, args.start + 1, ", ".join(items))
    else:
        whole = f"[{', '.join(items)}]"
        listing = replacing(args, whole) if args else adding_after(entry.text, command, "args", whole)
    return [replacing(command, quoted(program)), listing]


def _wrapping_url(entry: Entry, url: Node, program: str, words: list[str]) -> list[Edit]:
    """The URL and the headers move to the environment, since anyone on the machine can read a process's arguments."""
    kind, headers = entry.setting(*TYPE_KEYS), entry.setting("headers")
    env = headers or entry.node.members.get("env")
    if any(entry.node.members[key].value not in (None, False) for key in _OWN_LOGIN if key in entry.node.members):
        raise LeftAlone("the client logs in to it with settings of its own; remove those, and use `toolhaft mcp login`")
    if not re.match(r"(?i)https?://|\$", str(url.value)):
        raise LeftAlone("its url is not http or https")
    if kind and not re.search("http|sse|remote", str(kind.value), re.IGNORECASE):
        raise LeftAlone("its type is neither http nor sse")
    if "args" in entry.node.members or (env and env.value != {}) or (headers and "env" in entry.node.members):
        raise LeftAlone("a server with a url takes no args or env, and its headers must be an object")
    if sum(bool(entry.setting(key)) for key in URL_KEYS) > 1:
        raise LeftAlone("it has more than one url")
    edits = [replacing(kind, quoted("stdio"))] if kind else []
    words += ["--sse"] if is_sse(str(kind.value) if kind else "", str(url.value)) else []
    if headers:
        edits.append(_renaming(headers, "env"))
        for number, (name, header) in enumerate(headers.members.items(), 1):
            variable = f"TOOLHAFT_HEADER_{number}_{re.sub('[^A-Z0-9]', '_', name.upper())}"
            words += [_HEADER_OPTION, f"{name}={variable}"]
            edits.append(_renaming(header, variable))
    listed = f"[{', '.join(map(quoted, [*words, '--', f'env:{_URL_VARIABLE}']))}]"
    edits += [_renaming(url, "command"), replacing(url, quoted(program)), adding_after(entry.text, url, "args", listed)]
    moved = f"{quoted(_URL_VARIABLE)}: {entry.raw(url)}"
    if env:
        return [*edits, Edit(env.start + 1, env.start + 1, f"{moved}," if env.children else moved)]
    return [*edits, adding_after(entry.text, url, "env", f"{{{moved}}}")]


def changing_options(entry: Entry, options: Sequence[str]) -> list[Edit]:
    """Give a wrapped entry these pairs of option and value, in place of any that it has for the same options."""
    words, end, wanted = entry.arguments, _separator(entry), list(zip(options[::2], options[1::2], strict=True))
    places = [at for at in range(end - 1) if words[at].value in options[::2]]
    if [(words[at].value, words[at + 1].value) for at in places] == wanted:
        return []
    separator = f",{gap_before(entry.text, words[end])}"
    added = Edit(words[end].start, words[end].start, separator.join([*map(quoted, options), ""]))
    return [*[_without_items(entry, at, at + 2) for at in places], added]


def unwrapping(entry: Entry, before: Entry) -> list[Edit]:
    """The entry as it now is, less the wrapper. `before` gives only what wrapping hid: how the entry was spelled."""
    command, args, end = entry.node.members["command"], entry.node.members["args"], _separator(entry)
    target, rest = entry.arguments[end + 1], entry.arguments[end + 2 :]
    moved = _moved_url(entry, str(target.value))
    edits = [replacing(command, entry.raw(moved or target))]
    if not rest and (moved or re.match("(?i)https?://", str(target.value))):
        return [*edits, *removing(entry.text, entry.node, args), *_as_remote(entry, before, moved)]
    if rest:
        return [*edits, _without_items(entry, 0, end + 2)]
    if not (old := before.node.members.get("args")):
        return [*edits, *removing(entry.text, entry.node, args)]
    if old.value is None:
        return [*edits, replacing(args, "null")]
    return [*edits, Edit(entry.arguments[0].start, target.end if target.comma is None else target.comma + 1, "")]


def _moved_url(entry: Entry, target: str) -> Node | None:
    if not target.startswith("env:"):
        return None
    if (env := entry.setting("env")) and (url := env.members.get(target.removeprefix("env:"))):
        return url
    raise LeftAlone("its env lacks the variable that holds its URL")


def _as_remote(entry: Entry, before: Entry, moved_url: Node | None) -> list[Edit]:
    edits = [_renaming(entry.node.members["command"], next(filter(before.setting, URL_KEYS), "url"))]
    if kind := entry.setting(*TYPE_KEYS):
        old = before.setting(*TYPE_KEYS)
        edits.append(replacing(kind, before.raw(old) if old and old.value != "stdio" else quoted("http")))
    options, env = entry.options or [], entry.setting("env")
    pairs = [value.partition("=") for option, value in pairwise(options) if option == _HEADER_OPTION]
    headers = {variable: name for name, _, variable in pairs}
    if env is None:
        return edits
    others = {name: each for name, each in env.members.items() if each is not moved_url}
    if headers or before.setting("headers"):
        if others.keys() - headers.keys():
            raise LeftAlone("its env has variables that are not headers; remove those first")
        edits += [_renaming(env, "headers"), *[_renaming(each, headers[name]) for name, each in others.items()]]
    elif not (others or before.setting("env")):
        return [*edits, *removing(entry.text, entry.node, env)]
    return [*edits, *removing(entry.text, env, moved_url)] if moved_url else edits


def _separator(entry: Entry) -> int:
    after = entry.words_after("wrap") or []
    if "--" not in after[:-1]:
        raise LeftAlone("its args have no -- before the server")
    return len(entry.arguments) - len(after) + after.index("--")


def _without_items(entry: Entry, first: int, kept: int) -> Edit:
    """Remove arguments up to the one at `kept`, but not the comments among them."""
    items = entry.arguments[first : kept + 1]
    gaps = [entry.text[(each.comma or each.end) + 1 : after.start] for each, after in pairwise(items)]
    return Edit(items[0].start, items[-1].start, "".join(gap.lstrip() for gap in gaps))


def _renaming(member: Node, name: str) -> Edit:
    return replacing(member.key or member, quoted(name))
