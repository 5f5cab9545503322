"""Names as every provider takes them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from hashlib import sha256

from toolhaft.schema.providers.rules import ARGUMENT_NAME, MAX_NAME_LENGTH, NAME_START

_COMPARISONS = str.maketrans({"<": " lt", ">": " gt", "!": " not"})


def portable_name(name: str) -> str:
    """A tool's name as every provider takes it: Gemini wants a letter or an underscore first."""
    return name if NAME_START.match(name) else f"_{name}"[:MAX_NAME_LENGTH]


def respellings(names: Collection[str]) -> dict[str, str]:
    """A new spelling for each argument's name that needs one. It does not depend on the order of `names`."""
    wanted = {name: _plain(name) for name in names if not ARGUMENT_NAME.fullmatch(name)}
    uses = Counter([*wanted.values(), *names])
    for name, new in wanted.items():
        if uses[new] > 1 or not ARGUMENT_NAME.fullmatch(new):
            digest = sha256(name.encode(errors="replace")).hexdigest()[:8]
            wanted[name] = f"{new[: MAX_NAME_LENGTH - 9]}_{digest}"
    return wanted


def _plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.translate(_COMPARISONS)).encode("ascii", "ignore").decode()
    return re.sub(r"[^\w-]+", "_", letters).strip("_")
