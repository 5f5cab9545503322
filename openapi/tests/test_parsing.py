import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from support import INTEGER, STRING, Reply, call, document, obj, operation, param, ref, sent, tools_of

from toolhaft import ConfigError
from toolhaft.openapi import OpenAPILoader, OpenAPIParser, OpenAPIToolkit, SpecLoadError, normalize_spec

SWAGGER = {
    "swagger": "2.0",
    "basePath": "/v1",
    "securityDefinitions": {"login": {"type": "basic"}},
    "parameters": {"pet": {"name": "pet", "in": "body", "required": True, "schema": {"$ref": "#/definitions/Pet"}}},
    "definitions": {"Pet": obj(["name"], name={"type": "string", "x-nullable": True})},
    "paths": {
        "/pets": {
            "post": operation("add", [{"$ref": "#/parameters/pet"}], consumes=["*/*"]),
            "patch": operation(
                "patch",
                [{"$ref": "#/parameters/pet"}],
                consumes=["application/json-patch+json", "application/merge-patch+json"],
            ),
            "get": operation(
                "list",
                [
                    {"name": name, "in": "query", "type": "array", "items": STRING}
                    | ({} if name == "plain" else {"collectionFormat": name})
                    for name in ("plain", "ssv", "tsv", "pipes", "multi")
                ],
            ),
            "put": operation("form", [{"name": "n", "in": "formData", "type": "array", "items": INTEGER}]),
        },
        "/photos": {"post": operation("upload", [{"name": "photo", "in": "formData", "type": "file"}])},
        "/broken": {"get": operation("broken", [{"$ref": "#/parameters/none"}])},
    },
}


def names(*ids):
    paths = {f"/p{n}": {"get": {"operationId": each}} for n, each in enumerate(ids)}
    return OpenAPIToolkit.from_dict(document(paths)).get_tools().names


def test_what_cannot_be_read_is_reported_and_the_rest_loads():
    paths = {
        "/fine": {"get": operation("fine", [param("e", schema={"type": "string", "enum": []})], **{"x-a": ref("No")})},
        "/reply": {"get": operation("reply", responses={200: {"$ref": "#/none"}})},
        "/nameless": {"get": operation("a", [{"in": "query"}])},
        "/dangling": {"post": operation("b", body=obj(pet=ref("Pet")))},
        "/loop": {"post": operation("c", body=ref("Loop"))},
        "/text": {"get": "soon"},
        "/item": {"$ref": "#/none"},
        "x-note": "not a path",
    }
    told = []
    kit = OpenAPIToolkit.from_dict(document(paths, {"Pet": obj(a=ref("No")), "Loop": ref("Loop")}), notify=told.append)
    assert kit.get_tools().names == ["fine", "reply"]
    assert kit.get_tool("fine").schema["properties"]["e"] == STRING
    assert dict(kit.skipped) == {
        "GET /nameless": "a parameter has no name",
        "POST /dangling": "in schema Pet: $ref '#/components/schemas/No' points at nothing",
        "POST /loop": "in schema Loop: a schema is made of itself, through $ref or allOf",
        "GET /text": "an operation must be a mapping, not 'soon'",
        "/item": "$ref '#/none' points at nothing",
    }
    assert len(told) == 5


def test_names_are_valid_unique_and_stable():
    ids = (None, "same", "same", "get a pet", "get_a_pet", "x" * 80, "x" * 81, "repos/list", "9lives", "取得", 7)
    found = names(*ids)
    assert all(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII) for name in found)
    assert len(set(found)) == len(ids) and found == names(*ids)
    assert [found[at] for at in (0, 4, 7)] == ["get_p0", "get_a_pet", "repos_list"]
    assert len(set(names("same", "same", found[1], found[2].removesuffix("x")))) == 4


def test_names_do_not_depend_on_the_order_of_paths():
    paths = {"/a": {"get": operation("same")}, "/b": {"get": operation("same")}}
    kits = [OpenAPIToolkit.from_dict(document(each)) for each in (paths, dict(reversed(paths.items())))]
    assert kits[0].get_tool("GET /a").name == kits[1].get_tool("GET /a").name


