"""The text of a first policy file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from toolhaft import ToolSpec
from toolhaft.approval import printable
from toolhaft.policy.commands.checking import judged_tools
from toolhaft.policy.document import PolicyError
from toolhaft.policy.provenance import propose

_READING = re.compile(r"get|list|read|search|find|fetch|lookup|show|describe|count|view")
_JOINING = frozenset(["and", "or", "then"])

_HEAD = """\
# A starting policy. Read it through, above all the tools that it takes to be reads.
version: 1

# What becomes of a call that no allow rule matches, such as one of a tool that is added later.
default: deny

groups:"""
_RULES = {
    "reads": ['  - {id: reads, tools: "@reads", then: allow}'],
    "writes": [
        "  # An ask rule only tightens, so these tools need an allow rule as well.",
        "  # To give them to one role, add to it:  when: \"'support' in roles\"",
        '  - {id: writes, tools: "@writes", then: allow}',
        "  # To ask only about some calls, add:  when: args.amount > 100",
        '  - {id: confirm-writes, tools: "@writes", then: ask}',
    ],
}
_TAIL = """
# limits:
#   - {id: pace, tools: "*", max: 30, per: [tenant, user], window: 1m}

# redact: {fields: [date_of_birth], detect: [email, card, iban, phone]}"""


def starting_file(registry: Iterable[ToolSpec]) -> str:
    if not (specs := judged_tools(registry)):
        raise PolicyError("the sources have no tools to write a policy for")
    groups = {
        "reads": [spec for spec in specs if is_read(spec)],
        "writes": [spec for spec in specs if not is_read(spec)],
    }
    lines = [_HEAD, *(line for name, members in groups.items() if members for line in _group(name, members))]
    lines += ["", "rules:", *(line for name, members in groups.items() if members for line in _RULES[name]), _TAIL]
    return "\n".join([*lines, "", propose(specs, is_read)]).rstrip()


def is_read(spec: ToolSpec) -> bool:
    """By what its source says, or else by a name such as `get_order`. Whatever is in doubt is a write."""
    if "read_only" in spec.metadata:
        return spec.metadata["read_only"] is True
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", spec.name).lower())
    return bool(words and _READING.fullmatch(words[0])) and _JOINING.isdisjoint(words) and not spec.confirm_rules


def _group(name: str, specs: Sequence[ToolSpec]) -> list[str]:
    return [f"  {name}:", *(f'    - "{spec.name}"  # {_remark(spec)}'.rstrip(" #") for spec in specs)]


def _remark(spec: ToolSpec) -> str:
    """One line of a comment. A description is someone else's text, and must not become part of the policy."""
    metadata = spec.metadata
    if metadata.get("method"):
        return printable(f"{metadata['method']} {metadata.get('path')}"[:100])
    basis = "Its server says that it only reads. " if "read_only" in metadata else "Its name suggests a read. "
    return basis * is_read(spec) + printable(spec.description.partition("\n")[0][:70])
