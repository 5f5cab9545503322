import base64
import email
import enum
import gzip
import time
from urllib.parse import unquote

import pytest
from support import (
    INTEGER,
    STRING,
    STRINGS,
    Reply,
    call,
    document,
    obj,
    one_tool,
    operation,
    param,
    ref,
    refused,
    sent,
    tools_of,
)

from toolhaft import Image
from toolhaft.openapi import OpenAPIToolkit

OBJECT, FILE = {"type": "object"}, {"type": "string", "format": "binary"}
FORM = "application/x-www-form-urlencoded"


def parts(request):
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    return [
        (
            each.get_param("name", header="content-disposition"),
            each.get_filename(),
            each["content-type"],
            each.get_payload(decode=True),
        )
        for each in email.message_from_bytes(head + request.body).get_payload()
    ]


def test_awkward_names_are_sent_as_they_are(server):
    names = ["_sort", "config", "$top", "page-size", "body", "model_config", "class", "f[a]", "ctx"]
    arguments = {name: name.upper() for name in names}
    assert sent(server, one_tool(server, map(param, names), method="delete"), arguments).query == arguments


def test_a_header_keeps_its_case(server):
    assert ("X-Trace", "t") in sent(
        server, one_tool(server, [param("X-Trace", "header")]), {"X-Trace": "t"}
    ).headers.items()


def test_names_that_clash_stay_apart(server):
    spec = one_tool(server, [param("id"), param("id", "path"), param("body")], obj(id=STRING), path="/a/{id}")
    request = sent(server, spec, {"id": "p", "id_query": "q", "body_query": "b", "body": {"id": "inner"}})
    assert (request.target, request.json) == ("/a/p?id=q&body=b", {"id": "inner"})
    assert sent(server, spec, {"id": "p", "body": {}}).json == {}


def test_enums_and_booleans_are_their_json_selves(server):
    parameters = [param("order", schema={"enum": ["asc", "desc"]}), param("all", schema={"type": "boolean"})]
    assert (
        sent(server, one_tool(server, parameters), {"order": "asc", "all": True}).target == "/things?order=asc&all=true"
    )
    kit = OpenAPIToolkit.from_dict(document({"/a": {"get": operation(parameters=parameters)}}), base_url=server.url)
    kit.executor.execute_sync(kit.operations[0], {"order": enum.Enum("Order", {"UP": "asc"}).UP, "all": False})
    assert server.last.target == "/a?order=asc&all=false"


@pytest.mark.parametrize(
    ("place", "style", "explode", "value", "expected"),
    [
        ("query", "form", False, ["a", "b"], "/x?c=a,b"),
        ("query", "form", False, ["a,b", "c"], "/x?c=a%2Cb,c"),
        ("query", "form", True, ["a", "b"], "/x?c=a&c=b"),
        ("query", "form", True, {"r": 1, "g": 2}, "/x?r=1&g=2"),
        ("query", "form", False, {"r": 1, "g": 2}, "/x?c=r,1,g,2"),
        ("query", "spaceDelimited", False, ["a", "b"], "/x?c=a%20b"),
        ("query", "pipeDelimited", False, {"r": 1}, "/x?c=r%7C1"),
        ("query", "deepObject", True, {"k": {"r": 1}}, "/x?c%5Bk%5D%5Br%5D=1"),
        ("path", "simple", True, {"r": 1, "g": 2}, "/x/r=1,g=2"),
        ("path", "label", False, ["a", "b"], "/x/.a,b"),
        ("path", "label", True, ["a", "b"], "/x/.a.b"),
        ("path", "matrix", False, {"r": 1}, "/x/;c=r,1"),
        ("path", "matrix", True, ["a", "b"], "/x/;c=a;c=b"),
        ("path", "matrix", True, {"r": 1, "g": 2}, "/x/;r=1;g=2"),
        ("path", "simple", False, "a/b", "/x/a%2Fb"),
        ("path", "simple", False, "a?b=1#c", "/x/a%3Fb%3D1%23c"),
        ("path", "simple", False, "%2e%2e", "/x/%252e%252e"),
        ("path", "simple", False, "http://localhost/a", "/x/http%3A%2F%2Flocalhost%2Fa"),
    ],
)
def test_styles_on_the_wire(server, place, style, explode, value, expected):
    path = "/x/{c}" if place == "path" else "/x"
    spec = one_tool(server, [param("c", place, {}, style=style, explode=explode)], path=path)
    assert sent(server, spec, {"c": value}).target == expected


