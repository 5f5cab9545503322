"""What a model must be shown of a schema: subtypes, limits, and the fields that every call needs."""

import json

import pytest
from support import INTEGER, STRING, obj, one_tool, param, ref, refused, sent

from toolhaft.openapi import OpenAPILoader


def deliveries(discriminator):
    return {
        "Delivery": {**obj(["way"], way=STRING), "discriminator": discriminator},
        "Post": {"allOf": [ref("Delivery"), obj(["postcode"], postcode=STRING, instead=ref("Delivery"))]},
        "Airmail": {"allOf": [ref("Post"), obj(airline=STRING)], "x-discriminator-value": "air"},
        "Locker": {"allOf": [ref("Delivery"), obj(["door"], door=INTEGER)]},
        "Broken": {"allOf": [ref("Delivery"), obj(a=ref("Missing"))]},
    }


@pytest.mark.parametrize("body", [ref("Delivery"), {"allOf": [ref("Delivery")], "description": "How."}])
@pytest.mark.parametrize(
    ("discriminator", "values"),
    [
        ("way", {"Post", "Locker", "air"}),
        ({"propertyName": "way"}, {"Post", "Locker", "air"}),
        ({"propertyName": "way", "mapping": {"p": ref("Post")["$ref"], "l": "Locker", "x": "No"}}, {"p", "l", "air"}),
    ],
)
def test_subtypes_are_shown_with_the_values_that_choose_them(server, body, discriminator, values):
    spec = one_tool(server, body=body, schemas=deliveries(discriminator))
    kinds = [each["properties"] for each in spec.schema["$defs"].values() if "anyOf" not in each]
    assert {value for each in kinds for value in each["way"]["enum"]} == values
    assert {name for each in kinds for name in each} == {"way", "postcode", "instead", "airline", "door"}
    assert "postcode" in json.dumps(spec.portable_schema)
    for given in ({"way": "Locker", "door": 4}, {"way": "new", "other": 1}):
        assert sent(server, spec, {"body": given}).json == given
    assert "way" in refused(server, spec, {"body": {"door": 4}})


def test_a_subtype_does_not_show_its_siblings(server):
    assert "postcode" not in json.dumps(one_tool(server, body=ref("Locker"), schemas=deliveries("way")).schema)


def test_quoted_limits_hold(server):
    tags = {"type": "array", "items": STRING, "maxItems": "1"}
    copies = {"allOf": [{"type": "integer", "maximum": "5", "minimum": "many"}, {"maximum": 9}]}
    spec = one_tool(server, [param("tags", schema=tags), param("copies", schema=copies)])
    assert sent(server, spec, {"copies": 5}).query == {"copies": "5"}
    assert "copies" in refused(server, spec, {"copies": 6}) and "tags" in refused(server, spec, {"tags": ["a", "b"]})


def wide(tag, count=12):
    return {f"{tag}_setting_{n}": STRING for n in range(count)}


@pytest.mark.parametrize("plain_fields", [0, 400, 900])
def test_required_fields_collapse_last_and_deprecated_ones_first(server, plain_fields):
    schemas = {
        "Money": obj(["currency"], currency=STRING, **wide("money", 20)),
        "Line": obj(["price"], price=ref("Money")),
        **{f"Extra{n}": obj(**wide(f"extra{n}")) for n in range(40)},
    }
    old = {"old": {**obj(**wide("old")), "deprecated": True}, "maybe": ref("Money")}
    extras = {f"extra{n}": ref(f"Extra{n}") for n in range(40)}
    order = {"type": "array", "items": ref("Line")}
    body = obj(["order"], **old, **extras, **wide("plain", plain_fields), order=order)
    spec = one_tool(server, body=body, schemas=schemas)
    shown = json.dumps(spec.schema)
    assert "currency" in shown and len(shown) <= 16_000
    assert plain_fields or ("extra0_setting" in shown and "old_setting" not in shown)
    given = {"order": [], "old": {"old_setting_1": "x"}}
    assert sent(server, spec, {"body": given}).json == given


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("line", ["\t\t# note", "  \t# note", "\t", " \t "])
def test_tabs_may_stand_before_a_yaml_comment(tmp_path, line, newline):
    lines = ["openapi: 3.0.3", "x-code: |", "  if x:", "  \t# kept", "x-list:", line, "  - a", line, "paths: {}", line]
    (file := tmp_path / "api.yaml").write_text("\n".join(lines), newline=newline)
    raw = OpenAPILoader.from_file(file).load().raw
    assert (raw["x-code"], raw["x-list"]) == ("if x:\n\t# kept\n", ["a"])


def test_awkward_argument_names_are_respelled_only_for_the_model(server):
    names = ["$top", "filter[a]", "Sent<", "Sent>"]
    spec = one_tool(server, map(param, names))
    assert list(spec.schema["properties"]) == names
    shown = list(spec.portable_schema["properties"])
    assert set(shown).isdisjoint(names)
    assert sent(server, spec, dict(zip(shown, names, strict=True))).query == {name: name for name in names}
