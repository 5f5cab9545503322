"""The built-in plugin that loads tools from Python: `tools.py`, `tools.py:name` or `module:name`."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from toolhaft.errors import ToolUsageError
from toolhaft.hookspecs import hookimpl
from toolhaft.tools.registry import ToolRegistry
from toolhaft.tools.spec import ToolSpec

_SOURCE = re.compile(r"(?:(?P<file>.+\.[pP][yY])|(?P<module>[^\W\d][\w.]*)(?=:))(?::(?P<name>[^\W\d][\w.]*))?")


@hookimpl
def load_tools(source: Any, options: Mapping[str, Any]) -> ToolRegistry | None:
    if (found := import_source(source)) is None:
        return None
    if not (registry := _tools_in(found)):
        raise ToolUsageError(f"{source} has no tools; decorate a function with @tool")
    return registry


def import_source(source: Any) -> Any:
    """The module or the object that `source` names, or None if it is no Python source."""
    match = _SOURCE.fullmatch(source) if isinstance(source, str) and "://" not in source else None
    # "python server.py" is a command line, which is another plugin's to read.
    if match is None or (" " in source and not os.path.exists(match["file"])):
        return None
    module = _import_file(Path(match["file"])) if match["file"] else _import_module(match["module"])
    try:
        return attrgetter(match["name"])(module) if match["name"] else module
    except AttributeError:
        raise ToolUsageError(f"{match['file'] or match['module']} has no {match['name']!r}") from None


def _tools_in(found: Any) -> ToolRegistry:
    if isinstance(found, ToolRegistry | list | tuple):
        return ToolRegistry(found)
    if isinstance(found, ToolSpec) or (callable(found) and hasattr(found, "spec")):
        return ToolRegistry([found])
    # A module's registry is its author's choice: loose tools beside it may be the unrestricted originals.
    members = getattr(found, "__dict__", {})
    registries = {name: each for name, each in members.items() if isinstance(each, ToolRegistry) and name[0] != "_"}
    if "registry" in registries:
        return registries["registry"]
    if len(registries) > 1:
        raise ToolUsageError(f"there are several registries; pick one with a suffix: :{', :'.join(registries)}")
    return registries.popitem()[1] if registries else ToolRegistry.from_object(found)


def _import_module(name: str) -> ModuleType:
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ToolUsageError(f"cannot import {name}: {error}") from error


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise ToolUsageError(f"{path} does not exist")
    path = path.resolve()
    # Named by its path, so that a file called json.py, or a second tools.py, hides no other module.
    name = f"toolhaft_source_{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
    assert spec and spec.loader  # it was given one
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    spec.loader.exec_module(module)
    return module
