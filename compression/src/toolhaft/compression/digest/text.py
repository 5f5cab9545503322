"""Outlines of plain text: logs and code line by line, prose sentence by sentence."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from toolhaft.compression.digest.bulk import regions
from toolhaft.compression.digest.outline import CUT, FAILURE, FILLER, PLAIN, USEFUL, VITAL, Kind, Piece, identifiers

_LONG = 240
_GREETING = 16
"""A sentence shorter than this, with no value in it, says little without those around it."""
INSTRUCTION = 1.4
COMMAND = 1.2
"""The weight of a line that says what an input does: its first, or one that runs what a here-document wrote."""
_MANY = 40
_OPENING = 10
"""In sentences."""
_COUNTED = 100
"""A gap of this many lines says how long it is."""
_DECORATION = re.compile(
    r"(?=[\x1b=_ -])(?:\x1b\[[0-9;?]*[A-Za-z]|===+(?====)|---+(?=---)|___+(?=___)|(?<=\n) +(?=\d+[\t→]))"
)
_LINE_NUMBER = re.compile(r" *\d+[\t→|]")
_NUMBERED = re.compile(r"\s*\d+(?:[\t→|]|:(?!\d)|$)|\S+\.\w+[:-]\d+[:-]")
_FOLDER_ENTRY = re.compile(r"[-dl][-rwxsStT]{9}\S? .*? \d\d? +(?:\d\d:\d\d|\d{4}) (?=\S)")
"""All that `ls -l` says of a file before its name."""
_END_OF_DOCUMENT = re.compile(r"[A-Z_]{2,20}")
_TRACEBACK = "Traceback ("
_PLACE = re.compile(r"([\w./\\-]+\.\w+):\d+:(?=.)")
_LINE = re.compile(r"(?<![^\r\n])[^\r\n]*\S")
# A sentence with no end in sight is taken in parts.
_SENTENCE = re.compile(r"\S(?:[^\n.!?。！？]|[.!?](?=\S)|(?<=\b\d)\.){0,240}[^\s.!?。！？]{0,200}[.!?。！？]*")
_LABEL = re.compile(r"(?:(?<!\S)\S+ +){0,4}\S*$")
_SEQUEL = re.compile(r"\S{0,20}(?: +\S{1,20}(?!\S))?")
_DIGITS = re.compile(r"\b[0-9a-f]{7,}\b|\d+")
_FAILURE = re.compile(
    r"(?=[CEFNTdefnprt])"  # spares the alternatives at most places
    r"(?:(?:Error|Exception)(?::|$)|\b(?:ERROR|FATAL|CRITICAL|FAIL(?:ED|URE)?|Traceback|panic(?:ked)?|ERR!)(?!\w)|^E  "
    r"|\b(?:error|fatal)[:\[ ]|\b(?:[Ff]ailed|denied|refused|timed out|not found|No such"
    r"|exit (?:code|status)(?!:? 0))\b)"
)
_RAISED = re.compile(r"E(?:rror|xception): ")
_TAG = re.compile(r"</?[\w-]+>")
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


def _commands(lines: list[re.Match[str]]) -> tuple[int, ...]:
    first = next((number for number, line in enumerate(lines) if not line[0].startswith("# ")), 0)
    return (first, len(lines) - 1) if _END_OF_DOCUMENT.fullmatch(lines[-2][0]) else (first,)


class TextOutline:
    """Each piece is a span of the text. Spans may overlap: a sentence holds the phrases around its identifiers."""

    def __init__(self, text: str, kind: Kind = "output", *, sought: tuple[str, ...] = ()) -> None:
        self._text = text = _DECORATION.sub("", text)
        self._kind = kind
        self._prose = prose = kind not in ("output", "input")
        self.pieces: list[Piece] = []
        self._spans: list[tuple[int, int]] = []
        spans = regions(text, sought)
        lines = [] if prose else [line for span in spans for line in _LINE.finditer(text, *span)]
        self._by_line = len(lines) > 1
        if self._by_line:
            self._add_lines(lines)
        else:
            for span in spans:
                self._add_sentences(*span, VITAL if len(text) < _LONG and not prose else USEFUL)

    def _add(
        self, span: tuple[int, int], weight: float, keys: tuple[str, ...], names: Sequence[str], is_list: bool = False
    ) -> None:
        length = len(self._text[span[0] : span[1]].lstrip()) + 3
        self.pieces.append(Piece(weight, length, keys, -1, (), is_list, tuple(dict.fromkeys(names)) if names else ()))
        self._spans.append(span)

    def _add_sentences(self, start: int, stop: int, opening: float) -> None:
        text = self._text
        sentences = list(_SENTENCE.finditer(text, start, stop))
        shapes = Counter(shape_of := [_DIGITS.sub("0", sentence[0]) for sentence in sentences])
        for number, sentence in enumerate(sentences):
            words, at = sentence[0], sentence.start()
            found = identifiers(words)
            weight = PLAIN * (1.5 if found or shape_of[number] != words else 1) / shapes[shape_of[number]] ** 0.5
            if _TAG.fullmatch(words):
                weight, found = FILLER, []
            elif (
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
            if self._kind != "input" and (STANDING if self._prose else _FAILURE).search(words):
                vital = INSTRUCTION if self._prose else FAILURE
                weight = max(weight, vital / shapes[shape_of[number]] ** 0.5)
            elif self._prose and _RAISED.search(words):
                weight = max(weight, VITAL)
            # A long request states its task first, and goes on to rules and examples.
            early = 1 + 2 / (1 + number / _OPENING) if self._kind == "request" and len(sentences) > _MANY else 1
            self._add(sentence.span(), weight * early, (words,), [match[0] for match in found])
            # Reasoning is full of "if" and "perhaps", so a part of one of its sentences would mislead.
            for match in found if self._kind != "reasoning" else ():
                label = _LABEL.search(words, max(0, match.start() - 50), match.start())
                first = label.start() if label else match.start()
                last = sequel.end() if (sequel := _SEQUEL.match(words, match.end())) else match.end()
                span = sentence.span() if len(words) - (last - first) < 45 else (at + first, at + last)
                names = [other[0] for other in found if span[0] <= at + other.start() and at + other.end() <= span[1]]
                self._add(span, early * VITAL / max(1, len(sentences) / 6) ** 0.3, (match[0],), names)

    def _add_lines(self, lines: list[re.Match[str]]) -> None:
        sample = [line[0][:_LONG] for line in lines[:: len(lines) // 20 + 1]]
        code = 5 * sum(bool(_NUMBERED.match(words) or _CODE.search(words)) for words in sample) > 2 * len(sample)
        shapes = Counter(shape_of := [_DIGITS.sub("0", line[0][:_LONG]) for line in lines])
        crowd = max(1, len(lines) / 10) ** 0.25
        seen: set[str] = set()
        after_failure, in_traceback, is_input = 0, False, self._kind == "input"
        commands = _commands(lines) if is_input else ()
        for number, line in enumerate(lines):
            words, from_end = line[0], len(lines) - 1 - number
            # A traceback ends in its error, whatever that is called.
            raised = in_traceback and not words[0].isspace()
            in_traceback = words.startswith(_TRACEBACK) or (in_traceback and not raised)
            if len(words) > _LONG:
                self._add_sentences(*line.span(), FAILURE if raised else USEFUL if number else VITAL)
                continue
            if entry := _FOLDER_ENTRY.match(words):
                name = words[entry.end() :]
                self._add((line.end() - len(name), line.end()), USEFUL / crowd, (name,), (name,))
                self._add(line.span(), FILLER / crowd, (words,), ())
                continue
            numbered = _LINE_NUMBER.match(self._text, line.start())
            content = words[len(numbered[0]) :] if numbered else words
            found = [match[0] for match in identifiers(content)]
            keys = tuple(sorted(found, key=lambda word: ("/" not in word, -len(word))))
            weight = (1.5 * USEFUL if keys else PLAIN if any(map(str.isalpha, words)) else FILLER) / crowd
            # In a listing, a word such as "Error" is only more code.
            listed = is_input or (code and (words[0].isspace() or _NUMBERED.match(words) or _CODE.search(words)))
            is_list = False
            if raised or (not (listed or words.startswith(_TRACEBACK)) and _FAILURE.search(words)):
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
            if is_input:
                weight = COMMAND if number in commands else min(weight, USEFUL)
            elif not listed and (number < 2 or from_end < 4):
                weight = max(weight, VITAL / (1 + min(number + 0.5, from_end) / 2))
            if place := _PLACE.match(words):
                # A search's hits are worth more as a list of files than as a few whole lines.
                self._add((line.start(), line.start() + place.end()), VITAL / crowd**0.5, (place[1],), (place[1],))
                if keys[:1] == (place[1],):
                    weight, keys = min(weight, USEFUL / crowd), (*keys[1:], place[1])
            self._add(line.span(), weight, keys or (words,), found, is_list)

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
                    lines = (gap.partition("\n")[2] if done else gap).strip().count("\n") + 1
                    # Numbered lines show by themselves how many are missing.
                    counted = spans and lines >= _COUNTED and not _LINE_NUMBER.match(text, start)
                    yield f"\n[{CUT} {lines} lines]\n" if counted else f" {CUT}\n" if done else f"{CUT} "
                else:
                    yield f" {CUT} "
            yield text[max(start, done) : stop] if done else text[start:stop].lstrip()
            done = max(done, stop)
