import pytest
from support import INTEGER, Reply, call, one_tool, param

from toolhaft.openapi import APIKeyQueryProvider, PaginationMiddleware

ROWS = [{"id": f"r{n}"} for n in range(7)]


def paging(server, parameters=(), provider=None, **limits):
    return one_tool(server, parameters, kit={"middleware": [PaginationMiddleware(**limits)], "provider": provider})


def joined(server, pages, names=("page",), arguments=None):
    server.answer = [page if isinstance(page, Reply) else Reply(page) for page in pages]
    return call(paging(server, [param(name) for name in names]), arguments).value


def paged(kind):
    """A server of ROWS, three at a time, and the parameter that its document declares."""

    def answer(request):
        value = request.query.get(kind.split()[0])
        start = 0 if value is None else int(value[1:]) + 1 if kind == "starting_after" else int(value)
        start = (int(value or 1) - 1) * 3 if kind.startswith("page") else start
        rows, more = ROWS[start : start + 3], start + 3 < len(ROWS)
        following = f"{request.target.partition('&link')[0]}&link={start + 3}" if more else None
        return {
            "link": Reply(rows, 200, {"Link": f'<{following}>; rel="next"'} if more else {}),
            "link in body": Reply({"results": rows, "next": following}),
            "cursor": Reply({"data": rows, "errors": [], "meta": {"next_cursor": str(start + 3) if more else ""}}),
            "starting_after": Reply({"data": rows, "has_more": more}),
            "page": Reply(rows),
            "page with total": Reply({"rows": rows, "total_pages": 3}),
            "offset": Reply({"items": rows, "total": 7}),
        }[kind]

    return answer


KINDS = ["link", "link in body", "cursor", "starting_after", "page", "page with total", "offset"]


def listing(server, kind, **limits):
    server.answer = paged(kind)
    parameters = [param("q"), param(kind.split()[0])]
    spec = paging(server, parameters, APIKeyQueryProvider("long-secret"), **limits)
    return call(spec, {"q": "x"}).value


def rows_in(value):
    return (
        value if isinstance(value, list) else next(each for each in value.values() if each and isinstance(each, list))
    )


@pytest.mark.parametrize("kind", KINDS)
def test_pages_are_joined(server, kind):
    value = listing(server, kind)
    assert rows_in(value) == ROWS and "pagination" not in value
    assert [sorted(each for each in seen.pairs if each[0] in ("q", "api_key")) for seen in server.seen] == [
        [("api_key", "long-secret"), ("q", "x")]
    ] * (3 + kind.startswith("page"))  # one more, to learn whether pages count from 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("limits", "count"), [({"max_pages": 2}, 6), ({"max_items": 4}, 4)])
def test_a_list_that_is_cut_short_says_so_first(server, kind, limits, count):
    value = listing(server, kind, **limits)
    assert rows_in(value) == ROWS[:count] and len(server.seen) == 2 + kind.startswith("page")
    assert next(iter(value.values()))["truncated"] and "long-secret" not in str(value)


def test_pagination_stops_at_another_origin_and_at_a_failed_page(server, elsewhere):
    spec = paging(server)
    server.answer = [Reply([1], 200, {"Link": f'<{link}>; rel="next"'}) for link in (elsewhere.url, "/2")] + [
        Reply({}, 503)
    ]
    assert "another origin" in call(spec).value["pagination"]["reason"] and elsewhere.seen == []
    value = call(spec).value
    assert value["items"] == [1] and "HTTP 503" in value["pagination"]["reason"]


def test_a_reply_that_is_no_page_is_left_alone(server):
    server.answer = Reply({"name": "rex", "tags": ["a"]})
    assert call(paging(server)).value == {"name": "rex", "tags": ["a"]}
    assert len(server.seen) == 1


def test_every_pages_other_lists_and_maps_are_kept(server):
    pages = [
        {"data": [1], "included": ["a"], "errors": ["partial"], "columns": ["n"], "users": {"a": 1}, "next": "?p=2"},
        {"data": [2], "included": ["a"], "errors": [], "columns": ["n"], "note": "late", "next": "?p=3"},
        {"data": [3], "included": ["b"], "columns": ["n"], "users": {"b": 2}},
    ]
    assert joined(server, pages) == {
        "data": [1, 2, 3],
        "included": ["a", "a", "b"],
        "errors": ["partial"],
        "columns": ["n"],
        "users": {"a": 1, "b": 2},
        "note": "late",
    }


