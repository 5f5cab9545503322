import pytest
from support import Reply, call, one_tool

from toolhaft.openapi import APIKeyQueryProvider, BasicAuthProvider, BearerAuthProvider, StaticHeadersProvider


def answered(server, provider, body):
    server.answer = Reply(body)
    return call(one_tool(server, kit={"provider": provider})).value


@pytest.mark.parametrize("token", ["t", "k1", "demo", "1234", "k123", "hunter2", "password", "a-long-token"])
def test_an_echoed_credential_of_any_length_is_struck(server, token):
    def echo(token):
        return {"Authorization": f"Bearer {token}", "url": f"/a?api_key={token}&b=", "X-Api-Key": [token]}

    found = answered(server, BearerAuthProvider(token), echo(token))
    assert found == echo("[redacted]")


@pytest.mark.parametrize("text", ["{}", "you sent {}.", "next=key%3D{}", "a line\n{}", "«{}»"])
def test_a_short_credential_that_is_no_word_is_struck_wherever_it_stands_alone(server, text):
    assert answered(server, BearerAuthProvider("s3cr3t"), [text.format("s3cr3t")]) == [text.format("[redacted]")]


@pytest.mark.parametrize(
    ("provider", "data"),
    [
        (BasicAuthProvider("admin", "admin"), {"login": "admin", "role": "admin"}),
        (BasicAuthProvider("ann", "password"), {"password_set": True, "passwords": 2}),
        (APIKeyQueryProvider("1"), {"id": 1, "key": 1}),
        (APIKeyQueryProvider("12345678"), {"id": 9912345678}),
        (APIKeyQueryProvider("k123"), {"sku": "ak1234"}),
        (StaticHeadersProvider({"X-Author": "Jonathan"}), {"author": "Jonathan Smith"}),
    ],
)
def test_data_that_resembles_a_credential_is_left_alone(server, provider, data):
    assert answered(server, provider, data) == data


def test_json_stays_json_when_a_number_is_struck(server):
    found = answered(server, APIKeyQueryProvider("12345678"), {"n": 12345678, "text": 'a "12345678"', "m": 1.5})
    assert found == {"n": "[redacted]", "text": 'a "[redacted]"', "m": 1.5}
