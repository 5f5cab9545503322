"""Finds each use that one distribution makes of another's private modules or names.

A name is public if it is in the `__all__` of a package, or of a module directly under one of ours, such as
`toolhaft.compression.testing`. Those are the modules of the API reference. Each class in `toolhaft.errors` is public
too.
"""

import ast
import csv
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import resolve_name
from pathlib import Path

_IMPORTERS = ("require", "import_module")


@dataclass(frozen=True)
class Module:
    name: str
    is_package: bool
    owner: str | None
    tree: ast.Module

    @property
    def public_names(self) -> list[str]:
        if self.name == "toolhaft.errors":
            return [each.name for each in self.tree.body if isinstance(each, ast.ClassDef) and each.name[0] != "_"]
        if self.is_package or self.name.count(".") < 3:
            for statement in self.tree.body:
                match statement:
                    case ast.Assign([ast.Name("__all__")], names) | ast.AnnAssign(ast.Name("__all__"), _, names) if (
                        names
                    ):
                        return list(ast.literal_eval(names))
        return []


def private_imports(folder: Path) -> Iterator[str]:
    """Describes each such use among the wheels that are unpacked in `folder`."""
    modules = {each.name: each for each in _modules(folder)}
    for user in modules.values():
        for line, path in sorted(set(_uses(user))):
            # The longest start of the path that is a module, and the name that is taken from it.
            parts = path.split(".")
            length = next((n for n in range(len(parts), 0, -1) if ".".join(parts[:n]) in modules), 0)
            used = modules.get(".".join(parts[:length]))
            if used and used.owner != user.owner and not _is_public(used, parts[length : length + 1]):
                yield f"{user.name}:{line} uses {'.'.join(parts[: length + 1])}, which is private to {used.owner}"


def _is_public(module: Module, names: list[str]) -> bool:
    public = module.public_names
    return bool(public) and all(name in public or name.startswith("__") for name in names)


def _modules(folder: Path) -> Iterator[Module]:
    owners = {
        row[0]: record.parent.name.partition("-")[0].replace("_", "-")
        for record in folder.glob("*.dist-info/RECORD")
        for row in csv.reader(record.read_text("utf-8").splitlines())
    }
    for path in sorted(folder.rglob("*.py")):
        file = path.relative_to(folder)
        name = ".".join(file.with_suffix("").parts).removesuffix(".__init__")
        if name != "toolhaft.integrations":  # a folder that all share
            yield Module(name, file.stem == "__init__", owners.get(file.as_posix()), ast.parse(path.read_bytes()))


def _uses(module: Module) -> Iterator[tuple[int, str]]:
    """Each dotted path that `module` imports or reads from an imported module, with its line."""
    nodes, imported = list(ast.walk(module.tree)), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                root = alias.name.partition(".")[0]
                imported[alias.asname or root] = alias.name if alias.asname else root
                yield node.lineno, alias.name
        elif isinstance(node, ast.ImportFrom):
            package = module.name if module.is_package else module.name.rpartition(".")[0]
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                imported[alias.asname or alias.name] = f"{source}.{alias.name}"
                yield node.lineno, source if alias.name == "*" else f"{source}.{alias.name}"
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Call) and (path := _path_of(node, imported)):
            yield node.lineno, path


def _path_of(node: ast.expr, imported: dict[str, str]) -> str | None:
    match node:
        case ast.Name(name):
            return imported.get(name)
        case ast.Attribute(owner, name):
            return (path := _path_of(owner, imported)) and f"{path}.{name}"
        case ast.Call(ast.Name(function) | ast.Attribute(_, function), [ast.Constant(str(name)), *_]):
            return name if function in _IMPORTERS else None
    return None
