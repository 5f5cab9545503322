"""Writes docs/api.md from the source, and docs/frameworks.md from what each plugin declares.

With --check it writes nothing, and fails if either is out of date.
"""

import shutil
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe
from lint_imports import unpack
from projects import ROOT

NOTICE = "<!-- Written by `make docs`. -->"
CAPABILITIES = ROOT / "plugins/testing/src/toolhaft/testing/capabilities.toml"
COLUMNS = {
    "pause": "Pauses",
    "images": "Images",
    "files": "Files",
    "return_direct": "`return_direct`",
    "call_ids": "Call ids",
}
AGENTS = {
    "unsupported": "Both",
    "unsupported_without_helpers": "Exported tools alone",
    "unsupported_with_helpers": "With helpers",
}
Toml = dict[str, Any]
Member = griffe.Object | griffe.Alias


def frameworks_page() -> Iterator[str]:
    groups = tomllib.loads(CAPABILITIES.read_text("utf-8"))
    promises = groups["promise_3"] | groups["promise_7"] | groups["promise_8"]
    plugins = {}
    for agent in sorted(ROOT.glob("plugins/*/tests/user_agent.py")):
        if agent.with_name("test_conformance.py").exists():
            declared = agent.with_name("support.toml")
            plugins[agent.parents[1].name] = tomllib.loads(declared.read_text("utf-8") if declared.exists() else "")
    yield f"# Frameworks\n\n{NOTICE}\n"
    yield (
        "Each plugin passes the [conformance suite](testing.md#the-conformance-suite) through its framework's real "
        "agent loop, but for the gaps that it declares here. The model is scripted. Where a framework cannot pause, "
        "the model reads `pending`, or the port waits. `claude_agent` and `mcp` are driven by a small test host, as "
        "their real hosts are other programs. [Promises](security.md) 1, 2, 4, 5 and 6 have no exceptions.\n"
    )
    yield "## With exported tools alone\n"
    yield "This is an agent built as the framework's own docs build it, with no middleware, hook or wrapper of ours.\n"
    yield from support_table(plugins, "unsupported_without_helpers", groups, COLUMNS)
    yield "\n## With the plugin's helpers\n"
    yield "This is the agent that `toolhaft run` builds, with the helpers that the plugin's README recommends.\n"
    yield from support_table(plugins, "unsupported_with_helpers", groups, COLUMNS | {"compression": "Compression"})
    yield "\n## What each plugin relies on\n"
    yield (
        "Cut-off calls are checked on each wire, or provider's API, that is listed. A plugin that patches its "
        "framework, or reads its frames or private members, accepts no minor version past the newest that it has "
        "been tested with.\n"
    )
    yield "| Plugin | Wires | Patches or reads |\n|---|---|---|"
    for name, declared in plugins.items():
        wires = ", ".join(f"`{wire}`" for wire in declared.get("wires", ["openai_chat"]))
        yield f"| {name} | {wires} | {cell(declared.get('internals', 'Nothing private.'))} |"
    for name, declared in plugins.items():
        if rows := list(gap_rows(declared, promises | groups["optional"])):
            yield f"\n## {name}\n\n| Missing | In which agent | Why |\n|---|---|---|"
            yield from rows


def support_table(plugins: dict[str, Toml], own_gaps: str, groups: Toml, columns: dict[str, str]) -> Iterator[str]:
    promises = {f"Promise {number}": groups[f"promise_{number}"].keys() for number in (3, 7, 8)}
    yield f"| Plugin | {' | '.join([*promises, *columns.values()])} |"
    yield "|---" * (1 + len(promises) + len(columns)) + "|"
    for name, declared in plugins.items():
        gaps = declared.get("unsupported", {}) | declared.get(own_gaps, {})
        touched, partly = {gap.partition(" on ")[0] for gap in gaps}, f"[in part](#{name})"
        cells = [partly if touched & capabilities else "whole" for capabilities in promises.values()]
        cells += ["no" if column in gaps else partly if column in touched else "yes" for column in columns]
        yield f"| [{name}](../plugins/{name}/README.md) | {' | '.join(cells)} |"


