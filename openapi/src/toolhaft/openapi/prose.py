"""Descriptions, made short enough for a model."""

import re

_MARKUP = re.compile(r"</?(?:p|a|b|i|em|br|ul|ol|li|code|strong|span|div)\b[^<>]{0,500}>")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{1,500}\)")


def shorten(text: str, length: int) -> str:
    """`text` on one line and without markup, cut at a sentence's end or a word's to at most `length` characters."""
    text = text[: length * 4]
    if "<" in text:
        text = _MARKUP.sub(lambda tag: " " if tag[0][1:3] in ("br", "/p", "li") else "", text)
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    if "\n" in text or "  " in text:
        text = " ".join(text.split())
    if len(text) <= length:
        return text.strip()
    if (end := text.rfind(". ", length // 4, length)) > 0:
        return text[: end + 1]
    return text[: length - 3].rsplit(" ", 1)[0] + "..."
