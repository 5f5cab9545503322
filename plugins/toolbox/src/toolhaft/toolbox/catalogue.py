"""Finds tools of any source with OpenAPI's ranking, among those that a caller is offered."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from typing import Any

from toolhaft import ToolContext, ToolRegistry, ToolSpec
from toolhaft.openapi import OpenAPIParser, OpenAPISpec, Operation, OperationIndex, operation_of
from toolhaft.toolbox.signatures import function_names, signature, summary


class Catalogue:
    def __init__(self, registry: ToolRegistry) -> None:
        self.registry = registry
        self.functions = function_names(registry)
        """Each tool by the name that a search shows and a script calls."""
        self._function_of = {spec: name for name, spec in self.functions.items()}

    def find(self, name: str, ctx: ToolContext) -> ToolSpec | None:
        spec = self.registry.get(name) or self.functions.get(name)
        return spec if spec and _suits_framework(spec, ctx) else None

    def offered(self, specs: list[ToolSpec], ctx: ToolContext) -> set[ToolSpec]:
        return {spec for spec in ctx.executor.offered(specs, ctx) if _suits_framework(spec, ctx)}

    def search(self, query: str, limit: int, ctx: ToolContext) -> list[str]:
        """A line for each of the best matches. One that gives an id that an earlier one needs says so."""
        offered = self.offered(list(self.registry), ctx)
        among = {operation for operation, specs in self._tools_by_operation.items() if not offered.isdisjoint(specs)}
        named = self.find(query.strip(), ctx)
        gives: dict[ToolSpec, str | None] = {named: None} if named and named in offered else {}
        for hit in self._index.search(query, limit, among=among):
            for spec in filter(offered.__contains__, self._tools_by_operation[hit.operation]):
                gives.setdefault(spec, hit.supplies and hit.supplies.partition(" for ")[0])
        return [
            f"{signature(self._function_of[spec], spec)}: {summary(spec)}{f' Gives {an_id}.' if an_id else ''}"
            for spec, an_id in list(gives.items())[:limit]
        ]

    @cached_property
    def _index(self) -> OperationIndex:
        return OperationIndex(self._tools_by_operation)

    @cached_property
    def _tools_by_operation(self) -> dict[Operation, list[ToolSpec]]:
        """The ranking reads operations, so a tool of another source is described as one."""
        found: dict[Operation | None, list[ToolSpec]] = defaultdict(list)
        for spec in self.registry:
            found[operation_of(spec)].append(spec)
        others = {f"/{spec.name}": spec for spec in found.pop(None, ())}
        document = {"openapi": "3.1.0", "paths": {path: _as_path_item(spec) for path, spec in others.items()}}
        described = {each: [others[each.path]] for each in OpenAPIParser(OpenAPISpec.from_dict(document)).parse()}
        return {operation: specs for operation, specs in found.items() if operation} | described


def _as_path_item(spec: ToolSpec) -> dict[str, Any]:
    reads = spec.metadata.get("read_only", not spec.confirm_rules)
    parameters = [{"name": name, "in": "query"} for name in spec.schema.get("properties", ())]
    operation = {"operationId": spec.name, "description": spec.description, "parameters": parameters}
    return {"get" if reads else "post": operation}


def _suits_framework(spec: ToolSpec, ctx: ToolContext) -> bool:
    """A framework puts its own objects in `extras` under its name, which is all that tells which one is calling."""
    return spec.targets is None or any(map(spec.allows, ctx.extras))