def test_a_list_one_object_down_is_joined_and_counted(server):
    pages = [
        {"warnings": [], "result": {"rows": [n], "count": 1}, "next_page": n + 1 if n < 2 else None} for n in (1, 2)
    ]
    assert joined(server, pages) == {"warnings": [], "result": {"rows": [1, 2], "count": 2}, "next_page": None}


def test_one_thing_that_points_to_the_next_is_left_alone(server):
    chapters = [{"id": n, "tags": [n], "_links": {"next": {"href": f"{server.url}/{n + 1}"}}} for n in (1, 2)]
    assert joined(server, chapters) == chapters[0]


@pytest.mark.parametrize("field", ["day", "total_amount", "page_content"])
def test_pages_that_differ_in_other_data_are_not_joined(server, field):
    value = joined(server, [{"items": [n], field: n, "next": f"?page={n + 1}"} for n in (1, 2)])
    assert (value["items"], value[field]) == ([1], 1) and field in value["pagination"]["reason"]


# The fields beside the list, on the first page and on the last.
APIS = {
    "github": ("workflow_runs", {"total_count": 2}, {"total_count": 2}),
    "stripe": ("data", {"object": "list", "has_more": True, "next_page": "c"}, {"has_more": False, "next_page": None}),
    "slack": (
        "members",
        {"ok": True, "cache_ts": 1, "offset": "U2", "response_metadata": {"next_cursor": "c", "warnings": []}},
        {"ok": True, "cache_ts": 2, "offset": "U3", "response_metadata": {"next_cursor": "", "warnings": []}},
    ),
    "google": (
        "messages",
        {"etag": "a", "nextPageToken": "c", "resultSizeEstimate": 9},
        {"etag": "b", "prevPageToken": "p", "nextSyncToken": "s", "resultSizeEstimate": 1},
    ),
    "json:api": (
        "data",
        {"links": {"self": "?p=1", "next": {"href": "?p=2"}}, "meta": {"served_by": "a"}},
        {"links": {"self": "?p=2", "next": None}, "meta": {"served_by": "b"}},
    ),
    "odata": ("value", {"@odata.context": "a", "@odata.nextLink": "?p=2"}, {"@odata.context": "b"}),
    "kubernetes": (
        "items",
        {"kind": "PodList", "metadata": {"resourceVersion": "1", "continue": "c", "remainingItemCount": 1}},
        {"kind": "PodList", "metadata": {"resourceVersion": "2"}},
    ),
    "jira": (
        "issues",
        {"expand": "names,schema", "startAt": 0, "maxResults": 1, "total": 2, "warningMessages": []},
        {"expand": "schema,names", "startAt": 1, "maxResults": 1, "total": 2, "warningMessages": []},
    ),
    "twilio": (
        "calls",
        {"start": 0, "end": 0, "page": 0, "uri": "/c", "first_page_uri": "/c", "next_page_uri": "/c?Page=1"},
        {"start": 1, "end": 1, "page": 1, "uri": "/c?Page=1", "first_page_uri": "/c?Page=0", "next_page_uri": None},
    ),
    "spring": (
        "content",
        {"pageable": {"offset": 0}, "sort": [], "number": 0, "first": True, "last": False, "totalElements": 2},
        {"pageable": {"offset": 1}, "sort": [], "number": 1, "first": False, "last": True, "totalElements": 2},
    ),
    "timed": (
        "hits",
        {"requestId": "a", "took": 1, "processingTimeMS": 1, "generated_at": "1", "last_id": 1, "next": "?p=2"},
        {"requestId": "b", "took": 2, "processingTimeMS": 2, "generated_at": "2", "last_id": 2},
    ),
}


@pytest.mark.parametrize("api", APIS)
def test_fields_about_a_page_do_not_stop_the_joining(server, api):
    field, first, last = APIS[api]
    value = joined(server, [{field: [1], **first}, {field: [2], **last}], ("cursor", "page"))
    assert value == {field: [1, 2], **last} | ({"object": "list"} if api == "stripe" else {})


@pytest.mark.parametrize(("last", "cut"), [({}, False), ({"files": None}, False), ({"error": "busy"}, True)])
def test_a_last_page_may_leave_out_its_list(server, last, cut):
    value = joined(server, [{"files": [1], "nextPageToken": "7"}, last], ["pageToken"])
    assert (value["files"], "pagination" in value, "nextPageToken" in value) == ([1], cut, cut)


