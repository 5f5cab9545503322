"""Checks a reviewer's edit where the tool is not at hand, from what its request has stored."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import SchemaValidator, ValidationError, to_json

from toolhaft.schema.json_schema.document import Document, Schema, copied, sequence, walk
from toolhaft.schema.json_schema.keywords import Rule, rules
from toolhaft.schema.json_schema.schema_arguments import SchemaArguments
from toolhaft.schema.python.shown import PYTHON_TYPE
from toolhaft.schema.wire import Raw, refusal

_FORMATS = {"date": "date", "time": "time", "date-time": "datetime", "duration": "timedelta", "uuid": "uuid"}
_BOUNDS = {"minimum": "ge", "maximum": "le", "exclusiveMinimum": "gt", "exclusiveMaximum": "lt"}


def checked_edit(edit: Raw, original: Schema, schema: Schema, edit_rules: Schema | None) -> dict[str, Any]:
    """`edit` as the tool would read it, or `InvalidArguments`. The tool's own validators are not run.

    `schema` and `edit_rules` are those of the tool's `Arguments`, and `original` is what the reviewer was shown.
    Without `edit_rules`, they are inferred from `schema`.
    """
    from toolhaft.schema.json_schema.checker import Checker

    values = SchemaArguments("edit", schema, check=False).parse(edit).values
    checker = Checker(Document(_inferred(schema) if edit_rules is None else edit_rules), _with_python_type)
    # What the tool has already taken is no mistake: a default, or the work of a validator.
    taken = set(checker.problems(original))
    if problems := [problem for problem in checker.problems(values) if problem not in taken]:
        raise refusal(problems)
    return values


def _with_python_type(node: Schema, kind: type) -> Iterator[Rule]:
    yield from rules(node, kind)
    if core := node.get(PYTHON_TYPE):
        validator = SchemaValidator(core)

        def is_valid(value: Any) -> bool:
            try:
                return validator.validate_json(to_json(value)) is not None
            except ValidationError:
                return False

        limits = ", ".join(f"{name}={limit}" for name, limit in core.items() if name != "type")
        yield is_valid, f"expected a valid {node.get('format', core['type'])}" + (f" ({limits})" if limits else "")


def _inferred(schema: Schema) -> Schema:
    """Only tools with Python types check formats, and their schemas take no unknown argument."""
    inferred: Schema = copied(schema) if schema.get("additionalProperties") is False else {}
    for node in walk(inferred):
        if node.get("type") == "string" and (kind := _FORMATS.get(str(node.get("format")))):
            node[PYTHON_TYPE] = {"type": kind}
        match sequence(node, "anyOf"):
            case [{"type": "number"} as number, {"type": "string"} as text, *_] if number.keys() & _BOUNDS:
                # A decimal. Without a limit, it cannot be told from `float | str`.
                limits = {limit: number[keyword] for keyword, limit in _BOUNDS.items() if keyword in number}
                text[PYTHON_TYPE] = {"type": "decimal", **limits}
    return inferred
