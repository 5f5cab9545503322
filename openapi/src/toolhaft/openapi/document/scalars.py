"""Single values that take care to read."""

import re

import msgspec

as_json = msgspec.json.Encoder(enc_hook=str).encode
"""Compact JSON, in which a subclass of str is text."""

NUMBER = re.compile(
    r"([-+]?[0-9]{1,99})|(0x[0-9a-fA-F]{1,99}|0o[0-7]{1,99})|[-+]?(\.[0-9]+|[0-9]+\.?[0-9]*)([eE][-+]?[0-9]{1,2})?"
)


class Numeral(str):
    """An unquoted number whose spelling a number would lose, as `1.10` or `007`. Its schema says which it is."""

    @property
    def number(self) -> int | float:
        match = NUMBER.fullmatch(self)
        return int(self) if match and match[1] else int(self, 0) if match and match[2] else float(self)


def sendable(text: str) -> str:
    """`text` with the halves of each surrogate pair joined, and U+FFFD for a lone half, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
