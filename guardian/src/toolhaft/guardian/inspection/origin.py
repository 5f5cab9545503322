"""Whose code a function, a class or a module is."""

import enum
import os
import sys
import sysconfig
from collections.abc import Mapping
from functools import lru_cache
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from toolhaft.guardian.inspection.types import members, module_name, qualified_name

_FRAMEWORKS = frozenset(
    {"langchain", "langchain_core", "langchain_classic", "langchain_openai", "langchain_anthropic"}
    | {"langchain_mcp_adapters", "langgraph", "deepagents", "langsmith", "toolhaft", "openai", "anthropic"}
    | {"pydantic", "pydantic_core", "typing_extensions"}
)
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_NAMESPACE = vars(ModuleType)["__dict__"].__get__


class Owner(enum.Enum):
    PYTHON = enum.auto()
    FRAMEWORK = enum.auto()
    INSTALLED = enum.auto()
    USER = enum.auto()


class Origin(NamedTuple):
    package: str
    owner: Owner

    @property
    def is_stock(self) -> bool:
        """Its version is recorded, so its code is named and never read."""
        return self.owner in (Owner.PYTHON, Owner.FRAMEWORK)


def namespace(module: object) -> dict[str, Any]:
    """A module's variables, without waking a lazy module."""
    return _NAMESPACE(module) if issubclass(type(module), ModuleType) else {}


def of_namespace(variables: Mapping[str, Any]) -> Origin:
    name, file = variables.get("__name__"), variables.get("__file__")
    return _origin(name if type(name) is str else "", file if type(file) is str else "")


def of_function(function: FunctionType) -> Origin:
    # `functools.wraps` copies `__module__`, but a function's globals are its own.
    return of_namespace(function.__globals__)


def of_class(cls: type) -> Origin:
    name = module_name(cls)
    variables = namespace(sys.modules.get(name))
    origin = of_namespace(variables) if variables else _origin(name, "")
    # A decorator such as `@before_model` makes a class for the user's function, under its own module's name.
    made_for_user = (
        origin.owner is Owner.FRAMEWORK
        and "state_schema" in members(cls)
        and variables.get(qualified_name(cls)) is not cls
    )
    return Origin("", Owner.USER) if made_for_user else origin


@lru_cache(maxsize=4096)
def _origin(module: str, file: str) -> Origin:
    package = module.partition(".")[0]
    installed = not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))
    if package in _FRAMEWORKS:
        return Origin(package, Owner.FRAMEWORK)
    if installed:
        return Origin(package, Owner.INSTALLED)
    standard = not file.endswith(".py") or file.startswith(_STANDARD_LIBRARY)
    if (package in sys.stdlib_module_names and standard) or package.startswith("namedtuple_"):
        return Origin(package, Owner.PYTHON)
    return Origin(package, Owner.USER)
