"""A token estimate that needs no vocabulary.

A tokenizer breaks text mostly where one kind of character meets another, so each pair of neighbouring bytes has a
cost. The costs are a least-squares fit to o200k on prose, JSON, code and ten other languages, set 6% high.
The bytes of a Chinese or Japanese character do not show how common it is, so those costs are corrected afterwards.
"""

from __future__ import annotations

import re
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
    (0xE4, _Kind.HAN, 166),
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
            return 30
        case _Kind.VOWEL | _Kind.CONSONANT, _Kind.CAPITAL:
            return 119
        case _Kind.CONSONANT, _Kind.CONSONANT:
            return 20
        case _Kind.VOWEL | _Kind.CONSONANT | _Kind.CAPITAL, _Kind.VOWEL | _Kind.CONSONANT:
            return 2
        case _Kind.DIGIT, _Kind.VOWEL | _Kind.CONSONANT | _Kind.CAPITAL:
            return 255 if kind == _Kind.CAPITAL else 74
        case _, _Kind.VOWEL | _Kind.CONSONANT | _Kind.CAPITAL:
            return {_Kind.UNDERSCORE: 91, _Kind.PUNCTUATION: 80}.get(_Kind(before), 92)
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
_COMMON_HAN = (
    "的一是不了在人有我他这个们中来上大为和国地到以说时要就出会可也你对生能而子那得于着下自之年过发后作里用道"
    "行所然家种事成方多经么去法学如都同现当没动面起看定天分还进好小部其些主样理心她本前开但因只从想实日者意无"
    "力它与长把机十民第公此已工使情明性知全三又关点正业外将两高间由问很最重并物手应向头文体政美相见被利什二等"
    "产或新己制身果加西月话合回特代内信表化老给世位次度门任常先海通教儿原东声提立及比员解水名真论处走义各入几"
    "口认条平系气题活更别打女变四总何电数安少报才结反受目太量再感建务做接必场件计管期市直资命山金指许统区保至"
    "形社便空决治展科司五基书非则听却界达光放强即像难且权思象完设式色路记南品住告类求据程北边张该交规万取格望"
    "觉术领共确传师观清今切院让识候带导运改收根造言联持组每济车极服快办议往元证近失转准始存未远台单影具字流备"
    "连调深商算质团集百需价花华城级整府况请技际约示复息究线官断精满支视消越器容照须增研写称企功包片查易除找装"
    "广显标图历首医局专费号另周较注语考随选型参试环境络网您户订购码输错误版置项执序库载验返询货款址客帮助谢优"
)
"""These mostly share a token with a neighbour, where a rare character takes one or two of its own."""
_KANA = re.compile("[ぁ-ー]")
_CORRECTIONS = ((re.compile(f"[{_COMMON_HAN}]+"), -118), (re.compile("[ぁ-ん]+"), -23), (re.compile("[ァ-ー]+"), 22))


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
    if not text.isascii() and (_Kind.HAN in kinds or _KANA.search(text)):
        total += sum(cost * len("".join(pattern.findall(text))) for pattern, cost in _CORRECTIONS)
    return (total + 98) // 100
