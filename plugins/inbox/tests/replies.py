"""Reads the API's replies."""

import pytest

both_databases = pytest.mark.parametrize("store", ["sqlite", "postgres"], indirect=True)


def failure(response):
    return response.status_code, response.json()["error"]["kind"]


def listed(client, **query):
    return [each["id"] for each in client.get("/api/requests", params=query).json()["requests"]]


def paged(client, path, items, **query):
    """All the `items` of a list, read page by page."""
    found = []
    while True:
        page = client.get(path, params=query).raise_for_status().json()
        found += page[items]
        if page["next"] is None:
            return found
        query["cursor"] = page["next"]
