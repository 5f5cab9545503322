import json
import re

from histories import exchange, squeeze, text_of, tool_run, user

from toolhaft import Executor
from toolhaft.compression import recall_tool
from toolhaft.compression.testing import check_compressed


def recall(messages, **arguments):
    """What the model reads after it calls the tool."""
    result = Executor().run_sync(recall_tool(), arguments)
    messages = [*messages, *exchange("r", result.text, "recall_history", **arguments)]
    output = squeeze(messages, 4000, recall=True)
    check_compressed("openai", [*messages[:-1], output[-1]], output, 4000)
    return output[-1]["content"]


def test_a_mark_names_the_message_and_pages_give_all_of_it_back():
    dump = json.dumps([{"id": n, "note": f"row {n}"} for n in range(400)])
    messages = [user("Go."), *exchange("c", dump)]
    number = int(re.search(r"recall_history\(message=(\d+)\)", text_of(squeeze(messages, 4000, recall=True)))[1])
    pages = [recall(messages, message=number, offset=offset).splitlines()[1] for offset in range(0, len(dump), 2000)]
    assert "".join(pages) == dump


def test_a_search_finds_what_was_folded_away():
    messages = tool_run(200)
    assert "IT00302" not in text_of(squeeze(messages, 4000, recall=True))
    assert re.search(r"message 10, from get_order.*IT00302", recall(messages, search="it00302"))


def test_another_conversation_is_out_of_reach():
    recall(tool_run(200), search="IT00302")
    assert recall(tool_run(2), search="IT00302") == "No earlier message holds that text."
    assert "no message 10" in recall(tool_run(2), message=10)


def test_a_call_with_nothing_to_go_on_is_told_what_to_give():
    assert "Give the number" in recall(tool_run(2))
