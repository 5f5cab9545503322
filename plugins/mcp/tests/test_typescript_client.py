import json
import os
import shutil
import subprocess

import pytest
from running import HERE, SERVE, SHOP, TOKEN, served_over_http


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    unavailable = pytest.fail if os.environ.get("TOOLHAFT_REQUIRE_SERVICES") else pytest.skip
    if not (shutil.which("node") and shutil.which("npm")):
        unavailable("Node and npm are not installed")
    folder = shutil.copytree(HERE / "typescript", tmp_path_factory.mktemp("node") / "client")
    flags = [
        "--no-package-lock",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--no-update-notifier",
        "--prefer-offline",
    ]
    done = subprocess.run(["npm", "install", *flags], cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def url(project):
    with served_over_http("--approve", "client") as (url, _):
        yield url


@pytest.mark.parametrize(("mode", "year"), [("legacy", "2025"), ("auto", "2026")])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_official_typescript_client_lists_and_calls(project, url, transport, mode, year, tmp_path):
    where = {"url": url, "token": TOKEN} if transport == "http" else {"command": [*SERVE, SHOP, "--approve", "client"]}
    settings = json.dumps({"mode": mode, "marker": str(tmp_path / "stopped"), **where})
    seen = json.loads(subprocess.check_output(["node", "client.mjs", settings], cwd=project, timeout=120))

    assert seen["version"].startswith(year)
    assert [tool["name"] for tool in seen["tools"]] == ["lookup", "refund", "scan", "export", "chatter", "stall"]
    assert seen["tools"][0]["annotations"]["readOnlyHint"] is True
    assert seen["lookup"]["structuredContent"] == {"order": "A1", "status": "shipped"}
    assert [block["type"] for block in seen["scan"]["content"]] == ["text", "image", "resource", "audio"]
    assert seen["approved"]["content"][0]["text"] == "refunded 250 on A1"
    assert seen["denied"]["isError"]
    assert len(seen["questions"]) == 2
    assert seen["progress"] == ["waiting"]
