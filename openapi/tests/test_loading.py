import datetime
import json
import logging
import os

import pytest
import yaml
from support import Reply, document, obj, operation, param, sent

from toolhaft import load_tools
from toolhaft.openapi import (
    InvalidSpecError,
    OpenAPI3Adapter,
    OpenAPILoader,
    OpenAPIToolkit,
    SpecLoadError,
    Swagger2Adapter,
    UnsupportedVersionError,
    detect_spec_version,
    normalize_spec,
    select_adapter,
)
from toolhaft.openapi.document import limits

YAML = """\
openapi: 3.0
info: {title: Café, version: 1.10}
x-shared: &shared
  in: query
  schema: {type: string, enum: [no, on, 1:30, 2024-01-02, 1.10, 007, 5, true]}
paths:
  /things:
    get:
      operationId: op
      parameters:
        - <<: *shared
          name: on
        - {name: ratio, <<: [*shared], schema: {type: number, maximum: 1.50, default: 1e0}}
      responses:
        200:
          description: fine
"""
SMALL = document({"/things": {"get": operation()}})


def load(tmp_path, content, name="api.yaml", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return OpenAPIToolkit.from_file(tmp_path / name, **options)


@pytest.mark.parametrize(
    "content",
    [YAML, "\ufeff" + YAML, YAML.replace("\n", "\r\n"), YAML.encode("utf-16"), f"%YAML 1.2\n---\n{YAML}---\n"],
    ids=["plain", "byte-order mark", "CRLF", "UTF-16", "document markers"],
)
def test_yaml_has_1_2_scalars_text_keys_anchors_and_merges(tmp_path, content):
    kit = load(tmp_path, content)
    assert (kit.spec.title, kit.spec.version, kit.spec.raw["info"]["version"]) == ("Café", "3.0", "1.10")
    assert kit.get_tool("op").schema["properties"] == {
        "on": {"type": "string", "enum": ["no", "on", "1:30", "2024-01-02", "1.10", "007", "5", "true"]},
        "ratio": {"type": "number", "maximum": 1.5, "default": 1.0},
    }
    assert list(kit.operations[0].responses) == ["200"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["api.json", "api.yaml", "api"])
def test_json_loads_under_any_name_and_encoding(tmp_path, encoding, name):
    (tmp_path / name).write_bytes(json.dumps(SMALL, indent="\t").encode(encoding))
    assert load_tools(tmp_path / name).names == ["op"]


def test_a_dict_from_a_yaml_1_1_loader_is_read_and_left_unchanged():
    day = {"type": "string", "default": datetime.date(2024, 1, 2)}
    doc = document({"/a": {"get": operation(parameters=[param("day", schema=day)], responses={200: {}})}})
    before = repr(doc)
    kit = OpenAPIToolkit.from_dict(doc)
    assert kit.get_tool("op").schema["properties"]["day"]["default"] == "2024-01-02"
    assert (list(kit.operations[0].responses), repr(doc)) == (["200"], before)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("api.yaml", "", "is empty"),
        ("api.yaml", "- a\n- b", "holds a list"),
        ("api.json", '{"name": "x"}', r"no `openapi` or `swagger` key .*found name"),
        ("api.json", '{"openapi": "3.0.0",\n "paths": }', "line 2, column 11"),
        ("api.yaml", "openapi: 3.0.0\npaths:\n\t/a: {}", r"line 3, column 1.*\\t/a"),
        ("api.yaml", "openapi: 3.0.0\npaths: [1]", "paths must be a mapping"),
        ("api.yaml", "openapi: 4.0.0", "'4.0.0'; the versions read are"),
        ("api.yaml", b"openapi: 3.0.0\ninfo: caf\xe9", "line 2: not UTF-8"),
        ("api.yaml", "openapi: 3.0.0\na: \x01", "line 2: control characters"),
        ("api.yaml", "a: &a {b: *a}", r"line 1, column 11: \*a"),
        ("api.yaml", "a: 1\n---\nb: 2", "several YAML documents"),
        ("api.yaml", r'a: "\UFFFFFFFF"', "line 1.*no Unicode character"),
        ("api.yaml", "[" * 300, "nested more than"),
        ("api.yaml", "[" * 100_000, "nest"),
        ("api.json", "[" * 100_000, "line 1"),
        ("api.yaml", "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "aliases"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_named_with_the_place_and_the_cause(tmp_path, name, content, cause):
    with pytest.raises(SpecLoadError, match=f"{name}.*{cause}"):
        load(tmp_path, content, name)


def test_a_missing_file_and_one_over_the_size_limit(tmp_path):
    with pytest.raises(SpecLoadError, match=r"none\.yaml: No such file"):
        load_tools(tmp_path / "none.yaml")
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(SpecLoadError, match="over the limit of 256 MB"):
        load_tools(tmp_path / "huge.json")


def test_a_dict_that_contains_itself_is_refused():
    doc = document({})
    doc["paths"]["/a"] = doc
    with pytest.raises(SpecLoadError, match="contains itself"):
        OpenAPIToolkit.from_dict(doc)


def test_a_path_written_twice_is_reported(tmp_path):
    kit = load(tmp_path, "openapi: 3.1.0\npaths:\n  /a:\n    get: {}\n  /a:\n    post: {}\n")
    assert [each.route for each in kit.operations] == ["POST /a"]
    assert "/a: the same key is written again on line 5" in str(kit.skipped[0])


@pytest.mark.parametrize(
    ("top", "family"),
    [
        ({"swagger": "2.0"}, "swagger2"),
        ({"swagger": 2}, "swagger2"),
        ({"openapi": 3.0}, "openapi30"),
        ({"openapi": "3.1.1"}, "openapi31"),
        ({"openapi": "3.2.0"}, "openapi32"),
    ],
)
def test_families(top, family):
    assert detect_spec_version(top) == normalize_spec(top)[1] == family
    assert OpenAPILoader.from_dict(top).load().spec_family == family
    assert isinstance(select_adapter(top), Swagger2Adapter if family == "swagger2" else OpenAPI3Adapter)


def test_an_unknown_version_has_its_own_error():
    with pytest.raises(UnsupportedVersionError):
        detect_spec_version({"openapi": "3.10.0"})


def test_a_url_is_fetched_with_headers_that_no_call_carries(server):
    doc = document({"/things": {"get": operation()}}, servers=[{"url": "../v2"}])
    server.answer = Reply(yaml.safe_dump(doc).encode())
    kit = OpenAPIToolkit.from_url(f"{server.url}/docs/api/spec", headers={"X-Docs": "private"})
    assert server.last.headers["X-Docs"] == "private"
    request = sent(server, kit.get_tool("op"))
    assert (request.target, request.headers["X-Docs"]) == ("/docs/v2/things", None)


def test_a_documents_headers_do_not_follow_a_redirect_elsewhere(server, elsewhere):
    server.answer, elsewhere.answer = Reply(None, 302, {"Location": f"{elsewhere.url}/spec"}), Reply(SMALL)
    kit = OpenAPIToolkit.from_url(server.url, headers={"X-Docs": "private"})
    assert (kit.spec.servers, elsewhere.last.headers["X-Docs"]) == ([elsewhere.url], None)


def test_a_failed_fetch_does_not_repeat_the_urls_key(server, caplog):
    caplog.set_level(logging.DEBUG)
    server.answer = Reply(None, 403)
    with pytest.raises(SpecLoadError, match="/spec: HTTP 403") as caught:
        load_tools(f"{server.url}/spec?key=hunter2")
    assert "hunter2" not in str(caught.value) + caplog.text


def test_references_reach_files_list_items_operations_and_path_items(tmp_path, server):
    (tmp_path / "my parts").mkdir()
    files = {
        "my parts/item.yaml": {"get": {"$ref": "ops.yaml#/list/1"}},
        "my parts/ops.yaml": {"list": [{}, operation("read", [{"$ref": "../api.yaml#/x-parameters/0"}])]},
        "my parts/index.yaml": {"Pet": {"$ref": "pet.yaml"}},
        "my parts/pet.yaml": {
            **obj(["name"], name={"$ref": "#/x-name"}, mate={"$ref": "#"}),
            "x-name": {"enum": ["a"]},
        },
    }
    for name, content in files.items():
        (tmp_path / name).write_text(yaml.safe_dump(content))
    paths = {
        "/a": {"$ref": "my%20parts/item.yaml"},
        "/b/{id}": {"post": operation("write", body={"$ref": "#/components/schemas/Pet"})},
        "/c/{id}": {"$ref": "#/paths/~1b~1%7Bid%7D"},
    }
    doc = document(paths, {"$ref": "my parts/index.yaml"}, **{"x-parameters": [param("q")]})
    kit = load(tmp_path, yaml.safe_dump(doc), base_url=server.url)
    assert sent(server, kit.get_tool("read"), {"q": "x"}).target == "/a?q=x"
    body = {"name": "a", "mate": {"name": "a"}}
    assert sent(server, kit.get_tool("POST /c/{id}"), {"id": "1", "body": body}).json == body
    assert kit.get_tool("POST /b/{id}").schema["properties"]["body"]["properties"]["name"] == {"$ref": "#/$defs/x-name"}


def with_body(target):
    return json.dumps(document({"/a": {"post": operation(body={"$ref": target})}}))


@pytest.mark.parametrize("target", ["../outside.json", "link.json", "{uri}"])
def test_a_reference_stays_in_its_folder_until_a_wider_root_is_named(tmp_path, target):
    (outside := tmp_path / "outside.json").write_text('{"type": "integer"}')
    (folder := tmp_path / "api").mkdir()
    (folder / "link.json").symlink_to(outside)
    content = with_body(target.format(uri=outside.as_uri()))
    with pytest.raises(InvalidSpecError, match=r"outside the document's folder.*ref_root="):
        load(folder, content)
    assert load(folder, content, ref_root=tmp_path).get_tool("op").schema["properties"]["body"] == {"type": "integer"}


def test_a_reference_reaches_only_the_documents_own_origin(tmp_path, server, elsewhere):
    elsewhere.answer = Reply({"type": "integer"})
    server.answer = [Reply(with_body("part").encode()), Reply({"type": "boolean"})]
    assert load_tools(f"{server.url}/api")["op"].schema["properties"]["body"] == {"type": "boolean"}
    far = with_body(f"{elsewhere.url}/part")
    bounce = Reply(None, 302, {"Location": elsewhere.url})
    server.answer = [Reply(far.encode()), Reply(with_body("part").encode()), bounce]
    for attempt in (lambda: load_tools(server.url), lambda: load_tools(server.url), lambda: load(tmp_path, far)):
        with pytest.raises(InvalidSpecError, match="not the document's origin"):
            attempt()
    assert elsewhere.seen == []
    assert load(tmp_path, far, ref_root=elsewhere.url).operations


def test_a_remote_document_and_a_dict_read_no_local_file(tmp_path, server):
    (local := tmp_path / "local.json").write_text("{}")
    server.answer = Reply(with_body(local.as_uri()).encode())
    with pytest.raises(InvalidSpecError, match="reads no local file"):
        OpenAPIToolkit.from_url(server.url, ref_root=tmp_path)
    with pytest.raises(InvalidSpecError, match="ref_root"):
        OpenAPIToolkit.from_dict(json.loads(with_body("local.json")))
    assert OpenAPIToolkit.from_dict(json.loads(with_body("local.json")), ref_root=tmp_path).operations


@pytest.mark.parametrize(
    ("written", "meant"),
    [(r'"Hi \ud83d\ude00"', "Hi \U0001f600"), ("|\n        \t\n        Hi", "Hi"), (r'"Hi \ud83d"', "Hi \ufffd")],
)
def test_valid_yaml_that_libyaml_refuses(tmp_path, written, meant):
    (path := tmp_path / "api.yaml").write_text(f"openapi: 3.0.3\npaths:\n  /a:\n    get:\n      summary: {written}\n")
    assert OpenAPIToolkit.from_file(path).operations[0].summary == meant


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="pipes have no path here")
def test_a_document_comes_through_a_pipe():
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "w") as pipe:
            json.dump(document({"/a": {"get": operation()}}), pipe)
        assert OpenAPIToolkit.from_file(f"/dev/fd/{reading}").get_tools().names == ["op"]
