"""The API references, one for users and one for plugin authors, from each package's `__all__` and docstrings."""

from collections.abc import Iterator

import griffe

Member = griffe.Object | griffe.Alias

# What these export, and `toolhaft` itself does not, is for those who write plugins.
PLUGIN_MODULES = {f"toolhaft.{name}" for name in ("cli", "execution", "plugins", "schema", "store", "tools")}
# Names that stand on the other page than their module's.
FOR_USERS = {"Failure", "Grant", "Grants", "Place", "Progress", "Status", "Store", "Tool", "Verdict", "state_folder"}
FOR_PLUGINS = {"AgentRun", "IntegrationBase", "bind_context", "hookimpl"}
OPENINGS = {
    "api.md": ("API reference", "These are the names that a program uses; [plugin authors](plugin-api.md) have more."),
    "plugin-api.md": ("API reference for plugin authors", "A plugin may use these, and the [users' names](api.md)."),
}


def reference_pages(package: griffe.Module, notice: str) -> dict[str, list[str]]:
    """The lines of each page. It exits if a public name has no docstring."""
    usage = "Each name stands once, under the shortest module that exports it. `help()` gives its whole docstring."
    pages = {name: [f"# {title}\n\n{notice}\n\n{opening} {usage}"] for name, (title, opening) in OPENINGS.items()}
    seen: set[str] = set()
    undescribed = []
    for module in sorted(public_modules(package), key=lambda each: (each.path.count("."), each.path)):
        members = [module[str(name)] for name in module.exports or () if str(name) in module.members]
        new = sorted((each for each in members if each.canonical_path not in seen), key=lambda each: each.name.lower())
        seen.update(each.canonical_path for each in new)
        undescribed += [each.canonical_path for each in new if not each.docstring]
        for name, lines in pages.items():
            if rows := [line for each in new if page_of(module, each) == name for line in rows_of(each)]:
                lines += [f"\n## {module.path}\n\n| Name | Is |\n|---|---|", *rows]
    if undescribed:
        raise SystemExit("These public names have no docstring:\n" + "\n".join(undescribed))
    return pages


def page_of(module: griffe.Module, member: Member) -> str:
    if module.path in PLUGIN_MODULES:
        return "api.md" if member.name in FOR_USERS else "plugin-api.md"
    is_for_plugins = module.path == "toolhaft.testing.conformance" or (
        module.path == "toolhaft" and member.name in FOR_PLUGINS
    )
    return "plugin-api.md" if is_for_plugins else "api.md"


def rows_of(member: Member) -> Iterator[str]:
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
