import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from toolhaft import Blocked, Executor, set_default_executor
from toolhaft.cli import main

EXAMPLE = str(Path(__file__).parents[3] / "examples/flow/refunds.py")
HEADER = """
from pydantic import BaseModel
from toolhaft.flow import *
class State(BaseModel):
    text: str = ""
"""


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())


def toolhaft(*arguments, typed=""):
    runner = CliRunner()
    runner.mix_stderr = False  # click 8.1 mixes the two streams by default
    return runner.invoke(main, arguments, input=typed)


def test_the_example_pauses_and_is_finished_by_a_second_process(tmp_path):
    def example(command):
        return subprocess.check_output([sys.executable, EXAMPLE, command, tmp_path / "checkpoint.json"], text=True)

    assert example("start") == "paused [('refund', {'order_id': 'A1', 'amount': 125})]\n"
    assert example("approve") == "done refunded 125 on A1\n"


def test_show():
    shown = toolhaft("flow", "show", EXAMPLE).stdout
    assert shown.startswith("flowchart TD\n") and "pay<br>call refund" in shown


@pytest.mark.parametrize(("typed", "code", "status"), [("y\n", 0, "done"), ("n\n", 1, "denied"), ("", 1, "denied")])
def test_run_asks_at_the_terminal(typed, code, status, home):
    ran = toolhaft("flow", "run", EXAMPLE, typed=typed)
    assert (ran.exit_code, json.loads(ran.stdout)["status"], home.exists()) == (code, status, False)
    assert "price: changed prices" in ran.stderr


def test_a_paused_run_is_approved_and_resumed():
    paused = json.loads(toolhaft("flow", "run", EXAMPLE, '{"order_id": "B7"}', "--approve", "pause").stdout)
    resume = ("flow", "resume", EXAMPLE, paused["run_id"])
    assert json.loads(toolhaft(*resume).stdout) == paused
    assert toolhaft("approvals", "approve", paused["pending"][0]["id"]).exit_code == 0
    assert json.loads(toolhaft(*resume).stdout)["state"]["receipt"] == "refunded 125 on B7"


def test_the_default_executors_guards_apply():
    def closed(call):
        raise Blocked("The till is closed.")

    previous = set_default_executor(Executor(guards=[closed]))
    try:
        ran = toolhaft("flow", "run", EXAMPLE, typed="y\n")
    finally:
        set_default_executor(previous)
    assert ran.exit_code == 1 and "The till is closed." in ran.stderr


def test_the_outermost_flow_is_found_and_what_it_prints_stays_out_of_the_json(tmp_path):
    (source := tmp_path / "nested.py").write_text(
        HEADER + "inner = Flow('inner', State).node('a', lambda s: print('hi') or {'text': 'x'}).edge(START, 'a')\n"
        "outer = Flow('outer', State).node('b', SubFlow(inner)).edge(START, 'b')\nprint('loading')"
    )
    assert json.loads(toolhaft("flow", "run", str(source)).stdout)["visits"] == {"b": 1}
    assert json.loads(toolhaft("flow", "run", f"{source}:inner").stdout)["visits"] == {"a": 1}


@pytest.mark.parametrize(
    ("code", "state", "expected"),
    [
        ("", "{}", "has no Flow"),
        ("a = Flow('a', State); b = Flow('b', State)", "{}", ":a, :b"),
        ("a = Flow('a', State).edge(START, 'x').node('y', print)", "{}", "unknown node 'x'"),
        ("a = Flow('a', State).edge(START, END)", "{text}", "not JSON"),
        ("a = Flow('a', State).edge(START, END)", "[1]", "not a list"),
        ("a = Flow('a', State).edge(START, END)", '{"txet": ""}', "no field 'txet'"),
        ("a = Flow('a', State).node('n', lambda s: 1 / 0).edge(START, 'n')", "{}", "node 'n' failed"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, code, state, expected):
    (source := tmp_path / "mistake.py").write_text(HEADER + code)
    ran = toolhaft("flow", "run", str(source), state)
    [line] = ran.stderr.splitlines()
    assert ran.exit_code and expected in line and not ran.stdout
