"""Getting a definition from what a command is given: an agent in code, a file, or a registered id."""

import importlib
import json
import os
import re
import sys
from contextlib import closing, redirect_stdout
from operator import attrgetter
from pathlib import Path

from toolhaft.errors import ToolUsageError
from toolhaft.guardian.canonical import FORMAT_VERSION, Json, canonical, digest
from toolhaft.guardian.errors import InvalidDefinition
from toolhaft.guardian.proxy import enrolment
from toolhaft.guardian.proxy.database import connect
from toolhaft.guardian.proxy.policy import Policy
from toolhaft.guardian.routing import PLACEHOLDER_KEY
from toolhaft.plugins import plugin_hooks

DEFINITION_ID = re.compile(r"sha256:[0-9a-f]{64}")
_IN_CODE = re.compile(r"(?P<module>.+\.py|[^\W\d][\w.]*):(?P<name>[^\W\d][\w.]*)")


def id_of(document: Json) -> str:
    return digest(canonical(document))


def load(source: str) -> Json:
    if DEFINITION_ID.fullmatch(source):
        with closing(connect()) as db:
            if (stored := enrolment.stored_definition(db, source)) is None:
                raise ToolUsageError(f"no definition {source} is registered with this host's proxy")
        return _parsed(stored, source)
    if source.startswith("sha256:"):
        raise ToolUsageError(f"{source} is not a whole id: that is sha256: and 64 hexadecimal digits")
    if (match := _IN_CODE.fullmatch(source)) and not os.path.exists(source):
        return _from_code(match["module"], match["name"])
    if source.endswith(".py"):
        raise ToolUsageError(f"name the agent's variable too, as in {source}:agent")
    try:
        return _parsed(Path(source).read_bytes(), source)
    except OSError as error:
        raise ToolUsageError(f"cannot read {source}: {error.strerror}") from None


def _parsed(data: bytes, source: str) -> Json:
    try:
        document: Json = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InvalidDefinition(f"{source} is not JSON: {error}") from None
    try:
        if (version := document["formatVersion"]) == FORMAT_VERSION:
            Policy(document)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InvalidDefinition(f"{source} is not a definition; `toolhaft guardian describe` writes one") from None
    if version != FORMAT_VERSION:
        raise InvalidDefinition(f"{source} has definition format {version!r}; this version reads {FORMAT_VERSION}")
    return document


def _from_code(module: str, name: str) -> Json:
    folder = Path.cwd()
    if module.endswith(".py"):
        if not (file := Path(module).resolve()).is_file():
            raise ToolUsageError(f"{module} does not exist")
        folder, module = file.parent, file.stem
    sys.path.insert(0, str(folder))
    # ChatOpenAI cannot be built without some key, and describing uses none.
    os.environ.setdefault("OPENAI_API_KEY", PLACEHOLDER_KEY)
    with redirect_stdout(sys.stderr):  # what the application prints is no part of the definition
        loaded = importlib.import_module(module)
    try:
        agent = attrgetter(name)(loaded)
    except AttributeError:
        raise ToolUsageError(f"{loaded.__file__ or module} has no {name!r}") from None
    document: Json | None = plugin_hooks("guardian").describe_agent(agent=agent)
    if document is None:
        raise ToolUsageError(
            f"{name} is a {type(agent).__name__} that the guardian did not make. Use create_agent from "
            "toolhaft.guardian.langchain, or Guardian().agent(...)"
        )
    return document
