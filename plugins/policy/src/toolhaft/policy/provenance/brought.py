"""What the model has put into calls with nobody vouching for it, so that no echo of it is believed."""

from __future__ import annotations

import re
from collections.abc import Iterator

from toolhaft.policy.provenance.digests import Digests
from toolhaft.policy.provenance.disguises import readings, squeezed, words_of
from toolhaft.policy.provenance.tokens import folded, number_in, other_forms, tokens_of

# A tool may add or drop these as it tidies a link.
_PREFIX = re.compile(r"^(?:[a-z][a-z0-9+.-]{0,30}://|mailto:)?(?:www\.)?")
_DIGIT_GROUPS = re.compile(r"\b[a-z]{0,4}\d\w*(?:[ ().-]{1,2}[a-z]{0,4}\d\w*)+")


def traces(text: str, spared: set[str]) -> set[str]:
    """What a tool's echo of `text` would be known by, however it split, joined or decoded it.

    The words of a token in `spared` leave no trace, so that a vouched address casts no doubt on its whole domain.
    """
    found: set[str] = set()
    for reading in map(folded, readings(text)):
        found.update(_spellings(reading), map(squeezed, _DIGIT_GROUPS.findall(reading)))
        for token in set(tokens_of(reading)):
            if token.isalnum() and token.isascii():
                found.add(token)
                found.add(token.lstrip("0") or "0")
            else:
                found.update(_spellings(token), () if token in spared else words_of(token))
    return found


def _spellings(token: str) -> Iterator[str]:
    bare = _PREFIX.sub("", token)
    yield squeezed(bare) or bare
    yield from map(squeezed, other_forms(token))


class Brought(Digests):
    """The traces of a conversation's unvouched values."""

    def holds(self, value: str, before: int) -> bool:
        """Whether the first `before` traces account for a folded value, or for an address or a link in it."""
        if not before:
            return False

        def has(trace: str) -> bool:
            return self.found.get(self.of(trace), (before,))[0] < before

        def has_token(token: str) -> bool:
            bare = _PREFIX.sub("", token)
            words = words_of(bare)
            return (
                has("".join(words) or bare)
                or (len(words) > 1 and all(map(has, words)))
                or any(has(squeezed(form)) for form in other_forms(token))
                or (bare != token and has(squeezed(bare.partition("/")[0])))
            )

        if (tokens := tokens_of(value)) == [value]:
            return has_token(value)
        echoed = {token for token in tokens if has_token(token)}
        return (
            has(squeezed(value))
            or all(token in echoed for token in tokens if squeezed(token))
            or any(len(words_of(token)) > 1 and not number_in(token) for token in echoed)
        )