@pytest.mark.parametrize("totals", [{}, {"total": 7}])
@pytest.mark.parametrize(
    ("name", "keywords", "start", "step"),
    [
        *((name, {"default": 0}, 0, 2) for name in ("page", "pageNumber", "page_number", "page[number]")),
        ("page", {"default": 1, "minimum": 0}, 1, 2),
        ("offset", {"default": 1}, 1, 1),
        ("offset", {"minimum": 1}, 1, 1),
    ],
)
def test_counting_starts_where_the_document_says(server, name, keywords, start, step, totals):
    server.answer = lambda seen: Reply(
        {"items": ROWS[(int(seen.query.get(name, start)) - start) * step :][:2], **totals}
    )
    assert call(paging(server, [param(name, schema=INTEGER | keywords)])).value == {"items": ROWS, **totals}


def test_the_parameter_that_the_caller_gave_is_the_one_counted(server):
    assert joined(server, [[5, 6], [7]], ("offset", "page"), {"page": "3"}) == [5, 6, 7]
    assert server.last.query == {"page": "4"}


@pytest.mark.parametrize(("middle", "totals"), [([3], {"total_pages": 3}), ([], {"pages": 3}), ([3], {"total": 5})])
def test_a_short_page_is_not_the_last_if_the_totals_say_otherwise(server, middle, totals):
    value = joined(server, [{"items": items, **totals} for items in ([1, 2], middle, [4, 5])])
    assert value == {"items": [1, 2, *middle, 4, 5], **totals}


def test_a_link_to_the_last_page_alone_is_counted_up_to(server):
    pages = [Reply([n], 200, {"Link": '</things?page=3>; rel="last"'}) for n in (1, 1, 2, 3)]
    assert joined(server, pages) == [1, 2, 3]


def test_counting_that_misses_items_is_marked(server):
    value = joined(server, [{"items": items, "total": 6} for items in ([0, 1], [4, 5], [])], ["offset"])
    assert "counts 6 items" in value["pagination"]["reason"]


def test_paging_backwards_is_marked_and_not_turned_around(server):
    names, page = ("ending_before", "starting_after"), {"data": ROWS, "has_more": True}
    assert joined(server, [page, page], names, {"ending_before": "r9"})["pagination"]["truncated"]
    assert len(server.seen) == 1


@pytest.mark.parametrize("keywords", [{"default": 20}, {"minimum": 1}])
def test_a_doubtful_first_offset_loses_no_item(server, keywords):
    server.answer = paged("offset")
    assert call(paging(server, [param("offset", schema={**INTEGER, **keywords})])).value["items"] == ROWS


def test_a_list_whose_pages_each_have_an_id_does_not_pass_for_whole(server):
    pages = [{"id": f"q{n}", "items": [n], "next": f"/things?page={n + 1}"} for n in (1, 2)]
    assert "`id`" in joined(server, pages)["pagination"]["reason"]


def test_an_empty_last_page_changes_nothing(server):
    pages = [{"data": [n], "columns": ["a"], "message": "ok", "pageNum": n, "meta": {"range": [n, 9]}} for n in (1, 2)]
    assert joined(server, [*pages, {"data": [], "columns": [], "message": "None"}]) == {**pages[1], "data": [1, 2]}


def test_lists_of_numbers_beside_the_items_are_not_run_together(server):
    value = joined(server, [{"data": [n], "bbox": [0, 0, n, n]} for n in (1, 2)])
    assert value["bbox"] == [0, 0, 1, 1] and "`bbox`" in value["pagination"]["reason"]


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("facts", ["none", "has_more", "total", "total_pages"])
def test_pages_may_count_from_0_or_1_without_saying(server, start, facts):
    def answer(seen):
        number = int(seen.query.get("page", start)) - start
        said = {"has_more": number < 2, "total": 7, "total_pages": 3}
        return Reply({"items": ROWS[number * 3 :][:3], **{key: said[key] for key in said if key == facts}})

    server.answer = answer
    value = call(paging(server, [param("page")])).value
    assert value["items"] == ROWS and "pagination" not in value


@pytest.mark.parametrize(("name", "step"), [("after", 1), ("before", -1)])
@pytest.mark.parametrize("item", [lambda n: {"id": str(n)}, lambda n: {"reason": "spam", "user": {"id": n}}])
def test_a_bare_list_is_followed_by_its_last_id(server, name, step, item):
    ids = list(range(8, 15))[::step]
    server.answer = lambda seen: Reply(
        [item(n) for n in ids if name not in seen.query or (n - int(seen.query[name])) * step > 0][:3]
    )
    assert call(paging(server, [param("after"), param("before")])).value == [item(n) for n in ids]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        (["a", "b"], ["after"]),
        ({"cats": [1], "dogs": [2], "has_more": True}, ["offset"]),
        ({"cats": [1], "dogs": [2]}, ["offset"]),
        ({"items": [1], "next_cursor": "c"}, []),
        ({"items": [1], "total_count": 9}, []),
    ],
)
def test_more_that_cannot_be_asked_for_is_marked(server, page, names):
    assert joined(server, [page], names)["pagination"]["truncated"]


