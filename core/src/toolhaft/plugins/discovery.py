"""Lists the installed plugins without importing them, and loads one when it is asked for."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import pluggy

from toolhaft import hookspecs
from toolhaft.errors import MissingDependency, PluginError
from toolhaft.plugins.integration import IntegrationBase, problem_with
from toolhaft.plugins.missing import install_command

if TYPE_CHECKING:
    from importlib_metadata import EntryPoint, EntryPoints

_PLUGINS = "toolhaft"
_loaded: dict[tuple[str, str], pluggy.HookRelay] = {}


@dataclass(frozen=True)
class PluginInfo:
    """An installed plugin, as its metadata describes it."""

    name: str
    distribution: str
    version: str
    problem: str | None
    """Why it cannot be used with this core, if it cannot."""


def list_plugins() -> list[PluginInfo]:
    """The installed plugins. None of them is imported."""
    return [
        PluginInfo(point.name, point.dist.name, point.dist.version, _core_mismatch(point))
        for point in sorted(_entry_points().select(group=_PLUGINS), key=lambda point: point.name)
        if point.dist
    ]


def plugin_names(group: str = _PLUGINS) -> list[str]:
    """The names in an entry point group, with those registered in this process."""
    registered = {name for its_group, name in _loaded if its_group == group}
    return sorted(_entry_points().select(group=group).names | registered)


def register_plugin(name: str, plugin: object, group: str = _PLUGINS) -> pluggy.HookRelay:
    """Make `plugin` available in this process, without an entry point."""
    if inspect.isclass(plugin):
        raise PluginError(f"plugin {name!r} is the class {plugin.__name__}; it must be an instance of it")
    if not (
        inspect.ismodule(plugin)
        or any(hasattr(member, "toolhaft_impl") for _, member in inspect.getmembers_static(plugin))
    ):
        raise PluginError(f"plugin {name!r} is a {type(plugin).__name__}, which implements no hook")
    if isinstance(plugin, IntegrationBase) and (problem := problem_with(plugin)):
        raise PluginError(f"plugin {name!r} {problem}")
    manager = pluggy.PluginManager("toolhaft")
    manager.add_hookspecs(hookspecs)
    manager.register(plugin, name)
    manager.check_pending()
    _loaded[group, name] = manager.hook
    return manager.hook


def plugin_hooks(name: str, group: str = _PLUGINS) -> pluggy.HookRelay:
    """The hooks of one plugin, which is imported on first use."""
    if (hooks := _loaded.get((group, name))) is not None:
        return hooks
    points = list(_entry_points().select(group=group, name=name))
    if not points:
        raise MissingDependency(
            f"no plugin named {name!r} is installed (installed: {', '.join(plugin_names(group)) or 'none'}). "
            f"If it is one of Toolhaft's own, {install_command(f'toolhaft-{name}')}"
        )
    if len({point.value for point in points}) > 1:
        owners = " and ".join(sorted(point.dist.name for point in points if point.dist))
        raise PluginError(f"{owners} each provide a plugin named {name!r}; uninstall one")
    if problem := _core_mismatch(points[0]):
        raise PluginError(f"plugin {name!r} {problem}")
    try:
        return register_plugin(name, points[0].load(), group)
    except (MissingDependency, PluginError):
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(f"plugin {name!r} failed to load: {type(error).__name__}: {error}") from error


@cache
def _entry_points() -> EntryPoints:
    from importlib_metadata import entry_points

    return entry_points()


def _core_mismatch(point: EntryPoint) -> str | None:
    from importlib_metadata import version
    from packaging.requirements import Requirement

    lines = (point.dist.requires if point.dist else None) or ()
    for wanted in (Requirement(line) for line in lines if line.startswith("toolhaft")):
        if wanted.name == "toolhaft" and not wanted.specifier.contains(core := version("toolhaft"), prereleases=True):
            return f"was made for toolhaft{wanted.specifier}, and {core} is installed; upgrade the older of them"
    return None
