"""Pydantic AI gives a tool validated objects, and the executor judges JSON."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from pydantic_ai import RunContext, ToolCallPart
from toolhaft.execution import Bridge, void_arguments, void_reason
from toolhaft.integrations.pydantic_ai.context import find_call

_ANY: TypeAdapter[Any] = TypeAdapter(Any)


class GovernedValidator:
    """A tool's own validator. What it refuses goes on to the executor as void, since a refusal uses up a retry.

    Args:
        holds_back: Refuse as before. A tool that is deferred for approval must not be deferred for a void call.
    """

    def __init__(self, own: Any, bridge: Bridge, *, holds_back: bool) -> None:
        self.own, self.bridge, self._holds_back = own, bridge, holds_back

    def validate_json(self, input: Any, **options: Any) -> Any:
        return self._validated(self.own.validate_json, input, options)

    def validate_python(self, input: Any, **options: Any) -> Any:
        return self._validated(self.own.validate_python, input, options)

    def _validated(self, validate: Any, arguments: Any, options: dict[str, Any]) -> Any:
        try:
            validated = validate(arguments, **options)
        except ValidationError as error:
            if self._holds_back:
                raise
            return void_arguments(problems_in(error))
        return validated if isinstance(validated, dict) else void_arguments("The arguments must be a JSON object.")


def problems_in(error: ValidationError) -> str:
    problems = (f"{'.'.join(map(str, each['loc'])) or 'arguments'}: {each['msg']}" for each in error.errors())
    return "; ".join(problems)


def as_json(validated: dict[str, Any], native: RunContext[Any], validator: Any, schema: Mapping[str, Any]) -> Any:
    """The model's own JSON, with any value that a hook, a wrapper or `override_args` has put in its place."""
    if void_reason(validated):
        return validated
    sent = _sent_by_the_model(native)
    if len(sent) == 1 and sent.keys() == validated.keys() and schema.get("additionalProperties") is False:
        [(name, fields)] = sent.items()
        if name not in schema.get("properties", ()):  # the fields of a tool's only parameter, under its name
            sent = fields if isinstance(fields, dict) else {}
    if sent == validated:
        return sent
    try:
        unaltered = revalidated(sent, native, validator)
    except ValidationError:
        sent, unaltered = {}, {}
    if not isinstance(unaltered, dict) or void_reason(unaltered):
        sent, unaltered = {}, {}
    properties = schema.get("properties", {})
    sent = {name: value for name, value in sent.items() if name in validated or name not in unaltered}
    for name, value in validated.items():
        if name in unaltered and (unaltered[name] == value or _is_made_afresh(name, sent, properties)):
            continue
        data = _ANY.dump_python(value, mode="json", by_alias=True, exclude_unset=True, round_trip=True, fallback=str)
        if name not in properties and len(validated) == 1 and type(value) is not dict and isinstance(data, dict):
            return data  # the fields of a tool's only parameter are its arguments
        sent[name] = data
    return sent


def revalidated(arguments: dict[str, Any], native: RunContext[Any], validator: Any) -> Any:
    return validator.validate_json(to_json(arguments), context=native.validation_context)


def _sent_by_the_model(native: RunContext[Any]) -> dict[str, Any]:
    found = find_call(native.messages, native.tool_call_id)
    part = found and found[0].parts[found[1]]
    return part.args_as_dict() if isinstance(part, ToolCallPart) else {}


def _is_made_afresh(name: str, sent: Mapping[str, Any], properties: Mapping[str, Any]) -> bool:
    """A default from a factory, such as a time, would make a resumed call a new one."""
    return name not in sent and name in properties and "default" not in properties[name]
