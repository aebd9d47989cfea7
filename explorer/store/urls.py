"""URLs without their secrets."""

import re

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+(://|::)")


def is_url(text: str) -> bool:
    return bool(_URL.match(text)) and "://" in text


def redacted(url: str) -> str:
    """Without the user name, password, path parameters and query, any of which can grant access."""
    # A pasted password may hold any character, so after `user:` all goes up to the last @. A port is no password.
    url = re.sub(r"://[^/?#:\[]*:(?!:|\d*(?:[/?#]|$)).*@", "://", url, flags=re.DOTALL)
    links = (re.split(r"[?#;]", link)[0] for link in re.split(r"::(?=\w+://)", url))
    return "::".join(re.sub(r"://[^/]*@", "://", link) for link in links)


def without_secrets(text: str) -> str:
    """Any text, with each URL in it redacted."""
    return re.sub(r"\w+://\S+", lambda found: redacted(found[0]), text)