@pytest.mark.parametrize(
    ("whole", "names"),
    [
        ({"id": "1", "type": "folder", "tags": ["approved"]}, ["offset"]),
        ({"id": "1", "up": {"total_count": 1, "entries": [1]}, "in": {"total_count": 1, "entries": [2]}}, ["offset"]),
        ({"cats": [1], "dogs": [2], "has_more": False}, ["offset"]),
        ({"items": [1], "total": 250}, []),
    ],
)
def test_a_whole_reply_is_not_marked(server, whole, names):
    assert joined(server, [whole, whole], names) == whole


@pytest.mark.parametrize(
    ("field", "name", "facts"),
    [
        ("threads", "offset", lambda at: {"members": [], "has_more": at < 4}),
        ("things", "offset", lambda at: {"members": [1, 2, 3, 4], "has_more": at < 4}),
        ("users", "offset", lambda at: {"id": "team-1"}),
        ("entries", "offset", lambda at: {"total_count": 7, "next_marker": None}),
        ("entries", "stream_position", lambda at: {"chunk_size": at, "next_stream_position": at + 3}),
    ],
)
def test_lists_with_unusual_neighbours_are_joined(server, field, name, facts):
    server.answer = lambda seen: Reply({field: ROWS[(at := int(seen.query.get(name, 0))) :][:3], **facts(at)})
    value = call(paging(server, [param(name), param("marker")])).value
    assert value[field] == ROWS and "pagination" not in value


@pytest.mark.parametrize(
    ("name", "pointer"),
    [
        ("after", {"paging": {"next": {"after": "b"}}}),
        ("offset", {"next_page": {"offset": "b", "uri": "/things?offset=b"}}),
        ("at", {"links": [{"rel": "self", "href": "?at=a"}, {"rel": "next", "href": "?at=b"}]}),
        ("at", {"next": "things?at=b"}),
        ("bookmark", {"bookmark": "b"}),
        ("pageToken", {"pageToken": "b"}),
        ("cursor", {"nextPageCursor": "b"}),
    ],
)
def test_other_spellings_of_the_next_page_are_followed(server, name, pointer):
    server.answer = lambda request: Reply(
        {"rows": ROWS[3:]} if request.query.get(name) == "b" else {"rows": ROWS[:3], **pointer}
    )
    value = call(paging(server, [param(name)])).value
    assert value["rows"] == ROWS and "pagination" not in value


def test_a_next_page_in_a_header_or_as_a_bare_path_is_followed(server):
    assert joined(server, [Reply(ROWS[:3], 200, {"X-Next-Cursor": "b"}), ROWS[3:]], ["cursor"]) == ROWS
    pages = [{"records": ROWS[:3], "nextRecordsUrl": "/query/01g-2000"}, {"records": ROWS[3:]}]
    assert joined(server, pages, []) == {"records": ROWS}


@pytest.mark.parametrize(
    ("page", "names", "arguments"),
    [
        ({"rows": ROWS, "LastEvaluatedKey": {"id": "r6"}}, [], {}),
        ({"rows": ROWS, "next_batch": "s72"}, ["since"], {}),
        ({"rows": ROWS, "total": 30}, ["start"], {}),
        ({"rows": ROWS, "count": 30}, ["from"], {}),
        (Reply(ROWS, 200, {"X-Total-Count": "30"}), [], {}),
        (ROWS, ["max_id"], {}),
        (ROWS, ["start", "limit"], {"limit": "7"}),
    ],
)
def test_a_list_that_is_paged_in_an_unknown_way_is_marked(server, page, names, arguments):
    assert joined(server, [page], names, arguments)["pagination"]["items"] == 7


@pytest.mark.parametrize(
    ("page", "names", "arguments"),
    [
        ({"rows": ROWS, "total": 7}, ["startIndex"], {}),
        ({"rows": ROWS, "total": 250}, ["currency"], {}),
        ({"id": 1, "rows": ROWS, "next_id": 2}, [], {}),
        ({"rows": ROWS, "next_billing_date": "2030-01-01"}, [], {}),
        (ROWS, ["from", "limit"], {"limit": "50"}),
    ],
)
def test_a_whole_list_with_like_names_is_not_marked(server, page, names, arguments):
    assert joined(server, [page], names, arguments) == page
