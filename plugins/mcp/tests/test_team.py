"""Two users of a real identity provider, on the real commands."""

import json
import shlex
import subprocess

import httpx2
import pytest
from mcp import MCPError
from running import FOREIGN, HERE, in_loop, kind
from team import MCP, client_with, running
from test_command import HELLO
from token_server import TokenServer

from toolhaft import ApprovalDecision, open_store

TEAM = str(HERE / "team.py")
both_protocols = pytest.mark.parametrize("mode", ["legacy", "auto"])
both_commands = pytest.mark.parametrize("command", ["serve", "wrap"])
ACCEPT = {"Accept": "application/json, text/event-stream"}


@pytest.fixture(scope="module")
def idp(toolhaft_identity_provider):
    return toolhaft_identity_provider


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    rule = {"id": "support", "tools": "close_account", "when": "!('support' in roles)", "then": "deny"}
    (folder / "policy.json").write_text(json.dumps({"version": 1, "default": "allow", "rules": [rule]}))
    everything = {"id": "all", "tools": "*", "then": "allow"}
    (folder / "allow.json").write_text(json.dumps({"version": 1, "default": "deny", "rules": [everything]}))
    return folder


@pytest.fixture(scope="module")
def url(idp, folder):
    options = ["--policy", folder / "policy.json", "--store", folder / "store.db", "--wait", "0", "--scope", "tools"]
    with running("serve", TEAM, "--issuer", idp.issuer, *options) as url:
        yield url


def hello(url, token=None, **headers):
    return httpx2.post(
        url, json=HELLO, headers=ACCEPT | headers | ({"Authorization": f"Bearer {token}"} if token else {})
    )


def test_a_client_with_no_token_is_told_where_to_log_in(idp, url):
    metadata_url = url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp")
    refusal = hello(url)
    assert refusal.status_code == 401
    assert refusal.headers["www-authenticate"] == f'Bearer resource_metadata="{metadata_url}", scope="tools"'
    metadata = httpx2.get(metadata_url).json()
    assert (metadata["resource"], metadata["authorization_servers"]) == (url, [idp.issuer])


def test_only_an_access_token_for_this_server_gets_in(idp, url):
    tokens = idp.tokens("alice", url)
    assert hello(url, tokens["access_token"]).status_code == 200
    for other in (tokens["id_token"], tokens["refresh_token"], idp.access_token("alice", "https://other.example/mcp")):
        assert 'error="invalid_token"' in hello(url, other).headers["www-authenticate"]
    assert hello(url, tokens["access_token"], Origin="https://other.example").status_code == 403


def test_a_new_signing_key_works_at_once(idp, url):
    before = idp.access_token("alice", url)
    assert hello(url, before).status_code == 200
    idp.rotate_key()
    assert [hello(url, token).status_code for token in (idp.access_token("alice", url), before)] == [200, 200]


@both_protocols
@in_loop
async def test_two_users_share_no_tool_run_or_pending_call(idp, url, folder, mode):
    store = open_store(folder / "store.db")
    async with (
        client_with(url, idp.access_token("alice", url), mode) as alice,
        client_with(url, idp.access_token("carol", url), mode) as carol,
    ):
        hers, theirs = [(await each.call_tool("whoami")).structured_content for each in (alice, carol)]
        assert (hers["who"], theirs["who"]) == (["acme", "alice", "support"], ["acme", "carol", "reviewer", "finance"])
        assert hers["run"] != theirs["run"]
        assert "authorization" not in hers["headers"]

        listed = [[tool.name for tool in (await each.list_tools()).tools] for each in (alice, carol)]
        assert listed == [["whoami", "refund", "close_account"], ["whoami", "refund"]]
        assert kind(await carol.call_tool("close_account")) == "blocked"
        with pytest.raises(MCPError) as unknown:
            await carol.call_tool("close_acount")
        assert "close_account" not in str(unknown.value.error)

        assert kind(await alice.call_tool("refund", {"amount": 5})) == "pending"
        [request] = [each for each in store.pending() if each.run_id == hers["run"]]
        assert (request.tenant, request.user) == ("acme", "alice")
        store.decide(request.id, ApprovalDecision.approve(reviewer="boss"))
        assert kind(await carol.call_tool("refund", {"amount": 5})) == "pending"
        assert (await alice.call_tool("refund", {"amount": 5})).content[0].text == "refunded 5 for alice"


