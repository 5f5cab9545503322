"""A JSON file's replies and components are built on demand. Nothing that a caller sees may show it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import INTEGER, STRING, document, obj, operation, param, ref, sent

from toolhaft.openapi import OpenAPILoader, OpenAPIToolkit, SpecLoadError

REPLIES = {"200": {"description": "A pet", "content": {"application/vnd.pet+json": {"schema": ref("Pet")}}}}
OPENAPI = document(
    {
        "/pets": {"post": operation("add", body=ref("Pet"), responses=REPLIES), "x-note": {"responses": {"a": 1}}},
        "/pets/{id}": {"parameters": [param("id", "path")], "get": operation("get", responses=REPLIES)},
    },
    {"Pet": obj(["name"], name=STRING, mate=ref("Pet")), "Unused": obj(age=INTEGER), "Any": True},
    components={"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}},
)
SWAGGER = {
    "swagger": "2.0",
    "produces": ["application/vnd.pet+json"],
    "paths": {
        "/pets": {
            "post": {
                "operationId": "add",
                "parameters": [{"name": "pet", "in": "body", "schema": {"$ref": "#/definitions/Pet"}}],
                "responses": {"200": {"description": "A pet", "schema": {"$ref": "#/definitions/Pet"}}},
            }
        }
    },
    "definitions": {"Pet": obj(["name"], name=STRING), "Unused": obj(age=INTEGER)},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "api.json"


def load(path, content, **options):
    content = json.dumps(content) if isinstance(content, dict) else content
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return OpenAPIToolkit.from_file(path, **options)


def with_example(text):
    return json.dumps(OPENAPI, indent=1).replace('"A pet"', text)


@pytest.mark.parametrize("doc", [OPENAPI, SWAGGER], ids=["openapi", "swagger"])
def test_a_file_gives_what_its_dict_gives_even_once_it_is_overwritten(path, server, doc):
    kit, whole = load(path, doc, base_url=server.url), OpenAPIToolkit.from_dict(doc)
    path.write_text("gone")
    assert [each.schema for each in kit.get_tools()] == [each.schema for each in whole.get_tools()]
    request = sent(server, kit.get_tool("add"), {"body": {"name": "Rex"}})
    assert request.headers["Accept"].startswith("application/vnd.pet+json")
    assert kit.operations[0].reply_schema.required == ["name"]
    assert kit.operations[0].responses["200"].description == "A pet"
    assert kit.spec.security_schemes == whole.spec.security_schemes
    assert json.dumps(kit.spec.paths) == json.dumps(whole.spec.paths)
    assert json.dumps(kit.spec.raw) == json.dumps(whole.spec.raw)


@pytest.mark.parametrize(
    "steps",
    [
        [],
        ["paths"],
        ["paths", "/pets"],
        ["paths", "/pets", "post"],
        ["paths", "/pets", "post", "responses", "200"],
        ["components"],
        ["components", "schemas"],
        ["components", "schemas", "Unused", "properties"],
    ],
    ids=lambda steps: " ".join(steps),
)
def test_a_reference_gives_plain_values_wherever_it_points(path, steps):
    meant = OPENAPI
    for step in steps:
        meant = meant[step]
    pointer = "".join("/" + step.replace("/", "~1") for step in steps)
    assert load(path, OPENAPI).spec.resolver.lookup(f"#{pointer}") == meant


def test_two_spellings_of_a_reference_give_one_schema(path):
    lookup = load(path, OPENAPI).spec.resolver.lookup
    assert lookup("#/components/schemas/Unused") is lookup("api.json#/components/schemas/%55nused")


def test_anchors_and_other_files_are_followed_inside_replies_and_components(path):
    (path.parent / "parts").mkdir()
    (path.parent / "parts/other.json").write_text(json.dumps(OPENAPI))
    reply = {"200": {"content": {"text/plain": {"schema": {"$anchor": "age", **INTEGER}}}}}
    body = obj(age={"$ref": "#age"}, pet={"$ref": "parts/other.json#/components/schemas/Pet"})
    schema = load(path, document({"/a": {"post": operation(body=body, responses=reply)}})).get_tool("op").schema
    assert schema["$defs"]["_age"] == INTEGER
    assert schema["$defs"]["Pet"]["properties"]["mate"] == {"$ref": "#/$defs/Pet"}


KEYS = st.sampled_from(["paths", "components", "definitions", "schemas", "get", "responses", "/a", "é", ""])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(VALUES, min_size=5, max_size=5), st.sampled_from(["utf-8", "utf-8-sig"]), st.booleans())
def test_any_value_in_any_place_is_read_as_written(tmp_path_factory, values, encoding, escaped):
    item, reply, kind, named, other = values
    paths = {"/a": item, "/b": {"get": {"responses": reply, "tags": other}, "put": other}}
    doc = {"openapi": "3.1.0", "paths": paths, "components": {"a": kind, "schemas": {"A": named}}, "definitions": kind}
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps(doc, ensure_ascii=escaped), encoding)
    assert json.dumps(OpenAPILoader.from_file(path).load().raw) == json.dumps(doc)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (with_example('"caf\xe9"').encode("latin-1"), r"line \d+: not UTF-8"),
        (with_example("[1 2]"), r"line \d+, column \d+: Expecting ','"),
        (with_example("[" * 100_000 + "]" * 100_000), r"line \d\d: nested more than 256"),
        ('{"openapi": "3.0.3", "info": {"a": ' + "1" * 5000 + "}}", "thousands of digits"),
    ],
    ids=["Latin-1", "syntax", "nesting", "digits"],
)
def test_a_fault_in_a_part_that_is_built_later_is_found_at_once(path, content, cause):
    with pytest.raises(SpecLoadError, match=f"api.json.*{cause}"):
        load(path, content)


def test_a_character_that_spans_two_checked_chunks_is_valid(path):
    for padding in range(3):
        text = "a" * padding + "日" * 20_000
        assert load(path, with_example(f'"{text}"')).operations[0].responses["200"].description == text


def test_a_number_too_long_to_build_harms_only_what_uses_it(path):
    doc = document({"/a": {"post": operation(body=ref("A"))}, "/b": {"get": operation("b", responses={"200": 7})}})
    doc["components"]["schemas"]["A"] = {"maximum": 7}
    kit = load(path, json.dumps(doc).replace("7", "7" * 5000))
    assert [(each.name, each.accept) for each in kit.operations] == [("b", "*/*")]
    assert "thousands of digits" in kit.skipped[0].cause


@pytest.mark.parametrize("bound", ["Infinity", "NaN", "1e999"])
def test_a_bound_that_python_wrote_as_no_number_is_left_out(path, bound):
    doc = document({"/a": {"get": operation(parameters=[param("n", schema={"minimum": 10**30, "maximum": 7})])}})
    kit = load(path, json.dumps(doc).replace("7", bound))
    assert kit.get_tool("op").schema["properties"]["n"] == {"minimum": 10**30}


def test_half_an_emoji_is_replaced_in_a_file_and_in_a_dict(path):
    doc = document({"/a": {"get": operation(parameters=[param("q", description="\U0001f600 \\ud83d \ud83d")])}})
    for kit in (load(path, doc), OpenAPIToolkit.from_dict(doc)):
        assert kit.get_tool("op").schema["properties"]["q"]["description"] == "\U0001f600 \\ud83d \ufffd"


@pytest.mark.parametrize("name", ["api.json", "api.yaml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("text", "key"),
    [
        ('"paths": {"/a": {"get": {}}, "/a": {"post": {}}}', "/a"),
        ('"paths": {"/a": {"post": {"summary": "first"}, "post": {}}}', "post"),
        ('"paths": {"/b": {"get": {}}}, "paths": {"/a": {"post": {}}}', "paths"),
    ],
)
def test_a_key_that_hides_an_operation_is_reported(tmp_path, name, encoding, text, key):
    kit = load(tmp_path / name, f'{{"openapi": "3.1.0", {text}}}'.encode(encoding))
    assert [(each.route, each.summary) for each in kit.operations] == [("POST /a", "")]
    assert [each.place for each in kit.skipped] == [f"the first {key}"]


def test_parameters_that_differ_only_in_quotes_are_not_taken_for_one(tmp_path):
    template = "  /{0}: {{get: {{parameters: [{{name: n, in: query, schema: {{default: {1}}}}}]}}}}\n"
    paths = "".join(template.format(*each) for each in enumerate(["1.50", '"1.50"', "1.50"]))
    tools = load(tmp_path / "api.yaml", f"openapi: 3.1.0\npaths:\n{paths}").get_tools()
    assert [each.schema["properties"]["n"] for each in tools] == [{"default": each} for each in (1.5, "1.50", 1.5)]
