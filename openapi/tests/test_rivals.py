"""No value makes a server run another operation than the one that was chosen and approved."""

import pytest
from fastapi import FastAPI
from support import call, document, one_tool, operation, param, refused, sent, serving, tools_of

from toolhaft.openapi import OpenAPIToolkit

ID = param("id", "path")


@pytest.mark.parametrize("value", ["7/refund", "7/refund/", "all/", "/all", "/", "7\\refund"])
def test_a_server_that_decodes_slashes_runs_no_other_operation(value):
    app, ran = FastAPI(), []
    app.post("/orders")(lambda: ran.append("create"))
    app.post("/orders/all")(lambda: ran.append("all"))
    app.post("/orders/{id}", operation_id="update")(lambda id: ran.append(id))
    app.post("/orders/{id}/refund")(lambda id: ran.append("refund"))
    with serving(app) as url:
        tools = OpenAPIToolkit.from_url(f"{url}/openapi.json", names=["update"]).get_tools("hybrid")
        assert "another operation" in call(tools["update"], {"id": value}).text
        assert not call(tools["POST"], {"endpoint": "/orders/7%2Frefund"}).ok
        assert call(tools["update"], {"id": "7"}).ok
    assert ran == ["7"]


def test_a_query_value_selects_no_other_operation(server):
    free = [param("comp")]
    paths = {
        "/blob": {"put": operation("write", free)},
        "/blob?comp=lease": {"put": operation("lease", free)},
        "/blob?comp=tier": {"put": operation("tier")},
    }
    tools = tools_of(server, document(paths), "hybrid", exclude=["tier"])
    for name, comp in (("lease", "tier"), ("lease", "other"), ("write", "Tier"), ("write", "lease")):
        assert "another operation" in refused(server, tools[name], {"comp": comp})
    assert refused(server, tools["PUT"], {"endpoint": "/blob", "params": {"comp": "tier"}})
    assert sent(server, tools["lease"]).target == sent(server, tools["lease"], {"comp": "lease"}).target
    assert sent(server, tools["write"], {"comp": "other"}).target == "/blob?comp=other"


@pytest.mark.parametrize("joined_by", ["base_url", "a shared server", None])
def test_only_an_operation_on_the_same_server_is_in_the_way(server, elsewhere, joined_by):
    urls = [elsewhere.url, server.url] if joined_by == "a shared server" else [elsewhere.url]
    paths = {
        "/items/all": {"delete": operation("all", servers=[{"url": url} for url in urls])},
        "/items/{id}": {"delete": operation("one", [ID])},
    }
    doc = document(paths, servers=[{"url": server.url}])
    tool = OpenAPIToolkit.from_dict(doc, base_url=server.url if joined_by == "base_url" else None).get_tool("one")
    assert call(tool, {"id": "all"}).ok is (joined_by is None)


def test_a_value_of_several_segments_stays_out_of_another_routes_prefix(server):
    paths = {
        "/f/private/{id+}": {"get": operation("private", [ID])},
        "/f/{id+}/metadata": {"get": operation("op", [ID])},
    }
    tool = tools_of(server, document(paths), exclude=["private"])["op"]
    assert "another operation" in refused(server, tool, {"id": "private/a"})
    assert sent(server, tool, {"id": "public/a"}).target == "/f/public/a/metadata"


def test_a_value_of_several_segments_may_be_none_but_not_at_the_end(server):
    assert sent(server, one_tool(server, [ID], path="/a/{+id}/b"), {"id": ""}).target == "/a/b"
    for path in ("/a/{+id}", "/a/{+id}/", "/a/{id}/b"):
        assert "empty" in refused(server, one_tool(server, [ID], path=path), {"id": ""})


def test_a_host_may_say_that_its_server_keeps_escaped_slashes(server):
    paths = {"/p/{id}": {"get": operation("op", [ID])}, "/p/{id}/hooks": {"get": operation("hooks", [ID])}}
    tool = tools_of(server, document(paths), decodes_slashes=False)["op"]
    assert sent(server, tool, {"id": "acme/hooks"}).target == "/p/acme%2Fhooks"


def test_a_route_that_is_all_one_value_is_in_no_others_way(server):
    paths = {"/{+id}": {"get": operation("any", [ID])}, "/v2/{id}/tags": {"get": operation("tags", [ID])}}
    tools = tools_of(server, document(paths))
    assert sent(server, tools["tags"], {"id": "team/app"}).target == "/v2/team%2Fapp/tags"
    assert "another operation" in refused(server, tools["any"], {"id": "v2/app/tags"})
