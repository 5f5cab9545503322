"""The real command on stdio."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from importlib.metadata import version

import pytest
from click.testing import CliRunner
from programs import PLAIN, TOOLHAFT, WRAP

from toolhaft import load_tools
from toolhaft.cli import main


def line(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode() + b"\n"


def piped(lines, *words, **options):
    done = subprocess.run([*WRAP, *words], input=b"".join(lines), capture_output=True, timeout=120, **options)
    return {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}, done


@contextmanager
def started(*words):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*WRAP, *words], **pipes) as gateway:

        def ask(method, **params):
            gateway.stdin.write(line(1, method, **params))
            gateway.stdin.flush()
            return json.loads(gateway.stdout.readline())

        try:
            yield gateway, ask
        finally:
            gateway.kill()


def test_the_server_keeps_its_environment_folder_and_arguments(allow, tmp_path):
    env = {**os.environ, "SHOP_KEY": "k 1", "TOOLHAFT_MCP_TOKEN": "ours"}
    lines = [b"\xef\xbb\xbf" + line(1, "tools/call", name="echo").replace(b"\n", b"\r\n"), b"\n", b"{oops\n"]
    replies, done = piped(lines, *allow, "--", *PLAIN, "--policy", "${HOME} é", env=env, cwd=tmp_path)
    seen = replies[1]["result"]
    assert (seen["env"]["SHOP_KEY"], seen["cwd"], seen["argv"]) == ("k 1", str(tmp_path), ["--policy", "${HOME} é"])
    assert "TOOLHAFT_MCP_TOKEN" not in seen["env"]
    assert replies[None]["error"]["code"] == -32700
    assert (done.returncode, b"Plain server, version 1" in done.stderr) == (0, True)


def test_the_sdk_is_not_imported_on_stdio(allow):
    replies, done = piped(
        [line(1, "tools/call", name="echo")], *allow, *PLAIN, env={**os.environ, "PYTHONVERBOSE": "1"}
    )
    assert "result" in replies[1]
    assert b"import 'toolhaft.policy'" in done.stderr
    assert not [name for name in ("mcp", "mcp_types", "starlette") if f"import '{name}'".encode() in done.stderr]


def test_a_message_past_the_limit_fails_alone():
    lines = [
        line(1, "ping", text="x" * (16 << 20)),
        line(2, "flood", size=64 << 20),
        b'{"id": 3, "method": "ping", "params": {"a": ' + b"[" * 100_000 + b"]" * 100_000 + b"}}\n",
    ]
    with started("--", *PLAIN) as (gateway, ask):
        errors = []
        for each in lines:
            gateway.stdin.write(each)
            gateway.stdin.flush()
            errors.append(json.loads(gateway.stdout.readline()))
        assert len(ask("flood", size=20 << 20)["result"]["text"]) == 20 << 20
    assert [each["id"] for each in errors] == [1, 2, 3]
    assert all(
        word in each["error"]["message"] for word, each in zip(("16 MiB", "64 MiB", "nested"), errors, strict=True)
    )


def test_it_ends_with_its_server_and_says_why():
    with started("--", *PLAIN) as (gateway, ask):
        assert "ended, with status 3" in ask("die")["error"]["message"]
        assert gateway.wait(60) == 1
        assert b"ended, with status 3" in gateway.stderr.read()


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


@pytest.mark.parametrize("ending", ["input", "signal"])
def test_a_stubborn_server_and_its_children_end_with_it(ending):
    with started("--", *PLAIN) as (gateway, ask):
        seen = ask("linger")["result"]
        gateway.stdin.close() if ending == "input" else gateway.terminate()
        assert gateway.wait(60) == 0
    deadline = time.monotonic() + 30
    while is_running(seen["pid"]) or is_running(seen["child"]):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_an_approval_from_the_command_line_is_used_after_a_restart():
    words = ["--wait", "0", "--user", "ann", "--", *PLAIN, "--key", "hunter2"]
    with started(*words) as (_, ask):
        refusal = ask("tools/call", name="echo")["result"]["content"][0]["text"]
    (request_id,) = (word.rstrip(".") for word in refusal.split() if word.startswith("req_"))
    subprocess.run([*TOOLHAFT, "approvals", "approve", request_id], check=True, capture_output=True, timeout=120)
    with started(*words) as (_, ask):
        assert ask("tools/call", name="echo")["result"]["params"] == {"name": "echo"}
        assert ask("tools/call", name="echo")["result"]["isError"]
    listed = CliRunner().invoke(main, ["mcp", "pins", "list"]).output
    assert listed.splitlines()[1].split()[1:] == ["1", "0"]
    assert "hunter2" not in listed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--", "no-such-program --key hunter2"], "'no-such-program' cannot start"),
        (["--policy", "missing.yaml", "--", *PLAIN], "missing.yaml"),
        (["--sse", "--", *PLAIN], "are for a URL"),
        (["settings.json"], "use `mcp protect`"),
        (["http://127.0.0.1:9/mcp", "--wait", "1"], "Nothing may follow"),
        (
            ["--header-env", "Authorization: Bearer hunter2", "http://127.0.0.1:9/mcp"],
            "a header's name and a variable's",
        ),
        (["--header-env", "Authorization=hunter2", "http://127.0.0.1:9/mcp"], "is not set"),
        (["env:NOT_SET"], "NOT_SET must hold an http or https URL"),
        (["--name", "x", "http://[hunter2/mcp"], "URL is not valid"),
        (["http://127.0.0.1:hunter2/mcp"], "URL is not valid"),
    ],
)
def test_a_mistake_is_named_and_shows_no_credential(words, message):
    _, done = piped([], *words)
    assert done.returncode
    assert message in done.stderr.decode()
    assert b"hunter2" not in done.stderr
    assert b"Traceback" not in done.stderr


def test_a_signal_to_stop_reaches_the_server_before_its_input_closes():
    with started("--", *PLAIN) as (gateway, ask):
        ask("watch")
        gateway.terminate()
        assert gateway.wait(60) == 0
        assert b"Told to stop." in gateway.stderr.read()


def test_a_last_answer_needs_no_line_break():
    with started("--", *PLAIN) as (_, ask):
        assert ask("last words")["result"] == {}


def test_no_character_of_a_text_ends_its_line():
    words = "a\x85b\u2028c\u2029d é"
    _, done = piped([line(1, "ping", words=words)], "--", *PLAIN)
    (only,) = done.stdout.decode().splitlines()
    assert json.loads(only)["result"]["params"] == {"words": words}


def test_pins_follow_a_script_and_not_a_file_that_the_server_makes(tmp_path):
    def servers_after_a_start_in(folder):
        folder.mkdir(exist_ok=True)
        shutil.copy(PLAIN[-1], folder / "server.py")
        piped([line(1, "tools/list")], "--", *PLAIN[:-1], "server.py", "notes.db", cwd=folder)
        (folder / "notes.db").touch()
        return len(json.loads(CliRunner().invoke(main, ["mcp", "pins", "list", "--json"]).output))

    assert [servers_after_a_start_in(tmp_path / name) for name in "aab"] == [1, 1, 2]


def test_a_rule_can_use_the_name_that_importing_gives(tmp_path):
    command = [*PLAIN, "--tool", long_name := "files." + "n" * 70]
    with load_tools(command) as tools:
        (spec,) = tools
    rule = {"id": "it", "tools": spec.name, "then": "allow"}
    (policy := tmp_path / "policy.json").write_text(json.dumps({"version": 1, "default": "deny", "rules": [rule]}))
    replies, _ = piped([line(1, "tools/call", name=long_name)], "--policy", policy, "--name", "any", "--", *command)
    assert replies[1]["result"]["params"] == {"name": long_name}


@pytest.mark.skipif(not version("mcp").startswith("1."), reason="only the SDK's 1.x lacks what HTTP needs")
def test_http_on_the_older_sdk_names_the_install_command():
    _, done = piped([], "http://127.0.0.1:9/mcp")
    assert (done.returncode, b"pip install 'mcp>=2.3'" in done.stderr) == (1, True)
