"""Random schemas and values, judged by the `jsonschema` package."""

import contextlib
import json
import random

import jsonschema
import pytest
from pydantic import ValidationError

from toolhaft.errors import InvalidArguments
from toolhaft.schema import SchemaArguments, inline_refs, narrow_schema, strict_schema, tool_definition

NAMES = ["a", "b", "schema", "schema_", "_x", "x", "model_dump", "model_config", "a-b", "class", "", "__init__", "é"]
SCALARS = [None, True, False, 0, 1, 1.0, 2, 2.5, -3, 10, "", "a", "ab", "b1", "x"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def a_value(rng, depth=2):
    kind = rng.random() if depth else 1
    if kind < 0.35:
        return {a_name(rng): a_value(rng, depth - 1) for _ in range(rng.randrange(4))}
    if kind < 0.55:
        return [a_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return rng.choice(SCALARS)


def a_name(rng):
    return rng.choice(NAMES[:2] if rng.random() < 0.6 else NAMES)


def a_schema(rng, depth=2, may_refer=False):
    if rng.random() < 0.05:
        return rng.random() < 0.7

    def inner():
        return a_schema(rng, depth - 1, True)

    def beside():
        return a_schema(rng, depth - 1, may_refer)

    def names():
        return sorted({a_name(rng) for _ in range(rng.randrange(1, 3))})

    sizes = [f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")]
    options = [
        *[lambda: {"type": rng.choice(TYPES)}] * 3,
        lambda: {"type": rng.sample(TYPES, 3)},
        lambda: {"enum": [a_value(rng, 1) for _ in range(4)]},
        lambda: {"const": a_value(rng, 1)},
        lambda: {rng.choice(sizes): rng.randrange(3)},
        lambda: {rng.choice(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]): rng.choice([0, 1, 2.5])},
        lambda: {"multipleOf": rng.choice([2, 0.5])},
        lambda: {"pattern": rng.choice(["^a", r"\d$", "^(?!a)"])},
        lambda: {"uniqueItems": True},
        lambda: {"required": names()},
        lambda: {"dependentRequired": {a_name(rng): names()}},
        lambda: {"default": a_value(rng, 1)},
    ]
    if may_refer:
        options += [lambda: {"$ref": rng.choice(["#/$defs/one", "#/$defs/two", "#"])}] * 3
    if depth:
        single = ["additionalProperties", "items", "contains", "propertyNames", "unevaluatedProperties"]
        options += [
            *[lambda: {"properties": {name: inner() for name in names()}}] * 5,
            *[lambda: {rng.choice([*single, "unevaluatedItems"]): inner()}] * 5,
            *[lambda: {rng.choice(["allOf", "anyOf", "oneOf"]): [beside(), beside()]}] * 4,
            lambda: {rng.choice(["additionalProperties", "unevaluatedProperties"]): False},
            lambda: {"patternProperties": {"^a": inner()}},
            lambda: {"prefixItems": [inner(), inner()]},
            lambda: {"not": beside()},
            lambda: {"if": beside(), "then": beside(), "else": beside()},
            lambda: {"dependentSchemas": {a_name(rng): beside()}},
        ]
    return {key: value for _ in range(rng.randrange(1, 4)) for key, value in rng.choice(options)().items()}


def cases(seed, count=40):
    rng = random.Random(seed)
    for _ in range(count):
        properties = {name: a_schema(rng, 2, True) for name in ("a", a_name(rng))}
        root = {"type": "object", "properties": properties, "$defs": {"one": a_schema(rng), "two": a_schema(rng)}}
        if rng.random() < 0.3:
            root["allOf"] = [a_schema(rng)]
        values = [{name: a_value(rng) for name in ("a", a_name(rng))} for _ in range(15)]
        yield root, values, jsonschema.Draft202012Validator(root)


def exactly(value):
    return json.dumps(value, sort_keys=True)


@pytest.mark.parametrize("seed", range(8))
def test_validation_agrees(seed):
    verdicts = set()
    for schema, values, judge in cases(seed):
        arguments = SchemaArguments("t", schema)
        for value in values:
            verdicts.add(valid := judge.is_valid(value))
            if valid:
                parsed = arguments.parse(value)
                assert exactly(parsed.values) == exactly(value), schema
                for instance in (arguments.model.model_validate(value), parsed.view()):
                    assert exactly(instance.model_dump(by_alias=True, exclude_unset=True)) == exactly(value), schema
            else:
                with contextlib.suppress(InvalidArguments):
                    # All that may save it is the dropping of placeholders.
                    kept = arguments.parse(value).values
                    assert judge.is_valid(kept) and kept == {name: value[name] for name in kept}, schema
                    assert all(value[name] in (None, "") for name in value.keys() - kept.keys()), schema
                with pytest.raises(ValidationError):
                    arguments.model.model_validate(value)
    assert verdicts == {True, False}


@pytest.mark.parametrize("seed", range(8, 11))
def test_shown_forms_accept_all_that_the_original_does(seed):
    for schema, values, judge in cases(seed):
        before = exactly(schema)
        inlined = inline_refs(schema, max_bytes=1500)
        assert '"$ref"' not in json.dumps(inlined)
        portable = tool_definition("t", "", schema, "anthropic")["input_schema"]
        # A union at the top is flattened, which holds every member to the types that another declares.
        flattened = any(keyword in json.dumps(schema.get("allOf")) for keyword in ("anyOf", "oneOf"))
        for form in (inlined,) if flattened else (inlined, portable):
            shown = jsonschema.Draft202012Validator(form)
            assert all(shown.is_valid(value) for value in values if judge.is_valid(value)), (schema, form)
        strict_schema(schema)
        assert exactly(schema) == before


def reaches(value, path):
    if isinstance(value, list):
        return any(reaches(item, path) for item in value)
    return isinstance(value, dict) and path[0] in value and (len(path) == 1 or reaches(value[path[0]], path[1:]))


@pytest.mark.parametrize("seed", range(11, 14))
def test_a_removed_path_can_never_be_sent(seed):
    accepted = 0
    for schema, values, _ in cases(seed, count=150):
        try:
            narrowed = narrow_schema(schema, allow=None, remove=[("a", "b")])
        except ValueError:
            continue
        judge = jsonschema.Draft202012Validator(narrowed)
        for value in values:
            if judge.is_valid(value := {"a": value["a"]}):
                accepted += 1
                assert not reaches(value, ("a", "b")), (schema, narrowed)
    assert accepted
