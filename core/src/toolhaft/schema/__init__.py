"""A tool's arguments: their schema, their validation, and the forms that providers want."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from toolhaft.schema.arguments import MASK, Arguments, Parsed
from toolhaft.schema.json_schema.schema_arguments import SchemaArguments
from toolhaft.schema.providers.names import portable_name
from toolhaft.schema.python.function_arguments import FunctionArguments
from toolhaft.schema.python.model_arguments import ModelArguments
from toolhaft.schema.python.signature import Parameter, Signature, read_signature
from toolhaft.schema.wire import MAX_ARGUMENT_BYTES, MAX_ARGUMENT_DEPTH

if TYPE_CHECKING:
    from toolhaft.schema.json_schema.inline import inline_refs
    from toolhaft.schema.json_schema.models import model_from_schema
    from toolhaft.schema.json_schema.narrow import narrow_schema
    from toolhaft.schema.providers.dialects import Dialect, check_tool_count, tool_definition
    from toolhaft.schema.providers.strict import strict_schema
    from toolhaft.schema.repair import null_reader

__all__ = [
    "MASK",
    "MAX_ARGUMENT_BYTES",
    "MAX_ARGUMENT_DEPTH",
    "Arguments",
    "Dialect",
    "FunctionArguments",
    "ModelArguments",
    "Parameter",
    "Parsed",
    "SchemaArguments",
    "Signature",
    "check_tool_count",
    "inline_refs",
    "model_from_schema",
    "narrow_schema",
    "null_reader",
    "portable_name",
    "read_signature",
    "strict_schema",
    "tool_definition",
]

_LAZY = {
    "Dialect": "providers.dialects",
    "check_tool_count": "providers.dialects",
    "inline_refs": "json_schema.inline",
    "model_from_schema": "json_schema.models",
    "narrow_schema": "json_schema.narrow",
    "null_reader": "repair",
    "strict_schema": "providers.strict",
    "tool_definition": "providers.dialects",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
        return value
