"""Recognising credentials, by their name and by their look."""

import re
from typing import Any

SECRET = {"@secret": True}

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NAME = re.compile(
    r"(?:^|_)(?:(?:api|access|secret|private|signing|subscription|auth|license)_?keys?|secrets?|passwords?"
    r"|passwd|passphrase|pwd|credentials?|authorization|bearer|cookies?|(?:access|auth|api)_tokens|token)$"
)
# "Token" is also the unit of a model's text.
_TEXT_TOKEN = re.compile(r"(?:^|_)(?:per|max|min|stop|start|end|eos|bos|pad|mask|sep|unk|page)_token$")
_LOOK = re.compile(
    r"(?<![A-Za-z0-9])(?:sk-(?:proj-|ant-|svcacct-)[\w-]{16}|sk-(?=[\w-]{0,40}[0-9A-Z])[\w-]{20}"
    r"|[sr]k_live_\w{16}|(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{30}|github_pat_\w{30}|glpat-[\w-]{20}"
    r"|xox[abprs]-[\w-]{10}|AIza[\w-]{35}|hf_[A-Za-z0-9]{30}|lsv2_\w{30}|eyJ[\w-]{8,400}\.eyJ[\w-]{8}"
    r"|Bearer (?=[\w.~+/-]{0,40}[0-9])[\w.~+/-]{20})"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY"
    r"|://[^/\s:@]{0,100}:(?!(?i:pass(?:word)?|pwd|x+)@|[<{$*\[])[^/\s@]{1,200}@"
    r"|[?&](?i:api_?key|access_token|token|secret|password|sig)=[\w%.~+-]{16}"
)


def named_like_credential(name: str) -> bool:
    words = "_".join(_WORD.findall(name)).lower()
    return _NAME.search(words) is not None and _TEXT_TOKEN.search(words) is None


def looks_like_credential(text: str) -> bool:
    return _LOOK.search(text) is not None


def shown(name: str) -> str:
    """`name`, if it is safe in a message."""
    return "<hidden>" if looks_like_credential(name) else name


def redacted(value: Any) -> Any:
    """A provider's settings without the credentials that they pass on, such as an MCP server's token."""
    if isinstance(value, list | tuple):
        return [redacted(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept: dict[Any, Any] = {}
    for key, item in value.items():
        if key in ("headers", "extra_headers") and isinstance(item, dict):
            kept[key] = dict.fromkeys(item, SECRET)
        else:
            kept[key] = SECRET if isinstance(item, str) and named_like_credential(str(key)) else redacted(item)
    return kept