def test_json_content_reserved_characters_and_cookies(server):
    parameters = [
        {"name": "where", "in": "query", "content": {"application/json": {"schema": OBJECT}}},
        param("file", allowReserved=True),
        param("a", "cookie"),
        param("b", "cookie"),
    ]
    request = sent(
        server, one_tool(server, parameters), {"where": {"a": [1]}, "file": "a/b&c=d", "a": "x; admin=1", "b": "y"}
    )
    assert request.query == {"where": '{"a":[1]}', "file": "a/b&c=d"} and "file=a/b%26c%3Dd" in request.target
    assert request.headers["cookie"] == "a=x%3B%20admin=1; b=y"


@pytest.mark.parametrize(
    "arguments",
    [
        *({"id": each} for each in ("..", ".", "", "../admin", "a/../b", "..;", "export")),
        {},
        {"id": "1", "order": "up"},
        {"id": "1", "size": 11},
        {"id": "1", "extra": 1},
        {"id": "1", "X-Note": "a\r\nX-Admin: 1"},
        {"id": "1", "pipes": ["a|b"]},
        {"id": "1", "free": {"size": 1000}},
    ],
    ids=str,
)
def test_bad_arguments_send_nothing_and_ask_nobody(server, arguments):
    parameters = [
        param("order", schema={"enum": ["asc"]}),
        param("size", schema={"type": "integer", "maximum": 10}),
        param("X-Note", "header"),
        param("pipes", schema=STRINGS, style="pipeDelimited"),
        param("free", schema=OBJECT),
    ]
    paths = {"/a/{id}": {"delete": operation(parameters=parameters)}, "/a/export": {"delete": operation("other")}}
    refused(server, tools_of(server, document(paths), exclude=["other"])["op"], arguments)


@pytest.mark.parametrize(
    ("media", "schema", "value", "expected"),
    [
        ("application/json", STRINGS, ["a", "é"], '["a","é"]'.encode()),
        ("application/json", STRING, "hi", b'"hi"'),
        ("application/json", {"oneOf": [obj(a=INTEGER), obj(b=INTEGER)]}, {"b": 1}, b'{"b":1}'),
        ("application/json", {"type": "object", "nullable": True}, None, b"null"),
        ("application/merge-patch+json", OBJECT, {"a": None}, b'{"a":null}'),
        ("application/vnd.api+json", OBJECT, {}, b"{}"),
        ("application/x-ndjson", {"type": "array"}, [{"a": 1}, 2], b'{"a":1}\n2\n'),
        ("text/plain", STRING, "a\nb", b"a\nb"),
        ("application/xml", obj(a=STRING), "<x/>", b"<x/>"),
        ("application/octet-stream", FILE, {"base64": "AP8="}, b"\x00\xff"),
        ("image/png", {}, "text", b"text"),
        (FORM, OBJECT, {"a": ["x y", "&"], "b": True, "c": {"d": 1}}, b"a=x%20y&a=%26&b=true&c=%7B%22d%22%3A1%7D"),
    ],
)
def test_a_body_is_sent_whole_under_its_own_media_type(server, media, schema, value, expected):
    request = sent(server, one_tool(server, body=schema, media=media), {"body": value})
    assert (request.headers["content-type"], request.body) == (media, expected)


def test_a_whole_float_is_sent_as_an_integer(server):
    spec = one_tool(server, [param("n", schema=INTEGER)], obj(n=INTEGER))
    request = sent(server, spec, {"n": 5.0, "body": {"n": 5.0}})
    assert (request.target, request.body) == ("/things?n=5", b'{"n":5}')


