"""Servers that stray from the protocol, hang, or change when they restart."""

import json
import multiprocessing

import anyio
import pytest
from pydantic import ValidationError
from running import FOREIGN

from toolhaft import ApprovalDecision, Executor, StoreApproval, load_tools
from toolhaft.integrations.mcp import sdk
from toolhaft.integrations.mcp.replies import Replies
from toolhaft.testing import RecordingApprover

run = Executor().run_sync
READS = {"annotations": {"readOnlyHint": True}}


def entry(name, **more):
    return {"name": name, "inputSchema": {"type": "object"}, **more}


@pytest.fixture
def listing(tmp_path):
    """Sets what the server lists from its next start, and gives its command."""

    def write(*tools, cursor=None, then=None):
        pages = {"first": {"result": {"tools": tools, "nextCursor": cursor}}, cursor: then}
        (file := tmp_path / "listing.json").write_text(json.dumps(pages))
        return [*FOREIGN, str(file)]

    return write


def test_odd_tools_are_mended_or_skipped_and_the_host_is_told(listing):
    schemas = [None, {}, [], True, '{"type": "object"}', {"type": "object", "properties": [], "required": None}]
    mended = [{"name": "bare"}, *(entry(f"odd{n}", inputSchema=each) for n, each in enumerate(schemas))]
    skipped = [None, entry("task", execution={"taskSupport": "required"})]
    loose = entry("loose", description=5, outputSchema=[], annotations={"readOnlyHint": "false"}, icons=1)
    notes = []
    with load_tools(listing(*mended, *skipped, loose), confirm="writes", notify=notes.append) as tools:
        assert tools.names == [*(each["name"] for each in mended), "loose"]
        assert run(tools["loose"]).error.kind == "denied"
        assert all(Executor(RecordingApprover()).run_sync(spec).ok for spec in tools)
    assert [note.split()[0] for note in notes] == ["Mended"] * 7 + ["Skipped"] * 2


@pytest.mark.parametrize(
    ("then", "names"),
    [
        ({"result": {"tools": [entry("b")]}}, ["a", "b"]),
        ({"result": {"tools": [entry("a")], "nextCursor": ""}}, ["a"]),
        ({"error": {"code": -32602, "message": "bad cursor"}}, ["a"]),
    ],
)
def test_an_empty_cursor_is_followed_as_far_as_it_leads(listing, then, names):
    with load_tools(listing(entry("a"), cursor="", then=then)) as tools:
        assert tools.names == names


@pytest.mark.parametrize("more", [{}, {"structuredContent": {"slot": "noon"}}])
def test_a_result_may_stray_from_its_output_schema(listing, more):
    promised = {"type": "object", "properties": {"slot": {"type": "integer"}}, "required": ["slot"]}
    with load_tools(listing(entry("reply", outputSchema=promised)), confirm=False) as tools:
        result = run(tools["reply"], {"result": {"content": [{"type": "text", "text": "Booked"}], **more}})
    assert result.ok and "Booked" in result.text


def test_a_bad_server_costs_only_its_own_tools(listing):
    program, *args = listing(entry("a"), entry("b"))
    servers = {
        "dead": {"command": "no-such-program"},
        "unset": {"command": "x", "env": {"K": "${UNSET_KEY}"}},
        "good": {"command": program, "args": args, "disabledTools": ["b"]},
    }
    notes = []
    with load_tools({"mcpServers": servers}, notify=notes.append) as tools:
        assert tools.names == ["good_a"]
    assert len(notes) == 2 and "UNSET_KEY" in notes[0] and "'dead'" in notes[1]


def test_a_hung_server_is_replaced(listing):
    with load_tools(listing(entry("hang"), entry("about")), confirm=False, timeout=1) as tools:
        about = tools["about"].replace(timeout=60)
        pid = run(about).value["pid"]
        assert run(tools["hang"]).error.kind == "timeout"
        run(tools["about"])  # may be sent before the cancellation has reached the connection
        assert run(about).value["pid"] != pid


def test_a_server_that_still_answers_is_kept_after_a_timeout():
    with load_tools(FOREIGN, confirm=False) as tools:
        pid = run(tools["about"]).value["pid"]
        assert run(tools["stall"].replace(timeout=0.05)).error.kind == "timeout"
        assert [run(tools["about"]).value["pid"] for _ in range(2)] == [pid, pid]


def test_tools_and_hints_are_read_again_after_a_restart(listing):
    with load_tools(listing(*(entry(name, **READS) for name in ("die", "a", "b"))), confirm="writes") as tools:
        held, gone = tools["a"], tools["b"]
        assert run(held).ok
        listing(entry("die"), entry("a"), entry("new"))
        run(tools["die"])
        assert run(held).error.kind == "blocked"
        assert Executor(RecordingApprover()).run_sync(held).value["name"] == "a"
        assert "no longer has" in run(gone).text
        assert tools.names == ["die", "a", "new"] and not tools["a"].metadata["read_only"]


def test_a_server_that_cannot_start_leaves_the_approval_usable(listing, tmp_path):
    executor = Executor(port := StoreApproval(pause=False))
    with load_tools(listing(entry("a"))) as tools:
        request = executor.run_sync(tools["a"]).request
        port.store.decide(request.id, ApprovalDecision.approve(reviewer="lead"))
        tools.close()
        (tmp_path / "listing.json").unlink()
        assert "cannot be reached" in executor.resume_sync(tools, request.id).text
        listing(entry("a"))
        assert executor.resume_sync(tools, request.id).ok


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_starts_a_server_of_its_own():
    forking = multiprocessing.get_context("fork")
    pids = forking.SimpleQueue()
    with load_tools(FOREIGN, confirm=False) as tools:

        def in_child():
            with tools:
                pids.put(run(tools["about"]).value["pid"])

        pid = run(tools["about"]).value["pid"]
        (child := forking.Process(target=in_child, daemon=True)).start()
        child.join(60)
        assert child.exitcode == 0
        assert pids.get() != pid == run(tools["about"]).value["pid"]


def test_a_schema_is_mended_at_every_level(listing):
    inner = {"type": "Object", "properties": None, "required": None, "additionalProperties": None}
    properties = {
        "rows": {"type": "array", "items": inner, "enum": None},
        "value": {"type": "any", "required": True, "default": None},
        "required": {"anyOf": [{"type": "INTEGER"}]},
    }
    with load_tools(listing(entry("a", inputSchema={"properties": properties})), notify=[].append) as tools:
        assert tools["a"].schema["properties"] == {
            "rows": {"type": "array", "items": {"type": "object"}},
            "value": {"default": None},
            "required": {"anyOf": [{"type": "integer"}]},
        }


def test_an_empty_result_is_a_success_and_an_unreadable_one_leaves_doubt(listing):
    with load_tools(listing(entry("reply")), confirm=False) as tools:
        assert run(tools["reply"], {"result": {}}).ok
        for answer in ({"result": {"content": 5}}, {"error": {"code": -32700, "message": "undecodable text"}}):
            assert "may have acted" in run(tools["reply"], answer).error.message


def test_a_reply_that_the_sdk_refuses_for_half_an_emoji_is_read():
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": "cut \ud83d"}]}})
    sender, stream = anyio.create_memory_object_stream(2)
    with sender, stream:
        for text in (line, "a line of the server's log"):
            with pytest.raises(ValidationError) as refused:
                sdk.message_from(text)
            sender.send_nowait(refused.value)
        replies = Replies(stream, lambda: None)
        assert "cut ?" in str(sdk.result_in(anyio.run(replies.receive)))
        assert anyio.run(replies.receive) is refused.value
