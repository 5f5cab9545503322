"""The hooks: a document as a source of tools, and the `openapi` commands."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from toolhaft.errors import ToolUsageError
from toolhaft.openapi.auth.schemes import credentials_from_env
from toolhaft.openapi.toolkit import OpenAPIToolkit
from toolhaft.openapi.urls import is_web
from toolhaft.plugins import hookimpl

if TYPE_CHECKING:
    import click

    from toolhaft.tools import ToolRegistry


@hookimpl
def load_tools(source: Any, options: Mapping[str, Any]) -> ToolRegistry | None:
    """Takes the toolkit's keywords, and `mode`, `max_tools` and `credentials_env`."""
    if not _is_document(source):
        return None
    options = dict(options)
    mode, max_tools = options.pop("mode", None), options.pop("max_tools", None)
    typed = {key: options.pop(key) for key in ("typed_tags", "typed_operations") if key in options}
    toolkit = open_toolkit(source, options)
    count = len(toolkit.operations)
    if count == 0:
        raise ToolUsageError(f"{toolkit.spec.source} has no operations under `paths`, or none that were selected")
    if mode is None and max_tools and count > max_tools:
        mode = "generic"
        if notify := options.get("notify"):
            notify(f"Providers accept {max_tools} tools, and there are {count}: using the generic toolkit.")
    return toolkit.get_tools(mode, **typed)


@hookimpl
def register_commands(cli: click.Group) -> None:
    from toolhaft.openapi.cli import openapi

    cli.add_command(openapi)


def open_toolkit(source: Any, options: dict[str, Any]) -> OpenAPIToolkit:
    if pairs := options.pop("credentials_env", None):
        options["credentials"] = {**credentials_from_env(pairs), **options.get("credentials", {})}
    if isinstance(source, Mapping):
        return OpenAPIToolkit.from_dict(source, **options)
    return OpenAPIToolkit.from_url(source, **options) if is_web(source) else OpenAPIToolkit.from_file(source, **options)


def _is_document(source: Any) -> bool:
    if not isinstance(source, str):
        return isinstance(source, Mapping) and ("openapi" in source or "swagger" in source)
    if is_web(source):
        return True
    if source.lower().endswith((".json", ".yaml", ".yml")):
        return " " not in source or os.path.exists(source) or os.path.isabs(source)  # or it is a command line
    if not os.path.isfile(source) or not os.access(source, os.R_OK):
        return False
    with open(source, "rb") as file:
        head = file.read(65536)
    return bool(re.search(r"\b(openapi|swagger)\W*:", head.decode(json.detect_encoding(head), "ignore")))
