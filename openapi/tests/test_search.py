import pytest
from support import STRING, document, obj, operation, param

from toolhaft.openapi import OpenAPIToolkit


def returning(schema, **more):
    return {"200": {"content": {"application/json": {"schema": schema}}, **more}}


KIT = OpenAPIToolkit.from_dict(
    document(
        {
            "/books": {"get": operation("listBooks", tags=["books"]), "post": operation("createBook", tags=["books"])},
            "/books/{book_id}": {"delete": operation("deleteBook", tags=["books"])},
            "/books/{book_id}/reviews": {"get": operation("listReviews", summary="Reviews of a book")},
            "/authors/{id}": {"get": operation("getAuthor", responses=returning(obj(birthPlace=STRING)))},
            "/search": {"get": operation("search", [param("type", schema={"enum": ["book", "author"]})])},
            "/me": {"get": operation("whoAmI")},
            "/users/{user_id}/shelves": {"post": operation("addShelf", summary="Add a shelf")},
            "/loans": {"post": operation("borrow", responses=returning({}, links={"a": {"operationId": "renew"}}))},
            "/renewals/{ticket}": {"post": operation("renew", summary="续借图书")},
            "/subscriptions": {"get": operation("listSubscriptions")},
        }
    )
)


def found(query, **options):
    return [each.name for each in KIT.search(query, **options)]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("remove a book", "deleteBook"),
        ("make a new book", "createBook"),
        ("which books are there?", "listBooks"),
        ("book reveiws", "listReviews"),
        ("subscriptons", "listSubscriptions"),
        ("subscr", "listSubscriptions"),
        ("place of birth", "getAuthor"),
        ("续借", "renew"),
        ("GET /me", "whoAmI"),
        ("who am I?", "whoAmI"),
    ],
)
def test_the_best_match_is_first(query, first):
    assert found(query)[0] == first


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("read the reviews", ["listReviews", "listBooks"]),
        ("the reviews of Middlemarch", ["listReviews", "search"]),
        ("reviews of wuthering heights", ["listReviews", "search"]),
        ("add a shelf", ["addShelf", "whoAmI"]),
        ("renew", ["renew", "borrow"]),
    ],
)
def test_a_hit_is_followed_by_what_supplies_its_id(query, expected):
    assert found(query, limit=2) == expected


def test_filters_limits_and_queries_that_match_nothing():
    assert found("book", method="delete") == ["deleteBook"]
    assert set(found("book", tag="BOOKS")) == {"listBooks", "createBook", "deleteBook"}
    assert len(found("book", limit=1)) == 1
    assert found("") == found("zzzz qqqq") == found("book", limit=0) == found("?" * 100_000) == []
    assert OpenAPIToolkit.from_dict(document({})).search("book") == []
