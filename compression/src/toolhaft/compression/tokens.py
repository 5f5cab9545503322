"""A token estimate that needs no vocabulary.

A tokenizer breaks text mostly where one kind of character meets another, so each pair of neighbouring bytes has a
cost. The costs are a least-squares fit to o200k on prose, JSON, code and ten other languages, set 6% high.
"""

from __future__ import annotations

from enum import IntEnum, auto
from zlib import adler32


class _Kind(IntEnum):
    SPACE = 0  # also what stands before the first byte
    NEWLINE = auto()
    VOWEL = auto()
    CONSONANT = auto()
    CAPITAL = auto()
    DIGIT = auto()
    UNDERSCORE = auto()
    PUNCTUATION = auto()
    # The rest are bytes of longer UTF-8 sequences.
    CONTINUATION = auto()
    TWO_BYTE = auto()
    INDIC = auto()
    KANA_OR_SYMBOL = auto()
    HAN = auto()
    HANGUL = auto()
    EMOJI = auto()


_BY_FIRST_BYTE = (
    (0xF0, _Kind.EMOJI, 200),
    (0xEA, _Kind.HANGUL, 76),
    (0xE4, _Kind.HAN, 89),
    (0xE2, _Kind.KANA_OR_SYMBOL, 66),
    (0xE0, _Kind.INDIC, 40),
    (0xC0, _Kind.TWO_BYTE, 33),
    (0x80, _Kind.CONTINUATION, 0),
)


def _kind(byte: int) -> _Kind:
    if byte >= 0x80:
        return next(kind for first, kind, _ in _BY_FIRST_BYTE if byte >= first)
    character = chr(byte)
    if character.isalpha():
        return _Kind.CAPITAL if character.isupper() else _Kind.VOWEL if character in "aeiouy" else _Kind.CONSONANT
    if character.isspace():
        return _Kind.NEWLINE if character in "\r\n" else _Kind.SPACE
    return _Kind.DIGIT if character.isdigit() else _Kind.UNDERSCORE if character == "_" else _Kind.PUNCTUATION


def _cost(before: int, kind: int) -> int:
    """In hundredths of a token."""
    match before, kind:
        case _Kind.CAPITAL, _Kind.CAPITAL:
            return 22
        case _Kind.VOWEL | _Kind.CONSONANT, _Kind.CAPITAL:
            return 119
        case _Kind.CONSONANT, _Kind.CONSONANT:
            return 20
        case _Kind.VOWEL | _Kind.CONSONANT | _Kind.CAPITAL, _Kind.VOWEL | _Kind.CONSONANT:
            return 2
        case _, _Kind.VOWEL | _Kind.CONSONANT | _Kind.CAPITAL:
            return {_Kind.DIGIT: 98, _Kind.UNDERSCORE: 91, _Kind.PUNCTUATION: 80}.get(_Kind(before), 92)
        case _, _Kind.DIGIT:
            return {_Kind.DIGIT: 46, _Kind.SPACE: 230}.get(_Kind(before), 112)
        case _Kind.PUNCTUATION | _Kind.UNDERSCORE, _Kind.PUNCTUATION | _Kind.UNDERSCORE:
            return 15
        case _Kind.SPACE, _Kind.PUNCTUATION | _Kind.UNDERSCORE:
            return 117
        case _, _Kind.PUNCTUATION | _Kind.UNDERSCORE:
            return 76 if kind == _Kind.PUNCTUATION else 16
        case _, _Kind.NEWLINE:
            return {_Kind.PUNCTUATION: 0, _Kind.NEWLINE: 7}.get(_Kind(before), 160)
        case _, _Kind.SPACE:
            return {_Kind.NEWLINE: 68, _Kind.SPACE: 1}.get(_Kind(before), 0)
    return next(cost for _, its_kind, cost in _BY_FIRST_BYTE if its_kind == kind)


_KINDS = bytes(map(_kind, range(256)))
_COSTS = bytes(_cost(pair >> 4, pair & 15) if max(divmod(pair, 16)) < len(_Kind) else 0 for pair in range(256))
_CHUNK = 65520 // max(_COSTS)


def estimate_tokens(text: str) -> int:
    """About how many o200k tokens the text has, erring high."""
    kinds = text.encode("utf-8", "replace").translate(_KINDS)
    # One shift of a big integer puts each byte's kind beside that of the next, with no loop in Python.
    packed = int.from_bytes(kinds, "little")
    pairs = (packed | packed << 12).to_bytes(len(kinds) + 1, "little")
    costs, total = pairs.translate(_COSTS), 0
    # The low half of an Adler checksum is the sum of the bytes, and far quicker than sum(), while it cannot wrap.
    for start in range(0, len(costs), _CHUNK):
        total += adler32(costs[start : start + _CHUNK], 0) & 0xFFFF
    return (total + 98) // 100
