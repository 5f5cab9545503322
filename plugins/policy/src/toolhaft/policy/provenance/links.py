"""Finds the links in an argument, each as far as any reader might take it to reach."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator

from toolhaft.policy.provenance.disguises import plain

_START = re.compile(
    r"[a-z][a-z0-9+.-]{0,30}:(?://|\\\\|\\/|/\\)(?=\S)"
    r"|(?:https?|ftp|wss?|file|mailto|javascript|tel|sms):(?=[\w/\\%+])(?<![a-z]{2}(?:ile|tel|sms):)"
    r"|data:(?=\w+/|[,;])"
    r"|(?<![a-z0-9])www\.(?=\S)"
    r"""|(?<![^\s("'=<])//(?=[\w-]+\.\w)""",
    re.IGNORECASE,
)
_SIGN = re.compile(r":\S|//|www\.|&#|&colon|&period|\\", re.IGNORECASE)
_RUN = re.compile(r"[^ \t\r\n]{1,8192}")  # Markdown takes any other space, such as a no-break one, as part of a link
_ATTRIBUTE = re.compile(r"""[^"']{1,8192}""")
_CLOSERS = {'"': '"', "'": "'", "`": "`", "<": ">", "(": ")", "[": "]", ">": "</"}
# After what looks like its end, more of a path, or an @ that would make all before it a user name.
_GOES_ON = re.compile(r'[./?#:&=-]?[\w%]|[^"]*@')
_PUNCTUATION = re.compile(r"""[.,;:!?)\]}'"*>\u2019\u201d\u3002]{1,4}$""")
_BACKSLASHED = re.compile(r"\\(?=[:./])")


def links_in(text: str) -> Iterator[list[str]]:
    """For each link, the ways to read it, which differ only by the punctuation after it. The shortest is first."""
    if text.isascii() and not _SIGN.search(text):
        return
    rest = []
    position = 0
    for start, link in _scan(text):
        rest.append(text[position:start])
        position = start + len(link)
        yield _ways(link)
    hidden = " ".join([*rest, text[position:]])
    if (shown := plain(_BACKSLASHED.sub("", html.unescape(hidden)))) != hidden.lower():
        # A link that was disguised is never taken for one that is vouched for.
        yield from ([f"{link} (disguised)"] for _, link in _scan(shown))


def _scan(text: str) -> Iterator[tuple[int, str]]:
    position = 0
    while found := _START.search(text, position):
        start = found.start()
        # A browser joins the lines of an attribute.
        reach = _ATTRIBUTE if text[max(start - 2, 0) : start] in ('="', "='") else _RUN
        link = run[0] if (run := reach.match(text, start)) else found[0]
        if closer := _CLOSERS.get(text[start - 1 : start]):
            inside, is_closed, after = link.partition(closer)
            if is_closed and inside.count("(") <= inside.count(")") and (closer == "</" or not _GOES_ON.match(after)):
                link = inside
        yield start, link
        position = start + len(link)


def _ways(link: str) -> list[str]:
    end = found.start() if (found := _PUNCTUATION.search(link)) else len(link)
    ways = [link[:length] for length in range(end, len(link) + 1)]
    return [*ways, ways[0][7:]] if link[:7].lower() == "mailto:" else ways
