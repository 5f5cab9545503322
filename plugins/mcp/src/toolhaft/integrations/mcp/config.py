"""Reads the `mcpServers` JSON that desktop clients and editors use."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from toolhaft.errors import ConfigError
from toolhaft.integrations.mcp.endpoint import Endpoint

_VARIABLE = re.compile(r"\$\{(?:env:)?(?P<name>[^}]+?)(?::-(?P<default>[^}]*))?\}")
_TYPES = ("stdio", "http", "streamablehttp", "sse")
URL_KEYS = ("url", "serverUrl", "httpUrl")
TYPE_KEYS = ("type", "transport", "transportType")


def servers_in(document: Mapping[str, Any]) -> Any:
    """The table of servers, if there is one. VS Code calls it `servers`, which in OpenAPI is a list."""
    if isinstance(document.get("mcp"), Mapping) and "servers" in document["mcp"]:  # in VS Code's own settings
        return servers_in(document["mcp"])
    if "mcpServers" in document:
        return document["mcpServers"] or {}
    return document["servers"] if isinstance(document.get("servers"), Mapping) else None


def endpoints_of(servers: Any, origin: str) -> list[Endpoint]:
    if not isinstance(servers, Mapping):
        raise ConfigError(f"{origin}: mcpServers must be an object, with each server under its name")
    endpoints = []
    for name, entry in servers.items():
        try:
            if not isinstance(entry, Mapping):
                raise ConfigError("it must be an object with a command or a url")
            if not _setting(entry, "disabled", bool, "true or false") and entry.get("enabled") is not False:
                endpoints.append(_endpoint(name, entry))
        except ConfigError as error:
            endpoints.append(Endpoint(name=name, problem=f"{origin}: server {name!r}: {error}"))
    if not endpoints:
        raise ConfigError(f"{origin} lists no MCP server that is enabled")
    if all(each.problem for each in endpoints):
        raise ConfigError("; ".join(each.problem for each in endpoints))
    return endpoints


def _endpoint(name: str, entry: Mapping[str, Any]) -> Endpoint:
    command = _setting(entry, "command", str, "text")
    url = next(filter(None, (_setting(entry, key, str, "text") for key in URL_KEYS)), "")
    kind = re.sub("[-_]", "", next(filter(None, (_setting(entry, key, str, "text") for key in TYPE_KEYS)), "")).lower()
    if bool(command) == bool(url):
        raise ConfigError("it needs either a command or a url")
    if kind and kind not in _TYPES:
        raise ConfigError(f"its type is {kind!r}, and only stdio, http and sse are supported")
    disabled_tools = [
        *_setting(entry, "disabledTools", list, "a list"),
        *_setting(entry, "excludeTools", list, "a list"),
    ]
    if not all(isinstance(each, str) for each in disabled_tools):
        raise ConfigError("disabledTools and excludeTools must hold the names of tools")
    confirm = entry.get("confirm")
    if command:
        words = [command, *_setting(entry, "args", list, "a list")]
        return Endpoint(
            name=name,
            command=[_text(word, "args") for word in words],
            env=_table(entry, "env"),
            cwd=_text(_setting(entry, "cwd", str, "text"), "cwd") or None,
            confirm=confirm,
            disabled_tools=disabled_tools,
        )
    url = _text(url, "url")
    if not url.lower().startswith(("http://", "https://")):
        raise ConfigError("its url must start with http:// or https://")
    return Endpoint(
        name=name,
        url=url,
        headers=_table(entry, "headers"),
        sse=is_sse(kind, url),
        confirm=confirm,
        disabled_tools=disabled_tools,
    )


def is_sse(kind: str, url: str) -> bool:
    """Whether a server of this type, which may be empty, speaks the older transport."""
    return kind.lower() == "sse" if kind else url.partition("?")[0].rstrip("/").endswith("/sse")


def _setting(entry: Mapping[str, Any], key: str, kind: type, expected: str) -> Any:
    if (value := entry.get(key)) is None:
        return kind()
    if not isinstance(value, kind):
        raise ConfigError(f"{key} must be {expected}")
    return value


def _table(entry: Mapping[str, Any], key: str) -> dict[str, str]:
    pairs = _setting(entry, key, dict, "an object").items()
    return {name: _text(value, f"{key}.{name}") for name, value in pairs if value is not None}


def _text(value: Any, where: str) -> str:
    if isinstance(value, int | float):
        return str(value).lower()
    if not isinstance(value, str):
        raise ConfigError(f"{where} must hold text")
    return _VARIABLE.sub(_variable, value)


def _variable(found: re.Match[str]) -> str:
    if found["name"].startswith("input:"):
        raise ConfigError(f"only an editor can ask for {found[0]}; write ${{env:NAME}} and set that variable")
    value, default = os.environ.get(found["name"]), found["default"]
    if value is None and default is None:
        raise ConfigError(f"the environment variable {found['name']} is not set")
    return value or default or ""