@both_protocols
@in_loop
async def test_two_users_of_a_gateway_share_no_tool_run_or_pending_call(idp, tmp_path, mode):
    rule = {"id": "support", "tools": "close_account", "when": "!('support' in roles)", "then": "deny"}
    (policy := tmp_path / "policy.json").write_text(json.dumps({"version": 1, "default": "ask", "rules": [rule]}))
    (tools := tmp_path / "tools.py").write_text(
        "from toolhaft import tool\n@tool\ndef refund(amount: int): return amount\n@tool\ndef close_account(): pass\n"
    )
    options, store = ["--issuer", idp.issuer, "--policy", policy, "--wait", "0"], open_store()
    with running("wrap", *options, "--", *MCP, "serve", tools) as url:
        async with (
            client_with(url, idp.access_token("alice", url), mode) as alice,
            client_with(url, idp.access_token("carol", url), mode) as carol,
        ):
            listed = [[tool.name for tool in (await each.list_tools()).tools] for each in (alice, carol)]
            assert listed == [["refund", "close_account"], ["refund"]]
            assert kind(await carol.call_tool("close_account")) == "blocked"

            assert kind(await alice.call_tool("refund", {"amount": 5})) == "pending"
            [hers] = store.pending()
            store.decide(hers.id, ApprovalDecision.approve(reviewer="boss"))
            assert kind(await carol.call_tool("refund", {"amount": 5})) == "pending"
            [theirs] = store.pending()
            assert (hers.tenant, hers.user, theirs.user) == ("acme", "alice", "carol")
            assert hers.run_id != theirs.run_id
            assert (await alice.call_tool("refund", {"amount": 5})).content[0].text == "5"
            assert kind(await alice.call_tool("refund", {"amount": 5})) == "pending"


def in_front_of(command, source, idp, folder):
    options = ["--issuer", idp.issuer, "--policy", folder / "allow.json"]
    return running(command, *options, *(["--", *source] if command == "wrap" else [shlex.join(source)]))


@both_commands
@in_loop
async def test_a_remote_server_gets_a_session_for_each_user_and_nobodys_token(idp, folder, command):
    with TokenServer(**{"": "no token"}) as remote, in_front_of(command, [remote.url + "/mcp"], idp, folder) as url:
        for user in ("alice", "bob"):
            async with client_with(url, idp.access_token(user, url), "legacy") as client:
                assert (await client.call_tool("whoami")).content[0].text == "no token"

        alice, bob = (idp.access_token(user, url) for user in ("alice", "bob"))
        session = {"Mcp-Session-Id": hello(url, alice).headers["mcp-session-id"], **ACCEPT}
        ended = [httpx2.delete(url, headers={**session, "Authorization": f"Bearer {each}"}) for each in (bob, alice)]
        assert (ended[0].status_code, ended[1].is_success) == (404, True)
    assert len({session for *_, session in remote.ran}) == 2


@both_commands
@in_loop
async def test_a_command_is_started_for_each_user(idp, folder, command):
    with in_front_of(command, FOREIGN, idp, folder) as url:
        processes = set()
        for user in ("alice", "bob"):
            async with client_with(url, token := idp.access_token(user, url), "legacy") as client:
                about = (await client.call_tool("about")).structured_content
            assert token not in json.dumps(about)
            processes.add(about["pid"])
    assert len(processes) == 2


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--host 0.0.0.0", "give --issuer and --public-url"),
        ("--host= --no-token", "give --issuer and --public-url"),
        ("--host :: --issuer ISSUER", "give --issuer and --public-url"),
        ("--audience tools", "need --issuer"),
        ("--issuer ISSUER --no-token", "cannot go with"),
        ("--issuer ISSUER --role admin", "each token gives the user"),
        ("--issuer ISSUER --public-url http://tools.example/mcp", "must be a whole https URL"),
        ("--issuer ISSUER/", "give exactly that as the issuer"),
    ],
)
def test_unsafe_or_wrong_options_stop_the_start(idp, options, says):
    words = options.replace("ISSUER", idp.issuer).split()
    done = subprocess.run([*MCP, "serve", TEAM, "--port", "0", *words], capture_output=True, text=True, timeout=120)
    assert done.returncode
    assert says in done.stderr
