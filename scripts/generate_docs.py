"""Writes the two API references from the source, and the support table from what each plugin declares.

With --check it writes nothing, and fails if one is out of date, or a public name has no description.
"""

import shutil
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe
from api_reference import cell, reference_pages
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


def frameworks_page() -> Iterator[str]:
    groups = tomllib.loads(CAPABILITIES.read_text("utf-8"))
    promises = groups["promise_3"] | groups["promise_7"] | groups["promise_8"]
    plugins = {}
    for agent in sorted(ROOT.glob("plugins/*/tests/user_agent.py")):
        if agent.with_name("test_conformance.py").exists():
            file = agent.with_name("support.toml")
            plugins[agent.parents[1].name] = tomllib.loads(file.read_text("utf-8") if file.exists() else "")
            checks = agent.with_name("test_conformance.py").read_text("utf-8")
            plugins[agent.parents[1].name]["governs"] = "GovernedConformance" in checks
    yield f"# Frameworks\n\n{NOTICE}\n"
    yield (
        "Each plugin passes the [conformance suite](../extending/conformance.md) through its framework's real "
        "agent loop, but for the gaps that it declares here. The model is scripted. Where a framework cannot pause, "
        "the model reads `pending`, or the port waits. `claude_agent` and `mcp` are driven by a small test host, as "
        "their real hosts are other programs. [Promises](../concepts/security.md) 1, 2, 4, 5 and 6 have no "
        "exceptions.\n"
    )
    yield "## With exported tools alone\n"
    yield (
        "This is an agent built as the framework's own docs build it, with no middleware, hook or wrapper of ours. "
        "The last column says whether [`govern`](../guides/govern.md) takes the framework's own tools.\n"
    )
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
    yield f"| Plugin | {' | '.join([*promises, *columns.values(), 'Governs'])} |"
    yield "|---" * (2 + len(promises) + len(columns)) + "|"
    for name, declared in plugins.items():
        gaps = declared.get("unsupported", {}) | declared.get(own_gaps, {})
        touched, partly = {gap.partition(" on ")[0] for gap in gaps}, f"[in part](#{name})"
        cells = [partly if touched & capabilities else "whole" for capabilities in promises.values()]
        cells += ["no" if column in gaps else partly if column in touched else "yes" for column in columns]
        cells.append("yes" if declared["governs"] else "no")
        yield f"| [{name}](../../plugins/{name}/README.md) | {' | '.join(cells)} |"


def gap_rows(declared: Toml, meanings: dict[str, str]) -> Iterator[str]:
    for table, agent in AGENTS.items():
        for gap, reason in declared.get(table, {}).items():
            capability, _, place = gap.partition(" on ")
            yield f"| {meanings[capability]}{f', on {place}' if place else ''} | {agent} | {cell(reason)} |"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        unpack(Path(scratch))
        for example in ROOT.glob("examples/*/src/toolhaft/integrations/*"):
            shutil.rmtree(Path(scratch, "toolhaft", "integrations", example.name))
        package = griffe.load("toolhaft", search_paths=[scratch], allow_inspection=False, try_relative_path=False)
        assert isinstance(package, griffe.Module)
        pages = {**reference_pages(package, NOTICE), "frameworks.md": list(frameworks_page())}
    for name, lines in pages.items():
        path, text = ROOT / "docs" / "reference" / name, "\n".join(lines) + "\n"
        if "--check" not in sys.argv:
            path.write_text(text, "utf-8")
        elif path.read_text("utf-8") != text:
            sys.exit(f"docs/reference/{name} is out of date; run: make docs")


if __name__ == "__main__":
    main()
