"""What is doubtful in a call, and how that is put to the reviewer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from toolhaft import Ask
from toolhaft.approval import printable
from toolhaft.policy.provenance.conversation import Conversation, key_of
from toolhaft.policy.provenance.links import links_in
from toolhaft.policy.provenance.paths import Scalar
from toolhaft.policy.provenance.sent import Masked, Sent
from toolhaft.policy.provenance.tokens import spelled

RULE = "provenance"
_DOUBTS_SHOWN = 10
_CHARS_SHOWN = 200


class Doubt(NamedTuple):
    """A value that the conversation does not vouch for. Any one of its `ways` would do."""

    argument: str
    ways: list[Scalar]
    is_link: bool = False


def doubts_in(sent: Sent, conversation: Conversation, prompt: str | None) -> list[Doubt]:
    found: dict[str, Doubt] = {}
    for argument, value in sent.checked():
        if not conversation.vouches(value, prompt):
            found.setdefault(spelled(value), Doubt(argument, [value]))
    for value, argument in sent.values.items():
        for ways in links_in(value) if isinstance(value, str) else ():
            if not any(conversation.vouches(way, prompt) for way in ways):
                kind = Masked if isinstance(value, Masked) else str
                found.setdefault(ways[0], Doubt(argument, list(map(kind, ways)), is_link=True))
    return list(found.values())


def secrets_in(sent: Sent, conversation: Conversation) -> list[Ask]:
    secrets = conversation.secrets
    if secrets.is_full:
        return [Ask("This conversation has read too many secret values to check for them.", rule=RULE)]
    if not (secrets.found and (source := secrets.source_in(sent.as_one_text()))):
        return []
    holders = {name: found for value, name in sent.values.items() if (found := secrets.source_in(spelled(value)))}
    return [_about_secret(name, found) for name, found in (holders or {"the arguments": source}).items()]


def _about_secret(argument: str, source: str) -> Ask:
    tool, _, path = source.partition(" ")
    what = "a secret value" if path == "all" else f"a secret value ({path})"
    summary = printable(f"{argument}: holds {what} from the result of {tool}.")
    return Ask(summary, rule=RULE, details={"kind": "secret", "argument": argument, "origin": tool})


def questions(doubts: list[Doubt], conversation: Conversation) -> Iterator[Ask]:
    for doubt in doubts[:_DOUBTS_SHOWN]:
        yield _about_value(doubt, conversation)
    if more := len(doubts[_DOUBTS_SHOWN:]):
        yield Ask(f"Nobody has vouched for {more} more of its values.", rule=RULE)


def _about_value(doubt: Doubt, conversation: Conversation) -> Ask:
    text = spelled(value := doubt.ways[0])
    is_hidden = isinstance(value, Masked) or conversation.secrets.is_full or conversation.secrets.source_in(text)
    shown = "a secret value" if is_hidden else printable(text[:_CHARS_SHOWN]) + "..." * (len(text) > _CHARS_SHOWN)
    if not (is_hidden or text.isascii()):
        shown += f" (spelled {text[:_CHARS_SHOWN]!a})"
    origin = conversation.origins.of(text)
    if origin is None:
        history = "it was not found in any tool's result"
    elif conversation.brought.holds(key_of(value), origin.time):
        history = f"the model wrote it before it appeared in the result of {origin.tool}"
    else:
        history = f"it first appeared in the result of {origin.tool}"
    subject = f"{printable(doubt.argument[:_CHARS_SHOWN])}: {'the link ' * (doubt.is_link and not is_hidden)}{shown}"
    details = {
        "kind": "link" if doubt.is_link else "value",
        "argument": doubt.argument,
        "value": None if is_hidden else text[:_CHARS_SHOWN],
        "origin": origin and origin.tool,
    }
    return Ask(f"{subject} is not in the user's request; {history}.", rule=RULE, details=details)
