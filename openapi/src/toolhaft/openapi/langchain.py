"""Operations as LangChain's own tools."""

from __future__ import annotations

from typing import Any

from toolhaft.execution import Executor
from toolhaft.openapi.document.models import Operation
from toolhaft.openapi.http.executor import AsyncHTTPExecutor
from toolhaft.openapi.schemas.converter import SchemaConverter
from toolhaft.openapi.tools.typed import ToolFactory
from toolhaft.plugins import require


class LangChainToolFactory:
    """Makes `StructuredTool`s, through the langchain plugin.

    `tool_executor` validates and approves the calls. The other keywords are those of `ToolFactory`.
    """

    def __init__(
        self,
        executor: AsyncHTTPExecutor | None = None,
        schema_converter: SchemaConverter | None = None,
        *,
        tool_executor: Executor | None = None,
        **options: Any,
    ) -> None:
        self._plugin = require("toolhaft.integrations.langchain", install="toolhaft-langchain")
        self._factory = ToolFactory(executor or AsyncHTTPExecutor(), schema_converter, **options)
        self._tool_executor = tool_executor

    def create_tool(self, operation: Operation, name_override: str | None = None) -> Any:
        """The `StructuredTool` for `operation`."""
        spec = self._factory.create_tool(operation, name_override)
        return self._plugin.langchain_tool(spec, executor=self._tool_executor)
