"""Outlines of plain text: logs and code line by line, prose sentence by sentence."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator

from toolhaft.compression.digest.bulk import regions
from toolhaft.compression.digest.outline import CUT, FAILURE, FILLER, PLAIN, USEFUL, VITAL, Piece, identifiers

_LONG = 240
_GREETING = 16
"""A sentence shorter than this, with no value in it, says little without those around it."""
INSTRUCTION = 1.4
_DECORATION = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|===+(?====)|---+(?=---)|___+(?=___)|(?<=\n) +(?=\d+[\t→])")
_LINE_NUMBER = re.compile(r" *\d+[\t→|]")
_NUMBERED = re.compile(r"\s*\d+(?:[\t→|]|:(?!\d)|$)|\S+\.\w+[:-]\d+[:-]")
_PLACE = re.compile(r"([\w./\\-]+\.\w+):\d+:(?=.)")
_LINE = re.compile(r"(?<![^\r\n])[^\r\n]*\S")
# A sentence with no end in sight is taken in parts.
_SENTENCE = re.compile(r"\S(?:[^\n.!?。！？]|[.!?](?=\S)|(?<=\b\d)\.){0,240}[^\s.!?。！？]{0,200}[.!?。！？]*")
_LABEL = re.compile(r"(?:(?<!\S)\S+ +){0,4}\S*$")
_SEQUEL = re.compile(r"\S{0,20}(?: +\S{1,20}(?!\S))?")
_DIGITS = re.compile(r"\b[0-9a-f]{7,}\b|\d+")
_FAILURE = re.compile(
    r"(?:Error|Exception)(?::|$)|\b(?:ERROR|FATAL|CRITICAL|FAIL(?:ED|URE)?|Traceback|panic(?:ked)?|ERR!)(?!\w)|^E  "
    r"|\b(?:error|fatal)[:\[ ]|\b(?:[Ff]ailed|denied|refused|timed out|not found|No such|exit (?:code|status))\b"
)
_LANDMARK = re.compile(
    r"^[\s\d:|→]*(?:(?:export|default|pub|public|private|protected|static|async) )*"
    r"(?:def|class|function|func|fn|struct|enum|trait|impl|interface|type|module) \w"
    r"|^(?:diff --git|@@|#{1,3} \w)|^\s*File \"|\bWARN(?:ING)?\b|\bwarning:"
)
_CODE = re.compile(r"[{};:,(]\s*$| = |^[\s\d:]*(?:return|import|raise|if|for)\b")
STANDING = re.compile(
    r"\b(?=[AaDdFfIiMmNnOoPpRr])(?:[Nn]ever|[Aa]lways|[Mm]ust|[Oo]nly|[Dd]o not|[Dd]on['’]t|[Rr]emember"
    r"|[Ii]mportant|[Pp]refer|[Aa]void|[Mm]ake sure|[Ff]rom now|[Ii]nstead|at most|no more than"
    r"|NEVER|ALWAYS|MUST|NOT|IMPORTANT)\b"
)
"""Words of an instruction that holds beyond its own turn."""


class TextOutline:
    """Each piece is a span of the text. Spans may overlap: a sentence holds the phrases around its identifiers."""

    def __init__(self, text: str, *, prose: bool = False, sought: tuple[str, ...] = ()) -> None:
        self._text = text = _DECORATION.sub("", text)
        self._prose = prose
        self.pieces: list[Piece] = []
        self._spans: list[tuple[int, int]] = []
        spans = regions(text, sought)
        lines = [] if prose else [line for span in spans for line in _LINE.finditer(text, *span)]
        self._by_line = len(lines) > 2
        if self._by_line:
            self._add_lines(lines)
        else:
            for span in spans:
                self._add_sentences(*span, VITAL if len(text) < _LONG and not prose else USEFUL)

    def _add(self, start: int, stop: int, weight: float, keys: tuple[str, ...] = (), *, is_list: bool = False) -> None:
        self.pieces.append(Piece(weight, stop - start + 3, keys, is_list=is_list))
        self._spans.append((start, stop))

    def _add_sentences(self, start: int, stop: int, opening: float) -> None:
        text = self._text
        sentences = list(_SENTENCE.finditer(text, start, stop))
        shapes = Counter(shape_of := [_DIGITS.sub("0", sentence[0]) for sentence in sentences])
        for number, sentence in enumerate(sentences):
            words, at = sentence[0], sentence.start()
            found = identifiers(words)
            weight = PLAIN * (1.5 if found or shape_of[number] != words else 1) / shapes[shape_of[number]] ** 0.5
            if (
                self._prose
                and len(words) < _GREETING
                and shape_of[number] == words
                and not found
                and len(sentences) > 1
            ):
                weight = FILLER
            elif opening:
                weight, opening = max(weight, opening), 0
            elif number == len(sentences) - 1:
                weight = max(weight, 1.5 * PLAIN)
            if (STANDING if self._prose else _FAILURE).search(words):
                vital = INSTRUCTION if self._prose else FAILURE
                weight = max(weight, vital / shapes[shape_of[number]] ** 0.5)
            self._add(at, sentence.end(), weight, (words,))
            for match in found:
                label = _LABEL.search(words, max(0, match.start() - 50), match.start())
                first = label.start() if label else match.start()
                last = sequel.end() if (sequel := _SEQUEL.match(words, match.end())) else match.end()
                span = sentence.span() if len(words) - (last - first) < 45 else (at + first, at + last)
                self._add(*span, VITAL / max(1, len(sentences) / 6) ** 0.3, (match[0],))

    def _add_lines(self, lines: list[re.Match[str]]) -> None:
        sample = [line[0][:_LONG] for line in lines[:: len(lines) // 20 + 1]]
        code = 5 * sum(bool(_NUMBERED.match(words) or _CODE.search(words)) for words in sample) > 2 * len(sample)
        shapes = Counter(shape_of := [_DIGITS.sub("0", line[0][:_LONG]) for line in lines])
        crowd = max(1, len(lines) / 10) ** 0.25
        seen: set[str] = set()
        after_failure = 0
        for number, line in enumerate(lines):
            words, from_end = line[0], len(lines) - 1 - number
            if len(words) > _LONG:
                self._add_sentences(*line.span(), USEFUL if number else VITAL)
                continue
            found = [match[0] for match in identifiers(words)]
            keys = tuple(sorted(found, key=lambda word: ("/" not in word, -len(word))))
            weight = (1.5 * USEFUL if keys else PLAIN if any(map(str.isalpha, words)) else FILLER) / crowd
            # In a listing, a word such as "Error" is only more code.
            listed = code and (words[0].isspace() or _NUMBERED.match(words) or _CODE.search(words))
            is_list = False
            if not listed and _FAILURE.search(words):
                weight, keys, after_failure = FAILURE, (words, *keys), 3
            elif _LANDMARK.search(words):
                weight, keys = 1.6 * USEFUL, (words, *keys)
            elif keys and "/" in keys[0]:
                weight = VITAL / crowd**0.5
            elif after_failure > 0:
                weight = max(weight, USEFUL)
            elif keys:
                weight, keys, is_list = weight * min(len(keys), 4) ** 0.5, (words, *keys), True
            after_failure -= 1
            if shape_of[number] in seen:  # a log line of a kind that has been shown once
                weight /= shapes[shape_of[number]] ** 0.3
            seen.add(shape_of[number])
            # Output says what it is at the start, and how things went at the end.
            if not listed and (number < 2 or from_end < 4):
                weight = max(weight, VITAL / (1 + min(number + 0.5, from_end) / 2))
            if place := _PLACE.match(words):
                # A search's hits are worth more as a list of files than as a few whole lines.
                self._add(line.start(), line.start() + place.end(), VITAL / crowd**0.5, (place[1],))
                if keys[:1] == (place[1],):
                    weight, keys = min(weight, USEFUL / crowd), (*keys[1:], place[1])
            self._add(*line.span(), weight, keys, is_list=is_list)

    def render(self, chosen: Collection[int]) -> str:
        return "".join(self._parts(sorted(self._spans[index] for index in chosen))).strip("\n ") or CUT

    def _parts(self, spans: list[tuple[int, int]]) -> Iterator[str]:
        text, done = self._text, 0
        for start, stop in (*spans, (len(text), len(text))):
            if start > done:
                gap = text[done:start]
                if gap.isspace():
                    yield gap if len(gap) < 3 else "\n" if "\n" in gap else " "
                elif self._by_line and "\n" in gap:
                    rest, _, gap = gap.partition("\n") if done else ("", "", gap)
                    # Numbered lines show by themselves how many are missing.
                    lines = gap.strip().count("\n") + bool(gap.strip())
                    numbered = _LINE_NUMBER.match(text, start)
                    yield f" {CUT}" if rest.strip() else ""
                    yield (
                        f"\n[{CUT} {lines} lines]\n" if lines > 2 and not numbered else f"\n{CUT}\n" if lines else "\n"
                    )
                else:
                    yield f" {CUT} "
            yield text[max(start, done) : stop]
            done = max(done, stop)
