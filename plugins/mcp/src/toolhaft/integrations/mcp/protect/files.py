"""A client's settings file, and the copies that are kept of it."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from toolhaft.errors import ConfigError
from toolhaft.integrations.mcp.protect.entries import Entry, entries_in
from toolhaft.integrations.mcp.protect.spans import parse

_COPIES = ".toolhaft-copies"
_MAX_BYTES = 64_000_000


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()  # a link stays a link
        if self.path.stat().st_size > _MAX_BYTES:
            raise ConfigError(f"{path} is larger than {_MAX_BYTES} bytes")
        self._data = self.path.read_bytes()
        self._encoding = json.detect_encoding(self._data)
        try:
            self.text = self._data.decode(self._encoding, "surrogateescape")
            self.entries = list(entries_in(self.text, parse(self.text)))
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{path} is not valid JSON: {error}") from None

    def earlier_entries(self) -> Iterator[Entry]:
        """Those of its copies, newest first."""
        for _, copy in sorted(self._copies().items(), reverse=True):
            with suppress(ConfigError):
                yield from SettingsFile(copy).entries

    def replace(self, text: str) -> Path:
        """Write `text` in one step, with the file's encoding, owner and permissions. Gives the copy of the old one."""
        parse(text)  # never leave a client with settings that it cannot read
        if not os.access(self.path, os.W_OK):
            raise ConfigError(f"{self.path} is read-only")
        copy, status = self._keep_copy(), self.path.stat()
        with tempfile.TemporaryDirectory(dir=copy.parent) as folder:
            with open(draft := Path(folder, self.path.name), "wb") as file:
                file.write(text.encode(self._encoding, "surrogateescape"))
                file.flush()
                os.fsync(file.fileno())
            if (draft.stat().st_uid, draft.stat().st_gid) != (status.st_uid, status.st_gid):
                shutil.chown(draft, status.st_uid, status.st_gid)
            shutil.copystat(self.path, draft)
            os.utime(draft)
            if self.path.read_bytes() != self._data:
                raise ConfigError(f"{self.path} changed meanwhile; close its client, and try again")
            os.replace(draft, self.path)
        return copy

    def _copies(self) -> dict[int, Path]:
        folder = self.path.with_name(_COPIES)
        copies = [each for each in folder.iterdir() if each.stem == self.path.name] if folder.is_dir() else []
        return {int(each.suffix[1:]): each for each in copies if each.suffix[1:].isdecimal()}

    def _keep_copy(self) -> Path:
        # A copy holds the same secrets, under a name that the project's .gitignore does not know.
        (folder := self.path.with_name(_COPIES)).mkdir(mode=0o700, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
        copy = folder / f"{self.path.name}.{max(self._copies(), default=0) + 1}"
        copy.touch(mode=0o600, exist_ok=False)
        copy.write_bytes(self._data)
        return copy
