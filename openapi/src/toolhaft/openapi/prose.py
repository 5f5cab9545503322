"""Descriptions, made short enough for a model."""

import re
from operator import itemgetter

_MARKUP = re.compile(r"</?(?:p|a|b|i|em|br|ul|ol|li|code|strong|span|div)\b[^<>]{0,500}>")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{1,500}\)")
_LABEL = itemgetter(1)


def shorten(text: str, length: int) -> str:
    """`text` on one line and without markup, cut at a sentence's end or a word's to at most `length` characters."""
    text = text[: length * 4]
    if "<" in text:
        text = _MARKUP.sub(lambda tag: " " if tag[0][1:3] in ("br", "/p", "li") else "", text)
    if "]" in text:
        text = _LINK.sub(_LABEL, text)
    text = text.replace("\n", " ").replace("\r", " ").replace("\t", " ").strip()
    while "  " in text:  # several times quicker than splitting into words
        text = text.replace("  ", " ")
    if len(text) <= length:
        return text
    if (end := text.rfind(". ", length // 4, length)) > 0:
        return text[: end + 1]
    return text[: length - 3].rsplit(" ", 1)[0] + "..."
