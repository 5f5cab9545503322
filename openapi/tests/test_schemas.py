import json

import pytest
from jsonschema import Draft202012Validator
from support import INTEGER, STRING, call, document, obj, one_tool, operation, param, ref, refused, sent, tools_of

from toolhaft.openapi import OpenAPIToolkit, ReferenceResolver, SchemaConverter


def shown(schema, schemas=None):
    kit = OpenAPIToolkit.from_dict(document({"/a": {"post": operation(body=schema)}}, schemas))
    Draft202012Validator.check_schema(whole := kit.get_tool("op").schema)
    return whole["properties"]["body"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"type": "string", "nullable": True, "enum": ["a"]}, {"type": ["string", "null"], "enum": ["a", None]}),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, {"type": "number", "exclusiveMinimum": 0}),
        ({"type": "number", "maximum": 1, "exclusiveMaximum": False}, {"type": "number", "maximum": 1}),
        ({"type": "String", "enum": [1, 2], "xml": {}, "x-a": 1}, {"type": "string", "enum": ["1", "2"]}),
        ({"type": "integer", "enum": ["1"], "oneOf": []}, {"type": "integer", "enum": [1]}),
        ({"type": "string", "pattern": r"^\p{L}+$"}, STRING),
        ({"properties": {"a": {"type": "string", "required": True}}}, obj(["a"], a=STRING)),
        ({"allOf": [{"type": "integer", "minimum": 5}, {"minimum": 1}]}, {"type": "integer", "minimum": 5}),
        (
            obj(["type"], type=STRING, enum=INTEGER, **{"$ref": STRING}),
            obj(["type"], type=STRING, enum=INTEGER, **{"$ref": STRING}),
        ),
    ],
)
def test_schemas_as_people_write_them(written, expected):
    assert shown(written) == expected


def test_a_required_field_is_shown_and_a_read_only_one_is_not_asked_for():
    schemas = {
        "Id": {"type": "integer", "readOnly": True},
        "Base": obj(id=ref("Id"), made={"type": "string", "readOnly": True}),
        "Pet": {"allOf": [ref("Base"), obj(["id", "made", "name"], name={"type": "string", "writeOnly": True})]},
    }
    assert shown(ref("Pet"), schemas) == obj(["name"], name=STRING)


def test_a_schema_that_refers_to_itself_is_finite_and_validates_at_depth(server):
    node = obj(["n"], n=INTEGER, next={**ref("Node"), "nullable": True}, twin={"allOf": [ref("Node"), obj(["x"])]})
    spec = one_tool(server, body=ref("Node"), schemas={"Node": node})
    assert len(json.dumps(spec.schema)) < 1000
    body = {"n": 1, "next": {"n": 2, "next": None, "twin": {"n": 3, "x": 0}}}
    assert sent(server, spec, {"body": body}).json == body
    assert "next" in refused(server, spec, {"body": {"n": 1, "next": {"n": 2, "twin": {"n": 3}}}})


def test_slips_inside_a_schema_do_not_cost_the_operation():
    schemas = {"A": {"allOf": [ref("B"), obj(["a"], a=STRING, description="misplaced")]}, "B": {"allOf": [ref("A")]}}
    assert shown(ref("A"), schemas) == obj(["a"], a=STRING)
    assert shown({"anyOf": ["string", INTEGER]}) == {"anyOf": [{}, INTEGER]}


def test_a_base_type_that_lists_its_subtypes_does_not_loop(server):
    schemas = {
        "Pet": {**obj(["kind"], kind=STRING), "oneOf": [ref("Cat"), ref("Dog")]},
        "Cat": {"allOf": [ref("Pet"), obj(["lives"], lives=INTEGER)]},
        "Dog": {"allOf": [ref("Pet"), obj(["bark"], bark=STRING)]},
    }
    spec = one_tool(server, body=ref("Pet"), schemas=schemas)
    assert sent(server, spec, {"body": {"kind": "cat", "lives": 9}}).json["lives"] == 9
    refused(server, spec, {"body": {"kind": "cat"}})


def test_the_converter_gives_a_pydantic_model():
    kit = OpenAPIToolkit.from_dict(document({"/a": {"post": operation(body=obj(["n"], n=INTEGER))}}))
    model = SchemaConverter().to_pydantic(kit.operations[0])
    assert model.model_validate({"body": {"n": 1}}).body.n == 1
    with pytest.raises(ValueError, match="body"):
        model.model_validate({"body": {}})


