"""Origins, and URLs as they may be shown."""

from urllib.parse import urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}


def is_web(location: str) -> bool:
    return location[:8].lower().startswith(("http://", "https://"))


def first_server(urls: list[str]) -> str | None:
    """The first that is a whole URL."""
    for url in urls:
        if is_web(url) and "{" not in url:
            secure = f"https{url[4:]}"  # where both are offered, credentials stay off plain HTTP
            return secure if secure in urls else url
    return None


def origin(url: object) -> tuple[str, str | None, int | None]:
    parts = urlsplit(str(url))
    return parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS.get(parts.scheme)


def without_secrets(url: object) -> str:
    """`url` without its user, password and query, any of which may be a credential."""
    parts = urlsplit(str(url))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
