import asyncio
import gc
import json
import os
import shlex
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from running import FOREIGN, HERE, in_loop

from toolhaft import Allow, ConfigError, Executor, Image, IntegrationError, NotStarted, Policy, ToolContext, load_tools
from toolhaft.integrations.mcp import mcp_server
from toolhaft.integrations.mcp.sdk import IS_V2
from toolhaft.testing import RecordingApprover

run = Executor().run_sync
ENTRY = {"command": FOREIGN[0], "args": FOREIGN[1:]}


@pytest.fixture
def tools():
    with load_tools(FOREIGN, confirm=False) as imported:
        yield imported


def wait_for_exit(pid):
    for _ in range(3000):
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return
        time.sleep(0.01)
    pytest.fail("the server is still running")


def test_a_servers_own_hint_does_not_lift_approval():
    with load_tools(shlex.join(FOREIGN)) as tools:
        assert tools["reply"].metadata["annotations"] == {"readOnlyHint": True}
        assert all(Executor().may_ask(spec) for spec in tools)
        assert run(tools["about"]).error.kind == "denied"
        assert Executor(RecordingApprover()).run_sync(tools["about"]).ok
    with load_tools(FOREIGN, confirm="writes") as tools:
        assert (tools["reply"].confirm, tools["about"].confirm) == (False, True)


def test_every_page_is_read_and_awkward_names_reach_their_own_tools():
    notes = []
    with load_tools(FOREIGN, confirm=False, notify=notes.append) as tools:
        called = [run(spec, {"n": 1}).value["name"] for spec in list(tools)[4:]]
        assert run(list(tools)[4], {}).error.kind == "invalid_arguments"
    assert called == ["files.read", "files/read", "long" * 20]
    assert len(notes) == 1
    assert "'broken'" in notes[0]


def texts(*lines):
    return [{"type": "text", "text": line} for line in lines]


@pytest.mark.parametrize(
    ("result", "value"),
    [
        ({"content": texts("one", "two")}, "one\ntwo"),
        ({"content": []}, ""),
        ({"content": [], "structuredContent": {"n": 3}}, {"n": 3}),
        ({"content": texts('{"n": 3}'), "structuredContent": {"n": 3}}, {"n": 3}),
        ({"content": [], "structuredContent": {"n": None}}, {"n": None}),
        ({"content": texts("3"), "structuredContent": {"result": 3}}, "3"),
        ({"content": texts("Found."), "structuredContent": {"n": [3]}}, {"text": "Found.", "data": {"n": [3]}}),
        ({"content": texts("1", "2"), "structuredContent": {"result": [1, 2]}}, "1\n2"),
        ({"structuredContent": [1]}, [1]),
        ({"content": [{"type": "chart", "bars": 2}]}, '{"type": "chart", "bars": 2}'),
        ({"content": [{"type": "resource", "resource": {"uri": "x:a", "mimeType": "text/csv", "blob": "aGk="}}]}, "hi"),
        ({"content": [{"type": "image", "data": "aGk=", "mimeType": "image/gif"}]}, Image(b"hi", "image/gif")),
        ({"content": [{"type": "resource", "resource": {"uri": "file:///a", "text": "inside"}}]}, "inside"),
        ({"content": [{"type": "resource_link", "name": "a", "uri": "file:///a"}]}, "[link: a, file:///a]"),
    ],
)
def test_results_map_across(tools, result, value):
    got = run(tools["reply"], {"result": result})
    assert (got.value, got.artifact) == (value, result.get("structuredContent"))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"result": {"content": texts("no such file"), "isError": True}}, "no such file"),
        ({"error": {"code": -32000, "message": "bad path"}}, "gave an error: bad path"),
        ({"result": {"content": [], "isError": True, "structuredContent": {"code": "SHUT"}}}, '{"code": "SHUT"}'),
        ({"error": {"code": -32000, "message": "bad", "data": {"field": "path"}}}, '{"field": "path"}'),
        ({"result": {"content": 5}}, "not a valid MCP result"),
    ],
)
def test_a_failure_is_a_tool_error_and_keeps_the_connection(tools, answer, message):
    pid = run(tools["about"]).value["pid"]
    failure = run(tools["reply"], answer).error
    assert (failure.kind, message in failure.message) == ("tool_error", True), failure
    assert run(tools["about"]).value["pid"] == pid


def test_a_server_that_dies_gives_a_tool_error_and_the_next_calls_share_a_new_one(tools):
    pid = run(tools["about"]).value["pid"]
    failure = run(tools["die"]).error
    assert (failure.kind, "went away" in failure.message) == ("tool_error", True)
    with ThreadPoolExecutor(4) as pool:
        pids = set(pool.map(lambda _: asyncio.run(Executor().run(tools["about"])).value["pid"], range(8)))
    assert len(pids) == 1
    assert pid not in pids


def test_a_server_that_dies_between_calls_is_started_again(tools):
    os.kill(pid := run(tools["about"]).value["pid"], 9)
    wait_for_exit(pid)
    run(tools["about"])  # fails if it is sent before the server's end is noticed
    assert run(tools["about"]).value["pid"] != pid


@in_loop
async def test_progress_comes_back_and_a_cancellation_goes_out(tools):
    reports = asyncio.Queue()
    call = asyncio.create_task(Executor().run(tools["stall"], {}, ToolContext(on_progress=reports.put_nowait)))
    assert await reports.get() == ("on it", 1, 4)
    call.cancel()
    while IS_V2 and not (await Executor().run(tools["about"])).value["cancelled"]:
        await asyncio.sleep(0.01)


