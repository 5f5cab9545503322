import json
from pathlib import Path

import pytest

from toolhaft import Executor

LARGE = '{"order_id": "A1", "amount": 250}'


def test_tools_lists_each_with_its_approval_and_first_line(toolhaft):
    lines = toolhaft("tools", "tools.py").out.splitlines()
    assert lines[1].split(maxsplit=1) == ["refund", "by rule   Refund an order."]
    assert lines[2].endswith(r"Repeat [bold]text[/nothing] \x1b[2J")


def test_what_a_tools_file_prints_does_not_spoil_json(toolhaft):
    ran = toolhaft("tools", "tools.py", "--json")
    assert json.loads(ran.out)[0]["schema"]["required"] == ["order_id", "amount"]
    assert ran.err == "loading\n"


def test_call_prints_only_the_result(toolhaft):
    assert toolhaft("call", "tools.py", "say", '{"text": "a\\nb"}')[:2] == (0, "a\nb\n")


def test_a_result_cannot_drive_the_terminal_but_prose_is_kept(toolhaft):
    text = "\x1b]0;title\x07\rover\x9b\u202e می\u200cخواهم 10\u202fkg"
    out = toolhaft("call", "tools.py", "say", json.dumps({"text": text})).out
    assert out == "\\u001b]0;title\\u0007\\u000dover\\u009b\\u202e می\u200cخواهم 10\u202fkg\n"


@pytest.mark.parametrize(
    ("typed", "ledger"),
    [("y\n", "A1 250.0\n"), ('e\n{"order_id": "A1", "amount": 120}\n', "A1 120.0\n"), ("n\n", None), ("", None)],
)
def test_call_asks_before_a_confirm_tool(toolhaft, typed, ledger):
    ran = toolhaft("call", "tools.py", "refund", LARGE, typed=typed)
    if ledger:
        assert (ran.code, Path("refunds.txt").read_text()) == (0, ledger)
    else:
        assert "denied" in ran.error
        assert not Path("refunds.txt").exists()


def test_the_guards_that_a_source_gives_the_default_executor_apply(toolhaft, monkeypatch):
    monkeypatch.setattr("toolhaft.execution.executor._default", Executor())
    with open("tools.py", "a") as source:
        source.write(
            "import toolhaft\ntoolhaft.set_default_executor(toolhaft.Executor(guards=[lambda args: 'closed']))"
        )
    assert toolhaft("call", "tools.py", "refund", LARGE, typed="y\n").error == "error: blocked: closed"
    assert not Path("refunds.txt").exists()


def test_call_as_json_still_exits_non_zero_on_failure(toolhaft):
    ran = toolhaft("call", "tools.py", "refund", "{}", "--json")
    assert (ran.code, json.loads(ran.out)["error"]["kind"]) == (1, "invalid_arguments")


def test_a_tools_exception_is_logged_in_one_line(toolhaft):
    ran = toolhaft("call", "tools.py", "crash")
    assert "tool_error" in ran.error
    assert r"RuntimeError: the \x1b[2J database is down" in ran.err


def test_debug_shows_the_traceback(toolhaft):
    assert 'tools.py", line' in toolhaft("--debug", "call", "tools.py", "crash").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tools", "missing.py"], "missing.py does not exist"),
        (["tools", "no_such_module:tools"], "cannot import no_such_module"),
        (["tools"], "Missing argument 'SOURCE'"),
        (["nonsense\x1b"], "No such command"),
        (["--nonsense"], "No such option"),
        (["call", "tools.py", "refnud"], "refund, say, crash"),
        (["call", "tools.py", "refund", "{order"], "invalid_arguments"),
        (["call", "tools.py", "refund", '{"order_id": "A1", "amount": true}'], "amount"),
    ],
)
def test_bad_input_gives_one_line(toolhaft, arguments, cause):
    ran = toolhaft(*arguments)
    assert cause in ran.error
    assert ran.err.removeprefix("loading\n").count("\n") == 1
    assert "\x1b" not in ran.err


@pytest.mark.parametrize(
    ("code", "causes"),
    [
        ("x = 1\nimport no_such_module", ["broken.py, line 2", "no_such_module"]),
        ("def (", ["SyntaxError", "line 1"]),
        ("raise SystemExit(0)", ["broken.py, line 1", "SystemExit"]),
        ("from toolhaft import tool\ntool(timeout=-1)(lambda: 1)", ["broken.py, line 2"]),
    ],
)
def test_a_mistake_in_a_tools_file_is_placed(toolhaft, code, causes):
    Path("broken.py").write_text(code)
    error = toolhaft("tools", "broken.py").error
    assert all(cause in error for cause in causes)


def test_json_output_has_no_bare_nan(toolhaft):
    Path("odd.py").write_text("from toolhaft import tool\n\n@tool\ndef odd() -> list:\n    return [float('nan')]\n")
    ran = toolhaft("call", "odd.py", "odd", "--json")
    assert json.loads(ran.out, parse_constant=pytest.fail)["value"] == ["NaN"]
