"""What survives a cut of a coding agent's run, and how the note reads."""

import json
import re

import pytest
from histories import exchange, reply, squeeze, text_of, user

from toolhaft.compression import FoldTurns

SCRIPT = """cat <<'EOF' > check_totals.py
import sys
from shop.basket import Basket
from shop.tax import rate_for

basket = Basket(currency="EUR")
{}
basket.add_line("lamp", unit_price=12)
sys.exit(basket.grand_total() != 12 * rate_for("DE"))
EOF
python check_totals.py""".format("\n".join(f"print('this is step {n} of the check')" for n in range(20)))
TRACEBACK = """Traceback (most recent call last):
  File "check_totals.py", line 2, in <module>
    from shop.basket import Basket
shop.registry.NotReady: the catalogue has not been loaded"""


def shell(command, output="", code=0, thought=None):
    tagged = f"<returncode>{code}</returncode>\n<output>\n{output}{chr(10) * bool(output)}</output>"
    call, result = exchange("c", tagged, "bash", command=command)
    return [call | {"content": thought}, result]


def source(name, lines=40):
    return "\n".join(f"{n:6}\t    {name}_part{n} = helper_{name}{n}(first, second)" for n in range(1, lines))


def reading(files):
    return [m for n in range(files) for m in shell(f"nl -ba shop/module{n}.py", source(f"m{n}"))]


def note_after(*turns, files=8, characters=4000):
    """The note that stands for these turns, once the agent has gone on to read several files."""
    messages = [user("Fix the totals."), *(message for turn in turns for message in turn), *reading(files)]
    output = squeeze([*messages, *shell("git status", "clean")], characters, steps=[FoldTurns()])
    return "\n".join(m["content"] for m in output if (m["content"] or "").startswith("[History"))


def test_the_names_in_a_script_that_the_agent_wrote_outlive_the_files_that_it_only_read():
    note = note_after(shell(SCRIPT))
    assert all(name in note for name in ("shop.basket", "rate_for", "basket.add_line", "basket.grand_total"))
    assert "this is step" not in note


def test_a_name_that_a_later_script_shows_is_not_kept_twice():
    note = note_after(shell(SCRIPT), shell(SCRIPT.replace("12", "13")), characters=2500)
    assert note.count("basket.add_line") == 1


@pytest.mark.parametrize("opening", ["", "# Try it again\n"])
def test_a_script_is_never_shown_without_the_file_it_wrote_and_the_command_it_ran(opening):
    note = note_after(shell(opening + SCRIPT, TRACEBACK, 1), files=3, characters=1000)
    assert "cat <<'EOF' > check_totals.py" in note and "python check_totals.py) → exit code 1" in note


def test_a_command_reads_as_it_was_typed():
    command = r"""sed -i 's/"a  b"/"a\tb"/' shop/tax.py"""
    assert f"bash(command: {command}) → ok" in note_after(shell(command))


def test_a_note_has_no_wrappers_and_no_lines_that_are_only_marks():
    note = note_after(shell(SCRIPT), shell("python check_totals.py", TRACEBACK, 1))
    assert "helper_m" in note and not re.search(r"</?(?:output|returncode)>|lines\]|^\| …?$", note, re.MULTILINE)


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        ("<returncode>2</returncode>\n<output>\n</output>", "exit code 2"),
        (f"<stdout>{source('x')}</stdout><stderr></stderr><exit_code>3</exit_code>", "exit code 3"),
        (json.dumps({"stdout": source("x"), "exit_code": 4}), "exit_code: 4"),
        (f"<returncode>0</returncode><output>{TRACEBACK}\n{source('x')}</output>", "NotReady: the catalogue"),
    ],
    ids=["empty", "code last", "JSON", "traceback"],
)
def test_a_failed_command_does_not_pass_for_a_success(result, outcome):
    note = note_after(exchange("x", result, "bash", command="make all"), files=3, characters=1000)
    assert re.search(rf"make all\) → [^(]*(?:\(.*\))?[^(]*{outcome}", note)


def test_the_tags_of_a_document_stay():
    assert "<state>sent</state><id>7</id>" in note_after(exchange("x", "<state>sent</state><id>7</id>"))


def test_a_call_that_gave_the_same_again_is_one_line_that_counts_them():
    note = note_after(*[shell("make deploy", "deployed")] * 3, shell("make deploy", "locked", 1))
    assert note.count("make deploy") == 2 and "make deploy) [3 times] → deployed" in note


def test_a_reminder_that_comes_again_leaves_only_what_differs():
    advice = "Send one command in each reply, and wait for its result before you send the next."
    turns = ([reply("Two at once."), user(f"Found {n} commands.\n\n{advice}")] for n in (2, 3, 4))
    text = text_of(
        squeeze([user("Fix it."), *(m for turn in turns for m in (*turn, *reading(2)))], 5000, steps=[FoldTurns()])
    )
    assert text.count(advice) == 1 and "Found 2 commands. …" in text and "Found 3 commands. …" in text


def test_reasoning_is_kept_in_whole_sentences():
    doubt = "It would be wrong to think, as I did at first, that the fault lies in rate_for or anywhere near it at all."
    turn = shell("git log", "one", thought=f"{doubt} {'Let me see what else there is. ' * 40}")
    for characters in range(200, 600, 20):
        note = note_after(turn, files=0, characters=characters)
        assert doubt in note or "rate_for" not in note
    assert doubt in note


def test_a_folder_keeps_its_names_before_their_owners_and_dates():
    names = [f"report_{letter}.py" for letter in "abcdefghijkl"]
    listing = "\n".join(f"-rw-r--r--   1 root root  1407 Oct 24 09:15 {name}" for name in names)
    text = squeeze([user("Go."), *shell("ls -l", listing)], 330)[-1]["content"]
    assert all(name in text for name in names) and text.count("root root") < 3


def test_a_long_request_keeps_its_task_and_its_error_before_its_examples():
    task = "<task>\nThe basket forgets the tax.\nIt stops with a KeyError: no rate for the country.\n</task>\n"
    examples = "\n".join(f"Example {n} shows how tool_{n} is called." for n in range(80))
    (message,) = squeeze([user(task + examples)], 400)
    assert "The basket forgets the tax." in message["content"] and "KeyError: no rate" in message["content"]
