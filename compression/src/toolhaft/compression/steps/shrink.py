"""The step that cuts inside old tool results."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, partial

from toolhaft.compression.context import interest, recency, visible
from toolhaft.compression.digest import outline_output, shortened
from toolhaft.compression.digest.bulk import sought_in
from toolhaft.compression.digest.choice import Excerpt, Interest, fill
from toolhaft.compression.draft import Draft, Output

_MARK_LENGTH = 40
_MOSTLY_RESULTS = 0.75


@dataclass(frozen=True)
class ShrinkResults:
    """Keep what matters in old results: ids and names in JSON, failures and ends in logs, definitions in code.

    If less than `least` of the results could stay, and the rest of the history is not small, whole turns have to go.
    Then only the largest recent results are shrunk, so that none of them pushes the turns around it out.
    """

    least: float = 0.3

    def __call__(self, draft: Draft) -> None:
        outputs = [output for output in draft.old_outputs(draft.detailed) if not output.text.startswith("[omitted: ")]
        size = sum(output.tokens for output in outputs)
        hot = cache(partial(interest, draft))  # most cuts shrink nothing
        if size - draft.excess >= min(self.least * size, _MOSTLY_RESULTS * draft.goal):
            _shrink(draft, outputs, size - draft.excess, hot())
            return
        room, largest = draft.goal // 2, max(draft.goal // 10, 100)
        for output in reversed(outputs):
            if output.tokens > largest and draft.excess > 0:
                _shrink(draft, [output], max(largest, output.tokens - draft.excess), hot())
            if (room := room - output.tokens) < 0:
                return


def _shrink(draft: Draft, outputs: list[Output], room: int, hot: Interest) -> None:
    excerpts = []
    for output in outputs:
        outline = draft.cached(outline_output, output.original, sought_in(output.original, hot.mentioned))
        excerpts.append(Excerpt(outline, recency(draft.end - 1 - output.position)))

    def written(output: Output, excerpt: Excerpt) -> str:
        if len(output.text) < _MARK_LENGTH:
            return output.text
        text = shortened(excerpt.text(), output.position if draft.recall else None)
        return text if len(text) < 0.9 * len(output.text) else output.text

    def measure() -> int:
        return sum(min(draft.count(written(*pair)), pair[0].tokens) for pair in zip(outputs, excerpts, strict=True))

    fill(excerpts, room, measure, hot, visible(draft, draft.newest))
    for output, excerpt in zip(outputs, excerpts, strict=True):
        draft.rewrite(output, written(output, excerpt))
