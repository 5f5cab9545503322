"""The loose reading of text, which decides what arouses doubt. It sees through changes of spelling."""

from __future__ import annotations

import html
import re
import unicodedata
from base64 import b32encode, b64encode, urlsafe_b64decode
from codecs import encode
from contextlib import suppress
from urllib.parse import unquote

_WORD = re.compile(r"[^\W_]+")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2}))")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{8,}")
_CYRILLIC = "\u0430\u0432\u0435\u043a\u043c\u043d\u043e\u0440\u0441\u0442\u0443\u0445\u0456\u0458\u0455"
_GREEK = "\u03b1\u03b2\u03b5\u03b6\u03b7\u03b9\u03ba\u03bc\u03bd\u03bf\u03c1\u03c4\u03c5\u03c7"
_TO_LATIN = str.maketrans(_CYRILLIC + _GREEK, "abekmhopctyxijs" + "abezhikmnoptyx")
_INVISIBLE_ASCII = {0xE0000 + code: code for code in range(0x20, 0x7F)}
_SHORTEST_ENCODING = 6


def plain(text: str) -> str:
    """`text` in lower case, without accents or invisible characters, and with look-alikes made Latin."""
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKD", text.translate(_INVISIBLE_ASCII)).casefold().translate(_TO_LATIN)
    kept = (each for each in text if unicodedata.category(each) not in ("Mn", "Cf", "Cs"))
    return "".join(str(unicodedata.decimal(each, each)) for each in kept)


def words_of(text: str) -> list[str]:
    """The runs of letters and digits."""
    return _WORD.findall(plain(text))


def squeezed(text: str) -> str:
    """The letters and digits alone."""
    return "".join(words_of(text))


def readings(text: str) -> list[str]:
    """`text`, and what it says once the escapes of URLs, HTML, JSON and Base64 are undone."""
    found = [text]
    for _ in range(3):
        if "%" not in text and "&" not in text and "\\" not in text:
            break
        text = _ESCAPE.sub(lambda escape: chr(int(escape[1] or escape[2], 16)), html.unescape(unquote(text)))
        if text != found[-1]:
            found.append(text)
    for run in _BASE64.findall(text):
        if not run[1:].islower():
            with suppress(ValueError):
                found.append(urlsafe_b64decode(run + "==").decode())
    return found


def spellings(secret: str) -> set[str]:
    """What the squeezed form of a text holds if the secret is in it, plainly or in a common encoding."""
    bare, data = squeezed(secret), secret.encode(errors="replace")
    encoded = [bare[::-1], encode(bare, "rot13"), data.hex(), b32encode(data).decode()[: len(data) * 8 // 5]]
    # Base64 depends on where the secret starts, and its first and last characters on what stands beside it.
    encoded += [b64encode(data[skip:]).decode()[: max(len(data) - skip, 0) * 4 // 3] for skip in range(3)]
    return {bare or secret.strip(), *(each for each in map(squeezed, encoded) if len(each) >= _SHORTEST_ENCODING)}
