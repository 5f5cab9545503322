"""The values that the model has put into a call."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from toolhaft import ValidCall
from toolhaft.policy.provenance.labels import Labels
from toolhaft.policy.provenance.paths import Scalar, possibly_at, scalars, whole_text
from toolhaft.policy.provenance.tokens import number_in, spelled
from toolhaft.schema import MASK


class Masked(str):
    """The value of a `SecretStr` argument, which no question may show."""

    __slots__ = ()


class Sent:
    """A call's arguments as the tool will get them, less what the host bound and the defaults of those left out."""

    def __init__(self, call: ValidCall, labels: Labels) -> None:
        self._labels = labels
        source, read = from_json(call.parsed.source), call.parsed.dump()
        self._arguments = {
            name: _restored(value, source.get(name))
            for name, value in read.items()
            if name in source or labels.defaults.get(name) != value
        }
        self.values: dict[Scalar, str] = {}
        """Each value, as validated and as written, and the argument that holds it."""
        for arguments in [self._arguments] if source == self._arguments else [self._arguments, source]:
            for name, argument in arguments.items():
                if labels.is_value(name):
                    self.values.setdefault(name, name)
                for value in scalars(argument, labels.is_value):
                    # As a key, True would stand for 1 as well.
                    self.values.setdefault(spelled(value) if isinstance(value, bool) else value, name)

    def as_one_text(self) -> str:
        """All the values with their repeats, since a secret may be spread over several."""
        return " ".join(map(spelled, [*scalars(self._arguments), *self.values]))

    def checked(self) -> Iterator[tuple[str, Scalar]]:
        """Each checked path, with each value there. An empty string, like None, is no value."""
        for name, path in self._labels.checked.items():
            for argument in possibly_at(self._arguments, path, whole_text):
                yield from ((name, value) for value in scalars(argument, self._labels.is_value) if value != "")


def _restored(read: Any, written: Any) -> Any:
    """`read`, with what was written wherever validation has only masked it, or spelled it otherwise."""
    if read == written:
        return read
    if isinstance(read, dict) and isinstance(written, dict):
        return {key: _restored(item, written.get(key)) for key, item in read.items()}
    if isinstance(read, list) and isinstance(written, list) and len(read) == len(written):
        return list(map(_restored, read, written))
    if isinstance(read, str) and isinstance(written, str | int | float):
        text = spelled(written)
        if read == MASK:
            return Masked(text)
        if number_in(read) == text or (read == f"{text}/" and read.count("/") == 3):  # a Decimal, or a site's root
            return written
    return read