@pytest.mark.parametrize("order", [list, reversed])
def test_a_suffixed_name_never_takes_another_operations_own(order):
    paths = {"/a": {"get": operation("same")}, "/b": {"get": operation("same")}}
    suffixed = OpenAPIToolkit.from_dict(document(paths)).get_tool("GET /a").name
    paths["/c"] = {"get": operation(suffixed)}
    kit = OpenAPIToolkit.from_dict(document(dict(order(paths.items()))))
    tools = kit.get_tools()
    assert tools[suffixed].metadata["path"] == "/c"
    assert [kit.get_tool(each.name).metadata["path"] for each in tools] == list(order(paths))


def test_the_nearest_server_wins_and_its_variables_are_filled(server):
    paths = {
        "/top": {"get": operation("top")},
        "/path": {
            "servers": [{"url": f"{server.url}/p/"}],
            "get": operation("path"),
            "put": operation("own", servers=[{"url": "/o"}]),
        },
    }
    doc = document(paths, servers=[{"url": server.url + "/{stage}", "variables": {"stage": {"default": "live"}}}])
    tools = OpenAPIToolkit.from_dict(doc, source_url=f"{server.url}/spec.json").get_tools()
    assert [sent(server, each).target for each in tools] == ["/live/top", "/p/path", "/o/path"]
    staged = OpenAPIToolkit.from_dict(doc, server_variables={"stage": "test"})
    assert sent(server, staged.get_tool("top")).target == "/test/top"


def test_base_url_replaces_every_server(server, elsewhere):
    doc = document({"/a": {"get": operation(servers=[{"url": elsewhere.url}])}})
    assert sent(server, OpenAPIToolkit.from_dict(doc, base_url=f"{server.url}/v1/").get_tool("op")).target == "/v1/a"
    assert elsewhere.seen == []


@pytest.mark.parametrize("url", ["localhost:8000", "http://u:secret@localhost", "http://localhost?key=secret", ""])
def test_a_base_url_that_cannot_work_is_refused(url):
    with pytest.raises(ConfigError, match="base_url") as caught:
        OpenAPIToolkit.from_dict(document({}), base_url=url)
    assert "secret" not in str(caught.value)


def test_with_no_server_a_call_says_what_to_set():
    kit = OpenAPIToolkit.from_dict(document({"/a": {"get": operation()}}, servers=[{"url": "/v1"}]))
    assert "base_url" in call(kit.get_tool("op")).error.message


@pytest.mark.parametrize(
    ("path", "target"),
    [
        ("/files/{id}#share", "/files/7?q=x"),
        ("/files/{id}?acl", "/files/7?acl&q=x"),
        ("/files?id={id}&q={q}", "/files?id=7&q=x"),
        ("files/{id}.json", "/files/7.json?q=x"),
    ],
)
def test_odd_path_keys(server, path, target):
    tools = tools_of(server, document({path: {"get": operation(parameters=[param("q")])}}))
    assert sent(server, tools["op"], {"id": "7", "q": "x"}).target == target


def test_swagger_bodies_forms_files_and_collections(server):
    server.answer = [Reply(SWAGGER), *[Reply({})] * 5]
    kit = OpenAPIToolkit.from_url(f"{server.url}/swagger.json")
    tools = kit.get_tools()
    assert [each.place for each in kit.skipped] == ["GET /broken"]
    added = sent(server, tools["add"], {"body": {"name": None}})
    assert (added.target, added.headers["content-type"], added.json) == ("/v1/pets", "application/json", {"name": None})
    assert "merge-patch" in sent(server, tools["patch"], {"body": {"name": "a"}}).headers["content-type"]
    listed = sent(server, tools["list"], {name: ["a", "b"] for name in tools["list"].schema["properties"]})
    assert listed.target == "/v1/pets?plain=a,b&ssv=a%20b&tsv=a%09b&pipes=a%7Cb&multi=a&multi=b"
    assert sent(server, tools["form"], {"body": {"n": [1, 2]}}).body == b"n=1,2"
    assert b'name="photo"; filename="photo"' in sent(server, tools["upload"], {"body": {"photo": "x"}}).body


