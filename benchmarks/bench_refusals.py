"""What it costs to refuse arguments that are wrong in very many places."""

import contextlib
import json
import resource
import sys
from typing import Literal

from harness import Table, Target, at_most, medians
from pydantic import BaseModel, TypeAdapter, ValidationError

from toolhaft import Executor, tool


class And(BaseModel):
    kind: Literal["and"]
    items: list["And | Or | int"]


class Or(BaseModel):
    kind: Literal["or"]
    items: list["And | Or | int"]


@tool
def total(numbers: list[int]) -> int:
    """Add numbers."""
    return sum(numbers)


@tool
def search(where: And | Or) -> str:
    """Search."""
    return "found"


def refuse(refusing: object, arguments: str) -> None:
    assert executor.run_sync(refusing, arguments).error.kind == "invalid_arguments"


def pydantic_alone() -> None:
    with contextlib.suppress(ValidationError):
        adapter.validate_json(tree)


executor, adapter = Executor(), TypeAdapter(And | Or)
wrong_items = '{"numbers":[' + '"a",' * 500_000 + "1]}"
tree = json.dumps("z")
for _ in range(13):
    tree = f'{{"kind": "or", "items": [{tree}]}}'

with Table("Refusals") as table:
    (seconds,) = medians(lambda: refuse(total, wrong_items))
    table.row("2 MB of wrong items", seconds, target=Target("at most 0.3 s", lambda ours, _: ours <= 0.3))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    within = Target("at most 100 MB", lambda ours, _: ours <= 100)
    table.row("2 MB of wrong items, the process's peak", peak, target=within, show="{:.0f} MB".format)
    ours, peer = medians(lambda: refuse(search, f'{{"where": {tree}}}'), pydantic_alone)
    table.row("A recursive union, 13 levels deep", ours, peer, "pydantic alone", at_most(2))
