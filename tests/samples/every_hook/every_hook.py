"""A third party's plugin that implements each hook as a plain function."""

from pathlib import Path

from toolhaft import ToolContext, ToolRegistry, ToolSpec, hookimpl
from toolhaft.cli import echo
from toolhaft.execution import Bridge
from toolhaft.store import SqliteDatabase


@hookimpl
def export_tool(spec, executor):
    return Bridge("every", spec, executor).run_sync


@hookimpl
def bind_context(native):
    return ToolContext(user=native["who"])


@hookimpl
def bind_approval(port):
    return ("gate", port)


@hookimpl
def compile_flow(flow, executor, options):
    return ("graph", flow, dict(options))


@hookimpl
async def run_agent(run):
    return f"answer to {run.prompt}"


@hookimpl
def load_tools(source, options):
    if source != "every://tools":
        return None
    schema = {"type": "object"}
    spec = ToolSpec.from_schema(name="who", description="Say who.", schema=schema, func=lambda args, ctx: ctx.user)
    return ToolRegistry([spec])


@hookimpl
def message_format():
    return "format"


@hookimpl
def describe_agent(agent):
    return ("definition", agent)


@hookimpl
def open_store(url):
    return SqliteDatabase(Path(url.removeprefix("every://")))


@hookimpl
def register_commands(cli):
    cli.command("every")(lambda: echo("a command"))
