"""The kinds of line in a note. Each is an outline, so that its pieces compete with all others for room."""

from __future__ import annotations

import re
from collections.abc import Collection

from toolhaft.compression.digest import outline_output
from toolhaft.compression.digest.outline import FAILURE, FILLER, Outline, Piece
from toolhaft.compression.digest.records import JsonOutline
from toolhaft.compression.digest.skim import skim

_AN_ACTION = 1.5
_A_CALL = 0.8
_SHORT_ARGUMENTS = 110
_SHORT_RESULT = 60
_INDENT = re.compile(r"^\s+|(?<=\d[\t→]) +")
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


class AnsweredCall:
    """A call and its result. No part of the result is ever shown without the call."""

    def __init__(
        self, name: str, argument_text: str, result_text: str, attachments: int, sought: tuple[str, ...]
    ) -> None:
        arguments, result = outline_output(argument_text), outline_output(result_text, sought)
        self._name, self._arguments, self._result = name, arguments, result
        self._attachments = _ATTACHMENT * bool(attachments)
        self._first_result = 1 + len(arguments.pieces)
        # A call is always shown with the arguments that say the most, or with all of them if they are short.
        self._leading, length = set[int](), 0
        short = len(argument_text) <= _SHORT_ARGUMENTS
        for index in sorted(range(len(arguments.pieces)), key=lambda n: -arguments.pieces[n].weight):
            length += arguments.pieces[index].length
            if short or not self._leading or length <= _SHORT_ARGUMENTS / 2:
                self._leading.add(index)
        leading = [arguments.pieces[index] for index in sorted(self._leading)]
        # And never without its outcome, if that is a few words or a failure: it must not pass for a success.
        brief = len(result_text) <= _SHORT_RESULT
        failures = [index for index, piece in enumerate(result.pieces) if piece.weight == FAILURE]
        self._outcome = set(range(len(result.pieces)) if brief else failures[-1:])
        bare, looked_up = self.render(()), isinstance(result, JsonOutline) and not self._outcome
        self.pieces = [Piece(_A_CALL if looked_up else _AN_ACTION, len(bare), (bare,))]
        given = {key for piece in leading for key in piece.keys}
        for offset, outline in ((1, arguments), (self._first_result, result)):
            for weight, length, keys, needs, topics, is_list in outline.pieces:
                if (
                    outline is result
                    and length < _SHORT_RESULT
                    and not (is_list and len(keys) > 3)
                    and not given.isdisjoint(keys[:2])
                ):
                    weight, keys = min(weight, FILLER), ()  # it only echoes an argument
                self.pieces.append(Piece(weight, length, keys, needs + offset if needs >= 0 else 0, topics, is_list))

    def render(self, chosen: Collection[int]) -> str:
        first = self._first_result
        arguments = self._arguments.render(self._leading.union(n - 1 for n in chosen if 0 < n < first))
        result = self._result.render(self._outcome.union(n - first for n in chosen if n >= first))
        result = result if self._result.pieces else "(no text)"
        line = f"{self._name}({_unbraced(arguments) if self._arguments.pieces else ''}) → {result}{self._attachments}"
        # Further lines are set off, so that a tool cannot forge a line of the user's.
        return "\n| ".join(_INDENT.sub("", part) for part in line.splitlines())


def _unbraced(text: str) -> str:
    return text[1:-1] if text.startswith("{") and text.endswith("}") else text


class Line:
    """A line that is shown whole or not at all."""

    def __init__(self, text: str, weight: float) -> None:
        self.pieces, self._text = [Piece(weight, len(text) + 1)], text

    def render(self, chosen: Collection[int]) -> str:
        return self._text


def skimmed(name: str, argument_text: str, result_text: str, attachments: int) -> Line:
    """What stands for an `Exchange` where there are too many to outline."""
    arguments, result = _unbraced(skim(argument_text)), skim(result_text) or "(no text)"
    return Line(f"{name}({arguments}) → {result}{_ATTACHMENT * bool(attachments)}", _A_CALL)
