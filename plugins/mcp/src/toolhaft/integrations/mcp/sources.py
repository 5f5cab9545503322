"""Tells an MCP server from every other source, with no connection and no SDK."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import jsonc  # type: ignore[import-untyped]

from toolhaft.errors import ConfigError
from toolhaft.integrations.mcp.config import endpoints_of, servers_in
from toolhaft.integrations.mcp.endpoint import Endpoint
from toolhaft.integrations.mcp.names import server_name

OPENAPI_KEY = re.compile(r"""\b(?:openapi|swagger)["']?\s*:\s*["']?\d""")
_SERVERS_KEY = re.compile(r'"(?:mcpServers"|servers"\s*:\s*[{/])')
OPENAPI_OPTIONS = {"base_url", "credentials_env", "ref_root"}
_MAX_FILE_BYTES = 16_000_000
_LAUNCHERS = {"bunx", "deno", "docker", "node", "npx", "pipx", "python", "python3", "uv", "uvx"}
_STDIO = "mcp+stdio:"


def endpoints_in(source: Any, options: Mapping[str, Any]) -> list[Endpoint] | None:
    """The servers that `source` names, or None if it is of another kind."""
    if isinstance(source, Mapping):
        return _configured(source, "the configuration")
    if isinstance(source, list | tuple) and source and all(isinstance(word, str | os.PathLike) for word in source):
        return [_command([os.fspath(word) for word in source])]
    if not isinstance(source, str):
        return None
    if source.startswith(_STDIO):
        if not (words := _split(source.removeprefix(_STDIO))):
            raise ConfigError(f"{_STDIO} must be followed by a command, with its quotes closed")
        return [_command(words)]
    if re.match(r"(mcp\+)?https?://", source, re.IGNORECASE):
        return _url(source, options)
    if os.path.exists(source):
        return _file(Path(source))
    return [_command(words)] if (words := _split(source)) and _is_command(words) else None


def _is_command(words: Sequence[str]) -> bool:
    """A mistyped file's name must not start a program, so a lone word or a missing document is in doubt."""
    if len(words) == 1:
        return "mcp" in words[0] and bool(shutil.which(words[0]))
    if words[0] in _LAUNCHERS:
        return True
    missing_document = re.fullmatch(r"[^:=]*\.(json|ya?ml)", words[-1], re.IGNORECASE) and not os.path.exists(words[-1])
    return not missing_document and bool(shutil.which(words[0]))


def _split(line: str) -> list[str]:
    try:
        return shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)
    except ValueError:
        return []


def _command(words: Sequence[str]) -> Endpoint:
    return Endpoint(name=server_name(words), command=words)


def _url(source: str, options: Mapping[str, Any]) -> list[Endpoint] | None:
    guessed = not source.lower().startswith("mcp+")
    url = source if guessed else source[4:]
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    last = parts.path.rstrip("/").rpartition("/")[2]
    if guessed and (last not in ("mcp", "sse") or OPENAPI_OPTIONS & options.keys()):
        return None
    return [Endpoint(name=server_name((), url), url=url, sse=last == "sse", guessed=guessed)]


def _file(path: Path) -> list[Endpoint] | None:
    if not (path.is_file() and os.access(path, os.R_OK)) or path.stat().st_size > _MAX_FILE_BYTES:
        return None
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    if not _SERVERS_KEY.search(text):
        return None
    try:
        document = jsonc.loads(data.decode(json.detect_encoding(data)))
    except (ValueError, RecursionError) as error:
        if OPENAPI_KEY.search(text):
            return None
        raise ConfigError(f"{path} is not valid JSON: {error}") from None
    endpoints = _configured(document, str(path)) if isinstance(document, dict) else None
    return endpoints and [replace(each, settings=os.path.realpath(path)) for each in endpoints]


def _configured(document: Mapping[str, Any], origin: str) -> list[Endpoint] | None:
    if "openapi" in document or "swagger" in document or (servers := servers_in(document)) is None:
        return None
    return endpoints_of(servers, origin)
