"""The kinds of line in a note. Each is an outline, so that its pieces compete with all others for room."""

from __future__ import annotations

import re
from collections.abc import Collection

from toolhaft.compression.digest import outline_output
from toolhaft.compression.digest.bulk import HUGE
from toolhaft.compression.digest.envelope import EXITED, unwrap
from toolhaft.compression.digest.json_data import parse
from toolhaft.compression.digest.outline import FAILURE, FILLER, Outline, Piece
from toolhaft.compression.digest.records import JsonOutline, scalar
from toolhaft.compression.digest.skim import skim
from toolhaft.compression.digest.text import COMMAND, TextOutline

_AN_ACTION = 1.5
_A_CALL = 0.8
_SHORT_ARGUMENTS = 110
_ONE_LINE = 200
_SHORT_RESULT = 60
_NO_TEXT = "(no text)"
_INDENT = re.compile(r"^\s+|(?<=\d[\t→])\s+|(?<=\S: ) {3,}")
_ATTACHMENT = " [attachment omitted]"


class Speech:
    """What the user or the assistant said, on one line so that it cannot pose as another speaker's."""

    def __init__(self, speaker: str, outline: Outline, attachments: int, *, answered: bool = False) -> None:
        self.pieces, self._speaker, self._outline = outline.pieces, speaker, outline
        if answered:  # what the user agreed to is no repeat, even of values that a tool gave
            self.pieces = [piece._replace(keys=(f"said {piece.keys}", *piece.keys)) for piece in self.pieces]
        self._attachments = _ATTACHMENT * bool(attachments)

    def render(self, chosen: Collection[int]) -> str:
        return f"{self._speaker}: {' '.join(self._outline.render(chosen).split())}{self._attachments}"


class Arguments:
    """What a call was given. The pieces in `leading` are shown whenever the call is."""

    def __init__(self, text: str) -> None:
        value, self._label, most = parse(text), "", _SHORT_ARGUMENTS
        self._outline: Outline
        if value is None:
            self._outline = TextOutline(text, "input")
        elif isinstance(value, dict) and len(value) == 1 and _is_phrase(phrase := next(iter(value.values()))):
            # A lone command or query needs no quotes, so it can be read and used again as it was typed.
            self._outline, self._label = TextOutline(phrase, "input"), f"{scalar(next(iter(value)))}: "
            most = most if "\n" in phrase else _ONE_LINE
        else:
            self._outline = JsonOutline(value, kind="input", huge=len(text) > HUGE)
        self.pieces = self._outline.pieces
        # Those that say the most, or all of them if they are short.
        self.leading, length = set[int](), 0
        for index in sorted(range(len(self.pieces)), key=lambda n: -self.pieces[n].weight):
            length += (piece := self.pieces[index]).length
            if len(text) <= most or not self.leading or piece.weight == COMMAND or length <= _SHORT_ARGUMENTS / 2:
                self.leading.add(index)

    def render(self, chosen: Collection[int]) -> str:
        text = self._outline.render(self.leading.union(chosen)) if self.pieces else ""
        return self._label + text if self._label else _unbraced(text)


def _is_phrase(value: object) -> bool:
    return isinstance(value, str) and " " in value.strip()


class AnsweredCall:
    """A call and its result. No part of the result is ever shown without the call."""

    def __init__(
        self, name: str, argument_text: str, result_text: str, attachments: int, sought: tuple[str, ...]
    ) -> None:
        result_text = unwrap(result_text)
        arguments, result = Arguments(argument_text), outline_output(result_text, sought)
        self._name, self._arguments, self._result = name, arguments, result
        self._attachments = _ATTACHMENT * bool(attachments)
        self._first_result = 1 + len(arguments.pieces)
        # The outcome is always shown if it is a few words or a failure, so that no failure passes for a success.
        brief = len(result_text) <= _SHORT_RESULT
        failures = [index for index, piece in enumerate(result.pieces) if piece.weight == FAILURE]
        self._outcome = set(range(len(result.pieces)) if brief else failures[-1:])
        if result_text.startswith(EXITED):
            self._outcome.add(0)
        leading = [arguments.pieces[index] for index in sorted(arguments.leading)]
        always = [*leading, *(result.pieces[index] for index in sorted(self._outcome))]
        names = tuple(dict.fromkeys(name for piece in always for name in piece.names))
        bare, looked_up = self.render(()), not (brief or failures)
        self.pieces = [Piece(_A_CALL if looked_up else _AN_ACTION, len(bare), (bare,), names=names)]
        given = {key for piece in leading for key in piece.keys}
        for offset, outline in ((1, arguments), (self._first_result, result)):
            for weight, length, keys, needs, topics, is_list, names in outline.pieces:
                if (
                    outline is result
                    and length < _SHORT_RESULT
                    and not (is_list and len(keys) > 3)
                    and not given.isdisjoint(keys[:2])
                ):
                    weight, keys = min(weight, FILLER), ()  # it only echoes an argument
                needs = needs + offset if needs >= 0 else 0
                self.pieces.append(Piece(weight, length, keys, needs, topics, is_list, names))

    def render(self, chosen: Collection[int], times: int = 1) -> str:
        first = self._first_result
        arguments = self._arguments.render([n - 1 for n in chosen if 0 < n < first])
        result = self._result.render(self._outcome.union(n - first for n in chosen if n >= first))
        call = f"{self._name}({arguments})" + f" [{times} times]" * (times > 1)
        line = f"{call} → {result if self._result.pieces else _NO_TEXT}{self._attachments}"
        # Further lines are set off, so that a tool cannot forge a line of the user's.
        return "\n| ".join(_INDENT.sub("", part) for part in line.splitlines() if part.strip())


class Repeated:
    """One line for a call that was made `times` times and gave the same result. It stands where the last one did."""

    def __init__(self, call: AnsweredCall) -> None:
        self.pieces, self._call, self.times = call.pieces, call, 1

    def render(self, chosen: Collection[int]) -> str:
        return self._call.render(chosen, self.times)


def _unbraced(text: str) -> str:
    return text[1:-1] if text.startswith("{") and text.endswith("}") else text


class Line:
    """A line that is shown whole or not at all."""

    def __init__(self, text: str, weight: float) -> None:
        self.pieces, self._text = [Piece(weight, len(text) + 1)], text

    def render(self, chosen: Collection[int]) -> str:
        return self._text


def skimmed(name: str, argument_text: str, result_text: str, attachments: int) -> Line:
    """What stands for an `AnsweredCall` where there are too many to outline."""
    arguments, result = _unbraced(skim(argument_text)), skim(result_text) or _NO_TEXT
    return Line(f"{name}({arguments}) → {result}{_ATTACHMENT * bool(attachments)}", _A_CALL)
