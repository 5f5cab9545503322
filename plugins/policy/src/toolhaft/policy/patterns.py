"""Which tools a list of names, patterns and groups stands for."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import translate

from toolhaft.policy.document import Location, Problem
from toolhaft.policy.sections import suggestion

_PATTERN = re.compile(r"[A-Za-z0-9_*?!\[\]-]+")


class ToolSet:
    """Tells whether a tool's name is `in` it."""

    def __init__(self, patterns: Mapping[str, Location], location: Location) -> None:
        self.patterns = patterns
        """Each name or pattern, with groups written out, and where it stands in the file."""
        self.location = location
        self._names = {each for each in patterns if not is_pattern(each)}
        self._wildcards = [each for each in patterns if is_pattern(each)]
        self._match = re.compile("|".join(map(translate, self._wildcards)) or "(?!)").match

    def __contains__(self, name: str) -> bool:
        return name in self._names or self._match(name) is not None

    def among(self, names: Collection[str]) -> set[str]:
        """Those of `names` that are in it. A file may have an entry for each tool, so plain names are looked up."""
        return {name for name in (names if self._wildcards else self._names) if name in names and name in self}


def is_pattern(text: str) -> bool:
    return any(sign in text for sign in "*?[")


class Groups:
    """A file's groups. What is wrong with them, or with a list that uses them, is added to `problems`."""

    def __init__(self, groups: Mapping[str, Sequence[str]], problems: list[Problem]) -> None:
        self._groups, self._problems = groups, problems
        for name, members in groups.items():
            self.tools(members, ("groups", name))

    def tools(self, written: Sequence[str], location: Location) -> ToolSet:
        return ToolSet(dict(self._written_out(written, location)), location)

    def _written_out(self, written: Sequence[str], start: Location) -> Iterator[tuple[str, Location]]:
        lists, seen = [(written, start)], set()
        for members, location in lists:
            for index, text in enumerate(members):
                here, name = (*location, index), text.removeprefix("@")
                if name == text and _PATTERN.fullmatch(text):
                    yield text, here
                elif name == text:
                    advice = "use * for any characters, and a list for several tools"
                    if _PATTERN.fullmatch(respelled := text.replace(".", "_")):
                        advice = f"a dot in a name is written _, as in {respelled!r}"
                    self._problems.append(Problem(here, f"{text!r} cannot match a tool's name; {advice}"))
                elif name not in self._groups:
                    self._problems.append(Problem(here, f"unknown group {text!r}{suggestion(name, self._groups)}"))
                elif ("groups", name) == start:
                    self._problems.append(Problem(here, f"the group {name!r} holds itself"))
                elif name not in seen:
                    seen.add(name)
                    lists.append((self._groups[name], ("groups", name)))
