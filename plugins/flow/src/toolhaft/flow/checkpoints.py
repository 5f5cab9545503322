"""A paused run as signed JSON text."""

from __future__ import annotations

import hmac
import json
from collections.abc import Mapping
from typing import Any, TypeAlias

from toolhaft.errors import FlowError, ToolUsageError
from toolhaft.flow.plan import Plan
from toolhaft.flow.run import require_same_flow
from toolhaft.store import Store

Checkpoint: TypeAlias = str | bytes | Mapping[str, Any]


def sign(store: Store, content: Mapping[str, Any]) -> str:
    body = {**content, "store": store.id}
    return json.dumps({**body, "signature": _signature(store, body)})


def _signature(store: Store, body: Mapping[str, Any]) -> str:
    # Reformatting, as a JSON column does, alters nothing.
    return store.sign(b"flow checkpoint\n" + json.dumps(body, sort_keys=True).encode())


def verify(store: Store, plan: Plan[Any], checkpoint: object) -> dict[str, Any]:
    if not isinstance(checkpoint, str | bytes | Mapping):
        raise ToolUsageError(f"a checkpoint is the JSON text of a paused result, not {type(checkpoint).__name__}")
    try:
        text = checkpoint.removeprefix("\ufeff") if isinstance(checkpoint, str) else checkpoint
        body = dict(text if isinstance(text, Mapping) else json.loads(text))
        signature = body.pop("signature").encode()
        require_same_flow(plan, body)
        if not store.database.exists() or body["store"] != store.id:
            raise FlowError(f"the checkpoint was made with another store than the one at {store.database.name}")
        is_sound = hmac.compare_digest(signature, _signature(store, body).encode())
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise FlowError(f"this is not a flow checkpoint, or it was altered ({type(error).__name__}: {error})") from None
    if not is_sound:
        raise FlowError("the checkpoint was altered after it was made")
    return body
