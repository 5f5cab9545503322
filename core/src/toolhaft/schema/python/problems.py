"""Pydantic's errors as problems that a model can act on, with none of its input repeated."""

import re
from typing import Any

from pydantic_core import ErrorDetails, ValidationError

from toolhaft.schema.arguments import Misfit
from toolhaft.schema.json_schema.shape import Shape
from toolhaft.schema.wire import ENOUGH_PROBLEMS, Path
from toolhaft.schema.wording import missing, unknown

# After a before or wrap validator, strict mode wants the Python object where JSON has only text or a list.
_PYTHON_ONLY = {
    **dict.fromkeys(["date_type", "datetime_type", "time_type", "time_delta_type", "bytes_type"], (str,)),
    **dict.fromkeys(["uuid_type", "complex_type", "path_type", "url_type"], (str,)),
    **dict.fromkeys(["tuple_type", "set_type", "frozen_set_type", "deque_type", "named_tuple_type"], (list,)),
    **dict.fromkeys(["dataclass_exact_type", "dataclass_type", "model_type", "dict_type"], (dict,)),
    **dict.fromkeys(["ordered_dict_type", "counter_type", "default_dict_type"], (dict,)),
    **dict.fromkeys(["is_instance_of", "decimal_type", "fraction_type"], (object,)),
}
_MEMBER = re.compile(r"<\w+\.[^:]+: (.+?)>(?=, | or |$)")
"""The repr of an enum's member, of which a model knows only the value."""


def read_errors(error: ValidationError, data: Any, root: Shape) -> Misfit:
    """One problem for each place in `data` that failed."""
    found: dict[Path, dict[str, None]] = {}
    python_only = False
    for detail in error.errors(include_url=False)[:ENOUGH_PROBLEMS]:
        kind = detail["type"]
        path, value, parent, shape = _locate(detail, data, root)
        if kind.startswith("missing"):
            expected = missing(shape.expected)
        elif kind in ("extra_forbidden", "unexpected_keyword_argument"):
            expected = unknown(parent.names)
        elif kind.endswith("_type") and not shape.admits(value):
            expected = f"expected {shape.expected}"
        else:
            expected = _message(detail)
        found.setdefault(path, {})[expected] = None
        python_only |= isinstance(detail["input"], _PYTHON_ONLY.get(kind, ())) or detail["loc"][-1:] == ("[key]",)
    # A union fails once for each member. A member that got further in says more than one of another type.
    inner = {path[:length] for path in found for length in range(1, len(path))}
    return Misfit([(path, ", or ".join(texts)) for path, texts in found.items() if path not in inner], python_only)


def _locate(detail: ErrorDetails, value: Any, shape: Shape) -> tuple[Path, Any, Shape, Shape]:
    """Follow an error's location through the input, skipping the labels of union members."""
    path: list[str | int] = []
    parent = shape
    location = detail["loc"]
    for position, part in enumerate(location, 1):
        if isinstance(value, dict):
            present = part in value
            # A tag can be spelled like a key of the object that it labels.
            if present and position < len(location) and location[position] in value:
                present = isinstance(value[part], dict) and (
                    location[position] in value[part] or detail["type"] == "missing"
                )
        else:
            present = isinstance(value, list) and isinstance(part, int) and part < len(value)
        if present or (position == len(location) and detail["type"].startswith("missing")):
            path.append(part)
            parent = shape.matching(value)
            shape, value = parent.child(part), value[part] if present else None
    return tuple(path), value, parent, shape


def _message(detail: ErrorDetails) -> str:
    context = detail.get("ctx", {})
    match detail["type"]:
        case "union_tag_invalid":
            tags = dict.fromkeys(_MEMBER.sub(r"\1", context["expected_tags"]).split(", "))
            return f"expected {context['discriminator']} to be one of {', '.join(tags)}"
        case "literal_error":
            return "expected " + _MEMBER.sub(r"\1", context["expected"])
        case "uuid_parsing":
            return "expected a UUID"
        case "value_error" | "assertion_error" if isinstance(context.get("error"), ValidationError):
            return "is not valid"
        case "value_error" if "error" in context:
            return _without_input(str(context["error"]), detail["input"])
    text = detail["msg"]
    if text.startswith("Input should be "):
        return "expected " + text.removeprefix("Input should be ")
    return _without_input(text[:1].lower() + text[1:], detail["input"])


def _without_input(text: str, value: Any) -> str:
    """A validator's words, less the value that `int(text)` and its like quote."""
    return text.replace(repr(value), "the value")[:500] if isinstance(value, str) else text[:500]
