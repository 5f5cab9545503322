"""`toolhaft run`"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import click

from toolhaft.cli.failures import describe
from toolhaft.cli.options import (
    approval_port,
    approve_option,
    command_executor,
    load_sources,
    policy_options,
    source_options,
    store_option,
)
from toolhaft.cli.output import echo, note

if TYPE_CHECKING:
    from toolhaft.execution import Event

# OpenAI's limit on the tools of one request.
_MAX_TOOLS = 128
# Clients refuse to start without a key, though a local endpoint needs none.
_NO_KEY = "unused"


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.argument("prompt")
@click.option("--framework", metavar="TARGET", required=True, help="The plugin whose agent loop runs.")
@click.option("--model", metavar="NAME", help="The model.")
@click.option("--model-url", metavar="URL", help="Any OpenAI Chat Completions endpoint. By default OpenAI's.")
@click.option(
    "--model-key",
    metavar="ENV_VAR",
    help="The variable that holds the key. By default OpenAI gets OPENAI_API_KEY, and any other endpoint gets no key.",
)
@click.option("--script", metavar="FILE", help="Play this JSON script in place of a model.")
@click.option("--system", metavar="TEXT", help="The system prompt.")
@click.option("--max-history", metavar="TOKENS", type=click.IntRange(min=1), help="Compress the history to fit.")
@click.option("--max-turns", metavar="N", type=click.IntRange(min=1), default=25, show_default=True)
@approve_option
@store_option
@policy_options
@source_options
def run(
    sources: tuple[str, ...],
    prompt: str,
    framework: str,
    model: str | None,
    model_url: str | None,
    model_key: str | None,
    script: str | None,
    system: str | None,
    max_history: int | None,
    max_turns: int,
    approve: str,
    store: str | None,
    **options: Any,
) -> None:
    """Run a framework's agent on the tools in each SOURCE.

    The answer goes to standard output; questions and each call go to standard error.
    """
    import asyncio

    from toolhaft.plugins import AgentRun, plugin_hooks, require, run_agent

    with redirect_stdout(sys.stderr), _endpoint(model, model_url, model_key, script) as endpoint:
        plugin_hooks(framework)
        # With no toolbox to stand in for a long list, each source is asked to shorten its own.
        has_toolbox = find_spec("toolhaft.toolbox") is not None
        registry = load_sources(sources, None if has_toolbox else _MAX_TOOLS, **options)
        executor = command_executor(approval_port(approve, store), store, _show_call).bind(prompt=prompt)
        if len(offered := executor.offered(registry)) < len(registry):
            note(f"The policy denies this caller {len(registry) - len(offered)} of the {len(registry)} tools.")
        if len(offered) > _MAX_TOOLS:
            note(f"Providers accept {_MAX_TOOLS} tools, and there are {len(offered)}: using a toolbox.")
            offered = require("toolhaft.toolbox", "toolhaft-toolbox").toolbox(offered)
        agent_run = AgentRun(
            registry=offered,
            prompt=prompt,
            system=system,
            executor=executor,
            max_turns=max_turns,
            compression=max_history
            and require("toolhaft.compression", "toolhaft-compression").CompressionPolicy(max_tokens=max_history),
            **endpoint,
        )
        try:
            answer = asyncio.run(run_agent(framework, agent_run))
        except Exception as error:
            failure = _without_key(describe(error), endpoint["api_key"])
            raise click.ClickException(f"the {framework} run failed: {failure}") from error
    echo(answer)


@contextmanager
def _endpoint(
    model: str | None, url: str | None, key_variable: str | None, script: str | None
) -> Iterator[dict[str, Any]]:
    from toolhaft.plugins import require

    if script and not (model or url):
        testing = require("toolhaft.testing", "toolhaft-testing")
        testing.switch_off_telemetry()
        with testing.ScriptedModel.from_file(script) as scripted:
            note(f"The model is scripted: it plays {script}, whatever the prompt says.")
            yield {"model": "scripted", "model_url": scripted.url, "api_key": _NO_KEY}
        return
    if script or not model:
        raise click.UsageError("Give either --model NAME, with or without --model-url, or --script FILE.")
    if url and not url.lower().startswith(("http://", "https://")):
        raise click.UsageError("--model-url must start with http:// or https://.")
    yield {"model": model, "model_url": url, "api_key": _api_key(url, key_variable)}


def _api_key(url: str | None, variable: str | None) -> str:
    if not variable and url and not f"{url.lower()}/".startswith("https://api.openai.com/"):
        if os.environ.get("OPENAI_API_KEY"):
            note("This endpoint gets no key. To send one, name its variable: --model-key OPENAI_API_KEY.")
        return _NO_KEY
    if key := os.environ.get(variable or "OPENAI_API_KEY", "").strip():
        return key
    if variable:  # not quoted, in case it is the key itself
        raise click.UsageError("--model-key takes the name of an environment variable that is set.")
    raise click.UsageError("Set OPENAI_API_KEY, or give --model-url for an endpoint that needs no key.")


def _without_key(text: str, key: str) -> str:
    # An endpoint may quote the key in its refusal. One too short to be a secret would garble the message.
    return text.replace(key, "[the key]") if len(key) >= 8 else text


def _show_call(event: Event) -> None:
    if event.type == "call.progress":
        note(f"{event.name}: {event.data['message']}")
    elif event.type == "call.finished":
        arguments = json.dumps(event.data["arguments"] or {}, ensure_ascii=False, default=str)
        note(f"{event.name} {_brief(arguments)} -> {_brief(event.data['result'])}")


def _brief(text: str, limit: int = 200) -> str:
    return text if len(text) <= limit else f"{text[:limit]}..."
