"""What published documents write beyond the standard, or in its corners."""

import base64
import json
from email import message_from_bytes

import pytest
from support import INTEGER, STRING, document, obj, one_tool, operation, param, refused, sent, tools_of

from toolhaft.openapi import OpenAPIToolkit, SpecLoadError, normalize_spec

BINARY = {"type": "string", "format": "binary"}
PNG = {"base64": base64.b64encode(b"\x89PNG").decode(), "filename": "a.png"}
SPANS = {"x-ms-skip-url-encoding": True}


def swagger(paths, **top):
    return {"swagger": "2.0", "paths": paths, **top}


def only_part(request):
    [part] = message_from_bytes(
        f"Content-Type: {request.headers['Content-Type']}\n\n".encode() + request.body
    ).get_payload()
    return part.get_filename(), part.get_content_type(), part.get_payload(decode=True)


@pytest.mark.parametrize("top", [{"swagger": "2.0"}, {"openapi": "3.0.3"}])
def test_azures_extra_paths_are_operations(server, top):
    doc = {**top, "paths": {"/a": {"get": operation()}}, "x-ms-paths": {"/a?comp=list": {"get": operation("list")}}}
    tools = tools_of(server, doc)
    assert (sent(server, tools["op"]).target, sent(server, tools["list"]).target) == ("/a", "/a?comp=list")


@pytest.mark.parametrize(
    ("path", "target"),
    [
        ("/a/:id/b", "/a/x%2Fy/b"),
        ("/a/{id:[a-z/]{1,3}}", "/a/x%2Fy"),
        ("/a/{id}{?q,page}", "/a/x%2Fy"),
        ("/a/{id}/:other", "/a/x%2Fy/:other"),
        ("/a/{id?}", "/a/x%2Fy"),
        ("/a/:id?", "/a/x%2Fy"),
        ("/a/:id-small", "/a/x%2Fy-small"),
        (r"/a/:id(\w+)/b", "/a/x%2Fy/b"),
        ("/a/<id>", "/a/x%2Fy"),
        ("/a/<string:id>", "/a/x%2Fy"),
        ("/a/<path:id>", "/a/x/y"),
        ("/a/:id*", "/a/x/y"),
        ("/a/:id(.*)", "/a/x/y"),
        ("/a/{+id}", "/a/x/y"),
        ("/a/{id+}", "/a/x/y"),
        ("/a/{*id}", "/a/x/y"),
        ("/a/{id=x/*}:get", "/a/x/y:get"),
    ],
)
def test_a_frameworks_own_path_notation(server, path, target):
    tool = one_tool(server, [param("id", "path")], path=path)
    assert list(tool.schema["properties"]) == ["id"]
    assert sent(server, tool, {"id": "x/y"}).target == target


@pytest.mark.parametrize(
    ("path", "name", "declared"),
    [("/a/:id", "id", False), ("/a/:teamId", "teamId", False), ("/a/{n:int}", "n", False), ("/a/:a-b", "a-b", True)],
)
def test_the_name_of_a_variable_in_another_notation(server, path, name, declared):
    tool = one_tool(server, [param(name, "path")] if declared else [], path=path)
    assert sent(server, tool, {name: "7"}).target == "/a/7"


def test_a_path_that_azure_lists_in_both_places_keeps_both_operations(server):
    doc = swagger({"/a": {"get": operation()}}, **{"x-ms-paths": {"/a": {"post": operation("add")}}})
    tools = tools_of(server, doc, "hybrid")
    assert [sent(server, tools[name]).method for name in ("op", "add")] == ["GET", "POST"]
    assert sent(server, tools["POST"], {"endpoint": "/a"}).target == "/a"


@pytest.mark.parametrize(("version", "target"), [("3.2.0", "/x/y%3F"), ("3.1.0", "/x%2Fy%3F")])
def test_allow_reserved_counts_in_a_path_from_3_2(server, version, target):
    doc = document({"/{id}": {"get": operation(parameters=[param("id", "path", allowReserved=True)])}}, openapi=version)
    assert sent(server, tools_of(server, doc)["op"], {"id": "x/y?"}).target == target


def spanning(name, *more):
    return {"get": operation(name, [{"name": "scope", "in": "path", "type": "string", **SPANS}, *more])}


AZURE = swagger(
    {
        "/{scope}/locks": spanning("locks"),
        "/{scope}/vms/{vm}": spanning("vm", {"name": "vm", "in": "path", "type": "string"}),
        "/{scope}/keys/locks": spanning("keyLocks"),
        "/admin/users/locks": {"get": operation("admin")},
    }
)


def test_a_value_of_several_segments_is_sent_by_typed_and_generic_tools(server):
    tools = tools_of(server, AZURE, "hybrid")
    assert sent(server, tools["locks"], {"scope": "/groups/g/vms/v"}).target == "/groups/g/vms/v/locks"
    assert sent(server, tools["GET"], {"endpoint": "/groups/g 1/vms/v"}).target == "/groups/g%201/vms/v"


@pytest.mark.parametrize(
    ("scope", "cause"),
    [
        ("groups/g/keys", "another operation"),
        ("admin/users", "another operation"),
        ("admin//users", "empty segment"),
        ("admin/users/", "empty segment"),
        ("groups/../admin/users", "'..' segment"),
        ("http://127.0.0.1:9/a", "empty segment"),
    ],
)
def test_a_value_of_several_segments_reaches_no_other_operation(server, scope, cause):
    tools = tools_of(server, AZURE, "hybrid", names=["locks"])
    assert cause in refused(server, tools["locks"], {"scope": scope})
    assert refused(server, tools["GET"], {"endpoint": f"/{scope}/locks"})