def test_normalize_spec_gives_a_document_that_stands_alone():
    normal, _ = normalize_spec(SWAGGER, "https://example.com/spec.json")
    assert normal["servers"] == [{"url": "https://example.com/v1"}]
    assert normal["components"]["securitySchemes"]["login"] == {"type": "http", "scheme": "basic"}
    assert "#/definitions" not in json.dumps(normal) and "#/definitions" in json.dumps(SWAGGER)
    assert OpenAPIToolkit.from_dict(normal).get_tool("add").schema["properties"]["body"]["required"] == ["name"]


def test_openapi_3_2_methods_and_whole_query_strings(server):
    form = {"application/x-www-form-urlencoded": {"$ref": "#/components/mediaTypes/Filter"}}
    item = {
        "query": operation("ask", [{"name": "filter", "in": "querystring", "content": form}], STRING),
        "additionalOperations": {"COPY": operation("copy")},
    }
    components = {"mediaTypes": {"Filter": {"schema": obj(a=STRING, b=INTEGER)}}}
    tools = tools_of(server, document({"/a": item}, openapi="3.2.0", components=components))
    request = sent(server, tools["ask"], {"filter": {"a": "x y", "b": 1}, "body": "all"})
    assert (request.method, request.target, sent(server, tools["copy"]).method) == ("QUERY", "/a?a=x%20y&b=1", "COPY")
    assert all(each.confirm for each in tools)


def test_the_parser_gives_typed_operations():
    pet = obj(["id"], id={"type": "integer", "readOnly": True}, kind={"oneOf": [{"const": "cat"}, ref("Pet")]})
    reply = {"200": {"description": "A pet", "content": {"application/json": {"schema": ref("Pet")}}}}
    item = {
        "parameters": [param("id", "path"), param("v")],
        "get": operation(parameters=[param("v", schema=INTEGER)], responses=reply),
    }
    [read] = OpenAPIParser(OpenAPILoader.from_dict(document({"/pets/{id}": item}, {"Pet": pet})).load()).parse()
    assert [(each.name, each.required, each.schema.type) for each in read.parameters] == [
        ("id", True, "string"),
        ("v", False, "integer"),
    ]
    schema = read.responses["200"].content["application/json"].schema
    cat, again = schema.properties["kind"].one_of
    assert (schema.properties["id"].read_only, cat.const, again.required) == (True, "cat", ["id"])


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path, *(each for key, child in children for each in places(child, (*path, key)))]


RICH = document(
    {
        "/a/{id}": {
            "post": operation(
                parameters=[param("id", "path", INTEGER, style="label", explode=True)],
                body={"allOf": [ref("Pet"), obj(["b"], b={"oneOf": [STRING, {"type": "array", "items": ref("Pet")}]})]},
                encoding={"b": {"style": "form"}},
                tags=["pets"],
                security=[{"key": []}],
                responses={"200": {"content": {"application/json": {"schema": ref("Pet")}}}},
            ),
            "get": operation("read", [param("q", schema={"type": "string", "enum": ["a"], "pattern": "a"})]),
        }
    },
    {"Pet": {**obj(a={"type": "integer", "minimum": 1, "nullable": True}), "additionalProperties": STRING}},
    servers=[{"url": "http://localhost/{v}", "variables": {"v": {"default": "1"}}}],
    components={"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "K"}}},
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.data(), st.sampled_from([RICH, SWAGGER]), st.sampled_from([None, True, -1, "x", [], [[1]], {}, {"a": [1]}]))
def test_any_one_wrong_value_gives_valid_tools_or_a_load_error(data, original, wrong):
    holder = doc = json.loads(json.dumps(original))
    *parents, last = data.draw(st.sampled_from(places(original)[1:]))
    for key in parents:
        holder = holder[key]
    holder[last] = wrong
    try:
        kit = OpenAPIToolkit.from_dict(doc, notify=lambda line: None)
    except SpecLoadError:
        return
    kit.search("add a pet")
    for spec in kit.get_tools():
        Draft202012Validator.check_schema(spec.schema)
        assert spec.args_model
