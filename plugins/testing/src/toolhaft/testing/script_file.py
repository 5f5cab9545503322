"""The JSON script that `toolhaft run --script FILE` plays."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from toolhaft.errors import ConfigError
from toolhaft.testing.script import FRESH_ID, ToolUse, Turn

VERSION = 1
_CALL = '{"tool": NAME, "arguments": {...}}'


def read_script(path: Path) -> list[Turn]:
    try:
        return _turns(json.loads(path.read_bytes()))
    except OSError as error:
        raise ConfigError(f"cannot read the script {path}: {error.strerror}") from error
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ConfigError(f"the script {path} is not JSON: {error}") from error
    except ValueError as error:
        raise ConfigError(f"the script {path} cannot be played: {error}") from error


def _turns(document: Any) -> list[Turn]:
    if isinstance(document, dict):
        _refuse_unknown(document, {"version", "turns"}, "it")
        if document.get("version", VERSION) != VERSION:
            raise ValueError(f"it has version {document['version']!r}, and this release reads {VERSION}")
        document = document.get("turns")
    if not isinstance(document, list) or not document:
        raise ValueError('it needs a list of turns, as in {"version": 1, "turns": ["Hello."]}')
    return [_turn(turn, f"turn {number}") for number, turn in enumerate(document, 1)]


def _turn(turn: Any, place: str) -> Turn:
    if isinstance(turn, str):
        return turn
    if isinstance(turn, dict):
        return _call(turn, place)
    if isinstance(turn, list) and turn:
        return [_call(call, f"{place}, call {number}") for number, call in enumerate(turn, 1)]
    raise ValueError(f"{place} must be text, a call {_CALL}, or a list of calls")


def _call(call: Any, place: str) -> ToolUse:
    if not isinstance(call, dict) or not isinstance(call.get("tool"), str):
        raise ValueError(f"{place} must be a call {_CALL}; write an answer as a plain string")
    _refuse_unknown(call, {"tool", "arguments", "id"}, place)
    arguments, call_id = call.get("arguments", {}), call.get("id", FRESH_ID)
    if not isinstance(arguments, dict | str):
        raise ValueError(f'{place}: "arguments" must be an object, or text to send as it is')
    if not isinstance(call_id, str | None):
        raise ValueError(f'{place}: "id" must be text or null')
    return ToolUse(call["tool"], arguments, call_id)


def _refuse_unknown(fields: dict[str, Any], known: set[str], place: str) -> None:
    if unknown := sorted(fields.keys() - known):
        raise ValueError(f"{place} has the unknown key {unknown[0]!r} (known: {', '.join(sorted(known))})")
