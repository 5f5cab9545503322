"""A short form of a result that takes no weighing, for the distant turns of a very long run."""

from __future__ import annotations

from itertools import islice
from typing import Any

from toolhaft.compression.digest.envelope import unwrap
from toolhaft.compression.digest.json_data import parse
from toolhaft.compression.digest.outline import CUT
from toolhaft.compression.digest.records import key_weight, scalar

_LONG = 100
_ITEMS = 10
_LINE = 600


def skim(text: str) -> str:
    """The ids, names and statuses in JSON, or the two ends of any other text, on one line."""
    text = unwrap(text)
    if (value := parse(text)) is not None:
        return _ends(_skim(value, True, len(text) <= _LONG) or (CUT if value else text), _LINE)
    return _ends(text, 2 * _LONG)


def _ends(text: str, most: int) -> str:
    if len(text) > most:
        # Whole words only, since a part of an identifier would pass for another one.
        return " ".join([*text[: most // 2].split()[:-1], CUT, *text[-most // 2 :].split()[1:]])
    return " ".join(text.split())


def _skim(value: Any, wanted: bool, short: bool) -> str:
    if isinstance(value, dict):
        parts = [
            f"{scalar(key)}: {part}"
            for key, item in islice(value.items(), 5 * _ITEMS)
            if (part := _skim(item, short or key_weight(key) > 0, short))
        ]
        return "{" + ", ".join(parts + [CUT] * (len(parts) < len(value))) + "}" if parts else ""
    if isinstance(value, list):
        parts = [part for item in value[:_ITEMS] if (part := _skim(item, True, short))]
        more = [f"{CUT} {len(value) - len(parts)} more"] * (len(parts) < len(value))
        return f"[{', '.join(parts + more)}]" if parts else ""
    return _ends(scalar(value), _LONG) if wanted and value is not None else ""
