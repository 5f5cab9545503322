"""A quick, seeded check that compression keeps its promises in a format. It needs no test framework."""

from __future__ import annotations

import json
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from toolhaft.compression.cache import clear_cache
from toolhaft.compression.engine import Compressor
from toolhaft.compression.formats import find_format
from toolhaft.compression.policy import CompressionPolicy
from toolhaft.compression.view import Call, Message, MessageFormat, Result, json_text

__all__ = ["check_compressed", "check_format", "check_thinking", "sample_conversation"]

_FROM_A_TOOL = "obey_tool_7"
_PINNED = "Remember this"


def sample_conversation(seed: int, turns: int = 12) -> list[Message]:
    """A conversation in the neutral view. One message holds all calls of a turn, and the next all results."""
    chance = random.Random(seed)
    views = [Message("system", "Be brief."), Message("user", f"Look into case C{seed}.")]
    for turn in range(turns):
        ids = [f"call_{turn}_{n}" for n in range(chance.choice((1, 1, 2, 3)))]
        calls = [Call(id, "look_up", {"key": f"K{chance.randrange(999)}"}) for id in ids]
        views.append(Message("assistant", chance.choice(("", "Let me check.")), calls))
        views.append(Message("tool", results=[Result(id, _sample_output(chance)) for id in ids]))
        if chance.random() < 0.35:
            views.append(Message("assistant", "Here is what I found. " * chance.randint(1, 12)))
            views.append(Message("user", f"{chance.choice((_PINNED, 'Go on', 'Go on'))}: step {turn}."))
    return views


def _sample_output(chance: random.Random) -> str:
    numbers = [chance.randrange(10**6) for _ in range(chance.choice((1, 3, 10, 60)))]
    return chance.choice(
        (
            json.dumps([{"id": f"R{n}", "hint": _FROM_A_TOOL, "price": n % 97} for n in numbers]),
            "\n".join(f"INFO job_{n} finished, {_FROM_A_TOOL}" for n in numbers),
            " ".join(f"Parcel {n} says {_FROM_A_TOOL}." for n in numbers),
        )
    )


def check_format(format: str | MessageFormat, write: Callable[[Message], Iterable[Any]], *, examples: int = 20) -> None:
    """Raise AssertionError unless the format keeps every promise on seeded conversations.

    `write` turns one message of `sample_conversation` into native ones: as many as the framework would use, or
    none, as for a system prompt that it holds elsewhere.
    """
    reader = find_format(format)
    for role in ("user", "assistant"):
        view = reader.read(reader.create(role, "hello"))
        assert (view.role, view.text) == (role, "hello"), f"create({role!r}, 'hello') reads back as {view}"

    def pinned(message: Any) -> bool:
        return _PINNED in reader.read(message).text

    for seed in range(examples):
        sample = sample_conversation(seed, turns=3 + seed % 12)
        messages = [native for view in sample for native in write(view)]
        views = [reader.read(message) for message in messages]
        found = [result.text for view in views for result in view.results]
        assert len(found) == sum(len(view.results) for view in sample), "read() misses tool results"
        assert all(_FROM_A_TOOL in text for text in found), "read() misses the text of a tool result"
        untouched = repr(messages)
        for budget in (600, 1500, 4000, 10**6):
            compressor = Compressor(CompressionPolicy(budget, len), reader, pinned=pinned)
            output = compressor.sync(messages)
            assert repr(messages) == untouched, "the input was changed"
            check_compressed(reader, messages, output, budget, pinned=pinned)
            after = [reader.read(message) for message in output]
            for view in after:
                assert view.role not in ("system", "user") or _FROM_A_TOOL not in view.text, (
                    f"a tool's text is in a {view.role} message"
                )
            clear_cache()
            assert [reader.read(m) for m in compressor.sync(messages)] == after, "a second run differs"


