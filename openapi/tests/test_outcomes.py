"""A result says what became of a write, and keeps a reply that is not what its label says."""

import pytest
from support import Reply, call, one_tool


@pytest.mark.parametrize("page", [Reply({}, 404), Reply({}, 503), None])
def test_a_write_does_not_fail_with_the_page_that_it_points_to(server, page):
    server.answer = [Reply(None, 303, {"Location": "/things/7"}), page]
    result = call(one_tool(server, method="post"))
    assert (result.ok, result.value["location"]) == (True, "/things/7")
    assert "took the request" in result.text and [each.method for each in server.seen] == ["POST", "GET"]


@pytest.mark.parametrize("status", [301, 307, 308])
def test_a_write_that_is_sent_away_is_an_error(server, elsewhere, status):
    server.answer = Reply(None, status, {"Location": elsewhere.url})
    result = call(one_tool(server, method="post"))
    assert (result.error.kind, elsewhere.seen) == ("tool_error", [])
    assert "not carried out" in result.text


def test_an_accepted_write_says_where_to_follow_it(server):
    server.answer = Reply(None, 202, {"Operation-Location": "/jobs/7"})
    assert call(one_tool(server, method="post")).value == {"status": 202, "location": "/jobs/7"}


@pytest.mark.parametrize(
    ("media_type", "content", "shown"),
    [
        ("application/xml", "<a>café</a>".encode("latin-1"), "<a>caf\ufffd</a>"),
        ("text/csv", "a,b".encode("utf-16"), None),
        ("application/json", b"%PDF\0\xff", None),
    ],
)
def test_bytes_that_are_not_the_stated_text_are_kept(server, media_type, content, shown):
    server.answer = Reply(content, 200, {"Content-Type": media_type})
    result = call(one_tool(server))
    assert (result.artifact, result.value.get("text")) == (content, shown)


@pytest.mark.parametrize(("stated", "real"), [("utf-16", "utf-16-le"), ("latin-1", "latin-1"), ("latin-1", "utf-8")])
def test_json_with_a_charset(server, stated, real):
    server.answer = Reply('["café"]'.encode(real), 200, {"Content-Type": f"application/json; charset={stated}"})
    assert call(one_tool(server)).value == ["café"]


@pytest.mark.parametrize("headers", [{"Content-Type": "application/json"}, {}])
def test_json_with_a_stray_byte_is_still_a_value(server, headers):
    server.answer = Reply(b'["caf\xe9"]', 200, headers)
    result = call(one_tool(server))
    assert (result.value, result.artifact) == (["caf\ufffd"], b'["caf\xe9"]')