def tree(depth, text=""):
    if not depth:
        return {"type": "integer", "maximum": 9, "description": text}
    return {**obj(**{f"f{n}": tree(depth - 1, text) for n in range(6)}), "description": text}


def test_descriptions_are_shortened_before_anything_collapses(server):
    spec = one_tool(server, body=tree(2, "The first sentence is short. " + "Then come many words. " * 50))
    text = json.dumps(spec.schema)
    assert len(text) <= 16_000 and "Collapsed" not in text
    assert spec.schema["properties"]["body"]["properties"]["f5"]["properties"]["f5"]["description"].startswith(
        "The first"
    )


@pytest.mark.parametrize("named", [False, True], ids=["inline", "by reference"])
def test_the_deepest_parts_collapse_and_can_still_be_sent(server, named):
    schemas = {f"L{n}": obj(**{f"f{k}": ref(f"L{n + 1}") if n < 99 else tree(0) for k in range(6)}) for n in range(100)}
    spec = one_tool(server, [param("q")], ref("L0") if named else tree(4, "Prüfung"), schemas=schemas)
    text = json.dumps(spec.schema)
    assert 12_000 < len(text) <= 16_000 and "Collapsed" in text
    assert list(spec.schema["properties"]) == ["q", "body"]
    good, bad = 9, 10
    for _ in range(40 if named else 4):
        good, bad = {"f5": good} if good != 9 or not named else {}, {"f5": bad}
    Draft202012Validator(spec.schema).validate({"body": good})
    assert sent(server, spec, {"body": good}).json == good
    refused(server, spec, {"body": bad})


@pytest.mark.parametrize("count", [150, 450, 2000])
def test_every_top_level_argument_stays(server, count):
    zones = {"type": "string", "enum": [f"zone{n}" for n in range(count)]}
    spec = one_tool(
        server, [param(f"p{n}", schema=tree(0) if n else zones, description="Words. " * 40) for n in range(count)]
    )
    assert len(spec.schema["properties"]) == count
    assert count == 2000 or len(json.dumps(spec.schema)) <= 16_000


def test_the_size_can_be_changed_or_lifted(server):
    for limit, fits in ((2000, lambda size: size <= 2000), (None, lambda size: size > 40_000)):
        assert fits(len(json.dumps(one_tool(server, body=tree(4), kit={"max_schema_bytes": limit}).schema)))


def test_describe_operation_opens_a_collapsed_part(server):
    body = obj(rows={"type": "array", "items": ref("Row")})
    describe = tools_of(server, document({"/a": {"post": operation(body=body)}}, {"Row": tree(4)}), "generic")[
        "describe_operation"
    ]
    assert "Collapsed" in call(describe, {"operation_id": "op"}).text
    opened = call(describe, {"operation_id": "POST /a", "part": "body.rows.f5.f5"})
    assert (
        "Collapsed" not in opened.text
        and opened.value["schema"]["properties"]["f0"]["properties"]["f0"]["maximum"] == 9
    )
    assert "fields there are: rows" in refused(server, describe, {"operation_id": "op", "part": "body.row"})


def family(size):
    subtypes = {f"S{n}": {"allOf": [ref("Base"), obj(**{f"own{n}": STRING})]} for n in range(size)}
    paths = {f"/{name}": {"post": operation(name, body=ref(name))} for name in subtypes}
    return document(paths, {"Base": {**obj(kind=STRING), "oneOf": list(map(ref, subtypes))}, **subtypes})


def test_the_work_on_a_family_of_subtypes_grows_with_its_size(monkeypatch):
    lookups, lookup = [], ReferenceResolver.lookup
    monkeypatch.setattr(ReferenceResolver, "lookup", lambda self, ref: lookups.append(ref) or lookup(self, ref))

    def work(size):
        lookups.clear()
        kit = OpenAPIToolkit.from_dict(family(size))
        assert list(kit.get_tool("S7").schema["properties"]["body"]["properties"]) == ["kind", "own7"]
        assert kit.search("S7")[0].name == "S7"
        return len(lookups)

    assert work(200) < 5 * work(50)


def test_a_broken_subtype_does_not_harm_the_others():
    doc = family(3)
    del doc["components"]["schemas"]["S0"]
    assert OpenAPIToolkit.from_dict(doc).get_tools().names == ["S1", "S2"]
