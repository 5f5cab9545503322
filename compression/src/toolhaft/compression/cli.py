"""The `toolhaft compress` command."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, BinaryIO

import click

from toolhaft.cli import echo, echo_json, echo_table, json_option
from toolhaft.compression.engine import Compressor, Report
from toolhaft.compression.formats import BUILT_IN
from toolhaft.compression.history import read_messages
from toolhaft.compression.policy import CompressionPolicy
from toolhaft.compression.view import Message, json_text
from toolhaft.errors import ConfigError
from toolhaft.plugins import hookimpl

_PREVIEW = 100
_NO_LIMIT = 10**12


@hookimpl
def register_commands(cli: click.Group) -> None:
    cli.add_command(compress_command)


@click.command("compress")
@click.argument("file", type=click.File("rb"))
@click.option("--max-tokens", type=click.IntRange(min=1), help="The budget. [default: enough to halve the history]")
@click.option("--format", "format_name", help=f"{', '.join(BUILT_IN)} or a plugin's name. [default: by the content]")
@click.option("--line", type=click.IntRange(min=1), help="Which conversation, if the file has one on each line.")
@json_option
def compress_command(
    file: BinaryIO, max_tokens: int | None, format_name: str | None, line: int | None, as_json: bool
) -> None:
    """Show a transcript before and after compression, and what each step saved.

    FILE holds a JSON list of messages, a request body, or JSON Lines; - is standard input.
    """
    body = _load(file, line)
    messages = body["messages"]
    system = next(
        filter(None, map(body.get, ("system", "instructions", "systemInstruction", "system_instruction"))), None
    )
    beside = {"system": system, "tools": body.get("tools")}
    reader = Compressor(CompressionPolicy(_NO_LIMIT), format_name or _format_of(messages))
    views = read_messages(reader.format, messages)
    if max_tokens is None:
        fixed = [message for message, view in zip(messages, views, strict=True) if view.role == "system"]
        max_tokens = (reader.report(messages, **beside).before + reader.report(fixed, **beside).before) // 2
    report = Compressor(CompressionPolicy(max_tokens), reader.format).report(messages, **beside)
    if as_json:
        savings = [saving._asdict() for saving in report.savings]
        sizes = {"budget": max_tokens, "before": report.before, "after": report.after}
        echo_json({**sizes, "savings": savings, "messages": report.messages})
    else:
        _show(messages, views, report, read_messages(reader.format, report.messages), max_tokens)


def _load(file: BinaryIO, line: int | None) -> dict[str, Any]:
    name = Path(getattr(file, "name", "-")).name
    try:
        values = _json_values(file.read().decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ConfigError(f"{name} is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{name} is not JSON: {error}") from None
    bodies = [value if isinstance(value, dict) else {"messages": value} for value in values]
    if not any(body.keys() & {"messages", "input", "contents"} for body in bodies):
        bodies = [{"messages": values}]
    if (line is None and len(bodies) > 1) or (line or 1) > len(bodies):
        raise ConfigError(f"{name} holds {len(bodies)} conversation(s): choose one with --line")
    body = bodies[(line or 1) - 1]
    messages = body.get("messages", body.get("input", body.get("contents")))
    if not isinstance(messages, list) or not messages:
        raise ConfigError(f"{name} holds no list of messages")
    return {**body, "messages": messages}


def _json_values(text: str) -> list[Any]:
    decoder, values, position = json.JSONDecoder(), [], 0
    while position < len(text):
        if text[position].isspace():
            position += 1
        else:
            value, position = decoder.raw_decode(text, position)
            values.append(value)
    return values


def _format_of(messages: list[Any]) -> str:
    for message in messages:
        if isinstance(message, dict):
            if "parts" in message:
                return "gemini"
            if message.get("type") in ("function_call", "reasoning") or "call_id" in message:
                return "responses"
            blocks = message["content"] if isinstance(message.get("content"), list) else ()
            if any(isinstance(block, dict) and block.get("type") in ("tool_use", "tool_result") for block in blocks):
                return "anthropic"
    return "openai"


def _words(view: Message) -> str:
    calls = [f"{call.name}({json_text(call.arguments)})" for call in view.calls]
    parts = [view.text, *calls, *(result.text for result in view.results), *["[attachment]"] * view.attachments]
    return "\n".join(filter(None, parts))


def _preview(view: Message) -> str:
    words = " ".join(_words(view).split())
    return words if len(words) <= _PREVIEW else f"{words[:_PREVIEW]}... ({len(words)} characters)"


def _show(messages: list[Any], before: list[Message], report: Report, after: list[Message], budget: int) -> None:
    numbers = {id(message): number for number, message in enumerate(messages, 1)}
    kept = {id(message) for message in report.messages}
    echo(f"Before: {len(before)} messages, {report.before} tokens\n")
    echo_table(
        ("#", "Role", "Kept", "Text"),
        [
            (n + 1, view.role, "yes" if id(messages[n]) in kept else "no", _preview(view))
            for n, view in enumerate(before)
        ],
    )
    echo(f"\nAfter: {len(after)} messages, {report.after} tokens, for a budget of {budget}\n")
    for message, view in zip(report.messages, after, strict=True):
        if id(message) in numbers:
            echo(f"{view.role} (#{numbers[id(message)]}, unchanged): {_preview(view)}")
        else:
            echo("\n    ".join([f"{view.role} (rewritten):", *_words(view).splitlines()]))
    echo("")
    if report.savings:
        echo_table(("Step", "Tokens saved"), report.savings)
    else:
        echo("The history is within the budget, so nothing was changed.")