def test_deep_objects_in_a_form(server):
    spec = one_tool(server, body=OBJECT, media=FORM, encoding={"c": {"style": "deepObject", "explode": True}})
    request = sent(server, spec, {"body": {"c": {"k": {"r": 1}, "items": [{"p": "a"}, {"p": "b"}]}}})
    assert unquote(request.body) == "c[k][r]=1&c[items][0][p]=a&c[items][1][p]=b"


def test_null_is_sent_a_default_is_not_and_an_allowed_extra_is(server):
    body = obj(note={"type": "string", "nullable": True}, size={"type": "integer", "default": 5})
    spec = one_tool(server, [param("page", schema={"type": "integer", "default": 1})], body)
    request = sent(server, spec, {"body": {"note": None, "extra": [1]}})
    assert (request.target, request.json) == ("/things", {"note": None, "extra": [1]})


def test_xml_follows_the_schemas_hints(server):
    tags = {"type": "array", "xml": {"wrapped": True}, "items": {"type": "string", "xml": {"name": "tag"}}}
    pet = obj(id={"type": "integer", "xml": {"attribute": True}}, name=STRING, tags=tags, url=STRINGS)
    spec = one_tool(
        server, body={**pet, "xml": {"name": "pet", "prefix": "p", "namespace": "urn:p"}}, media="application/xml"
    )
    request = sent(server, spec, {"body": {"url": ["u", "v"], "tags": ["a"], "name": "<&>", "id": 1}})
    assert (
        request.body == b'<p:pet xmlns:p="urn:p" id="1"><name>&lt;&amp;&gt;</name>'
        b"<tags><tag>a</tag></tags><url>u</url><url>v</url></p:pet>"
    )
    refused(server, spec, {"body": {"a><b": 1}})


def test_a_multipart_file_is_content_with_a_filename_and_never_a_path(server, tmp_path):
    (private := tmp_path / "private.txt").write_text("not for the model")
    body = obj(
        file=FILE,
        more={"type": "array", "items": {"type": "string", "contentMediaType": "image/png"}},
        meta=OBJECT,
        n=INTEGER,
    )
    spec = one_tool(server, body=body, media="multipart/form-data")
    picture = {"base64": base64.b64encode(b"\x89PNG").decode(), "filename": "../a.png"}
    assert parts(sent(server, spec, {"body": {"file": str(private), "more": [picture], "meta": {"a": 1}, "n": 2}})) == [
        ("file", "file", "application/octet-stream", str(private).encode()),
        ("more", "a.png", "image/png", b"\x89PNG"),
        ("meta", None, "application/json", b'{"a":1}'),
        ("n", None, None, b"2"),
    ]
    for bad in ({"filename": str(private)}, {"base64": "!"}, {"text": "a", "media_type": "a/b\r\nX: 1"}):
        refused(server, spec, {"body": {"file": bad}})


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        (Reply(None, 204), {"status": 204}),
        (Reply(None, 201, {"Location": "/things/1"}), {"status": 201, "location": "/things/1"}),
        (Reply({"name": None, "id": 2**70}), {"name": None, "id": 2**70}),
        (Reply(gzip.compress(b"[1]"), 200, {"Content-Encoding": "gzip", "Content-Type": "application/json"}), [1]),
        (Reply(b"\xef\xbb\xbf[1]", 200, {"Content-Type": "application/hal+json"}), [1]),
        (Reply(b"not json", 200, {"Content-Type": "application/json"}), "not json"),
        (Reply(b"caf\xe9", 200, {"Content-Type": "text/plain; charset=latin-1"}), "café"),
    ],
)
def test_replies(server, reply, value):
    server.answer = reply
    responses = {"200": {"content": {"application/json": {"schema": obj(["name"], name=STRING)}}}}
    assert call(one_tool(server, responses=responses)).value == value
    assert server.last.headers["accept"].startswith("application/json")


