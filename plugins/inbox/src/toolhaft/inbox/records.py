"""The format of what the inbox keeps in the store's records."""

import json
from typing import Any

from toolhaft.errors import StoreError

FORMAT_VERSION = 1


def pack(**values: Any) -> str:
    return json.dumps({"format": FORMAT_VERSION, **values})


def unpack(record: str) -> dict[str, Any]:
    values: dict[str, Any] = json.loads(record)
    if (version := values.pop("format")) != FORMAT_VERSION:
        raise StoreError(f"an inbox record has format {version}, and this inbox reads {FORMAT_VERSION}; upgrade it")
    return values
