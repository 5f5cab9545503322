import json

import pytest
import yaml
from support import INTEGER, STRING, document, obj, operation, ref, refused, sent

from toolhaft.openapi import OpenAPIToolkit


def with_own(name, part):
    return {"$id": name, "$defs": {"part": part}, **obj(part={"$ref": "#/$defs/part"})}


@pytest.fixture(params=["dict", "json", "utf-16", "yaml"])
def tool_for(request, tmp_path, server):
    def load(body, schemas=None):
        doc = document({"/things": {"post": operation(body=body)}}, schemas, openapi="3.1.0")
        options = {"base_url": server.url, "ref_root": tmp_path}
        if request.param == "dict":
            return OpenAPIToolkit.from_dict(doc, **options).get_tool("op")
        path = tmp_path / ("api.yaml" if request.param == "yaml" else "api.json")
        text = yaml.safe_dump(doc) if request.param == "yaml" else json.dumps(doc)
        path.write_text(text, "utf-16" if request.param == "utf-16" else "utf-8")
        return OpenAPIToolkit.from_file(path, **options).get_tool("op")

    return load


def assert_tells(server, spec, good, *bad):
    assert sent(server, spec, {"body": good}).json == good
    for each in bad:
        refused(server, spec, {"body": each})


@pytest.mark.parametrize("name", ["urn:shop:count", "count", "count.json#", "{url}/schemas/count"])
def test_a_schema_is_found_by_its_id_and_nothing_is_fetched(tool_for, server, elsewhere, name):
    name = name.format(url=elsewhere.url)
    spec = tool_for(obj(count={"$ref": name}), {"Count": {"$id": name, **INTEGER}})
    assert_tells(server, spec, {"count": 1}, {"count": "many"})
    assert not elsewhere.seen


@pytest.mark.parametrize("second", ["urn:shop:b", "urn:shop:a"])
def test_a_pointer_starts_at_the_schema_that_has_the_id(tool_for, server, second):
    spec = tool_for(obj(a=ref("A"), b=with_own(second, STRING)), {"A": with_own("urn:shop:a", INTEGER)})
    assert_tells(server, spec, {"a": {"part": 1}, "b": {"part": "x"}}, {"a": {"part": "x"}}, {"b": {"part": {}}})


def test_a_relative_reference_starts_at_the_id(tool_for, server, elsewhere):
    tree = {"$id": f"{elsewhere.url}/tree", **obj(size={"$ref": "size"}, child={"$ref": "#"})}
    spec = tool_for(ref("Tree"), {"Tree": tree, "Size": {"$id": f"{elsewhere.url}/size", **INTEGER}})
    assert_tells(server, spec, {"child": {"size": 1}}, {"child": {"size": "big"}})


@pytest.mark.parametrize("name", ["urn:shop:order", "{url}/order", "#/properties/order", "http://[", ""])
def test_components_and_files_are_still_reached_from_under_an_id(tool_for, server, elsewhere, tmp_path, name):
    for file, part in (("a.json", INTEGER), ("b.json", STRING)):
        (tmp_path / file).write_text(json.dumps(with_own("urn:shop:copied", part)))
    order = {"$id": name.format(url=elsewhere.url), **obj(n=ref("N"), a={"$ref": "a.json"}, b={"$ref": "b.json"})}
    spec = tool_for(ref("Order"), {"Order": order, "N": INTEGER})
    good = {"n": 1, "a": {"part": 1}, "b": {"part": "x"}}
    assert_tells(server, spec, good, {"n": "x"}, {"a": {"part": "x"}}, {"b": {"part": {}}})


def test_what_an_id_does_not_hold_is_looked_for_in_the_file(tool_for, server, tmp_path):
    fields = obj(a={"$ref": "#/$defs/part"}, b={"$ref": "#/$defs/n"}, c={"$ref": "#n"}, default={"$ref": "#own"})
    inner = {"$id": "inner", "$defs": {"part": {"$anchor": "own", **STRING}}, **fields}
    file = {"$defs": {"n": {"$anchor": "n", **INTEGER}, "inner": inner}, "$ref": "#/$defs/inner"}
    (tmp_path / "s.json").write_text(json.dumps(file))
    good = {"a": "x", "b": 1, "c": 1, "default": "x"}
    assert_tells(server, tool_for({"$ref": "s.json"}), good, {"a": {}}, {"b": "x"}, {"c": "x"}, {"default": {}})


def test_no_other_files_id_nor_an_examples_stands_in_for_a_file(tool_for, server, tmp_path):
    for file, schema in (("copy.json", STRING), ("n.json", INTEGER)):
        (tmp_path / file).write_text(json.dumps({"$id": "n.json", **schema}))
    body = {**obj(a={"$ref": "copy.json"}, n={"$ref": "n.json"}), "example": {"$id": "n.json"}}
    assert_tells(server, tool_for(body), {"a": "x", "n": 1}, {"n": "x"})
    assert_tells(server, tool_for(obj(n={"$id": "n.json", "$ref": "n.json"})), {"n": 1}, {"n": "x"})


def test_data_that_looks_like_a_schema_is_not_changed(tool_for):
    data = with_own("data", STRING)
    assert tool_for({"default": data}).schema["properties"]["body"]["default"] == data
