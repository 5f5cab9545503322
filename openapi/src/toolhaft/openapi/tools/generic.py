"""Nine tools that reach any number of operations."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, TypeAlias

from toolhaft.errors import InvalidArguments
from toolhaft.openapi.document.models import Operation
from toolhaft.openapi.prose import shorten
from toolhaft.openapi.search.index import OperationIndex
from toolhaft.openapi.tools.descriptions import headline
from toolhaft.openapi.tools.endpoints import Endpoints
from toolhaft.openapi.tools.typed import ToolFactory
from toolhaft.schema import SchemaArguments
from toolhaft.tools import ToolContext, ToolSpec

Among: TypeAlias = Collection[Operation] | None
"""The operations that may be shown, or None for all."""

GENERIC_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_PART_BYTES = 50_000
_FILTERS = {"tag": {"type": "string"}, "method": {"type": "string", "description": "Such as GET."}}
_USAGE = (
    "Each argument goes in `params`, but for `body`, and for those listed in `headers`. "
    "To open a part that is marked as collapsed, ask again with `part`, such as body.address."
)


def _object(required: list[str], **properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _count(default: int, most: int) -> dict[str, Any]:
    return {"type": "integer", "minimum": 1, "maximum": most, "default": default}


_HTTP_SCHEMA = _object(
    ["endpoint"],
    endpoint={"type": "string", "maxLength": 8000, "description": "An operation's path, such as /pets/7."},
    params={"type": "object", "additionalProperties": True, "description": "Query, path and cookie parameters."},
    headers={"type": "object", "additionalProperties": True, "description": "Only headers that it declares."},
    body={"description": "The request body, if the operation takes one."},
)


def _metadata(method: str | None) -> dict[str, Any]:
    of_no_operation: dict[str, Any] = {"path": None, "operation_id": None, "tags": []}
    return {"source": "openapi", "method": method, **of_no_operation, "read_only": method in (None, "GET")}


def _prefix(ctx: ToolContext, own_name: str) -> str:
    """In a prefixed registry, an operation is known by its prefixed name."""
    return ctx.tool_name.removesuffix(own_name) if ctx.tool_name.endswith(own_name) else ""


class GenericHTTPToolFactory:
    """Tools for the operations in `index`. Each call becomes a call of its operation's typed tool."""

    def __init__(self, factory: ToolFactory, index: OperationIndex, title: str = "") -> None:
        self._factory = factory
        self._index = index
        self._endpoints = Endpoints(factory, index.operations)
        self._api = f"the API {shorten(title, 80)!r}" if title else "the API"

    def all_tools(self) -> list[ToolSpec]:
        return [*self.http_tools(), *self.discovery_tools()]

    def http_tools(self) -> list[ToolSpec]:
        return [self._http_tool(method) for method in GENERIC_METHODS]

    def _http_tool(self, method: str) -> ToolSpec:
        def route(arguments: dict[str, Any], ctx: ToolContext) -> tuple[ToolSpec, dict[str, Any]]:
            bound, parsed = self._endpoints.resolve(method, arguments)
            return self._factory.generic_target(bound.operation, _prefix(ctx, method)), parsed.values

        return ToolSpec.from_schema(
            name=method,
            description=f"Call a {method} operation of {self._api}. "
            "Find it with search_operations, and its arguments with describe_operation.",
            schema=SchemaArguments(method, _HTTP_SCHEMA, check=False),
            func=route,
            router=True,
            inline=True,
            idempotent=method == "GET",
            metadata=_metadata(method),
        )

    def discovery_tools(self) -> list[ToolSpec]:
        def tool(func: Callable[..., Any], description: str, schema: dict[str, Any]) -> ToolSpec:
            return ToolSpec.from_schema(
                name=func.__name__,
                description=description,
                schema=schema,
                func=lambda arguments, ctx: func(**arguments, among=self._offered(ctx, _prefix(ctx, func.__name__))),
                idempotent=True,
                dispatcher=True,
                metadata=_metadata(None),
            )

        name = {"type": "string", "description": "Its name, or its method and path."}
        part = {"type": "string", "description": "A collapsed part to open, as a dotted path."}
        return [
            tool(
                self.search_operations,
                f"Find operations of {self._api} from a few words, with those that supply the ids they need.",
                _object(["query"], query={"type": "string"}, limit=_count(10, 50), **_FILTERS),
            ),
            tool(
                self.describe_operation,
                "Show an operation's arguments and what it returns.",
                _object(["operation_id"], operation_id=name, part=part),
            ),
            tool(
                self.list_operations,
                f"List the operations of {self._api}.",
                _object([], limit=_count(50, 200), offset={"type": "integer", "minimum": 0}, **_FILTERS),
            ),
            tool(self.list_tags, "List the tags that group the operations, with their counts.", _object([])),
        ]

    def _offered(self, ctx: ToolContext, prefix: str) -> Among:
        """All but the operations that a policy denies this caller, whatever the arguments."""
        if not ctx.executor.policies:
            return None
        targets = {each: self._factory.plain_target(each, prefix) for each in self._index.operations}
        return {each for each, target in targets.items() if ctx.executor.offered([target], ctx)}

    def search_operations(
        self, query: str, limit: int = 10, tag: str | None = None, method: str | None = None, *, among: Among = None
    ) -> list[dict[str, Any]]:
        return [
            self._brief(hit.operation) | ({"supplies": hit.supplies} if hit.supplies else {})
            for hit in self._index.search(query, int(limit), method=method, tag=tag, among=among)
        ]

    def list_operations(
        self,
        tag: str | None = None,
        method: str | None = None,
        limit: int = 50,
        offset: int = 0,
        *,
        among: Among = None,
    ) -> dict[str, Any]:
        found = [each for each in self._index.list_operations(tag, method) if among is None or each in among]
        end = int(offset + limit)
        more = {"next_offset": end} if end < len(found) else {}
        return {"total": len(found), **more, "operations": [self._brief(each) for each in found[int(offset) : end]]}

    def list_tags(self, *, among: Among = None) -> dict[str, int]:
        return (self._index if among is None else OperationIndex(among)).tags()

    def describe_operation(self, operation_id: str, part: str | None = None, *, among: Among = None) -> dict[str, Any]:
        if (operation := self._index.get(operation_id)) is None or (among is not None and operation not in among):
            near = ", ".join(hit.operation.name for hit in self._index.search(operation_id, 5, among=among))
            raise InvalidArguments([(("operation_id",), "no such operation" + (near and f"; the nearest: {near}"))])
        if part:
            return {"part": part, "schema": self._factory.converter.part(operation, part, _PART_BYTES)}
        reply = operation.reply_schema
        about = {
            **self._brief(operation),
            "description": self._factory.descriptions.custom(operation) or shorten(operation.description, 4000),
            "arguments": self._factory.bind(operation).schema,
            "headers": [name for name, each in operation.arguments.items() if each.location == "header"],
            "returns_fields": list((reply.items or reply).all_properties())[:100] if reply else None,
            "usage": _USAGE,
        }
        return {key: value for key, value in about.items() if value}

    def _brief(self, operation: Operation) -> dict[str, Any]:
        summary = shorten(self._factory.descriptions.custom(operation) or "", 120) or headline(operation)
        brief = {"operation_id": operation.name, "method": operation.method, "path": operation.path, "summary": summary}
        return brief | ({"deprecated": True} if operation.deprecated else {})