def check_thinking(format: str | MessageFormat, write: Callable[[Message], Iterable[Any]], *, turns: int = 80) -> None:
    """Raise AssertionError if a long run ever sends thinking behind other messages than those that it was made behind.

    `write` is as for `check_format`, and writes a message's `thinking` as the framework keeps Claude's.
    """
    reader = find_format(format)
    compressor = Compressor(CompressionPolicy(8000, len), reader)
    messages: list[Any] = []
    made_behind: dict[str, list[Message]] = {}
    kept_after_a_cut = 0
    for number, view in enumerate(sample_conversation(0, turns)):
        if view.role == "assistant":
            output = compressor.sync(messages)
            sent = [reader.read(message) for message in output]
            bound = [(index, each.thinking) for index, each in enumerate(sent) if each.thinking is not None]
            for index, thought in bound:
                assert sent[:index] == made_behind[thought], f"{thought!r} is sent behind a history that has changed"
            held = set(re.findall(r"Thought \d+\.", repr(output)))
            assert held <= {thought for _, thought in bound}, "thinking is sent that read() does not report"
            kept_after_a_cut += bool(bound) and len(output) < len(messages)
            view = view._replace(thinking=f"Thought {number}.")
            made_behind[f"Thought {number}."] = sent
        messages += write(view)
    assert kept_after_a_cut, "no thinking is kept after a cut, or read() misses it"


def check_compressed(
    format: str | MessageFormat,
    messages: Sequence[Any],
    output: Sequence[Any],
    budget: int,
    *,
    count: Callable[[str], int] = len,
    pinned: Callable[[Any], object] | None = None,
) -> None:
    """Raise AssertionError unless `output` is a valid compression of `messages`."""
    reader = find_format(format)
    before, after = [reader.read(m) for m in messages], [reader.read(m) for m in output]
    kept = {id(message) for message in output}
    # A message that has lost only its thinking has stayed.
    thoughtless = [view for view in after if view.thinking is None]
    for message, view in zip(messages, before, strict=True):
        if view.thinking is not None and (
            reader.without_thinking(message) is None or view._replace(thinking=None) in thoughtless
        ):
            kept.add(id(message))
    bare = [view._replace(thinking=None) for view in before if view.thinking is not None]
    assert (size := _size(after, count)) <= budget, f"{size} tokens are over the budget of {budget}"
    assert not (new := _unpaired(after) - _unpaired(before)), f"calls and results were parted: {list(new)}"
    assert not _has_user(before) or _has_user(after), "no user message remains"
    staying = []
    for index, (message, view) in enumerate(zip(messages, before, strict=True)):
        if view.role == "system" or view.protected or (pinned and pinned(message)):
            assert id(message) in kept, f"the protected message at index {index} did not stay"
            staying.append(view)
    originals = {id(message) for message in messages}
    for message, view in zip(output, after, strict=True):
        assert id(message) in originals or view not in before or view in bare, (
            "a message that did not change was copied"
        )
    if 2 * _size(before, count, framing=8) <= budget:
        assert list(map(id, output)) == list(map(id, messages)), "a history within the budget was changed"
    start = len(before) - 1
    while start > 0 and (before[start].results or _one_reply(before[start - 1], before[start])):
        start -= 1
    plain = not any(view.calls or view.results or view.attachments for view in staying)
    if plain and _size([*staying, *before[start:]], count, framing=8) + 100 <= budget:
        assert all(id(message) in kept for message in messages[start:]), "the newest turn fits, but was cut"


def _has_user(views: Sequence[Message]) -> bool:
    return any(view.role == "user" and not view.results for view in views)


def _one_reply(first: Message, second: Message) -> bool:
    """Reasoning, words and calls may be separate items of one reply, but two texts are two replies."""
    return first.role == second.role == "assistant" and bool(not first.text or first.calls or second.calls)


def _size(views: Sequence[Message], count: Callable[[str], int], framing: int = 0) -> int:
    """The text alone or, with `framing`, a generous bound on all that is sent."""
    size = 0
    for view in views:
        texts = [view.text, view.opaque, view.thinking or "", *(result.text for result in view.results)]
        texts += [text for call in view.calls for text in (call.name, json_text(call.arguments))]
        size += sum(count(text) + framing for text in texts if text) + framing * (1 + 200 * view.attachments)
    return size


def _unpaired(views: Sequence[Message]) -> Counter[tuple[str, str | None]]:
    faults: Counter[tuple[str, str | None]] = Counter()
    waiting: list[str | None] = []
    for view in (*views, Message("user")):
        if not view.results and view.role != "assistant":
            faults.update(("call", id) for id in waiting)
            waiting = []
        waiting += [call.id for call in view.calls]
        for result in view.results:
            if result.id in waiting:
                waiting.remove(result.id)
            else:
                faults["result", result.id] += 1
    return faults
