"""URLs without their secrets."""

import re

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+(://|::)")


def is_url(text: str) -> bool:
    return bool(_URL.match(text)) and "://" in text


def redacted(url: str) -> str:
    """Without the user name, password and query, any of which can grant access."""
    return "::".join(re.sub(r"://[^/]*@", "://", re.split(r"[?#]", link)[0]) for link in re.split(r"::(?=\w+://)", url))
