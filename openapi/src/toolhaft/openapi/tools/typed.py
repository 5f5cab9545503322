"""One tool for each operation. The generic tools make their calls through the same objects."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

from toolhaft.errors import ConfigError, InvalidArguments
from toolhaft.execution import Driver
from toolhaft.openapi.document.models import Operation
from toolhaft.openapi.errors import HTTPExecutionError
from toolhaft.openapi.http.building import BuiltRequest
from toolhaft.openapi.http.executor import AsyncHTTPExecutor
from toolhaft.openapi.http.replies import tool_value
from toolhaft.openapi.schemas.converter import SchemaConverter
from toolhaft.openapi.tools.approval import Confirm, ask, rule_for
from toolhaft.openapi.tools.descriptions import Descriptions
from toolhaft.openapi.tools.routes import Router
from toolhaft.schema import Parsed, SchemaArguments
from toolhaft.tools import ToolContext, ToolSpec

MAX_SCHEMA_BYTES = 16_000


class Prepared(NamedTuple):
    """A call that has passed validation, and the request that it makes."""

    bound: BoundOperation
    request: BuiltRequest


class _Values(dict[str, Any]):
    """Arguments that bring their request along, so that it is built once."""

    prepared: Prepared


class CheckedArguments(SchemaArguments):
    """Arguments that must also make a request, so that no reviewer is asked about a call that cannot be sent."""

    @abstractmethod
    def prepare(self, values: dict[str, Any]) -> Prepared: ...

    def __deepcopy__(self, memo: object) -> Self:
        return self  # frameworks copy their tools, and every copy shares the toolkit's connections

    def parse(self, raw: Any, nulls_absent: bool = False) -> Parsed:
        parsed = super().parse(raw, nulls_absent)
        values = parsed.values = _Values(parsed.values)
        values.prepared = self.prepare(values)
        return parsed

    def prepared(self, values: dict[str, Any]) -> Prepared:
        return values.prepared if isinstance(values, _Values) else self.prepare(values)

    def call(self, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        """The function of the tool that takes these arguments."""
        bound, request = self.prepared(arguments)
        return bound.send(request, ctx)


def values_of(args: Any) -> dict[str, Any]:
    """The JSON values behind the model that a rule is given."""
    return dict(args.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False))


class ToolFactory:
    """Makes `ToolSpec`s of operations.

    Args:
        operations: All of the document's, chosen or not, so that a value cannot reach one through another.
        max_schema_bytes: The size of the schema that a model is shown; None for all of it.
        decodes_slashes: The server may take `%2F` in a path for a slash.
    """

    def __init__(
        self,
        executor: AsyncHTTPExecutor,
        schema_converter: SchemaConverter | None = None,
        *,
        operations: Sequence[Operation] = (),
        confirm: Confirm = "writes",
        descriptions: Descriptions | None = None,
        max_schema_bytes: int | None = MAX_SCHEMA_BYTES,
        decodes_slashes: bool = True,
    ) -> None:
        if max_schema_bytes is not None and max_schema_bytes < 1:
            raise ConfigError("max_schema_bytes must be above 0, or None")
        self.executor = executor
        self.converter = schema_converter or SchemaConverter()
        self.confirm = confirm
        self.descriptions = descriptions or Descriptions()
        self.max_schema_bytes = max_schema_bytes
        self.decodes_slashes = decodes_slashes
        self._operations = operations
        self._bound: dict[Operation, BoundOperation] = {}

    @cached_property
    def router(self) -> Router:
        return Router(self._operations)

    def bind(self, operation: Operation) -> BoundOperation:
        return self._bound.get(operation) or self._bound.setdefault(operation, BoundOperation(operation, self))

    def create_tool(self, operation: Operation, name_override: str | None = None) -> ToolSpec:
        bound = self.bind(operation)
        _ = bound.schema  # now, while the collector runs seldom: a third of the time of a very large document
        return ToolSpec.from_schema(
            name=name_override or operation.name,
            description=self.descriptions.of(operation),
            schema=bound,
            func=bound.call,
            confirm=bound.always if bound.rule is True else bound.confirm if bound.rule else False,
            inline=True,  # under an event loop, `call` returns an awaitable at once
            idempotent=operation.idempotent,
            metadata={
                "method": operation.method,
                "path": operation.path,
                "operation_id": operation.operation_id,
                "tags": list(operation.tags),
            },
        )


class BoundOperation(CheckedArguments):
    """An operation's arguments, with its approval rule and its executor."""

    def __init__(self, operation: Operation, factory: ToolFactory) -> None:
        self.tool = operation.name
        self.operation = operation
        self.rule = rule_for(factory.confirm, operation)
        self._factory = factory
        self._schema: dict[str, Any] | None = None

    @cached_property
    def full_schema(self) -> dict[str, Any]:
        return self._factory.converter.to_json_schema(self.operation)

    @property
    def schema(self) -> dict[str, Any]:
        if self._schema is None:  # before Python 3.12, a cached_property's lock costs as much as a small schema
            self._schema = self._factory.converter.to_json_schema(self.operation, self._factory.max_schema_bytes)
        return self._schema

    def prepare(self, values: dict[str, Any]) -> Prepared:
        operation, builder = self.operation, self._factory.executor.builder
        built = builder.build(operation, values)
        for rival in self._factory.router.rivals(operation, built.path, built.query, self._factory.decodes_slashes):
            if builder.base_url or not set(rival.servers).isdisjoint(operation.servers):
                raise InvalidArguments([((), f"these values lead to another operation, {rival.route}")])
        return Prepared(self, built)

    def confirm(self, args: Any, ctx: ToolContext) -> Any:
        return self.ask(values_of(args), lambda: args, ctx)

    def always(self, args: Any, ctx: ToolContext) -> Any:
        """`confirm=True`, as a rule so that the reviewer is shown the URL."""
        return self.confirm(args, ctx)

    always.always = True  # type: ignore[attr-defined]  # read by `toolhaft tools`

    def ask(self, values: dict[str, Any], args: Callable[[], Any], ctx: ToolContext) -> Any:
        try:
            server = self._factory.executor.builder.server(self.operation)
        except HTTPExecutionError:
            server = ""  # the call itself will say that there is none
        return ask(self.rule, self.operation, self.prepared(values).request.url(server), args, ctx)

    def send(self, built: BuiltRequest, ctx: ToolContext) -> Any:
        executor = self._factory.executor

        async def send(driver: Driver) -> Any:
            return tool_value(await executor.send(self.operation, built, ctx, driver))

        return executor.either_way(send)