def test_a_server_that_never_answers_is_a_timeout():
    with load_tools(FOREIGN, confirm=False, timeout=0.05) as tools:
        assert run(tools["stall"]).error.kind == "timeout"


def test_the_server_stops_on_close_and_when_its_last_tool_is_dropped():
    with load_tools(FOREIGN, confirm=False) as tools:
        pid = run(about := tools["about"]).value["pid"]
    wait_for_exit(pid)
    pid = run(about).value["pid"]
    del tools
    gc.collect()
    assert run(about).value["pid"] == pid
    del about
    gc.collect()
    wait_for_exit(pid)


def test_the_command_line_calls_a_configured_server_and_exits_cleanly(tmp_path):
    (file := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"one": {**ENTRY, "confirm": False}}}))
    done = subprocess.run([sys.executable, "-m", "toolhaft.cli", "call", file, "about"], capture_output=True, text=True)
    assert done.returncode == 0
    assert "Traceback" not in done.stderr
    wait_for_exit(json.loads(done.stdout)["pid"])


def test_each_server_of_a_file_gets_its_prefix_and_only_its_own_environment(monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "k1")
    servers = {
        "my shop": {**ENTRY, "env": {"KEY": "${SHOP_KEY}", "PORT": 80, "MODE": "${UNSET_MODE:-safe}"}},
        "other": ENTRY,
        "off": {"command": "no-such-program", "disabled": True},
    }
    with load_tools({"mcpServers": servers}, confirm=False) as tools:
        mine, other = (run(tools[name]).value["env"] for name in ("my_shop_about", "other_about"))
    assert (mine["KEY"], mine["PORT"], mine["MODE"]) == ("k1", "80", "safe")
    assert not {"KEY", "SHOP_KEY", "OPENAI_API_KEY"} & other.keys()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("mcp+stdio:no-such-program --key s3cret", {}, "no-such-program: No such file"),
        ([sys.executable, "-S", "-c", "pass", "s3cret"], {}, "exited before it answered"),
        ([sys.executable, "-S", "-c", "import sys; sys.stdin.read()"], {"connect_timeout": 0.2}, "within 0.2 seconds"),
    ],
)
def test_a_server_that_does_not_start_is_explained(source, options, message):
    with pytest.raises(IntegrationError, match=message) as raised:
        load_tools(source, **options)
    assert "s3cret" not in str(raised.value)


def test_a_url_where_nothing_listens_is_explained():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(IntegrationError, match="cannot be reached: ConnectError") as raised:
            load_tools(f"http://me:s3cret@127.0.0.1:{reserved.getsockname()[1]}/s3cret/mcp")
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("options", [{"confirm": "false"}, {"confirm": None}, {"confrim": False}])
def test_a_mistaken_option_is_refused(options):
    with pytest.raises(ConfigError, match="conf"):
        load_tools(FOREIGN, **options)


@contextmanager
def native_server(path, port=0):
    with subprocess.Popen([sys.executable, HERE / "native.py", path, str(port)], stdout=subprocess.PIPE) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.kill()


@pytest.mark.parametrize("path", ["mcp", "sse"])
def test_the_sdks_own_server_is_read_over_http_and_found_again_after_a_restart(path):
    with native_server(path) as port:
        tools = load_tools(f"http://127.0.0.1:{port}/{path}", confirm=False, timeout=30)
        assert run(tools["add"], {"a": 1, "b": 2}).text == "3"
    with tools:
        failure = run(tools["add"], {"a": 1, "b": 2}).error
        assert failure.kind == "tool_error"
        assert path == "sse" or isinstance(failure.exception, NotStarted)
        with native_server(path, port):
            assert run(tools["add"], {"a": 1, "b": 2}).text == "3"


def test_serving_says_which_sdk_it_needs(monkeypatch):
    monkeypatch.setattr("toolhaft.integrations.mcp.server.IS_V2", False)
    with pytest.raises(IntegrationError, match="serving needs mcp>=2"):
        mcp_server([])


def test_a_command_line_given_as_the_program_is_named_and_not_shown():
    with pytest.raises(IntegrationError, match="the rest as args") as raised:
        load_tools({"mcpServers": {"a": {"command": "absent-server --key hunter2"}}})
    assert "hunter2" not in str(raised.value)


def test_the_line_break_after_a_pasted_token_is_not_sent():
    sent = []

    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            sent.append(self.headers["Authorization"])
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(401)

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server, ThreadPoolExecutor() as pool:
        pool.submit(server.serve_forever, 0.01)
        try:
            with pytest.raises(IntegrationError, match="HTTP 401"):
                load_tools(f"mcp+http://127.0.0.1:{server.server_port}", headers={"Authorization": "Bearer abc\n"})
        finally:
            server.shutdown()
    assert set(sent) == {"Bearer abc"}


@pytest.mark.parametrize(
    ("options", "lifted"), [({}, True), ({"confirm": True}, False), ({"confirm": "writes"}, False)]
)
def test_a_policy_lifts_only_the_confirm_that_nobody_chose(options, lifted):
    class Allowing(Policy):
        def review(self, call):
            return Allow() if call.spec.metadata["source"] == "mcp" else None

    with load_tools(FOREIGN, **options) as tools:
        assert Executor(policies=[Allowing()]).run_sync(tools["about"]).ok == lifted
