"""Which of the tools that a model is shown are Toolhaft's. A model's request holds only their definitions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any

_descriptions: dict[str, set[str]] = {}
_injected: dict[str, set[str]] = {}
_with_our_results: set[str] = set()


def note_export(name: str, description: str) -> None:
    _descriptions.setdefault(name, set()).add(description)
    _with_our_results.add(name)


def note_governed(name: str, description: str, injected: Iterable[str]) -> None:
    _descriptions.setdefault(name, set()).add(description)
    _injected.setdefault(name, set()).update(injected)


def injected_names(name: str) -> Set[str]:
    """The arguments of a governed tool that are not the model's to send."""
    return _injected.get(name, frozenset())


def has_our_results(name: str | None) -> bool:
    """False for a governed tool, whose results are sent as they were before."""
    return name in _with_our_results


def is_exported(name: str | None) -> bool:
    return name in _descriptions


class Offer:
    """The tools of one request, from the definitions that a chat model reports to its callbacks."""

    def __init__(self, definitions: Any = None) -> None:
        listed = definitions if isinstance(definitions, list) else []
        functions = [each.get("function") or each for each in listed if isinstance(each, Mapping)]
        self._descriptions = {each["name"]: each.get("description") or "" for each in functions if "name" in each}

    def is_ours(self, name: str | None) -> bool:
        """A LangChain tool that shares a name with an exported one is told apart by its description."""
        if name is None or name not in _descriptions:
            return False
        return name not in self._descriptions or self._descriptions[name] in _descriptions[name]

    def has_ours(self) -> bool:
        return any(map(self.is_ours, self._descriptions))

    def is_invented(self, name: str | None) -> bool:
        """The name is none of those that were offered, among which is a Toolhaft tool."""
        return name not in self._descriptions and self.has_ours()
