"""Steps that lose nothing."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby

from toolhaft.compression.digest.json_data import compact
from toolhaft.compression.draft import Draft, Output


@dataclass(frozen=True)
class CompactJson:
    """Write old JSON results without spaces, and their lists of like records as columns and rows."""

    def __call__(self, draft: Draft) -> None:
        for output in draft.old_outputs(draft.detailed):
            if draft.excess > 0:
                draft.rewrite(output, draft.cached(compact, output.text))


@dataclass(frozen=True)
class DropRepeats:
    """Replace a result that a later call returned again, and count a line that repeats instead of repeating it."""

    def __call__(self, draft: Draft) -> None:
        old = list(draft.old_outputs(draft.detailed))
        newest = [output for position in draft.newest for output in draft.outputs(position)]
        latest: dict[str, Output] = {output.original: output for output in (*old, *newest)}
        for output in old:
            if draft.excess <= 0:
                return
            twin = latest[output.original]
            if twin is output:
                draft.rewrite(output, _count_repeated_lines(output.text))
            elif twin.call:
                same = output.call and output.call[1:] == twin.call[1:]
                which = "the same call" if same else f"call {twin.call.id}"
                draft.rewrite(output, f"[omitted: {which} to {twin.call.name} returned this again below]")


def _count_repeated_lines(text: str) -> str:
    lines = []
    for line, run in groupby(text.split("\n")):
        times = sum(1 for _ in run)
        lines += (
            [line, f"[the line above appears {times} times]"]
            if times * len(line) > 100 and times > 2
            else [line] * times
        )
    return "\n".join(lines)
