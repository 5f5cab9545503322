"""Shorter forms of a text."""

from __future__ import annotations

from collections.abc import Callable


def shorten(
    text: str, tokens: int, count: Callable[[str], int], *, prose: bool = False, recall: int | None = None
) -> str:
    """The text within `tokens`, with its cuts marked; at the least, a mark."""
    short, half = text, len(text) // 2
    while count(short) > tokens and half:
        half = half * 3 // 4
        short = f"{text[:half]}…{text[len(text) - half :]}"
    return short
