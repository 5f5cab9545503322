"""Writes docs/api.md from the source, and docs/frameworks.md from what each plugin declares.

With --check it writes nothing, and fails if either is out of date.
"""

import shutil
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

import griffe
from lint_imports import unpack
from projects import ROOT

NOTICE = "<!-- Written by `make docs`. -->"
CAPABILITIES = ROOT / "plugins/testing/src/toolhaft/testing/capabilities.toml"
COLUMNS = {
    "pause": "Pauses",
    "compression": "Compression",
    "images": "Images",
    "files": "Files",
    "return_direct": "`return_direct`",
    "call_ids": "Call ids",
}
Member = griffe.Object | griffe.Alias


def frameworks_page() -> Iterator[str]:
    groups = tomllib.loads(CAPABILITIES.read_text("utf-8"))
    meanings = groups["promise_3"] | groups["promise_7"] | groups["optional"]
    gaps = {}
    for suite in sorted(ROOT.glob("plugins/*/tests/test_conformance.py")):
        if f'target = "{suite.parents[1].name}"' in suite.read_text("utf-8"):
            declared = suite.with_name("support.toml")
            text = declared.read_text("utf-8") if declared.exists() else ""
            gaps[suite.parents[1].name] = tomllib.loads(text).get("unsupported", {})
    yield f"# Frameworks\n\n{NOTICE}\n"
    yield (
        "Each plugin passes the [conformance suite](testing.md) through its framework's real agent loop, but for the "
        "gaps that it declares here. The model is scripted. The agent is the one that `toolhaft run` builds, with any "
        "middleware or hook that the plugin's README recommends: exported tools alone keep every promise about "
        "approval, but cannot change how a framework answers an invented name or broken JSON. Where a framework "
        "cannot pause, the model reads `pending`, or the port waits. `claude_agent` and `mcp` are driven by a small "
        "test host, as their real hosts are other programs.\n"
    )
    yield f"| Plugin | {' | '.join(COLUMNS.values())} | [Promises](security.md) 3 and 7 |"
    yield "|---" * (len(COLUMNS) + 2) + "|"
    for name, missing in gaps.items():
        cells = " | ".join("no" if column in missing else "yes" for column in COLUMNS)
        whole = missing.keys() <= groups["optional"].keys()
        yield f"| [{name}](../plugins/{name}/README.md) | {cells} | {'whole' if whole else f'[in part](#{name})'} |"
    for name, missing in gaps.items():
        if missing:
            yield f"\n## {name}\n\n| Missing | Why |\n|---|---|"
            yield from (f"| {meanings[capability]} | {cell(reason)} |" for capability, reason in missing.items())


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