def gap_rows(declared: Toml, meanings: dict[str, str]) -> Iterator[str]:
    for table, agent in AGENTS.items():
        for gap, reason in declared.get(table, {}).items():
            capability, _, place = gap.partition(" on ")
            yield f"| {meanings[capability]}{f', on {place}' if place else ''} | {agent} | {cell(reason)} |"


def api_page(package: griffe.Module) -> Iterator[str]:
    yield f"# API reference\n\n{NOTICE}\n"
    yield "Each public name stands once, under the shortest module that exports it. `help()` gives its whole docstring."
    seen: set[str] = set()
    for module in sorted(public_modules(package), key=lambda each: (each.path.count("."), each.path)):
        members = [module[str(name)] for name in module.exports or () if str(name) in module.members]
        new = [each for each in members if each.canonical_path not in seen]
        seen.update(each.canonical_path for each in new)
        if new:
            yield f"\n## {module.path}\n\n| Name | Is |\n|---|---|"
        for member in sorted(new, key=lambda each: each.name.lower()):
            yield row(member, member.name)
            if member.is_class:
                public = (each for each in member.members.values() if each.docstring and each.name[0] != "_")
                yield from (row(each, f"{member.name}.{each.name}") for each in public)


def public_modules(module: griffe.Module) -> Iterator[griffe.Module]:
    # In a framework's plugin only the package is public; its modules export names to each other.
    if module.exports and module.path.count(".") < 3:
        yield module
    for each in module.members.values():
        if isinstance(each, griffe.Module):
            yield from public_modules(each)


def row(member: Member, name: str) -> str:
    target = member.final_target if isinstance(member, griffe.Alias) else member
    if isinstance(target, griffe.Function | griffe.Class) and (target.is_function or target.parameters):
        name = f"{'async ' if 'async' in target.labels else ''}{name}({', '.join(parameters(target.parameters))})"
    elif isinstance(target, griffe.Class) and {"NamedTuple", "Struct"} & set(map(str, target.bases)):
        fields = (each for each in target.attributes.values() if "property" not in each.labels)
        name += f"({', '.join(each.name if each.value is None else f'{each.name}={each.value}' for each in fields)})"
    summary = target.docstring.value.partition("\n\n")[0] if target.docstring else ""
    return f"| `{cell(name)}` | {cell(summary)} |"


def parameters(declared: griffe.Parameters) -> Iterator[str]:
    kinds, starred = griffe.ParameterKind, False
    for each in declared:
        if each.kind is kinds.keyword_only and not starred:
            yield "*"
        starred = starred or each.kind in (kinds.keyword_only, kinds.var_positional)
        if each.kind in (kinds.var_positional, kinds.var_keyword):
            yield ("*" if each.kind is kinds.var_positional else "**") + each.name
        elif each.name not in ("self", "cls"):
            yield each.name if each.default is None else f"{each.name}={each.default}"


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        unpack(Path(scratch))
        for example in ROOT.glob("examples/*/src/toolhaft/integrations/*"):
            shutil.rmtree(Path(scratch, "toolhaft", "integrations", example.name))
        package = griffe.load("toolhaft", search_paths=[scratch], allow_inspection=False, try_relative_path=False)
        assert isinstance(package, griffe.Module)
        pages = {"api.md": list(api_page(package)), "frameworks.md": list(frameworks_page())}
    for name, lines in pages.items():
        path, text = ROOT / "docs" / name, "\n".join(lines) + "\n"
        if "--check" not in sys.argv:
            path.write_text(text, "utf-8")
        elif path.read_text("utf-8") != text:
            sys.exit(f"docs/{name} is out of date; run: make docs")


if __name__ == "__main__":
    main()
