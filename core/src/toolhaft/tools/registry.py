"""A named collection of tools."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from toolhaft import schema as schemas
from toolhaft.errors import ToolDefinitionError, UnknownTool
from toolhaft.tools.results import no_such_tool
from toolhaft.tools.spec import ToolLike, ToolSpec, as_spec


class ToolRegistry:
    """Tools by name, in the order that they were added. Iterating gives their specs."""

    def __init__(self, tools: Iterable[ToolLike] = ()) -> None:
        self._specs: dict[str, ToolSpec] = {}
        self._portable: dict[str, ToolSpec] = {}
        for each in tools:
            # What `govern` makes of a framework's toolset lists its tools under this name.
            for member in getattr(each, "governed_tools", (each,)):
                self.add(member)

    @classmethod
    def from_object(cls, owner: object) -> ToolRegistry:
        """The public tools of a module, or the tool methods of an instance."""
        classes = () if inspect.ismodule(owner) else reversed(type(owner).__mro__)
        names = dict.fromkeys(name for space in (*classes, owner) for name in getattr(space, "__dict__", ()))
        registry = cls()
        for name in names:
            # Looked at statically first, so that no property runs.
            static = inspect.getattr_static(owner, name)
            static = static.__func__ if isinstance(static, staticmethod) else static
            spec = static if isinstance(static, ToolSpec) else inspect.getattr_static(static, "spec", None)
            if isinstance(spec, ToolSpec) and not name.startswith("_"):
                registry.add(getattr(owner, name))
        return registry

    def add(self, tool: ToolLike) -> ToolSpec:
        """Add a tool. Its name must be new, unless it is that very tool."""
        spec = as_spec(tool)
        other = self._portable.setdefault(spec.portable_name, spec)
        if other is not spec:
            name = repr(spec.name) if other.name == spec.name else f"{spec.portable_name!r} for a model"
            raise ToolDefinitionError(f"two tools are named {name}; rename one, or prefix its registry")
        self._specs[spec.name] = spec
        return spec

    @property
    def names(self) -> list[str]:
        return list(self._specs)

    def get(self, name: str) -> ToolSpec | None:
        """The tool with this name or portable name, or None."""
        return self._specs.get(name) or self._portable.get(name)

    def filter(
        self, predicate: Callable[[ToolSpec], object] | None = None, *, names: Collection[str] | None = None
    ) -> ToolRegistry:
        """The tools that `predicate` accepts, among those in `names`."""
        specs = self if names is None else [self[name] for name in names]
        return ToolRegistry(spec for spec in specs if predicate is None or predicate(spec))

    def for_target(self, target: str) -> ToolRegistry:
        """The tools that may be exported to `target`."""
        return self.filter(lambda spec: spec.allows(target))

    def merge(self, *others: Iterable[ToolLike]) -> ToolRegistry:
        """A new registry with the tools of all. Also written `a | b`."""
        return ToolRegistry(each for tools in (self, *others) for each in tools)

    def prefixed(self, prefix: str) -> ToolRegistry:
        """Copies named `prefix_name`. A prefix that ends in `_` or `-` is used as it is."""
        prefix += "" if prefix.endswith(("_", "-")) else "_"
        return ToolRegistry(spec.replace(name=prefix + spec.name) for spec in self)

    def definitions(self, dialect: str, *, strict: bool = True) -> list[dict[str, Any]]:
        """The tool list as a provider's API takes it. Raises `ConfigError` if it is too long for that provider."""
        schemas.check_tool_count(len(self), dialect)
        return [spec.definition(dialect, strict=strict) for spec in self]

    def __getitem__(self, name: str) -> ToolSpec:
        if spec := self.get(name):
            return spec
        raise UnknownTool(no_such_tool(name, self.names))

    def __or__(self, other: Iterable[ToolLike]) -> ToolRegistry:
        return self.merge(other)

    def __contains__(self, name: object) -> bool:
        return name in self._specs or name in self._portable

    def __iter__(self) -> Iterator[ToolSpec]:
        return iter(self._specs.values())

    def __len__(self) -> int:
        return len(self._specs)

    def __repr__(self) -> str:
        return f"ToolRegistry({self.names})"
