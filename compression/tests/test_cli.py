import json
import subprocess
import sys

import pytest
from histories import WRITERS, exchange, tool_run, written

from toolhaft.compression.testing import sample_conversation


def run(content, *options):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    command = [sys.executable, "-m", "toolhaft.cli", "compress", "-", *options]
    done = subprocess.run(command, input=data, capture_output=True, check=False)
    return done.returncode, (done.stdout + done.stderr).decode()


def test_it_shows_before_after_and_each_step_as_plain_text():
    code, text = run([*tool_run(20), *exchange("x", "\x1b[2Jwiped")], "--max-tokens", "900")
    assert code == 0 and "\x1b" not in text
    assert all(part in text for part in ("Before: 44 messages", "After:", "abridged", "CompactJson", "FoldTurns"))


@pytest.mark.parametrize("format", WRITERS)
def test_it_finds_the_format_and_the_savings_add_up(format):
    report = json.loads(run({"messages": written(format, sample_conversation(1))}, "--json")[1])
    assert report["after"] <= report["budget"] < report["before"]
    assert sum(saving["tokens"] for saving in report["savings"]) == report["before"] - report["after"]


def test_json_lines_from_windows_give_the_same_result():
    lines = "\r\n".join(map(json.dumps, tool_run(9))).encode("utf-8-sig")
    assert run(lines) == run(tool_run(9))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"[{", "is not JSON"), (b"", "no list of messages"), ([3], "index 0"), (b'{"messages": []}\n' * 2, "--line")],
)
def test_a_bad_file_gets_its_cause(content, message):
    code, text = run(content)
    assert code != 0 and message in text and "Traceback" not in text
