"""The protocol's own conformance suite, TypeScript client and reference servers, with the gateway between them."""

import json
import os
import re
import shutil
import subprocess
import time

import httpx2
import pytest
from programs import HERE, TOOLHAFT, WRAP, listening, wrapped_over_http

from toolhaft.inbox import Reviewers
from toolhaft.testing.npm import npm_install

POLICY = """
version: 1
default: deny
rules:
  - {id: reads, tools: ["read_*", "list_*"], then: allow}
  - {id: writes, tools: [write_file, edit_file], then: allow}
  - {id: review, tools: [write_file, edit_file], then: ask}
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = shutil.copytree(HERE / "official", tmp_path_factory.mktemp("node") / "official")
    npm_install(folder)
    return folder


def script(project, package):
    return str(project / "node_modules" / "@modelcontextprotocol" / package / "dist" / "index.js")


@pytest.fixture(scope="module")
def conformance(project, tmp_path_factory):
    """A function of a URL that runs the suite, and gives the outcome of each check."""
    node = shutil.which("node22") or "node"
    if int(subprocess.check_output([node, "-p", "parseInt(process.versions.node)"])) < 22:
        (pytest.fail if os.environ.get("TOOLHAFT_REQUIRE_SERVICES") else pytest.skip)("the suite needs Node 22")

    def run(url):
        results = tmp_path_factory.mktemp("results")
        command = [node, script(project, "conformance"), "server", "--url", url, "--output-dir", results]
        subprocess.run(command, capture_output=True, timeout=600)
        return {
            (re.sub(r"-\d{4}-\d\d-\d\dT.*", "", path.parent.name), check["id"]): check["status"]
            for path in results.glob("*/checks.json")
            for check in json.loads(path.read_text())
        }

    return run


@pytest.fixture(scope="module")
def everything(project):
    command = ["node", "--require", project / "loopback.cjs", script(project, "server-everything"), "streamableHttp"]
    with listening(command) as url:
        yield url


@pytest.fixture(scope="module")
def direct(conformance, everything):
    return conformance(everything)


@pytest.mark.parametrize("back", ["url", "command"])
def test_the_conformance_suite_gives_the_same_results_as_directly(
    project, conformance, everything, direct, allow, back
):
    server = [everything] if back == "url" else ["node", script(project, "server-everything")]
    with wrapped_over_http(*allow, "--", *server) as url:
        relayed = conformance(url)
    # The server itself lets a foreign Host in. The gateway does not, and so passes one check more.
    rebinding = ("server-dns-rebinding-protection", "localhost-host-rebinding-rejected")
    assert direct[rebinding] == "FAILURE"
    assert relayed == {**direct, rebinding: "SUCCESS"}
    assert len(direct) >= 30
    assert list(direct.values()).count("SUCCESS") >= 12


def test_the_typescript_client_reads_freely_writes_once_and_never_sees_a_denied_tool(project, tmp_path):
    (folder := tmp_path / "files").mkdir()
    (tally := folder / "tally.txt").write_text("tally:")
    (policy := tmp_path / "policy.yaml").write_text(POLICY)
    server = ["node", script(project, "server-filesystem"), str(folder)]
    command = [*WRAP, "--policy", str(policy), "--user", "ann", "--wait", "240", "--", *server]
    headers = {"authorization": f"Bearer {Reviewers().add('lead')}"}
    client = ["node", "files.mjs", json.dumps({"command": command, "folder": str(folder)})]
    with (
        listening([*TOOLHAFT, "inbox", "--port", "0"]) as url,
        httpx2.Client(base_url=re.match(r"http://[\d.:]+", url)[0], headers=headers, timeout=60) as inbox,
        subprocess.Popen(client, cwd=project, stdout=subprocess.PIPE) as program,
    ):

        def next_request():
            while not (waiting := inbox.get("/api/requests?status=pending").json()["requests"]):
                assert program.poll() is None
                time.sleep(0.1)
            (request,) = waiting
            assert (request["tool"], request["user"], request["arguments"]["path"]) == ("edit_file", "ann", str(tally))
            return f"/api/requests/{request['id']}"

        try:
            first = next_request()
            assert tally.read_text() == "tally:"
            inbox.post(f"{first}/approve", json={}).raise_for_status()
            inbox.post(f"{next_request()}/deny", json={"reason": "Once is enough."}).raise_for_status()
            seen = json.loads(program.communicate(timeout=120)[0])
        finally:
            program.kill()
        assert [each["status"] for each in inbox.get("/api/requests").json()["requests"]] == ["denied", "done"]

    names = {tool["name"] for tool in seen["tools"]}
    assert {"read_text_file", "list_directory", "edit_file"} <= names
    assert not names & {"move_file", "create_directory"}
    assert all("outputSchema" in tool and "annotations" in tool for tool in seen["tools"])
    assert seen["read"] == {"content": [{"type": "text", "text": "tally:"}], "structuredContent": {"content": "tally:"}}
    assert "+tally:|" in seen["approved"]["structuredContent"]["content"]
    assert "Once is enough." in seen["repeated"]["content"][0]["text"]
    assert '"blocked"' in seen["denied"]["content"][0]["text"]
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("tally.txt", "tally:|")]
