"""A tool's arguments: their schema, their validation, and the forms that providers want."""

from toolhaft.schema.arguments import MASK, Arguments, Parsed
from toolhaft.schema.edits import checked_edit
from toolhaft.schema.json_schema.inline import inline_refs
from toolhaft.schema.json_schema.narrow import narrow_schema
from toolhaft.schema.json_schema.schema_arguments import SchemaArguments, model_from_schema
from toolhaft.schema.providers.dialects import Dialect, check_tool_count, tool_definition
from toolhaft.schema.providers.names import portable_name
from toolhaft.schema.providers.strict import strict_schema
from toolhaft.schema.python.function_arguments import FunctionArguments
from toolhaft.schema.python.model_arguments import ModelArguments
from toolhaft.schema.python.signature import Parameter, Signature, read_signature
from toolhaft.schema.repair import null_reader
from toolhaft.schema.wire import MAX_ARGUMENT_BYTES, MAX_ARGUMENT_DEPTH, encode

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
    "checked_edit",
    "encode",
    "inline_refs",
    "model_from_schema",
    "narrow_schema",
    "null_reader",
    "portable_name",
    "read_signature",
    "strict_schema",
    "tool_definition",
]
