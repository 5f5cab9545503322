"""An agent's name and its Ed25519 key file."""

import base64
import json
import os
import re
import tempfile
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from toolhaft.guardian.errors import InvalidDefinition, NotEnrolled, StateError
from toolhaft.store import state_folder

KEY_FORMAT_VERSION = 1
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_PREFIX = "ed25519:"


def checked_name(name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InvalidDefinition(
            "an agent's name is 1 to 64 ASCII letters, digits, dots, hyphens or underscores, "
            "and starts with a letter or a digit"
        )
    return name


def guardian_folder() -> Path:
    return state_folder() / "guardian"


def key_path(name: str, folder: Path | None = None) -> Path:
    return (folder or guardian_folder() / "keys") / f"{checked_name(name)}.json"


def load_key(name: str, folder: Path | None = None) -> Ed25519PrivateKey:
    path = key_path(name, folder)
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["formatVersion"]) != KEY_FORMAT_VERSION:
            raise StateError(f"{path} has key format {version!r}; this version reads {KEY_FORMAT_VERSION}")
        if stored["agent"] != name:
            raise StateError(f"{path} holds the key of {stored['agent']!r}, not of {name!r}")
        return Ed25519PrivateKey.from_private_bytes(base64.b64decode(stored["privateKey"], validate=True))
    except FileNotFoundError:
        raise NotEnrolled(
            f"agent {name!r} has no key at {path}. On the proxy's host, run: toolhaft guardian agent add {name}. "
            f"On another host, start with: toolhaft guardian agent key {name}"
        ) from None
    except OSError as error:
        raise StateError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError):
        raise StateError(f"{path} is not an agent's key file") from None


def ensure_key(name: str, folder: Path | None = None, *, replace: bool = False) -> Ed25519PrivateKey:
    """The agent's key, made first if it has none or `replace` is set. Only its owner can read the file."""
    path = key_path(name, folder)
    if replace or not path.exists():
        secret = base64.b64encode(Ed25519PrivateKey.generate().private_bytes_raw()).decode()
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(dir=path.parent)
        with os.fdopen(handle, "w") as file:
            json.dump({"formatVersion": KEY_FORMAT_VERSION, "agent": name, "privateKey": secret}, file)
            file.flush()
            os.fsync(handle)
        os.replace(draft, path)
    return load_key(name, folder)


def public_text(key: Ed25519PublicKey) -> str:
    return _PREFIX + base64.b64encode(key.public_bytes_raw()).decode()


def public_key(text: str) -> Ed25519PublicKey:
    try:
        raw = base64.b64decode(text.strip().removeprefix(_PREFIX), validate=True)
        return Ed25519PublicKey.from_public_bytes(raw)
    except ValueError:
        raise StateError("that is not a public key; `toolhaft guardian agent key NAME` prints one") from None
