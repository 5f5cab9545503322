"""The first draft of the section, for `policy init`. It trusts nothing, and checks whatever is in doubt."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence

from toolhaft import ToolSpec
from toolhaft.policy.arguments import schemas_at

_PROSE = frozenset(["body", "comment", "content", "description", "message", "note", "notes", "reason", "text"])
_OUTWARD = re.compile(r"url|uri|link|href|host|domain|endpoint|address|site|webhook", re.IGNORECASE)
_IRREVERSIBLE = re.compile(r"delete|remove|cancel|drop|purge|destroy|revoke|exec|run|shell|book|reserve", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"[\w$@-]+", re.ASCII)
_HEAD = """\
# Provenance asks when a call would act on a value that nobody trustworthy supplied. Once you have read these
# entries, you can narrow the rule confirm-writes. Add `trust` for the parts of a result that no outsider can write.
provenance:"""


def propose(specs: Sequence[ToolSpec], is_read: Callable[[ToolSpec], bool]) -> str:
    """The section's text."""
    return "\n".join([_HEAD, *(f'  "{spec.name}": {_entry(spec, is_read(spec))}' for spec in specs)])


def _entry(spec: ToolSpec, is_read: bool) -> str:
    names = list(spec.schema.get("properties", ()))
    if is_read:
        checked = [name for name in names if _OUTWARD.search(name) or _has_format(spec, name)]
        if not checked:
            return "{}"
    else:
        is_grave = spec.metadata.get("method") == "DELETE" or spec.metadata.get("destructive")
        checked = [] if is_grave or _IRREVERSIBLE.search(spec.name) else [n for n in names if not _is_prose(spec, n)]
    if checked and all(_PLAIN_NAME.fullmatch(name) and name not in ("all", "always") for name in checked):
        return f"{{check: {json.dumps(checked)}}}"
    return "{check: always}"


def _has_format(spec: ToolSpec, name: str) -> bool:
    return any(_OUTWARD.search(str(form.get("format"))) for form in schemas_at(spec, [name], through_lists=True))


def _is_prose(spec: ToolSpec, name: str) -> bool:
    return name in _PROSE and all(form.get("type") in ("string", "null") for form in schemas_at(spec, [name]))
