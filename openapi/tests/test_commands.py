import json

import pytest
from click.testing import CliRunner
from support import document, operation, param

from toolhaft import load_tools
from toolhaft.cli import main


@pytest.fixture
def source(tmp_path):
    paths = {
        "/pets": {"get": operation("listPets", summary="All \x1b[31mpets"), "post": operation("addPet")},
        "/pets/{id}": {"delete": operation("deletePet")},
        "/broken": {"get": operation("broken", [param("a", "nowhere")])},
    }
    schemes = {"token": {"type": "http", "scheme": "bearer"}}
    (tmp_path / "api.json").write_text(json.dumps(document(paths, components={"securitySchemes": schemes})))
    return str(tmp_path / "api.json")


def run(*arguments, **options):
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def test_inspect(source):
    text = run("openapi", "inspect", source).stdout
    assert all(each in text for each in ("3, of which 2 need", "token (http bearer)", "GET /broken: parameter 'a'"))
    report = json.loads(run("openapi", "inspect", source, "--json").stdout)
    assert [each["schema_bytes"] for each in report["operations"]] == [
        len(json.dumps(each.schema)) for each in load_tools(source)
    ]
    assert report["skipped"][0]["place"] == "GET /broken"


def test_search(source):
    text = run("openapi", "search", source, "all", "pets").stdout
    assert "listPets" in text and "\x1b" not in text
    hits = json.loads(run("openapi", "search", source, "remove a pet", "--limit", "2", "--json").stdout)
    assert [(each["name"], each["supplies"]) for each in hits] == [
        ("deletePet", None),
        ("listPets", "id for deletePet"),
    ]


def test_tools_and_call(source, server):
    listed = run("tools", source, "--json")
    assert [each["approval"] for each in json.loads(listed.stdout)] == ["never", "always", "always"]
    assert "skipped GET /broken" in listed.stderr
    options = ("--api-url", server.url, "--api-auth", "token=PET_TOKEN")
    called = run("call", source, "deletePet", '{"id": "7"}', *options, input="y\n", env={"PET_TOKEN": "t0ken"})
    assert called.exit_code == 0 and f"DELETE {server.url}/pets/7" in called.output
    assert (server.last.target, server.last.headers["authorization"]) == ("/pets/7", "Bearer t0ken")


def test_a_file_that_is_no_document_fails_in_one_line(tmp_path):
    (tmp_path / "a.yaml").write_text("services: {}")
    result = run("openapi", "inspect", str(tmp_path / "a.yaml"))
    assert result.exit_code == 1 and "a.yaml: not an API description" in result.stderr
