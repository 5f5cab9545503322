"""CEL expressions: compiling them, finding what they read, and working them out."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from cel_expr_python import cel
from cel_expr_python.ext.ext_strings import ExtStrings

from toolhaft.policy.facts import Facts, Path, Unreadable
from toolhaft.policy.sections import suggestion

_TEXT, _TEXTS = cel.Type.STRING, cel.Type.List(cel.Type.STRING)
VARIABLES = {
    "tool.name": _TEXT,
    "tool.source": _TEXT,
    "tool.method": _TEXT,
    "tool.path": _TEXT,
    "tool.tags": _TEXTS,
    "tool.read_only": cel.Type.BOOL,
    "tenant": _TEXT,
    "user": _TEXT,
    "roles": _TEXTS,
}
_ARGS = cel.Type.Map(_TEXT, cel.Type.DYN)
_UNDECLARED = re.compile(r"undeclared reference to '\.?([^']+)'")
_MIXED_ARITHMETIC = re.compile(r"No matching overloads.*\((int64, double|double, int64)\)")


class Unknown(NamedTuple):
    """The outcome of an expression that cannot be worked out."""

    why: str


def environment(variables: Mapping[str, cel.Type]) -> cel.Env:
    return cel.NewEnv(variables=variables, extensions=[ExtStrings()])


@cache
def _environments() -> tuple[cel.Env, cel.Env]:
    return environment({**VARIABLES, "args": _ARGS}), environment({})


def names_in(source: str) -> list[str]:
    """The dotted names that a valid expression reads, which are those that the checker misses when it knows none."""
    try:
        _environments()[1].compile(source)
    except RuntimeError as error:
        names = list(dict.fromkeys(_UNDECLARED.findall(str(error))))
        # The checker gives up after 20 errors, and the rest of the expression may read anything.
        return [*names, *VARIABLES, "args"] if "maximum number of ERROR issues" in str(error) else names
    return []


def complaint(error: RuntimeError) -> str:
    """The first of the compiler's errors, in one line."""
    first = str(error).partition("\n")[0]
    if found := _UNDECLARED.search(first):
        advice = suggestion(found[1], [*VARIABLES, "args"]) or "; text needs quotes, and an argument is args.NAME"
        return f"{found[1]!r} is not known{advice}"
    return re.sub(r"^.*?<input>:-?\d+:-?\d+: | \[[A-Z_]+\]$", "", first)


class Expression:
    """A compiled expression. One that is not valid, or cannot give one of `types`, raises `ValueError`."""

    def __init__(self, source: str, *types: cel.Type) -> None:
        self.source = " ".join(source.split())
        try:
            self._program = _environments()[0].compile(source)
        except RuntimeError as error:
            odd = next((each for each in source if not each.isascii()), None) if "character" in str(error) else None
            raise ValueError(
                complaint(error) + (f", perhaps {unicodedata.name(odd, ascii(odd))}" if odd else "")
            ) from None
        if (gives := self._program.return_type()) not in (*types, cel.Type.DYN):
            raise ValueError(f"it gives {gives.name().lower()}, not {types[0].name().lower()}")
        names = names_in(source)
        self.variables = tuple(name for name in VARIABLES if any(f"{each}.".startswith(f"{name}.") for each in names))
        self.paths: tuple[Path, ...] = _outermost([tuple(each.split(".")) for each in names])
        """The arguments that it reads. The empty path is all of them."""

    def evaluate(self, facts: Facts) -> Any:
        """The value, or `Unknown`. What `facts` lacks is left unbound, and matters only if the outcome turns on it."""
        data = {name: facts.variables[name] for name in self.variables if name in facts.variables}
        lacking = ""
        if self.paths:
            try:
                data["args"] = facts.arguments_at(self.paths)
            except Unreadable as error:
                lacking = str(error)
        outcome = self._run(data)
        if type(outcome) is not Unknown:
            return outcome
        if "args" in data and _MIXED_ARITHMETIC.search(outcome.why):  # JSON does not tell 2 from 2.0, though CEL does
            return self._run(data | {"args": _as_doubles(data["args"])})
        if unset := re.search(r'No value with name "(\w+)"', outcome.why):
            return Unknown(lacking if unset[1] == "args" else f"the call has no {unset[1]}")
        return outcome

    def _run(self, data: Mapping[str, Any]) -> Any:
        try:
            outcome = self._program.eval(data=data)
        except RuntimeError as error:  # such as a loop over more than 10,000 items
            return Unknown(str(error))
        value = outcome.plain_value()
        if type(value) is str and outcome.type() == cel.Type.ERROR:
            return Unknown(re.sub(r"^[A-Z_]+: ", "", value))
        return value


def _outermost(names: list[Path]) -> tuple[Path, ...]:
    paths = {name[1:] for name in names if name[0] == "args"}
    return tuple(sorted(path for path in paths if not any(path[:length] in paths for length in range(len(path)))))


def _as_doubles(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_doubles(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_doubles(item) for item in value]
    return float(value) if type(value) is int and abs(value) <= 2**53 else value