def test_operations_that_differ_only_in_a_values_shape_stay_apart(server):
    paths = {
        f"/v1/{{name={kind}/*}}": {"get": operation(kind, [param("name", "path")])} for kind in ("topics", "secrets")
    }
    tools = tools_of(server, document(paths), "hybrid", exclude=["secrets"])
    assert sent(server, tools["topics"], {"name": "topics/t"}).target == "/v1/topics/t"
    assert sent(server, tools["GET"], {"endpoint": "/v1/topics/u"}).target == "/v1/topics/u"
    assert "name" in refused(server, tools["topics"], {"name": "secrets/s"})
    assert "name" in refused(server, tools["GET"], {"endpoint": "/v1/secrets/s"})


def test_a_body_that_is_an_object_of_format_file(server):
    tool = one_tool(server, body={"type": "object", "format": "file"}, media="application/octet-stream")
    assert sent(server, tool, {"body": PNG}).body == b"\x89PNG"


def test_a_part_that_only_its_encoding_calls_a_file(server):
    encoding = {"file": {"contentType": "image/png"}, "note": {"contentType": "application/json"}}
    tool = one_tool(server, body=obj(file={}, note={}), media="multipart/form-data", encoding=encoding)
    assert only_part(sent(server, tool, {"body": {"file": PNG}})) == ("a.png", "image/png", b"\x89PNG")
    assert only_part(sent(server, tool, {"body": {"note": {"a": 1}}})) == (None, "application/json", b'{"a":1}')


def test_a_part_that_is_a_file_or_something_else(server):
    body = obj(photo={"anyOf": [BINARY, STRING]}, clip={"oneOf": [BINARY, obj(["url"], url=STRING)]})
    tool = one_tool(server, body=body, media="multipart/form-data")
    for fields, part in (
        ({"photo": PNG}, ("a.png", "image/png", b"\x89PNG")),
        ({"photo": "id-7"}, (None, "text/plain", b"id-7")),
        ({"clip": "content"}, ("clip", "application/octet-stream", b"content")),
        ({"clip": {"url": "u"}}, (None, "application/json", b'{"url":"u"}')),
    ):
        assert only_part(sent(server, tool, {"body": fields})) == part


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "number", "enum": ["1.5", "2"]}, 1.5),
        ({"type": "string", "pattern": "/[a-z]+/i"}, "Abc"),
        ({**obj(id={**STRING, "readOnly": True}, b=STRING), "oneOf": [{"required": ["id", "b"]}]}, {"b": "1"}),
    ],
)
def test_what_the_author_meant_is_valid(server, schema, value):
    assert sent(server, one_tool(server, body=obj(a=schema)), {"body": {"a": value}}).json == {"a": value}


def test_a_swagger_parameter_in_an_openapi_3_document_keeps_its_type(server):
    tool = one_tool(server, [{"name": "n", "in": "query", "required": True, **INTEGER}])
    assert tool.schema["properties"] == {"n": INTEGER}


def test_the_one_accept_value_that_is_allowed_is_sent(server):
    accept = param("Accept", "header", {"type": "string", "enum": ["application/vnd.v2+json"]}, required=True)
    assert sent(server, one_tool(server, [accept])).headers["Accept"] == "application/vnd.v2+json"


def test_a_servers_own_query_stays_a_query(server):
    doc = document({"/a": {"get": operation(parameters=[param("q")])}}, servers=[{"url": f"{server.url}/v1/?v=2"}])
    assert sent(server, OpenAPIToolkit.from_dict(doc).get_tool("op"), {"q": "x"}).target == "/v1/a?v=2&q=x"


def test_two_bodies_are_reported_but_an_operations_own_replaces_its_paths():
    first, second = ({"name": name, "in": "body", "schema": {"type": name}} for name in ("integer", "string"))
    item = {"parameters": [first], "put": operation("own", [second]), "post": operation("two", [first, second])}
    kit = OpenAPIToolkit.from_dict(swagger({"/a": item}))
    assert kit.get_tool("own").schema["properties"] == {"body": STRING}
    assert str(kit.skipped[0]) == "POST /a: a request has one body, but integer and string are each `in: body`"


def test_an_edit_to_one_operations_parameter_changes_no_other():
    doc = swagger({path: {"get": {"parameters": [{"name": "q", "in": "query", **STRING}]}} for path in ("/a", "/b")})
    first, second = (item["get"]["parameters"][0] for item in normalize_spec(doc)[0]["paths"].values())
    first["required"] = True
    assert "required" not in second
    with pytest.raises(AttributeError, match="immutable"):
        OpenAPIToolkit.from_dict(doc).operations[0].arguments["q"].required = True


def test_a_long_shared_parameter_is_written_out_once(monkeypatch):
    from toolhaft.openapi.document import alike

    written, write = [], alike._as_written
    monkeypatch.setattr(alike, "_as_written", lambda raw: written.append(write(raw)) or written[-1])
    zone = {"name": "zone", "in": "query", "type": "string", "enum": [f"Zone {n}" for n in range(2000)]}
    paths = {f"/{n}": {"get": {"parameters": [{"$ref": "#/parameters/zone"}]}} for n in range(100)}
    doc = swagger(paths, parameters={"zone": zone})
    assert len(OpenAPIToolkit.from_dict(doc).operations) == 100
    assert sum(map(len, written)) < 2 * len(json.dumps(doc))


def test_aliases_of_one_long_text_count_toward_the_limit(tmp_path):
    (path := tmp_path / "api.yaml").write_text(f"openapi: 3.0.3\nx-a: &a {'a' * 10**6}\nx-b: [{'*a, ' * 300}]")
    with pytest.raises(SpecLoadError, match=r"line 3.*aliases expand"):
        OpenAPIToolkit.from_file(path)
