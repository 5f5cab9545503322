"""Runs import-linter over the `toolhaft` package as it is when every distribution is installed."""

import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import cast
from zipfile import ZipFile

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, fields, output
from importlinter.cli import lint_imports
from private_imports import private_imports
from projects import ROOT, distributions


class CoreAlone(Contract):
    """The core imports only itself, the standard library and `libraries`. So no list of frameworks need be kept."""

    libraries = fields.ListField(subfield=fields.StringField())

    def check(self, graph: ImportGraph, verbose: bool, **kwargs: object) -> ContractCheck:
        source = ROOT / "core" / "src"
        paths = (path.relative_to(source).with_suffix("") for path in source.rglob("*.py"))
        core = {".".join(path.parts).removesuffix(".__init__") for path in paths}
        allowed = core | sys.stdlib_module_names | set(cast(list[str], self.libraries))
        strays = [
            (module, each) for module in core for each in graph.find_modules_directly_imported_by(module) - allowed
        ]
        return ContractCheck(kept=not strays, metadata={"strays": sorted(strays)})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for module, imported in check.metadata["strays"]:
            output.print_error(f"{module} -> {imported}")


class PublicNamesOnly(Contract):
    """No distribution uses another's private modules or names. The graph has no names, so this reads the source."""

    def check(self, graph: ImportGraph, verbose: bool, **kwargs: object) -> ContractCheck:
        package = find_spec("toolhaft")  # among the wheels that `lint` has put on the path
        assert package
        uses = list(private_imports(Path(str(package.origin)).parent.parent))
        return ContractCheck(kept=not uses, metadata={"uses": uses})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for use in check.metadata["uses"]:
            output.print_error(use)


def unpack(folder: Path) -> None:
    for each in distributions().values():
        with ZipFile(each.build_wheel(folder)) as wheel:
            wheel.extractall(folder)
    # import-linter passes over a folder that has no __init__.py.
    (folder / "toolhaft" / "integrations" / "__init__.py").touch()


def lint(folder: str) -> int:
    sys.path.insert(0, folder)
    return lint_imports(config_filename=str(ROOT / ".importlinter"), no_cache=True, no_logo=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        unpack(Path(scratch))
        sys.exit(lint(scratch))