def test_an_error_gives_its_status_and_body(server):
    server.answer = Reply({"detail": "name is taken"}, 422)
    error = call(one_tool(server)).error
    assert error.kind == "tool_error" and "HTTP 422" in error.message and "name is taken" in error.message


def test_binary_is_an_artifact_and_an_image_is_also_shown(server):
    server.answer = [Reply(b"PK\0\xff", 200, {"Content-Type": kind}) for kind in ("application/zip", "image/png")]
    archive, image = call(one_tool(server)), call(one_tool(server))
    assert (archive.value, archive.artifact) == (
        {"status": 200, "media_type": "application/zip", "bytes": 4},
        b"PK\0\xff",
    )
    assert image.parts == (Image(b"PK\0\xff"),)


@pytest.mark.parametrize("packed", [False, True])
def test_a_20_mb_reply_is_bounded_and_marked(server, packed):
    content = b'["' + b"a" * 20_000_000 + b'"]'
    headers = {"Content-Type": "application/json"} | ({"Content-Encoding": "gzip"} if packed else {})
    server.answer = Reply(gzip.compress(content, 1) if packed else content, 200, headers)
    result = call(one_tool(server))
    assert result.ok and len(result.text) < 100_000 and "[truncated: the reply is over 10,000,000 bytes" in result.text


def test_a_stream_that_never_ends_is_cut(server):
    def events():
        while True:
            yield b"data: tick\n\n"
            time.sleep(0.02)

    server.answer = Reply(events, 200, {"Content-Type": "text/event-stream"})
    text = call(one_tool(server, kit={"timeout": 0.5})).text
    assert text.startswith("data: tick") and "had not ended" in text


def test_a_write_with_no_answer_says_that_it_may_have_happened(server):
    server.answer = None
    assert "may have taken effect" in call(one_tool(server, method="post")).error.message
    server.answer = lambda request: time.sleep(0.5)
    assert "no answer within 0.05 seconds" in call(one_tool(server, kit={"timeout": 0.05})).error.message


@pytest.mark.parametrize(("status", "second"), [(307, ("POST", b"[]")), (303, ("GET", b"")), (301, None)])
def test_a_redirected_write_never_silently_becomes_a_read(server, status, second):
    server.answer = [Reply(None, status, {"Location": "/moved"}), Reply({})]
    result = call(one_tool(server, body=STRINGS), {"body": []})
    assert [(each.method, each.body) for each in server.seen[1:]] == ([second] if second else [])
    assert ("not followed" in result.text) == (second is None)


def test_a_file_in_one_alternative_of_a_multipart_body(server):
    body = {"oneOf": [ref("Upload"), obj(["url"], url=STRING)]}
    spec = one_tool(server, body=body, media="multipart/form-data", schemas={"Upload": obj(["f"], f=FILE)})
    request = sent(server, spec, {"body": {"f": {"base64": "AAE=", "filename": "a.png"}}})
    assert parts(request) == [("f", "a.png", "image/png", b"\0\1")]


def test_a_nullable_file_may_be_null(server):
    spec = one_tool(server, body=obj(f={"anyOf": [FILE, {"type": "null"}]}, a=STRING), media="multipart/form-data")
    assert parts(sent(server, spec, {"body": {"f": None, "a": "b"}})) == [("a", None, None, b"b")]


@pytest.mark.parametrize(("name", "place"), [("X-HTTP-Method-Override", "header"), ("_method", "query")])
def test_a_read_cannot_be_turned_into_a_write(server, name, place):
    assert name in refused(server, one_tool(server, [param(name, place)]), {name: "DELETE"})
    assert name in one_tool(server, [param(name, place)], method="post").schema["properties"]


def test_https_is_used_where_a_server_is_listed_both_ways():
    servers = [{"url": "http://shop.example.com/v1"}, {"url": "https://shop.example.com/v1"}]
    kit = OpenAPIToolkit.from_dict(document({"/a": {"get": operation()}}, servers=servers))
    assert kit.executor.builder.server(kit.operations[0]) == "https://shop.example.com/v1"
