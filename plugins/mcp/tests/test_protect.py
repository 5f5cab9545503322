import json
import re
import stat

import jsonc
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from toolhaft.integrations.mcp.protect.command import protect
from toolhaft.integrations.mcp.protect.entries import entries_in, unwrapping, wrapping
from toolhaft.integrations.mcp.protect.spans import edited, parse

CLIENTS = {
    "claude_desktop": """{
  "globalShortcut": "Ctrl+Space",
  "mcpServers": {
    "files": {
      "command": "npx",
      "args": [
        "-y",
        "server-filesystem",
        "--key=SECRET"
      ],
      "env": {"KEY": "SECRET"}
    },
    "bare": {"command": "C:\\\\Program Files\\\\caf\\u00e9.exe"},
    "empty": {"args": [ ], "command": "srv", "disabled": true}
  }
}
""",
    "claude_code": """{"numStartups": 1e3, "mcpServers": {"a": {"type": "sse", "url": "https://u:SECRET@a.example/SECRET"}},
"projects": {"/srv/shop": {"mcpServers": {"a": {"type": "stdio", "command": "a", "args": [], "env": {}}}}}}""",
    "vs_code": """// My servers
{
\t"inputs": [{"id": "key", "type": "promptString"}],
\t"servers": {
\t\t"hub": { // remote
\t\t\t"type": "http",
\t\t\t"url": "https://hub.example/mcp?key=SECRET", // see https://hub.example
\t\t\t"headers": {"Authorization": "Bearer ${input:key}", /* both */ "X-Key": "SECRET",},
\t\t},
\t\t// "old": {"command": "old"},
\t\t"git": {"command": "uvx", "args": [ // pinned
\t\t\t"git@1", /* why */ "${workspaceFolder}",
\t\t]},
\t},
}""",
    "vs_code_settings": '{"editor.fontSize": 14, "mcp": {"servers": {"é": {"command": "x", "args": null}}}}',
    "windsurf": '{"mcpServers": {"a": {"serverUrl": "https://a.example/sse"}, "b": {"httpUrl": "${B:-SECRET}"}}}',
    "zed": '{"context_servers": {"a": {"source": "custom", "command": "a", "args": ["b"]}}}',
}
WRAP = ["mcp", "wrap", "--name"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "settings.json"


def run(path, *options, status=0):
    launcher = [] if "--undo" in options else ["--launcher", "toolhaft"]
    done = CliRunner().invoke(protect, [str(path), *launcher, *map(str, options)])
    assert done.exit_code == status, (done.output, done.exception)
    return done.output + str(done.exception or "")


def without_digests(text):
    return re.sub(r'-[0-9a-f]{6}(?=[" ])', "", text)


def servers(path):
    document = jsonc.loads(without_digests(path.read_text()))
    return document.get("mcpServers") or document["servers"]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("client", CLIENTS)
def test_each_clients_file_is_wrapped_once_and_comes_back_byte_for_byte(path, client, encoding, newline):
    path.write_bytes(original := CLIENTS[client].replace("\n", newline).encode(encoding))
    path.chmod(0o640)
    shown = run(path)
    text = (protected := path.read_bytes()).decode(encoding)
    assert all(entry.options is not None for entry in entries_in(text, parse(text)))
    assert protected[:3] == original[:3]
    assert "\n" not in text.replace(newline, "")
    assert stat.S_IMODE(path.stat().st_mode) == 0o640

    shown += run(path)
    assert path.read_bytes() == protected
    [copy] = path.parent.glob(".toolhaft-copies/settings*")
    assert (copy.read_bytes(), stat.S_IMODE(copy.stat().st_mode)) == (original, 0o600)

    shown += run(path, "--undo") + run(path, "--undo")
    assert path.read_bytes() == original
    assert "SECRET" not in shown


def test_what_a_command_and_a_url_become(path):
    path.write_text(CLIENTS["vs_code"])
    shown = run(path)
    hub = servers(path)["hub"]
    variables = ["TOOLHAFT_HEADER_1_AUTHORIZATION", "TOOLHAFT_HEADER_2_X_KEY"]
    headers = ["--header-env", f"Authorization={variables[0]}", "--header-env", f"X-Key={variables[1]}"]
    assert hub == {
        "type": "stdio",
        "command": "toolhaft",
        "args": [*WRAP, "hub", *headers, "--", "env:TOOLHAFT_URL"],
        "env": dict(zip(variables, ["Bearer ${input:key}", "SECRET"], strict=True))
        | {"TOOLHAFT_URL": "https://hub.example/mcp?key=SECRET"},
    }
    assert servers(path)["git"] == {
        "command": "toolhaft",
        "args": [*WRAP, "git", "--", "uvx", "git@1", "${workspaceFolder}"],
    }
    assert "git:\n  - uvx ...\n  + toolhaft mcp wrap --name git -- uvx ...\n" in without_digests(shown)


def test_servers_of_one_name_in_two_projects_are_pinned_apart(path):
    path.write_text(CLIENTS["claude_code"])
    run(path)
    assert len(set(re.findall(r'"--name", "(a-\w+)"', path.read_text()))) == 2


def test_undo_keeps_every_later_edit(path):
    path.write_text(CLIENTS["vs_code"])
    run(path)
    own = '"own": {"command": "toolhaft", "args": ["mcp", "wrap", "--", "x"]}, "new": {"command": "y"},'
    changes = {"git@1": "git@2", '"git": {': '"renamed": {"cwd": "/srv", ', '"SECRET",': '"NEWER",'}
    changes |= {"hub.example/mcp": "hub.example/v2", '"servers": {': f'"servers": {{ /* mine */ {own}'}

    def changed(text):
        for old, new in changes.items():
            assert old in text
            text = text.replace(old, new)
        return text

    path.write_text(changed(path.read_text()).replace('"wrap",\n', '"wrap", // guarded\n'))
    run(path, "--undo")
    assert "// guarded\n" in path.read_text()
    assert path.read_text().replace("// guarded\n\t\t\t", "") == changed(CLIENTS["vs_code"])


def test_repeating_it_wraps_new_servers_and_changes_the_policy(path, tmp_path):
    path.write_text('{"mcpServers": {"a": {"command": "a", "args": ["--policy", "its own"]}}}')
    for name in "12":
        (tmp_path / name).write_text("{version: 1, default: ask}")
    run(path, "--policy", tmp_path / "1", "--approve", "client")
    path.write_text(path.read_text().replace("}}}", '}, "b": {"command": "b"}}}'))
    run(path, "--policy", tmp_path / "2")
    assert "Nothing was written" in run(path, "--policy", tmp_path / "2")
    policy = ["--policy", str(tmp_path / "2")]
    assert servers(path)["a"]["args"] == [*WRAP, "a", "--approve", "client", *policy, "--", "a", "--policy", "its own"]
    run(path, "--undo")
    assert servers(path) == {"a": {"command": "a", "args": ["--policy", "its own"]}, "b": {"command": "b"}}


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ({"url": "wss://a.example"}, "not http"),
        ({"url": "https://a.example", "oauth": {"clientId": "x"}}, "toolhaft mcp login"),
        ({"url": "https://a.example", "headers": {"A": "b"}, "env": {}}, "no args or env"),
        ({"command": "npx -y server --key SECRET"}, "whole command line"),
        ({"command": "a", "args": "b"}, "must be a list"),
        ({"command": {"path": "a"}}, "either a command or a url"),
        (None, "either a command or a url"),
    ],
)
def test_a_server_that_cannot_be_wrapped_is_named_and_the_rest_are_wrapped(path, entry, says):
    path.write_text(json.dumps({"mcpServers": {"odd": entry, "fine": {"command": "a"}}}))
    shown = run(path, status=1)
    assert says in shown
    assert "SECRET" not in shown
    assert (servers(path)["odd"], servers(path)["fine"]["command"]) == (entry, "toolhaft")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{"mcpServers": {"a": {"command": "a"}\n "b": {}}}', "line 2 column 2"),
        ('{"mcpServers": {"a": {"command": "C:\\x"}}}', "Invalid \\escape: line 1 column 37"),
        ('{"mcpServers": {', "ends too soon"),
        ("", "ends too soon"),
        ("[" * 100_000, "not valid JSON"),
        ("/*" * 100_000, "not valid JSON"),
        ('{"servers": [{"url": "https://api.example"}]}', "lists no MCP server"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_read_is_left_as_it_is(path, text, says):
    path.write_text(text)
    assert says in run(path, status=1)
    assert (path.read_text(), list(path.parent.iterdir())) == (text, [path])


def test_a_dry_run_or_a_broken_policy_writes_nothing(path, tmp_path):
    path.write_text(CLIENTS["zed"])
    (tmp_path / "policy.yaml").write_text("version: 1")
    assert "+ toolhaft mcp wrap" in run(path, "--dry-run")
    assert "default" in run(path, "--policy", tmp_path / "policy.yaml", status=1)
    assert path.read_text() == CLIENTS["zed"]


def test_a_link_stays_a_link_and_our_own_server_is_not_wrapped(path, tmp_path):
    ours = {"command": "/bin/toolhaft", "args": ["mcp", "serve", "tools.py"]}
    (tmp_path / "real.json").write_text(json.dumps({"mcpServers": {"ours": ours, "a": {"command": "a"}}}))
    path.symlink_to("real.json")
    run(path)
    assert path.is_symlink()
    assert (servers(path)["ours"], servers(path)["a"]["command"]) == (ours, "toolhaft")


@st.composite
def spaced_files(draw):
    def spelled(value):
        gap = st.sampled_from(["", " ", "\n  ", " // c, ]\n", "/* , */", "\r\n\t"])
        if isinstance(value, str):
            return draw(gap) + json.dumps(value) + draw(gap)
        pairs = draw(st.permutations(list(value.items()))) if isinstance(value, dict) else ()
        parts = [f"{spelled(name)}:{spelled(each)}" for name, each in pairs] or list(map(spelled, value))
        inside = ",".join(parts) + (draw(st.sampled_from(["", ","])) if parts else "") + draw(gap)
        return draw(gap) + (f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]")

    remote = {"url": "https://a.example", "type": "http", "headers": {"A": "1", "B": "2"}}
    entries = [
        {"command": "a"},
        {"command": "a", "args": []},
        {"command": "a", "args": ["--", "b"], "cwd": "c"},
        remote,
        {"url": "https://a.example", "headers": {}},
        {"url": "https://a.example", "env": {}},
        {"env": {"A": "1"}, "url": "https://a.example"},
    ]
    return spelled({"mcpServers": {"a": draw(st.sampled_from([*entries, {"url": "https://a.example"}]))}})


@settings(derandomize=True, deadline=None, database=None)
@given(spaced_files())
def test_unwrapping_restores_any_layout(text):
    [before] = entries_in(text, parse(text))
    wrapped = edited(text, wrapping(before, ["toolhaft"], ["--name", "a"]))
    assert jsonc.loads(wrapped)["mcpServers"]["a"]["args"][:4] == [*WRAP, "a"]
    [after] = entries_in(wrapped, parse(wrapped))
    assert edited(wrapped, unwrapping(after, before)) == text


def test_clines_older_name_for_the_type_is_changed_and_restored(path):
    path.write_text(before := '{"mcpServers": {"a": {"transportType": "sse", "url": "https://a.example/events"}}}')
    run(path)
    assert (servers(path)["a"]["transportType"], "--sse" in servers(path)["a"]["args"]) == ("stdio", True)
    run(path, "--undo")
    assert path.read_text() == before
