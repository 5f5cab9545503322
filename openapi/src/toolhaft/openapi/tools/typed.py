"""One tool for each operation. The generic tools make their calls through the same objects."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, Self

from toolhaft.errors import ConfigError, InvalidArguments
from toolhaft.openapi.document.models import Operation
from toolhaft.openapi.errors import HTTPExecutionError, RequestNotSent
from toolhaft.openapi.http.building import BuiltRequest
from toolhaft.openapi.http.executor import AsyncHTTPExecutor
from toolhaft.openapi.http.replies import tool_value
from toolhaft.openapi.schemas.converter import SchemaConverter
from toolhaft.openapi.tools.approval import Confirm, ask, choice_for, rule_for
from toolhaft.openapi.tools.copies import Copies
from toolhaft.openapi.tools.descriptions import Descriptions
from toolhaft.openapi.tools.routes import Router
from toolhaft.schema import Parsed, SchemaArguments
from toolhaft.tools import DefaultConfirm, ToolContext, ToolSpec

MAX_SCHEMA_BYTES = 16_000


class _Values(dict[str, Any]):
    """Arguments that bring their request along, so that it is built once."""

    request: BuiltRequest


class OperationTool(ToolSpec):
    """An operation's typed tool. Its function is a `BoundOperation`'s `call`, in every copy too."""

    def replace(self, **changes: Any) -> ToolSpec:
        """A reshaped copy, whose rules also hold for generic calls of the operation."""
        bound: BoundOperation = self.func.__self__  # type: ignore[attr-defined]
        return bound.copies.add(super().replace(**changes))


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
        confirm: Confirm = "default",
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
        """The typed tool of `operation`."""
        return self._tool(OperationTool, self.bind(operation), name_override or operation.name)

    def generic_target(self, operation: Operation, prefix: str) -> ToolSpec:
        """The tool that a generic call of `operation` becomes."""
        return self.bind(operation).copies.applied_to(self.plain_target(operation, prefix))

    def plain_target(self, operation: Operation, prefix: str) -> ToolSpec:
        """That tool, without the rules of the host's copies."""
        bound, name = self.bind(operation), f"{prefix}{operation.name}"[:64]
        if name not in bound.targets:
            bound.targets[name] = self._tool(ToolSpec, bound, name)
        return bound.targets[name]

    def _tool(self, kind: type[ToolSpec], bound: BoundOperation, name: str) -> ToolSpec:
        operation = bound.operation
        confirm: Any = bound.always if bound.rule is True else False if bound.rule is False else bound.confirm
        if confirm and choice_for(self.confirm, operation) == "default":
            confirm = DefaultConfirm(confirm)
        return kind.from_schema(
            name=name,
            description=self.descriptions.of(operation),
            schema=bound,
            func=bound.call,
            confirm=confirm,
            inline=True,  # under an event loop, `call` returns an awaitable at once
            idempotent=operation.idempotent,
            metadata={
                "source": "openapi",
                "method": operation.method,
                "path": operation.path,
                "operation_id": operation.operation_id,
                "tags": list(operation.tags),
                "read_only": operation.is_read,
            },
        )


def operation_of(spec: ToolSpec) -> Operation | None:
    """The operation that a typed tool calls, however it has been reshaped, or None for any other tool."""
    arguments = spec.parameters.arguments
    return arguments.operation if isinstance(arguments, BoundOperation) else None


class BoundOperation(SchemaArguments):
    """An operation's arguments, with its approval rule and its executor.

    Valid arguments must also make a request, so that no reviewer is asked about a call that cannot be sent.
    """

    def __init__(self, operation: Operation, factory: ToolFactory) -> None:
        schema = partial(factory.converter.to_json_schema, operation)
        super().__init__(operation.name, schema, shown=partial(schema, factory.max_schema_bytes), check=False)
        self.operation = operation
        self.rule = rule_for(factory.confirm, operation)
        self._factory = factory
        self.copies = Copies()
        self.targets: dict[str, ToolSpec] = {}

    def __deepcopy__(self, memo: object) -> Self:
        return self  # frameworks copy their tools, and every copy shares the toolkit's connections

    def parse(self, raw: Any, nulls_absent: bool = False) -> Parsed:
        parsed = super().parse(raw, nulls_absent)
        values = _Values(parsed.values)
        values.request = self._request(parsed.values)
        parsed.values = values
        return parsed

    def _request(self, values: dict[str, Any]) -> BuiltRequest:
        if isinstance(values, _Values):
            return values.request
        operation, builder = self.operation, self._factory.executor.builder
        built = builder.build(operation, values)
        for rival in self._factory.router.rivals(operation, built.path, built.query, self._factory.decodes_slashes):
            if builder.base_url or not set(rival.servers).isdisjoint(operation.servers):
                raise InvalidArguments([((), f"these values lead to another operation, {rival.route}")])
        return built

    def confirm(self, args: Any, ctx: ToolContext) -> Any:
        try:
            server = self._factory.executor.builder.server(self.operation)
        except HTTPExecutionError:
            server = ""  # the call itself will say that there is none
        values = args.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
        return ask(self.rule, self.operation, self._request(values).url(server), args, ctx)

    def always(self, args: Any, ctx: ToolContext) -> Any:
        """`confirm=True`, as a rule so that the reviewer is shown the URL."""
        return self.confirm(args, ctx)

    always.always = True  # type: ignore[attr-defined]  # read by `toolhaft tools`

    def call(self, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        """The function of the operation's tool."""
        executor, built = self._factory.executor, self._request(arguments)

        async def send() -> Any:
            exchange = executor.exchange(self.operation, ctx)
            try:
                return tool_value(await executor.send(self.operation, built, exchange))
            except HTTPExecutionError as error:
                if exchange.sent or error.status_code not in (None, 401):
                    raise
                raise RequestNotSent(str(error), error.status_code) from error

        return executor.either_way(send())
