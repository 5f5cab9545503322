import copy

import jsonschema
import pytest

from toolhaft.schema import narrow_schema

TEXT = {"type": "string"}
SCHEMA = {
    "type": "object",
    "properties": {
        "id": TEXT,
        "parent": {"$ref": "#"},
        "body": {"anyOf": [{"$ref": "#/$defs/order"}, {"type": "null"}]},
        "template": {"$ref": "#/$defs/order"},
        "pay": {
            "properties": {"note": TEXT},
            "oneOf": [
                {"properties": {"card": TEXT, "tenant": TEXT}, "required": ["card"]},
                {"properties": {"iban": TEXT, "tenant": TEXT}, "required": ["iban"]},
            ],
        },
    },
    "required": ["id"],
    "$defs": {
        "line": {"type": "object", "properties": {"sku": TEXT, "price": TEXT}, "patternProperties": {"^p": TEXT}},
        "order": {
            "allOf": [
                {"type": "object", "properties": {"tenant": TEXT}, "required": ["tenant"]},
                {"properties": {"lines": {"type": "array", "items": {"$ref": "#/$defs/line"}}}},
            ]
        },
    },
}


def judge(**paths):
    before = copy.deepcopy(SCHEMA)
    narrowed = narrow_schema(SCHEMA, **paths)
    assert before == SCHEMA
    jsonschema.Draft202012Validator.check_schema(narrowed)
    return jsonschema.Draft202012Validator(narrowed).is_valid


def test_only_allowed_paths_remain():
    valid = judge(allow=[("body", "lines", "sku")], remove=[("id",), ("body", "tenant")])
    assert valid({"body": {"lines": [{"sku": "a"}]}}) and valid({"body": None}) and valid({})
    for body in ({"lines": [{"price": "1"}]}, {"lines": [{"sku": 1}]}, {"tenant": "a"}, {"other": 1}):
        assert not valid({"body": body})
    assert not valid({"id": "a"}) and not valid({"other": 1})


def test_other_uses_of_a_definition_are_untouched():
    valid = judge(allow=None, remove=[("id",), ("body", "tenant")])
    assert valid({"template": {"tenant": "a", "more": 1}, "parent": {"id": "a"}, "body": {"lines": [{"x": 1}]}})
    assert not valid({"template": {}}) and not valid({"body": {"tenant": "a"}})


def test_each_member_of_a_union_is_narrowed():
    valid = judge(allow=None, remove=[("pay", "tenant")])
    assert valid({"id": "a", "pay": {"card": "1", "note": "n"}})
    assert not any(valid({"id": "a", "pay": pay}) for pay in ({"card": "1", "tenant": "a"}, {"card": 1}, "text"))
    valid = judge(allow=[("id",), ("pay", "card")], remove=[])
    assert valid({"id": "a", "pay": {"card": "1"}}) and not valid({"id": "a", "pay": {"iban": "1"}})


@pytest.mark.parametrize(
    ("allow", "remove", "cause"),
    [
        (None, [("body", "gone")], "no argument 'body.gone'"),
        ([("id", "inside")], [], "no argument 'id.inside'"),
        ([("body",)], [], "'id' is required"),
        ([("id",), ("body", "lines")], [], "'body.tenant' is required"),
    ],
)
def test_mistakes_name_the_path(allow, remove, cause):
    with pytest.raises(ValueError, match=cause):
        narrow_schema(SCHEMA, allow=allow, remove=remove)
