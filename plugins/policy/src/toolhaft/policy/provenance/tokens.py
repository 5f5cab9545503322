"""The strict reading of text, which decides what vouches. Whatever is in doubt stays in one piece."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal

_CHUNK = re.compile(
    r"""[(\[{'*]{0,4}(?:[a-z][a-z0-9+.-]{0,30}://|www\.)(?:[^\s"<>`\]]|\](?!\())*"""  # a link, commas and all
    r"""|(?:[^\s"<>`|;,\]\u201c\u201d\u00ab\u00bb\u3001\u3002\uff0c]|\](?!\()|(?<=\d),(?=\d))+"""
)
_OPENING, _CLOSING = "([{'\u2018", ".,;:!?)]}'\u2019"
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,39})(?:\.[0-9]{1,40})?")
_AMOUNT = re.compile(r"(-?)[#$€£¥₹]?([1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?|[0-9.]+)[$€£¥₹]?")
_ADDRESS = r"[a-z0-9._+-]+@[a-z0-9.-]+"
# Chinese and Japanese put no spaces around an address.
_SPACELESS = r"[\u3040-\u30ff\u4e00-\u9fff]"
_DRESSED = re.compile(
    rf"#(\w[\w-]*)|(.+)['\u2019]s|[a-z_]+[:=]({_ADDRESS})|{_SPACELESS}+({_ADDRESS}){_SPACELESS}*", re.ASCII
)


def folded(text: str) -> str:
    """`text` without letter case. Signs that only lower to a letter, as the kelvin sign does to k, are kept."""
    if text.isascii():
        return text.lower()
    return "".join(small if (small := each.lower()).upper() == each else each for each in text)


def tokens_of(text: str) -> list[str]:
    """The tokens of folded text, without the punctuation around them."""
    return [chunk if chunk.isalnum() else _peeled(chunk) for chunk in _CHUNK.findall(text)]


def _peeled(chunk: str) -> str:
    core = chunk.lstrip(_OPENING).rstrip(_CLOSING)
    if len(core) > 2 and core[0] == core[-1] == "*":  # Markdown's emphasis, and not a wildcard
        core = core.strip("*").rstrip(_CLOSING)
    if core.count("(") > core.count(")") and core + ")" in chunk:
        core += ")"
    return core or chunk


def other_forms(token: str) -> Iterator[str]:
    """What else a token plainly says: 1200 for `$1,200.00`, `bob` for `bob's`, the address in `to:bob@example.com`."""
    if token.isalnum():
        return
    if (amount := _AMOUNT.fullmatch(token)) and (number := number_in(amount[1] + amount[2].replace(",", ""))):
        yield number
    elif dressed := _DRESSED.fullmatch(token):
        yield dressed[dressed.lastindex or 0]


def number_in(text: str) -> str | None:
    """The one spelling of the number that `text` is, or None if it is no number. `007` is none."""
    if not _NUMBER.fullmatch(text):
        return None
    return text.rstrip("0").rstrip(".") if "." in text else text


def spelled(value: str | float) -> str:
    """A JSON scalar as text, with one spelling for equal numbers."""
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(value).lower()
    text = f"{Decimal(repr(value)):f}"
    return number_in(text) or text
