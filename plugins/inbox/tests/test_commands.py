import json
import socket
import subprocess
import sys

import httpx
import pytest
from click.testing import CliRunner
from shop import ask

from toolhaft import open_store
from toolhaft.cli import main
from toolhaft.inbox import Reviewers, Webhook


def run(*arguments):
    return CliRunner().invoke(main, ["inbox", *arguments])


def test_tokens_are_made_listed_and_revoked():
    token = run("token", "add", "lead", "--tenant", "acme", "--tool", "refund", "--days", "1").stdout.strip()
    run("token", "add", "lead")
    limited, unlimited = json.loads(run("token", "list", "--json").stdout)
    assert (limited["tenants"], limited["tools"], unlimited["tenants"]) == (["acme"], ["refund"], None)
    assert limited["expires_at"] == pytest.approx(limited["created_at"] + 86400, abs=1)
    assert "acme" in (table := run("token", "list").stdout) and token not in table
    assert Reviewers().identify(token).name == "lead"
    assert run("token", "revoke", limited["token_id"]).stdout == "Tokens revoked: 1\n"
    assert Reviewers().identify(token) is None and len(Reviewers().all()) == 1
    assert run("token", "revoke", "absent").exit_code == 1


def test_the_store_may_be_named_before_the_subcommand(tmp_path):
    run("--store", str(tmp_path / "other.db"), "token", "add", "lead")
    assert len(Reviewers(str(tmp_path / "other.db")).all()) == 1 and Reviewers().all() == []


def test_unsafe_or_impossible_settings_fail_in_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cases = {
            "give --url": ["--host", "0.0.0.0"],
            "cannot listen": ["--port", str(taken.getsockname()[1])],
            "a webhook must be": ["--port", "0", "--webhook", "secret-path"],
            "cannot use the certificate": ["--port", "0", "--certfile", __file__],
        }
        for message, arguments in cases.items():
            (line,) = (result := run(*arguments)).stderr.splitlines()
            assert result.exit_code and message in line and "secret-path" not in line


def test_the_command_serves_on_loopback_and_keeps_what_it_cannot_deliver():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hook = f"http://127.0.0.1:{deaf.getsockname()[1]}/hook"
        command = [sys.executable, "-m", "toolhaft.cli", "inbox", "--port", "0", "--webhook", hook]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = server.stderr.readline().split()[-1]
                assert url.startswith("http://127.0.0.1:") and "token add" in server.stderr.readline()
                request, headers = ask(open_store()), {"Authorization": f"Bearer {Reviewers().add('lead')}"}
                assert httpx.get(f"{url}/api/requests/{request.id}", headers=headers, timeout=60).status_code == 200
                assert "trying again" in server.stderr.readline()
            finally:
                server.terminate()
    assert "ConnectError" in run("webhook", "undelivered", hook).stdout
    assert run("webhook", "retry", hook).stdout == "Events due now: 1\n"
    assert json.loads(run("webhook", "undelivered", hook, "--json").stdout)[0]["due_at"] == 0
    assert run("webhook", "secret", hook).stdout.strip() == Webhook(hook).secret
