import copy
from datetime import date

import pytest
from pydantic import BaseModel, ValidationError

from toolhaft.errors import InvalidArguments, ToolDefinitionError
from toolhaft.schema import MAX_ARGUMENT_DEPTH, SchemaArguments, model_from_schema


def one(schema, **root):
    return SchemaArguments("t", {"type": "object", "properties": {"v": schema}, **root})


def accepts(arguments, value):
    try:
        return arguments.parse({"v": value}).values == {"v": value}
    except InvalidArguments:
        return False


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"minimum": 1, "exclusiveMinimum": True}, 1.5, 1),
        ({"maximum": 1, "exclusiveMaximum": False}, 1, 2),
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"items": [{"type": "string"}], "additionalItems": False}, ["a"], ["a", "b"]),
        ({"dependencies": {"a": ["b"], "c": {"required": ["d"]}}}, {"a": 1, "b": 1}, {"c": 1}),
        ({"type": "string", "format": "date"}, "not checked", 1),
        ({"pattern": "^a$"}, "a", "a\n"),
        ({"pattern": r"^\d\w$"}, "1a", "١é"),
        ({"pattern": r"^[\w-.]+$"}, "a-.", "a,"),
        ({"pattern": r"^[^\S]\/\-$"}, "\u00a0/-", "a/-"),
        ({"pattern": r"^\p{L}+$"}, "éß", "1"),
        ({"pattern": r"^(?=.)\p{Lu}$"}, "É", "é"),
        ({"pattern": r"^(?<x>a)\k<x>$"}, "aa", "ab"),
        ({"pattern": r"^[^][[&&]\u{1F600}\uD83D\uDE00\cJ$"}, "\n&😀😀\n", "a"),
        ({"pattern": "^a{b}.$"}, "a{b}c", "a{b}\r"),
        ({"pattern": r"\bé|^x\b"}, "xé", "é"),
        ({"pattern": "^(a+)+$"}, "aa", "a" * 200 + "b"),
        ({"$ref": "#name", "$defs": {"n": {"$anchor": "name", "type": "string"}}}, "a", []),
        ({"$ref": "#/properties/v/$defs/a~1b%20c", "$defs": {"a/b c": {"const": 1}}}, 1, True),
    ],
)
def test_older_spellings_and_patterns(schema, good, bad):
    arguments = one(schema)
    assert (accepts(arguments, good), accepts(arguments, bad)) == (True, False)


def test_keywords_beside_a_reference_count_from_draft_2019():
    schema, definitions = {"$ref": "#/definitions/n", "maximum": 1}, {"n": {"type": "integer"}}
    assert not accepts(one(schema, definitions=definitions), 2)
    assert accepts(one(schema, definitions=definitions, **{"$schema": "http://json-schema.org/draft-07/schema#"}), 2)


def test_only_what_failed_is_repaired():
    properties = {"n": {"type": "integer"}, "id": {"type": ["string", "integer"]}, "day": {"type": "string"}}
    arguments = one({"type": "array", "items": {"properties": {**properties, "left": {"default": 1}}}})
    parsed = arguments.parse({"v": [{"n": "5", "id": "5", "day": date(2020, 1, 2)}]})
    assert parsed.values == parsed.dump() == {"v": [{"n": 5, "id": "5", "day": "2020-01-02"}]}
    assert parsed.view().v[0].left == 1


def test_a_union_reports_the_member_that_was_meant():
    def pet(kind):
        return {"properties": {"kind": {"const": kind}, kind: {"type": "integer"}}, "required": ["kind", kind]}

    arguments = one({"oneOf": [pet("cat"), pet("dog")]})
    with pytest.raises(InvalidArguments, match=r"^v\.dog: missing, expected an integer$"):
        arguments.parse({"v": {"kind": "dog", "cat": 1}})


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"properties": {"a": {"type": "str"}}}, "#/properties/a/type"),
        ({"properties": {"a": "string"}}, "#/properties/a must be a schema"),
        ({"properties": {"a": {"required": True}}}, "list of property names"),
        ({"properties": {"a": {"$ref": "#/$defs/gone"}}}, "gone"),
        ({"properties": {"a": {"pattern": "("}}}, "regular expression"),
        ({"type": "array"}, "object"),
        ({"default": object()}, "not JSON"),
        ("{}", "not str"),
    ],
)
def test_mistakes_are_found_at_definition(schema, cause):
    with pytest.raises(ToolDefinitionError, match="'broken'") as caught:
        SchemaArguments("broken", schema)
    assert cause in str(caught.value)


def test_a_schema_is_loaded_on_first_use_and_the_full_one_validates():
    loads = []

    def full():
        loads.append(1)
        return {"type": "object", "properties": {"v": {"type": "integer"}}}

    arguments = SchemaArguments("t", full, shown=lambda: {"type": "object"}, check=False)
    assert (arguments.schema, loads) == ({"type": "object"}, [])
    assert (accepts(arguments, 1), accepts(arguments, "x"), loads) == (True, False, [1])


def test_a_dangling_reference_that_was_not_checked_never_passes():
    arguments = SchemaArguments("t", {"properties": {"v": {"$ref": "#/gone"}}}, check=False)
    with pytest.raises(ToolDefinitionError, match="gone"):
        arguments.parse({"v": 1})


def test_shared_and_recursive_unions_do_not_blow_up():
    definitions = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    member = {"type": "object", "properties": {"v": {"$ref": "#/$defs/d60"}}}
    definitions["d60"] = {"anyOf": [{**member, "required": ["x"]}, member, {"type": "integer"}]}
    arguments = one({"$ref": "#/$defs/d0"}, **{"$defs": definitions})
    good, bad = 1, "x"
    for _ in range(MAX_ARGUMENT_DEPTH - 2):
        good, bad = {"v": good}, {"v": bad}
    assert (accepts(arguments, good), accepts(arguments, bad)) == (True, False)
    assert arguments.parse({"v": good}).view().model_dump() == {"v": good}


def test_a_model_is_an_ordinary_pydantic_class():
    address = {"type": "object", "properties": {"zip-code": {"type": "string"}}}
    schema = {
        "title": "Order",
        "allOf": [{"properties": {"id": {"type": "integer", "description": "Its id."}}, "required": ["id"]}],
        "properties": {"to": {"$ref": "#/$defs/address"}, "note": {"type": ["string", "null"]}},
        "$defs": {"address": address},
    }
    model = model_from_schema(schema)
    assert (model.__name__, model.model_json_schema()) == ("Order", schema)
    field = model.model_fields["id"]
    assert (field.annotation, field.is_required(), field.description) == (int, True, "Its id.")
    order = model(id=1, to={"zip-code": "1"})
    assert (order.to.zip_code, order.to["zip-code"], order.note) == ("1", "1", None)
    assert order == copy.deepcopy(order) == model.model_validate_json(order.model_dump_json(exclude_unset=True))
    assert model(id=1, to=order.to) == order

    class Outer(BaseModel):
        order: model

    assert Outer(order={"id": 2}).order.id == 2
    assert Outer.model_json_schema()["required"] == ["order"]
    with pytest.raises(ValidationError, match="id"):
        model(id="1")
