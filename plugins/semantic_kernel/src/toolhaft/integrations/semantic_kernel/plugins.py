"""Lets `Kernel.add_plugin` take what `govern` gives, as it takes what `govern` was given."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pydantic import Field

from semantic_kernel import Kernel
from semantic_kernel.functions import KernelFunction, KernelPlugin

DEFAULT_PLUGIN = "tools"
"""The name of the kernel plugin that holds the tools, unless another is given."""


class GovernedPlugin(KernelPlugin):
    """A plugin of governed functions."""

    made_from: Any = Field(default=None, exclude=True, repr=False)
    """The host's object, if it was one, and the function of a name and a description that governs it afresh."""

    @property
    def governed_tools(self) -> list[KernelFunction]:
        """Its functions, for `Executor.resume`."""
        return list(self)


class _LoneFunctions(KernelPlugin):
    """Holds functions that stood among the plugins. A later plugin of its name takes them over."""


def add_plugin(
    function_class: type[KernelFunction],
    add: Callable[..., KernelPlugin],
    kernel: Kernel,
    plugin: Any = None,
    plugin_name: str | None = None,
    parent_directory: str | None = None,
    description: str | None = None,
    *args: Any,
    **kwargs: Any,
) -> KernelPlugin:
    if isinstance(plugin, function_class):  # one that stood alone among the plugins
        name = plugin_name or plugin.plugin_name or DEFAULT_PLUGIN
        kernel.plugins.setdefault(name, _LoneFunctions(name=name))
        kernel.add_function(name, plugin)
        return kernel.plugins[name]
    if isinstance(plugin, dict) and plugin and all(isinstance(each, function_class) for each in plugin.values()):
        plugin = GovernedPlugin(
            name=plugin_name or "dict", description=description, functions={each.name: each for each in plugin.values()}
        )
    elif isinstance(plugin, GovernedPlugin) and plugin.made_from:
        # The kernel would rename the host's object, list its functions only now, and tell it of its kernel.
        source, govern_afresh = plugin.made_from
        if plugin_name or description or not plugin.functions:
            fresh = govern_afresh(plugin_name, description)
            if plugin.functions:
                plugin = fresh
            else:  # an MCP plugin that has connected since. The host keeps this one for `Executor.resume`
                plugin.functions, plugin = fresh.functions, fresh
        if hasattr(source, "added_to_kernel"):
            source.added_to_kernel(kernel)
    earlier = dict(kernel.plugins)
    added = add(kernel, plugin, plugin_name, parent_directory, description, *args, **kwargs)
    if isinstance(replaced := earlier.get(added.name), _LoneFunctions):
        added.functions = replaced.functions | added.functions
    return added
