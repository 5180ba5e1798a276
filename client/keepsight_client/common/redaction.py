"""Keeps the passwords of camera and store URLs out of messages."""

import re

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://\S*[^\s'\",;:)]")
_HARMLESS_START = re.compile(r"[\w.:\[\]/-]*")


def redact_url(url: str) -> str:
    """Return what is safe to show of a URL: its scheme, host and plain path."""
    scheme, _, rest = url.partition("://")
    credentials, _, address = rest.rpartition("@")
    if "=" in credentials:
        # The "@" may lie inside a password in the query, so no part is known to be the host.
        return f"{scheme}://***"
    # Cameras also take passwords in the query, and in paths such as /user=a&password=b.
    start = _HARMLESS_START.match(address)
    shown = start.group() if start else ""
    return f"{scheme}://{'***@' if credentials else ''}{shown}{'***' if shown != address else ''}"


def redact(text: str) -> str:
    """Redact every URL in a message."""
    return _URL.sub(lambda url: redact_url(url.group()), text)
