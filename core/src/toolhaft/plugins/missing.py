"""Imports what is optional, and says how to install it if it is missing."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

from toolhaft.errors import MissingDependency


def require(module: str, install: str) -> ModuleType:
    """Import `module`, or raise `MissingDependency` saying how to install the requirement `install`."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingDependency(f"{error.name or module} is not installed; {install_command(install)}") from error


def on_first_use(package: str, modules: Mapping[str, str], install: str) -> Callable[[str], Any]:
    """A `__getattr__` for `package`, which imports each name in `modules` from its submodule with `require`."""

    def look_up(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(require(f"{package}.{modules[name]}", install), name)

    return look_up


@dataclass(frozen=True)
class OptionalCompression:
    """A plugin's way to toolhaft-compression, which is imported only when a history is to be compressed."""

    format: str
    """The class that reads the framework's messages, as `module:Class`."""
    install: str
    """The requirement that brings compression, such as `toolhaft-adk[compression]`."""

    def message_format(self) -> Any:
        """An instance of the class that `format` names."""
        module, _, name = self.format.partition(":")
        return getattr(require(module, self.install), name)()

    def compressor(self, policy: Any, pinned: Callable[[Any], bool] | None, model_max_tokens: int | None) -> Any:
        """A `Compressor` for the framework's messages."""
        build = require("toolhaft.compression", self.install).Compressor
        return build(policy, self.message_format(), pinned=pinned, model_max_tokens=model_max_tokens)


def install_command(requirement: str) -> str:
    """How to install `requirement`, or what it still needs if it is an installed plugin or one of its extras."""
    from importlib_metadata import PackageNotFoundError, requires
    from packaging.requirements import Requirement

    wanted = Requirement(requirement)
    if not wanted.name.startswith("toolhaft-"):
        return f"run: pip install {shlex.quote(requirement)}"
    try:
        needs = [Requirement(line) for line in requires(wanted.name) or ()]
    except PackageNotFoundError:
        needs = []
    if wanted.extras:
        needs = [
            each for each in needs for extra in wanted.extras if each.marker and each.marker.evaluate({"extra": extra})
        ]
    else:
        needs = [each for each in needs if not each.marker and each.name != "toolhaft"]
    words = []
    for each in needs or [wanted]:
        extras = f"[{','.join(sorted(each.extras))}]" if each.extras else ""
        words.append(
            _folder(each.name) + extras if each.name.startswith("toolhaft-") else f"{each.name}{extras}{each.specifier}"
        )
    if not any(word.startswith("./") for word in words):
        return f"install what {requirement} needs: pip install {shlex.join(words)}"
    # An index's package of one of our names would be a stranger's. uv takes each sibling from the checkout too.
    return f"install {requirement} from a Toolhaft checkout: uv pip install ./core {shlex.join(words)}"


def _folder(distribution: str) -> str:
    name = distribution.removeprefix("toolhaft-").replace("-", "_")
    return f"./{name}" if name in ("openapi", "compression", "guardian") else f"./plugins/{name}"
