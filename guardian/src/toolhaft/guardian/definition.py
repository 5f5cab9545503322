"""An agent's definition: a JSON document whose hash is its id."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import metadata, resources
from typing import Any, Self

from toolhaft.guardian.canonical import FORMAT_VERSION, Json, canonical, digest, leave_out, plain, require_writable
from toolhaft.guardian.errors import InvalidDefinition
from toolhaft.guardian.inspection.search import Search
from toolhaft.guardian.keys import checked_name
from toolhaft.guardian.models import describe_model, require_one_provider
from toolhaft.guardian.tools import describe_tools, given

# What names an agent, a model or a tool. Without these the proxy has nothing to check a call against.
_ESSENTIAL = re.compile(
    r"/(name|formatVersion|toolMatch|excluded|subagents(/\d+)?|models(/\d+(/provider|/model|/settings)?)?)"
    r"|(/subagents/\d+)?/tools(/\d+(/name)?)?"
)


class Definition:
    """What an agent is made of. It is read once, here, and never changes.

    Args:
        model: A LangChain model, or a name such as `"openai:gpt-4.1"`.
        models: Any others that the agent calls, from the same provider.
        tools: A `ToolRegistry`, or Toolhaft tools, LangChain tools, functions and dicts.
        framework: The distribution that runs the agent, such as `"pydantic-ai"`. Its version is recorded.
        exclude: JSON Pointers to parts that are left out.
    """

    def __init__(
        self,
        *,
        model: Any = None,
        models: Iterable[Any] = (),
        tools: Iterable[Any] = (),
        system_prompt: str | None = None,
        framework: str | None = None,
        description: str | None = None,
        version: str | None = None,
        extensions: Mapping[str, Any] | None = None,
        exclude: Sequence[str] = (),
    ) -> None:
        every_model = all_models(model, models)
        records: list[Json] = []
        for record in map(describe_model, every_model):
            records += [record] if record not in records else []
            require_one_provider(records[0], record, "the definition")
        every_tool = given(tools)
        search = Search()
        for tool in every_tool:
            tool.claim(search)
        for tool in every_tool:
            tool.check(search)
        for each in every_model:
            if not isinstance(each, str):
                search.check_hooks(each, "the agent's model")
        functions, builtin = describe_tools(tool.value for tool in every_tool)
        parts = {
            "framework": framework and framework_record(framework, [framework]),
            "models": records,
            "systemPrompt": plain(system_prompt),
            "tools": functions,
            "extensions": {**plain(extensions or {}), **({"provider": {"builtinTools": builtin}} if builtin else {})},
        }
        self._seal(parts, description, version, exclude)

    @classmethod
    def from_parts(cls, parts: Json, description: str | None, version: str | None, exclude: Sequence[str]) -> Self:
        """A definition from members that an integration has worked out."""
        definition = cls.__new__(cls)
        definition._seal(parts, description, version, exclude)
        return definition

    def _seal(self, parts: Json, description: str | None, version: str | None, exclude: Sequence[str]) -> None:
        if not isinstance(description, str | None) or not isinstance(version, str | None):
            raise InvalidDefinition("description and version are text")
        pointers = sorted({exclude} if isinstance(exclude, str) else set(exclude), reverse=True)
        self._parts = plain(
            {
                "formatVersion": FORMAT_VERSION,
                "description": description,
                "version": version,
                "middleware": [],
                "toolMatch": "name",
                "excluded": pointers[::-1],
                **parts,
            }
        )
        for pointer in pointers:  # children before their parents
            if not pointer.startswith("/"):
                raise InvalidDefinition(
                    f"exclude takes JSON Pointers such as /middleware/0/config/client, not {pointer!r}"
                )
            if _ESSENTIAL.fullmatch(pointer):
                raise InvalidDefinition(f"{pointer} cannot be excluded: the proxy checks calls against it")
            leave_out(self._parts, pointer)
        require_writable(self._parts)
        self._canonical: dict[str, bytes] = {}

    def canonical(self, name: str) -> bytes:
        """The document for the agent `name`, as RFC 8785 JSON."""
        if name not in self._canonical:
            self._canonical[name] = canonical({**self._parts, "name": checked_name(name)})
        return self._canonical[name]

    def document(self, name: str) -> Json:
        """The document for the agent `name`, as a fresh dict."""
        document: Json = json.loads(self.canonical(name))
        return document

    def id(self, name: str) -> str:
        """`sha256:` and the hash of `canonical(name)`."""
        return digest(self.canonical(name))


def all_models(model: Any, models: Iterable[Any]) -> list[Any]:
    found = [*([] if model is None else [model]), *([models] if isinstance(models, str) else models)]
    if not found:
        raise TypeError('an agent needs a model, such as model="openai:gpt-4.1"')
    return found


def framework_record(name: str, distributions: Iterable[str]) -> Json:
    return {"name": name, "packages": {each: found for each in distributions if (found := _version(each))}}


@cache
def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def definition_schema() -> Json:
    """The JSON Schema of a definition."""
    schema: Json = json.loads(resources.files(__package__).joinpath("definition.schema.json").read_bytes())
    return schema
