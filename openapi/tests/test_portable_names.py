import json
import re

from click.testing import CliRunner
from support import STRING, document, obj, one_tool, operation, param, sent, tools_of

from toolhaft.cli import main

PORTABLE = {"portable_names": True}


def test_awkward_names_are_respelled_and_sent_as_they_were(server):
    names = {"top": "$top", "filter_a": "filter[a]", "Sent_lt": "Sent<", "Sent_gt": "Sent>", "a.b-c": "a.b-c"}
    spec = one_tool(server, map(param, names.values()), kit=PORTABLE)
    assert list(spec.schema["properties"]) == list(names)
    assert sent(server, spec, names).query == {name: name for name in names.values()}


def test_respelled_names_stay_apart(server):
    names = ["$top", "top", "@top", "$body", "名前", "住所", "x" * 70, "x" * 71]
    spec = one_tool(server, map(param, names), obj(a=STRING), kit=PORTABLE)
    shown = list(spec.schema["properties"])
    assert shown[1] == "top" and all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", each) for each in shown)
    request = sent(server, spec, dict(zip(shown, [*names, {"a": "b"}], strict=True)))
    assert (request.query, request.json) == ({name: name for name in names}, {"a": "b"})


def test_a_generic_call_takes_either_spelling(server):
    get = tools_of(server, document({"/a": {"get": operation("op", [param("$top")])}}), "generic", **PORTABLE)["GET"]
    for name in ("top", "$top"):
        assert sent(server, get, {"endpoint": "/a", "params": {name: "5"}}).target == "/a?$top=5"


def test_inspect_says_when_the_flag_is_needed(tmp_path, server):
    (source := tmp_path / "api.json").write_text(
        json.dumps(document({"/a": {"get": operation("op", [param("$top")])}}))
    )
    run = CliRunner().invoke
    assert "'$top'" in run(main, ["openapi", "inspect", str(source)]).stderr
    assert run(main, ["openapi", "inspect", str(source), "--portable-names"]).stderr == ""
    run(main, ["call", str(source), "op", '{"top": "5"}', "--api-url", server.url, "--portable-names"])
    assert server.last.target == "/a?$top=5"
