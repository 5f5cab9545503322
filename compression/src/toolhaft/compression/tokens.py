"""A token estimate that needs no vocabulary."""


def estimate_tokens(text: str) -> int:
    """About how many o200k tokens the text has, erring high."""
    return (len(text.encode("utf-8", "replace")) + 2) // 3
