"""The top-level group. A command's module, or its plugin, is imported only when that command is named."""

from importlib import import_module
from typing import Any

import click

from toolhaft.cli.failures import reported
from toolhaft.cli.output import one_line
from toolhaft.errors import PluginError

_BUILT_IN = ("run", "call", "tools", "approvals", "plugins", "doctor")
_COMMANDS = "toolhaft.commands"


def _plugin_commands() -> list[str]:
    from toolhaft.plugins import plugin_names

    return [name for name in plugin_names(_COMMANDS) if name not in _BUILT_IN]


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_BUILT_IN, *_plugin_commands()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _BUILT_IN:
            command: click.Command = getattr(import_module(f"toolhaft.cli.{cmd_name}"), cmd_name)
            return command
        if cmd_name not in _plugin_commands():
            return None
        from toolhaft.plugins import plugin_hooks

        added = click.Group()
        plugin_hooks(cmd_name, _COMMANDS).register_commands(cli=added)
        if cmd_name not in added.commands:
            raise PluginError(f"the plugin that lists the command {cmd_name!r} did not register it")
        return added.commands[cmd_name]

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in _BUILT_IN and args[0] not in (names := self.list_commands(ctx)) and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. There are {', '.join(names)}; installed plugins add theirs.")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        built_in = (self.get_command(ctx, name) for name in _BUILT_IN)
        with formatter.section("Commands"):
            formatter.write_dl([(str(each.name), each.get_short_help_str(80)) for each in built_in if each])
        if names := _plugin_commands():
            with formatter.section("Commands from plugins"):
                formatter.write_text(one_line(", ".join(names)))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with reported(debug=False):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with reported(ctx.params["debug"]):
            return super().invoke(ctx)


@click.group("toolhaft", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="toolhaft", message="toolhaft %(version)s")
@click.option("--debug", is_flag=True, help="Show tracebacks.")
def main(debug: bool) -> None:
    """Run your tools in any agent framework, with validation and human approval."""
