"""What a function's code reads."""

import dis
import sys
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import resolve_name
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from toolhaft.guardian.inspection.origin import namespace


class Import(NamedTuple):
    module: str
    level: int
    names: tuple[str, ...]


class Reads(NamedTuple):
    globals: tuple[str, ...]
    names: frozenset[str]
    """Every name that the code uses, attributes included."""
    imports: tuple[Import, ...]


@lru_cache(maxsize=8192)
def reads(code: CodeType) -> Reads:
    """What `code` reads, with the functions, lambdas and comprehensions inside it."""
    read: dict[str, None] = {}
    names = set(code.co_names)
    imports = []
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"] if names else []
    for place, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            read[step.argval] = None
        elif step.opname == "IMPORT_NAME":
            imports.append(Import(step.argval, steps[place - 2].argval, steps[place - 1].argval or ()))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = reads(constant)
            read.update(dict.fromkeys(inner.globals))
            names |= inner.names
            imports += inner.imports
    if "__name__" in read and "modules" in names:  # sys.modules[__name__].llm
        read.update(dict.fromkeys(sorted(names)))
    return Reads(tuple(read), frozenset(names), tuple(imports))


def imported(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """What a function imports as it runs, from modules that are loaded already. Nothing is imported."""
    for module, level, names in reads(function.__code__).imports:
        try:
            module = resolve_name("." * level + module, function.__globals__.get("__package__"))
        except ImportError:
            continue
        for name in names:
            found = namespace(sys.modules.get(module)).get(name, sys.modules.get(f"{module}.{name}"))
            yield f"{module}.{name}", found
        if not names:
            for loaded in (module, module.partition(".")[0]):
                yield loaded, sys.modules.get(loaded)
