"""History compression: what it keeps, what it costs under prompt caching, and its CPU time beside LangChain's.

The quality rows need `--data FOLDER` with FOLDER/transcripts/*.jsonl (one {"messages": [...]} a line, in OpenAI's chat
format) and `--scorer FILE`, a module with `evaluate(compress, transcripts, fixed_budget)`. Each file, such as support
conversations or coding runs, gets rows of its own.
"""

import argparse
import copy
import json
import random
import runpy
import statistics
from pathlib import Path
from typing import Any

from harness import Table, Target, at_most, cpu_time, faster, medians
from langchain.agents.middleware import ClearToolUsesEdit
from langchain_core.messages import convert_to_messages, trim_messages
from langchain_core.messages.utils import count_tokens_approximately

from toolhaft.compression import CompressionPolicy, clear_cache, compress

Messages = list[dict[str, Any]]
BUDGETS = (8_000, 100_000)


def conversation(length: int) -> Messages:
    """A support agent's run, in which no two results are the same."""
    chance = random.Random(length)
    messages: Messages = [{"role": "system", "content": "You help customers with their orders."}]
    while len(messages) < length:
        order, call = f"W{chance.randrange(10**7):07}", f"call_{len(messages)}"
        items = [
            {
                "item_id": str(chance.randrange(10**9, 10**10)),
                "name": chance.choice(("Desk lamp", "Kettle", "Backpack", "Headphones")),
                "price": chance.randrange(500, 30_000) / 100,
                "options": {"colour": chance.choice(("red", "blue")), "size": chance.choice(("small", "large"))},
            }
            for _ in range(chance.randint(2, 10))
        ]
        function = {"name": "get_order", "arguments": json.dumps({"order_id": order})}
        result = {"order_id": order, "status": "pending", "items": items}
        reply = f"Order {order} is still pending, and has {len(items)} items. The first is {items[0]['item_id']}."
        messages += [
            {"role": "user", "content": f"Could you tell me what is in order {order}, and whether it has shipped?"},
            {
                "role": "assistant",
                "content": "",
                "tool_calls": [{"id": call, "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": call, "content": json.dumps(result)},
            {"role": "assistant", "content": f"{reply} Would you like to change or cancel any part of it?"},
        ]
    return messages


def trim(messages: list[Any], budget: int) -> list[Any]:
    return trim_messages(
        messages, max_tokens=budget, token_counter=count_tokens_approximately, include_system=True, start_on="human"
    )


def one_more_turn(table: Table, budget: int) -> None:
    """The mean over many turns, so that the turns which cut count too."""
    messages, policy = conversation(2_000 + budget // 80 + 200), CompressionPolicy(budget)
    native, ours, peer = convert_to_messages(messages), [], []
    compress(messages[:1_998], policy)
    for end in range(2_000, len(messages), 2):
        fresh = json.loads(json.dumps(messages[:end]))
        start = cpu_time()
        compress(fresh, policy)
        ours.append(cpu_time() - start)
        if end % 10 == 0:
            start = cpu_time()
            trim(native[:end], budget)
            peer.append(cpu_time() - start)
    work = f"one more turn of 2,000 messages, budget {budget:,}"
    table.row(work, statistics.mean(ours), statistics.mean(peer), "trim_messages", faster(2))


def first_call(table: Table, budget: int) -> None:
    long, short = conversation(10_000), conversation(2_500)
    native = convert_to_messages(long)

    def cold(messages: Messages) -> None:
        clear_cache()
        compress(messages, CompressionPolicy(budget))

    def clear_tool_uses() -> None:
        # The edit changes its list, so LangChain's middleware gives it a deep copy at every call.
        ClearToolUsesEdit(trigger=budget).apply(copy.deepcopy(native), count_tokens=count_tokens_approximately)

    ours, quarter, peer = medians(lambda: cold(long), lambda: cold(short), clear_tool_uses, rounds=3)
    table.row(
        f"first call on 10,000 messages, budget {budget:,}", ours, peer, "ClearToolUsesEdit with its copy", faster(2)
    )
    table.row("the same, beside a quarter of the messages", ours, quarter, "ours on 2,500", at_most(4.4))


def by_characters(messages: Messages, characters: int) -> Messages:
    """The scorer's budget is in characters, and leaves out the system prompt."""
    system = sum(len(message["content"]) for message in messages if message["role"] == "system")
    return compress(messages, CompressionPolicy(characters + system, count_tokens=len))


def quality(table: Table, folder: Path, scorer: dict[str, Any]) -> None:
    for path in sorted(folder.glob("*.jsonl")):
        transcripts = [json.loads(line)["messages"] for line in path.read_text("utf-8").splitlines()]
        score = scorer["evaluate"](by_characters, transcripts, scorer["FIXED"].get(path.stem, scorer["FIXED_DEFAULT"]))
        bad = max(part["over"] + part["invalid"] for part in score.values())
        for work, figure, target in (
            ("usable recall at 50%", score["50"]["usable"], Target("96 or more", lambda ours, _: ours >= 96)),
            ("usable recall at 25%", score["25"]["usable"], Target("90 or more", lambda ours, _: ours >= 90)),
            ("invalid or over budget, %", bad, Target("0", lambda ours, _: ours == 0)),
            ("cost under prompt caching", score["fixed"]["cost"], Target("90 or less", lambda ours, _: ours <= 90)),
        ):
            table.row(f"{path.stem}: {work}", figure, target=target, show="{:.1f}".format)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--scorer", type=Path)
    scorer = parser.parse_args().scorer
    with Table("Compression") as table:
        if folder := table.data("transcripts", "recall and cost"):
            scorer = scorer or folder.parent.parent / "tools" / "recall.py"
            if scorer.exists():
                quality(table, folder, runpy.run_path(str(scorer)))
            else:
                table.skip("recall and cost", "run `make bench-compression ARGS='--scorer FILE'`")
        for budget in BUDGETS:
            one_more_turn(table, budget)
            first_call(table, budget)


if __name__ == "__main__":
    main()
